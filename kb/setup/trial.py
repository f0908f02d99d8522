"""Trying a hook and the MCP server as a client would, against a scratch store with one guard."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from kb.clients import messages, serving
from kb.clients.base import TIMEOUT_SECONDS
from kb.setup.wiring import Wiring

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


def fault_in(wiring: Wiring) -> str:
    """What goes wrong, if anything. It runs the commands that kb writes, never a stranger's."""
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
        if not _denies(_output_of(_as_the_client_runs(wiring, event), payload, variables)):
            command = " ".join(wiring.commands()[event])
            return (
                f"`{command}` let a guarded command through. Check that `kb --version` is this kb."
            )
        payload |= {"hook_event_name": "PreToolUse", "session_id": "served"}
        if not _denies(_served(wiring.program, payload, variables)):
            return "The MCP server did not answer. Run `kb mcp` to see why."
    return ""


def _denies(output: str) -> bool:
    return "deny" in output and _PROBE in output


def _as_the_client_runs(wiring: Wiring, event: str) -> list[str]:
    if wiring.client.script:
        return wiring.commands()[event]
    setting = wiring.hooks()[event]
    handler = setting.get("hooks", [setting])[-1]  # the command comes after a call of the server
    if os.name != "nt":
        return ["/bin/sh", "-c", handler.get("bash") or handler["command"]]
    line = handler.get("powershell") or handler.get("commandWindows") or handler["command"]
    return [shutil.which("pwsh") or "powershell", "-NoProfile", "-Command", line]


def _output_of(command: list[str], payload: dict[str, str], variables: dict[str, str]) -> str:
    given = json.dumps(payload).encode()
    try:
        done = subprocess.run(
            command, input=given, env=variables, capture_output=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return ""
    return done.stdout.decode(errors="replace")


def _served(program: str, payload: dict[str, str], variables: dict[str, str]) -> str:
    call = {"name": serving.HOOK_TOOL, "arguments": payload}
    requests = (MCP_HELLO, {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call})
    pipe, answer = subprocess.PIPE, b""
    with subprocess.Popen(
        [program, "mcp"], env=variables, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as server:
        assert server.stdin and server.stdout
        watchdog = threading.Timer(3 * TIMEOUT_SECONDS, server.kill)
        watchdog.start()
        try:
            for request in requests:  # the input stays open: its end tells the server to stop
                os.write(server.stdin.fileno(), json.dumps(request).encode() + b"\n")
                answer = server.stdout.readline()
        except OSError:
            return ""
        finally:
            watchdog.cancel()
            server.kill()
    return answer.decode(errors="replace")
