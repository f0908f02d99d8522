"""A store's entries in their true state, cached so that a read parses only what has changed."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import kb
from kb import error_log
from kb.diagnose.result import VERSION as DIAGNOSIS_VERSION
from kb.diagnose.result import Diagnosis
from kb.model.entry import Entry
from kb.model.fields import entry_from_cache
from kb.model.merge import key_value
from kb.model.sealing import expanded, summary_of
from kb.model.settings import Settings
from kb.progress import Progress, tracked
from kb.store.catalog.database import Database
from kb.store.catalog.survey import Survey
from kb.store.format.events import sealed_events
from kb.store.places import Store
from kb.store.problem import Problem

if TYPE_CHECKING:
    from kb.store.catalog.update import Update

_VERSION = f"{kb.__version__} {DIAGNOSIS_VERSION}"
_SURVIVES = "record IS NOT NULL AND survivor = id"


class HotRow(NamedTuple):
    order: tuple[Any, ...]  # its `hot_order`, which starts with the rank of its severity
    id: str
    standing: bool
    has_scope: bool
    audience: dict[str, Any]
    prevented_by: list[str]


class Catalog:
    """With `wait` off, a refresh leaves large work undone and sets `behind`."""

    def __init__(
        self,
        store: Store,
        *,
        wait: bool = True,
        watch: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.store = store
        self.settings = Settings()
        self._wait = self._waits_by_default = wait
        self._leaves = False
        self._progress = progress
        self._database = Database(store, wait=10 if wait else 0.3)
        self._meta: dict[str, Any] = {}
        self._survey = Survey(watch=watch)
        self._settled = ("", 0)  # the epoch and generation at which it last matched the files
        self._undone: Update | None = None

    @property
    def behind(self) -> bool:
        return self._undone is not None

    @property
    def has_lost_its_file(self) -> bool:
        return self._database.has_lost_its_file

    @property
    def cache_dir(self) -> str | None:
        return self._database.folder

    @property
    def epoch(self) -> str:
        return str(self._meta["epoch"])

    @property
    def generation(self) -> int:
        return int(self._meta["generation"])

    @property
    def connection(self) -> sqlite3.Connection:
        return self._database.connection

    def close(self) -> None:
        self._survey.close()
        self._database.close()

    def refresh(self, *, wait: bool | None = None, leave: bool = False) -> None:
        """Catch up with the files, or `leave` them unparsed. Raises NewerFormat if it must not."""
        self._leaves = leave
        self._wait = self._waits_by_default if wait is None else wait
        try:
            self._refresh()
        except sqlite3.DatabaseError as error:
            self._rebuild(error)

    def preview(self, choose: Callable[[Update], list[str]]) -> Catalog:
        """A copy in memory of one that is `behind`, with the entries read that cannot wait."""
        update, private = self._undone, copy(self)
        assert update
        private._database, private._survey = self._database.in_memory(), Survey(watch=False)
        private._read_meta()
        update.forget_unread(private._database)
        update.write(choose(update), private._database, private.generation, {})
        private._read_meta()
        return private

    def get(self, id_: str) -> Entry | None:
        """The entry with this id, unless it was merged into another."""
        found = self._select(f"id = ? AND {_SURVIVES}", id_)
        return found[0] if found else None

    def entries(self, status: str = "") -> list[Entry]:
        return self._select(f"{_SURVIVES} AND ? IN ('', status)", status)

    def with_all_events(self, entry: Entry) -> Entry:
        """An entry of this store with its sealed events in place of their summary."""
        if summary_of(entry) is None:
            return entry
        return expanded(entry, sealed_events(self.store, entry.id))

    def count(self) -> int:
        return int(self._query(f"SELECT count(*) FROM entries WHERE {_SURVIVES}")[0][0])

    def hot(self) -> list[HotRow]:
        """The entries that belong in the hot list."""
        rows = self._query("SELECT * FROM hot")
        return [
            HotRow(
                (*order, id_),
                id_,
                bool(standing),
                bool(scoped),
                json.loads(audience),
                by.splitlines(),
            )
            for *order, id_, standing, scoped, audience, by in rows
        ]

    def merged_entries(self) -> list[Entry]:
        return self._select("survivor != id")

    def survivors(self) -> dict[str, str]:
        """For each entry that was merged into another, the id that now stands for it."""
        return dict(self._query("SELECT id, survivor FROM entries WHERE survivor != id"))

    def ids(self, prefix: str = "") -> list[str]:
        """The ids of all files, merged and unreadable ones too."""
        sql = "SELECT id FROM files WHERE id >= ? AND id < ? ORDER BY id"
        return [id_ for (id_,) in self._query(sql, prefix, prefix + "\U0010ffff")]

    def has_file(self, id_: str) -> bool:
        return bool(self._query("SELECT 1 FROM files WHERE id = ?", id_))

    def unfolded_ids(self) -> list[str]:
        return [id_ for (id_,) in self._query("SELECT id FROM entries WHERE unfolded ORDER BY id")]

    def diagnosis(self, id_: str) -> Diagnosis | None:
        rows = self._query("SELECT diagnosis FROM entries WHERE id = ? AND diagnosis NOTNULL", id_)
        return Diagnosis.from_dict(json.loads(rows[0][0])) if rows else None

    def with_key(self, kind: str, value: str) -> list[Entry]:
        """The entries with this topic, title, rule or error fingerprint."""
        matching = "id IN (SELECT id FROM keys WHERE kind = ? AND value = ?)"
        return self._select(matching, kind, key_value(kind, value))

    def with_probes(self, probes: set[str], limit: int) -> list[Entry]:
        """The entries whose errors are filed under the most of these runs of words."""
        matching = """id IN (
            SELECT id FROM keys WHERE kind = 'probe' AND value IN (SELECT value FROM json_each(?))
            GROUP BY id ORDER BY count(*) DESC LIMIT ?
        )"""
        return self._select(matching, json.dumps([*probes]), limit)

    def sharing_a_key(self) -> list[list[str]]:
        """Groups of ids that have a topic, title, rule or fingerprint in common."""
        sql = """SELECT json_group_array(id) FROM keys WHERE kind != 'probe'
            GROUP BY kind, value HAVING count(*) > 1"""
        return [sorted(json.loads(ids)) for (ids,) in self._query(sql)]

    def changes_since(self, generation: int) -> tuple[list[Entry], list[str]]:
        """The entries that changed after a generation, and the ids that went away."""
        newer = "rowid IN (SELECT rowid FROM entries WHERE generation > ?)"  # so it uses its index
        changed = self._select(f"{newer} AND {_SURVIVES}", generation)
        sql = f"SELECT id FROM entries WHERE generation > ? AND NOT ({_SURVIVES})"
        return changed, [id_ for (id_,) in self._query(sql, generation)]

    def problems(self) -> list[Problem]:
        rows = self._query("SELECT file, line, message FROM problems ORDER BY file")
        return [Problem(*row) for row in rows]

    def _select(self, condition: str, *parameters: Any) -> list[Entry]:
        rows = self._query(f"SELECT record FROM entries WHERE {condition} ORDER BY id", *parameters)
        return [entry_from_cache(json.loads(record)) for (record,) in rows]

    def _query(self, sql: str, *parameters: Any) -> list[Any]:
        try:
            return self._database.query(sql, *parameters)
        except sqlite3.DatabaseError as error:
            self._rebuild(error)
            return self._database.query(sql, *parameters)

    def _rebuild(self, cause: Exception) -> None:
        error_log.log(self.store.env, f"read the catalog of {self.store.name}", cause)
        self._database.start_over(cause)
        self._refresh()

    def _read_meta(self) -> None:
        self._meta = dict(self._database.query("SELECT * FROM meta"))
        self.settings = Settings(**json.loads(self._meta.get("settings", "{}")))

    def _refresh(self) -> None:
        self._undone = None
        self._survey.look(self.store)
        self._read_meta()
        if self._meta.get("version", _VERSION) != _VERSION:
            self._database.start_over()
            self._read_meta()
        if not self._is_current():
            self._update()
        if self._is_current():
            self._survey.settle()
            self._settled = (self.epoch, self.generation)
        elif not self.behind:
            self._refresh()  # another process wrote first, perhaps from a later look

    def _is_current(self) -> bool:
        return self._survey.marks.items() <= self._meta.items()

    def _update(self) -> None:
        from kb.store.catalog.update import Update  # only a miss needs YAML

        update = Update(self.store, self._database, self._survey, self._suspects())
        if update.unread and not self._wait and (self._leaves or not update.is_small):
            self._undone, self.settings = update, update.settings()
            return
        unread = tracked(update.unread, f"Reading {self.store.name}", self._progress)
        meta = {**self._survey.marks, "version": _VERSION}
        update.write(unread, self._database, self.generation, meta)
        self._read_meta()

    def _suspects(self) -> set[str] | None:
        """The ids whose files have been touched, or whose rows another process has written."""
        epoch, generation = self._settled
        has_new_settings = self._survey.marks["settings_file"] != self._meta.get("settings_file")
        if self._survey.suspects is None or epoch != self.epoch or has_new_settings:
            return None
        rows = self._database.query("SELECT id FROM entries WHERE generation > ?", generation)
        return self._survey.suspects | {id_ for (id_,) in rows}
