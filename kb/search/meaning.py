"""How close a task is in meaning to each active entry. Needs the `semantic` extra."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from kb.search import vocabulary
from kb.search.document import Profile, document_of
from kb.search.relevance import Meaning

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.search.corpus import Corpus
    from kb.search.embedder import Embedder, Vectors
    from kb.store.catalog import Catalog

_MOST_NEW_WITHOUT_WAITING = 10
# The tenth closest entry shows how close a task is to things in general. A store too small to
# have that many unrelated entries gets the usual figure.
_CROWD_RANK = 10
_SMALLEST_CROWD = 30
_USUAL_CROWD = 0.2


class _Table(NamedTuple):
    """The vectors of the entries of a corpus that may be shown unasked."""

    version: object
    rows: dict[tuple[Catalog, str], int]
    vectors: Vectors
    routine: Vectors


_tables: WeakKeyDictionary[Corpus, _Table] = WeakKeyDictionary()


class Comparison:
    """One task beside every entry."""

    def __init__(self, table: _Table, task: Vectors) -> None:
        self._rows = table.rows
        self._cosines = table.vectors @ task
        self._order = np.argsort(-self._cosines)
        ranked = self._cosines[self._order[:_CROWD_RANK]].tolist() or [0.0]
        crowd = ranked[-1] if len(self._rows) > _SMALLEST_CROWD else _USUAL_CROWD
        self._common = Meaning(0.0, ranked[0], crowd, float((table.routine @ task).max()))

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


def compare(corpus: Corpus, embedder: Embedder, task: str) -> Comparison:
    return Comparison(_table(corpus, embedder), embedder.embed(_spelt_out(task)))


def embed_entries(corpus: Corpus, embedder: Embedder) -> bool:
    """Embed new and changed entries. Returns False if a corpus that must not wait has more."""
    return _table(corpus, embedder) is _tables.get(corpus)


def _table(corpus: Corpus, embedder: Embedder) -> _Table:
    version = (embedder, [(catalog.epoch, catalog.generation) for catalog in corpus.catalogs])
    if corpus in _tables and _tables[corpus].version == version:
        return _tables[corpus]
    texts = {
        (catalog, entry.id): _text_of(entry)
        for catalog in corpus.catalogs
        for entry in catalog.entries("active")
        if entry.is_shown_to(corpus.groups) and not corpus.is_shadowed(entry.id, catalog)
    }
    vectors, complete = embedder.embed_all(
        list(texts.values()),
        most_new=None if corpus.wait else _MOST_NEW_WITHOUT_WAITING,
        progress=corpus.progress,
    )
    routine, _ = embedder.embed_all(vocabulary.routine_tasks())
    table = _Table(version, {key: row for row, key in enumerate(texts)}, vectors, routine)
    if complete:
        _tables[corpus] = table
    else:
        corpus.behind = True
    return table


def _text_of(entry: Entry) -> str:
    return f"{entry.name}. {entry.advice}. {', '.join(entry.tags)}. {entry.cause} {entry.fix}"


def _spelt_out(task: str) -> str:
    """The model knows "database" far better than "db"."""
    full = vocabulary.abbreviations()
    return re.sub(r"[A-Za-z0-9]+", lambda word: full.get(word[0].lower(), word[0]), task)
