"""Undoing one change to an entry, while keeping all that others have given it since.

The file alone does not show that. If a second capture gives a tag that the first had added, nothing
changes. So a capture's event lists, as `gave`, a short hash of each value that it gave, and undoing
the first capture leaves those values alone.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from kb.core.text import normalised
from kb.model.entry import SEVERITIES, Entry
from kb.model.events import OCCURRENCES, STATUS_AFTER, Event, Tally, in_force
from kb.model.fields import LISTS, changed_fields
from kb.model.ids import short_hash
from kb.model.merge import distinct, with_better_fix

_REPLAYED = ("history", *Tally._fields)
_OF_THE_LAST_EVENT = ("status", "archive_reason", "last_seen")


def marks_of(given: Mapping[str, Any]) -> str:
    """A short hash of each value in these fields, for an event to keep as its `gave`."""
    items = ((k, item) for k, value in given.items() for item in (value if k in LISTS else [value]))
    return " ".join(distinct(_mark(key, item) for key, item in items if item))


def reverse(
    before: Entry, after: Entry, now: Entry, *, is_recurrence: bool
) -> tuple[Entry, list[str]]:
    """Undo the change from `before` to `after` in an entry that has since become `now`.

    Returns the entry, and the keys that were left alone because somebody has given them again.
    Events are not touched here: the caller adds an `undone` event for each.
    """
    known = {event.id for event in after.history}
    later = [event for event in in_force(now.history) if event.id not in known]
    given = _given_by(later) if is_recurrence else set()
    is_moved_on = any(event.kind in (*OCCURRENCES, *STATUS_AFTER) for event in later)
    restored: dict[str, Any] = {}
    left = []
    for key, old in changed_fields(after, before).items():
        new, current = getattr(after, key), getattr(now, key)
        if key in _REPLAYED or (is_moved_on and key in _OF_THE_LAST_EVENT):
            continue
        if key in LISTS:
            added = [item for item in new if item not in old and item in current]
            gone = [item for item in added if _mark(key, item) not in given]
            kept = (item for item in current if item not in gone)
            lost = (item for item in old if item not in new)
            restored[key] = old if (current, gone) == (new, added) else distinct((*kept, *lost))
            left += [key] if gone != added else []
        elif current == new and _mark(key, new) not in given:
            restored[key] = _next_severity(old, new, given) if key == "severity" else old
        elif current != old:
            left.append(key)
    return _with_every_wording(now._replace(**restored), before, now), left


def _given_by(events: Iterable[Event]) -> set[str]:
    """The hashes of all the values that these events gave the entry."""
    marks = set()
    for event in events:
        marks |= set(event.details.get("gave", "").split())
        if event.kind == "bettered":
            marks.add(_mark("fix", event.details.get("fix", "")))
        elif event.kind == "failed":
            marks.add(_mark("failed_approaches", [event.details.get("tried", "")]))
    return marks


def _mark(key: str, value: Any) -> str:
    """The hash of one value. A fix has the same one as an alternative or under "Other versions".

    If two values should share a hash, an undo only keeps more than it needs to.
    """
    if key == "other_versions":
        key, _, value = value.partition(": ")
    elif key == "alternatives":
        key = "fix"
    elif key == "failed_approaches":
        value = value[0]  # what was tried, whatever came of it
    if key == "error":  # two traces of one error differ, and only the first is kept
        value = ""
    text = normalised(value) if isinstance(value, str) else value
    return short_hash(json.dumps([key, text], sort_keys=True))


def _next_severity(old: str, new: str, given: set[str]) -> str:
    """The severity once a raise from `old` to `new` is undone: the highest that was given since."""
    between = SEVERITIES[SEVERITIES.index(new) : SEVERITIES.index(old)]
    return next((each for each in between if _mark("severity", each) in given), old)


def _with_every_wording(entry: Entry, before: Entry, now: Entry) -> Entry:
    """The undone entry with none of its other wordings lost.

    If the undo has emptied a field, a text that was given later moves up from the alternatives or
    "Other versions". A text from `before` that cannot have its place back stays among those.
    """
    if before.fix and before.fix != entry.fix and before.fix in now.alternatives:
        entry = entry._replace(alternatives=distinct((*entry.alternatives, before.fix)))
    if now.fix and not entry.fix:
        later = [fix for fix in entry.alternatives if fix not in before.alternatives]
        entry = with_better_fix(entry, later[0]) if later else entry
    for version in now.other_versions:
        key, _, text = version.partition(": ")
        if key not in Entry._fields or key == "fix" or version in before.other_versions:
            continue
        others = tuple(each for each in entry.other_versions if each != version)
        if text == getattr(before, key) != getattr(entry, key):
            entry = entry._replace(other_versions=(*others, version))
        elif version in entry.other_versions and getattr(now, key) and not getattr(entry, key):
            entry = entry._replace(**{key: text}, other_versions=others)  # type: ignore[arg-type]
    return entry
