"""A store's usage, by its catalog."""

from collections.abc import Collection

from kb.model.usage import Usage
from kb.store.catalog.catalog import Catalog
from kb.store.format import usage


class StoreUsage:
    def __init__(self, catalog: Catalog, *, wait: bool = True) -> None:
        self._catalog = catalog
        self._days = None if wait and catalog.store.env.waits else 90
        self.behind = False

    def showings(self, ids: Collection[str]) -> Usage:
        return usage.showings(self._catalog.store, ids, self._catalog.survivors(), days=self._days)

    def clones(self) -> set[str]:
        return usage.clones(self._catalog.store)
