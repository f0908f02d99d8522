"""The SQLite file behind a catalog. It is only a cache: any fault in it is mended, not raised."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

from kb import error_log
from kb.error_log import swallowing
from kb.files import Busy, remove_if_present
from kb.store.catalog.stamps import CATALOG_FILE
from kb.store.places import Store

_SEEDING_SECONDS = 1.0
_TABLES = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS files (id TEXT PRIMARY KEY, stamp, links, digest) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS entries (
        id TEXT PRIMARY KEY, generation, survivor, status, unfolded, record, diagnosis
    );
    CREATE TABLE IF NOT EXISTS keys (kind, value, id);
    CREATE TABLE IF NOT EXISTS guards (anchor, id, row);
    CREATE TABLE IF NOT EXISTS cues (key, pattern, id);
    CREATE TABLE IF NOT EXISTS rules (id TEXT PRIMARY KEY, row);
    CREATE TABLE IF NOT EXISTS hot (
        rank, count, importance, recency, id PRIMARY KEY, standing, has_scope, audience,
        prevented_by
    );
    CREATE TABLE IF NOT EXISTS problems (id, file, line, message);
    CREATE INDEX IF NOT EXISTS files_linked ON files (id, links) WHERE links != '';
    CREATE INDEX IF NOT EXISTS entries_by_generation ON entries (generation);
    CREATE INDEX IF NOT EXISTS entries_merged ON entries (id, survivor) WHERE survivor != id;
    CREATE INDEX IF NOT EXISTS keys_by_value ON keys (kind, value);
    CREATE INDEX IF NOT EXISTS keys_by_id ON keys (id);
    CREATE INDEX IF NOT EXISTS guards_by_anchor ON guards (anchor);
    CREATE INDEX IF NOT EXISTS guards_by_id ON guards (id);
    CREATE INDEX IF NOT EXISTS cues_by_key ON cues (key);
    CREATE INDEX IF NOT EXISTS cues_by_id ON cues (id);
    INSERT OR IGNORE INTO meta VALUES ('epoch', lower(hex(randomblob(8)))), ('generation', 0);
    COMMIT;
"""


class Database:
    """`folder` becomes None once the cache proves unwritable and the data has moved to memory."""

    def __init__(self, store: Store, wait: float) -> None:
        self.folder: str | None = store.cache_dir
        self._store = store
        self._path = os.path.join(store.cache_dir, CATALOG_FILE)
        self._inode = 0
        self._wait = wait
        self.connection = self._open()

    @property
    def has_lost_its_file(self) -> bool:
        """It was deleted or replaced, or it was out of reach for a while and now is not."""
        if self.folder:
            return _inode(self._path) != self._inode
        return os.access(self._path, os.W_OK)

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self.connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)

    def write(self, change: Callable[[], None]) -> None:
        """Make a change in one transaction, in memory if the file will not take it."""
        try:
            self._transact(change)
        except sqlite3.OperationalError as error:  # read-only, full, or held too long
            error_log.log(self._store.env, "save the catalog", error)
            self._move_to_memory()
            self._transact(change)

    def in_memory(self) -> Database:
        """A copy, whose changes nobody else sees."""
        private = copy(self)
        private.connection, private.folder = _in_memory(self.connection), None
        return private

    def start_over(self, cause: Exception | None = None) -> None:
        if getattr(cause, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:  # sound, and in use
            self._move_to_memory()
        else:
            self.close()
            self.connection = self._open(discard=True)

    def close(self) -> None:
        self.connection.close()

    def _move_to_memory(self) -> None:
        memory = _in_memory(self.connection)
        self.close()
        self.connection, self.folder = memory, None

    def _transact(self, change: Callable[[], None]) -> None:
        self.connection.execute("BEGIN IMMEDIATE")
        with self.connection:
            change()

    def _open(self, discard: bool = False) -> sqlite3.Connection:
        if self.folder:
            path = self._path
            try:
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
                for stale in (path, f"{path}-journal") if discard else ():
                    remove_if_present(stale)
                if not discard and not os.path.exists(path):
                    self._seed()
                connection = _connect(path, self._wait)
                self._inode = _inode(path)
                return connection
            except (OSError, sqlite3.OperationalError) as error:
                error_log.log(self._store.env, "open the catalog", error)
            except sqlite3.DatabaseError:
                if not discard:
                    return self._open(discard=True)
        self.folder = None
        return _connect(":memory:", 0)

    def _seed(self) -> None:
        from kb.store.catalog.seed import seed_cache  # a cache miss

        with swallowing(self._store.env, "copy a worktree's catalog", OSError, sqlite3.Error, Busy):
            seed_cache(self._store, max(self._wait, _SEEDING_SECONDS))


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0


def _in_memory(connection: sqlite3.Connection) -> sqlite3.Connection:
    memory = _connect(":memory:", 0)
    with suppress(sqlite3.Error):
        memory.deserialize(connection.serialize())
    memory.executescript(_TABLES)
    return memory


def _connect(path: str, wait: float) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        if not connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall():
            connection.executescript(_TABLES)
        # A large write would otherwise lock readers out long before it commits.
        connection.execute("PRAGMA cache_spill = OFF")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
