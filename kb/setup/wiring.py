"""The one description of how kb is connected to a client, for `kb setup` and the plugins alike."""

from __future__ import annotations

import json
import shlex
from typing import NamedTuple

from kb.clients import messages
from kb.clients.base import TIMEOUT_SECONDS, Client, Command
from kb.clients.messages import Json
from kb.core.files import read_template

MISSING = (
    "The kb plugin does nothing until kb is on the PATH. Run: pipx install git+URL, with the URL "
    "of the repository that the plugin came from. Then start a new session."
)


class Wiring(NamedTuple):
    """The hooks that connect one client to kb.

    With `sync` they also sync as a session starts and ends. They are for a project's settings,
    unless `is_plugin` or `is_users` says otherwise.
    """

    client: Client
    program: str = "kb"
    sync: bool = False
    is_plugin: bool = False
    is_users: bool = False

    def commands(self) -> dict[str, list[str]]:
        """The words of each event's command."""
        commands = {}
        for event, moment in self.client.events.items():
            if self.sync or moment != messages.END:  # syncing is all that kb does at the end
                flags = ["--sync"] * (self.sync and moment in (messages.START, messages.END))
                flags += ["--plugin"] * self.is_plugin + ["--user"] * self.is_users
                commands[event] = [self.program, "hook", self.client.name, event, *flags]
        return commands

    def hooks(self) -> dict[str, Json]:
        """Each event's setting. A plugin's calls its MCP server too, where the client can.

        Settings files never do: other clients read them, and Copilot CLI drops a whole file for one
        hook of a type that it does not know.
        """
        hooks = {}
        for event, words in self.commands().items():
            hooks[event] = self.client.hook_setting(event, self._command(event, shlex.join(words)))
            if self.is_plugin and (handler := self.client.server_hook(event)):
                hooks[event]["hooks"].insert(0, handler)
        return hooks

    def script(self) -> str:
        """The script for a client that loads code in place of settings, as OpenCode does."""
        values = {
            "COMMANDS": self.commands(),
            "SERVER": self.client.mcp_setting(self.program),
            "TIMEOUT": TIMEOUT_SECONDS * 1000,
            "MISSING": MISSING if self.is_plugin else "",
        }
        text = read_template(self.client.name, self.client.script)
        for name, value in values.items():
            text = text.replace(f"@{name}@", json.dumps(value).replace("], ", "],\n  "))
        return text

    def _command(self, event: str, line: str) -> Command:
        if not (self.is_plugin and self.client.events[event] == messages.START):
            return Command(line)
        # Whoever installed the plugin expects it to work, and is told once if it cannot.
        notice = json.dumps(self.client.for_the_user(MISSING))
        sh_folder, powershell_folder = self.client.plugin_data
        told = f'"{sh_folder}/told-to-install"'
        tell = f"[ -d {told} ] || {{ mkdir -p {told}; echo '{notice}'; }}"
        made = f'New-Item "{powershell_folder}/told-to-install" -ItemType Directory -EA Ignore'
        before = f"command -v kb >/dev/null || {tell}; "
        return Command(line, before, without_kb=f" if ({made}) {{ '{notice}' }} ")
