"""Matching by meaning: texts become vectors, and a task is compared with each entry's.

This needs the libraries of the `semantic` extra, so only `semantic.load_embedder` imports it.
"""

from __future__ import annotations

import hashlib
import logging
import os
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from kb.core.environment import Progress, tracked
from kb.core.text import printable
from kb.model.entry import Entry
from kb.search.corpus import Corpus
from kb.search.document import Profile, document_of
from kb.search.terms import abbreviations, routine_tasks
from kb.store.catalog.catalog import Catalog

Vectors = NDArray[np.float32]
_MOST_TOKENS = 256  # what the model was made for
_LONGEST_TEXT = 2000
_QUICKLY_DONE = 200  # texts, which need no progress bar

_log = logging.getLogger(__name__)

# The tenth closest entry shows how close a task is to things in general. A store too small to
# have that many unrelated entries gets the usual figure.
_CROWD_RANK = 10
_SMALLEST_CROWD = 30
_USUAL_CROWD = 0.2


class Embedder:
    """The loaded model, with a cache of the vectors that it has computed."""

    def __init__(self, model: str, tokenizer: str, cache_file: str) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Texts this short gain little from threads, which stall badly on a busy machine.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._inputs = {item.name for item in self._session.get_inputs()}
        loaded: Any = Tokenizer.from_file(tokenizer)
        self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded  # 1.x or 0.x
        self._cache = _VectorCache(cache_file)
        self.dimensions = len(self.embed("a model that cannot answer should fail now"))

    def embed(self, text: str) -> Vectors:
        """One text's vector. One at a time is as fast as batches are, on a CPU."""
        encoding = self._tokenizer.encode(printable(text[:_LONGEST_TEXT]))
        tokens = [t for t, real in zip(encoding.ids, encoding.attention_mask, strict=True) if real]
        *body, end_mark = tokens
        ids = np.array([[*body[: _MOST_TOKENS - 1], end_mark]], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        mean: Vectors = states[0].mean(axis=0).astype(np.float32)
        return mean / np.linalg.norm(mean)

    def embed_all(self, texts: Sequence[str], progress: Progress | None = None) -> Vectors:
        """A row for each text. Each is cached by its content, so it is computed only once."""
        keys = [hashlib.sha256(ascii(text).encode()).digest()[:16] for text in texts]
        known = self._cache.read(keys, size=4 * self.dimensions)
        missing = [(key, text) for key, text in zip(keys, texts, strict=True) if key not in known]
        progress = progress if len(missing) > _QUICKLY_DONE else None
        for key, text in tracked(missing, "Embedding entries", progress):
            known[key] = self.embed(text).tobytes()
            self._cache.write(key, known[key])  # at once, so an interrupted first run is not lost
        rows = np.frombuffer(b"".join(known[key] for key in keys), dtype=np.float32)
        return rows.reshape(len(keys), self.dimensions)

    def embed_entries(self, corpus: Corpus) -> Meanings:
        """The vectors of all the entries that a task may bring up.

        Only those of new or changed entries are computed.
        """
        texts = {
            (catalog, entry.id): _text_of(entry)
            for catalog in corpus.catalogs
            for entry in catalog.entries("active")
            if corpus.may_offer(catalog, entry)
        }
        vectors = self.embed_all(list(texts.values()), corpus.progress)
        rows = {key: row for row, key in enumerate(texts)}
        return Meanings(self, rows, vectors, self.embed_all(routine_tasks()))


class _VectorCache:
    """Vectors by the hash of their text. When it cannot be used, they are computed again."""

    def __init__(self, path: str) -> None:
        self._path = path

    def read(self, keys: Sequence[bytes], size: int) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        try:
            with closing(self._connect()) as database:
                query = "SELECT key, vector FROM vectors WHERE key = ? AND length(vector) = ?"
                for key in keys:
                    found.update(database.execute(query, (key, size)))
        except (OSError, sqlite3.OperationalError) as error:  # unwritable or busy
            _log.warning("Cannot read the vectors in %s: %s", self._path, error)
        except sqlite3.DatabaseError as error:
            _log.warning("Removing the damaged vectors in %s: %s", self._path, error)
            with suppress(OSError):
                os.remove(self._path)
        return found

    def write(self, key: bytes, vector: bytes) -> None:
        try:
            with closing(self._connect()) as database, database:
                database.execute("REPLACE INTO vectors VALUES (?, ?)", (key, vector))
        except (OSError, sqlite3.Error) as error:
            _log.debug("Cannot save the vectors in %s: %s", self._path, error)

    def _connect(self) -> sqlite3.Connection:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        database = sqlite3.connect(self._path, timeout=1)
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        return database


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
    """How close one task is to every entry."""

    def __init__(self, meanings: Meanings, task: Vectors) -> None:
        self._rows = meanings.rows
        self._cosines = meanings.vectors @ task
        self._order = np.argsort(-self._cosines)
        ranked = self._cosines[self._order[:_CROWD_RANK]].tolist() or [0.0]
        crowd = ranked[-1] if len(self._rows) > _SMALLEST_CROWD else _USUAL_CROWD
        self._common = Meaning(0.0, ranked[0], crowd, float((meanings.routine @ task).max()))

    def closest(self, count: int) -> dict[tuple[Catalog, str], Profile]:
        """The profiles of the `count` entries that are closest to the task, by catalog and id."""
        keys = list(self._rows)
        return {
            (catalog, entry_id): document_of(entry, []).profile
            for catalog, entry_id in (keys[row] for row in self._order[:count])
            if (entry := catalog.get(entry_id))
        }

    def meaning(self, catalog: Catalog, entry_id: str) -> Meaning:
        row = self._rows.get((catalog, entry_id))
        return self._common._replace(closeness=0.0 if row is None else float(self._cosines[row]))


def _text_of(entry: Entry) -> str:
    return f"{entry.name}. {entry.advice}. {', '.join(entry.tags)}. {entry.cause} {entry.fix}"


def _spelt_out(task: str) -> str:
    """The task with its abbreviations in full: the model knows "database" far better than "db"."""
    full = abbreviations()
    return re.sub(r"[A-Za-z0-9]+", lambda word: full.get(word[0].lower(), word[0]), task)
