"""Lessons that an earlier kb imported under another id, because it drew another rule from them."""

from __future__ import annotations

from collections.abc import Iterable

from kb.exchange.headings import read_heading
from kb.model.entry import Entry
from kb.text import normalised


def earlier_readings(stored: Iterable[Entry], lessons: Iterable[Entry]) -> dict[str, str]:
    """For a lesson's id, that of the imported entry with the same title and words."""
    by_title: dict[str, list[Entry]] = {}
    for entry in stored:
        if entry.is_imported:
            by_title.setdefault(_title(entry), []).append(entry)
    found = {}
    for lesson in lessons:
        namesakes = by_title.get(_title(lesson), []) if by_title and _is_foreign(lesson) else []
        if same := next((each for each in namesakes if _is_same(each, lesson)), None):
            namesakes.remove(same)
            found[lesson.id] = same.id
    return found


def _is_foreign(lesson: Entry) -> bool:
    """Whether its id comes from its rule. kb's own records with different ids stay separate."""
    source = lesson.extra.get("imported")
    return not lesson.history and isinstance(source, dict) and source.get("from") != "kb"


def _title(entry: Entry) -> str:
    return normalised(read_heading(entry.title).title)


def _is_same(stored: Entry, lesson: Entry) -> bool:
    titles = set(normalised(stored.title).split())
    return _words(stored) - titles == _words(lesson) - titles


def _words(entry: Entry) -> set[str]:
    """Whichever parts they were filed under."""
    texts = (entry.what, entry.cause, entry.fix, entry.prevention, entry.error, entry.rule)
    return set(normalised(" ".join((*texts, *entry.sections.values()))).split())
