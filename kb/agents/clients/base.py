"""What the clients share. Most follow Claude Code's shapes, so those are the defaults."""

from __future__ import annotations

import json
import os
import re

from kb.agents.messages import AFTER_TOOL, BEFORE_TOOL, HookEvent, Remark, Reply, Step
from kb.environment import Environment
from kb.model.guards import Call
from kb.project import project_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from typing import Any

    Json = dict[str, Any]

TIMEOUT_SECONDS = 10  # what the client is told; the hook's own deadline is shorter

# Guards name tools as Claude Code does, whichever client makes the call.
_TOOL_NAMES = {
    **dict.fromkeys(("bash", "shell", "run_shell_command"), "Bash"),
    **dict.fromkeys(("edit", "multiedit", "notebookedit", "replace", "strreplace"), "Edit"),
    **dict.fromkeys(("write", "write_file", "create"), "Write"),
    **dict.fromkeys(("read", "read_file", "view"), "Read"),
    "powershell": "PowerShell",
}
_PATCH_HEADERS = ("*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: ")
_CLIENTS_NOTICES = ("[Request interrupted by user", "This session is being continued from")
_CLIENTS_BLOCKS = (
    r"(?s)<(system-reminder|task-notification|local-command-\w+|command-(?:name|message)|bash-\w+"
    r"|ide_\w+|(?:session|hook|environment)_context|kb-reference)\b[^>]{0,200}>.*?(?:</\1>|\Z)"
    r"|</?command-args>"
)


class Client:
    name: str
    events: Mapping[str, str]  # the client's name for each event that kb uses -> the moment
    tools = ""  # the matcher for tool events
    reading_tool = ""  # added to that matcher wherever a rule about the file could be heard
    mute_at: tuple[str, ...] = ()  # moments at which the client drops text for the model
    folder: str  # holds the client's settings, in a project and in the home folder
    folder_variable = ""  # the variable that moves the one in the home folder
    transcripts = ""  # a glob below the user's folder
    after_setup = ""  # what the user must still do

    def __init__(self, env: Environment) -> None:
        self.env = env

    # Hooks

    def acting_for(self, payload: Json) -> Client | None:
        """The client that really sent the payload, or None if its own hook will answer."""
        return self

    def read(self, payload: Json, name: str) -> HookEvent | None:
        name = text_at(payload, "hook_event_name") or name
        moment = self.moment_of(name)
        if not moment:
            return None
        session = text_at(payload, "session_id", "sessionId", "conversation_id") or "unknown"
        env = self.env.in_hook(self.name, self.working_folder(payload))
        event = HookEvent(name, moment, session, env)
        event.prompt = text_at(payload, "prompt")
        event.call_id = text_at(payload, "tool_use_id")
        event.resumed = payload.get("source") == "resume"
        event.transcript = text_at(
            payload, "agent_transcript_path", "transcript_path", "transcriptPath"
        )
        if event.moment in (BEFORE_TOOL, AFTER_TOOL):
            arguments = payload.get("tool_input", payload.get("toolArgs"))
            event.step = step_of(text_at(payload, "tool_name", "toolName"), arguments)
            event.step.session, event.step.cwd = session, event.env.cwd
            event.step.time = self.env.seconds()
        event.step.subagent = text_at(payload, "agent_id", "agentId")
        if event.moment == AFTER_TOOL:
            self.read_result(payload, event.step)
        return event

    def moment_of(self, event: str) -> str:
        return self.events.get(event, "")

    def working_folder(self, payload: Json) -> str:
        return text_at(payload, "cwd") or self.env.cwd

    def read_result(self, payload: Json, step: Step) -> None:
        raise NotImplementedError

    def write(self, event: HookEvent, reply: Reply) -> Json:
        """The hook's output. It never approves a call: that would override the user."""
        said = {"additionalContext": reply.text}
        if reply.deny:
            said = {"permissionDecision": "deny", "permissionDecisionReason": reply.text}
        return {"hookSpecificOutput": {"hookEventName": event.name, **said}}

    def folder_for_server(self) -> str:
        """Where the session works, if the client may have started the MCP server elsewhere."""
        return ""

    # Transcripts

    def wrote(self, row: Json) -> bool:
        """Whether this transcript row can only be this client's."""
        return False

    def steps_in(self, rows: Iterable[Json]) -> Iterator[tuple[Json, Step]]:
        """Each finished tool call, after the row that dates it."""
        return iter(())

    def remark_in(self, row: Json) -> Remark | None:
        return None

    def folder_of(self, transcript: str) -> str:
        """Where the session worked, if its rows do not say."""
        return ""

    # Settings

    def user_folder(self) -> str:
        moved = self.env.get(self.folder_variable)
        return moved or os.path.join(self.env.home, self.folder)

    def settings_folder(self, project: str | None) -> str:
        """`project` is the project's root here and below, or None for the user's settings."""
        return os.path.join(project, self.folder) if project else self.user_folder()

    def hooks_file(self, project: str | None) -> str:
        return os.path.join(self.settings_folder(project), "hooks.json")

    def mcp_file(self, project: str | None) -> str:
        return os.path.join(self.settings_folder(project), "mcp.json")

    def has_kb_tools(self, env: Environment) -> bool:
        """Whether kb's MCP server is in the client's settings, for the project or for the user."""
        files = map(self.mcp_file, (project_root(env.cwd), None))
        return any(file_holds(file, rb'"kb"\s*:\s*\{|mcp_servers\.kb\b') for file in files)

    def hooks_preamble(self) -> Json:
        """Keys that the hooks file needs beside `hooks`."""
        return {}

    def hook_setting(self, event: str, command: str) -> Json:
        handler = {"type": "command", "command": harmless(command), "timeout": TIMEOUT_SECONDS}
        return {**self.matcher(event), "hooks": [handler]}

    def matcher(self, event: str) -> Json:
        moment, tools = self.events[event], self.tools
        if moment not in (BEFORE_TOOL, AFTER_TOOL) or not tools:
            return {}
        if self.reading_tool and (moment == BEFORE_TOOL or BEFORE_TOOL in self.mute_at):
            tools += f"|{self.reading_tool}"
        return {"matcher": tools}

    def mcp_setting(self, program: str) -> Json:
        return {"command": program, "args": ["mcp"]}


def harmless(command: str) -> str:
    """The command in a form that does nothing for a teammate who has not installed kb."""
    return f"{command} 2>/dev/null || true"


def users_words(text: str) -> str:
    """A user's turn, less what the client or kb has put there in the user's name."""
    if text.lstrip().startswith(_CLIENTS_NOTICES):
        return ""
    if "<" in text:
        text = re.sub(_CLIENTS_BLOCKS, "", text)
    return text.strip()


def file_holds(path: str, pattern: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            return bool(re.search(pattern, file.read()))
    except OSError:
        return False


def text_at(mapping: object, *keys: str) -> str:
    """The first of these keys that holds text. Payloads are never trusted to have a shape."""
    values = map(mapping.get, keys) if isinstance(mapping, dict) else ()
    return next((value for value in values if value and isinstance(value, str)), "")


def mapping_at(value: object, *path: str) -> Json:
    """The object at this path, which some clients send as a string of JSON; else an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def mappings_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    """A message's content, which is a text or a list of parts."""
    parts = (text_at(part, "text") for part in mappings_in(content))
    return content if isinstance(content, str) else "\n".join(filter(None, parts))


def number_after(prefix: str, line: str) -> int | None:
    """3, for the prefix `Exit code ` and the line `Exit code 3`."""
    digits = line.removeprefix(prefix).strip()
    is_number = len(digits) < 12 and digits.removeprefix("-").isdecimal()
    return int(digits) if line.startswith(prefix) and is_number else None


def step_of(tool: str, raw_arguments: object) -> Step:
    arguments = mapping_at(raw_arguments)
    if tool == "apply_patch":
        patch = text_at(arguments, "command", "input", "patch")
        return _patch_step(patch or (raw_arguments if isinstance(raw_arguments, str) else ""))
    tool = _TOOL_NAMES.get(tool.lower(), tool or "unknown")
    if tool in ("Bash", "PowerShell"):
        return Step(Call(command=text_at(arguments, "command"), tool=tool))
    if tool not in ("Edit", "Write"):
        step = Step(Call(tool=tool, text=json.dumps(arguments, ensure_ascii=False)))
        if tool == "Read" and (path := text_at(arguments, "file_path", "absolute_path", "path")):
            step.reads.append(path)
        return step
    edits = mappings_in(arguments.get("edits")) or [arguments]
    new_keys = ("new_string", "new_str", "new_source", "content", "contents", "file_text")
    written = "\n".join(text_at(edit, *new_keys) for edit in edits)
    replaced = "\n".join(text_at(edit, "old_string", "old_str") for edit in edits)
    path = text_at(arguments, "file_path", "path", "notebook_path")
    return Step(Call(paths=[path] if path else [], tool=tool, text=written), replaced)


def _patch_step(patch: str) -> Step:
    lines = patch.splitlines()
    paths = [line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS)]
    added, removed = ("\n".join(ln[1:] for ln in lines if ln.startswith(mark)) for mark in "+-")
    return Step(Call(paths=paths, tool="Edit", text=added), removed)
