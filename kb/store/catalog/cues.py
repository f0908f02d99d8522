"""Find the rules whose cues an activity meets. The hook before each tool call loads this."""

from __future__ import annotations

import json

from kb.model.activity import Activity
from kb.project import repository_root
from kb.project_files import missing_files
from kb.store.config import Stores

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
        """Its id, handle, title, rule, severity, xN, files and audience."""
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


def as_volunteered(
    rule: dict[str, Any], store: Store, stores: Stores, command: str = ""
) -> dict[str, Any] | None:
    """The rule with its store and origin, or None if a hook must not bring it up."""
    if not stores.may_volunteer(store, rule["audience"], command=command):
        return None
    origin = stores.origin(store, rule["audience"])
    # Only the project that a rule is about can tell whether its files have gone.
    is_projects = store.kind in ("project", "sibling")
    is_about_here = is_projects or (rule["audience"]["project"] and not origin)
    files = rule["files"] if is_about_here else []
    return rule | {"store": store.name, "origin": origin, "files": files}


def still_current(rules: list[dict[str, Any]], cwd: str) -> list[dict[str, Any]]:
    """Volunteered rules, without those whose `files` have all gone from the project.

    They are judged together, since to find that a file has gone takes a walk of the project.
    """
    root = repository_root(cwd)
    patterns = [pattern for rule in rules for pattern in rule["files"]]
    gone = set(missing_files(patterns, root) if root else ())
    return [rule for rule in rules if not rule["files"] or not gone.issuperset(rule["files"])]
