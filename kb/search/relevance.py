"""Whether an entry bears on a task: a few measures, weighed into one number from 0 to 1.

The weights come from a logistic regression; benchmarks/retrieval/fit.py prints them again.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, log, sqrt
from typing import NamedTuple

from kb.search.document import BODY, Profile, strength
from kb.search.task import Task
from kb.search.vocabulary import harmless_subjects
from kb.search.words import prior


class Overlap(NamedTuple):
    """What a task and an entry have in common."""

    worth: dict[str, float]  # of each clue that the entry matches
    terms: dict[str, str]  # the entry's term for each of those clues

    @property
    def total(self) -> float:
        return sum(self.worth.values())


class Meaning(NamedTuple):
    """Cosines between embeddings, for one entry and one task."""

    closeness: float
    best: float  # the task's closeness to the closest entry
    crowd: float  # its closeness to entries that have nothing to do with it
    routine: float  # its closeness to everyday harmless tasks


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


def overlap(task: Task, profile: Profile) -> Overlap:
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


def evidence(
    task: Task, profile: Profile, shared: Overlap, best_total: float, meaning: Meaning | None
) -> Evidence:
    heading = (prior(t) * strength(place) for t, place in profile.places.items() if place != BODY)
    # The constants keep a one-word task or entry from fitting anything perfectly.
    depth = shared.total / sqrt(sum(heading) + 3)
    found = Evidence(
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
        return found
    return found._replace(
        closeness=sqrt(max(meaning.closeness, 0)),
        behind=max(meaning.best - meaning.closeness, 0),
        crowd=meaning.crowd,
        routine=meaning.routine,
    )


def relevance(found: Evidence, weights: Sequence[float]) -> float:
    return 1 / (1 + exp(-sum(x * weight for x, weight in zip(found, weights, strict=True))))


def matched_words(task: Task, shared: Overlap, most: int = 5) -> str:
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
