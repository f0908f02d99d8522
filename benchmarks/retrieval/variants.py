"""A labelled preflight set, asked of stores of other sizes and shapes than its own."""

from __future__ import annotations

import json
import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from padding import filler
from score import Row, read_rows

from kb.core.environment import Environment
from kb.search.corpus import Corpus
from kb.search.semantic import load_embedder
from kb.store.catalog.catalog import Catalog
from kb.store.config import Stores
from kb.store.places import Store

if TYPE_CHECKING:
    from kb.search.embedding import Embedder

HERE = Path(__file__).parent
SAMPLES = {3: 30, 15: 8}  # entries in a sample: how many samples
PADDED = (1000, 10_000)


class Variant(NamedTuple):
    name: str  # samples of one size share a name
    entries: list[Row]
    queries: list[Row]


def variants(folder: Path) -> Iterator[Variant]:
    entries, queries = read_rows(folder / "mistakes.jsonl"), read_rows(folder / "queries.jsonl")
    for size, count in SAMPLES.items():
        for seed in range(count):
            sample = random.Random(seed).sample(entries, size)
            yield Variant(f"{size} entries", sample, _labelled_for(sample, queries))
    yield Variant("whole", entries, queries)
    terse = [{key: entry[key] for key in ("id", "title", "rule", "severity")} for entry in entries]
    yield Variant("title and rule only", terse, queries)
    for size in PADDED:
        yield Variant(f"padded to {size}", entries + filler(size - len(entries)), queries)


def the_embedder() -> Embedder:
    """The model, with the user's own vector cache, so that a second run is quick."""
    folder = os.environ.get("KB_SEMANTIC_MODEL")
    embedder = load_embedder(folder, Environment().user_dir("CACHE", "vectors"))
    embedder.embed = cache(embedder.embed)  # each task is asked of dozens of stores
    return embedder


@contextmanager
def corpus_of(entries: list[Row]) -> Iterator[Corpus]:
    """A scratch store of these records. JSON is YAML, so each is its own front matter."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_CACHE_HOME=f"{scratch}/cache", XDG_STATE_HOME=f"{scratch}/state")
        store = Path(scratch, "store")
        (store / "mistakes").mkdir(parents=True)
        (store / "kb.yaml").write_text("format: 1\n")
        for entry in entries:
            text = f"---\n{json.dumps(entry, ensure_ascii=False)}\n---\n"
            (store / "mistakes" / f"{entry['id']}.md").write_text(text, "utf-8")
        with closing(Catalog(Store("set", str(store), "standalone", Environment()))) as catalog:
            catalog.refresh()
            corpus = Corpus([catalog], viewer=Stores(Environment()))
            corpus.update()
            yield corpus


def _labelled_for(sample: list[Row], queries: list[Row]) -> list[Row]:
    """The queries with the labels that are left. Silence is expected where none is."""
    ids = {entry["id"] for entry in sample}
    relabelled = (query | {"relevant": [*ids.intersection(query["relevant"])]} for query in queries)
    return [q for q in relabelled if q["relevant"] or ids.isdisjoint(q["acceptable"])]
