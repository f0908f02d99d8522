"""The one place that matches guards to a call. The hook before each tool call loads no more."""

from __future__ import annotations

import json
import sqlite3

from kb.model.guards import Call, fires, probes
from kb.store.config import Stores
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    # A guard, with its entry's id, title, rule, severity, xN, status, group, store and origin.
    GuardRow = dict[str, Any]

_BY_ANCHOR = "SELECT row FROM guards WHERE anchor IN (SELECT value FROM json_each(?))"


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
            audience = row.pop("audience")
            if fires(row["guard"], call) and stores.is_for_here(store, audience):
                firing.append(row | {"store": store.name, "origin": stores.origin(store, audience)})
    return firing
