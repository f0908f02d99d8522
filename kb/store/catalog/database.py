"""The SQLite file behind a catalog. It is only a cache: any fault in it is mended, not raised."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from kb import error_log
from kb.error_log import swallowing
from kb.errors import InvalidData
from kb.files import list_folder, remove_if_present
from kb.model.events import latest_plausible
from kb.model.usage import Outcome, Shown, Usage
from kb.store.catalog.stamps import CATALOG_FILE
from kb.store.format import usage as usage_files
from kb.store.places import Store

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
    CREATE TABLE IF NOT EXISTS cues (kind, key, pattern, id, has_words);
    CREATE TABLE IF NOT EXISTS rules (id TEXT PRIMARY KEY, row);
    CREATE TABLE IF NOT EXISTS hot (
        rank, count, importance, recency, id PRIMARY KEY, standing, has_scope, audience,
        prevented_by
    );
    CREATE TABLE IF NOT EXISTS problems (id, file, line, message);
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
        self._env = store.env
        self._wait = wait
        self.connection = self._open()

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
            error_log.log(self._env, "save the catalog", error)
            memory = _connect(":memory:", 0)
            with suppress(sqlite3.Error):
                memory.deserialize(self.connection.serialize())
            memory.executescript(_TABLES)
            self.close()
            self.connection, self.folder = memory, None
            self._transact(change)

    def start_over(self) -> None:
        self.close()
        self.connection = self._open(discard=True)

    def close(self) -> None:
        self.connection.close()

    def _transact(self, change: Callable[[], None]) -> None:
        self.connection.execute("BEGIN IMMEDIATE")
        with self.connection:
            change()

    def _open(self, discard: bool = False) -> sqlite3.Connection:
        if self.folder:
            path = os.path.join(self.folder, CATALOG_FILE)
            try:
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
                for stale in (path, f"{path}-journal") if discard else ():
                    remove_if_present(stale)
                return _connect(path, self._wait)
            except (OSError, sqlite3.OperationalError) as error:
                error_log.log(self._env, "open the catalog", error)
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


def load_usage(store: Store, database: Database, *, showings: bool = True) -> Usage:
    """The committed batches and this clone's queue. Task outcomes alone are much quicker."""
    usage = Usage()
    last_day = latest_plausible(store.env.now())[:10]  # a later one came from a wrong clock
    batches = (name for name in list_folder(store.file("usage")) if name.endswith(".json"))
    if names := {name for name in batches if not last_day < name[:10] < "9999"}:
        cached = dict(database.query("SELECT key, value FROM usage"))
        counted = set(json.loads(cached.get("batches", "[]")))
        # After a switch to an older branch, batches that were counted are gone.
        if counted and counted <= names:
            usage.clones = set(map(usage_files.clone_of_batch, counted))
            usage.outcomes = [Outcome(*outcome) for outcome in json.loads(cached["outcomes"])]
            if showings or counted != names:
                usage.shown = {id_: Shown(*row) for id_, row in json.loads(cached["shown"]).items()}
        if counted != names:
            _add_batches(usage, names - counted if counted <= names else names, store)
            parts = {"batches": sorted(names), "outcomes": usage.outcomes, "shown": usage.shown}
            rows = [(key, json.dumps(value)) for key, value in parts.items()]
            database.write(lambda: database.insert("usage", rows))
    with swallowing(store.env, "read queued usage", OSError):
        queued = usage_files.queued_usage(store, containing=b"" if showings else b'"task"')
        usage.add((r for r in queued if r["day"] <= last_day), usage_files.known_clone_id(store))
    return usage


def _add_batches(usage: Usage, names: set[str], store: Store) -> None:
    for name in sorted(names):
        with suppress(InvalidData, OSError):  # `kb check` names a broken batch
            usage.add(usage_files.read_batch(store, name), usage_files.clone_of_batch(name))
