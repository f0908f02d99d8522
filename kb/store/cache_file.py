"""A SQLite file that spares a request from reading a store's whole past. It is only a cache."""

from __future__ import annotations

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import kb
from kb import error_log
from kb.files import remove_if_present
from kb.store.places import Store

T = TypeVar("T")

_LONG_WAIT_SECONDS = 60
_SHORT_WAIT_SECONDS = 0.3


class Tables:
    """An open cache file. `notes` says how far it has got."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.run_for_each = connection.executemany
        self._connection = connection

    def run(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [value for (value,) in self.run(sql, *parameters)]

    def noted(self, key: str) -> str:
        return "".join(self.column("SELECT value FROM notes WHERE key = ?", key))

    def note(self, key: str, value: str) -> None:
        self.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", key, value)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One transaction. Another process may have done its work while this one waited."""
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield


class CacheFile(NamedTuple):
    name: str
    schema: tuple[str, ...]
    version: str = ""  # besides kb's own and the schema

    def use(self, store: Store, work: Callable[[Tables], T], *, wait: bool = True) -> T:
        """Do the work on the file, or on a copy in memory if the file will not take it."""
        path = os.path.join(store.cache_dir, self.name)
        seconds = _LONG_WAIT_SECONDS if wait else _SHORT_WAIT_SECONDS
        try:
            os.makedirs(store.cache_dir, mode=0o700, exist_ok=True)
            source = None if os.path.exists(path) else store.fullest_twin_cache(self.name)
            with closing(_connect(path, seconds)) as connection:
                if source:  # which has nearly the same past
                    with closing(_connect(source, seconds)) as other:
                        other.backup(connection)
                return work(self._prepared(connection))
        except (OSError, sqlite3.DatabaseError) as error:
            error_log.log(store.env, f"use {self.name}", error)
            is_damaged = not isinstance(error, OSError | sqlite3.OperationalError)
        with closing(_connect(":memory:", 0)) as memory:
            with suppress(OSError, sqlite3.Error):
                if is_damaged:
                    remove_if_present(path)
                else:  # read-only, full or held too long, and perhaps nearly up to date
                    with closing(_connect(path, 0)) as connection:
                        memory.deserialize(connection.serialize())
            return work(self._prepared(memory))

    def _prepared(self, connection: sqlite3.Connection) -> Tables:
        """Another version of kb may have other tables, or know other secrets."""
        tables = Tables(connection)
        version = zlib.crc32(repr((kb.__version__, self)).encode()) >> 1
        if tables.column("PRAGMA user_version") != [version]:
            with tables.changing():
                if tables.column("PRAGMA user_version") != [version]:
                    for name in tables.column("SELECT name FROM sqlite_master WHERE type='table'"):
                        tables.run(f'DROP TABLE "{name}"')
                    for statement in ("CREATE TABLE notes (key PRIMARY KEY, value)", *self.schema):
                        tables.run(statement)
                    tables.run(f"PRAGMA user_version = {version}")
        return tables


def _connect(path: str, wait: float) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=wait, isolation_level=None)
    connection.execute("PRAGMA cache_spill = OFF")  # or a long write would lock readers out
    return connection
