"""Who knows about a topic: those who recorded its mistakes, or proved or bettered their fixes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kb.insight.cases import Case
from kb.model.entry import Entry
from kb.search.terms import terms
from kb.text import normalised

_CONTRIBUTIONS = ("captured", "worked", "bettered")


class Known(NamedTuple):
    id: str
    title: str
    confidence: float


class Person(NamedTuple):
    name: str
    score: float  # the number of entries times their mean confidence
    confidence: float
    last_active: str
    entries: list[Known]


def who_knows(cases: Iterable[Case], topic: str) -> list[Person]:
    """Rank people by the entries that hold all of the topic's words, or else most of them."""
    # A topic such as "go" or "make" has no terms, because those words say little in a task.
    split = terms if terms(topic) else lambda text: normalised(text).split()
    wanted = set(split(topic))
    matches = [
        (len(wanted.intersection(split(_about(case)))), case)
        for case in cases
        if not case.entry.is_withdrawn
    ]
    best = max((count for count, _ in matches), default=0)
    if 2 * best <= len(wanted):
        return []
    return people_behind(case for count, case in matches if count == best)


def people_behind(cases: Iterable[Case]) -> list[Person]:
    work: dict[str, list[tuple[Entry, str]]] = defaultdict(list)
    for case in cases:
        for name, day in _contributors(case).items():
            work[name].append((case.entry, day))
    people = []
    for name, items in work.items():
        known = [Known(entry.id, entry.name, entry.confidence) for entry, _ in items]
        known.sort(key=lambda entry: (-entry.confidence, entry.id))
        score = sum(entry.confidence for entry in known)
        last_active = max(day for _, day in items)
        people.append(
            Person(name, round(score, 2), round(score / len(known), 2), last_active, known)
        )
    return sorted(people, key=lambda person: (-person.score, person.name))


def _contributors(case: Case) -> dict[str, str]:
    """Each contributor to an entry, and the day of their latest contribution."""
    entry = case.entry
    if entry.is_withdrawn:
        return {}
    days = {entry.author: entry.first_seen or entry.last_seen} if case.occurrences else {}
    days |= {event.actor: event.time[:10] for event in case.events if event.kind in _CONTRIBUTIONS}
    return {name: day for name, day in days.items() if name}


def _about(case: Case) -> str:
    entry = case.entry
    labels = (entry.category, entry.topic, case.technology, entry.domain, entry.service)
    lists = (*entry.tags, *entry.files, *entry.depends_on, *entry.commands, *case.projects)
    return "\n".join((entry.title, entry.rule, entry.cause, entry.fix, *labels, *lists))
