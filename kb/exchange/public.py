"""An entry as it may leave the team: the lesson, without who met it, where, or what they said."""

from __future__ import annotations

from kb.model.entry import Entry
from kb.model.fields import FIELDS


def for_the_public(entry: Entry) -> Entry:
    return Entry(
        **{key: getattr(entry, key) for key, field in FIELDS.items() if field.is_published},
        archive_reason=_bare_reason(entry),
        sections={name: text for name, text in entry.sections.items() if name != "History"},
    )


def _bare_reason(entry: Entry) -> str:
    """Only the word that changes what kb does. The rest is somebody's context."""
    if entry.is_withdrawn:
        return "wrong"
    return "fixed" if entry.archive_reason.lower().startswith("fixed") else ""
