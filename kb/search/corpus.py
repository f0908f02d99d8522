"""The indexes of several stores, searched as one."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import log
from typing import TYPE_CHECKING, NamedTuple

from kb.search.catalog_index import CatalogIndex
from kb.search.document import ACTIVE, DORMANT, ERROR, Profile
from kb.search.words import prior, terms

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.search.index_files import Part
    from kb.store.catalog import Catalog
    from kb.store.progress import Progress

WORDS = (ACTIVE, DORMANT)
_POSTINGS_BUDGET = 6000  # for one search; the most telling terms are read first
_MOST_TERMS = 300
_COUNT_EXACTLY = 100  # above this, a few dead documents make no difference to a frequency
_REMEMBERED = 100_000


class Match(NamedTuple):
    """An indexed entry that holds some of the terms asked for. Its entry has not been read."""

    profile: Profile
    catalog: Catalog
    score: float


class Candidate(NamedTuple):
    entry: Entry
    catalog: Catalog
    score: float  # comparable only within one search


class Corpus:
    """Catalogs, in order of priority, and their indexes. Every search begins with `update`.

    With `wait=False` nothing slow is ever done: answers come from what index there is, and
    `behind` says that someone should call `update` on a corpus that may wait.
    """

    def __init__(
        self,
        catalogs: Sequence[Catalog],
        *,
        groups: Iterable[str] = (),
        progress: Progress | None = None,
        wait: bool = True,
    ) -> None:
        self.catalogs = list(catalogs)
        self.groups = tuple(groups)
        self.progress = progress
        self.wait = wait
        self.behind = False
        self._indexes = [CatalogIndex(catalog, progress) for catalog in self.catalogs]
        self._parts: list[tuple[Catalog, Part]] = []
        self._frequencies: dict[tuple[str, tuple[str, ...]], int] = {}

    def update(self) -> None:
        """Bring the indexes up to date. This costs next to nothing when they are."""
        current = [index.update(wait=self.wait) for index in self._indexes]
        self.behind = not all(current)
        parts = [(index.catalog, part) for index in self._indexes for part in index.parts]
        if parts != self._parts:
            self._parts = parts
            self._frequencies.clear()

    def close(self) -> None:
        """Let go of the indexes. The catalogs are the caller's to close."""
        self._indexes = [CatalogIndex(catalog, self.progress) for catalog in self.catalogs]
        self._parts = []
        self._frequencies.clear()

    def by_words(self, text: str, limit: int = 20) -> list[Candidate]:
        """The entries of any status whose words best fit a text. Private ones are included."""
        self.update()
        wanted = islice(dict.fromkeys(terms(text)), _MOST_TERMS)
        weights = {term: prior(term) * self.rarity(term, WORDS) for term in wanted}
        return self._candidates(weights, WORDS, limit)

    def by_error(self, error_terms: Iterable[str], limit: int = 20) -> list[Candidate]:
        """The entries of any status that share the rarest error terms. Private ones included."""
        self.update()
        wanted = islice(dict.fromkeys(error_terms), _MOST_TERMS)
        return self._candidates({t: self.rarity(t, (ERROR,)) for t in wanted}, (ERROR,), limit)

    @property
    def size(self) -> int:
        """How many entries are indexed, of any status."""
        return sum(part.size for _, part in self._parts)

    def frequency(self, term: str, fields: tuple[str, ...]) -> int:
        """How many entries, in all stores together, hold the term in one of these fields."""
        if (term, fields) not in self._frequencies:
            if len(self._frequencies) > _REMEMBERED:
                self._frequencies.clear()
            counts = (_count(part, field, term) for _, part in self._parts for field in fields)
            self._frequencies[term, fields] = sum(counts)
        return self._frequencies[term, fields]

    def rarity(self, term: str, fields: tuple[str, ...]) -> float:
        """The inverse document frequency of a term, always above 0."""
        return log(1 + (self.size + 1) / (self.frequency(term, fields) + 0.5))

    def terms(self, field: str, prefix: str) -> set[str]:
        return {term for _, part in self._parts for term in part.segment.terms(field, prefix)}

    def search(self, weights: Mapping[str, float], fields: tuple[str, ...]) -> Iterator[Match]:
        """Entries by the summed weight of the terms that they hold, best first, read lazily.

        Shadowed entries, and those of other people's groups, are left out.
        """
        scores: list[dict[int, float]] = [{} for _ in self._parts]
        spent = 0
        for term in sorted(weights, key=lambda term: -weights[term]):
            frequency = self.frequency(term, fields)
            if not frequency or (spent and spent + frequency > _POSTINGS_BUDGET):
                continue
            spent += frequency
            weight = weights[term]
            for (_, part), sums in zip(self._parts, scores, strict=True):
                for field in fields:
                    for number, strength in part.segment.postings(field, term):
                        sums[number] = sums.get(number, 0.0) + weight * strength
        return self._in_order(scores)

    def is_shadowed(self, entry_id: str, catalog: Catalog) -> bool:
        """Whether this is a starter entry of which one of the user's stores has its own copy."""
        if catalog.store.kind != "starter":
            return False
        return any(own.get(entry_id) for own in self.catalogs[: self.catalogs.index(catalog)])

    def _in_order(self, scores: list[dict[int, float]]) -> Iterator[Match]:
        parts = self._parts
        heap = [(-s, i, number) for i, sums in enumerate(scores) for number, s in sums.items()]
        heapq.heapify(heap)
        while heap:
            score, i, number = heapq.heappop(heap)
            catalog, part = parts[i]
            if number in part.dead:
                continue
            profile = part.segment.profile(number)
            if profile.group in ("", *self.groups) and not self.is_shadowed(profile.id, catalog):
                yield Match(profile, catalog, -score)

    def _candidates(
        self, weights: Mapping[str, float], fields: tuple[str, ...], limit: int
    ) -> list[Candidate]:
        found = (
            Candidate(entry, match.catalog, match.score)
            for match in self.search(weights, fields)
            if (entry := match.catalog.get(match.profile.id))
        )
        return list(islice(found, limit))


def _count(part: Part, field: str, term: str) -> int:
    count = part.segment.frequency(field, term)
    if part.dead and 0 < count <= _COUNT_EXACTLY:
        return sum(number not in part.dead for number, _ in part.segment.postings(field, term))
    return count
