"""Find the rules whose cues an activity meets. The hook before each tool call loads this."""

from __future__ import annotations

import json

from kb.model.activity import Activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection
    from typing import Any

    from kb.store.catalog.saved import Databases
    from kb.store.places import Store

_BY_KEY = """
    SELECT key, pattern, json_group_array(id) FROM cues
    WHERE key IN (SELECT value FROM json_each(?)) GROUP BY key, pattern
"""


class Cued:
    """A rule, and one of its cues that has been met."""

    def __init__(self, store: Store, database: Connection, id_: str, key: str, why: str) -> None:
        self.store = store
        self.id = id_
        self.is_file = key.startswith("path:")  # or else code or a command
        self.why = why
        self._database = database

    def rule(self) -> dict[str, Any]:
        """Its id, handle, title, rule, severity, xN and audience."""
        (text,) = self._database.execute("SELECT row FROM rules WHERE id = ?", [self.id]).fetchone()
        return dict(json.loads(text))

    def projects(self) -> list[str] | None:
        """The `projects` of its store's settings, whose hooks may count there."""
        row = self._database.execute("SELECT value FROM meta WHERE key = 'settings'").fetchone()
        return json.loads(row[0]).get("projects") if row else None


def cued_by(activity: Activity, databases: Databases) -> list[Cued]:
    keys = json.dumps([*activity.keys()])
    return [
        Cued(store, database, id_, key, why)
        for store, database in databases
        for key, pattern, ids in database.execute(_BY_KEY, [keys]).fetchall()
        for why in activity.meets(key, pattern)
        for id_ in json.loads(ids)
    ]
