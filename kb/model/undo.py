"""Take one earlier change out of an entry, keeping all that came after it."""

from __future__ import annotations

from typing import Any

from kb.model.combine import LISTS, distinct
from kb.model.entry import Entry
from kb.model.events import OCCURRENCES, Tally, in_force
from kb.model.record import changed_fields

_REPLAYED = ("history", *Tally._fields)


def reverse(before: Entry, after: Entry, now: Entry) -> tuple[Entry, list[str]]:
    """`now` without the step from `before` to `after`, and the keys that have changed again since.

    Events are not touched here: the caller adds an `undone` event for each.
    """
    known = {event.id for event in after.history}
    later = [e for e in in_force(now.history) if e.kind in OCCURRENCES and e.id not in known]
    restored: dict[str, Any] = {}
    overtaken = []
    for key, old in changed_fields(after, before).items():
        new, current = getattr(after, key), getattr(now, key)
        if key in _REPLAYED or (later and key in ("status", "archive_reason", "last_seen")):
            continue  # a later recurrence has the last word on these
        if current == new:
            restored[key] = old
        elif key in LISTS:
            kept = (item for item in current if item in old or item not in new)
            restored[key] = distinct((*kept, *(item for item in old if item not in new)))
        elif current != old:
            overtaken.append(key)
    return now._replace(**restored), overtaken
