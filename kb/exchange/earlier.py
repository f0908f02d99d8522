"""Recognising the lessons that an earlier kb imported, so that they are not added again.

Those entries have no `source`, and other ids, so only their words tell where they came from.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kb.core.text import normalised
from kb.exchange.headings import without_mark
from kb.exchange.labels import labelled_parts
from kb.exchange.outline import lines_of, without_bullet
from kb.model.entry import Entry


class _Wording(NamedTuple):
    """The words of an entry, for telling whether two imports read the same text."""

    id: str
    words: set[str]  # the author's, without headings and labels
    ending: str  # the last few of those, in order
    all_text: str  # with the title, the rule and the headings
    all_words: set[str]

    def is_within(self, other: _Wording) -> bool:
        return self.words <= other.all_words and self.ending in other.all_text


def earlier_readings(stored: Iterable[Entry], lessons: Iterable[Entry]) -> dict[str, str]:
    """The lessons that are in the store already, as a map from their ids to stored ids.

    Before entries had a source, kb split and worded lessons otherwise, and so gave them other ids.
    A lesson counts as stored if all its words are in such entries: it may be one of them, a bullet
    of one, or a section that was split into several.
    """
    by_format: dict[str, list[_Wording]] = {}
    for entry in stored:
        if not entry.source and (format := _format_of(entry)):
            by_format.setdefault(format, []).append(_wording(entry))
    found = {}
    for lesson in lessons:
        if earlier := by_format.get(_format_of(lesson)):
            new = _wording(lesson)
            alike = [old for old in earlier if new.is_within(old) or old.is_within(new)]
            if alike and not new.words.difference(*(old.all_words for old in alike)):
                found[lesson.id] = alike[0].id
    return found


def _format_of(entry: Entry) -> str:
    """The format that an entry was imported from, or "" if it was not.

    It is also "" for kb's own records, whose ids do not depend on how they are read.
    """
    imported = entry.extra.get("imported")
    format = str(imported.get("from", "")) if isinstance(imported, dict) else ""
    return "" if format == "kb" else "lessons" if format.startswith("lessons") else format


def _wording(entry: Entry) -> _Wording:
    told = [entry.what, entry.cause, entry.fix, entry.prevention, *entry.sections.values()]
    is_composed = entry.draft or (entry.fix and " → " in entry.rule)  # it repeats the rest
    own = told if is_composed and any(told) else [entry.rule, *told]
    title = "" if entry.draft else entry.title  # two problems may have one fix
    texts = list(filter(None, map(_bare_words, (title, *own)))) or [""]
    words, ending = " ".join(texts).split(), " ".join(texts[-1].split()[-3:])
    others = [entry.title, entry.rule, entry.error, entry.first_seen, entry.extra["imported"]]
    others += [*entry.sections, *entry.failed_approaches, *entry.alternatives, *entry.files]
    text = normalised(" ".join(map(str, (*others, *told, *entry.tags, *words))))
    return _Wording(entry.id, set(words), ending, text, set(text.split()))


def _bare_words(text: str) -> str:
    lines = (
        line._replace(text=without_mark(without_bullet([line])[0].text)[1])
        for line in lines_of(text)
    )
    return normalised(" ".join(part.text for part in labelled_parts(lines)))
