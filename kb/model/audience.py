"""Whom an entry is for: the few facts, kept beside each guard and cue, that decide who gets it."""

from typing import Any

from kb.model.entry import Entry


def audience_of(entry: Entry) -> dict[str, Any]:
    """Plain JSON, because hooks read it from the catalog. `Stores.is_for_here` judges it."""
    return {
        "id": entry.id,
        "group": entry.group,
        "project": entry.project,
        "project_only": entry.project_only,
        "tech": entry.tech,
    }


def are_kept_apart(one: Entry, other: Entry) -> bool:
    """Whether one is kept to a project that the other is not from. Merging would lose a rule."""
    projects = {one.project.casefold(), other.project.casefold()} - {""}
    return (one.project_only or other.project_only) and len(projects) == 2
