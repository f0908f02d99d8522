"""A session's folder and variables, as its first hook saw them. Its MCP server may have others."""

from __future__ import annotations

import json

from kb.agents.inbox.database import Database, Notes
from kb.environment import VARIABLES, Environment

_KEY = "whereabouts"


def note(notes: Notes, env: Environment) -> None:
    notes.take(_KEY)
    notes.add(_KEY, json.dumps([env.cwd, {name: env.get(name) for name in VARIABLES}]))


def of_session(session: str, server: Environment) -> Environment | None:
    """The environment that the session's command hooks have, if one of them has said."""
    with Database.open_or_forget(server) as database:
        if not (noted := Notes(database, session).under(_KEY).get("")):
            return None
    folder, variables = json.loads(noted)
    merged = {name: value for name, value in {**server.variables, **variables}.items() if value}
    return Environment(folder, merged)
