"""Match a message against the table of known errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from kb.diagnose.tables.conditions import CONDITIONS

ANYWHERE, STACK, LOOSE = "anywhere", "stack", "loose"
OWN_SLOT, SUBJECT_SLOT, KNOWN_SLOT, LIBRARY_SLOT = _SLOTS = ("_", "{}", "{?}", "{lib}")
GAP, START = "...", "^"

Slots = dict[int, str]  # the position of a word, and the slot that it filled
IsGrammar = Callable[[int], bool]  # of the word at a position


class Condition(NamedTuple):
    name: str = ""
    category: str = ""
    reach: str = LOOSE

    @property
    def sub_category(self) -> str:
        return self.name.partition("/")[0]


class _Phrase(NamedTuple):
    order: int
    parts: list[str]
    condition: Condition


def condition_named(name: str) -> Condition:
    return _table()[0].get(name, Condition())


def find_condition(words: Sequence[str], is_grammar: IsGrammar) -> tuple[Condition, Slots]:
    """The first condition with a phrase in these lower-case words, or an empty one.

    `is_grammar` tells the words that are part of the sentence, and so name no subject.
    """
    by_word = _table()[1]
    for phrase in sorted(p for word in set(words) for p in by_word.get(word, ())):
        anchored = phrase.parts[0] == START
        parts = phrase.parts[anchored:]
        for start, word in enumerate(words[: 1 if anchored else None]):
            if word == parts[0] or parts[0] in _SLOTS:
                slots = _match(parts, words, start)
                if slots is not None and not _is_strained(slots, start, len(parts), is_grammar):
                    return phrase.condition, slots
    return Condition(), {}


def _is_strained(slots: Slots, start: int, length: int, is_grammar: IsGrammar) -> bool:
    """Whether an everyday word was taken for a subject, or for a name at the phrase's edge."""
    edges = (start, start + length - 1)
    return any(is_grammar(at) for at in slots if slots[at] == SUBJECT_SLOT or at in edges)


def _match(parts: Sequence[str], words: Sequence[str], start: int) -> Slots | None:
    slots: Slots = {}
    for at, part in enumerate(parts, start):
        if part == GAP:
            rest = parts[at - start + 1 :]
            if not rest:
                return slots | dict.fromkeys(range(at, len(words)), OWN_SLOT)
            tries = (_match(rest, words, i) for i in range(at, len(words)) if words[i] == rest[0])
            found = next((found for found in tries if found is not None), None)
            return None if found is None else slots | found
        if at >= len(words) or (part not in _SLOTS and part != words[at]):
            return None
        if part in _SLOTS:
            slots[at] = part
    return slots


@cache
def _table() -> tuple[dict[str, Condition], dict[str, list[_Phrase]]]:
    """The conditions by name, and each phrase under its longest word."""
    by_name: dict[str, Condition] = {}
    by_word: dict[str, list[_Phrase]] = {}
    condition, order = Condition(), 0
    for line in filter(None, CONDITIONS.splitlines()):
        if not line.startswith(" "):
            condition = Condition(*line.split())
            by_name[condition.name] = condition
            continue
        for phrase in line.split("|"):
            order += 1
            parts = phrase.split()
            anchor = max((part for part in parts if part not in _SLOTS and part != GAP), key=len)
            by_word.setdefault(anchor, []).append(_Phrase(order, parts, condition))
    return by_name, by_word
