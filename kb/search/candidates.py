"""The entries that may bear on a task, each with the evidence for it."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from kb.search.document import ACTIVE, Profile
from kb.search.passages import passages
from kb.search.relevance import Evidence, Meaning, evidence, matched_words, overlap
from kb.search.task import promise, read_task

if TYPE_CHECKING:
    from kb.search.corpus import Corpus
    from kb.search.embedder import Embedder
    from kb.store.catalog import Catalog

_BY_WORDS = 40
_BY_MEANING = 10
_MOST_PASSAGES = 8


class Assessment(NamedTuple):
    id: str
    catalog: Catalog
    evidence: Evidence
    why: str


def assess(corpus: Corpus, text: str, embedder: Embedder | None = None) -> list[Assessment]:
    """A long task is judged in passages, so an entry may be listed more than once."""
    every = chosen = passages(text)
    if len(every) > _MOST_PASSAGES:
        # What is asked usually stands before or after what is pasted.
        middle = sorted(dict.fromkeys(every[1:-1]), key=lambda part: -promise(part, corpus))
        chosen = [every[0], every[-1], *middle][:_MOST_PASSAGES]
    return [item for part in chosen for item in _assess(corpus, part, len(every), embedder)]


def _assess(corpus: Corpus, text: str, count: int, embedder: Embedder | None) -> list[Assessment]:
    task = read_task(text, corpus, count)
    matches = islice(corpus.search(task.search_weights(), (ACTIVE,)), _BY_WORDS)
    profiles: dict[tuple[Catalog, str], Profile] = {
        (match.catalog, match.profile.id): match.profile for match in matches
    }
    meanings: dict[tuple[Catalog, str], Meaning] = {}
    if embedder and task.clues:
        from kb.search.meaning import compare

        comparison = compare(corpus, embedder, text)
        profiles = comparison.closest(_BY_MEANING) | profiles
        meanings = {key: comparison.meaning(*key) for key in profiles}
    overlaps = {key: overlap(task, profile) for key, profile in profiles.items()}
    best = max((shared.total for shared in overlaps.values()), default=0.0)
    # A starter entry competes with the user's own, but never the other way round.
    own = (shared.total for key, shared in overlaps.items() if not is_starter(key[0]))
    best_own = max(own, default=0.0)
    found = []
    for key, shared in overlaps.items():
        catalog, entry_id = key
        rival = best if is_starter(catalog) else best_own
        measures = evidence(task, profiles[key], shared, rival, meanings.get(key))
        why = matched_words(task, shared) or "similar in meaning"
        found.append(Assessment(entry_id, catalog, measures, why))
    return found


def is_starter(catalog: Catalog) -> bool:
    return catalog.store.kind == "starter"
