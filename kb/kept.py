"""The catalogs and indexes that are open. A server keeps them from one request to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kb.progress import Progress
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store

if TYPE_CHECKING:
    from kb.search.index import Index
    from kb.search.semantic.model import Embedder

_MOST_CATALOGS = 100  # an agent may pass through any number of projects and worktrees


class Kept:
    """With `watch`, changed files are learnt of from the system. For one thread at a time."""

    def __init__(
        self, *, wait: bool, watch: bool = False, progress: Progress | None = None
    ) -> None:
        self.embedders: dict[str, Embedder | None] = {}  # by model folder, once loaded
        self._wait, self._watch, self._progress = wait, watch, progress
        self._catalogs: dict[str, Catalog] = {}  # by cache folder
        self._indexes: dict[Catalog, Index] = {}

    def catalog(self, store: Store) -> Catalog:
        if store.cache_dir not in self._catalogs:
            opened = Catalog(store, wait=self._wait, watch=self._watch, progress=self._progress)
            self._catalogs[store.cache_dir] = opened
        catalog = self._catalogs[store.cache_dir]
        catalog.store = store  # as this request knows it
        return catalog

    def index(self, catalog: Catalog) -> Index:
        from kb.search.index import Index  # Whoosh takes 50 ms, which only a search should pay

        if catalog not in self._indexes:
            self._indexes[catalog] = Index(catalog, self._progress)
        return self._indexes[catalog]

    def tidy(self) -> None:
        """Between requests, let go of what would be better opened afresh."""
        is_crowded = len(self._catalogs) > _MOST_CATALOGS
        for folder, catalog in list(self._catalogs.items()):
            if is_crowded or catalog.has_lost_its_file:
                self._indexes.pop(catalog, None)
                self._catalogs.pop(folder).close()

    def close(self) -> None:
        for catalog in self._catalogs.values():
            catalog.close()
        self._catalogs, self._indexes = {}, {}
