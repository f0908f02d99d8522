"""Events, and the replay that turns an entry's events into its count, confidence and importance.

Those figures are never added up in place. Two clones can each record events, and the union of their
histories gives the right figures in whichever order they are merged.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

DEFAULT_CONFIDENCE = 0.7
MIN_CONFIDENCE = 0.3
DEFAULT_IMPORTANCE = 5
MAX_IMPORTANCE = 10
CLOCK_SLACK = timedelta(days=1)  # a time further ahead than this came from a wrong clock

OCCURRENCES = ("captured", "seen", "fired")
STATUS_AFTER = {
    "fixed": "fixed",
    "graduated": "graduated",
    "archived": "archived",
    "restored": "active",
}
CONFIDENCE_STEPS = {"seen": 0.05, "worked": 0.1, "failed": -0.1, "bettered": -0.2}


class Event(NamedTuple):
    """Something that happened to an entry. docs/reference/format.md has each kind's details."""

    time: str  # as `timestamp` writes it; empty only for the baseline of an undated entry
    id: str
    kind: str
    actor: str = ""
    project: str = ""
    details: Mapping[str, Any] = {}


class Tally(NamedTuple):
    """The figures that a history adds up to. `xN` is how many times the mistake was made."""

    xN: int
    confidence: float
    importance: int


def timestamp(moment: datetime) -> str:
    """A moment as events store it, in UTC: `2026-12-01T16:40:11Z`."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def latest_plausible(now: datetime) -> str:
    """The latest timestamp that could come from a clock that is about right."""
    return timestamp(now + CLOCK_SLACK)


def time_after(history: Iterable[Event], now: datetime) -> str:
    """The timestamp for a new event: now, or a second after the last event if that is later.

    So a small difference between two machines' clocks cannot put the events out of order.
    """
    limit = latest_plausible(now)
    latest = max((event.time for event in history if event.time <= limit), default="")
    return timestamp(now) if latest < timestamp(now) else second_after(latest)


def second_after(time: str) -> str:
    return timestamp(datetime.fromisoformat(time) + timedelta(seconds=1))


def union(*histories: Iterable[Event]) -> tuple[Event, ...]:
    """The events of all these histories, each once, sorted by time and then id.

    The result is the same whichever history is given first.
    """
    by_id: dict[str, Event] = {}
    for history in histories:
        for event in history:
            known = by_id.setdefault(event.id, event)
            if known != event:
                by_id[event.id] = _reconcile(known, event)
    return tuple(sorted(by_id.values(), key=lambda event: (event.time, event.id)))


def _reconcile(one: Event, other: Event) -> Event:
    """One event out of two that have the same id: the earlier, or two baselines combined."""
    first, second = sorted((one, other), key=lambda e: (e.time, "via" in e.details, repr(e)))
    if first.kind != "baseline" or second.kind != "baseline":
        return first
    # Two people set the figures of one history by hand: the higher claim stands, not the sum.
    highest = {
        key: max(event.details[key] for event in (first, second) if key in event.details)
        for key in Tally._fields
        if key in first.details or key in second.details
    }
    return first._replace(details={**first.details, **highest})


def in_force(history: Sequence[Event]) -> list[Event]:
    """The events that still count: those not undone, and not brought by a merge that was undone."""
    undone = _undone_ids(history)
    merges = [event for event in history if event.kind == "merged"]
    standing = {event.details.get("from") for event in merges if event.id not in undone}
    split_off = {event.details.get("from", "") for event in merges} - standing
    return [e for e in history if e.id not in undone and e.details.get("via") not in split_off]


def _undone_ids(history: Sequence[Event]) -> set[str]:
    """The ids of the events that have been undone, by an undo that was not itself undone.

    Each chain of undos is followed from its end, since clocks cannot be trusted to give its order.
    """
    targets = {e.id: e.details.get("event", "") for e in history if e.kind == "undone"}
    undos_of = Counter(targets.values())
    ready = [id_ for id_ in targets if not undos_of[id_]]
    undone: set[str] = set()
    while ready:
        undo = ready.pop()
        target = targets[undo]
        if undo not in undone:
            undone.add(target)
        undos_of[target] -= 1
        if target in targets and not undos_of[target]:
            ready.append(target)
    return undone


def added_by(event: Event) -> int:
    """How much an event raises the count."""
    if event.kind == "baseline":
        return int(event.details.get("xN", 0))
    return int(event.kind in OCCURRENCES)


def replay(history: Sequence[Event]) -> Tally:
    """Recompute an entry's figures from its ordered history, clamping at each step."""
    count, confidence, importance = 0, DEFAULT_CONFIDENCE, DEFAULT_IMPORTANCE
    for event in in_force(history):
        is_baseline = event.kind == "baseline"
        added = added_by(event)
        importance += max(count + added, 1) - max(count, 1)
        # When two clones capture one mistake, the later capture is a recurrence.
        kind = "seen" if event.kind == "captured" and count else event.kind
        confidence += 0 if "differs" in event.details else CONFIDENCE_STEPS.get(kind, 0)
        if is_baseline:
            confidence = event.details.get("confidence", confidence)
            importance = event.details.get("importance", importance)
        elif "importance" in event.details:
            importance = max(event.details["importance"], importance if count else 1)
        count += added
        confidence = round(min(max(confidence, MIN_CONFIDENCE), 1.0), 2)
        importance = min(importance, MAX_IMPORTANCE)
    return Tally(max(count, 1), confidence, importance)
