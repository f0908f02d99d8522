"""The period and the project that the figures are about."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from kb.core.errors import InvalidData, UsageError
from kb.insight.cases import Case
from kb.model.values import to_date


class View(NamedTuple):
    today: str
    since: str = ""  # the first day that counts
    projects: frozenset[str] = frozenset()  # none means all

    @property
    def project(self) -> str:
        return ", ".join(sorted(self.projects))

    def narrowed(self, cases: Iterable[Case]) -> list[Case]:
        """Each case with only what happened in view, and none in which nothing did."""
        narrowed = (
            case._replace(
                events=tuple(e for e in case.events if self._holds(e.time, e.project)),
                occurrences=tuple(o for o in case.occurrences if self._holds(o.day, o.project)),
            )
            for case in cases
            if case.occurrences  # an undone capture never happened
        )
        return [case for case in narrowed if case.occurrences or case.has_news]

    def _holds(self, time: str, project: str) -> bool:
        return time >= self.since and (not self.projects or project in self.projects)


def first_day(since: str, today: str) -> str:
    """From a date, or from a span such as 7d or 2w that ends today."""
    hint = "Give a date as YYYY-MM-DD, or a span such as 7d or 2w."
    if span := re.fullmatch(r"([1-9]\d{0,3}) ?(d|days?|w|weeks?)", since.strip().lower()):
        days = int(span[1]) * (7 if span[2].startswith("w") else 1)
        return str(date.fromisoformat(today) - timedelta(days=days - 1))
    try:
        day = to_date(since)
    except InvalidData as error:
        raise UsageError(error.message, hint) from None
    if day > today:
        raise UsageError(f"{day} is after today, which is {today} in UTC.", hint)
    return day
