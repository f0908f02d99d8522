"""The adapter for Claude Code. A failure has its own event, whose text starts with the exit code.

The plugin's hooks ask its MCP server, which is faster than a command: see kb/mcp/relay.py. The
server then leaves a mark, so that the same hooks in a project's settings start no Python either. A
mark is a file, named after the session and the client's process, that holds the server's process
id. Those hooks run `kb hook` only if there is no mark, or if that process has gone.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from kb.clients import client_named, messages
from kb.clients.base import Client, read_bare_output
from kb.clients.claude_servers import are_left_out, is_kb
from kb.clients.messages import (
    FAILED,
    PASSED,
    HookEvent,
    Json,
    Remark,
    Step,
    file_holds,
    json_in,
    mapping_at,
    mappings_in,
    mcp_name,
    number_after,
    step_of,
    text_at,
    text_of,
)
from kb.core.environment import Environment
from kb.core.files import read_or_empty

EVENTS = {
    "SessionStart": messages.START,
    "SubagentStart": messages.SUBAGENT_START,
    "UserPromptSubmit": messages.PROMPT,
    "PreToolUse": messages.BEFORE_TOOL,
    "PostToolUse": messages.AFTER_TOOL,
    "PostToolUseFailure": messages.AFTER_TOOL,
    "Stop": messages.TURN_END,
    "SubagentStop": messages.TURN_END,
    "SessionEnd": messages.END,
}
PLUGIN_IS_ON = rb'"kb@[^"]*"\s*:\s*true'
_SERVED = (messages.PROMPT, messages.BEFORE_TOOL, messages.AFTER_TOOL)
_SENT = (
    *("hook_event_name", "session_id", "agent_id", "cwd", "prompt", "tool_name", "tool_input"),
    *("tool_use_id", "tool_response", "error", "is_interrupt", "mcp_server", "permission_mode"),
)
_REFUSED = ("The user doesn't want to", "Permission for this")
_AROUND_A_PREVIEW = (
    r"<persisted-output>\s*(?:Output too large.*\s*)?(?:Preview.*\n)?"
    r"|(?:\n\.\.\.)?\n?</persisted-output>"
)
_BEFORE_A_PLAN = "Implement the following plan:\n\n"
_BEFORE_THE_REASON = r"the user said:|reason for the rejection:"
_NOT_THE_USER = r"^(?:<|\[Request interrupted|\w+:\w+ hook|Command )|<kb-reference>"
_NOT_THE_TOOL = r"^(?:\[Request interrupted|\w+:\S+ hook|Claude requested permi)|<kb-reference>"

HOOK_TOOL = "hook"
# The sh test of whether a live server has left its mark for this session.
IS_SERVED = (
    'm="${XDG_STATE_HOME:-$HOME/.local/state}/kb/serving/$CLAUDE_CODE_SESSION_ID.$PPID"; '
    '{ read -r p <"$m" && kill -0 $p; } 2>/dev/null'
)
_THROUGH_THE_RELAY = (
    'r="$CLAUDE_PLUGIN_ROOT/relay"; [ -x "$r" ] || r=env; KB_CLIENT_PID=$PPID "$r" '
)


class ClaudeCode(Client):
    name = "claude-code"
    events = EVENTS
    # Cursor renames each part between two bars, so the first and last are tools that it lacks.
    tools = "^(PowerShell|Bash|Edit|Write|mcp__.*__.*|MultiEdit|NotebookEdit)$"
    reading_tool = "^Read$"
    delegating_tool = "Agent"
    remembers_a_return = True
    folder = ".claude"
    folder_variable = "CLAUDE_CONFIG_DIR"
    transcripts = "projects/**/*.jsonl"
    after_setup = "Start Claude Code, and approve the kb MCP server if it asks."

    def acting_for(self, payload: Json) -> Client | None:
        """The client that really sent the payload, or None if its own hook will answer.

        Other clients also run the hooks in Claude Code's settings, or in a plugin for it.
        """
        transcript = os.path.basename(text_at(payload, "transcript_path"))
        if "turn_id" in payload or transcript.startswith("rollout-"):
            return client_named("codex", self.env)
        if "cursor_version" in payload:
            guest = client_named("cursor", self.env)
        elif "tool_result" in payload or "timestamp" in payload:  # or VS Code, which is alike
            guest = client_named("copilot-cli", self.env)
        else:
            return self
        project = self.env.get("CLAUDE_PROJECT_DIR") or guest.working_folder(payload)
        own_hook = f" hook {guest.name} ".encode()
        has_own = any(file_holds(guest.hooks_file(scope), own_hook) for scope in (project, None))
        return None if has_own else guest

    def read_result(self, payload: Json, step: Step) -> None:
        response = payload.get("tool_response")
        if step.call.command and isinstance(response, str) and not mapping_at(response):
            read_bare_output(response, step)  # from VS Code
        elif "error" not in payload:
            _read_success(mapping_at(payload, "tool_response"), step)
        elif not payload.get("is_interrupt"):
            _read_failure(text_at(payload, "error"), step)

    def may_approve(self, event: HookEvent) -> bool:
        return is_kb(event.server, self, event.env)

    def wrote(self, row: Json) -> bool:
        return row.get("type") in ("user", "assistant") and "message" in row

    def steps_in(self, rows: Iterable[Json]) -> Iterator[tuple[Json, Step]]:
        started: dict[str, Step] = {}
        for row in filter(self.wrote, rows):
            for block in mappings_in(mapping_at(row, "message").get("content")):
                if block.get("type") == "tool_use":
                    step = step_of(text_at(block, "name"), block.get("input"))
                    step.id = f"{text_at(block, 'id')} {text_at(row, 'timestamp')}"
                    started[text_at(block, "id")] = step
                elif block.get("type") == "tool_result" and (
                    finished := started.pop(text_at(block, "tool_use_id"), None)
                ):
                    finished.session, finished.cwd = text_at(row, "sessionId"), text_at(row, "cwd")
                    _read_block(block, row, finished)
                    yield row, finished

    def remark_in(self, row: Json) -> Remark | None:
        if any(map(row.get, ("isMeta", "isSidechain", "isCompactSummary"))):
            return None
        attachment = mapping_at(row, "attachment")
        origin = text_at(mapping_at(attachment or row, "origin"), "kind")
        if origin not in ("", "human") or text_at(attachment, "commandMode") not in ("", "prompt"):
            return None  # a task's notification, another agent's message, or the like
        if attachment.get("type") == "queued_command":  # typed while the agent was at work
            return Remark(text_of(attachment.get("prompt")), by_user=True)
        text = text_of(mapping_at(row, "message").get("content"))
        if row.get("planContent") or text.startswith(_BEFORE_A_PLAN):  # the agent's own, approved
            feedback = text.partition("User feedback on this plan:")[2]
            return Remark(feedback or text_at(row, "planContent") or text, by_user=bool(feedback))
        return Remark(text, by_user=row.get("type") == "user")

    def hooks_file(self, project: str | None) -> str:
        return os.path.join(self.settings_folder(project), "settings.json")

    def mcp_file(self, project: str | None) -> str:
        if project:
            return os.path.join(project, ".mcp.json")
        folder = self.env.get(self.folder_variable) or self.env.home
        return os.path.join(folder, ".claude.json")

    def mcp_setting(self, program: str) -> Json:
        return {"type": "stdio", **super().mcp_setting(program)}

    def has_kb_tools(self, env: Environment) -> bool:
        return super().has_kb_tools(env) and not are_left_out(env)

    def before_hook(self, event: str, *, is_plugin: bool) -> str:
        if self.events[event] not in _SERVED:  # at the start, the server is not up yet
            return ""
        return _THROUGH_THE_RELAY if is_plugin else f"{IS_SERVED} || "

    def local_settings_file(self, project: str | None) -> str:
        name = "settings.local.json" if project else "settings.json"
        return os.path.join(self.settings_folder(project), name)

    def hooks_switch(self, project: str | None) -> str:
        # The first file that has the setting decides.
        for file in (self.local_settings_file(project), *map(self.hooks_file, (project, None))):
            if (is_off := json_in(file).get("disableAllHooks")) is not None:
                return f"`disableAllHooks` in {file}" if is_off else ""
        return ""

    def has_plugin(self, project: str | None) -> bool:
        files = (self.local_settings_file(project), self.hooks_file(project))
        return any(file_holds(file, PLUGIN_IS_ON) for file in files)

    def plugin_folders(self) -> list[str]:
        """Where the installed copies of kb's plugin are."""
        installed = json_in(os.path.join(self.user_folder(), "plugins", "installed_plugins.json"))
        return [
            text_at(copy, "installPath")
            for name, copies in mapping_at(installed, "plugins").items()
            for copy in mappings_in(copies)
            if name.startswith("kb@")
        ]


def payload_from(arguments: Mapping[str, object]) -> Json:
    """The payload that a command hook would have got, from the arguments of the hook tool.

    Claude Code sends each of those as text, and "" for one that the event lacks.
    """
    payload: Json = {key: arguments[key] for key in (*_SENT, "kb_route") if arguments.get(key)}
    return payload | {"is_interrupt": payload.get("is_interrupt") in (True, "true")}


def mark(env: Environment, session: str) -> None:
    """Say that this process answers the session's hooks. Raises OSError if it cannot."""
    path = os.path.join(_marks_folder(env), f"{session}.{os.getppid()}")
    if session.replace("-", "").isalnum() and not _is_own_mark(path):
        os.makedirs(_marks_folder(env), exist_ok=True)
        with open(path, "wb") as file:
            file.write(b"%d\n" % os.getpid())


def unmark_session(env: Environment, session: str) -> None:
    """Remove a session's marks, so that its command hooks answer again."""
    _remove_marks([path for path in marks(env) if os.path.basename(path).startswith(f"{session}.")])


def unmark_own(env: Environment) -> None:
    """Remove the marks that this process has left."""
    _remove_marks([path for path in marks(env) if _is_own_mark(path)])


def marks(env: Environment) -> list[str]:
    """The paths of all the marks on this machine."""
    with suppress(OSError):
        return [os.path.join(_marks_folder(env), name) for name in os.listdir(_marks_folder(env))]
    return []


def _read_success(response: Json, step: Step) -> None:
    # A command still running in the background, or a `grep` that exited 1, proves nothing.
    if not any(response.get(key) for key in ("backgroundTaskId", "interrupted", "exitMeaning")):
        streams = (text_at(response, "stdout"), text_at(response, "stderr"))
        step.ended(PASSED, _unwrapped("\n".join(filter(None, streams))))


def _read_failure(error: str, step: Step) -> None:
    error = _unwrapped(error)
    first_line, _, output = error.partition("\n")
    exit_code = number_after("Exit code ", first_line)
    if exit_code:
        step.exited(exit_code, output)
    else:
        step.ended(FAILED, error.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>"))


def _unwrapped(output: str) -> str:
    """The program's own words. Of a long output the client gives a preview, and a file's path."""
    return re.sub(_AROUND_A_PREVIEW, "", output) if "<persisted-output>" in output else output


def _read_block(block: Json, row: Json, step: Step) -> None:
    text = text_of(block.get("content"))
    if not block.get("is_error"):
        _read_success(mapping_at(row, "toolUseResult") or {"stdout": text}, step)
    elif text.startswith("Exit code " if step.call.command else "<tool_use_error>"):
        _read_failure(text, step)
    elif text.startswith(_REFUSED):
        step.refusal = "".join(re.split(_BEFORE_THE_REASON, text, maxsplit=1)[1:])
    elif mcp_name(step.call.tool) and not re.search(_NOT_THE_TOOL, text):
        # In the text for the model, the client may add advice to the error.
        _read_failure(text_at(row, "toolUseResult").removeprefix("Error: ") or text, step)
    elif (step.call.command or step.call.paths) and not re.search(_NOT_THE_USER, text):
        step.refusal = text  # another tool's error could say anything, and pass for the user


def _marks_folder(env: Environment) -> str:
    return env.user_dir("STATE", "serving")


def _is_own_mark(path: str) -> bool:
    return read_or_empty(path) == b"%d\n" % os.getpid()


def _remove_marks(paths: list[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.remove(path)


CLIENT = ClaudeCode
