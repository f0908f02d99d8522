"""The local database behind hooks: the inbox, and what each agent session has been told.

It lives in the user's state folder and is never committed. Hooks run side by side, so SQLite
does the locking.
"""

from __future__ import annotations

import json
import os
import re
import sqlite3
from contextlib import suppress
from enum import StrEnum
from zlib import crc32

from kb import error_log
from kb.core.environment import Environment
from kb.core.text import encodable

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
    """
    CREATE TABLE session_notes (
        session, kind, agent, key, value, time, PRIMARY KEY (session, kind, agent, key)
    );
    CREATE TABLE fix_steps (session, time, kind, command, file, removed, added, silences);
    CREATE INDEX fix_steps_by_session ON fix_steps (session, time);
    ALTER TABLE records ADD fix_steps DEFAULT '[]';
    ALTER TABLE records ADD failed_steps DEFAULT '[]'
    """,
    """
    ALTER TABLE records ADD failed_calls DEFAULT '[]';
    ALTER TABLE records ADD mending_call DEFAULT '{}'
    """,
    """
    CREATE TABLE waiting (
        project, kind, count DEFAULT 0, since DEFAULT 0, passed_over DEFAULT 0, counted DEFAULT 0,
        is_told DEFAULT 0, PRIMARY KEY (project, kind)
    )
    """,
)
_FIRST_WITH_TYPED_ROWS = 4

_OF_A_KIND = "FROM session_notes WHERE session = ? AND kind = ?"


class Database:
    """An open connection to the database. Use it as a context manager, which closes it.

    With no `path` it is in memory, and is not `durable`.
    """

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
                if number == _FIRST_WITH_TYPED_ROWS and version:
                    _convert_old_text(self.connection)

    @classmethod
    def open(cls, env: Environment) -> Database:
        """The user's database. A damaged one is set aside and started afresh."""
        path = database_path(env)
        # Only a new file is opened here. Closing one drops every lock that this process has on it,
        # and in the server another thread may be writing.
        with suppress(FileExistsError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))  # it holds command output
        try:
            return cls(env, path)
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            _set_aside(env, error)
            return cls.open(env)

    @classmethod
    def open_to_read(cls, env: Environment) -> Database:
        """A read-only copy in memory, for when a sandbox forbids writing to the state folder."""
        database = cls(env)
        if os.path.exists(database_path(env)):
            with open(database_path(env), "rb") as file:
                database.connection.deserialize(file.read())
            database._upgrade()
        database.connection.execute("PRAGMA query_only = ON")
        return database

    @classmethod
    def open_or_forget(cls, env: Environment) -> Database:
        """The user's database or, if that is locked or read-only, an empty one in memory.

        This is for hooks, which must go on even if they can remember nothing.
        """
        try:
            return cls.open(env)
        except (OSError, sqlite3.Error) as error:
            error_log.log(env, "inbox", error)
            return cls(env)

    def go_on_in_memory(self, cause: sqlite3.Error) -> None:
        """From now on use an empty database in memory, as the file has become locked or full."""
        error_log.log(self.env, "inbox", cause)
        self.connection.close()
        self.connection, self.durable = Database(self.env).connection, False

    def __enter__(self) -> Database:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close([error] if error else [])

    def close(self, errors: list[BaseException]) -> None:
        """Close it. If any of the errors that were met shows damage, set its file aside."""
        self.connection.close()
        if self.durable and (damage := next(filter(_is_damage, errors), None)):
            _set_aside(self.env, damage)

    def forget_old_sessions(self) -> None:
        """Delete the notes and steps that are older than KEEP_SESSIONS_SECONDS."""
        with self.connection:
            for table in ("session_notes", "fix_steps"):
                oldest = self.env.seconds() - KEEP_SESSIONS_SECONDS
                self.connection.execute(f"DELETE FROM {table} WHERE time < ?", (oldest,))


class Kind(StrEnum):
    """What a note says. Each value is the prefix that such a note had before it had a kind."""

    # What one agent has in its context. The key is the id of the rule or fix, or a file's checksum.
    RULE_SHOWN = "shown rule"  # the value is where it was listed: "prompt", "file" or ""
    FIX_SHOWN = "shown fix"
    RULE_MATCHED = "shown match"  # by new code or a command
    RULE_USED = "shown use"
    FILE_READ = "shown read"
    # More about one agent.
    GAP_TOLD = "gap"  # something that an answer lacked, by its checksum
    FILE_ORDER = "file order"  # the ids of rules, the best for its prompt first, as JSON
    CLIENT_LOADS = "loads"  # which published files the client loads, and when, as JSON
    # About the whole session.
    GUARD_FIRED = "guard"  # by entry and call
    EVENT_HEARD = "heard"  # the routes by which an event has come
    TEXT_HELD = "held"  # until the client can take it
    SPOKEN_TO = "spoken"  # a hook has said something in it
    JOB = "job"  # the tool and command that started it, as JSON
    WORK = "work"  # by call: when it began and ended, its folder, what it ran and edited, as JSON
    TASK = "outcome task"  # its id and text, as JSON
    TASK_MISTAKE = "outcome mistake"  # the first entry whose mistake was made in it
    TASK_RECORDED = "outcome recorded"  # by whether it had a mistake by then
    TURN_ENDED = "turn"  # at least one has
    FINDING = "finding"  # by project and finding: how far it has come, as JSON
    FINDING_SEEN = "seen"  # by the person: by entry and file
    FILES_CHANGED = "changed"  # by project: each path with a checksum of its first text, as JSON
    QUESTION_PUT = "question"  # by lint
    SENT_BACK = "sent back"  # by subagent, or "": the turn has had its one return
    LINTS_TRIED = "tried"  # by a checksum of the lints that cover a file
    TRANSCRIPT_OFFSET = "read"
    WHEREABOUTS = "whereabouts"  # its folder and variables, as JSON
    # About no session.
    CAPTURE_OFFERED = "offer"  # by project and error
    TOOL_CALL_FOLDER = "call"  # where one of kb's MCP tools is being called from
    RUN_SESSION = "run"  # by day: the random end of the name of `kb run`'s session


class Notes:
    """Small facts about one agent session. Each is a value under a kind and a key.

    Some belong to one `agent`, which is a subagent's id, or "" for the main agent.
    """

    def __init__(self, database: Database, session: str) -> None:
        self._database = database
        self._env = database.env
        self._session = encodable(session)

    @property
    def _db(self) -> sqlite3.Connection:
        return self._database.connection

    def add(self, kind: Kind, key: str = "", value: str = "", *, agent: str = "") -> bool:
        """Keep a note unless its key has one, and return whether it was kept.

        Of two hooks that race to add the same note, only one gets True.
        """
        return self._write("INSERT OR IGNORE", kind, agent, {key: value})

    def put(self, kind: Kind, key: str = "", value: str = "", *, agent: str = "") -> None:
        """Keep a note, in place of any that its key has."""
        self.put_all(kind, {key: value}, agent=agent)

    def put_all(self, kind: Kind, values: dict[str, str], *, agent: str = "") -> None:
        """`put` for many keys, in one commit."""
        self._write("REPLACE", kind, agent, values)

    def all(self, kind: Kind, *, agent: str = "") -> dict[str, str]:
        """The values of one kind by their keys, oldest first."""
        query = f"SELECT key, value {_OF_A_KIND} AND agent = ? ORDER BY rowid"
        return dict(self._db.execute(query, (self._session, kind, encodable(agent))))

    def get(self, kind: Kind, key: str = "", *, agent: str = "") -> str:
        """A note's value, or "" if there is no such note."""
        return self.all(kind, agent=agent).get(encodable(key), "")

    def take(self, kind: Kind, key: str) -> str:
        """A note's value, or "". The note is then forgotten."""
        value = self.get(kind, key)
        with self._db:
            self._db.execute(
                f"DELETE {_OF_A_KIND} AND key = ?", (self._session, kind, encodable(key))
            )
        return value

    def forget(self, *kinds: Kind) -> None:
        """Drop all notes of these kinds, for every agent of the session."""
        with self._db:
            self._db.executemany(f"DELETE {_OF_A_KIND}", [(self._session, kind) for kind in kinds])

    def is_first_route(self, event: str, route: str, seconds: float) -> bool:
        """Whether this route is the first to bring an event, within so many seconds.

        If the plugin and then the settings bring one event, the answers are True and False. If a
        route brings it a second time, it has happened again, and that route is the first.
        """
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            expired = (self._session, Kind.EVENT_HEARD, self._env.seconds() - seconds)
            self._db.execute(f"DELETE {_OF_A_KIND} AND time < ?", expired)
            earlier = self.get(Kind.EVENT_HEARD, event).split()
            is_first = not earlier or route in earlier
            self.put(Kind.EVENT_HEARD, event, " ".join([route] if is_first else [route, *earlier]))
        return is_first

    def _write(self, verb: str, kind: Kind, agent: str, values: dict[str, str]) -> bool:
        """Write notes, and return whether any was new. If that fails, they are kept in memory."""
        start, now = (self._session, kind, encodable(agent)), self._env.seconds()
        rows = [(*start, *map(encodable, pair), now) for pair in values.items()]
        statement = f"{verb} INTO session_notes VALUES (?,?,?,?,?,?)"
        try:
            with self._db:
                return bool(self._db.executemany(statement, rows).rowcount)
        except sqlite3.OperationalError as error:  # a guard's reply must not be lost with its note
            if not self._database.durable:
                raise
            self._database.go_on_in_memory(error)
            return self._write(verb, kind, agent, values)


def database_path(env: Environment) -> str:
    """The database's file, in the user's state folder."""
    return env.user_dir("STATE", "agents.sqlite")


def checksum(*parts: str) -> str:
    """A short key for text that is only ever compared, so that the text itself is not kept."""
    # A checksum, since hashlib takes 3 ms to import.
    return f"{crc32(chr(0).join(parts).encode(errors='replace')):08x}"


def _is_damage(error: BaseException) -> bool:
    return type(error) is sqlite3.DatabaseError  # a lock or a full disk raises a subclass


def _set_aside(env: Environment, error: BaseException) -> None:
    error_log.log(env, "inbox", error)
    os.replace(database_path(env), database_path(env) + ".damaged")


def _convert_old_text(db: sqlite3.Connection) -> None:
    """Fill the typed rows from what kb 0.1.0 kept: steps in English, and notes under prefixes."""
    for id_, *lists in db.execute("SELECT id, steps, dead_ends FROM records").fetchall():
        typed = [json.dumps([_old_step(text) for text in json.loads(each)]) for each in lists]
        db.execute("UPDATE records SET fix_steps = ?, failed_steps = ? WHERE id = ?", (*typed, id_))
    columns = "rowid, session, time, kind, command, file, removed, added, silences"
    for *start, text in db.execute("SELECT rowid, session, time, text FROM steps"):
        row = (*start, *_old_step(text))
        db.execute(f"INSERT INTO fix_steps ({columns}) VALUES (?,?,?,?,?,?,?,?,?)", row)
    for rowid, text in db.execute("SELECT rowid, data FROM workarounds").fetchall():
        data = json.loads(text)
        for sighting in data["sightings"]:
            lines = (_old_step(end)[1] for end in sighting["dead_ends"])
            sighting["dead_commands"] = list(filter(None, lines))
        db.execute("UPDATE workarounds SET data = ? WHERE rowid = ?", (json.dumps(data), rowid))
    for session, key, *rest in db.execute("SELECT * FROM notes ORDER BY rowid"):
        if old := re.fullmatch(f"(?s)({'|'.join(Kind)})[ -]?(.*)", key):
            kind, agent, key = old[1], "", old[2]
            if kind in (*IN_CONTEXT, Kind.GAP_TOLD):
                agent, _, key = key.rpartition(" ")
            elif kind == Kind.FILE_ORDER:
                agent, key = key.removesuffix("."), ""
            row = (session, kind, agent, key, *rest)
            db.execute("INSERT OR IGNORE INTO session_notes VALUES (?,?,?,?,?,?)", row)
    db.execute("DELETE FROM steps")
    db.execute("DELETE FROM notes")


def _old_step(text: str) -> tuple[object, ...]:
    """The fields of a FixStep that prints as this text."""
    plain = text.removesuffix(" (this only silences a check)")
    if ran := re.fullmatch(r"(?s)Ran `(.*)`( instead)?", plain):
        return f"ran{ran[2] or ''}", ran[1], "", "", "", plain != text
    verb, _, rest = plain.partition(" ")
    edit = re.fullmatch(
        r"(?s)(.*?)(?:: (?:`(.*)` became|removed `(.*)`$|added) ?(?:`(.*)`)?)?", rest
    )
    file, before, removed, added = edit.groups("") if edit else (rest, "", "", "")
    return verb.lower(), "", file, before or removed, added, plain != text


IN_CONTEXT = (Kind.RULE_SHOWN, Kind.FIX_SHOWN, Kind.RULE_MATCHED, Kind.RULE_USED, Kind.FILE_READ)
