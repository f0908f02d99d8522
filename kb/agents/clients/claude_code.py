"""Claude Code. A failure has its own event, whose text starts with the exit code."""

from __future__ import annotations

import os
import re

from kb.agents import messages
from kb.agents.clients import client_named
from kb.agents.clients.base import (
    Client,
    file_holds,
    mapping_at,
    mappings_in,
    number_after,
    step_of,
    text_at,
    text_of,
)
from kb.agents.messages import FAILED, PASSED, Remark, Step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

    from kb.agents.clients.base import Json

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
_SENT = (
    *("hook_event_name", "session_id", "agent_id", "cwd", "prompt", "tool_name", "tool_input"),
    *("tool_use_id", "tool_response", "error", "is_interrupt"),
)
_REFUSED = ("The user doesn't want to", "Permission for this")
_BEFORE_THE_REASON = r"the user said:|reason for the rejection:"
_NOT_THE_USER = r"^(?:<|\[Request interrupted|\w+:\w+ hook|Command )|<kb-reference>"


class ClaudeCode(Client):
    name = "claude-code"
    events = EVENTS
    tools = "^(Bash|PowerShell|Edit|MultiEdit|Write|NotebookEdit|mcp__.*)$"
    reading_tool = "^Read$"
    folder = ".claude"
    folder_variable = "CLAUDE_CONFIG_DIR"
    transcripts = "projects/**/*.jsonl"
    after_setup = "Start Claude Code, and approve the kb MCP server if it asks."

    def acting_for(self, payload: Json) -> Client | None:
        """Copilot CLI and Cursor also run the hooks in Claude Code's settings."""
        if "cursor_version" in payload:
            guest = client_named("cursor", self.env)
        elif "tool_result" in payload or (
            "COPILOT_CLI" in self.env.variables and "timestamp" in payload
        ):
            guest = client_named("copilot-cli", self.env)
        else:
            return self
        project = self.env.get("CLAUDE_PROJECT_DIR") or guest.working_folder(payload)
        own_hook = f" hook {guest.name} ".encode()
        has_own = any(file_holds(guest.hooks_file(scope), own_hook) for scope in (project, None))
        return None if has_own else guest

    def read_result(self, payload: Json, step: Step) -> None:
        if "error" not in payload:
            _read_success(mapping_at(payload, "tool_response"), step)
        elif not payload.get("is_interrupt"):
            _read_failure(text_at(payload, "error"), step)

    def wrote(self, row: Json) -> bool:
        return row.get("type") in ("user", "assistant") and "message" in row

    def steps_in(self, rows: Iterable[Json]) -> Iterator[tuple[Json, Step]]:
        started: dict[str, Step] = {}
        for row in filter(self.wrote, rows):
            for block in mappings_in(mapping_at(row, "message").get("content")):
                if block.get("type") == "tool_use":
                    step = step_of(text_at(block, "name"), block.get("input"))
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
        if attachment.get("type") == "queued_command":  # typed while the agent was at work
            return Remark(text_of(attachment.get("prompt")), by_user=True)
        content = mapping_at(row, "message").get("content")
        return Remark(text_of(content), by_user=row.get("type") == "user")

    def hooks_file(self, project: str | None) -> str:
        return os.path.join(self.settings_folder(project), "settings.json")

    def mcp_file(self, project: str | None) -> str:
        if project:
            return os.path.join(project, ".mcp.json")
        folder = self.env.get(self.folder_variable) or self.env.home
        return os.path.join(folder, ".claude.json")

    def mcp_setting(self, program: str) -> Json:
        return {"type": "stdio", **super().mcp_setting(program)}


def payload_from(arguments: Mapping[str, object]) -> Json:
    """What a command hook would have got. An `mcp_tool` hook sends text, or "" for none."""
    payload: Json = {key: arguments[key] for key in _SENT if arguments.get(key)}
    return payload | {"is_interrupt": payload.get("is_interrupt") in (True, "true")}


def _read_success(response: Json, step: Step) -> None:
    # A command still running in the background, or a `grep` that exited 1, proves nothing.
    if not any(response.get(key) for key in ("backgroundTaskId", "interrupted", "exitMeaning")):
        streams = (text_at(response, "stdout"), text_at(response, "stderr"))
        step.ended(PASSED, "\n".join(filter(None, streams)))


def _read_failure(error: str, step: Step) -> None:
    first_line, _, output = error.partition("\n")
    exit_code = number_after("Exit code ", first_line)
    if exit_code:
        step.exited(exit_code, output)
    else:
        step.ended(FAILED, error.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>"))


def _read_block(block: Json, row: Json, step: Step) -> None:
    text = text_of(block.get("content"))
    if not block.get("is_error"):
        _read_success(mapping_at(row, "toolUseResult") or {"stdout": text}, step)
    elif text.startswith("Exit code " if step.call.command else "<tool_use_error>"):
        _read_failure(text, step)
    elif text.startswith(_REFUSED):
        step.refusal = "".join(re.split(_BEFORE_THE_REASON, text, maxsplit=1)[1:])
    elif (step.call.command or step.call.paths) and not re.search(_NOT_THE_USER, text):
        step.refusal = text  # another tool's error could say anything, and pass for the user


CLIENT = ClaudeCode
