"""What was shown, and how tasks ended: the evidence behind graduation and the track record."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kb.core.errors import InvalidData
from kb.model.values import to_count, to_date, to_text

TASK_CHARACTERS = 300


class Outcome(NamedTuple):
    """How a task ended. `mistake` is an entry's id, or empty if it went well."""

    id: str
    day: str
    task: str
    mistake: str = ""


class Shown(NamedTuple):
    times: int
    first: str
    last: str


class Usage:
    """How often, and between which days, each entry was shown."""

    def __init__(self) -> None:
        self.shown: dict[str, Shown] = {}

    def uses(self, id_: str) -> int:
        return self.shown[id_].times if id_ in self.shown else 0

    def last_used(self, id_: str) -> str:
        return self.shown[id_].last if id_ in self.shown else ""

    def add_shown(self, id_: str, more: Shown) -> None:
        if known := self.shown.get(id_):
            first, last = min(known.first, more.first), max(known.last, more.last)
            more = Shown(known.times + more.times, first, last)
        self.shown[id_] = more


def brief_key(id_: str) -> str:
    """The key for a use that keeps a rule from graduating, but is no sign that a task needed it.

    A place in the brief is such a use, and so is an agent's `kb show`.
    """
    return f"brief:{id_}"


def clean_usage_record(record: object) -> dict[str, Any]:
    """Check a record from any clone. It is `{"day", "shown": {id: times}}` or an outcome."""
    if not isinstance(record, dict) or not isinstance(record.get("shown", {}), dict):
        raise InvalidData("A usage record must be an object.", "Restore the file from git.")
    day = to_date(record.get("day"))
    if "task" in record:
        return {key: to_text(record.get(key)) for key in Outcome._fields} | {"day": day}
    shown = {to_text(id_): _times(times) for id_, times in record.get("shown", {}).items()}
    return {"day": day, "shown": shown}


def _times(value: object) -> int:
    """A year of batches has half a million counts, and kb writes each as a plain number."""
    return value if type(value) is int and 0 <= value < 10**9 else to_count(value)


def condense(records: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The same usage in fewer records: one of showings for each day, then the outcomes."""
    shown_by_day: dict[str, dict[str, int]] = {}
    outcomes = []
    for record in records:
        if "task" in record:
            outcomes.append(record)
        for id_, times in record.get("shown", {}).items():
            shown = shown_by_day.setdefault(record["day"], {})
            shown[id_] = shown.get(id_, 0) + times
    return [{"day": day, "shown": ids} for day, ids in sorted(shown_by_day.items())] + outcomes
