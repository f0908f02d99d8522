"""The SQLite file behind a catalog. It is only a cache: any fault in it is mended, not raised."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from kb.store.files import remove_if_present
from kb.store.stamps import CATALOG_FILE

_TABLES = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS usage (key TEXT PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS files (id TEXT PRIMARY KEY, stamp, links) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS entries (
        id TEXT PRIMARY KEY, generation, survivor, status, unfolded, record, diagnosis
    );
    CREATE TABLE IF NOT EXISTS keys (kind, value, id);
    CREATE TABLE IF NOT EXISTS guards (anchor, id, row);
    CREATE TABLE IF NOT EXISTS hot (rank, count, importance, recency, id PRIMARY KEY, audience);
    CREATE TABLE IF NOT EXISTS problems (id, file, line, message);
    CREATE INDEX IF NOT EXISTS entries_by_generation ON entries (generation);
    CREATE INDEX IF NOT EXISTS entries_merged ON entries (id, survivor) WHERE survivor != id;
    CREATE INDEX IF NOT EXISTS keys_by_value ON keys (kind, value);
    CREATE INDEX IF NOT EXISTS keys_by_id ON keys (id);
    CREATE INDEX IF NOT EXISTS guards_by_anchor ON guards (anchor);
    CREATE INDEX IF NOT EXISTS guards_by_id ON guards (id);
    INSERT OR IGNORE INTO meta VALUES ('epoch', lower(hex(randomblob(8)))), ('generation', 0);
    COMMIT;
"""


class Database:
    """`folder` becomes None once the cache proves unwritable and the data has moved to memory."""

    def __init__(self, folder: str, wait: float) -> None:
        self.folder: str | None = folder
        self._wait = wait
        self._connection = self._open()

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self._connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)

    def write(self, change: Callable[[], None]) -> None:
        """Make a change in one transaction, in memory if the file will not take it."""
        try:
            self._transact(change)
        except sqlite3.OperationalError:  # read-only, full, or held too long
            memory = _connect(":memory:", 0)
            with suppress(sqlite3.Error):
                memory.deserialize(self._connection.serialize())
            memory.executescript(_TABLES)
            self.close()
            self._connection, self.folder = memory, None
            self._transact(change)

    def start_over(self) -> None:
        self.close()
        self._connection = self._open(discard=True)

    def close(self) -> None:
        self._connection.close()

    def _transact(self, change: Callable[[], None]) -> None:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            change()

    def _open(self, discard: bool = False) -> sqlite3.Connection:
        if self.folder:
            path = os.path.join(self.folder, CATALOG_FILE)
            try:
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
                for stale in (path, f"{path}-journal") if discard else ():
                    remove_if_present(stale)
                return _connect(path, self._wait)
            except (OSError, sqlite3.OperationalError):
                pass
            except sqlite3.DatabaseError:
                if not discard:
                    return self._open(discard=True)
        self.folder = None
        return _connect(":memory:", 0)


def _connect(path: str, wait: float) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        if not connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall():
            connection.executescript(_TABLES)
    except sqlite3.Error:
        connection.close()
        raise
    return connection
