"""Finds the indexed term that a misspelt word was meant to be.

RapidFuzz would add a fifth to the start-up time of preflight, and one slip is easy to test for.
"""

from __future__ import annotations

from collections.abc import Iterable

from kb.search.vocabulary import term_of

SHORTEST = 5  # shorter words are too often one letter away from another word
_SHORTEST_WITH_WRONG_LETTER = 8
_ENDINGS = ("", "e", "s", "es", "ed", "ing", "ion", "ions", "ation", "ment")


def intended_terms(word: str, terms: Iterable[str]) -> list[str]:
    """Those of `terms` that have a form one slip away from `word`."""
    letters = set(word)
    return sorted(
        term
        for term in terms
        if max(4, len(word) - 6) <= len(term) <= len(word) + 1
        and len(set(term) - letters) <= 1
        and any(_is_slip(word, term + end) and term_of(term + end) == term for end in _ENDINGS)
    )


def _is_slip(typed: str, meant: str) -> bool:
    """One letter missing, extra or wrong, or two letters swapped."""
    if abs(len(typed) - len(meant)) > 1 or typed == meant:
        return False
    same = 0
    while typed[same : same + 1] == meant[same : same + 1]:
        same += 1
    got, wanted = typed[same:], meant[same:]
    if len(typed) != len(meant):
        # A letter more or less at the end is usually another word: plan, plant.
        return bool(got and wanted) and (got[1:] == wanted or got == wanted[1:])
    swapped = got[:2] == wanted[1::-1] and got[2:] == wanted[2:]
    return swapped or (got[1:] == wanted[1:] and len(typed) >= _SHORTEST_WITH_WRONG_LETTER)
