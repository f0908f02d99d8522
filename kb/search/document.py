"""What the index holds about one entry."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from kb.model import globs
from kb.search.terms import phrase, terms

if TYPE_CHECKING:
    from kb.model.entry import Entry

# Fields. Preflight reads only ACTIVE, so a large archive neither slows it nor crowds it out.
ACTIVE = "active"  # the words of an entry that may be shown unasked
DORMANT = "dormant"  # the words of any other entry
ERROR = "error"
WHEN = "when"
FILE = "file"
CODE = "code"
FIELDS = (ACTIVE, DORMANT, ERROR, WHEN, FILE, CODE)
EVERY = " "  # a term of every ACTIVE document, to count them by

# Where in an entry a term stands, as bits.
TITLE, RULE, LABEL, BODY = 1, 2, 4, 8

_LONGEST_TEXT = 2000  # of one part of an entry; a pasted log would match every task

# A mark is code that a rule quotes, such as `pickle.loads` or `shell=True`.
_MARK = r"""(?x)
    `(?P<quoted>[^`\n]{3,80})`
  | (?<![\w.-])(?:
        [A-Z]{2,12}(?:\ [A-Z]{2,12}){1,3}\b       # DROP COLUMN
      | [a-z]{2,20}\ --[a-z][a-z-]{1,30}          # push --force
      | [A-Za-z_][\w.]{1,60}(?:=\w{1,30}|\()?     # a name; _is_code decides
    )"""
# Dotted names that end like this are files, hosts and products.
_NOT_CODE = r"\.(?:js|jsx|ts|tsx|py|json|ya?ml|toml|lock|md|txt|io|com|org|net|sh|[a-z])$"
_LONGEST_RULE = 1000


class Profile(NamedTuple):
    """What ranking needs of an entry, kept in the index so that few entries are ever read."""

    id: str
    places: dict[str, int]  # for each term, where it stands
    pairs: str  # neighbouring terms, as "|first second|second third|"
    group: str
    digest: int  # of all that is indexed: a new count or date needs no new document


class Document(NamedTuple):
    profile: Profile
    fields: Mapping[str, Mapping[str, float]]  # for each field, the weight of each term


def document_of(entry: Entry, error_terms: list[str]) -> Document:
    places, pairs = _read_places(entry)
    is_searched = entry.status == "active" and not entry.is_by_name_only
    fields: dict[str, dict[str, float]] = {
        ACTIVE if is_searched else DORMANT: {
            term: strength(place) for term, place in places.items()
        },
        ERROR: dict.fromkeys(error_terms, 1.0),
    }
    if is_searched:
        fields[ACTIVE][EVERY] = 1.0
        fields[CODE] = dict.fromkeys(map(_mark_key, marks_of(entry)), 1.0)
        fields[WHEN] = dict.fromkeys(filter(None, map(_when_key, entry.when)), 1.0)
        fields[FILE] = dict.fromkeys(map(globs.pattern_key, entry.files), 1.0)
    digest = zlib.crc32(ascii((places, pairs, fields, entry.group)).encode())
    return Document(Profile(entry.id, places, pairs, entry.group, digest), fields)


def _read_places(entry: Entry) -> tuple[dict[str, int], str]:
    """The `places` and `pairs` of an entry's profile."""
    labels = (*entry.tags, entry.topic, entry.tech, entry.service, entry.domain)
    guarded = (str(guard.get("command", "")) for guard in entry.guards)
    tried = (dead_end.tried for dead_end in entry.failed_approaches)
    parts = (
        (TITLE, entry.name),
        (RULE, entry.advice),
        (LABEL, ", ".join((*labels, *guarded))),
        (BODY, entry.cause),
        (BODY, entry.fix),
        (BODY, ", ".join((entry.category, *entry.when, *entry.commands, *tried))),
        (BODY, f"{entry.what}\n{entry.prevention}"),
    )
    places: dict[str, int] = {}
    pairs: dict[str, None] = {}
    for place, text in parts:
        found = terms(text[:_LONGEST_TEXT])
        for term in found:
            places[term] = places.get(term, 0) | place
        if place != BODY:
            pairs.update(dict.fromkeys(map(" ".join, pairwise(found))))
    return places, f"|{'|'.join(pairs)}|"


@cache
def strength(place: int) -> float:
    """How far an entry is about a term that stands in these places, from 0 to 1."""
    doubt = 1.0
    for bit, weight in ((TITLE, 0.55), (RULE, 0.5), (LABEL, 0.85), (BODY, 0.3)):
        if place & bit:
            doubt *= 1 - weight
    return 1 - doubt


def _when_key(when: str) -> str:
    """The index key of a `when` phrase: its longest term, which any text that has it holds."""
    return max(phrase(when).split(), key=len, default="")


def marks_of(entry: Entry) -> list[str]:
    """The code that an entry's rule and title quote."""
    text = f"{entry.advice[:_LONGEST_RULE]}\n{entry.name[:_LONGEST_RULE]}"
    quoted = (match["quoted"] or match[0] for match in re.finditer(_MARK, text))
    marks = dict.fromkeys(code.rstrip(".").removesuffix(")") for code in quoted)
    return [mark for mark in marks if _is_code(mark)]


def _mark_key(mark: str) -> str:
    """The index key of a mark: one of the `code_keys` of all code in which it occurs."""
    return max(sorted(code_keys(mark)), key=len, default="")


def code_keys(code: str) -> set[str]:
    return set(re.findall(r"\w+", code.lower()))


def _is_code(mark: str) -> bool:
    if mark.isalnum():
        # camelCase, but not macOS or iPhone. A bare word is too common in code even in backticks.
        return not mark.islower() and bool(re.match(r"[a-z]{2,}[A-Z](?!S$)", mark))
    return bool(_mark_key(mark)) and not re.search(_NOT_CODE, mark)
