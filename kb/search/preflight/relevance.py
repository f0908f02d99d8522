"""Whether an entry bears on a task: a few measures, weighed into one number from 0 to 1.

The weights come from a logistic regression; benchmarks/retrieval/fit.py prints them again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from math import exp, log, sqrt
from typing import TYPE_CHECKING, NamedTuple

from kb.search.corpus import Corpus, is_starter
from kb.search.document import ACTIVE, BODY, Profile, strength
from kb.search.preflight.task import Task, read_passages
from kb.search.terms import harmless_subjects, prior

if TYPE_CHECKING:
    from kb.search.semantic.meaning import Meaning, Meanings
    from kb.store.catalog.catalog import Catalog

_CANDIDATES_BY_WORDS = 40
_CANDIDATES_BY_MEANING = 10


class Overlap(NamedTuple):
    """What a task and an entry have in common."""

    worth: dict[str, float]  # of each clue that the entry matches
    terms: dict[str, str]  # the entry's term for each of those clues

    @property
    def total(self) -> float:
        return sum(self.worth.values())


class Evidence(NamedTuple):
    constant: float
    fit: float  # shared weight, against the lengths of the task and the entry
    depth: float  # shared weight, against the length of the entry alone
    words: float  # how many are shared
    phrase: float  # shared words that are neighbours in both
    lead: float  # shared weight, against that of the best entry
    size: float  # a larger store has more chance matches
    harmless: float  # 1 if the task only looks, asks or writes prose
    closeness: float = 0.0  # this and the rest come from `Meaning`
    behind: float = 0.0  # the closest entry
    crowd: float = 0.0
    routine: float = 0.0


BY_WORDS = Evidence(
    constant=-6.94, fit=21.19, depth=0.0, words=2.06, phrase=2.74, lead=1.58, size=-0.44,
    harmless=-2.15,
)  # fmt: skip
BY_MEANING = Evidence(
    constant=-6.63, fit=6.14, depth=3.91, words=0.65, phrase=2.35, lead=0.0, size=-0.2,
    harmless=-2.22, closeness=10.46, behind=-3.34, crowd=-7.0, routine=-2.73,
)  # fmt: skip


class JudgedCandidate(NamedTuple):
    id: str
    catalog: Catalog
    evidence: Evidence
    why: str


def judge(corpus: Corpus, text: str, meanings: Meanings | None = None) -> list[JudgedCandidate]:
    """The entries that may bear on a task, once for each passage of it that they fit."""
    tasks = read_passages(text, corpus)
    return [candidate for task in tasks for candidate in _judge_passage(corpus, task, meanings)]


def relevance(evidence: Evidence, weights: Sequence[float]) -> float:
    log_odds = sum(measure * weight for measure, weight in zip(evidence, weights, strict=True))
    return 1 / (1 + exp(-log_odds))


def _judge_passage(
    corpus: Corpus, task: Task, meanings: Meanings | None
) -> Iterator[JudgedCandidate]:
    by_words = islice(corpus.search(task.search_weights(), (ACTIVE,)), _CANDIDATES_BY_WORDS)
    profiles = {(catalog, profile.id): profile for profile, catalog, _ in by_words}
    comparison = meanings.compare(task.text) if meanings and task.clues else None
    if comparison:
        profiles = comparison.closest(_CANDIDATES_BY_MEANING) | profiles
    overlaps = {key: _overlap(task, profile) for key, profile in profiles.items()}
    best = max((shared.total for shared in overlaps.values()), default=0.0)
    own = (shared.total for (catalog, _), shared in overlaps.items() if not is_starter(catalog))
    best_own = max(own, default=0.0)
    for (catalog, entry_id), shared in overlaps.items():
        # A starter entry competes with the user's own, but never the other way round.
        rival = best if is_starter(catalog) else best_own
        meaning = comparison.meaning(catalog, entry_id) if comparison else None
        evidence = _evidence(task, profiles[catalog, entry_id], shared, rival, meaning)
        why = _matched_words(task, shared) or "similar in meaning"
        yield JudgedCandidate(entry_id, catalog, evidence, why)


def _overlap(task: Task, profile: Profile) -> Overlap:
    """Pair clues with the entry's terms, best first, using each of either only once."""
    offers = [
        (weight * strength(profile.places[term]), clue, term)
        for term in task.links.keys() & profile.places.keys()
        for clue, weight in task.links[term]
    ]
    shared = Overlap({}, {})
    for value, clue, term in sorted(offers, reverse=True):
        if clue not in shared.terms and term not in shared.terms.values():
            shared.worth[clue], shared.terms[clue] = value, term
    return shared


def _evidence(
    task: Task, profile: Profile, shared: Overlap, best_total: float, meaning: Meaning | None
) -> Evidence:
    heading = (prior(t) * strength(place) for t, place in profile.places.items() if place != BODY)
    # The constants keep a one-word task or entry from fitting anything perfectly.
    depth = shared.total / sqrt(sum(heading) + 3)
    by_words = Evidence(
        constant=1.0,
        fit=depth / sqrt(task.weight + 0.5),
        depth=depth,
        words=log(1 + len(shared.worth)),
        phrase=_phrase_weight(task, profile, shared),
        lead=min(1.0, (shared.total + 0.1) / (best_total + 0.1)),
        size=log(1 + task.comparisons / 75),
        harmless=task.only_looks or not harmless_subjects().isdisjoint(_unmatched(task, shared)),
    )
    if meaning is None:
        return by_words
    return by_words._replace(
        closeness=sqrt(max(meaning.closeness, 0)),
        behind=max(meaning.best - meaning.closeness, 0),
        crowd=meaning.crowd,
        routine=meaning.routine,
    )


def _matched_words(task: Task, shared: Overlap, most: int = 5) -> str:
    """The task's words that count most, as it spelt them."""
    return ", ".join(task.clues[clue].text for clue in list(shared.worth)[:most])


def _unmatched(task: Task, shared: Overlap) -> set[str]:
    return task.clues.keys() - shared.worth.keys()


def _phrase_weight(task: Task, profile: Profile, shared: Overlap) -> float:
    weights = (
        min(task.clues[first].weight, task.clues[second].weight)
        for first in shared.worth
        for second in task.followers.get(first, ())
        if f"|{first} {second}|" in profile.pairs or f"|{second} {first}|" in profile.pairs
    )
    return min(1.0, sum(weights))
