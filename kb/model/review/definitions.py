"""Which names a change to the code stopped defining, and what it calls them now.

This reads lines of any language without parsing them. It goes by definitions because the last use
of a library's function can go, and leave every lesson about that function true.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kb.model.review.reliance import NAME, mentions

Lines = Sequence[str]

_KEYWORDS = (
    "def|defp|defmodule|class|function|func|fun|fn|sub|interface|type|struct|enum|trait|record|object"
    "|protocol|module|const|let|var|val|static|define|macro_rules!|(?i:table|view|procedure)"
)
# In each, @ stands for the name.
_DECLARATIONS = (
    rf"^[^\"'#/]*?#?\b(?:{_KEYWORDS})\*?\s+(?:\([^()]*\)\s*|self\.|mut |(?i:if not exists) )?@",
    r"^(?:export\s+)?@\s*(?::|\??=(?!=))",  # a constant, a variable, a make target
    r"^\s*(?:[\w<>\[\],.*&:?]+[\s*&]+|\w+::)*@\s*\([^()]*\)[\w\s:<>\[\],.|]*\{",  # a method
    r"^\s*(?:public|private|protected|internal)\s[^=(]*\s@\s*[(={;]",
    r"^\w[\w\s*&:<>]*[\s*&]@\([^()]*\)\s*$",  # a C function, with its brace on the next line
)
# A field, a key, or a name that exists only as text, such as an option or a variable of the shell.
_SETTINGS = (
    r"^\s*(?:self\.|this\.|- )?@(?:\??:\s|:$| = )",
    r"[\"']-{0,2}@[\"']",
    r"(?:env\.|\$\{?)@",
)
_LONGEST_LINE = 500  # a longer one is generated
_LONGEST_HUNK = 400
_LEAST_KEPT = 0.75  # of the words around a name, for another in its place to be the same thing


class Loss(NamedTuple):
    """What became of a name. `was_declared` is false for one that was only a key or a text."""

    new: str  # "" if it was removed
    was_declared: bool


class Patch:
    """One change to the code, as the removed and the added lines of each place."""

    def __init__(self, hunks: Iterable[tuple[Lines, Lines]]) -> None:
        self._hunks = [(_short(removed), _short(added)) for removed, added in hunks]

    @cached_property
    def _removed_names(self) -> set[str]:
        """Every word of the removed lines."""
        text = "\n".join(line for removed, _ in self._hunks for line in removed)
        return {*re.findall(NAME, text), *re.findall(r"\w+", text)}

    def loss_of(self, name: str) -> Loss | None:
        """What became of a name, or None if this change removed no definition of it."""
        if name not in self._removed_names:
            return None
        removed = [line for lines, _ in self._hunks for line in lines if name in line]
        was_declared = _defines(removed, name, _DECLARATIONS)
        if not (was_declared or _defines(removed, name, _SETTINGS)):
            return None
        successors = {new for hunk in self._hunks for new in _in_its_place(name, *hunk)}
        added = [line for _, lines in self._hunks for line in lines]
        forms = _DECLARATIONS if was_declared else _SETTINGS
        # If callers moved to something that was there already, nothing was renamed.
        new = [new for new in successors if new != name and _defines(added, new, forms)]
        return Loss(new[0] if len(new) == 1 else "", was_declared)


def _short(lines: Lines) -> Lines:
    return [line for line in lines if len(line) <= _LONGEST_LINE and line.strip()]


def _defines(lines: Lines, name: str, forms: Iterable[str]) -> bool:
    pattern = "|".join(forms).replace("@", rf"\b{re.escape(name)}(?![\w-])")
    return any(re.search(pattern, line) for line in lines if name in line)


def _in_its_place(name: str, removed: Lines, added: Lines) -> Iterator[str]:
    """The words that stand where the name stood, among lines that are mostly as they were."""
    if len(removed) > _LONGEST_HUNK or not any(name in line for line in removed):
        return
    old_words, new_words = (set(re.findall(NAME, " ".join(lines))) for lines in (removed, added))
    old_words.discard(name)
    is_alike = len(old_words & new_words) >= _LEAST_KEPT * len(old_words)
    if not (is_alike or len(removed) == len(added) == 1):
        return
    for at, old in enumerate(removed):
        before, is_there, after = old.partition(name)
        for place, line in enumerate(added[:_LONGEST_HUNK] if is_there else ()):
            if word := line.startswith(before) and re.match(NAME, line[len(before) :]):
                # A definition that keeps its place may change its parameters too.
                is_in_place = (place, len(added)) == (at, len(removed))
                is_redefined = is_in_place and _defines([old], name, _DECLARATIONS)
                if is_redefined or (line == before + word[0] + after and mentions(old, name)):
                    yield word[0]
