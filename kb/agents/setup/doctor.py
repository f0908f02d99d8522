"""`kb doctor`: proves that each client's set-up works, by running its hook as the client would."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from typing import NamedTuple

from kb import error_log
from kb.agents import messages
from kb.agents.clients import all_clients
from kb.agents.clients.base import TIMEOUT_SECONDS, Client
from kb.agents.inbox import inbox
from kb.agents.setup import install, settings
from kb.api import KnowledgeBase
from kb.environment import Environment
from kb.errors import KbError
from kb.project import project_root
from kb.text import plural

OK, WARNING, PROBLEM = "ok", "warning", "problem"

_PROBE = "kb-doctor-probe"
_PROBE_ENTRY = f"---\nrule: {_PROBE}\nguards:\n  - command: {_PROBE}\n    action: block\n---\n"
MCP_HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "kb doctor", "version": "1"},
    },
}


class Check(NamedTuple):
    name: str
    status: str
    message: str


def examine(env: Environment) -> list[Check]:
    project = project_root(env.cwd)
    scopes = [None] if os.path.realpath(env.home) == project else [project, None]
    clients = [
        check
        for client in all_clients(env)
        for scope in scopes
        for check in _check_client(client, scope)
    ]
    none = Check("agents", WARNING, "No client is set up here. Run `kb setup CLIENT`.")
    checks = [*_check_stores(env), _check_inbox(env), *(clients or [none])]
    if errors := error_log.read(env):
        message = f"kb swallowed {plural(len(errors), 'error')}. `kb doctor --clear` forgets them."
        checks.append(Check("hook errors", WARNING, message))
    return checks


def _check_stores(env: Environment) -> list[Check]:
    try:
        with KnowledgeBase(env) as base:
            return [
                Check(f"store {name}", OK if is_well else PROBLEM, message)
                for name, is_well, message in base.repair()
            ]
    except (KbError, OSError) as error:
        return [Check("stores", PROBLEM, str(error))]


def _check_inbox(env: Environment) -> Check:
    try:
        with inbox.opened(env) as opened:
            return Check("inbox", OK, f"{plural(len(opened.ids()), 'record')}.")
    except (KbError, OSError) as error:
        return Check("inbox", PROBLEM, f"{error} Until then, guards that pause only warn.")


def _check_client(client: Client, project: str | None) -> Iterator[Check]:
    name = f"{client.name} ({'project' if project else 'user'})"
    again = f"Run `kb setup {client.name}{'' if project else ' --user'}`."
    try:
        with install.naming(client.hooks_file(project)):
            text = install.read_settings(client.hooks_file(project))
            if f"hook {client.name}" not in text:
                return
            commands = settings.hook_commands(text, client.name)
        syncs = any("--sync" in command for command in commands.values())
        changes = install.plan(client, project, sync=syncs)
    except (KbError, OSError) as error:
        yield Check(name, PROBLEM, str(error))
        return
    if behind := [change.path for change in changes if change.action != "unchanged"]:
        yield Check(name, PROBLEM, f"Missing or out of date: {', '.join(behind)}. {again}")
    elif settings.load_json(text).get("disableAllHooks"):
        yield Check(name, PROBLEM, f"`disableAllHooks` is set in {client.hooks_file(project)}.")
    elif not shutil.which(program := install.program_for(project)):
        yield Check(name, PROBLEM, "Hooks run `kb`, which is not on the PATH. Add its folder.")
    else:
        # The commands are now known to be the ones that kb writes, not a stranger's.
        event = next(e for e, moment in client.events.items() if moment == messages.BEFORE_TOOL)
        fault = _try_hook(commands[event], event, client.env) or _try_mcp(program)
        works = "A trial guard held a command back, and the MCP server answered."
        yield Check(name, PROBLEM if fault else OK, fault or works)


def _try_hook(command: str, event: str, env: Environment) -> str:
    """Run the installed hook against a scratch store with one guard. Returns the fault, if any."""
    with tempfile.TemporaryDirectory() as scratch:
        store = os.path.join(scratch, "store")
        os.makedirs(os.path.join(store, "mistakes"))
        for path, text in (("kb.yaml", "format: 1\n"), ("mistakes/probe.md", _PROBE_ENTRY)):
            with open(os.path.join(store, path), "w", encoding="utf-8") as file:
                file.write(text)
        payload = {"hook_event_name": event, "cwd": store, "tool_name": "Bash"}
        folders = {f"XDG_{kind}_HOME": scratch for kind in ("CACHE", "CONFIG", "DATA", "STATE")}
        output = _output_of(
            command,
            json.dumps({**payload, "tool_input": {"command": _PROBE}}),
            {**env.variables, **folders, "KB_STORE": store, "KB_STARTER": "0"},
        )
    if '"deny"' in output and _PROBE in output:
        return ""
    return f"`{command}` let a guarded command through. Check that `kb --version` is this kb."


def _try_mcp(program: str) -> str:
    with subprocess.Popen(
        [program, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        assert server.stdin and server.stdout
        watchdog = threading.Timer(3 * TIMEOUT_SECONDS, server.kill)
        watchdog.start()
        try:
            # The input stays open until the answer has come: its end tells the server to stop.
            os.write(server.stdin.fileno(), json.dumps(MCP_HELLO).encode() + b"\n")
            answered = b'"serverInfo"' in server.stdout.readline()
        except OSError:
            answered = False
        finally:
            watchdog.cancel()
            server.kill()
    return "" if answered else "The MCP server did not answer. Run `kb mcp` to see why."


def _output_of(command: str, given: str, variables: dict[str, str]) -> str:
    try:
        return subprocess.run(
            command,
            shell=True,
            input=given,
            env=variables,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        return ""
