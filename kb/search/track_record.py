"""How tasks like this one have gone, from what `kb done` recorded."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Protocol

from kb.model.text import plural
from kb.search.likeness import Bag, bag_of, likeness

_ALIKE = 0.55
_LONGEST_TASK = 2000


class Outcome(Protocol):
    @property
    def task(self) -> str: ...

    @property
    def mistake(self) -> str: ...  # an entry's id, or empty


def track_record(task: str, outcomes: Iterable[Outcome]) -> str:
    wanted = _bag(task[:_LONGEST_TASK])
    similar = [o for o in outcomes if likeness(wanted, _bag(o.task[:_LONGEST_TASK])) >= _ALIKE]
    if not similar:
        return "no record of this kind of task"
    mistakes = sum(bool(outcome.mistake) for outcome in similar)
    verdict = f"{mistakes} with a mistake" if mistakes else "no mistakes"
    return f"{plural(len(similar), 'similar task')}, {verdict}"


@lru_cache(maxsize=20_000)
def _bag(task: str) -> Bag:
    return bag_of(task)
