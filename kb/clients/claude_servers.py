"""Which MCP servers a session of Claude Code has, and whether one that is called `kb` is kb."""

from __future__ import annotations

import os
import sys

from kb.clients.base import Client
from kb.clients.messages import Json, file_holds, json_in, mapping_at
from kb.core.environment import Environment
from kb.core.files import read_or_empty
from kb.core.project import ancestors, project_root


def is_kb(server: Json, client: Client, env: Environment) -> bool:
    """Whether the `mcp_server` of a hook's payload, such as {"name", "source"}, is kb's own.

    Anyone can name a server or a plugin `kb`, so this looks at what the name stands for.
    """
    if server == {"name": "plugin:kb:kb", "source": "plugin"}:
        hooks = (os.path.join(folder, "hooks", "hooks.json") for folder in client.plugin_folders())
        is_its_own_hook = bool(env.get("CLAUDE_PLUGIN_ROOT"))
        return is_its_own_hook and all(file_holds(file, b"kb hook claude-code") for file in hooks)
    start = env.get("CLAUDE_PROJECT_DIR") or env.cwd
    users = json_in(client.mcp_file(None))
    settings = {
        "project": (json_in(client.mcp_file(up)) for up in ancestors(start)),
        "local": (mapping_at(users, "projects", project_root(start)),),
        "user": (users,),
    }.get(server.get("source", ""), ())
    setting = next(filter(None, (mapping_at(each, "mcpServers", "kb") for each in settings)), {})
    setting = {"type": "stdio"} | {key: value for key, value in setting.items() if value}
    programs = ("kb", os.path.join(os.path.dirname(sys.executable), "kb"))
    return server.get("name") == "kb" and setting in map(client.mcp_setting, programs)


def are_left_out(env: Environment) -> bool:
    """Whether the client was told to use only the servers on its command line.

    No payload says so, and at a session's start no server has connected yet.
    """
    return b"--strict-mcp-config" in command_line(env)


def command_line(env: Environment) -> list[bytes]:
    """The words with which this session's Claude Code was started, or none if they are unknown."""
    if not (process := env.get("CLAUDE_PID")).isdecimal():
        return []
    if sys.platform == "darwin":
        with os.popen(f"/bin/ps -ww -o args= -p {int(process)}") as listing:
            return os.fsencode(listing.read()).split()
    return read_or_empty(f"/proc/{process}/cmdline").split(b"\0")
