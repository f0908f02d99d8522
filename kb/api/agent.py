"""What hooks need: the guards, and events that are queued because a hook never commits."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from kb.api.core import Core
from kb.model.events import Event, time_after
from kb.model.ids import digest, random_id
from kb.model.redact import redact, redact_all
from kb.model.text import one_line
from kb.store import clock

if TYPE_CHECKING:
    from kb.model.guards import Call
    from kb.store.catalog import Catalog
    from kb.store.places import Store

_QUICK_SWEEP_ENTRIES = 2000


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
    _held_catalogs: list[Catalog] | None = None

    @contextmanager
    def one_look(self) -> Iterator[None]:
        """Check the files once for several reads. In a large store that check is most of a read."""
        self._held_catalogs = self._catalogs()
        try:
            yield
        finally:
            self._held_catalogs = None

    def _catalogs(self) -> list[Catalog]:
        return self._held_catalogs or super()._catalogs()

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

    def upkeep_due(self, hot_rules: int) -> Counter[str]:
        """A quick count of what a sweep would report, by kind, given the hot list's full length."""
        from kb.model.upkeep import findings_for

        catalogs, today = self._own_catalogs(), clock.now().date()
        budget = catalogs[0].settings.hot_list_budget if catalogs else 0
        due = Counter(over_budget=hot_rules - budget)
        for catalog in catalogs:
            due["unreadable"] += len(catalog.problems())
            for entry in catalog.entries() if catalog.count() <= _QUICK_SWEEP_ENTRIES else ():
                due.update(finding.kind for finding in findings_for(entry, catalog.settings, today))
        return +due

    def observe(self, reference: str, kind: str, *, session: str = "", **details: Any) -> bool:
        """Queue a `seen` or `fired` event, once per agent session. True for a regression."""
        from kb.model.lifecycle import is_regression
        from kb.store.event_files import queue_event

        entry, store = self.locate(reference)
        id_ = digest(entry.id, session) if session else random_id()
        if store.kind == "starter" or any(event.id == id_ for event in entry.history):
            return False
        regression = is_regression(entry)
        details = {**details, "auto": True, "regression": regression}
        details = redact_all({key: value for key, value in details.items() if value})
        actor = one_line(redact(os.environ.get("KB_AGENT", "")), 100)
        time = time_after(entry.history, clock.now())
        queue_event(store, entry.id, Event(time, id_, kind, actor, self.project, details))
        return regression
