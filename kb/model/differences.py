"""How an entry changed, in a reviewer's words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kb.core.guards import action_of, describe
from kb.core.text import one_line
from kb.model.entry import Entry
from kb.model.fields import changed_fields

# What a reviewer should read first comes first.
HEADINGS = {
    "unreadable": "Files that kb cannot read",
    "new": "New rules",
    "rule": "Changed rules",
    "guard": "Guards",
    "severity": "Severity",
    "status": "Archives and other status changes",
    "deleted": "Deleted",
    "merged": "Merged",
    "count": "Counts",
    "detail": "Details",
}
_TOLD_APART = (
    *("rule", "guards", "severity", "status", "archive_reason", "merged_into", "xN"),
    *("confidence", "history", "importance", "first_seen", "last_seen"),
)


class Difference(NamedTuple):
    kind: str
    id: str
    title: str
    message: str


def differences(before: Entry | None, after: Entry | None) -> list[Difference]:
    entry = after or before
    if entry is None:
        return []
    return [Difference(kind, entry.id, entry.name, text) for kind, text in _changes(before, after)]


def _changes(before: Entry | None, after: Entry | None) -> Iterator[tuple[str, str]]:
    old, new = _guards(before), _guards(after)
    yield from (("guard", f"adds a guard: {guard}") for guard in new if guard not in old)
    yield from (("guard", f"removes a guard: {guard}") for guard in old if guard not in new)
    if after is None:
        yield "deleted", "deleted, or no longer readable"
        return
    if before is None:
        status = "" if after.status == "active" else f", {after.status}"
        status += ", draft" if after.draft else ""
        yield "new", f"{one_line(after.advice)} ({after.severity}, x{after.xN}{status})"
        return
    if before.advice != after.advice:
        yield "rule", f'"{one_line(before.advice)}" becomes "{one_line(after.advice)}"'
    if before.severity != after.severity:
        yield "severity", f"{before.severity} → {after.severity}"
    if (before.status, before.archive_reason) != (after.status, after.archive_reason):
        reason = f" ({after.archive_reason})" if after.archive_reason else ""
        yield "status", f"{before.status} → {after.status}{reason}"
    if before.merged_into != after.merged_into:
        yield (
            "merged",
            f"merged into {after.merged_into}" if after.merged_into else "split off again",
        )
    figures = [f"x{before.xN} → x{after.xN}"] if before.xN != after.xN else []
    if before.confidence != after.confidence:
        figures.append(f"confidence {before.confidence:g} → {after.confidence:g}")
    if figures:
        yield "count", ", ".join(figures)
    if others := [key for key in changed_fields(before, after) if key not in _TOLD_APART]:
        yield "detail", f"changes to {', '.join(others)}"


def _guards(entry: Entry | None) -> list[str]:
    """With their actions, which a change of severity can alter by itself."""
    if entry is None:
        return []
    return [f"{action_of(guard, entry.severity)} on {describe(guard)}" for guard in entry.guards]
