"""The SQLite file behind a catalog, and the stamps that tell whether it is out of date.

It is only a cache, so any fault in it is mended and not raised. A file's stamp is a number made of
its size, times and inode, which any write changes. Every hook loads this, so it imports little.

update.py fills the tables:

    files     each file's stamp, and the ids that it is linked to by a merge
    entries   each entry as JSON, with the `generation` (a count of updates) in which it changed
    keys      the titles, topics and error fingerprints by which an entry is looked up
    guards    each guard, under its `anchor` (see core/guards.py), with texts that a call `needs`
    lints     each lint, with the globs of its files
    cues      each file, piece of code and command of an entry's scope
    rules     what a hook shows of an entry when one of those is met
    hot       the entries that the brief may show, with what orders them
    problems  what could not be read, and why
"""

from __future__ import annotations

import os
import sqlite3
from contextlib import suppress

from kb import error_log
from kb.core import __version__
from kb.core.files import remove_if_present
from kb.core.project import SETTINGS_FILE
from kb.store.places import Store, make_cache_folder, stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

# Raise the number when the tables or their rows change. Hooks go by this name alone.
CATALOG_FILE = f"catalog-24-{__version__}.sqlite"
_TABLES = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS files (id TEXT PRIMARY KEY, stamp, links) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS entries (
        id TEXT PRIMARY KEY, generation, survivor, status, unfolded, record, diagnosis
    );
    CREATE TABLE IF NOT EXISTS keys (kind, value, id);
    CREATE TABLE IF NOT EXISTS guards (anchor, needs, id, row);
    CREATE TABLE IF NOT EXISTS lints (id, files, row);
    CREATE TABLE IF NOT EXISTS cues (key, pattern, id);
    CREATE TABLE IF NOT EXISTS rules (id TEXT PRIMARY KEY, row);
    CREATE TABLE IF NOT EXISTS hot (
        rank, count, importance, recency, id PRIMARY KEY, standing, has_scope, audience,
        prevented_by, is_linted
    );
    CREATE TABLE IF NOT EXISTS problems (id, text, file, line, message);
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
    """A connection to one store's catalog.

    If the cache cannot be written, the data moves to memory and `folder` becomes None.
    """

    def __init__(self, store: Store) -> None:
        self.folder: str | None = store.cache_dir
        self._store = store
        self.connection = self._open()

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            marks = ", ".join("?" * len(rows[0]))
            self.connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)

    def write(self, change: Callable[[], bool]) -> bool:
        """Make a change in one transaction, in memory if need be, and return what it returns."""
        try:
            return self._transact(change)
        except sqlite3.OperationalError as error:  # read-only, full, or held too long
            error_log.log(self._store.env, "save the catalog", error)
            self._move_to_memory()
            return self._transact(change)

    def start_over(self, cause: Exception | None = None) -> None:
        """Begin again with empty tables. If `cause` is only that the file is busy, use a copy."""
        if getattr(cause, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:  # sound, and in use
            self._move_to_memory()
        else:
            self.close()
            self.connection = self._open(discard=True)

    def close(self) -> None:
        self.connection.close()

    def _move_to_memory(self) -> None:
        memory = _connect(":memory:", 0)
        with suppress(sqlite3.Error):
            memory.deserialize(self.connection.serialize())
        memory.executescript(_TABLES)
        self.close()
        self.connection, self.folder = memory, None

    def _transact(self, change: Callable[[], bool]) -> bool:
        self.connection.execute("BEGIN IMMEDIATE")
        with self.connection:
            return change()

    def _open(self, discard: bool = False) -> sqlite3.Connection:
        if self.folder:
            path = os.path.join(self.folder, CATALOG_FILE)
            try:
                if not os.path.exists(path):
                    make_cache_folder(self.folder, self._store.path)
                for stale in (path, f"{path}-journal") if discard else ():
                    remove_if_present(stale)
                return _connect(path, 10 if self._store.env.waits else 0.3)
            except (OSError, sqlite3.OperationalError) as error:
                error_log.log(self._store.env, "open the catalog", error)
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
        # A large write would otherwise lock readers out long before it commits.
        connection.execute("PRAGMA cache_spill = OFF")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


# Noticing changed files without reading them


def take_stamps(store: Store) -> dict[str, int]:
    """A stamp for each file in `mistakes/`, by name, and one for the store's settings.

    An entry's stamp also covers its events and any copy of it that waits for a commit, so a new
    file in `events/fly-port/` changes the stamp of `fly-port.md`.
    """
    stamps = _stamps_in(store.file("mistakes"), store.only)
    for name, copy in _stamps_in(os.path.join(store.queue_dir, "mistakes"), store.only).items():
        if store.shows_copy(name):
            stamps[name] = hash((stamps.get(name, 0), copy))
    queued = os.path.join(store.queue_dir, "events")
    for folder in (queued, store.file("events"), store.file("history")):
        for id_, mark in _stamps_in(folder).items():
            if (name := f"{id_}.md") in stamps:
                events = sum(_stamps_in(os.path.join(folder, id_)).values())
                stamps[name] = hash((stamps[name], mark, events))
    # A folder that has become a link is reported along with the settings.
    parts = (SETTINGS_FILE, "mistakes", "events")
    return stamps | {SETTINGS_FILE: sum(stamp(store.file(part)) for part in parts)}


def _stamps_in(folder: str, only: list[str] | None = None) -> dict[str, int]:
    """The stamps of a folder's files, or of `only` those. A link to a folder is not followed."""
    stamps: dict[str, int] = {}
    if not os.path.isdir(folder) or os.path.islink(folder):
        return stamps
    if only is not None:
        return {name: mark for name in only if (mark := stamp(os.path.join(folder, name)))}
    descriptor = None
    try:
        # Through a descriptor the system need not walk the folder's path again for each file.
        descriptor = os.open(folder, os.O_RDONLY) if os.scandir in os.supports_fd else None
        for item in os.scandir(folder if descriptor is None else descriptor):
            try:
                at = item.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            stamps[item.name] = hash((at.st_mtime_ns, at.st_ctime_ns, at.st_size, at.st_ino))
    except FileNotFoundError:  # a writer has just folded these events
        pass
    finally:
        if descriptor is not None:
            os.close(descriptor)
    return stamps
