"""Guards straight from the catalogs, for the hook that runs before every tool call."""

from __future__ import annotations

import json
import os
import sqlite3

from kb.store import stamps
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GUARDS_BY_ANCHOR = "SELECT row FROM guards WHERE anchor IN (SELECT value FROM json_each(?))"
# Up to this many files, each is looked at. Past it only their folders are, which misses an edit
# made in place until the next prompt or kb command.
_FULL_CHECK_FILES = 500


def armed_guards(
    stores: list[Store], probes: set[str], groups: tuple[str, ...]
) -> tuple[list[dict[str, Any]], bool]:
    """The guards filed under these probes, and whether every catalog was up to date.

    A row has its entry's id, title, rule, severity, xN, status, group and store, and `guard`.
    """
    rows: list[dict[str, Any]] = []
    is_fresh, wants_starter = True, True
    for store in stores:
        if store.kind == "private" or (store.kind == "starter" and not wants_starter):
            continue
        try:
            found, meta = _read(store, probes)
        except sqlite3.Error:
            is_fresh = False
            continue
        is_fresh = is_fresh and _is_fresh(store, meta)
        wants_starter = wants_starter and json.loads(meta.get("settings", "{}")).get(
            "starter", True
        )
        if store.kind == "starter":  # the user's copy of a starter entry replaces it
            found = [row for row in found if not _is_copied(row["id"], stores[:-1])]
        rows += [row | {"store": store.name} for row in found if row["group"] in ("", *groups)]
    return rows, is_fresh


def _read(store: Store, probes: set[str]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    path = os.path.join(store.cache_dir, stamps.CATALOG_FILE)
    if not os.path.isfile(path):
        raise sqlite3.OperationalError("no catalog yet")
    connection = sqlite3.connect(path, timeout=0.3)
    try:
        meta = dict(connection.execute("SELECT * FROM meta"))
        found = connection.execute(GUARDS_BY_ANCHOR, [json.dumps([*probes])])
        return [json.loads(row) for (row,) in found], meta
    finally:
        connection.close()


def _is_fresh(store: Store, meta: dict[str, Any]) -> bool:
    if meta.get("folders") != stamps.folder_signature(store):
        return False
    if store.kind == "starter" or meta.get("files", 0) > _FULL_CHECK_FILES:
        return True
    return bool(meta.get("signature") == stamps.signature(store, stamps.entry_stamps(store)))


def _is_copied(id_: str, stores: list[Store]) -> bool:
    return any(os.path.exists(store.file("mistakes", f"{id_}.md")) for store in stores)
