"""Split a message into words, names, paths, numbers, codes and types, and weigh its words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from kb.diagnose.words import (
    ERRNO_CODES,
    FILLERS,
    GENERIC,
    LITERALS,
    NOT_CODES,
    SYNONYMS,
    TROUBLE,
    VALUE_TYPES,
    VOCABULARY,
    WELL_KNOWN,
)

WORD, NAME, PATH, NUMBER, CODE, TYPE = "word", "name", "path", "n", "code", "type"
DATA = "data"  # a value in braces or angle brackets

_TOKEN = r"""(?x)
      (?<![\w'"`])(?:'(?P<a>[^']{0,400})'|"(?P<b>[^"]{0,400})"|`(?P<c>[^`']{0,400})[`'])(?!\w)
    | [‘“«](?P<d>[^’”»]{0,400})[’”»] | (?P<data>\{(?![^{}]{0,200}message\W*:)[^{}]{0,400}\}
    | \#?<[^<>]{1,200}>|\[REDACTED\])
    | (?:[\w.~-]*/(?:\[[\w.]+\]|\(\w+\))(?=/))+[^\s,;()'"`]*
    | [^\s,;()\[\]{}<>"`‘“]+(?:\(\))?"""
_PARTS = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+"
_NUMBERED_CODE = r"[A-Z]{1,7}-?\d{3,5}"
# A UUID, a checksum or a generated name, and any run of digits too long to be a version.
# Three digits after a letter belong to the name, as in `x264` and `cu118`.
_IDS = (
    r"[a-f\d]{8}-[a-f\d-]{27}|\b(?=[a-f]*\d)[a-f\d]{6,}\b|(?:[a-z]*\d+[a-z]+){2}\w*"
    r"|\d{4,}|(?<![a-z])\d{3}"
)
_TYPE_ENDINGS = ("Error", "Exception", "Warning", "Fault", "Failure", "Interrupt", "Throwable")
_EDGES = ".:!?*'’”»=|~^&+#•●→›–—"

GENERIC_WEIGHT = 0.25
TYPE_WEIGHT = 0.4
UNKNOWN_WEIGHT = 0.6  # it may be a rare word, or a name that nothing gave away
_ENDINGS = (("ies", "y"), ("ied", "y"), ("ing", ""), ("ed", ""), ("es", ""), ("s", ""))
_REMEMBERED_WORDS = 16_384


class Token(NamedTuple):
    """A piece of a message, with its kind, such as WORD or PATH, and its place."""

    kind: str
    text: str
    start: int
    end: int
    quoted: bool = False


def tokenise(message: str, offset: int = 0) -> Iterator[Token]:
    """The tokens of a message, in order. `offset` is added to their places."""
    for match in re.finditer(_TOKEN, message):
        start, end = match.start() + offset, match.end() + offset
        if match[0].isalpha() and match[0].isascii():  # as most are
            yield Token(_kind(match[0]), match[0], start, end)
        elif match["data"]:
            yield Token(DATA, " ".join(re.findall(r"\b[A-Za-z_]+\b", match["data"])), start, end)
        elif match.lastgroup:
            yield from _quoted(match[match.lastgroup], start, end)
        elif max(match[0]) >= "\u3000":
            yield from _unspaced(match[0], start)
        else:
            yield from _unquoted(match[0], start, spaced=message[match.start() - 1] == " ")


def without_ids(name: str) -> str:
    """A lower-case name, less the parts that change from run to run."""
    return re.sub(_IDS, "", name) if any(map(str.isdigit, name)) else name


def last_part(name: str) -> str:
    """`OperationalError` from `sqlite3.OperationalError`, however the language qualifies it."""
    return name.replace("::", ".").replace("\\", ".").replace("$", ".").rpartition(".")[2]


def is_type(text: str) -> bool:
    """Whether a word is shaped like the name of an exception."""
    name = last_part(text).lstrip("_")
    if not (name.isalnum() and name[0].isupper()) or name.isupper() or "/" in text:
        return False
    if name.endswith(_TYPE_ENDINGS):
        return text not in _TYPE_ENDINGS
    return _sounds_troubled(name)


def _sounds_troubled(identifier: str) -> bool:
    parts = re.findall(_PARTS, identifier)
    return len(parts) > 1 and any(part.lower() in TROUBLE for part in parts)


def _unspaced(chunk: str, start: int) -> Iterator[Token]:
    """Chinese, Japanese and Korean as pairs of characters, and whatever stands between them."""
    for wide, run in groupby(chunk, key=lambda char: char >= "\u3000"):
        text = "".join(run)
        if wide:
            pairs = (text[i : i + 2] for i in range(len(text) - 1 or 1))
            yield from (Token(WORD, p, start, start + len(text)) for p in pairs if p.isalpha())
        else:
            yield from _unquoted(text, start)
        start += len(text)


def _unquoted(chunk: str, start: int, *, spaced: bool = False) -> Iterator[Token]:
    text = chunk.rstrip(_EDGES)
    bare = text if text.startswith((".", "~/")) else text.lstrip(_EDGES)
    start += len(text) - len(bare)
    first, colon, rest = bare.partition(":")
    if colon and _is_packed(first, rest):
        yield from _unquoted(first, start)
        yield from _unquoted(rest, start + len(first) + 1)
    elif any(map(str.isalnum, bare)):
        symbol = spaced and text[0] == ":"  # Ruby's and Elixir's :name
        yield Token(NAME if symbol else _kind(bare), bare, start, start + len(bare))


def _is_packed(first: str, rest: str) -> bool:
    """Whether a colon parts words that lack their space, as in OpenSSL's messages."""
    last = rest.rpartition(":")[2].lower()
    return "/" not in rest and rest.count(":") < 8 and (first.lower() in TROUBLE or last in TROUBLE)


def _quoted(text: str, start: int, end: int) -> Iterator[Token]:
    words = [word.strip("`") for word in text.split() if any(map(str.isalnum, word))]
    common = sum(not word.isupper() and is_common(word.lower().strip(_EDGES)) for word in words)
    if len(words) > 1 and common > 0.55 * len(words) and (common > 2 or TROUBLE & set(words)):
        yield from tokenise(text, start + 1)  # a quoted sentence, not a name
    elif text.lower() in LITERALS or (0 < len(text) < 3 and not any(map(str.isalnum, text))):
        yield Token(WORD, text, start, end, quoted=True)
    elif (parts := re.findall(r"\w+", text)) and LITERALS.issuperset(parts):  # 'string | null'
        yield from (Token(WORD, part, start, end, quoted=True) for part in parts)
    elif text in ERRNO_CODES:
        yield Token(CODE, text, start, end, quoted=True)
    else:
        yield Token(PATH if "/" in text or "\\" in text else NAME, text, start, end, quoted=True)


@lru_cache(maxsize=_REMEMBERED_WORDS)
def _kind(text: str) -> str:
    if text.replace("-", "").isalpha() and (text[1:].islower() or len(text) == 1):
        return WORD
    if _is_code(text):
        return CODE
    if is_type(text):
        return TYPE
    if "/" in text or "\\" in text:
        return WORD if text.lower() in ("i/o", "tcp/ip") else PATH
    if text.lstrip("-v$")[:1].isdigit() or not without_ids(text):
        return NUMBER
    if (
        text.lower() in WELL_KNOWN
        or text.lower() in SYNONYMS
        or (text.isupper() and text.isalpha())
    ):
        return WORD
    return WORD if text.startswith("-") and "=" not in text else NAME


def _is_code(text: str) -> bool:
    if len(text) == 10 and text.lower().startswith(("0x8", "0xc")):  # Windows
        return True
    if not text.isupper():
        return False
    if re.fullmatch(_NUMBERED_CODE, text):
        return not text.startswith(NOT_CODES)
    return text in ERRNO_CODES or (text.isidentifier() and _sounds_troubled(text))


@lru_cache(maxsize=_REMEMBERED_WORDS)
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


@lru_cache(maxsize=_REMEMBERED_WORDS)
def is_common(word: str) -> bool:
    """Whether a lower-case word belongs to the language of errors, and so is nobody's name."""
    return word in FILLERS or all(stem(part) in _weights() for part in word.split("-") if part)


def is_unknown(word_stem: str) -> bool:
    """Whether a stem is in none of the word lists, so that it may be somebody's name."""
    return word_stem not in _weights()


@lru_cache(maxsize=_REMEMBERED_WORDS)
def weight(word_stem: str) -> float:
    """How much a stem says about an error: 1 for "socket", and less for "failure"."""
    if word_stem in _weights():
        return _weights()[word_stem]
    if word_stem.strip("-").count("-") > 1:  # a phrase, as in "externally-managed-environment"
        return 1.5
    return 1.0 if "-" in word_stem or not word_stem.isascii() else UNKNOWN_WEIGHT


def substance(stems: tuple[str, ...]) -> float:
    """How much these stems say beyond "it failed": the total weight of the informative ones."""
    return sum(w for w in map(weight, set(stems)) if w > GENERIC_WEIGHT)


@cache
def _weights() -> dict[str, float]:
    telling = dict.fromkeys(map(stem, (*VOCABULARY.split(), *TROUBLE, *WELL_KNOWN)), 1.0)
    telling |= dict.fromkeys(map(stem, VALUE_TYPES), TYPE_WEIGHT)
    return telling | dict.fromkeys(map(stem, GENERIC), GENERIC_WEIGHT)
