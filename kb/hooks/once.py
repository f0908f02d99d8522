"""kb speaks once, though a client may tell it of one event by several routes.

The plugin, the MCP server, and the settings of the project and of the user are such routes.
Nothing on disk says which of them a client really runs, so the first to arrive answers.
"""

from __future__ import annotations

from kb.clients.messages import HookEvent, Reply
from kb.clients.reference import wrap
from kb.core.text import one_line
from kb.learning.database import Database, Kind, Notes, checksum

_MOST_GAPS = 3
_SAME_EVENT_SECONDS = 10  # as long as a client waits for a hook


def is_first(event: HookEvent, client: str, route: str) -> bool:
    """An event that comes by the same route again has happened again."""
    call, step = event.step.call, event.step
    what = (event.moment, step.subagent, event.call_id, event.prompt, call.command, call.text)
    key = checksum(client, *what, *call.paths, *step.reads)
    with Database.open_or_forget(event.env) as database:
        return Notes(database, event.session).is_first_route(key, route, _SAME_EVENT_SECONDS)


def with_gaps(reply: Reply, event: HookEvent) -> Reply:
    """Say what the answer lacks, if this agent has not heard it yet."""
    with Database.open_or_forget(event.env) as database:
        new = unheard(event.env.gaps, Notes(database, event.session), event)
    # A gap may name a file or quote its text, so it is reference material like any stored text.
    lines = "\n".join(f"kb: {one_line(gap, 300)}" for gap in new[-_MOST_GAPS:])
    return Reply("\n".join(filter(None, (reply.text, wrap(lines)))), deny=reply.deny)


def unheard(gaps: list[str], notes: Notes, event: HookEvent) -> list[str]:
    agent = event.step.subagent
    return [gap for gap in gaps if notes.add(Kind.GAP_TOLD, checksum(gap), agent=agent)]
