"""What makes a mistake impossible: a file, or a test or lint rule in one, as `PATH::NAME`.

kb never runs it. It only reads the file's text, so the rules here hold for any language.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from kb.core.errors import InvalidData
from kb.core.globs import segments
from kb.core.text import one_line
from kb.model.values import to_items

_HINT = "Give PATH or PATH::NAME, from the repository's root. Prose goes in `prevention`."
_COMMENT = r"\s*(?:#+\s|#def |//|/\*|\*\s|--\s|<!--)"
# What stands before a name on its line, after it, or among the attributes above it.
_OFF_BEFORE = (
    r"\b(?:x(?:it|test|describe)|(?:it|test|describe)\.(?:skip|todo))\("
    r"|^\s*(?:extend-)?(?:ignore|disable)\s*="
)
_OFF_AFTER = r"""["']?\s*:\s*\[?\s*["']?off\b"""
_OFF_ABOVE = r"\s*(?:@(?:[\w.]+\.)?(?:skip|xfail|Disabled|Ignore)\b|#\[ignore\b)"
_MOST_ATTRIBUTES = 20


class Prevention(NamedTuple):
    """A file in the repository, or a test or lint rule in it, that stops a mistake."""

    path: str
    names: tuple[str, ...]  # such as a class and a test in it; none if the file itself is meant

    @classmethod
    def of(cls, reference: str) -> Prevention:
        """Parse a reference such as `tests/test_pay.py::test_refund`.

        Raises InvalidData for one that can name nothing in a repository.
        """
        path, *names = (part.strip() for part in reference.split("::"))
        parts = segments(path)
        is_outside = ".." in parts or re.match(r"[/\\~]|\w+:", path)
        is_prose = " " in path and not names and not re.search(r"\S\.\w{1,8}$", path)
        if not parts or is_outside or is_prose or not all(names) or not reference.isprintable():
            raise InvalidData(f"{one_line(reference, 80)!r} names no test, rule or file.", _HINT)
        # pytest prints a test's parameters after its name, as in test_pay[eur].
        return cls("/".join(parts), tuple(re.sub(r"^(\w+)\[.*\]$", r"\1", n) for n in names))

    def lapse_in(self, text: str) -> str:
        """Why the file's text does not hold this prevention, or "" if it does."""
        for name in self.names:
            places = _places(name, text)
            if (first := next(places, None)) is None:
                return f"{self.path} does not have `{name}`"
            if _is_off(text, *first) and all(_is_off(text, *place) for place in places):
                return f"`{name}` is skipped, switched off or commented out in {self.path}"
        return ""


def to_references(value: object) -> tuple[str, ...]:
    """A written value as the list for an entry's `prevented_by`. Raises InvalidData."""
    references = []
    for item in to_items(value):
        if not isinstance(item, str):
            raise InvalidData("Expected a path.", _HINT)
        Prevention.of(item)
        references.append(item)
    return tuple(dict.fromkeys(references))


def _places(name: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the name stands whole: `no-console` is not in `no-console-log`."""
    start = -1
    while (start := text.find(name, start + 1)) >= 0:
        end = start + len(name)
        edges = (text[max(start - 1, 0) : start] + name[0], name[-1] + text[end : end + 1])
        if not any(re.fullmatch(r"\w\w|\w-|-\w", edge) for edge in edges):
            yield start, end


def _is_off(text: str, start: int, end: int) -> bool:
    """Whether the name at this place is commented out, skipped or switched off."""
    *above, before = text[max(start - 2000, 0) : start].split("\n")[-_MOST_ATTRIBUTES:]
    attributes = takewhile(lambda line: line.lstrip().startswith(("@", "#[")), reversed(above))
    return bool(
        re.match(_COMMENT, before)
        or re.search(_OFF_BEFORE, before)
        or re.match(_OFF_AFTER, text[end : end + 40])
        or any(re.match(_OFF_ABOVE, line) for line in attributes)
    )
