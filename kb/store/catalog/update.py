"""What a catalog lacks of its store's files, and the rows that make up for it."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from typing import Any

from kb.model.guards import Call, probes
from kb.model.ids import digest
from kb.model.settings import Settings
from kb.store.catalog.database import Database
from kb.store.catalog.rows import RowBuilder, Rows, store_problems
from kb.store.catalog.survey import Survey
from kb.store.format import skim
from kb.store.format.loading import Loader
from kb.store.places import CLOCK_TICK, Store

# What a caller that must not wait will still parse.
_INLINE_FILES = 200
_INLINE_CHARACTERS = 1_000_000
_BY_ANCHOR = "SELECT id FROM guards WHERE anchor IN (SELECT value FROM json_each(?))"
_AMONG = "id IN (SELECT value FROM json_each(?))"


class Update:
    """`unread` has the ids to parse, or to drop. `suspects` narrows the search for them."""

    def __init__(
        self, store: Store, database: Database, survey: Survey, suspects: set[str] | None
    ) -> None:
        self._store, self._survey, self._is_whole = store, survey, suspects is None
        self._database = database
        self._loader = Loader(store)
        sql = "SELECT id, stamp, digest FROM files"
        if suspects is None:
            self._stamps, known = survey.by_id(), database.query(sql)
        else:
            found = ((id_, survey.stamp_of(id_)) for id_ in suspects)
            self._stamps = {id_: mark for id_, mark in found if mark is not None}
            known = database.query(f"{sql} WHERE {_AMONG}", json.dumps([*suspects]))
        known_stamps = {id_: mark for id_, mark, _ in known}
        changed = {id_ for id_, _ in self._stamps.items() ^ known_stamps.items()}
        if changed:  # a second write within one tick of the file clock would leave the same stamp
            time.sleep(max(survey.looked_at + CLOCK_TICK - time.monotonic(), 0))
        if len(changed) > _INLINE_FILES:
            self._loader.expect_many()
        # A checkout or a new worktree changes the stamps of many files that read as before.
        self._same = {
            id_
            for id_, _, before in known
            if id_ in changed and before and before == digest(self._loader.source(id_))
        }
        self.unread = sorted(changed - self._same)

    @property
    def is_small(self) -> bool:
        count = len(self.unread)
        return count <= _INLINE_FILES and len(self._affordable(self.unread)) == count

    def guarding(self, call: Call) -> list[str]:
        """The unread entries that may have a guard for this call."""
        may_hold_one = skim.guard_filter(call)
        # A guard that it had may come from an entry that was merged into it, and not from its text.
        had_one = {id_ for (id_,) in self._database.query(_BY_ANCHOR, json.dumps([*probes(call)]))}
        return [i for i in self.unread if i in had_one or may_hold_one(self._loader.source(i))]

    def most_pressing(self) -> list[str]:
        """The unread entries that are likeliest to be in the brief."""
        ranked = sorted(self.unread, key=lambda id_: skim.brief_order(self._loader.source(id_)))
        return self._affordable(ranked)

    def named(self, id_: str) -> list[str]:
        return [id_] if id_ in self.unread else []

    def _affordable(self, ids: list[str]) -> list[str]:
        """As many of these, the first before the last, as can be parsed without anyone noticing."""
        room, taken = _INLINE_CHARACTERS, []
        for id_ in ids[:_INLINE_FILES]:
            if (size := len(self._loader.source(id_))) <= room:
                room -= size
                taken.append(id_)
        return taken

    def write(
        self, ids: Iterable[str], database: Database, generation: int, meta: dict[str, Any]
    ) -> None:
        """Parse these entries into a database that is at this generation.

        It does nothing if another process writes meanwhile, perhaps from a later look.
        """
        builder = RowBuilder(self._loader, self._stamp_of, _links(database), generation + 1)
        read, rows = builder.rows_for(ids)
        names = self._survey.stamps if self._is_whole else ()
        settings, problems = store_problems(self._store, names)
        replaced = [*read]
        if self._is_whole:
            replaced.append("")  # the problems of the store itself
            rows.problems.extend(("", *problem[:3]) for problem in problems)
        meta = {
            **meta,
            "settings": json.dumps(settings._asdict()),
            "files": len(self._survey.stamps),
            "generation": generation + bool(read),
        }

        def replace_rows() -> None:
            sql = "SELECT value FROM meta WHERE key = 'generation'"
            if database.query(sql) != [(generation,)]:
                return
            restamped = ((self._stamps[id_], id_) for id_ in sorted(self._same))
            database.connection.executemany("UPDATE files SET stamp = ? WHERE id = ?", restamped)
            for table, new_rows in zip(Rows._fields, rows, strict=True):
                database.query(f"DELETE FROM {table} WHERE {_AMONG}", json.dumps(replaced))
                database.insert(table, new_rows)
            database.insert("meta", list(meta.items()))

        database.write(replace_rows)

    def settings(self) -> Settings:
        return store_problems(self._store, ())[0]

    def forget_unread(self, database: Database) -> None:
        """Their guards and their places in the brief may have been taken away."""
        for table in ("guards", "hot"):
            database.query(f"DELETE FROM {table} WHERE {_AMONG}", json.dumps(self.unread))

    def _stamp_of(self, id_: str) -> int | None:
        return self._stamps.get(id_) if self._is_whole else self._survey.stamp_of(id_)


def _links(database: Database) -> dict[str, list[str]]:
    """The `links_of` of the entries that take part in a merge, which are few."""
    rows = database.query("SELECT id, links FROM files WHERE links != ''")
    links = {id_: text.split("\n") for id_, text in rows}
    named = json.dumps([other for others in links.values() for other in others])
    plain = database.query(f"SELECT id FROM files WHERE {_AMONG} AND links = ''", named)
    return links | {id_: [""] for (id_,) in plain}
