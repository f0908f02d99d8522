"""Events that wait for a store's next commit, because a hook never commits."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from kb.actions.workspace import Located, Workspace
from kb.core.errors import InvalidData, UsageError
from kb.core.text import one_line
from kb.model.entry import Entry
from kb.model.events import OCCURRENCES, timestamp
from kb.model.ids import random_id, session_event_id
from kb.model.lifecycle import apply, is_regression
from kb.redact import redact
from kb.store.format.events import new_event, parse_event, queue_event, render_event, sealed_events

_LONGEST_SESSION = timedelta(days=7)


def observe(
    workspace: Workspace, reference: str, kind: str, *, session: str = "", **details: Any
) -> bool:
    """Queue a seen, fired, worked or failed event, once per session. True for a regression."""
    if kind not in ("seen", "fired", "worked", "failed"):
        raise UsageError(f"{kind!r} cannot be observed.", "Give seen, fired, worked or failed.")
    with workspace.one_look():
        entry, store = workspace.locate(reference)
        settings = next(each.settings for each in workspace.catalogs() if each.store is store)
    now = workspace.env.now()
    event_id = session_event_id(entry.id, session, kind) if session else random_id()
    sealed = sealed_events(store, entry.id).events(first_day=timestamp(now - _LONGEST_SESSION)[:10])
    is_counted = any(event.id == event_id for event in (*entry.history, *sealed))
    if is_counted or store.is_built_in:
        return False
    regression = kind in OCCURRENCES and is_regression(entry)
    details = {**details, "auto": True, "regression": regression}
    if workspace.stores.takes_unasked(store, settings.projects):
        queue(workspace, Located(entry, store), kind, details, event_id)
    return regression


def queue(
    workspace: Workspace, located: Located, kind: str, details: dict[str, Any], id_: str = ""
) -> Entry:
    """Leave an event for the store's next commit, with no lock and no git. It counts at once."""
    entry, store = located
    actor = one_line(redact(workspace.env.get("KB_AGENT")), 100)  # else that commit asks git
    event = new_event(workspace.env, entry, kind, actor, workspace.project_to_record(), details)
    event = event._replace(id=id_ or event.id)
    try:
        parse_event(render_event(event).encode())
    except (InvalidData, TypeError) as error:
        raise UsageError(f"These details cannot be stored: {error}", "Give plain text.") from None
    queue_event(store, entry.id, event)
    return apply(entry, [event])
