"""Where an agent works, as its hooks saw it, for its MCP server.

The server may have been started with other variables, and stays in its first folder when the agent
moves to another worktree.
"""

from __future__ import annotations

import json
import re

from kb.clients.messages import HookEvent
from kb.core.environment import VARIABLES, Environment
from kb.core.project import main_worktree, project_root
from kb.learning.database import Database, Kind, Notes, checksum

_ANY_SESSION = "mcp"  # a server is not told which session calls it
_KB_TOOL = r"(?:kb[_-]+|^MCP:)([a-z]+)$"  # mcp__kb__capture, kb-capture, and in Cursor MCP:capture


def note(notes: Notes, env: Environment) -> None:
    variables = {name: env.get(name) for name in VARIABLES}
    notes.put(Kind.WHEREABOUTS, value=json.dumps([env.cwd, variables]))


def of_session(session: str, server: Environment) -> Environment | None:
    """The environment that the session's command hooks have, if one of them has said."""
    with Database.open_or_forget(server) as database:
        if not (noted := Notes(database, session).get(Kind.WHEREABOUTS)):
            return None
    folder, variables = json.loads(noted)
    merged = {name: value for name, value in {**server.variables, **variables}.items() if value}
    return Environment(folder, merged)


def note_tool_call(event: HookEvent) -> None:
    """Before a call of one of kb's own tools, note the folder that it is made from."""
    call = event.step.call
    if tool := re.search(_KB_TOOL, call.tool):
        with Database.open_or_forget(event.env) as database:
            key = _call_key(tool[1], json.loads(call.text), event.env.cwd)
            Notes(database, _ANY_SESSION).put(Kind.TOOL_CALL_FOLDER, key, event.env.cwd)


def folder_of_tool_call(tool: str, arguments: object, server: Environment) -> str:
    """The folder that a hook noted for this very call, in the server's repository, or ""."""
    key = _call_key(tool, arguments, server.cwd)
    with Database.open_or_forget(server) as database:
        return Notes(database, _ANY_SESSION).take(Kind.TOOL_CALL_FOLDER, key)


def _call_key(tool: str, arguments: object, folder: str) -> str:
    """Subagents in several worktrees share a server, so only its arguments tell whose a call is."""
    repository = main_worktree(project_root(folder))
    return checksum(repository, tool, json.dumps(arguments, sort_keys=True))
