"""Find the rules whose cues an activity meets. The hook before each tool call loads this."""

from __future__ import annotations

import json

from kb.model import decision
from kb.model.activity import Activity
from kb.project import repository_root
from kb.project_files import missing_files
from kb.store.config import Stores

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from sqlite3 import Connection
    from typing import Any

    from kb.store.catalog.saved import Databases
    from kb.store.places import Store

_BY_KEY = """
    SELECT key, kind, pattern, json_group_array(id), json_group_array(has_words) FROM cues
    WHERE key IN (SELECT value FROM json_each(?)) GROUP BY key, kind, pattern
"""


class Cued:
    """A rule, and one of its cues that has been met."""

    def __init__(
        self, store: Store, database: Connection, id_: str, kind: str, has_words: bool, why: str
    ) -> None:
        self.store = store
        self.id = id_
        self.kind = kind
        self.why = why
        self.crowd = 1  # how many rules the same path, code or command brought up
        self._database = database
        self._has_words = has_words

    def odds(self, task_odds: Mapping[str, float], task_words: int) -> float:
        # A task can speak only against a file, and not if its scope has no words to be missed.
        is_doubted = self.kind in (decision.PATH, decision.QUOTE) or (
            self.kind == decision.FILE and self._has_words
        )
        from_task = task_odds.get(self.id, decision.NO_EVIDENCE)
        return decision.odds_at_cue(self.kind, self.crowd, from_task, task_words * is_doubted)

    def rule(self) -> dict[str, Any]:
        """Its id, title, rule, severity, xN, files and audience."""
        (text,) = self._database.execute("SELECT row FROM rules WHERE id = ?", [self.id]).fetchone()
        return dict(json.loads(text))


def cued_by(activity: Activity, databases: Databases) -> list[Cued]:
    keys = json.dumps([*activity.keys()])
    crowds: dict[tuple[str, bool], dict[tuple[Store, str], Cued]] = {}
    found = []
    for store, database in databases:
        is_starter = store.kind == "starter"
        for key, kind, pattern, ids, have_words in database.execute(_BY_KEY, [keys]).fetchall():
            if is_starter and kind not in decision.CHOSEN:  # it names what every project has
                continue
            for met in activity.meets(key, pattern):
                why = activity.explain(kind, key, met)
                # Guesses and the starter pack take nothing away from a scope that a team chose.
                crowd = crowds.setdefault((met, kind in decision.CHOSEN and not is_starter), {})
                for id_, has_words in zip(json.loads(ids), json.loads(have_words), strict=True):
                    crowd[store, id_] = cued = Cued(store, database, id_, kind, has_words, why)
                    found.append((cued, crowd))
    for cued, crowd in found:
        cued.crowd = len(crowd)
    return [cued for cued, _ in found]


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
    root = repository_root(stores.env.cwd)
    if rule["files"] and is_about_here and root and not _has_any(rule["files"], root):
        return None
    return rule | {"store": store.name, "origin": origin}


def _has_any(patterns: list[str], root: str) -> bool:
    return any(not missing_files([pattern], root) for pattern in patterns)
