"""What is known about each service, arranged for someone in the middle of an incident."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kb.core.text import normalised
from kb.insight.cases import Case
from kb.insight.people import people_behind


class Failure(NamedTuple):
    id: str
    title: str
    severity: str
    status: str
    xN: int
    last_seen: str
    dead_ends: list[str]


class Fix(NamedTuple):
    id: str
    fix: str
    confidence: float


class Service(NamedTuple):
    name: str
    kind: str  # "service" is an application, and "system" is infrastructure
    occurrences: int
    last_seen: str
    failures: list[Failure]  # active ones first, then by severity, then the latest
    fixes: list[Fix]  # the most trusted first
    files: list[str]
    depends_on: list[str]
    people: list[str]


def service_map(cases: Iterable[Case], name: str = "") -> list[Service]:
    """Every service, or the one with this name, or else those whose name holds it."""
    members = defaultdict(list)
    for case in cases:
        if case.entry.service.strip() and case.occurrences:
            members[_key(case.entry.service)].append(case)
    wanted = _key(name)
    keys = [wanted] if wanted in members else [key for key in members if wanted in key]
    services = (_service(members[key]) for key in keys)
    return sorted(services, key=lambda service: (service.kind, -service.occurrences, service.name))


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
        people=[person.name for person in people_behind(cases)],
    )


def _by_frequency(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(filter(None, names)).most_common()]
