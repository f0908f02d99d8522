"""Plays an agent client's part against kb's hooks."""

import json
import os
import subprocess
import time
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from kb.clients import client_named
from kb.core.environment import Environment
from kb.hooks.dispatch import answer
from kb.learning import inbox
from tests.support import KB

_SECONDS = count(int(time.time()) - 86400)
RECORDED = Path(__file__).parent / "clients/recorded"
MISSING_YAML = """\
Traceback (most recent call last):
  File "check.py", line 1, in <module>
    import yaml
ModuleNotFoundError: No module named 'yaml'"""
CORRECTIONS = (
    "kb: if the user corrects you in a way that outlasts this task, record it with "
    "`kb capture TITLE --rule RULE`."
)
NO_PRICE = "collected 2 items\nKeyError: 'price'"


def recorded(name):
    """A payload as the real client sent it, moved to the current folder."""
    text = (RECORDED / name).read_text().replace("/home/dev/shop", os.getcwd())
    payload = json.loads(text)
    for key in payload.keys() & {"transcript_path", "transcriptPath"}:
        payload[key] = str(RECORDED / name.partition("/")[0] / "transcript.jsonl")
    return payload


def replay(name, **changes):
    client, _, file_name = name.partition("/")
    return answer(
        client_named(client, Environment()),
        recorded(name) | changes,
        Path(file_name).name.split(".")[0],
    )


def records():
    with inbox.opened(Environment()) as opened:
        return opened.failures()


def write_session(path, *turns, cwd=None):
    """A Claude Code transcript. A turn is the user's text, or a command with its error or "".

    ("agent", TEXT) is a reply, and ("refused", COMMAND, REASON) a call that was turned down.
    """
    rows = []
    for number, turn in enumerate(turns):
        if isinstance(turn, str) or turn[0] == "agent":
            role, text = ("user", turn) if isinstance(turn, str) else ("assistant", turn[1])
            rows.append((role, text))
            continue
        command, error = turn[-2:]
        said = f"Exit code 1\n{error}" if error else "ok"
        if turn[0] == "refused":
            said = f"The user doesn't want to proceed. To tell you how, the user said:\n{error}"
        use = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": str(number), "is_error": bool(error)}
        rows += [("assistant", [use]), ("user", [result | {"content": said}])]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for role, content in rows:
            when = datetime.fromtimestamp(next(_SECONDS), UTC).isoformat()
            row = {
                "type": role,
                "sessionId": path.stem,
                "cwd": cwd or os.getcwd(),
                "timestamp": when,
            }
            print(json.dumps(row | {"message": {"content": content}}), file=file)
    return path


class Agent:
    """One Claude Code session. Each method returns the text that reaches the model."""

    def __init__(self, session="one"):
        self.session = session
        self.denied = False

    def reply_to(self, payload):
        return answer(client_named("claude-code", Environment()), payload) or {}

    def send(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self.session, "cwd": os.getcwd()}
        reply = self.reply_to(payload | fields)
        said = reply.get("hookSpecificOutput", {})
        assert said.get("permissionDecision") in (None, "deny")
        self.denied = "permissionDecision" in said
        return said.get("permissionDecisionReason") or said.get("additionalContext", "")

    def starts(self, source="startup"):
        """The brief, without the line on corrections that every session gets."""
        return self.send("SessionStart", source=source).removesuffix(CORRECTIONS).strip()

    def is_asked(self, prompt):
        return self.send("UserPromptSubmit", prompt=prompt)

    def tries(self, command, **fields):
        return self.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields)

    def fails(self, command, output, code=1):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.send("PostToolUseFailure", error=f"Exit code {code}\n{output}", **call)

    def passes(self, command, output=""):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.send("PostToolUse", tool_response={"stdout": output}, **call)

    def edits(self, path, old="a", new="b", event="PostToolUse"):
        edit = {"file_path": os.path.abspath(path), "old_string": old, "new_string": new}
        return self.send(event, tool_name="Edit", tool_input=edit, tool_response={})


class Served(Agent):
    """The same session, with a real `kb mcp` that its hooks go through. A context manager."""

    def __init__(self, *options, client="claude-code", of_plugin=True):
        super().__init__()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        variables = os.environ | ({"CLAUDE_PLUGIN_ROOT": "plugin"} if of_plugin else {})
        self.process = subprocess.Popen([*KB, "mcp", *options], env=variables, **pipes)
        about = {"name": client, "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.communicate()

    def post(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(_SECONDS), "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self):
        return json.loads(self.process.stdout.readline())["result"]

    def ask(self, method, **params):
        self.post(method, **params)
        return self.receive()

    def call(self, tool, **arguments):
        """The tool's answer, or its error as text."""
        result = self.ask("tools/call", name=tool, arguments=arguments)
        text = result["content"][0]["text"]
        return text if result.get("isError") else json.loads(text)

    def reply_to(self, payload):
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in payload.items()}
        return self.call("hook", **{"error": "", "is_interrupt": "false"} | texts)
