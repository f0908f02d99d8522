"""Turning text into terms, the same way for entries and for tasks.

A term is the form under which a word is indexed: "Deploying" and "deploys" both give "deploy". What
kb knows about words before it has seen a store is in the tables of templates/words/.
"""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import snowballstemmer

from kb.core.files import read_template

# A word, with the signs of C++ and C#. Patterns for other scripts are compiled on demand.
_WORD = re.compile(r"[^\W_]+(?:(?<=\b[cCfFgG])(?:\+\+|#))?")
_HUMP = re.compile(r"[A-Z]{2,}s?(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[A-Z][0-9]*")
_ACCENT = "[\u0300-\u036f]"
_KANA = "\u30a1-\u30ff"
_HIRAGANA = "\u3041-\u309f"
_UNSPACED = "\u0e00-\u0e7f\u3400-\u9fff\uac00-\ud7af"  # Thai, Chinese characters, Korean
_LONGEST_WORD = 40  # anything longer is a hash or a blob
_BRITISH_ISE = re.compile(r"(?<=\w{4})is(?=(?:e|es|ed|er|ers|ing|ation|ations)$)")
# With PyStemmer installed this is Snowball in C. In Python it adds 60 ms to every read.
_STEMMER = snowballstemmer.stemmer("english")

SHORTEST_TYPO = 5  # shorter words are too often one letter away from another word
_SHORTEST_WITH_WRONG_LETTER = 8
# What the stemmer takes off most often. A term and one of these make a word that may be meant.
_ENDINGS = (
    "", "e", "s", "es", "ed", "ing", "y", "er", "or", "al", "ion", "ions", "ate", "ation",
    "ication", "ize", "ization", "ment", "ent", "ence", "ency", "ance", "ity",
    "ive", "able", "ability",
)  # fmt: skip


class Word(NamedTuple):
    """A word as it was written, and its term."""

    text: str
    term: str


def words(text: str) -> list[Word]:
    """The words that say something, in order. An identifier gives its parts, then itself."""
    if not text.isascii():
        text = _space_out(text)
    found: list[Word] = []
    phrases, endings, stop = aliases(), _phrase_endings(), stop_words()
    previous = Word("", "")
    for token in _WORD.findall(text):
        if len(token) > _LONGEST_WORD:
            continue
        for word in _split(token):
            if word.term in endings and (joined := phrases.get(f"{previous.term} {word.term}")):
                if found and found[-1] is previous:
                    found.pop()
                word = Word(f"{previous.text} {word.text}", joined)
            if word.text not in stop:
                found.append(word)
            previous = word
    return found


def terms(text: str) -> list[str]:
    """The terms of a text's words, in order and with repeats."""
    return [word.term for word in words(text)]


def phrase(text: str) -> str:
    """The text as terms between spaces, small words included, to find one phrase in another."""
    tokens = _WORD.findall(text if text.isascii() else _space_out(text))
    return f" {' '.join(term_of(token.casefold()) for token in tokens)} "


@lru_cache(maxsize=50_000)
def prior(term: str) -> float:
    """How much a term says about a task, from 0 to 1, whatever a store holds."""
    if term.isdigit():
        return 0.1 if len(term) < 3 else 0.4
    if len(term) == 1:
        return 0.2
    if len(term) == 2 and term > "\u0e00":
        return 0.55  # a pair of characters, which may straddle two words
    # Two letters may be a name, such as "ci", or a small word of another language, such as "le".
    return common_terms().get(term, 0.7 if len(term) == 2 and term.isalpha() else 1.0)


def term_of(word: str) -> str:
    """The form under which a lower-case word is indexed."""
    base = _stem(word)
    return aliases().get(base, base)


def intended_terms(typed: str, known_terms: Iterable[str]) -> list[str]:
    """The known terms that a misspelt word may have meant: those with a form one slip away."""
    letters = set(typed)
    meant = []
    for term in known_terms:
        root = term.removesuffix("i")  # the stemmer spells "query" as "queri"
        if not 4 <= len(term) <= len(typed) + 1 or len(set(root) - letters) > 1:
            continue
        forms = [root + "y", *(term + ending for ending in _ENDINGS)]
        if any(_is_slip(typed, form) and term_of(form) == term for form in forms):
            meant.append(term)
    return sorted(meant)


def _is_slip(typed: str, meant: str) -> bool:
    """One letter missing, extra or wrong, or two letters swapped.

    RapidFuzz could tell, but most long prompts get here, and loading it adds a twelfth to a hook.
    """
    if abs(len(typed) - len(meant)) > 1 or typed.startswith(meant) or meant.startswith(typed):
        return False  # a letter more or less at the end is usually another word: plan, plant
    same = 0
    while typed[same] == meant[same]:
        same += 1
    got, wanted = typed[same:], meant[same:]
    if len(typed) != len(meant):
        return got[1:] == wanted or got == wanted[1:]
    is_swap = got[:2] == wanted[1::-1] and got[2:] == wanted[2:]
    return is_swap or (got[1:] == wanted[1:] and len(typed) >= _SHORTEST_WITH_WRONG_LETTER)


def _stem(word: str) -> str:
    """The form that a lower-case word shares with its relatives; not always a word itself."""
    if not word.isascii():
        return word
    for form in (word, word.removesuffix("s")):
        if form in _unstemmed_words():
            return form
    if "is" in word:
        word = _BRITISH_ISE.sub("iz", word)
    return str(_STEMMER.stemWord(word))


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


@cache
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


# The tables


@cache
def aliases() -> dict[str, str]:
    """The term for each other spelling; a spelling in two words is keyed "first second"."""
    table = {}
    for first, *others in _rows("aliases.txt"):
        for other in others:
            table[" ".join(map(_stem, other.split("_")))] = _stem(first)
    return table


@cache
def _phrase_endings() -> frozenset[str]:
    return frozenset(spelling.partition(" ")[2] for spelling in aliases())


@cache
def _unstemmed_words() -> frozenset[str]:
    return frozenset(word for row in _rows("unstemmed.txt") for word in row)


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
        if ">" in row:  # one way only
            arrow = row.index(">")
            sources, targets = sources[:arrow], targets[arrow + 1 :]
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
    """How a task starts if it changes nothing. Each ends in a space."""
    rows = _rows("harmless.txt")
    return tuple(f"{opening.replace('_', ' ')} " for row in rows for opening in row)


def routine_tasks() -> list[str]:
    """Everyday tasks that call for no rule. The semantic extra compares a task with them."""
    return [" ".join(row) for row in _rows("routine.txt")]


@cache
def rules_checksum() -> int:
    """A number that changes with the tables or the stemmer, so that indexes are then rebuilt."""
    tables = [_text(name) for name in ("aliases.txt", "common.txt", "unstemmed.txt")]
    return zlib.crc32(" ".join((*tables, *aliases())).encode())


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
