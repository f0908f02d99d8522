"""Whether an entry bears on a task: a few measures, weighed into log odds.

The weights come from a logistic regression; benchmarks/retrieval/fit.py prints them again.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from math import log, sqrt
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from kb.search.corpus import Corpus
from kb.search.document import ACTIVE, HEADING, SCOPE, Profile, strength
from kb.search.preflight.task import Task, read_passages
from kb.search.terms import prior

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
    emphasis: float  # how much of all that the entry says is about the shared words
    scope: float  # shared weight, against the lengths of the task and the entry's scope
    has_scope: float  # 1 if it has one in words, and so more chances of a match
    phrase: float  # shared words that are neighbours in both
    size: float  # a larger store has more chance matches
    only_looks: float  # 1 for a question, or a command that changes nothing
    closeness: float = 0.0  # this and the rest come from `Meaning`
    behind: float = 0.0  # the closest entry
    crowd: float = 0.0
    routine: float = 0.0


BY_WORDS = Evidence(
    constant=-6.76, fit=16.34, emphasis=3.34, scope=4.48, has_scope=-0.18, phrase=2.0, size=-0.33,
    only_looks=-3.68,
)  # fmt: skip
BY_MEANING = Evidence(
    constant=-6.24, fit=5.45, emphasis=6.15, scope=5.3, has_scope=-0.59, phrase=2.07, size=-0.18,
    only_looks=-3.77, closeness=9.21, behind=-1.06, crowd=-6.82, routine=-3.51,
)  # fmt: skip


class JudgedCandidate(NamedTuple):
    id: str
    catalog: Catalog
    evidence: Evidence
    why: str
    shared: float  # the weight of the words in common


def judge(corpus: Corpus, text: str, meanings: Meanings | None = None) -> list[JudgedCandidate]:
    """The entries that may bear on a task, once for each passage of it that they fit."""
    tasks = read_passages(text, corpus)
    return [candidate for task in tasks for candidate in _judge_passage(corpus, task, meanings)]


def odds_of(evidence: Evidence, *, has_meaning: bool) -> float:
    return float(sum(map(mul, evidence, BY_MEANING if has_meaning else BY_WORDS)))


def _judge_passage(
    corpus: Corpus, task: Task, meanings: Meanings | None
) -> Iterator[JudgedCandidate]:
    by_words = islice(corpus.search(task.search_weights(), (ACTIVE,)), _CANDIDATES_BY_WORDS)
    profiles = {(catalog, profile.id): profile for profile, catalog, _ in by_words}
    comparison = meanings.compare(task.text) if meanings and task.clues else None
    if comparison:
        profiles = comparison.closest(_CANDIDATES_BY_MEANING) | profiles
    for (catalog, entry_id), profile in profiles.items():
        shared = _overlap(task, profile)
        meaning = comparison.meaning(catalog, entry_id) if comparison else None
        why = _matched_words(task, shared) or "similar in meaning"
        yield JudgedCandidate(
            entry_id, catalog, _evidence(task, profile, shared, meaning), why, shared.total
        )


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


def _evidence(task: Task, profile: Profile, shared: Overlap, meaning: Meaning | None) -> Evidence:
    places = profile.places
    heading = sum(prior(term) * strength(at) for term, at in places.items() if at & HEADING)
    scope = sum(prior(term) for term, at in places.items() if at & SCOPE)
    asked = {clue: task.clues[clue].weight for clue in shared.terms}
    in_scope = sum(asked[clue] for clue, term in shared.terms.items() if places[term] & SCOPE)
    stressed = sum(asked[clue] ** 2 * profile.emphasis[term] for clue, term in shared.terms.items())
    # The constants keep a one-word task or entry from fitting anything perfectly.
    by_words = Evidence(
        constant=1.0,
        fit=sqrt(shared.total / sqrt((heading + scope / 2 + 3) * (task.weight + 0.5))),
        emphasis=stressed / sqrt(sum(clue.weight**2 for clue in task.clues.values()) + 0.5),
        scope=in_scope / sqrt((scope + 3) * (task.weight + 0.5)),
        has_scope=scope > 0,
        phrase=_phrase_weight(task, profile, shared),
        size=log(1 + task.comparisons / 75),
        only_looks=task.only_looks,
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
    least = max(shared.worth.values(), default=0.0) / 5
    telling = [clue for clue, worth in shared.worth.items() if worth >= least]
    return ", ".join(task.clues[clue].text for clue in telling[:most])


def _phrase_weight(task: Task, profile: Profile, shared: Overlap) -> float:
    weights = (
        min(task.clues[first].weight, task.clues[second].weight)
        for first in shared.worth
        for second in task.followers.get(first, ())
        if f"|{first} {second}|" in profile.pairs or f"|{second} {first}|" in profile.pairs
    )
    return min(1.0, sum(weights))
