"""`kb doctor`: checks the stores, the caches, the inbox and ast-grep, and proves each client.

The proof is a trial: it runs the client's hook and the MCP server as the client would, against a
scratch store with one guard, and sees whether a guarded command is held back.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from glob import escape, glob
from pathlib import Path
from typing import NamedTuple

from kb import error_log
from kb.actions.stores import repair
from kb.actions.workspace import Workspace
from kb.clients import all_clients, claude_code, messages
from kb.clients.base import TIMEOUT_SECONDS, Client
from kb.clients.cursor import warnings_of_unsafe_lines
from kb.core import lints
from kb.core.environment import Environment, can_write
from kb.core.errors import KbError
from kb.core.project import project_root
from kb.core.switch import off_notice, off_project
from kb.core.text import plural
from kb.learning import inbox
from kb.lint.linter import Linter
from kb.setup import install
from kb.setup.wiring import Wiring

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
    """One line of the report. Its `status` is OK, WARNING or PROBLEM."""

    name: str
    status: str
    message: str


def examine(env: Environment) -> list[Check]:
    """The result of every check, for the project at hand and the user's own settings."""
    project = project_root(env.cwd)
    scopes = [None] if os.path.realpath(env.home) == project else [project, None]
    clients = [check for client in all_clients(env) for check in _check_client(client, scopes)]
    none = Check("agents", WARNING, "No client is set up here. Run `kb setup CLIENT`.")
    checks = [*_check_stores(env), *_check_cache(env), _check_inbox(env), _check_ast_grep()]
    checks += clients or [none]
    if silenced := off_project(env):
        checks.insert(0, Check("off", WARNING, off_notice(silenced)))
    checks += [Check("hook lines", PROBLEM, warning) for warning in warnings_of_unsafe_lines(env)]
    if errors := error_log.read(env):
        message = f"kb swallowed {plural(len(errors), 'error')}. `kb doctor --clear` forgets them."
        checks.append(Check("hook errors", WARNING, message))
    return checks


def _check_stores(env: Environment) -> list[Check]:
    try:
        with Workspace(env) as workspace:
            return [
                Check(f"store {name}", OK if is_well else PROBLEM, message)
                for name, is_well, message in repair(workspace)
            ]
    except (KbError, OSError) as error:
        return [Check("stores", PROBLEM, str(error))]


def _check_inbox(env: Environment) -> Check:
    try:
        with inbox.opened(env) as opened:
            if not can_write(folder := env.user_dir("STATE")):
                raise KbError(f"{folder} cannot be written.", "Set XDG_STATE_HOME.")
            return Check("inbox", OK, f"{plural(len(opened.ids()), 'record')}.")
    except (KbError, OSError) as error:
        return Check("inbox", PROBLEM, f"{error} Until then, guards that pause only warn.")


def _check_ast_grep() -> Check:
    """Try a lint on one line of Zig, a language that an ast-grep which is too old cannot read."""
    lint = lints.Check({"files": ["*.zig"], "match": {"pattern": "probe"}})
    linter = Linter([lint])
    if linter.in_text(lint, "const a = probe;", "zig"):
        return Check("ast-grep", OK, "A trial lint found its match.")
    cause = linter.problems.get(lint, "A trial lint found nothing.")
    return Check("ast-grep", PROBLEM, f"kb needs ast-grep-cli 0.50 or later. {cause}")


def _check_cache(env: Environment) -> Iterator[Check]:
    folder, hint = env.user_dir("CACHE"), "Set XDG_CACHE_HOME to a folder that can be written."
    if closed := [f for f in (folder, *glob(f"{escape(folder)}/stores/*")) if not can_write(f)]:
        lost = "In a large store, hooks give only guards and the most pressing rules."
        yield Check("cache", WARNING, f"{closed[0]} cannot be written. {lost} {hint}")
    elif os.path.basename(folder) != "kb":
        yield Check("cache", WARNING, f"The usual folder is closed, so it is in {folder}. {hint}")


def _check_client(client: Client, scopes: Sequence[str | None]) -> Iterator[Check]:
    project = scopes[0]
    for scope in scopes:
        name = f"{client.name} ({'project' if scope else 'user'})"
        try:
            if found := _check_settings(client, scope, project):
                yield Check(name, *found)
        except (KbError, OSError) as error:
            yield Check(name, PROBLEM, str(error))
    if any(map(client.has_plugin, scopes)):
        yield Check(
            f"{client.name} (plugin)", *_trial_verdict(Wiring(client, is_plugin=True), project)
        )


def _check_settings(
    client: Client, scope: str | None, project: str | None
) -> tuple[str, str] | None:
    """The status and message for a client's settings, or None if they have no hook of kb's."""
    if not (wiring := install.installed(client, scope)):
        return None
    again = f"Run `kb setup {client.name}{' --user' * wiring.is_users}{' --sync' * wiring.sync}`"
    changes = install.plan(client, scope, sync=wiring.sync)
    if behind := [change.path for change in changes if change.action != "unchanged"]:
        return PROBLEM, f"Missing or out of date: {', '.join(behind)}. {again}."
    return _trial_verdict(wiring, project)


def _trial_verdict(wiring: Wiring, project: str | None) -> tuple[str, str]:
    """The status and message for hooks that are installed: whether they really run."""
    if switch := wiring.client.hooks_switch(project):
        return PROBLEM, f"Hooks are turned off by {switch}."
    if not shutil.which(wiring.program):
        return PROBLEM, "Hooks run `kb`, which is not on the PATH. Add its folder."
    if fault := _fault_in_trial(wiring):
        return PROBLEM, fault
    return OK, "A trial guard held a command back, and the MCP server answered."


def _fault_in_trial(wiring: Wiring) -> str:
    """What goes wrong when the hook and the server are tried, or "" if nothing does.

    It runs the commands that kb would write, and never those that it finds in a settings file.
    """
    client = wiring.client
    event = next(e for e, moment in client.events.items() if moment == messages.BEFORE_TOOL)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        store = Path(scratch, "store")
        (store / "mistakes").mkdir(parents=True)
        (store / "kb.yaml").write_text("format: 1\n")
        (store / "mistakes/probe.md").write_text(_PROBE_ENTRY)
        folders = {f"XDG_{kind}_HOME": scratch for kind in ("CACHE", "CONFIG", "DATA", "STATE")}
        variables = {**client.env.variables, **folders, "KB_STORE": str(store), "KB_STARTER": "0"}
        payload = {"hook_event_name": event, "cwd": str(store), "tool_name": "Bash"}
        payload["tool_input"] = json.dumps({"command": _PROBE})
        if not _denies(_output_of(_as_the_client_runs(wiring, event), [payload], variables)):
            command = " ".join(wiring.commands()[event])
            return (
                f"`{command}` let a guarded command through. Check that `kb --version` is this kb."
            )
        payload |= {"hook_event_name": "PreToolUse", "session_id": "served"}
        call = {"name": claude_code.HOOK_TOOL, "arguments": payload}
        request = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}
        if not _denies(_output_of([wiring.program, "mcp"], [MCP_HELLO, request], variables)):
            return "The MCP server did not answer. Run `kb mcp` to see why."
    return ""


def _denies(output: str) -> bool:
    return "deny" in output and _PROBE in output


def _as_the_client_runs(wiring: Wiring, event: str) -> list[str]:
    if wiring.client.script:
        return wiring.commands()[event]
    setting = wiring.hooks()[event]
    handler = setting.get("hooks", [setting])[0]
    if os.name != "nt":
        return ["/bin/sh", "-c", handler.get("bash") or handler["command"]]
    line = handler.get("powershell") or handler.get("commandWindows") or handler["command"]
    return [shutil.which("pwsh") or "powershell", "-NoProfile", "-Command", line]


def _output_of(command: list[str], lines: Sequence[object], variables: dict[str, str]) -> str:
    """What a command prints when it is given these lines of JSON; "" if it takes too long."""
    given = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    try:
        done = subprocess.run(
            command, input=given, env=variables, capture_output=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return ""
    return done.stdout.decode(errors="replace")
