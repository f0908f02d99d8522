"""The one place that matches guards to a call. The hook before each tool call loads no more."""

from __future__ import annotations

import json
import os
import sqlite3

from kb.model.guards import Call, fires, probes
from kb.store.catalog import stamps
from kb.store.config import Stores
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    # A guard, with its entry's id, title, rule, severity, xN, status, group and store.
    GuardRow = dict[str, Any]

_BY_ANCHOR = "SELECT row FROM guards WHERE anchor IN (SELECT value FROM json_each(?))"
# Up to this many files, each is looked at. Past it only their folders are, which misses an edit
# made in place until the next prompt or kb command.
_FULL_CHECK_FILES = 500


def firing_guards(
    call: Call, stores: Stores, databases: Iterable[tuple[Store, sqlite3.Connection]]
) -> list[GuardRow]:
    anchors = json.dumps([*probes(call)])
    said, firing = (call.command or call.text).casefold(), []
    for store, database in databases:
        for (text,) in database.execute(_BY_ANCHOR, [anchors]).fetchall():
            row = json.loads(text)
            if not any(text in said for text in row.pop("needs")):
                continue
            if fires(row["guard"], call) and stores.may_see(store, row["id"], row["group"]):
                firing.append(row | {"store": store.name})
    return firing


def firing_in_saved_catalogs(call: Call, stores: Stores) -> tuple[list[GuardRow], bool]:
    """The guards that fire by the catalogs as they are on disk, and whether all were up to date."""
    databases = []
    is_fresh, wants_starter = True, True
    try:
        for store in stores.reading:
            if store.kind == "private" or (store.kind == "starter" and not wants_starter):
                continue
            path = os.path.join(store.cache_dir, stamps.CATALOG_FILE)
            if not os.path.isfile(path):
                is_fresh = False
                continue
            databases.append((store, database := sqlite3.connect(path, timeout=0.3)))
            meta = dict(database.execute("SELECT * FROM meta"))
            is_fresh = is_fresh and _is_fresh(store, meta)
            wants_starter &= json.loads(meta.get("settings", "{}")).get("starter", True)
        return firing_guards(call, stores, databases), is_fresh
    except sqlite3.Error:  # the caller opens the catalogs properly, which mends them
        return [], False
    finally:
        for _, database in databases:
            database.close()


def _is_fresh(store: Store, meta: dict[str, Any]) -> bool:
    if meta.get("folders") != stamps.folder_signature(store):
        return False
    if store.kind == "starter" or meta.get("files", 0) > _FULL_CHECK_FILES:
        return True
    return bool(meta.get("signature") == stamps.signature(store, stamps.entry_stamps(store)))
