"""The catalogs as they are on disk. The hook before each tool call can afford no more."""

from __future__ import annotations

import json
import os
import sqlite3
from contextlib import ExitStack, closing

from kb.store.catalog import stamps
from kb.store.config import Stores
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Databases = list[tuple[Store, sqlite3.Connection]]

# Up to this many files, each is looked at. Past it only their folders are, which misses an edit
# made in place until the next prompt or kb command.
_FULL_CHECK_FILES = 500


class SavedCatalogs:
    """They are opened when they are needed, and anew after `close`. Use it as a context manager."""

    def __init__(self, stores: Stores) -> None:
        self.stores = stores
        self._stack = ExitStack()
        self._databases: Databases = []
        self._metas: dict[Store, dict[str, Any]] = {}

    def __enter__(self) -> SavedCatalogs:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()
        self._databases, self._metas = [], {}

    @property
    def databases(self) -> Databases:
        """Those that can be opened."""
        self._open_all()
        return self._databases

    def are_fresh(self) -> bool:
        self._open_all()
        return all(_is_fresh(store, meta) for store, meta in self._metas.items())

    def _open_all(self) -> None:
        wants_starter = True
        for store in [] if self._metas else self.stores.reading:
            if store.kind != "private" and (store.kind != "starter" or wants_starter):
                meta = self._metas[store] = self._open(store)
                if store.kind != "sibling":
                    wants_starter &= json.loads(meta.get("settings", "{}")).get("starter", True)

    def _open(self, store: Store) -> dict[str, Any]:
        path = os.path.join(store.cache_dir, stamps.CATALOG_FILE)
        try:
            os.stat(path)  # connecting would make an empty one
            database = self._stack.enter_context(closing(sqlite3.connect(path, timeout=0.3)))
            meta = dict(database.execute("SELECT * FROM meta"))
        except (OSError, sqlite3.Error):  # it is not fresh, and opening it properly will mend it
            return {}
        self._databases.append((store, database))
        return meta


def _is_fresh(store: Store, meta: dict[str, Any]) -> bool:
    if meta.get("folders") != stamps.folder_signature(store):
        return False
    if store.kind == "starter" or meta.get("files", 0) > _FULL_CHECK_FILES:
        return True
    found = stamps.entry_stamps(store).values()
    return bool(meta.get("signature") == stamps.signature(len(found), sum(found)))
