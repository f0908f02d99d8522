"""Entries that say nearly the same. They are only ever named: a score merges nothing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from kb.search.hit import Hit
from kb.search.likeness import Bag, bag_of, candidate_pairs, likeness
from kb.search.words import prior, words

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.search.corpus import Corpus

_SIMILAR = 0.5
_DUPLICATE = 0.7
_CANDIDATES = 20
_LONGEST_TEXT = 1000


class _Gist(NamedTuple):
    title: Bag
    rule: Bag
    both: Bag

    @classmethod
    def of(cls, entry: Entry) -> _Gist:
        title, rule = bag_of(entry.name[:_LONGEST_TEXT]), bag_of(entry.advice[:_LONGEST_TEXT])
        return cls(title, rule, {**title, **rule})


def similar_entries(corpus: Corpus, entry: Entry, limit: int = 3) -> list[Hit]:
    """Near duplicates of an entry, of any status, most alike first."""
    gist, text = _Gist.of(entry), f"{entry.name}\n{entry.advice}"
    hits = []
    for other, catalog, _ in corpus.by_words(text, _CANDIDATES):
        hidden = other.visibility == "private" != entry.visibility
        if other.id == entry.id or hidden or _are_distinct(entry, other):
            continue
        theirs = _Gist.of(other)
        score = max(map(likeness, gist, theirs))
        if score >= _SIMILAR:
            shared = {word.term: word.text for word in words(text) if word.term in theirs.both}
            why = ", ".join(shared[t] for t in sorted(shared, key=prior, reverse=True)[:5])
            hits.append(Hit.of(other, catalog.store.name, score, why))
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


def likely_duplicates(entries: Iterable[Entry]) -> list[tuple[str, str]]:
    """Pairs of ids, each in order, whose titles or rules are nearly the same."""
    listed = [entry for entry in entries if not entry.merged_into]
    pairs = set()
    for bags in zip(*map(_Gist.of, listed), strict=True):
        for i, j in candidate_pairs(bags, _DUPLICATE):
            if likeness(bags[i], bags[j]) >= _DUPLICATE and not _are_distinct(listed[i], listed[j]):
                pairs.add((min(listed[i].id, listed[j].id), max(listed[i].id, listed[j].id)))
    return sorted(pairs)


def _are_distinct(one: Entry, other: Entry) -> bool:
    return one.id in other.distinct_from or other.id in one.distinct_from
