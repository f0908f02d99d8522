"""The commits that touched a store, kept in a cache, so that git is asked only about new ones."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from kb.store.cache_file import CacheFile, Tables
from kb.store.git.log import Commit, Log, Message
from kb.store.places import Store
from kb.text import encodable

_FIRST_PAGE = 50
_CACHE = CacheFile(
    "commits.sqlite",
    (
        # Every commit of the branch. By `rank` and `number` they are in git's --date-order: the
        # rank is a commit's date, raised to its parents' where a clock was wrong.
        "CREATE TABLE ranks (number INTEGER PRIMARY KEY, id UNIQUE, rank)",
        """CREATE TABLE commits (
            rank, number, id, time, agent, author, action, entries, subject,
            folded_agent, message, fingerprint, PRIMARY KEY (rank, number)
        ) WITHOUT ROWID""",
        """CREATE TABLE touched (
            entry, rank, number, PRIMARY KEY (entry, rank, number)
        ) WITHOUT ROWID""",
    ),
)
_NEWEST_FIRST = "rank DESC, number DESC"


class Filter(NamedTuple):
    ids: Sequence[str] = ()
    agent: str = ""
    action: str = ""
    since: str = ""
    until: str = ""


class Change(NamedTuple):
    """A commit in which kb changed entries."""

    commit: str
    time: str
    subject: str
    message: Message
    fingerprint: str


class Commits:
    def __init__(self, store: Store) -> None:
        self.log = Log(store)
        self._store = store

    def matching(self, wanted: Filter, limit: int | None, *, by_time: bool = False) -> list[Any]:
        """Commit, time, agent, author, action, entries and subject of each, newest first."""
        touching = """AND (rank, number) IN (
            SELECT rank, number FROM touched WHERE entry IN (SELECT value FROM json_each(?))
        )"""
        rows = self._ask(
            f"""SELECT id, time, agent, author, action, entries, subject FROM commits
            WHERE ? IN ('', folded_agent) AND ? IN ('', action) AND time BETWEEN ? AND ?
            {touching if wanted.ids else ""}
            ORDER BY {"time DESC," if by_time else ""} {_NEWEST_FIRST} LIMIT ?""",
            *(encodable(text).casefold() for text in (wanted.agent, wanted.action)),
            *(wanted.since, f"{wanted.until}~"),  # `~` sorts after any time of that day
            *([json.dumps(wanted.ids)] if wanted.ids else []),
            -1 if limit is None else limit,
        )
        return [(*row[:5], row[5].split("/") if row[5] else [], row[6]) for row in rows]

    def changes(self) -> Iterator[Change]:
        """Newest first, and read only as far as they are wanted."""
        sql = f"""SELECT id, time, subject, message, fingerprint FROM commits
            WHERE message NOTNULL ORDER BY {_NEWEST_FIRST} LIMIT ? OFFSET ?"""
        start, size = 0, _FIRST_PAGE
        while rows := self._ask(sql, size, start):
            for id_, time, subject, message, fingerprint in rows:
                yield Change(id_, time, subject, Message(*json.loads(message)), fingerprint)
            start, size = start + size, size * 4

    def fingerprint_of(self, commit: str) -> str:
        """Also of one that a rebase has replaced."""
        sql = "SELECT fingerprint FROM ranks JOIN commits USING (rank, number) WHERE ranks.id = ?"
        known = self._ask(sql, commit)
        return known[0][0] if known else self.log.fingerprint_of(commit)

    @cached_property
    def _head(self) -> str | None:
        return self.log.git.commit_id("HEAD")

    def _ask(self, sql: str, *parameters: Any) -> list[Any]:
        if not (head := self._head):
            return []
        # A shallow clone that is deepened has more commits under the same head.
        base = json.dumps([self.log.prefix, self.log.shallow_boundary()])

        def answer(tables: Tables) -> list[Any]:
            if (tables.noted("head"), tables.noted("base")) != (head, base):
                with tables.changing():
                    old = tables.noted("head") if tables.noted("base") == base else ""
                    self._move(tables, old, head)
                    tables.note("head", head)
                    tables.note("base", base)
            return tables.run(sql, *parameters)

        return _CACHE.use(self._store, answer)

    def _move(self, tables: Tables, old: str, new: str) -> None:
        git = self.log.git
        if old and git.commit_id(old):
            _remove(tables, git.read("rev-list", old, f"^{new}", "--").split())
            span = [new, f"^{old}"]
        else:
            for table in ("ranks", "commits", "touched"):
                tables.run(f"DELETE FROM {table}")
            span = [new]
        options = ("--timestamp", "--parents", "--date-order", "--reverse")
        for line in git.read("rev-list", *options, *span, "--").splitlines():
            date, id_, *parents = line.split()
            sql = """INSERT INTO ranks SELECT NULL, ?, max(?, coalesce(max(rank), 0)) FROM ranks
                WHERE id IN (SELECT value FROM json_each(?))"""
            tables.run(sql, id_, int(date), json.dumps(parents))
        for commit in self.log.commits(span):
            _add(tables, commit)


def _add(tables: Tables, commit: Commit) -> None:
    [place] = tables.run("SELECT rank, number FROM ranks WHERE id = ?", commit.commit)
    message = commit.message if commit.message and commit.message.entries else None
    texts = (commit.agent, commit.author, commit.action, "/".join(commit.entries), commit.subject)
    tables.run(
        f"INSERT INTO commits VALUES ({', '.join('?' * 12)})",
        *(*place, commit.commit, commit.time, *map(encodable, (*texts, commit.agent.casefold()))),
        *(message and json.dumps(message), commit.fingerprint),
    )
    rows = [(encodable(id_), *place) for id_ in commit.entries]
    tables.run_for_each("INSERT OR IGNORE INTO touched VALUES (?, ?, ?)", rows)


def _remove(tables: Tables, ids: list[str]) -> None:
    if not ids:
        return
    places = "SELECT rank, number FROM ranks WHERE id IN (SELECT value FROM json_each(?))"
    for table in ("touched", "commits", "ranks"):
        tables.run(f"DELETE FROM {table} WHERE (rank, number) IN ({places})", json.dumps(ids))
