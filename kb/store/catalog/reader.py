"""A store's catalog, kept in step with its files. Every route reads guards and scopes through this.

It loads only the standard library. The code that parses entries is loaded when a file has changed.
"""

from __future__ import annotations

import json
import sqlite3

from kb import error_log
from kb.store.catalog.database import Database
from kb.store.catalog.stamps import take_stamps
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kb.progress import Progress


class Reader:
    """Call `refresh` before reading, and `close` afterwards."""

    def __init__(self, store: Store, progress: Progress | None = None) -> None:
        self.store = store
        self.behind = False  # whether the last refresh ran out of time and left entries unread
        self._progress = progress
        self._database = Database(store)
        self._meta: dict[str, Any] = {}

    @property
    def connection(self) -> sqlite3.Connection:
        return self._database.connection

    @property
    def stated_settings(self) -> dict[str, Any]:
        """The store's `kb.yaml`, such as `{"starter": True, ...}`. Empty if it was never read."""
        return dict(json.loads(self._meta.get("settings", "{}")))

    def close(self) -> None:
        self._database.close()

    def refresh(self, *, wait: bool = False) -> None:
        """Compare every file's stamp with the catalog, and read the files that have changed.

        A request with a deadline may leave some unread, unless `wait` is given. Raises NewerFormat
        if the store was written by a later kb.
        """
        try:
            self._catch_up(wait)
        except sqlite3.DatabaseError as error:
            self._rebuild(error, wait)

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        """The rows that a query finds. A damaged catalog is built again first."""
        try:
            return self._database.query(sql, *parameters)
        except sqlite3.DatabaseError as error:
            self._rebuild(error, wait=not self.behind)
            return self._database.query(sql, *parameters)

    def _rebuild(self, cause: Exception, wait: bool) -> None:
        error_log.log(self.store.env, f"read the catalog of {self.store.name}", cause)
        self._database.start_over(cause)
        self._catch_up(wait)

    def _catch_up(self, wait: bool) -> None:
        self.behind, stamps = False, take_stamps(self.store)
        if self._matches(stamps):
            return
        from kb.store.catalog.update import update  # a cache miss

        self.behind = update(self.store, self._database, stamps, wait, self._progress)
        if not self._matches(stamps) and not self.behind:
            self._catch_up(wait)  # another process wrote too, and may have seen newer files

    def _matches(self, stamps: dict[str, int]) -> bool:
        """Whether the catalog was made from the very files that have these stamps."""
        self._meta = dict(self._database.query("SELECT * FROM meta"))
        return self._meta.get("stamps") == str(sum(stamps.values()))
