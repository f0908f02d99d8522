"""Whom to ask about a topic, and what is known about each service.

A person knows about an entry if they recorded its mistake, reported that its fix worked, or gave a
better fix. A service's facts are arranged for someone in the middle of an incident.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kb.core.text import normalised
from kb.insight.cases import Case
from kb.model.entry import Entry
from kb.search.terms import terms

_CONTRIBUTIONS = ("captured", "worked", "bettered")


class Known(NamedTuple):
    """An entry that somebody knows about."""

    id: str
    title: str
    confidence: float


class Person(NamedTuple):
    """Somebody who knows about a topic, with the entries that show it."""

    name: str
    score: float  # the number of entries times their mean confidence
    confidence: float
    last_active: str
    entries: list[Known]


class Expertise(NamedTuple):
    """Who knows about a topic, the best first."""

    people: list[Person]
    unattributed: list[Known]  # the entries that name nobody, as most imported ones do


class Failure(NamedTuple):
    """A mistake in a service, with what was tried on it in vain."""

    id: str
    title: str
    severity: str
    status: str
    xN: int
    last_seen: str
    dead_ends: list[str]


class Fix(NamedTuple):
    """A working fix for one of a service's mistakes."""

    id: str
    fix: str
    confidence: float


class Service(NamedTuple):
    """All that the entries say about one service."""

    name: str
    kind: str  # "service" is an application, and "system" is infrastructure
    occurrences: int
    last_seen: str
    failures: list[Failure]  # active ones first, then by severity, then the latest
    fixes: list[Fix]  # the most trusted first
    files: list[str]
    depends_on: list[str]
    people: list[str]


def expertise_in(cases: Iterable[Case], topic: str) -> Expertise:
    """The people behind the entries on a topic, the most knowing first.

    The entries that hold the most of the topic's words count, provided that is over half of them.
    """
    # A topic such as "go" or "make" has no terms, because those words say little in a task.
    split = terms if terms(topic) else lambda text: normalised(text).split()
    wanted = set(split(topic))
    matches = [
        (len(wanted.intersection(split(_about(case)))), case)
        for case in cases
        if case.occurrences and not case.entry.is_withdrawn
    ]
    best = max((count for count, _ in matches), default=0)
    if 2 * best <= len(wanted):
        return Expertise([], [])
    found = [case for count, case in matches if count == best]
    nobodys = (case.entry for case in found if not _contributors(case))
    return Expertise(_people_behind(found), _most_trusted_first(nobodys))


def service_map(cases: Iterable[Case], name: str = "") -> list[Service]:
    """The services that entries name, each with its failures, fixes and people.

    A `name` selects the service that has it, or else all whose names contain it.
    """
    members = defaultdict(list)
    for case in cases:
        if case.entry.service.strip() and case.occurrences:
            members[_key(case.entry.service)].append(case)
    wanted = _key(name)
    keys = [wanted] if wanted in members else [key for key in members if wanted in key]
    services = (_service(members[key]) for key in keys)
    return sorted(services, key=lambda service: (service.kind, -service.occurrences, service.name))


def _people_behind(cases: Iterable[Case]) -> list[Person]:
    work: dict[str, list[tuple[Entry, str]]] = defaultdict(list)
    for case in cases:
        for name, day in _contributors(case).items():
            work[name].append((case.entry, day))
    people = []
    for name, items in work.items():
        known = _most_trusted_first(entry for entry, _ in items)
        score = sum(entry.confidence for entry in known)
        last_active = max(day for _, day in items)
        people.append(
            Person(name, round(score, 2), round(score / len(known), 2), last_active, known)
        )
    return sorted(people, key=lambda person: (-person.score, person.name))


def _most_trusted_first(entries: Iterable[Entry]) -> list[Known]:
    known = (Known(entry.id, entry.name, entry.confidence) for entry in entries)
    return sorted(known, key=lambda entry: (-entry.confidence, entry.id))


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
    texts = (entry.title, entry.rule, entry.what, entry.cause, entry.fix)
    return "\n".join((*texts, *labels, *lists))


def _key(name: str) -> str:
    return normalised(name) or name.strip()


def _service(cases: list[Case]) -> Service:
    cases = sorted(cases, key=lambda case: case.entry.last_seen, reverse=True)
    cases.sort(key=lambda case: (case.entry.status != "active", case.entry.rank))
    entries = [case.entry for case in cases]
    failures = [
        Failure(
            e.id, e.name, e.severity, e.status, e.xN, e.last_seen, [*map(str, e.failed_approaches)]
        )
        for e in entries
    ]
    fixes = [Fix(c.entry.id, c.working_fix, c.entry.confidence) for c in cases if c.working_fix]
    return Service(
        name=_by_frequency(entry.service.strip() for entry in entries)[0],
        kind=[*_by_frequency(entry.service_kind for entry in entries), "service"][0],
        occurrences=sum(case.times for case in cases),
        last_seen=max(entry.last_seen for entry in entries),
        failures=failures,
        fixes=sorted(fixes, key=lambda fix: -fix.confidence),
        files=_by_frequency(file for entry in entries for file in entry.files),
        depends_on=_by_frequency(name for entry in entries for name in entry.depends_on),
        people=[person.name for person in _people_behind(cases)],
    )


def _by_frequency(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(filter(None, names)).most_common()]
