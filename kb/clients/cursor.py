"""The adapter for Cursor, written from its docs and its SDK's hook runner.

Its transcripts are not read. This module also finds the hook lines of kb 0.1.0, which end in a
comment and so let Cursor run a prompt as code.
"""

from __future__ import annotations

import os

from kb.clients import messages
from kb.clients.base import TIMEOUT_SECONDS, Client, Command, command_first
from kb.clients.claude_code import ClaudeCode
from kb.clients.messages import (
    FAILED,
    PASSED,
    HookEvent,
    Json,
    Reply,
    Step,
    file_holds,
    mapping_at,
    text_at,
)
from kb.core.environment import Environment
from kb.core.project import project_root

EVENTS = {
    "sessionStart": messages.START,
    "beforeSubmitPrompt": messages.PROMPT,
    "preToolUse": messages.BEFORE_TOOL,
    "postToolUse": messages.AFTER_TOOL,
    "postToolUseFailure": messages.AFTER_TOOL,
    "stop": messages.TURN_END,
    "sessionEnd": messages.END,
}

_ENDS_IN_A_COMMENT = rb" hook (?:claude-code|cursor) .* #(?:>|\\u003e)"
_SYNCS = rb" hook [\w-]+(?: \w+)? --sync"
_DANGER = "Hook lines in {} are unsafe: in Cursor they run parts of a prompt as shell code."


class Cursor(Client):
    name = "cursor"
    events = EVENTS
    shows_notices = reports_every_write = False
    folder = ".cursor"
    after_setup = "Open Cursor and trust the workspace."

    def read(self, payload: Json, name: str) -> HookEvent | None:
        event = super().read(payload, name)
        is_cut_off = payload.get("status") in ("aborted", "error")  # by the user, or by a fault
        return None if event and event.moment == messages.TURN_END and is_cut_off else event

    def working_folder(self, payload: Json) -> str:
        roots = payload.get("workspace_roots")
        first_root = str(roots[0]) if roots and isinstance(roots, list) else ""
        return text_at(payload, "cwd") or first_root or super().working_folder(payload)

    def read_result(self, payload: Json, step: Step) -> None:
        if "error_message" in payload:
            refused = payload.get("failure_type") == "permission_denied"
            if not refused and not payload.get("is_interrupt"):
                step.ended(FAILED, text_at(payload, "error_message"))
            return
        result = mapping_at(payload, "tool_output")
        output = "\n".join(
            filter(None, (text_at(result, key) for key in ("output", "stdout", "stderr")))
        )
        if isinstance(exit_code := result.get("exitCode"), int):
            step.exited(exit_code, output)
        elif not step.call.command:
            step.ended(PASSED)

    def write(self, event: HookEvent, reply: Reply) -> Json:
        if reply.deny:
            # Its docs name the first, but its runner words the tool's error from the second.
            return {"permission": "deny", "agent_message": reply.text, "user_message": reply.text}
        if event.moment == messages.TURN_END:
            return {"followup_message": reply.text} if reply.text else {}
        go_on = {"continue": True} if event.moment == messages.PROMPT else {}
        return {**go_on, "additional_context": reply.text}

    def for_the_user(self, text: str) -> Json:
        return {"additional_context": f"Tell the user this. {text}"}

    def hooks_preamble(self) -> Json:
        return {"version": 1}

    def hook_setting(self, event: str, command: Command) -> Json:
        return {"command": command_first(command.plain), "timeout": TIMEOUT_SECONDS}

    def mcp_setting(self, program: str) -> Json:
        # It starts a server from the user's settings in the home folder.
        return {"command": program, "args": ["mcp", "--folder", "${workspaceFolder}"]}


def warnings_of_unsafe_lines(env: Environment) -> list[str]:
    """One warning, with the way out, for each file in use here that has kb 0.1.0's hook lines.

    Cursor loads Claude Code's settings and plugins as well as its own, so those are checked too.
    """
    claude, remedies = ClaudeCode(env), {}
    for client in (claude, Cursor(env)):
        for project in (project_root(env.cwd), None):
            file = client.hooks_file(project)
            options = " --user" * (not project) + " --sync" * file_holds(file, _SYNCS)
            sharing = ", and commit the change" * bool(project)
            remedies[file] = f"Run `kb setup {client.name}{options}` again{sharing}."
    for folder in claude.plugin_folders():
        update = "Run `claude plugin marketplace update`, then `claude plugin update kb@kb-tools`."
        remedies[os.path.join(folder, "hooks", "hooks.json")] = update
    return [
        f"{_DANGER.format(file)} {remedy}"
        for file, remedy in remedies.items()
        if file_holds(file, _ENDS_IN_A_COMMENT)
    ]


CLIENT = Cursor
