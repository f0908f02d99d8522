"""How events change an entry. Reading and folding both go through `apply`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from kb.model.entry import Entry
from kb.model.events import (
    DEFAULT_CONFIDENCE,
    OCCURRENCES,
    STATUS_AFTER,
    Event,
    in_force,
    replay,
    second_after,
    union,
)
from kb.model.fields import typed_fields
from kb.model.ids import digest
from kb.model.merge import (
    earliest,
    fix_mark,
    merged_with,
    versions_of,
    with_better_fix,
    with_dead_end,
)


def is_regression(entry: Entry) -> bool:
    """Whether meeting this mistake again means that something thought solved has come back."""
    return entry.status != "active" and entry.can_recur


def with_history(entry: Entry, history: tuple[Event, ...]) -> Entry:
    """The entry with this history, and the count, confidence and importance that follow from it."""
    return entry._replace(history=history, **replay(history)._asdict())


def settle(entry: Entry) -> Entry:
    """Make figures that were set by hand or imported part of the history, as a baseline.

    A count below the history's is stale, as after a conflict resolved by keeping both sides. A fix
    that was rewritten by hand starts again at the default confidence, unless that was set too.
    """
    tally = replay(entry.history)
    if entry.xN < tally.xN:
        return with_history(entry, entry.history)
    counting = [event.id for event in entry.history if event.kind in (*OCCURRENCES, "baseline")]
    added = entry.xN - (tally.xN if counting else 0)
    details: dict[str, Any] = {"xN": added} if added else {}
    if entry.confidence != tally.confidence:
        details["confidence"] = entry.confidence
    elif tally.confidence != DEFAULT_CONFIDENCE and _was_earned_by_a_lost_fix(entry):
        details["confidence"] = DEFAULT_CONFIDENCE
    # The id names what the baseline builds on, so that every clone derives the same one.
    id_ = digest(entry.id, *counting)
    baseline = Event(_baseline_time(entry), id_, "baseline", details=details)
    if entry.importance != replay((*entry.history, baseline)).importance:
        details["importance"] = entry.importance
    return with_history(entry, union(entry.history, [baseline])) if details else entry


def with_lost_history(stated: Entry, earlier: Entry) -> Entry:
    """Put back events that were deleted by hand, or their count would be added a second time."""
    if {event.id for event in earlier.history} <= {event.id for event in stated.history}:
        return stated
    history = union(stated.history, earlier.history)
    return stated._replace(history=history, importance=replay(history).importance)


def apply(entry: Entry, events: Iterable[Event]) -> Entry:
    """The entry after those of `events` that its history does not hold yet."""
    known = {event.id for event in entry.history}
    new = union(event for event in events if event.id not in known)
    if not new:
        return entry
    counted = {event.id for event in in_force(union(entry.history, new))}
    for event in new:
        if event.id in counted:
            entry = _after(entry, event)
    return with_history(entry, union(entry.history, (_as_folded(event, entry) for event in new)))


def with_additions(entry: Entry, adds: Mapping[str, Any]) -> Entry:
    """The entry with the fields that a recurrence adds, such as `{"tags": ["fly"]}`."""
    return merged_with(entry, Entry(**{"severity": "low", **typed_fields(adds)}))


def with_plausible_dates(entry: Entry, limit: str) -> Entry:
    """Put right the dates that a wrong clock set past `limit`, once a later event allows it."""
    days = [e.time[:10] for e in entry.history if e.kind in OCCURRENCES and "" < e.time <= limit]
    if days and entry.last_seen > limit:
        return entry._replace(last_seen=max(days), first_seen=earliest(entry.first_seen, *days))
    return entry


def reopened(entry: Entry) -> Entry:
    """The entry as active again, unless it was withdrawn.

    Meeting a mistake again does not make withdrawn advice right.
    """
    return entry if entry.is_withdrawn else entry._replace(status="active", archive_reason="")


def _baseline_time(entry: Entry) -> str:
    if not entry.history:
        day = entry.first_seen or entry.last_seen
        return f"{day}T00:00:00Z" if "1000" < day < "9999" else ""
    return second_after(entry.history[-1].time or "1970-01-01T00:00:00Z")


def _was_earned_by_a_lost_fix(entry: Entry) -> bool:
    """Whether the last event to move the entry's confidence was about a fix that it has lost."""
    for event in reversed(in_force(entry.history)):
        if "confidence" in event.details:  # a baseline
            return False
        if "of" in event.details and "via" not in event.details:  # not a merged entry's
            return _is_of_a_lost_fix(event, entry)
    return False


def _is_of_a_lost_fix(event: Event, entry: Entry) -> bool:
    """Whether an event is `of` a fix that has since been overwritten.

    When feedback or a merge brings another fix, the entry still has the old one somewhere.
    """
    if "of" not in event.details or not entry.fix:
        return False
    return event.details["of"] not in map(
        fix_mark, (*versions_of(entry, "fix"), *entry.alternatives)
    )


def _as_folded(event: Event, entry: Entry) -> Event:
    """The event as the entry's History keeps it.

    A recurrence's text is in the entry by then. If the fix was rewritten while the event waited,
    the event is marked as saying nothing of the new one.
    """
    details = {key: value for key, value in event.details.items() if key != "adds"}
    if _is_of_a_lost_fix(event, entry):
        del details["of"]
        details.setdefault("differs", "fix")
    return event._replace(details=details)


def _after(entry: Entry, event: Event) -> Entry:
    details = event.details
    if event.kind in OCCURRENCES:
        return _after_occurrence(entry, event)
    if event.kind in STATUS_AFTER:
        reason = details.get("reason", "") if event.kind == "archived" else ""
        return entry._replace(status=STATUS_AFTER[event.kind], archive_reason=reason)
    if event.kind == "worked" and not details.get("auto"):  # a hook's word is no review
        return entry._replace(needs_review=False)
    if event.kind == "failed":
        return with_dead_end(entry, details.get("tried", ""))
    if event.kind == "bettered" and details.get("fix"):
        return with_better_fix(entry, details["fix"])
    if event.kind == "undone":  # its target may have been folded meanwhile, on another branch
        undone = next((e for e in entry.history if e.id == details.get("event")), event)
        if undone.details.get("fix") == entry.fix and entry.alternatives:
            return entry._replace(fix=entry.alternatives[0], alternatives=entry.alternatives[1:])
    return entry


def _after_occurrence(entry: Entry, event: Event) -> Entry:
    if adds := event.details.get("adds"):
        entry = with_additions(entry, adds)
    day = event.time[:10]
    entry = entry._replace(
        first_seen=earliest(entry.first_seen, day), last_seen=max(entry.last_seen, day)
    )
    # An event older than the archiving was unknown to whoever archived, and so beats it.
    retired = max((e.time for e in entry.history if e.kind in STATUS_AFTER), default="")
    is_automatic = event.details.get("auto") and event.time > retired
    return entry if is_automatic and not is_regression(entry) else reopened(entry)
