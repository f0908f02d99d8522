"""How close a task is in meaning to each active entry. Needs the `semantic` extra."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kb.search.document import Profile, document_of
from kb.search.terms import abbreviations, routine_tasks

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.search.corpus import Corpus
    from kb.search.semantic.model import Embedder, Vectors
    from kb.store.catalog.catalog import Catalog

# The tenth closest entry shows how close a task is to things in general. A store too small to
# have that many unrelated entries gets the usual figure.
_CROWD_RANK = 10
_SMALLEST_CROWD = 30
_USUAL_CROWD = 0.2


class Meaning(NamedTuple):
    """Cosines between embeddings, for one entry and one task."""

    closeness: float
    best: float  # the task's closeness to the closest entry
    crowd: float  # its closeness to entries that have nothing to do with it
    routine: float  # its closeness to everyday harmless tasks


class Meanings(NamedTuple):
    """The vectors of the entries of a corpus that may be shown unasked."""

    embedder: Embedder
    rows: dict[tuple[Catalog, str], int]
    vectors: Vectors
    routine: Vectors

    def compare(self, task: str) -> Comparison:
        return Comparison(self, self.embedder.embed(_spelt_out(task)))


class Comparison:
    """One task beside every entry."""

    def __init__(self, meanings: Meanings, task: Vectors) -> None:
        self._rows = meanings.rows
        self._cosines = meanings.vectors @ task
        self._order = np.argsort(-self._cosines)
        ranked = self._cosines[self._order[:_CROWD_RANK]].tolist() or [0.0]
        crowd = ranked[-1] if len(self._rows) > _SMALLEST_CROWD else _USUAL_CROWD
        self._common = Meaning(0.0, ranked[0], crowd, float((meanings.routine @ task).max()))

    def closest(self, count: int) -> dict[tuple[Catalog, str], Profile]:
        keys = list(self._rows)
        return {
            (catalog, entry_id): document_of(entry, []).profile
            for catalog, entry_id in (keys[row] for row in self._order[:count])
            if (entry := catalog.get(entry_id))
        }

    def meaning(self, catalog: Catalog, entry_id: str) -> Meaning:
        row = self._rows.get((catalog, entry_id))
        return self._common._replace(closeness=0.0 if row is None else float(self._cosines[row]))


def embed_entries(corpus: Corpus, embedder: Embedder) -> Meanings:
    """The vector of each entry that a task may bring up. Only a new or changed one is computed."""
    texts = {
        (catalog, entry.id): _text_of(entry)
        for catalog in corpus.catalogs
        for entry in catalog.entries("active")
        if corpus.may_offer(catalog, entry)
    }
    vectors = embedder.embed_all(list(texts.values()), corpus.progress)
    rows = {key: row for row, key in enumerate(texts)}
    return Meanings(embedder, rows, vectors, embedder.embed_all(routine_tasks()))


def _text_of(entry: Entry) -> str:
    return f"{entry.name}. {entry.advice}. {', '.join(entry.tags)}. {entry.cause} {entry.fix}"


def _spelt_out(task: str) -> str:
    """The model knows "database" far better than "db"."""
    full = abbreviations()
    return re.sub(r"[A-Za-z0-9]+", lambda word: full.get(word[0].lower(), word[0]), task)
