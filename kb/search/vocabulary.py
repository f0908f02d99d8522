"""What kb knows about words before it has seen a store: the tables in templates/words/."""

from __future__ import annotations

import zlib
from functools import cache

from kb.resources import read_template
from kb.search.stem import stem


@cache
def aliases() -> dict[str, str]:
    """The term for each other spelling; a spelling in two words is keyed "first second"."""
    table = {}
    for first, *others in _rows("aliases.txt"):
        for other in others:
            table[" ".join(map(stem, other.split("_")))] = stem(first)
    return table


def term_of(word: str) -> str:
    """The form under which a lower-case word is indexed."""
    base = stem(word)
    return aliases().get(base, base)


@cache
def stop_words() -> frozenset[str]:
    """Words that say nothing, as written: stemming would confuse "is" or "us" with real terms."""
    return frozenset(word for weight, word in _weighted_words() if not weight)


@cache
def common_terms() -> dict[str, float]:
    """The weight, below 1, of each term that developers use whatever the subject."""
    return {term_of(word): weight for weight, word in reversed(_weighted_words()) if weight}


@cache
def related_terms() -> dict[str, list[str]]:
    """For a term of a task, the terms that an entry may use for the same thing."""
    table: dict[str, list[str]] = {}
    for row in _rows("related.txt"):
        sources = targets = [term_of(word) for word in row]
        if ">" in row:
            sources, targets = sources[: row.index(">")], targets[row.index(">") + 1 :]
        for source in sources:
            table.setdefault(source, []).extend(term for term in targets if term != source)
    return table


@cache
def abbreviations() -> dict[str, str]:
    """The full word for each short one, and for its plural."""
    return {
        short + plural: full + plural
        for full, *others in _sections("aliases.txt")["abbreviations"]
        for short in others
        if len(short) < len(full)
        for plural in ("", "s")
    }


@cache
def harmless_openings() -> tuple[str, ...]:
    rows = _sections("harmless.txt")["openings"]
    return tuple(f"{opening.replace('_', ' ')} " for row in rows for opening in row)


@cache
def harmless_subjects() -> frozenset[str]:
    return frozenset(term_of(word) for row in _sections("harmless.txt")["subjects"] for word in row)


def routine_tasks() -> list[str]:
    return [" ".join(row) for row in _rows("routine.txt")]


@cache
def checksum() -> int:
    """Changes when the tables that decide what is indexed do, so that indexes are rebuilt."""
    return zlib.crc32((_text("aliases.txt") + _text("common.txt")).encode())


def _weighted_words() -> list[tuple[float, str]]:
    sections = _sections("common.txt").items()
    return [(float(weight), word) for weight, rows in sections for row in rows for word in row]


def _rows(name: str) -> list[list[str]]:
    return [row for rows in _sections(name).values() for row in rows]


@cache
def _sections(name: str) -> dict[str, list[list[str]]]:
    """The lines under each [heading], as words."""
    rows: list[list[str]] = []
    sections = {"": rows}
    for line in _text(name).splitlines():
        if line.startswith("["):
            rows = sections.setdefault(line.strip("[] "), [])
        elif line.strip() and not line.startswith("#"):
            rows.append(line.split())
    return sections


@cache
def _text(name: str) -> str:
    return read_template("words", name)
