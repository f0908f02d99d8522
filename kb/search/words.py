"""Text to terms, the same way for entries and for tasks."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kb.search.vocabulary import aliases, common_terms, stop_words, term_of

# A word, with the signs of C++ and C#. Patterns for other scripts are compiled on demand.
_WORD = re.compile(r"[^\W_]+(?:(?<=\b[cCfFgG])(?:\+\+|#))?")
_HUMP = re.compile(r"[A-Z]{2,}s?(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[A-Z][0-9]*")
_ACCENT = "[\u0300-\u036f]"
_KANA = "\u30a1-\u30ff"
_HIRAGANA = "\u3041-\u309f"
_UNSPACED = "\u0e00-\u0e7f\u3400-\u9fff\uac00-\ud7af"  # Thai, Chinese characters, Korean
_LONGEST_WORD = 40  # anything longer is a hash or a blob


class Word(NamedTuple):
    """A word as it was written, and its term."""

    text: str
    term: str


def words(text: str) -> list[Word]:
    """The words that say something, in order. An identifier gives its parts, then itself."""
    if not text.isascii():
        text = _space_out(text)
    found: list[Word] = []
    phrases, stop = aliases(), stop_words()
    previous = Word("", "")
    for token in _WORD.findall(text):
        if len(token) > _LONGEST_WORD:
            continue
        for word in _split(token):
            if joined := phrases.get(f"{previous.term} {word.term}"):
                if found and found[-1] is previous:
                    found.pop()
                word = Word(f"{previous.text} {word.text}", joined)
            if word.text not in stop:
                found.append(word)
            previous = word
    return found


def terms(text: str) -> list[str]:
    return [word.term for word in words(text)]


def phrase(text: str) -> str:
    """The text as terms between spaces, small words included, to find one phrase in another."""
    tokens = _WORD.findall(text if text.isascii() else _space_out(text))
    return f" {' '.join(term_of(token.casefold()) for token in tokens)} "


def prior(term: str) -> float:
    """How much a term says about a task, from 0 to 1, whatever a store holds."""
    if term.isdigit():
        return 0.1 if len(term) < 3 else 0.4
    if len(term) == 1:
        return 0.2
    if len(term) == 2 and term > "\u0e00":
        return 0.55  # a pair of characters, which may straddle two words
    return common_terms().get(term, 1.0)


@lru_cache(maxsize=50_000)
def _split(token: str) -> tuple[Word, ...]:
    whole = token.casefold()
    word = Word(whole, term_of(whole))
    if token[1:] == whole[1:] or not token.isascii() or word.term in _names():
        return (word,)
    parts = [part.lower() for part in _HUMP.findall(token)]
    if len(parts) < 2 or min(map(len, parts)) < 2:  # iOS and gRPC are not two words
        return (word,)
    return (*(Word(part, term_of(part)) for part in parts), word)


@lru_cache(maxsize=1)
def _names() -> frozenset[str]:
    """Products whose capitals do not mark words."""
    brands = "github gitlab javascript typescript mysql graphql macos youtube linkedin paypal"
    return frozenset((*map(term_of, brands.split()), *aliases().values()))


def _space_out(text: str) -> str:
    """Drop accents, and put spaces into scripts that are written without them."""
    text = unicodedata.normalize("NFC", re.sub(_ACCENT, "", unicodedata.normalize("NFKD", text)))
    if not any(char >= "\u0e00" and char.isalpha() for char in text):
        return text
    runs = f"([{_UNSPACED}]+)|([{_KANA}]+)|([{_HIRAGANA}]+)"
    return re.sub(runs, lambda run: f" {' '.join(_pieces(run))} ", text)


def _pieces(run: re.Match[str]) -> Iterator[str]:
    """Katakana spells whole words and short hiragana is grammar; the rest is cut into pairs."""
    text = run[0]
    if run[2]:
        yield text.rstrip("ー")
    elif run[1] or len(text) > 6:
        yield from (text[i : i + 2] for i in range(max(1, len(text) - 1)))
