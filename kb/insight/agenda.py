"""What a team's meeting starts with: what recurs, what kb did about it, and what to automate."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kb.insight.cases import Case
from kb.insight.figures import Held, Helped, Repeated
from kb.model.events import Event
from kb.model.values import to_list


def repeated_cases(cases: Sequence[Case]) -> list[Case]:
    """The mistakes that have happened again, the most frequent first."""
    return sorted(
        (case for case in cases if case.repeats),
        key=lambda case: (-case.times, -case.entry.xN, case.entry.rank, case.entry.id),
    )


def held_back(cases: Sequence[Case]) -> list[Held]:
    found = []
    for case in cases:
        deeds = Counter(map(_deed, case.events))
        if deeds["pause"] or deeds["block"]:
            entry = case.entry
            targets = [guard.get("command") or guard.get("path") for guard in entry.guards]
            guarded = list(to_list(targets))
            found.append(Held(entry.id, entry.advice, guarded, deeds["pause"], deeds["block"]))
    return sorted(found, key=lambda held: (-held.paused - held.blocked, held.id))


def helped(cases: Sequence[Case]) -> list[Helped]:
    found = []
    for case in cases:
        deeds = Counter(map(_deed, case.events))
        counts = deeds["worked"], deeds["recalled"], deeds["warn"]
        if any(counts) and not case.entry.is_withdrawn:
            found.append(Helped(case.entry.id, case.entry.name, *counts))
    return sorted(found, key=lambda one: (-one.worked, -one.recalled - one.warned, one.id))


def _deed(event: Event) -> str:
    """What kb did. A hook counts a sighting when it answers a failure with the known entry."""
    if event.kind == "fired":
        return str(event.details.get("action", "warn"))
    return "recalled" if event.kind == "seen" and event.details.get("auto") else event.kind


def as_repeated(case: Case) -> Repeated:
    entry = case.entry
    stopped_by = "prevention" if entry.prevented_by else "guard" if entry.guards else ""
    last = max(occurrence.day for occurrence in case.occurrences)
    return Repeated(entry.id, entry.name, case.times, entry.xN, last, entry.status, stopped_by)
