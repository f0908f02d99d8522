"""A store's usage, added up in a cache, so that a question costs no more after a year of it."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kb.error_log import swallowing
from kb.errors import InvalidData
from kb.files import list_folder
from kb.model.events import latest_plausible
from kb.model.usage import Outcome, Shown, Usage
from kb.store.cache_file import CacheFile, Tables
from kb.store.catalog.catalog import Catalog
from kb.store.format import usage as usage_files
from kb.store.places import CLOCK_TICK, Store, stamp

_INLINE_BATCHES = 60  # what a caller that must not wait will still read
_CACHE = CacheFile(
    "usage.sqlite",
    (
        # A batch keeps its showings, so that they can be taken out on a branch that lacks it.
        "CREATE TABLE batches (name PRIMARY KEY, clone, showings)",
        "CREATE TABLE days (id, day, times, PRIMARY KEY (id, day)) WITHOUT ROWID",
        "CREATE TABLE shown (id PRIMARY KEY, times, first, last) WITHOUT ROWID",
        "CREATE TABLE outcomes (number INTEGER PRIMARY KEY, batch, id, day, task, mistake, terms)",
        "CREATE INDEX outcomes_by_batch ON outcomes (batch)",
        "CREATE INDEX outcomes_to_file ON outcomes (number) WHERE terms ISNULL",
        # `total` is the weight of all the terms of that outcome's task.
        "CREATE TABLE terms (term, total, number, PRIMARY KEY (term, total, number)) WITHOUT ROWID",
    ),
)

_Showings = list[tuple[str, str, int]]  # id, day, times


class Wording(NamedTuple):
    """How tasks are compared, which is for `search` to say."""

    weigh: Callable[[str], Mapping[str, float]]  # each distinct term of a task, with its weight
    version: str
    least: float  # the share of two tasks' weight that must be in terms of both


class StoreUsage:
    """The committed batches and this clone's queue.

    With `wait` off, a backlog of batches is left out, and `behind` says so.
    """

    def __init__(self, catalog: Catalog, *, wait: bool = True) -> None:
        self._catalog = catalog
        self._store = catalog.store
        self._wait = wait
        self.behind = False
        self._last_day = latest_plausible(self._store.env.now())[:10]  # later is a wrong clock

    def showings(self, ids: Collection[str]) -> Usage:
        """How these were shown, together with the entries that were merged into them."""
        merged = {old: new for old, new in self._catalog.survivors().items() if new in ids}
        sql = "SELECT * FROM shown WHERE id IN (SELECT value FROM json_each(?))"
        rows = self._ask(lambda tables: tables.run(sql, json.dumps([*ids, *merged])))
        committed = [(id_, Shown(*row)) for id_, *row in rows]
        usage = Usage()
        for id_, shown in (*committed, *self.queued().shown.items()):
            usage.add_shown(merged.get(id_, id_), shown)
        return usage

    def clones(self) -> set[str]:
        sql = "SELECT DISTINCT clone FROM batches WHERE clone NOTNULL"
        return {*self._ask(lambda tables: tables.column(sql)), *self.queued().clones}

    def committed_like(self, task: str, wording: Wording) -> list[Outcome]:
        """The outcomes of the tasks that are like this one."""
        return list(map(Outcome._make, self._ask(lambda tables: _alike(tables, task, wording))))

    def queued(self, *, showings: bool = True) -> Usage:
        usage, store = Usage(), self._store
        with swallowing(store.env, "read queued usage", OSError):
            records = usage_files.queued_usage(store, containing=b"" if showings else b'"task"')
            plausible = (record for record in records if record["day"] <= self._last_day)
            usage.add(plausible, usage_files.known_clone_id(store))
        return usage

    def update(self, wording: Wording) -> None:
        """Do now what the next question would have to. Tasks are left to a caller that waits."""
        self._ask(lambda tables: _alike(tables, "", wording) if self._wait else [])

    def _ask(self, question: Callable[[Tables], list[Any]]) -> list[Any]:
        # A batch never changes, so the stamp of the folder covers them all.
        if not (folder := stamp(self._store.file("usage"))):
            return []

        def answer(tables: Tables) -> list[Any]:
            if tables.noted("folder") != (mark := f"{folder} {self._last_day}"):
                self._catch_up(tables, mark)
            return question(tables)

        return _CACHE.use(self._store, answer, wait=self._wait)

    def _catch_up(self, tables: Tables, mark: str) -> None:
        time.sleep(CLOCK_TICK)  # a batch that came within one tick would leave the same stamp
        names = {
            name
            for name in list_folder(self._store.file("usage"))
            if name.endswith(".json") and name.isprintable()
            if not self._last_day < name[:10] < "9999"
        }
        counted = "SELECT name FROM batches"
        if not self._wait and len(names ^ set(tables.column(counted))) > _INLINE_BATCHES:
            self.behind = True
            return
        with tables.changing():
            known, change = set(tables.column(counted)), Counter[tuple[str, str]]()
            for name in known - names:
                for id_, day, times in _remove_batch(tables, name):
                    change[id_, day] -= times
            for name in sorted(names - known):
                # `kb check` names a broken batch. It is tried again when the folder next changes.
                with suppress(InvalidData, OSError):
                    for id_, day, times in _add_batch(tables, self._store, name):
                        change[id_, day] += times
            _count(tables, change)
            tables.note("folder", mark)


def _add_batch(tables: Tables, store: Store, name: str) -> _Showings:
    records = usage_files.read_batch(store, name)
    showings = [
        (id_, record["day"], times)
        for record in records
        for id_, times in record.get("shown", {}).items()
    ]
    clone = usage_files.clone_of_batch(name) if records else None
    tables.run("INSERT INTO batches VALUES (?, ?, ?)", name, clone, json.dumps(showings))
    tables.run_for_each(
        "INSERT INTO outcomes VALUES (NULL, :batch, :id, :day, :task, :mistake, NULL)",
        [record | {"batch": name} for record in records if "task" in record],
    )
    return showings


def _remove_batch(tables: Tables, name: str) -> _Showings:
    filed = tables.run("SELECT number, terms FROM outcomes WHERE batch = ? AND terms NOTNULL", name)
    for number, bag in filed:
        sql = "DELETE FROM terms WHERE (term, total, number) = (?, ?, ?)"
        tables.run_for_each(sql, _term_rows(number, json.loads(bag)))
    tables.run("DELETE FROM outcomes WHERE batch = ?", name)
    [showings] = tables.column("SELECT showings FROM batches WHERE name = ?", name)
    tables.run("DELETE FROM batches WHERE name = ?", name)
    return list(map(tuple, json.loads(showings)))


def _count(tables: Tables, change: Mapping[tuple[str, str], int]) -> None:
    """Add to the showings of each id and day, and add up those ids again."""
    tables.run_for_each(
        """INSERT INTO days VALUES (?, ?, ?)
        ON CONFLICT (id, day) DO UPDATE SET times = times + excluded.times""",
        [(*key, times) for key, times in change.items()],
    )
    ids = [(id_,) for id_ in {id_ for id_, _day in change}]
    tables.run_for_each("DELETE FROM shown WHERE id = ?", ids)
    tables.run_for_each(
        """INSERT INTO shown SELECT id, sum(times), min(day), max(day) FROM days
        WHERE id = ? AND times > 0 GROUP BY id""",
        ids,
    )


def _alike(tables: Tables, task: str, wording: Wording) -> list[Any]:
    _file_tasks(tables, wording)
    wanted = wording.weigh(task)
    # A task with far more or far less weight than this one cannot share enough of it.
    return tables.run(
        """SELECT id, day, task, mistake FROM outcomes WHERE number IN (
            SELECT number FROM json_each(?1) CROSS JOIN terms
            WHERE term = key AND total BETWEEN ?2 * ?3 / (2 - ?3) AND ?2 * (2 - ?3) / ?3
            GROUP BY number HAVING 2 * sum(value) / (?2 + total) >= ?3
        )""",
        *(json.dumps(wanted), sum(wanted.values()), wording.least),
    )


def _file_tasks(tables: Tables, wording: Wording) -> None:
    """File each new outcome under the terms of its task."""
    unfiled = "SELECT number, task FROM outcomes WHERE terms ISNULL"
    if tables.noted("wording") == wording.version and not tables.run(f"{unfiled} LIMIT 1"):
        return
    with tables.changing():
        if tables.noted("wording") != wording.version:
            tables.run("DELETE FROM terms")
            tables.run("UPDATE outcomes SET terms = NULL")
            tables.note("wording", wording.version)
        bags = [(number, wording.weigh(task)) for number, task in tables.run(unfiled)]
        rows = [row for number, bag in bags for row in _term_rows(number, bag)]
        tables.run_for_each("INSERT INTO terms VALUES (?, ?, ?)", rows)
        filed = [(json.dumps(bag), number) for number, bag in bags]
        tables.run_for_each("UPDATE outcomes SET terms = ? WHERE number = ?", filed)


def _term_rows(number: int, bag: Mapping[str, float]) -> list[tuple[str, float, int]]:
    total = sum(bag.values())
    return [(term, total, number) for term in bag]
