"""Find the rules whose cues an activity meets. The hook before each tool call loads this."""

from __future__ import annotations

import json

from kb.core.activity import Activity
from kb.store.catalog.reader import Reader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_BY_KEY = """
    SELECT key, pattern, json_group_array(id) FROM cues
    WHERE key IN (SELECT value FROM json_each(?)) GROUP BY key, pattern
"""


class Cued:
    """A rule, and one of its cues that has been met."""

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
    """The rules whose files, code or commands the activity meets, once for each way."""
    keys = json.dumps([*activity.keys()])
    return [
        Cued(catalog, id_, key, why)
        for catalog in catalogs
        for key, pattern, ids in catalog.query(_BY_KEY, keys)
        for why in activity.meets(key, pattern)
        for id_ in json.loads(ids)
    ]
