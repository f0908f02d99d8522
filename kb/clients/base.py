"""`Client`, which every adapter extends, and the command lines that it writes for hooks.

One settings file serves a team, whose shells are sh and PowerShell. Each line exits 0, since
clients read other codes as a veto.

A client may add to a line: Cursor appends the payload as a here-document, and on Windows closes a
brace after it. So a line never ends in a comment, which would hide the `<<` and have the shell run
the payload. Its sh half is one group, which takes the here-document as a whole.

In a line for both shells, PowerShell skips all from `<#` to `#>`, and sh skips a comment that is
in backticks. The last of those backticks is in a string, so that PowerShell needs no comment.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping

from kb.clients.messages import (
    AFTER_TOOL,
    BEFORE_TOOL,
    FAILED,
    TURN_END,
    HookEvent,
    Json,
    Remark,
    Reply,
    Step,
    file_holds,
    mapping_at,
    step_of,
    text_at,
)
from kb.core.environment import Environment
from kb.core.guards import OWN_TOOLS
from kb.core.project import project_root

TIMEOUT_SECONDS = 10  # what the client is told; the hook's own deadline is shorter
_RESULTS = ("tool_response", "toolResult", "tool_result", "tool_output", "output")


def for_sh(command: str) -> str:
    """An sh line that runs the command, and does nothing for a teammate who has no kb."""
    return f"{{ {command} || true; }} 2>/dev/null"


def for_powershell(command: str, otherwise: str = "") -> str:
    """A PowerShell line that runs the command, or `otherwise` if kb is not installed."""
    return f"try {{ & {command} }} catch {{{otherwise}}}; exit 0"


def either(sh: str, powershell: str) -> str:
    """One line from the results of `for_sh` and `for_powershell`."""
    return f'echo `# <#` >/dev/null; {sh}`#> | Out-Null; {powershell}; "`""'


def command_first(command: str) -> str:
    """A line for both shells, for a client that pipes the payload into PowerShell's first command.

    sh skips that first command, because its input is a file that cannot exist.
    """
    return f'{command} `# <#` 2>/dev/null </dev/null/none; {for_sh(command)}`#>; exit 0; "`""'


class Command:
    """A hook's `plain` command, and the line that runs it in each shell.

    sh runs `before` first, and PowerShell runs `without_kb` if kb is not installed.
    """

    def __init__(self, plain: str, before: str = "", without_kb: str = "") -> None:
        self.plain = plain
        self.sh = for_sh(before + plain)
        self.powershell = for_powershell(plain, without_kb)
        self.both = either(self.sh, self.powershell)


class Client:
    """What kb must know about an agent client: its hooks, its transcripts and its settings files.

    Each client has a subclass. Most follow Claude Code's shapes, so those are the defaults.
    """

    name: str
    events: Mapping[str, str]  # the client's name for each event that kb uses -> the moment
    tools = ""  # the matcher for tool events
    reading_tool = ""  # added to that matcher wherever a rule about the file could be heard
    # Where no prompt hook runs for a subagent: the tool whose `prompt` is the subagent's task, and
    # the key under which a hook gives that tool another input.
    delegating_tool = ""
    new_input_key = "updatedInput"
    mute_at: tuple[str, ...] = ()  # moments at which the client drops text for the model
    shows_notices = True  # to the user, from a hook's `systemMessage`
    # Once a hook has sent the agent back to work, `stop_hook_active` stays true for that turn.
    remembers_a_return = False
    # A hook hears of every call that can write, even a subagent's, under the session's own id.
    reports_every_write = True
    folder: str  # holds the client's settings, in a project and in the home folder
    folder_variable = ""  # the variable that moves the one in the home folder
    transcripts = ""  # a glob below the user's folder
    after_setup = ""  # what the user must still do
    script = ""  # the file that it loads, if it runs code in place of hooks
    takes_comments = False  # in its JSON settings
    # The folder of kb's plugin, as sh and as PowerShell name it.
    plugin_root = ("$CLAUDE_PLUGIN_ROOT", "$env:CLAUDE_PLUGIN_ROOT")

    def __init__(self, env: Environment) -> None:
        self.env = env

    # Hooks

    def acting_for(self, payload: Json) -> Client | None:
        """The client that really sent the payload, or None if its own hook will answer."""
        return self

    def read(self, payload: Json, name: str) -> HookEvent | None:
        """The event in a hook's payload, or None if kb has no use for it.

        `name` is the event's name from the command line, for a payload that lacks one.
        """
        name = text_at(payload, "hook_event_name", "hookEventName") or name
        moment = self.moment_of(name)
        if not moment:
            return None
        session = text_at(payload, "session_id", "sessionId", "conversation_id") or "unknown"
        env = self.env.in_hook(self.name, self.working_folder(payload))
        event = HookEvent(name, moment, session, env)
        event.prompt = text_at(payload, "prompt")
        event.call_id = text_at(payload, "tool_use_id")
        event.server = mapping_at(payload, "mcp_server")
        event.is_planning = payload.get("permission_mode") == "plan"
        event.resumed = payload.get("source") == "resume"
        event.may_go_on = not (payload.get("stop_hook_active") or payload.get("loop_count"))
        event.is_first_stop = self.remembers_a_return and payload.get("stop_hook_active") is False
        event.transcript = text_at(
            payload, "agent_transcript_path", "transcript_path", "transcriptPath"
        )
        if event.moment in (BEFORE_TOOL, AFTER_TOOL):
            arguments = payload.get("tool_input", payload.get("toolArgs"))
            event.step = step_of(text_at(payload, "tool_name", "toolName"), arguments)
            event.step.session = session
            event.step.move_into(event.env.cwd)
            event.step.time = self.env.seconds()
            if moment == BEFORE_TOOL and event.step.call.tool == self.delegating_tool:
                event.delegation = mapping_at(arguments)
        event.step.subagent = text_at(payload, "agent_id", "agentId")
        event.subagent_type = text_at(payload, "agent_type")
        if event.moment == AFTER_TOOL:
            self.read_result(payload, event.step)
            if event.step.call.tool.startswith(OWN_TOOLS) and not event.step.output:
                event.step.output = json.dumps([payload.get(key) for key in _RESULTS])
            if event.step.call.paths:
                event.step.original = _original_in(mapping_at(payload, "tool_response"))
        return event

    def moment_of(self, event: str) -> str:
        """kb's name for one of the client's events, such as BEFORE_TOOL; "" if it has none."""
        return self.events.get(event, "")

    def working_folder(self, payload: Json) -> str:
        return text_at(payload, "cwd") or self.env.cwd

    def read_result(self, payload: Json, step: Step) -> None:
        """Give the step the outcome and the output that an after-tool payload reports."""
        raise NotImplementedError

    def write(self, event: HookEvent, reply: Reply) -> Json:
        """A reply as the JSON that the client expects from a hook."""
        notice = self.for_the_user(reply.notice) if reply.notice and self.shows_notices else {}
        if event.moment == TURN_END:  # here a text sends the agent back to work
            return notice | ({"decision": "block", "reason": reply.text} if reply.text else {})
        given = {"additionalContext": reply.text, self.new_input_key: reply.new_input}
        said = {key: value for key, value in given.items() if value}
        if reply.deny:
            said = {"permissionDecision": "deny", "permissionDecisionReason": reply.text}
        elif reply.approves:
            said["permissionDecision"] = "allow"
        return notice | {"hookSpecificOutput": {"hookEventName": event.name, **said}}

    def may_approve(self, event: HookEvent) -> bool:
        """Whether a call surely goes to kb's own server, and the user's rules outrank a hook's."""
        return False

    def session_elsewhere(self) -> str:
        """The id of the client's session, if it starts MCP servers in another folder; else ""."""
        return ""

    # Transcripts

    def wrote(self, row: Json) -> bool:
        """Whether this transcript row can only be this client's."""
        return False

    def steps_in(self, rows: Iterable[Json]) -> Iterator[tuple[Json, Step]]:
        """Each finished tool call, after the row that dates it."""
        return iter(())

    def remark_in(self, row: Json) -> Remark | None:
        """What the user or the agent says in a transcript row, if anything."""
        return None

    def folder_of(self, transcript: str) -> str:
        """Where the session worked, if its rows do not say."""
        return ""

    # Settings

    def user_folder(self) -> str:
        """The folder of the user's own settings, such as `~/.claude`."""
        moved = self.env.get(self.folder_variable)
        return moved or os.path.join(self.env.home, self.folder)

    def settings_folder(self, project: str | None) -> str:
        """The folder of a project's settings, or of the user's.

        Here and below, `project` is the project's root, or None for the user's settings.
        """
        return os.path.join(project, self.folder) if project else self.user_folder()

    def hooks_file(self, project: str | None) -> str:
        return os.path.join(self.settings_folder(project), "hooks.json")

    def mcp_file(self, project: str | None) -> str:
        return os.path.join(self.settings_folder(project), "mcp.json")

    def has_kb_tools(self, env: Environment) -> bool:
        """Whether kb's MCP server is in the client's settings, or comes with the plugin."""
        scopes, server = (project_root(env.cwd), None), rb'"kb"\s*:\s*\{|mcp_servers\.kb\b'
        return any(
            self.has_plugin(each) or file_holds(self.mcp_file(each), server) for each in scopes
        )

    def hooks_preamble(self) -> Json:
        """Keys that the hooks file needs beside `hooks`."""
        return {}

    def before_hook(self, event: str, *, is_plugin: bool) -> str:
        """The sh that precedes an event's command, and lets a running server answer instead."""
        return ""

    def hook_setting(self, event: str, command: Command) -> Json:
        """The item in the hooks file that runs a command at an event."""
        handler = {"type": "command", "command": command.both, "timeout": TIMEOUT_SECONDS}
        return {**self.matcher(event), "hooks": [handler]}

    def local_settings_file(self, project: str | None) -> str:
        """The settings that the team does not share, if the client keeps those apart."""
        return self.hooks_file(project)

    def hooks_switch(self, project: str | None) -> str:
        """The setting that has turned all hooks off, and where it is, if there is one."""
        return ""

    def has_plugin(self, project: str | None) -> bool:
        """Whether kb's plugin is turned on in these settings."""
        return False

    def plugin_folders(self) -> list[str]:
        """Where the installed copies of kb's plugin are, if that is known."""
        return []

    def for_the_user(self, text: str) -> Json:
        """A hook's output that the user is to see."""
        return {"systemMessage": text}

    def matcher(self, event: str) -> Json:
        """The part of an event's setting that names the tools to run the hook for, if any."""
        moment, tools = self.events[event], self.tools
        if moment not in (BEFORE_TOOL, AFTER_TOOL) or not tools:
            return {}
        if self.reading_tool and (moment == BEFORE_TOOL or BEFORE_TOOL in self.mute_at):
            tools += f"|{self.reading_tool}"
        if self.delegating_tool and moment == BEFORE_TOOL:
            tools += f"|^{self.delegating_tool}$"
        return {"matcher": tools}

    def mcp_setting(self, program: str) -> Json:
        """The item in the client's settings that starts kb's MCP server."""
        return {"command": program, "args": ["mcp"]}


def _original_in(response: Json) -> str | None:
    """The text of an edited file before the edit, as Claude Code and Gemini CLI give it."""
    shown = mapping_at(response, "returnDisplay")
    original = response.get("originalFile", shown.get("originalContent"))
    return (
        "" if response.get("type") == "create" else original if isinstance(original, str) else None
    )


def read_bare_output(output: str, step: Step) -> None:
    """Mark a step as failed if its output plainly says so, for when there is no exit code.

    Otherwise the outcome stays unknown, since output alone cannot prove a success.
    """
    from kb.diagnose.output import states_failure  # too slow for every call

    if states_failure(output):
        step.ended(FAILED, output)
