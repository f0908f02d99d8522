"""What the search index holds about one entry.

That is its terms, filed in fields so that it can be found, and a profile of where they stand in it,
so that it can be ranked without being read.
"""

from __future__ import annotations

import marshal
import zlib
from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

from kb.model.entry import Entry
from kb.search.terms import phrase, prior, terms

# Fields. Preflight reads only ACTIVE, so a large archive neither slows it nor crowds it out.
ACTIVE = "active"  # the words of an entry that may be shown unasked
DORMANT = "dormant"  # the words of any other entry
ERROR = "error"
WHEN = "when"
FIELDS = (ACTIVE, DORMANT, ERROR, WHEN)
# The same words as ACTIVE, counted for BM25F: what the rule says, where it applies, and the rest.
COUNTED_FIELDS = ("heading", "scope", "story")
EVERY = " "  # a term of every ACTIVE document, to count them by

# Where in an entry a term stands, as bits.
TITLE, RULE, LABEL, SCOPE, BODY = 1, 2, 4, 8, 16
HEADING = TITLE | RULE | LABEL
_BODY_SHARE = 1 / 3  # of a mention elsewhere

_LONGEST_TEXT = 2000  # of one part of an entry; a pasted log would match every task
_BY_VALUE = 2  # the last version of `marshal` that gives equal values equal bytes


class Profile(NamedTuple):
    """What ranking needs of an entry, kept in the index so that few entries are ever read."""

    id: str
    places: dict[str, int]  # for each term, where it stands
    emphasis: dict[str, float]  # on each term, by its repeats; a wordy entry has less for each
    pairs: str  # neighbouring terms, as "|first second|second third|"
    group: str
    digest: int  # of all that is indexed: a new count or date needs no new document


class Document(NamedTuple):
    profile: Profile
    fields: Mapping[str, Mapping[str, float]]  # for each field, the weight of each term


def document_of(entry: Entry, error_terms: list[str]) -> Document:
    """What to index for an entry. `error_terms` are those by which recall should find it."""
    parts = _parts(entry)
    places, emphasis, pairs = _read_terms(parts)
    is_searched = entry.status == "active" and not entry.is_by_name_only and entry.gives_a_rule
    fields: dict[str, dict[str, float]] = {
        ACTIVE if is_searched else DORMANT: {
            term: strength(place) for term, place in places.items()
        },
        ERROR: dict.fromkeys(error_terms, 1.0),
    }
    if is_searched:
        fields[ACTIVE][EVERY] = 1.0
        fields[WHEN] = dict.fromkeys(filter(None, map(_when_key, entry.when)), 1.0)
        fields |= _counts(parts, entry)
    digest = zlib.crc32(marshal.dumps((places, emphasis, pairs, fields, entry.group), _BY_VALUE))
    return Document(Profile(entry.id, places, emphasis, pairs, entry.group, digest), fields)


@cache
def strength(place: int) -> float:
    """How far an entry is about a term, from 0 to 1, given the bits for where the term stands.

    A term in the body alone gives 0.3, and one in a tag 0.85. Each further place adds to it.
    """
    doubt = 1.0
    for bit, weight in ((TITLE, 0.55), (RULE, 0.5), (LABEL, 0.85), (SCOPE, 0.5), (BODY, 0.3)):
        if place & bit:
            doubt *= 1 - weight
    return 1 - doubt


def _parts(entry: Entry) -> list[tuple[int, list[str]]]:
    """The terms of each part of an entry, with the bit for its place."""
    labels = (*entry.tags, entry.topic, entry.tech, entry.service, entry.domain)
    guarded = (str(guard.get("command", "")) for guard in entry.guards)
    tried = (dead_end.tried for dead_end in entry.failed_approaches)
    parts = (
        (TITLE, entry.name),
        (RULE, entry.advice),
        (LABEL, ", ".join((*labels, *guarded))),
        (SCOPE, ", ".join((entry.applies, *entry.example_tasks, *entry.code))),
        (BODY, entry.cause),
        (BODY, entry.fix),
        (BODY, ", ".join((entry.category, *entry.when, *entry.commands, *tried))),
        (BODY, f"{entry.what}\n{entry.prevention}"),
    )
    return [(place, terms(text[:_LONGEST_TEXT])) for place, text in parts]


def _counts(parts: list[tuple[int, list[str]]], entry: Entry) -> dict[str, dict[str, float]]:
    """For each of COUNTED_FIELDS, how often it has each term. A scope's paths count as words."""
    parts = [*parts, (SCOPE, terms(" ".join(entry.files)[:_LONGEST_TEXT]))]
    return {
        field: dict(Counter(term for place, found in parts if place & bits for term in found))
        for field, bits in zip(COUNTED_FIELDS, (HEADING, SCOPE, BODY), strict=True)
    }


def _read_terms(parts: list[tuple[int, list[str]]]) -> tuple[dict[str, int], dict[str, float], str]:
    """The `places`, `emphasis` and `pairs` of an entry's profile."""
    places: dict[str, int] = {}
    repeats: dict[str, float] = {}
    pairs: dict[str, None] = {}
    for place, found in parts:
        share = _BODY_SHARE if place == BODY else 1
        for term in found:
            places[term] = places.get(term, 0) | place
            repeats[term] = repeats.get(term, 0) + share
        if place != BODY:
            pairs.update(dict.fromkeys(map(" ".join, pairwise(found))))
    return places, _emphasis(repeats), f"|{'|'.join(pairs)}|"


def _emphasis(repeats: dict[str, float]) -> dict[str, float]:
    """How much of the entry is about each term, from its repeats: a vector of about unit length."""
    weights = {count: 1 + log(count / _BODY_SHARE) for count in set(repeats.values())}
    length = sqrt(sum((prior(term) * weights[count]) ** 2 for term, count in repeats.items()) + 2)
    scaled = {count: round(weight / length, 3) for count, weight in weights.items()}
    return {term: scaled[count] for term, count in repeats.items()}


def _when_key(when: str) -> str:
    """The index key of a `when` phrase: its longest term, which any text that has it holds."""
    return max(phrase(when).split(), key=len, default="")
