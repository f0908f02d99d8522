"""How alike two short texts are, and how to find the alike pairs among thousands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from kb.search.terms import prior, terms

Bag = Mapping[str, float]  # the weight of each distinct term of a text
_MOST_NEIGHBOURS = 50  # compared for each term, so that thousands of lookalikes stay affordable


def bag_of(text: str) -> Bag:
    return {term: prior(term) for term in terms(text)}


def likeness(one: Bag, other: Bag) -> float:
    """The share of the two texts' weight that is in terms of both, from 0 to 1."""
    shared = sum(one[term] for term in one.keys() & other.keys())
    return shared and 2 * shared / (sum(one.values()) + sum(other.values()))


def candidate_pairs(bags: Sequence[Bag], least: float) -> Iterator[tuple[int, int]]:
    """Positions of the bags that may have a likeness of `least`, without trying every pair.

    Such bags must share one of their rarest terms: those that come before the point where too
    little weight is left to reach `least`.
    """
    counts = Counter(term for bag in bags for term in bag)
    holders: dict[str, list[int]] = {}
    for position, bag in enumerate(bags):
        left = sum(bag.values())
        needed = left * least / (2 - least)
        earlier: set[int] = set()
        for term in sorted(bag, key=lambda term: (counts[term], term)):
            if left < needed:
                break
            left -= bag[term]
            earlier.update(holders.setdefault(term, [])[-_MOST_NEIGHBOURS:])
            holders[term].append(position)
        yield from ((other, position) for other in earlier)
