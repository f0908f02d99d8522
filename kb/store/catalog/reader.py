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

    from kb.core.progress import Progress


class Reader:
    """Call `refresh` before reading, and `close` afterwards.

    `call` is the text of the tool call that is about to be checked, if any. When there is too much
    to read, its guards come first.
    """

    def __init__(self, store: Store, progress: Progress | None = None, call: str = "") -> None:
        self.store = store
        self.behind = False  # whether the last refresh ran out of time and left entries unread
        self._call = call
        self._deadline = store.env.deadline
        self._progress = progress
        self._database = Database(store)
        self._meta: dict[str, Any] = {}

    @property
    def lacks_guards(self) -> bool:
        """Whether some of the entries that were left unread may have guards."""
        return self.behind and bool(self._meta["lacks_guards"])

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
        self._deadline = float("inf") if wait else self.store.env.deadline
        try:
            self._catch_up()
        except sqlite3.DatabaseError as error:
            self._rebuild(error)

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        """The rows that a query finds. A damaged catalog is built again first."""
        try:
            return self._database.query(sql, *parameters)
        except sqlite3.DatabaseError as error:
            self._rebuild(error)
            return self._database.query(sql, *parameters)

    def _rebuild(self, cause: Exception) -> None:
        error_log.log(self.store.env, f"read the catalog of {self.store.name}", cause)
        self._database.start_over(cause)
        self._catch_up()

    def _catch_up(self) -> None:
        stamps, self.behind = take_stamps(self.store), False
        if self._matches(stamps):
            return
        # If a hook has read what it could of these very files, the rest is a job's, but for guards.
        has_deadline = self._deadline < float("inf")
        self.behind = has_deadline and self._meta.get("left_at") == str(sum(stamps.values()))
        if self.behind and not (self._call and self.lacks_guards):
            return
        from kb.store.catalog.update import update  # a cache miss

        store, database = self.store, self._database
        self.behind = update(store, database, stamps, self._deadline, self._call, self._progress)
        if not self._matches(stamps) and not self.behind:
            self._catch_up()  # another process wrote too, and may have seen newer files

    def _matches(self, stamps: dict[str, int]) -> bool:
        """Whether the catalog was made from the very files that have these stamps."""
        self._meta = dict(self._database.query("SELECT * FROM meta"))
        return self._meta.get("stamps") == str(sum(stamps.values()))
