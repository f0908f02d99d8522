"""A store's catalog, kept in step with its files. Every route reads guards and scopes through this.

It loads only the standard library. The code that parses entries is loaded when a file has changed.
"""

from __future__ import annotations

import json
import sqlite3
import time

from kb import error_log
from kb.core.globs import covers
from kb.core.guards import REGEX_SECONDS, Call, fires_within, probes
from kb.core.lints import Check
from kb.store.catalog.database import Database, take_stamps
from kb.store.config import Stores
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator
    from typing import Any

    from kb.core.environment import Progress
    from kb.core.targets import Activity

    # A guard, with its entry's id, title, rule, severity, xN, audience, store and origin.
    GuardRow = dict[str, Any]

_BY_ANCHOR = "SELECT needs, row FROM guards WHERE anchor IN (SELECT value FROM json_each(?))"
# Every regex gets a short try before any gets a long one, so slow ones use up only their own time.
_TRIES = (0.001, REGEX_SECONDS)
_SECONDS_FOR_A_ROUND = 1.0
_MOST_NAMED = 3

_BY_KEY = """
    SELECT key, pattern, json_group_array(id) FROM cues
    WHERE key IN (SELECT value FROM json_each(?)) GROUP BY key, pattern
"""


class Reader:
    """The part of a catalog that hooks can afford to load: its guards, lints, scopes and settings.

    Call `refresh` before reading, and `close` afterwards.

    `call` is the text of the tool call that is about to be checked, if any. When there is too much
    to read, its guards come first.
    """

    def __init__(self, store: Store, progress: Progress | None = None, call: str = "") -> None:
        self.store = store
        self.behind = False  # whether the last refresh ran out of time and left entries unread
        self._call = call
        self._deadline = store.env.deadline
        self._progress = progress
        self._database = Database(store)
        self._meta: dict[str, Any] = {}

    @property
    def lacks_guards(self) -> bool:
        """Whether some of the entries that were left unread may have guards."""
        return self.behind and bool(self._meta["lacks_guards"])

    @property
    def stated_settings(self) -> dict[str, Any]:
        """The store's `kb.yaml`, such as `{"starter": True, ...}`. Empty if it was never read."""
        meta = self._meta or dict(self.query("SELECT * FROM meta"))  # as of the last refresh
        return dict(json.loads(meta.get("settings", "{}")))

    def close(self) -> None:
        self._database.close()

    def refresh(self, *, wait: bool = False) -> None:
        """Compare every file's stamp with the catalog, and read the files that have changed.

        A request with a deadline may leave some unread, unless `wait` is given. Raises NewerFormat
        if the store was written by a later kb.
        """
        self._deadline = float("inf") if wait else self.store.env.deadline
        try:
            self._read_changed_files()
        except sqlite3.DatabaseError as error:
            self._rebuild(error)

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        """The rows that a query finds. A damaged catalog is built again first."""
        try:
            return self._database.query(sql, *parameters)
        except sqlite3.DatabaseError as error:
            self._rebuild(error)
            return self._database.query(sql, *parameters)

    def _rebuild(self, cause: Exception) -> None:
        error_log.log(self.store.env, f"read the catalog of {self.store.name}", cause)
        self._database.start_over(cause)
        self._read_changed_files()

    def _read_changed_files(self) -> None:
        """Read the files that changed, and set `behind` if the deadline leaves some unread.

        Once a hook has run out of time on these very files, later hooks leave them to the
        background job, and go on reading only for a tool call that may have an unread guard.
        """
        stamps, self.behind = take_stamps(self.store), False
        if self._matches(stamps):
            return
        has_deadline = self._deadline < float("inf")
        self.behind = has_deadline and self._meta.get("left_at") == str(sum(stamps.values()))
        if self.behind and not (self._call and self.lacks_guards):
            return
        from kb.store.catalog.update import update  # a cache miss

        store, database = self.store, self._database
        self.behind = update(store, database, stamps, self._deadline, self._call, self._progress)
        if not self._matches(stamps) and not self.behind:
            self._read_changed_files()  # another process wrote too, and may have seen newer files

    def _matches(self, stamps: dict[str, int]) -> bool:
        """Whether the catalog was made from the very files that have these stamps."""
        self._meta = dict(self._database.query("SELECT * FROM meta"))
        return self._meta.get("stamps") == str(sum(stamps.values()))


# Guards that fire on a tool call


def firing_guards(call: Call, stores: Stores, catalogs: Iterable[Reader]) -> list[GuardRow]:
    """The guards that fire on a call. Any that were too slow to check are named in `env.gaps`."""
    candidates = list(_candidates(call, stores, catalogs))
    fired: dict[int, bool] = {}
    for seconds in _TRIES:
        deadline = time.monotonic() + _SECONDS_FOR_A_ROUND
        for at, (_, row) in enumerate(candidates):
            if at not in fired and ("regex" not in row["guard"] or time.monotonic() < deadline):
                try:
                    fired[at] = fires_within(seconds, row["guard"], call)
                except TimeoutError:
                    continue
    if slow := sorted({row["id"] for at, (_, row) in enumerate(candidates) if at not in fired}):
        named = ", ".join(slow[:_MOST_NAMED]) + (" and others" if len(slow) > _MOST_NAMED else "")
        stores.env.gaps.append(f"The guard regex of {named} was too slow, and was not checked.")
    return [
        row | {"store": store.name, "origin": stores.origin(store, row["audience"])}
        for at, (store, row) in enumerate(candidates)
        if fired.get(at)
    ]


def _candidates(
    call: Call, stores: Stores, catalogs: Iterable[Reader]
) -> Iterator[tuple[Store, GuardRow]]:
    """The guards that hold in this project and might fire on a call, each after its store."""
    anchors, said = json.dumps([*probes(call)]), call.all_text.encode(errors="surrogatepass")
    for catalog in catalogs:
        for needs, text in catalog.query(_BY_ANCHOR, anchors):
            # The call must hold a line of `needs`. That leaves few rows to parse.
            if not any(needed in said for needed in needs.split(b"\n")):
                continue
            row = json.loads(text)
            if stores.is_for_here(catalog.store, row["audience"]):
                yield catalog.store, row


# Lints


def may_be_linted(paths: Collection[str], catalogs: Iterable[Reader]) -> bool:
    """Whether any lint's `files` cover one of the paths. That is told without reading the lints."""
    rows = (row for each in catalogs for row in each.query("SELECT DISTINCT files FROM lints"))
    patterns = (pattern for (files,) in rows for pattern in json.loads(files))
    return any(covers(pattern, path) for pattern in patterns for path in paths)


def checks_in_reach(stores: Stores, catalogs: Iterable[Reader]) -> list[Check]:
    """The lints that hold in this project. One that two stores have comes once."""
    checks: dict[str, Check] = {}
    for catalog in catalogs:
        for (text,) in catalog.query("SELECT row FROM lints ORDER BY id, rowid"):
            row = json.loads(text)
            if stores.is_for_here(catalog.store, row.pop("audience")):
                check = Check(**row, store=catalog.store.name)
                checks.setdefault(f"{check.id} {check.lint}", check)
    return list(checks.values())


# Rules whose scope a tool call meets


class Cued:
    """A rule whose scope a tool call has met. `why` names the file, code or command that met it."""

    def __init__(self, catalog: Reader, id_: str, key: str, why: str) -> None:
        self.catalog = catalog
        self.store = catalog.store
        self.id = id_
        self.is_file = key.startswith("path:")  # or else code or a command
        self.why = why

    def rule(self) -> dict[str, Any]:
        """Its id, handle, title, rule, severity, xN and audience."""
        [(text,)] = self.catalog.query("SELECT row FROM rules WHERE id = ?", self.id)
        return dict(json.loads(text))


def cued_by(activity: Activity, catalogs: Iterable[Reader]) -> list[Cued]:
    """The rules whose files, code or commands an activity meets, once for each cue met."""
    keys = json.dumps([*activity.keys()])
    return [
        Cued(catalog, id_, key, why)
        for catalog in catalogs
        for key, pattern, ids in catalog.query(_BY_KEY, keys)
        for why in activity.meets(key, pattern)
        for id_ in json.loads(ids)
    ]
