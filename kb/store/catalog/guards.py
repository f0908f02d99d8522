"""The one place that matches guards to a call. The hook before each tool call loads no more."""

from __future__ import annotations

import json
import time

from kb.core.guards import Call, fires_within, probes
from kb.core.regexes import REGEX_SECONDS
from kb.store.catalog.reader import Reader
from kb.store.config import Stores

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    # A guard, with its entry's id, title, rule, severity, xN, status, group, store and origin.
    GuardRow = dict[str, Any]

_BY_ANCHOR = "SELECT row FROM guards WHERE anchor IN (SELECT value FROM json_each(?))"
# Every regex gets a short try before any gets a long one, so slow ones use up only their own time.
_TRIES = (0.001, REGEX_SECONDS)
_SECONDS_FOR_A_ROUND = 1.0
_MOST_NAMED = 3


def firing_guards(call: Call, stores: Stores, catalogs: Iterable[Reader]) -> list[GuardRow]:
    """The guards that fire on a call. Any that were too slow to check are named in `env.gaps`."""
    candidates = list(_candidates(call, stores, catalogs))
    fired: dict[int, bool] = {}
    for seconds in _TRIES:
        deadline = time.monotonic() + _SECONDS_FOR_A_ROUND
        for at, row in enumerate(candidates):
            if at not in fired and ("regex" not in row["guard"] or time.monotonic() < deadline):
                try:
                    fired[at] = fires_within(seconds, row["guard"], call)
                except TimeoutError:
                    continue
    if slow := sorted({row["id"] for at, row in enumerate(candidates) if at not in fired}):
        named = ", ".join(slow[:_MOST_NAMED]) + (" and others" if len(slow) > _MOST_NAMED else "")
        stores.env.gaps.append(f"The guard regex of {named} was too slow, and was not checked.")
    return [row for at, row in enumerate(candidates) if fired.get(at)]


def _candidates(call: Call, stores: Stores, catalogs: Iterable[Reader]) -> Iterator[GuardRow]:
    anchors, said = json.dumps([*probes(call)]), call.all_text
    for catalog in catalogs:
        store = catalog.store
        for (text,) in catalog.query(_BY_ANCHOR, anchors):
            row = json.loads(text)
            needs, audience = row.pop("needs"), row.pop("audience")
            if any(text in said for text in needs) and stores.is_for_here(store, audience):
                yield row | {"store": store.name, "origin": stores.origin(store, audience)}
