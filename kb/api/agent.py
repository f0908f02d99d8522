"""What hooks need: the guards, and events that are queued because a hook never commits."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from kb.api.core import Core
from kb.errors import InvalidData, UsageError
from kb.model.events import Event, time_after, timestamp
from kb.model.ids import digest, random_id
from kb.model.redact import redact, redact_all
from kb.model.text import one_line
from kb.store import clock

if TYPE_CHECKING:
    from kb.model.guards import Call
    from kb.store.places import Store

_LONGEST_SESSION = timedelta(days=7)


class GuardMatch(NamedTuple):
    id: str
    title: str
    rule: str
    severity: str
    xN: int
    status: str
    group: str
    guard: dict[str, Any]
    store: str

    def as_dict(self) -> dict[str, Any]:
        return self._asdict()


class Agent(Core):
    def guards(self, call: Call) -> list[GuardMatch]:
        """The guards that fire on a call."""
        from kb.model.guards import fires, probes

        catalogs, keys = self._catalogs(), probes(call)
        return [
            GuardMatch(**row, store=catalog.store.name)
            for catalog in catalogs
            for row in catalog.guard_rows(keys)
            if row["group"] in ("", *self.stores.groups)
            and not (
                catalog.store.kind == "starter"
                and any(c.has_file(row["id"]) for c in catalogs[:-1])
            )
            and fires(row["guard"], call)
        ]

    def holders(self, ids: Iterable[str]) -> dict[str, Store]:
        """The store that has each of these entries."""
        catalogs = self._own_catalogs()[::-1]
        return {id_: c.store for id_ in ids for c in catalogs if c.has_file(id_)}

    def observe(self, reference: str, kind: str, *, session: str = "", **details: Any) -> bool:
        """Queue a `seen` or `fired` event, once per agent session. True for a regression."""
        from kb.model.lifecycle import is_regression
        from kb.store.event_files import parse_event, queue_event, render_event
        from kb.store.loading import sealed_events

        if kind not in ("seen", "fired"):
            raise UsageError(f"{kind!r} cannot be observed.", "Give seen or fired.")
        entry, store = self.locate(reference)
        id_ = digest(entry.id, session) if session else random_id()
        recent = timestamp(clock.now() - _LONGEST_SESSION)[:10]
        events = (*entry.history, *sealed_events(store, entry.id).events(first_day=recent))
        if store.kind == "starter" or any(event.id == id_ for event in events):
            return False
        regression = is_regression(entry)
        details = {**details, "auto": True, "regression": regression}
        details = redact_all({key: value for key, value in details.items() if value})
        actor = one_line(redact(os.environ.get("KB_AGENT", "")), 100)
        time = time_after(entry.history, clock.now())
        event = Event(time, id_, kind, actor, self.project, details)
        try:
            parse_event(render_event(event).encode())
        except (InvalidData, TypeError) as error:
            raise UsageError(
                f"These details cannot be stored: {error}", "Give plain text."
            ) from None
        queue_event(store, entry.id, event)
        return regression
