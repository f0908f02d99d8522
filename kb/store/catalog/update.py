"""Bring a catalog up to date: parse the entries whose stamps changed, and replace their rows."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from math import inf
from typing import Any

from kb.core.progress import Progress, tracked
from kb.diagnose.result import VERSION as DIAGNOSIS_VERSION
from kb.store.catalog.database import Database
from kb.store.catalog.rows import RowBuilder, Rows, store_problems
from kb.store.format.loading import Loader
from kb.store.places import CLOCK_TICK, Store, is_entry_name

# So much is read whatever the time, since it takes well under a second.
_FEW_FILES = 200
_FEW_CHARACTERS = 1_000_000
_GRACE_SECONDS = 2.0  # past the deadline, for guards. The hook before a tool has 8 in all.
_LIKELIEST = 20  # of the most needed entries, which are read however late it is
_MOST_WORDS = 20  # of a call
_OTHER_DIAGNOSES = "SELECT 1 FROM meta WHERE key = 'diagnosis' AND value != ?"
_AMONG = "id IN (SELECT value FROM json_each(?))"
# These may pass too many entries. A merge counts, since it gives one entry the guards of another.
_MAY_GUARD = re.compile("guards|merged")
_MAY_LEAD_THE_BRIEF = re.compile(r"severity\W+critical|standing\W+(true|yes)")
_GUARDING = "SELECT id FROM guards UNION SELECT id FROM files WHERE links != ''"


def update(
    store: Store,
    database: Database,
    stamps: dict[str, int],
    deadline: float,
    call: str,
    progress: Progress | None,
) -> bool:
    """Take in the files that have these `stamps`. Returns whether some were left for lack of time.

    Several processes may do this at once. Each row is saved with the stamp that its file had before
    it was read, so whichever process writes last, the next look finds what is out of date.
    """
    settings, problems = store_problems(store, stamps)
    if database.query(_OTHER_DIAGNOSES, DIAGNOSIS_VERSION):
        database.start_over()
    found = {_id_of(name): mark for name, mark in stamps.items() if is_entry_name(name)}
    known = dict(database.query("SELECT id, stamp FROM files"))
    changed = sorted({id_ for id_, _ in found.items() ^ known.items()})
    if changed:  # a second write within one tick of the file clock would leave the same stamp
        time.sleep(CLOCK_TICK)

    loader, links = Loader(store), _links(database)
    backlog = _Backlog(changed if deadline < inf else [], loader, database)
    everything = tracked(changed, f"Reading {store.name}", progress)
    ids = backlog.in_time(deadline, call) if backlog.is_large else everything
    read, rows = RowBuilder(loader, found, dict(links)).rows_for(ids)
    rows.problems.extend(("", str(problem), *problem[:3]) for problem in problems)

    is_behind = not read.issuperset(changed)
    meta = {
        "diagnosis": DIAGNOSIS_VERSION,
        "settings": json.dumps(settings._asdict()),
        "left_at": str(sum(stamps.values())) if is_behind else "",
        "lacks_guards": not backlog.guarding <= read,
    }

    def save() -> bool:
        if _links(database) != links:  # these rows lack a merge that another process has saved
            return False
        _replace_rows(database, read, rows, meta, sum(stamps.values()) - sum(found.values()))
        return True

    return database.write(save) and is_behind


class _Backlog:
    """The changed entries, unparsed, from which a request with a deadline must choose."""

    def __init__(self, ids: list[str], loader: Loader, database: Database) -> None:
        self._texts = texts = {id_: loader.source(id_).lower() for id_ in ids}
        self._briefed = {id_ for (id_,) in database.query("SELECT id FROM hot")}
        had_guards = {id_ for (id_,) in database.query(_GUARDING)}
        self.guarding = {id_ for id_ in ids if id_ in had_guards or _MAY_GUARD.search(texts[id_])}
        self.is_large = len(ids) > _FEW_FILES or sum(map(len, texts.values())) > _FEW_CHARACTERS

    def in_time(self, deadline: float, call: str) -> Iterator[str]:
        """Ids to read, the most needed first, for as long as there is time.

        Before a `call` such as `shopctl wipe`, those are the entries with guards, starting with the
        ones that hold its words. Otherwise they are the rules that the brief starts with.
        """
        texts, words = self._texts, re.findall(r"\w+", call.lower())[:_MOST_WORDS]

        def likeness(id_: str) -> int:
            return sum(len(word) for word in words if word in texts[id_])

        leading = [id_ for id_ in texts if _MAY_LEAD_THE_BRIEF.search(texts[id_])]
        needed = sorted(self.guarding, key=likeness, reverse=True) if call else leading
        last_moment = deadline + _GRACE_SECONDS if call else deadline
        for number, id_ in enumerate(needed):
            if number < _LIKELIEST or time.monotonic() < last_moment:
                yield id_
        # A rule that is in the brief, and has changed, may no longer belong there.
        in_order = dict.fromkeys([*needed, *leading, *(self._briefed & texts.keys()), *texts])
        for id_ in list(in_order)[len(needed) :]:
            if time.monotonic() < deadline:
                yield id_


def _replace_rows(
    database: Database, ids: set[str], rows: Rows, meta: dict[str, Any], other_stamps: int
) -> None:
    """`other_stamps` is the sum of the stamps that are no entry's, such as that of the settings."""
    replaced = json.dumps([*ids, ""])  # the problems of the store itself have no id
    for table, new_rows in zip(Rows._fields, rows, strict=True):
        database.query(f"DELETE FROM {table} WHERE {_AMONG}", replaced)
        database.insert(table, new_rows)
    [(generation,)] = database.query(
        "SELECT value + ? FROM meta WHERE key = 'generation'", bool(ids)
    )
    database.query("UPDATE entries SET generation = ? WHERE generation ISNULL", generation)
    total = other_stamps + sum(mark for (mark,) in database.query("SELECT stamp FROM files"))
    database.insert("meta", [*meta.items(), ("generation", generation), ("stamps", str(total))])


def _links(database: Database) -> dict[str, list[str]]:
    """The `links_of` of the entries that take part in a merge, which are few."""
    rows = database.query("SELECT id, links FROM files WHERE links != ''")
    links = {id_: text.split("\n") for id_, text in rows}
    named = json.dumps([other for others in links.values() for other in others])
    plain = database.query(f"SELECT id FROM files WHERE {_AMONG} AND links = ''", named)
    return links | {id_: [""] for (id_,) in plain}


def _id_of(name: str) -> str:
    """The id of a file. A name that is not UTF-8 gets one that `check_id` will refuse."""
    return name[:-3].encode(errors="backslashreplace").decode()
