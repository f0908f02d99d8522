"""How much a word of an error message says."""

from __future__ import annotations

from functools import cache, lru_cache

from kb.diagnose.tables.names import WELL_KNOWN
from kb.diagnose.tables.vocabulary import VOCABULARY
from kb.diagnose.tables.words import FILLERS, GENERIC, SYNONYMS, TROUBLE, VALUE_TYPES

GENERIC_WEIGHT = 0.25
TYPE_WEIGHT = 0.4
UNKNOWN_WEIGHT = 0.6  # it may be a rare word, or a name that nothing gave away
_ENDINGS = (("ies", "y"), ("ied", "y"), ("ing", ""), ("ed", ""), ("es", ""), ("s", ""))


def stem(word: str) -> str:
    """Reduce a lower-case word to a form that its inflections and synonyms share."""
    word = SYNONYMS.get(word, word)
    if word.endswith(("s", "d", "g")) and not word.endswith("ss"):
        for ending, replacement in _ENDINGS:
            if word.endswith(ending) and len(word) - len(ending) >= 3:
                word = word.removesuffix(ending) + replacement
                break
    if len(word) > 3 and word[-1] == word[-2]:
        word = word[:-1]
    return word.removesuffix("e") if len(word) > 3 else word


def is_common(word: str) -> bool:
    """Whether a lower-case word belongs to the language of errors, and so is nobody's name."""
    return word in FILLERS or all(stem(part) in _weights() for part in word.split("-") if part)


@lru_cache(maxsize=8192)
def weight(word_stem: str) -> float:
    if word_stem in _weights():
        return _weights()[word_stem]
    if word_stem.strip("-").count("-") > 1:  # a phrase, as in "externally-managed-environment"
        return 1.5
    return 1.0 if "-" in word_stem or not word_stem.isascii() else UNKNOWN_WEIGHT


def substance(stems: tuple[str, ...]) -> float:
    """How much these words say beyond "it failed", in telling words."""
    return sum(w for w in map(weight, set(stems)) if w > GENERIC_WEIGHT)


@cache
def _weights() -> dict[str, float]:
    telling = dict.fromkeys(map(stem, (*VOCABULARY.split(), *TROUBLE, *WELL_KNOWN)), 1.0)
    telling |= dict.fromkeys(map(stem, VALUE_TYPES), TYPE_WEIGHT)
    return telling | dict.fromkeys(map(stem, GENERIC), GENERIC_WEIGHT)
