"""What the index holds about one entry."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from kb.search import code_marks, paths
from kb.search.words import phrase, terms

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
    listed = entry.status == "active" and entry.visibility != "private"
    fields: dict[str, dict[str, float]] = {
        ACTIVE if listed else DORMANT: {term: strength(place) for term, place in places.items()},
        ERROR: dict.fromkeys(error_terms, 1.0),
    }
    if listed:
        fields[ACTIVE][EVERY] = 1.0
        fields[CODE] = {code_marks.mark_key(mark): 1.0 for mark in code_marks.marks_of(entry)}
        fields[WHEN] = {max(said, key=len): 1.0 for w in entry.when if (said := phrase(w).split())}
        fields[FILE] = {paths.pattern_key(pattern): 1.0 for pattern in entry.files}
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


def strength(place: int) -> float:
    """How far an entry is about a term that stands in these places, from 0 to 1."""
    return _STRENGTHS[place]


def _combine(place: int) -> float:
    doubt = 1.0
    for bit, weight in ((TITLE, 0.55), (RULE, 0.5), (LABEL, 0.85), (BODY, 0.3)):
        if place & bit:
            doubt *= 1 - weight
    return 1 - doubt


_STRENGTHS = [_combine(place) for place in range(16)]
