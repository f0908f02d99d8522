"""Entries that were merged into others.

A merged entry keeps its file, with `merged_into` as a pointer to the survivor. Readers follow the
pointer, so a change that reaches the merged entry late still counts.

The survivor's History lists a short hash of each item that it took from the other entry. An item
with no such hash came later, from a clone that had not heard of the merge, and is taken now. An
item that was taken once and then removed from the survivor stays removed.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from kb.model.entry import Entry
from kb.model.events import OCCURRENCES, Event, in_force, union
from kb.model.fields import LABELS, LISTS, PROSE, SCOPE_FLAGS
from kb.model.ids import digest, short_hash
from kb.model.lifecycle import reopened, with_history
from kb.model.merge import merged_with

_SINGLE = (*PROSE, *LABELS, "fix", "error", "outcome", "severity", "needs_review", *SCOPE_FLAGS)
_MAPPINGS = ("sections", "extra")


def links_of(entry: Entry) -> list[str]:
    """The entry's `merged_into`, which may be empty, and then the ids that were merged into it."""
    merges = (event for event in in_force(entry.history) if event.kind == "merged")
    return [entry.merged_into, *(event.details.get("from", "") for event in merges)]


def survivors(links: dict[str, list[str]]) -> dict[str, str]:
    """For each entry that was merged into another, the id of the entry that now stands for it.

    `links` has the `links_of` of each entry, by its id.
    """
    pointers = {id_: target for id_, (target, *_) in links.items() if target in links}
    # If two clones merged one entry into different ones, both hold its events. All three are one.
    merges = [(id_, taken) for id_ in links for taken in links[id_][1:]]
    for id_, taken in sorted(merges):
        if taken in pointers:
            one, other = follow_pointers(pointers, id_), follow_pointers(pointers, taken)
            pointers |= {one: other} if one != other else {}
    return {id_: follow_pointers(pointers, id_) for id_ in pointers}


def follow_pointers(pointers: dict[str, str], id_: str) -> str:
    """The id at the end of a chain of `merged_into` pointers. In a cycle, the smallest id."""
    path: dict[str, int] = {}
    while id_ in pointers:
        if id_ in path:
            return min(list(path)[path[id_] :])
        path[id_] = len(path)
        id_ = pointers[id_]
    return id_


def merge_details(merged: Entry) -> dict[str, str]:
    """The details of the `merged` event that says that all of this entry was taken."""
    return {"from": merged.id, "took": " ".join(mark for mark, *_ in _items(merged))}


def with_pointer(entry: Entry, merged: Entry) -> Entry:
    """The entry with whatever it lacks of one that was merged into it."""
    known = {event.id for event in entry.history}
    events = [event for event in merged.history if event.id not in known]
    records = (event for event in entry.history if event.details.get("from") == merged.id)
    taken = {mark for event in records for mark in event.details.get("took", "").split()}
    late = [item for item in _items(merged) if item[0] not in taken]
    if merged.group not in ("", entry.group) or merged.is_by_name_only > entry.is_by_name_only:
        late = []  # its text is for fewer readers than the entry has
    if not events and not late:
        return entry

    counted = {event.id for event in in_force(merged.history)}
    brought = [
        event._replace(details={**event.details, "via": merged.id})
        if event.id in counted
        else event
        for event in events
    ]
    grown = merged_with(entry, _entry_of(late, merged))
    if late:
        marks = " ".join(mark for mark, *_ in late)
        details = {"from": merged.id, "took": marks, "via": merged.id}
        time = max((event.time for event in merged.history), default="")
        brought.append(Event(time, digest(merged.id, marks), "absorbed", details=details))
    if any(key in (*PROSE, "fix") for _, key, _ in late):
        grown = grown._replace(needs_review=True)
    if merged.status == "active" and any(e.kind in (*OCCURRENCES, "baseline") for e in events):
        grown = reopened(grown)
    return with_history(grown, union(entry.history, brought))


def without_other_ids(entry: Entry) -> Entry:
    """The entry with no mention of other entries, so that it may leave the private store.

    An id is made from a title, so it would give that title away. The events of entries that were
    merged into this one become its own.
    """
    history = tuple(
        event._replace(details={k: v for k, v in event.details.items() if k != "via"})
        for event in in_force(entry.history)
        if event.kind not in ("merged", "absorbed", "undone")
    )
    return entry._replace(distinct_from=(), history=history)


def _items(entry: Entry) -> Iterator[tuple[str, str, Any]]:
    """(hash, key, value) for each thing that an entry says."""
    pairs = [(key, getattr(entry, key)) for key in _SINGLE if getattr(entry, key)]
    pairs += [(key, item) for key in LISTS for item in getattr(entry, key)]
    pairs += [(key, item) for key in _MAPPINGS for item in getattr(entry, key).items()]
    for key, value in pairs:
        yield short_hash(json.dumps([key, value])), key, value


def _entry_of(items: list[tuple[str, str, Any]], source: Entry) -> Entry:
    fields: dict[str, Any] = {"severity": "low"} | {k: v for _, k, v in items if k in _SINGLE}
    fields |= {key: tuple(v for _, k, v in items if k == key) for key in LISTS}
    fields |= {key: dict(v for _, k, v in items if k == key) for key in _MAPPINGS}
    fields["draft"] = source.draft
    return Entry(**fields, first_seen=source.first_seen, last_seen=source.last_seen)
