"""Bring a catalog up to date: parse the entries whose stamps changed, and replace their rows."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any

from kb.diagnose.result import VERSION as DIAGNOSIS_VERSION
from kb.progress import Progress, tracked
from kb.store.catalog.database import Database
from kb.store.catalog.rows import RowBuilder, Rows, store_problems
from kb.store.format.loading import Loader
from kb.store.places import CLOCK_TICK, Store, is_entry_name

# So much is read whatever the time, since it takes well under a second.
_FEW_FILES = 200
_FEW_CHARACTERS = 1_000_000
_AMONG = "id IN (SELECT value FROM json_each(?))"
# These may pass too many entries. A merge counts, since it gives one entry the guards of another.
_MAY_GUARD = re.compile("guards|merged")
_MAY_LEAD_THE_BRIEF = re.compile("critical|standing")
_GUARDING = "SELECT id FROM guards UNION SELECT id FROM files WHERE links != ''"


def update(
    store: Store, database: Database, stamps: dict[str, int], wait: bool, progress: Progress | None
) -> bool:
    """Take in the files that have these `stamps`. Returns whether some were left for lack of time.

    Several processes may do this at once. Each row is saved with the stamp that its file had before
    it was read, so whichever process writes last, the next look finds what is out of date.
    """
    settings, problems = store_problems(store, stamps)
    if database.query(
        "SELECT 1 FROM meta WHERE key = 'diagnosis' AND value != ?", DIAGNOSIS_VERSION
    ):
        database.start_over()
    found = {_id_of(name): mark for name, mark in stamps.items() if is_entry_name(name)}
    known = dict(database.query("SELECT id, stamp FROM files"))
    changed = sorted({id_ for id_, _ in found.items() ^ known.items()})
    if changed:  # a second write within one tick of the file clock would leave the same stamp
        time.sleep(CLOCK_TICK)

    loader, links = Loader(store), _links(database)
    ids: Iterable[str] = tracked(changed, f"Reading {store.name}", progress)
    if not (wait or store.env.waits):
        ids = _within_deadline(changed, loader, database, store.env.deadline)
    read, rows = RowBuilder(loader, found, dict(links)).rows_for(ids)
    rows.problems.extend(("", str(problem), *problem[:3]) for problem in problems)

    meta = {"diagnosis": DIAGNOSIS_VERSION, "settings": json.dumps(settings._asdict())}

    def save() -> bool:
        if _links(database) != links:  # these rows lack a merge that another process has saved
            return False
        _replace_rows(database, read, rows, meta, sum(stamps.values()) - sum(found.values()))
        return True

    is_saved = database.write(save)
    return is_saved and not read.issuperset(changed)


def _within_deadline(
    changed: list[str], loader: Loader, database: Database, deadline: float
) -> Iterator[str]:
    """The ids that a hook reads: all that bear on guards, and then others until the deadline.

    Critical and standing rules come first among the others, since the brief starts with them.
    """
    texts = {id_: loader.source(id_).lower() for id_ in changed}
    if len(texts) <= _FEW_FILES and sum(map(len, texts.values())) <= _FEW_CHARACTERS:
        yield from changed
        return
    guarding = {id_ for (id_,) in database.query(_GUARDING)}
    briefed = {id_ for (id_,) in database.query("SELECT id FROM hot")}
    first = {id_ for id_ in changed if id_ in guarding or _MAY_GUARD.search(texts[id_])}
    others = [id_ for id_ in changed if id_ not in first]
    others.sort(key=lambda id_: (not _MAY_LEAD_THE_BRIEF.search(texts[id_]), id_ not in briefed))
    yield from first
    yield from takewhile(lambda _: time.monotonic() < deadline, others)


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
