"""The local database behind hooks: the inbox, and what each agent session has been told.

It lives in the user's state folder and is never committed. Hooks run side by side, so SQLite
does the locking.
"""

from __future__ import annotations

import os
import sqlite3
from zlib import crc32

from kb import error_log
from kb.environment import Environment
from kb.text import encodable

WAIT_SECONDS = 1.0
KEEP_SESSIONS_SECONDS = 30 * 86400

# What takes the database from each version to the next. An older kb can still use a newer one.
_UPGRADES = (
    """
    CREATE TABLE notes (session, key, value, time, PRIMARY KEY (session, key));
    CREATE TABLE steps (session, time, text);
    CREATE INDEX steps_by_session ON steps (session, time);
    CREATE TABLE records (
        id PRIMARY KEY, status, session, goal, time, last_time, fixed_time DEFAULT 0, project,
        pattern, attempts DEFAULT 1, entry DEFAULT '', known DEFAULT '', steps DEFAULT '[]',
        tool, command, exit_code, diagnosis, output
    );
    CREATE INDEX open_records ON records (status, session, goal, time, last_time, id)
    """,
    """
    ALTER TABLE records ADD dead_ends DEFAULT '[]';
    ALTER TABLE records ADD last_step DEFAULT 0;
    ALTER TABLE records ADD watch DEFAULT '';
    ALTER TABLE records ADD routine DEFAULT 0;
    CREATE INDEX watched_records ON records (session, last_time, id, watch) WHERE watch != '';
    CREATE TABLE workarounds (project, key, kind, entry, program, data, UNIQUE (project, key));
    CREATE INDEX workarounds_by_program ON workarounds (program);
    CREATE TABLE answered (key PRIMARY KEY, mark)
    """,
    "CREATE TABLE calls (id PRIMARY KEY, session)",
)


def database_path(env: Environment) -> str:
    return env.user_dir("STATE", "agents.sqlite")


class Database:
    """An open connection. Use it as a context manager."""

    def __init__(self, env: Environment, path: str = ":memory:") -> None:
        self.env = env
        self.durable = path != ":memory:"
        self.connection = sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level="IMMEDIATE")
        try:
            # Safe if the process is killed; a power cut may lose the latest writes.
            self.connection.execute("PRAGMA synchronous = OFF")
            self._upgrade()
        except sqlite3.Error:
            self.connection.close()
            raise

    def _upgrade(self) -> None:
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")  # also finds out now if it is locked
            version = self.connection.execute("PRAGMA user_version").fetchone()[0]
            for number, upgrade in enumerate(_UPGRADES[version:], version + 1):
                for statement in (*upgrade.split(";"), f"PRAGMA user_version = {number}"):
                    self.connection.execute(statement)

    @classmethod
    def open(cls, env: Environment) -> Database:
        """The user's database. A damaged one is set aside and started afresh."""
        path = database_path(env)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))  # it holds command output
        try:
            return cls(env, path)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            _set_aside(env, error)
            return cls.open(env)

    @classmethod
    def open_to_read(cls, env: Environment) -> Database:
        """A copy that refuses changes, for where a sandbox has closed the state folder."""
        database = cls(env)
        if os.path.exists(database_path(env)):
            with open(database_path(env), "rb") as file:
                database.connection.deserialize(file.read())
            database._upgrade()
        database.connection.execute("PRAGMA query_only = ON")
        return database

    @classmethod
    def open_or_forget(cls, env: Environment) -> Database:
        """For hooks, which go on without a memory if the database is locked or read-only."""
        try:
            return cls.open(env)
        except (OSError, sqlite3.Error) as error:
            error_log.log(env, "inbox", error)
            return cls(env)

    def __enter__(self) -> Database:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.connection.close()
        if self.durable and error and _is_damage(error):
            _set_aside(self.env, error)

    def forget_old_sessions(self) -> None:
        with self.connection:
            for table in ("notes", "steps"):
                oldest = self.env.seconds() - KEEP_SESSIONS_SECONDS
                self.connection.execute(f"DELETE FROM {table} WHERE time < ?", (oldest,))


class Notes:
    """Small facts about one agent session, by key."""

    def __init__(self, database: Database, session: str) -> None:
        self._db = database.connection
        self._env = database.env
        self._session = encodable(session)

    def add(self, key: str, value: str = "") -> bool:
        """Whether the key is new. Of two hooks that race to add it, only one is told so."""
        with self._db:
            row = (self._session, encodable(key), encodable(value), self._env.seconds())
            return bool(
                self._db.execute("INSERT OR IGNORE INTO notes VALUES (?,?,?,?)", row).rowcount
            )

    def claim(self, key: str, claimant: str, seconds: float) -> bool:
        """Whether no other has claimed the key so lately. A claim turns each other away once."""
        now = self._env.seconds()
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            prefix = self._range(key.partition(" ")[0])
            self._db.execute(f"DELETE {_UNDER} AND time < ?", (*prefix, now - seconds))
            come = self.under(key).get("", "").split()
            is_first = not come or claimant in come
            row = (self._session, key, " ".join([claimant, *([] if is_first else come)]), now)
            self._db.execute("INSERT OR REPLACE INTO notes VALUES (?,?,?,?)", row)
        return is_first

    def under(self, prefix: str) -> dict[str, str]:
        """The notes whose keys start with the prefix, by the rest of their keys."""
        rows = self._db.execute(f"SELECT key, value {_UNDER} ORDER BY rowid", self._range(prefix))
        return {key.removeprefix(encodable(prefix)): value for key, value in rows}

    def take(self, prefix: str) -> dict[str, str]:
        """The same, and forget them."""
        found = self.under(prefix)
        if found:
            with self._db:
                self._db.execute(f"DELETE {_UNDER}", self._range(prefix))
        return found

    def _range(self, prefix: str) -> tuple[str, str, str]:
        return self._session, encodable(prefix), encodable(prefix) + "\U0010ffff"


_UNDER = "FROM notes WHERE session = ? AND key BETWEEN ? AND ?"


def checksum(*parts: str) -> str:
    """A short key for text that is only ever compared, so that the text itself is not kept."""
    # A checksum, since hashlib takes 3 ms to import.
    return f"{crc32(chr(0).join(parts).encode(errors='replace')):08x}"


def _is_damage(error: BaseException) -> bool:
    return type(error) is sqlite3.DatabaseError  # a lock or a full disk raises a subclass


def _set_aside(env: Environment, error: BaseException) -> None:
    error_log.log(env, "inbox", error)
    os.replace(database_path(env), database_path(env) + ".damaged")
