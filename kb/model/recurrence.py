"""When two reports are the same mistake. Only exact matches count, never a similarity score."""

from __future__ import annotations

from kb.model.entry import Entry
from kb.model.text import fold


def key_value(kind: str, text: str) -> str:
    """A topic, title, rule or fingerprint in the form in which it is compared."""
    if kind == "error":
        return text
    return text.strip().casefold() if kind == "topic" else fold(text) or text.strip()


def keys_of(entry: Entry, fingerprint: str) -> dict[str, str]:
    """What a capture is matched by, strongest first."""
    texts = {"topic": entry.topic, "title": entry.name, "error": fingerprint, "rule": entry.advice}
    return {kind: key_value(kind, text) for kind, text in texts.items() if text}


def may_be_one(entry: Entry, other: Entry) -> bool:
    """Whether two entries with a key in common may be treated as one."""
    marked_distinct = entry.id in other.distinct_from or other.id in entry.distinct_from
    return (entry.visibility, entry.group) == (
        other.visibility,
        other.group,
    ) and not marked_distinct


def id_seed(entry: Entry, key_line: str) -> str:
    """What sets an id apart, besides the title: all that would stop two captures being one."""
    visibility = "" if entry.visibility == "team" else entry.visibility
    return "\n".join((key_line, visibility, entry.group)).rstrip("\n")
