"""The audit trail: who changed what, and when."""

from __future__ import annotations

from typing import NamedTuple

from kb.api.core import Core
from kb.errors import InvalidData, UsageError
from kb.model.values import to_date


class LogRow(NamedTuple):
    commit: str
    time: str
    agent: str
    author: str
    action: str
    entries: list[str]
    subject: str
    store: str


class Trail(Core):
    def log(
        self,
        reference: str = "",
        *,
        agent: str = "",
        action: str = "",
        since: str = "",
        until: str = "",
        limit: int | None = None,
    ) -> list[LogRow]:
        """The commits of the stores, or of one entry, newest first. The dates are inclusive."""
        from kb.store.audit import Past

        try:
            since, until = to_date(since), to_date(until) or "9999"
        except InvalidData as error:
            raise UsageError(error.message, error.hint) from None
        if reference:
            entry, store = self.locate(reference)
            merged = [i for i, kept in self._catalog(store).survivors().items() if kept == entry.id]
            commits = (
                [] if store.kind == "starter" else Past(store).commits(ids=[entry.id, *merged])
            )
        else:
            stores = [catalog.store for catalog in self._own_catalogs() if catalog.store.root]
            commits = [commit for store in stores for commit in Past(store).commits()]
            if len(stores) > 1:
                commits.sort(key=lambda commit: commit.time, reverse=True)
        return [
            LogRow(*(getattr(commit, key) for key in LogRow._fields))
            for commit in commits
            if agent.casefold() in ("", commit.agent.casefold())
            and action.casefold() in ("", commit.action)
            and since <= commit.time[:10] <= until
        ][:limit]
