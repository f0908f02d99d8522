"""When two reports are one mistake, and how they merge without loss.

Only exact matches count, never a similarity score.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from kb.core.text import normalised
from kb.model.entry import DeadEnd, Entry
from kb.model.fields import LABELS, LISTS, PROSE
from kb.model.ids import short_hash

Item = TypeVar("Item")


def distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    """The items in their order, each once. They need not be hashable."""
    return tuple({repr(item): item for item in items}.values())


def other_version(key: str, text: object) -> str:
    """A line for "Other versions", which keeps a wording that was replaced: `rule: Pin it`."""
    return f"{key}: {text}"


def versions_of(entry: Entry, key: str) -> list[str]:
    """The entry's text for a key, followed by the other wordings of it that the entry keeps."""
    others = (text.partition(": ") for text in entry.other_versions)
    texts = [getattr(entry, key), *(text for name, _, text in others if name == key)]
    return list(filter(None, texts))


def same_wording(key: str, one: str, other: str) -> bool:
    """Whether two texts for a key say the same, so that keeping both would add nothing.

    Spacing and a final full stop do not matter, but `-d` is not `-D`, nor is `./x` the same as
    `/x`.
    """
    if key in ("title", "rule", "topic"):
        options = (re.findall(r"(?<!\w)-\w+", text) for text in (one, other))
        return normalised(one) == normalised(other) and next(options) == next(options)
    return _as_sentence(one) == _as_sentence(other)


def fix_mark(fix: str) -> str:
    """A short hash by which an event names a fix. It is equal for fixes of the `same_wording`."""
    return short_hash(" ".join(_as_sentence(fix)))


def outcomes_conflict(stored: Entry, reported: Entry) -> bool:
    """Whether one says that the approach works and the other that it does not."""
    outcome = stored.outcome or ("success" if stored.fix else "")
    return {outcome, reported.outcome} == {"success", "failure"}


def merged_with(entry: Entry, other: Entry) -> Entry:
    """`entry` with all that `other` adds. Where they differ, the wording of `entry` stands.

    The exception is a draft's rule, which is only a quotation and gives way to a real one.
    """
    if other.rule and (not entry.rule or (entry.draft and not other.draft)):
        entry = entry._replace(rule=other.rule, draft=other.draft)
    changes: dict[str, Any] = {key: getattr(entry, key) + getattr(other, key) for key in LISTS}
    changes |= {key: getattr(entry, key) or getattr(other, key) for key in LABELS}
    for key in (*PROSE, "topic", "error"):
        ours, theirs = getattr(entry, key), getattr(other, key)
        changes[key] = ours or theirs
        if ours and theirs and not same_wording(key, ours, theirs):
            changes["other_versions"] += (other_version(key, theirs),)
    for heading, text in other.sections.items():
        if entry.sections.get(heading, text) != text:
            changes["other_versions"] += (other_version(heading or "notes", text),)
    changes |= {key: distinct(changes[key]) for key in LISTS}
    merged = entry._replace(
        **changes,
        severity=min(entry, other, key=lambda either: either.rank).severity,
        needs_review=entry.needs_review or other.needs_review or outcomes_conflict(entry, other),
        standing=entry.standing or other.standing,
        project_only=entry.project_only or other.project_only,
        first_seen=earliest(entry.first_seen, other.first_seen),
        last_seen=max(entry.last_seen, other.last_seen),
        sections={**other.sections, **entry.sections},
        extra={**other.extra, **entry.extra},
    )
    return _with_fix_of(merged, other)


def earliest(*dates: str) -> str:
    """The earliest of some dates, ignoring empty ones."""
    return min(filter(None, dates), default="")


def with_better_fix(entry: Entry, fix: str) -> Entry:
    """The entry with `fix` as its fix, and its old fix kept as an alternative."""
    others = (text for text in (entry.fix, *entry.alternatives) if text and text != fix)
    return entry._replace(fix=fix, alternatives=distinct(others))


def with_dead_end(entry: Entry, tried: str, result: str = "") -> Entry:
    """The entry with one more failed approach, unless it already lists that one."""
    if not tried or any(known.tried == tried for known in entry.failed_approaches):
        return entry
    return entry._replace(failed_approaches=(*entry.failed_approaches, DeadEnd(tried, result)))


def key_value(kind: str, text: str) -> str:
    """A topic, title, rule or fingerprint in the form in which it is compared."""
    if kind == "error":
        return text
    return text.strip().casefold() if kind == "topic" else normalised(text) or text.strip()


def keys_of(entry: Entry, fingerprint: str) -> dict[str, str]:
    """The values by which a capture is matched to this entry, by kind, the strongest first."""
    texts = {"topic": entry.topic, "title": entry.name, "error": fingerprint, "rule": entry.advice}
    return {kind: key_value(kind, text) for kind, text in texts.items() if text}


def may_be_one(entry: Entry, other: Entry) -> bool:
    """Whether two entries with a title, topic, rule or error in common may be merged.

    They must have the same visibility and group, and neither may be marked as distinct from the
    other.
    """
    marked_distinct = entry.id in other.distinct_from or other.id in entry.distinct_from
    has_same_readers = (entry.visibility, entry.group) == (other.visibility, other.group)
    return has_same_readers and not marked_distinct


def are_namesakes(one: Entry, other: Entry) -> bool:
    """Whether two entries with one title are different lessons of two projects.

    "Deploy failed" in a shop and in a blog is one mistake only if they agree on something else, or
    if one of them says nothing else.
    """
    projects = {one.project.casefold(), other.project.casefold()} - {""}
    keys = ("topic", "rule", "error", *(() if one.rule and other.rule else ("cause", "fix")))
    ours, theirs = (
        {(key, key_value(key, text)) for key in keys for text in versions_of(entry, key)}
        for entry in (one, other)
    )
    return len(projects) == 2 and bool(ours and theirs) and ours.isdisjoint(theirs)


def id_seed(entry: Entry, key_line: str, project: str = "") -> str:
    """The `seed` for a new entry's id: all but its title that would keep two captures apart.

    The project counts only where no error or topic says which mistake the title stands for.
    """
    visibility = "" if entry.visibility == "team" else entry.visibility
    project = "" if key_line or entry.topic else project.casefold()
    return "\n".join((key_line, visibility, entry.group, project)).rstrip("\n")


def _as_sentence(text: str) -> list[str]:
    return (text[:1].lower() + re.sub(r"(?<=\w)[.!]$", "", text[1:])).split()


def _with_fix_of(entry: Entry, other: Entry) -> Entry:
    """The entry with the other's fix: as its fix, an alternative or, if it failed, a dead end."""
    if other.outcome == "failure":  # a failure never overwrites a working fix
        outcome = entry.outcome or ("" if entry.fix else "failure")
        return with_dead_end(entry._replace(outcome=outcome), other.fix, "reported as a failure")
    if other.outcome == "success" and entry.outcome in ("failure", "partial"):
        return with_better_fix(entry._replace(outcome="success"), other.fix or entry.fix)
    entry = entry._replace(outcome=entry.outcome or other.outcome, fix=entry.fix or other.fix)
    known = (entry.fix, *entry.alternatives)
    if other.fix and not any(same_wording("fix", other.fix, fix) for fix in known):
        return entry._replace(alternatives=(*entry.alternatives, other.fix))
    return entry


# Whom an entry is for


def audience_of(entry: Entry) -> dict[str, Any]:
    """The few facts about an entry that decide who gets it, for `Stores.is_for_here` to judge.

    They are plain JSON, because the catalog keeps them beside each guard and cue for hooks to read.
    """
    return {
        "id": entry.id,
        "group": entry.group,
        "project": entry.project,
        "project_only": entry.project_only,
        "tech": entry.tech,
    }


def are_kept_apart(one: Entry, other: Entry) -> bool:
    """Whether the two are from different projects, and one of them is for its own project only.

    Merging them would take a rule away from one of the projects.
    """
    projects = {one.project.casefold(), other.project.casefold()} - {""}
    return (one.project_only or other.project_only) and len(projects) == 2
