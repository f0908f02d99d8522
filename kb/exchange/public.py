"""An entry as it may leave the team: the lesson, without who met it, where, or what they said."""

from __future__ import annotations

from kb.model.entry import Entry

# What is named here is published, so that a key added later stays in until someone decides.
_PUBLISHED = (
    *("id", "title", "rule", "severity", "category", "tags", "topic", "when", "outcome"),
    *("tech", "domain", "service", "service_kind", "depends_on", "visibility", "guards"),
    *("what", "cause", "fix", "alternatives", "failed_approaches", "prevention", "error"),
    *("applies", "example_tasks", "files", "commands", "code", "standing", "project_only"),
    *("status", "needs_review", "xN", "confidence", "importance", "first_seen", "last_seen"),
)


def for_the_public(entry: Entry) -> Entry:
    return Entry(
        **{key: getattr(entry, key) for key in _PUBLISHED},
        archive_reason=_bare_reason(entry),
        sections={name: text for name, text in entry.sections.items() if name != "History"},
    )


def _bare_reason(entry: Entry) -> str:
    """Only the word that changes what kb does. The rest is somebody's context."""
    if entry.is_withdrawn:
        return "wrong"
    return "fixed" if entry.archive_reason.lower().startswith("fixed") else ""
