"""Whether an entry bears on a task."""

from __future__ import annotations

from math import exp
from typing import NamedTuple

from kb.search.document import Profile, strength
from kb.search.task import Task


class Overlap(NamedTuple):
    """What a task and an entry have in common."""

    worth: dict[str, float]  # of each clue that the entry matches
    terms: dict[str, str]  # the entry's term for each of those clues


def overlap(task: Task, profile: Profile) -> Overlap:
    worth: dict[str, float] = {}
    terms: dict[str, str] = {}
    for term in sorted(task.links.keys() & profile.places.keys()):
        for clue, weight in task.links[term]:
            value = weight * strength(profile.places[term])
            if value > worth.get(clue, 0.0):
                worth[clue], terms[clue] = value, term
    return Overlap(worth, terms)


def relevance(task: Task, shared: Overlap) -> float:
    mass = sum(clue.weight for clue in task.clues.values())
    return 1 / (1 + exp(-8 * (sum(shared.worth.values()) / (mass + 0.5) ** 0.45 - 0.45)))


def matched_words(task: Task, shared: Overlap, most: int = 5) -> str:
    best = sorted(shared.worth, key=lambda clue: -shared.worth[clue])[:most]
    return ", ".join(task.clues[clue].text for clue in best)
