"""What the figures are counted from, and the period and projects that they are about.

A `Case` is an entry with each time that its mistake happened. A `View` narrows cases to what
happened since some day, or in some projects.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from kb.core.errors import InvalidData, UsageError
from kb.diagnose.result import Diagnosis
from kb.model.advice import standing_fixes, without_advice
from kb.model.entry import Entry
from kb.model.events import OCCURRENCES, Event, in_force
from kb.model.lifecycle import settle
from kb.model.upkeep import stopped_by
from kb.model.values import to_date
from kb.store.format.usage import Counts

_NEVER = "9999"  # sorts after every day and time


class Occurrence(NamedTuple):
    """One time that a mistake happened, or several `times` whose dates are not known."""

    day: str  # empty when only a count is known, as after an import
    project: str
    agent: str
    is_repeat: bool
    times: int = 1
    is_regression: bool = False
    client: str = ""
    was_shown_before: bool = False  # whether agents had been shown its rule by then


class Case(NamedTuple):
    """An entry, with its history laid out for counting."""

    entry: Entry
    events: tuple[Event, ...]  # those in force
    occurrences: tuple[Occurrence, ...]
    technology: str
    pattern: str  # the kind of its error, such as module_not_found
    counts: Counts  # the usage of its whole store
    lapses: Mapping[str, str]  # the preventions that have gone, and why; `entry` has the others

    @property
    def times(self) -> int:
        """How often the mistake happened."""
        return sum(occurrence.times for occurrence in self.occurrences)

    @property
    def repeats(self) -> int:
        """How often the mistake happened, not counting the first time ever."""
        return sum(occurrence.times for occurrence in self.occurrences if occurrence.is_repeat)

    @property
    def has_events(self) -> bool:
        """Whether anything happened to it. A baseline only carries imported figures."""
        return any(event.kind != "baseline" for event in self.events)

    @property
    def projects(self) -> list[str]:
        return sorted({occurrence.project for occurrence in self.occurrences} - {""})

    @property
    def working_fix(self) -> str:
        """The best fix that has not been reported to fail, or an empty text."""
        return next(iter(standing_fixes(self.entry)), "").strip()

    @property
    def is_fixed(self) -> bool:
        """Whether a working fix is on record, or the cause is gone."""
        entry = self.entry
        return bool(self.working_fix) or "fixed" in (entry.status, entry.archive_reason.lower())

    @property
    def is_unanswered(self) -> bool:
        """Whether it is active, and nothing says what to do. A rule may be all the fix there is."""
        entry = self.entry
        is_answered = self.is_fixed or entry.rule or stopped_by(entry)
        return entry.status == "active" and not is_answered

    def without_names(self, published: Entry) -> Case:
        """The case for a public report, with `published` as its entry and no person or project."""
        events = tuple(each._replace(actor="", project="") for each in self.events)
        met = tuple(each._replace(agent="", project="") for each in self.occurrences)
        kept = ("prevented_by", "proved_lints")  # the figures need them
        entry = published._replace(**{key: getattr(self.entry, key) for key in kept})
        return self._replace(entry=entry, events=events, occurrences=met)

    def with_projects(self, names: Mapping[str, str]) -> Case:
        """The case with its projects renamed. `names` maps each stored name to today's."""
        renamed = (each._replace(project=names[each.project]) for each in self.occurrences)
        events = (each._replace(project=names[each.project]) for each in self.events)
        return self._replace(occurrences=tuple(renamed), events=tuple(events))


class View(NamedTuple):
    """The period and the projects that figures are asked for."""

    today: str
    since: str = ""  # the first day that counts
    projects: frozenset[str] = frozenset()  # none means all

    @property
    def project(self) -> str:
        """The projects' names as one text, which is empty if all projects are meant."""
        return ", ".join(sorted(self.projects))

    def narrowed(self, cases: Iterable[Case]) -> list[Case]:
        """The cases with only their events in this period and these projects.

        A case that is left with nothing is dropped.
        """
        narrowed = (
            case._replace(
                events=tuple(e for e in case.events if self._holds(e.time, e.project)),
                occurrences=tuple(o for o in case.occurrences if self._holds(o.day, o.project)),
            )
            for case in cases
            if case.occurrences  # an undone capture never happened
        )
        return [case for case in narrowed if case.occurrences or case.has_events]

    def _holds(self, time: str, project: str) -> bool:
        return time >= self.since and (not self.projects or project in self.projects)


def case_of(
    entry: Entry, diagnosis: Diagnosis | None, counts: Counts, lapses: Mapping[str, str]
) -> Case:
    """The case for an entry. Undone events, and advice that was withdrawn, are left out.

    `diagnosis` is that of its error, and `counts` is its store's usage. `lapses` names its tests or
    lint rules that no longer exist, each with the reason.
    """
    history = in_force(settle(entry).history)
    events = tuple(e if e.project else e._replace(project=entry.project) for e in history)
    entry = entry._replace(prevented_by=tuple(p for p in entry.prevented_by if p not in lapses))
    entry = without_advice(entry) if entry.is_withdrawn else entry
    diagnosis = diagnosis or Diagnosis()
    technology = entry.tech or diagnosis.technology
    occurrences = _occurrences(entry, events, counts)
    return Case(entry, events, occurrences, technology, diagnosis.sub_category, counts, lapses)


def days_between(earlier: str, later: str) -> int:
    """The days from one date to another, both as YYYY-MM-DD."""
    return (date.fromisoformat(later) - date.fromisoformat(earlier)).days


def first_day(since: str, today: str) -> str:
    """The first day of the period that `--since` names, as YYYY-MM-DD.

    `since` is a date, or a span such as 7d or 2w that ends today: "7d" on 10 May gives 4 May.
    Raises UsageError for any other text, and for a day to come.
    """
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


def _was_shown_before(id_: str, event: Event, counts: Counts) -> bool:
    """Whether a rule is known to have been shown before an event.

    Most showings are dated only by the day. A hook may count a mistake long after it was made, so
    the time of its count proves nothing.
    """
    days = (day for day, times in counts.by_day.get(id_, {}).items() if times)
    is_earlier_today = counts.first_told.get(id_, _NEVER) <= event.time
    is_timed = not event.details.get("auto")
    return min(days, default=_NEVER) < event.time[:10] or (is_earlier_today and is_timed)


def _occurrences(entry: Entry, events: tuple[Event, ...], counts: Counts) -> tuple[Occurrence, ...]:
    found: list[Occurrence] = []
    event_days = {event.time[:10] for event in events if event.kind in OCCURRENCES}
    for event in events:
        if event.kind in OCCURRENCES:
            found.append(
                Occurrence(
                    event.time[:10],
                    event.project,
                    event.actor or entry.author,
                    is_repeat=bool(found),
                    is_regression=bool(event.details.get("regression")),
                    client=event.details.get("client", ""),
                    was_shown_before=_was_shown_before(entry.id, event, counts),
                )
            )
        elif event.kind == "baseline" and (times := event.details.get("xN", 0)) > 0:
            # A bare count dates at most its first and its last time. The rest join no week.
            days = [] if found else [entry.first_seen or entry.last_seen]
            if days and times > 1 and entry.last_seen not in (*days, *event_days):
                days.append(entry.last_seen)
            for day in days:
                found.append(Occurrence(day, entry.project, entry.author, is_repeat=bool(found)))
            if undated := times - len(days):
                found.append(Occurrence("", entry.project, entry.author, True, undated))
    return tuple(found)
