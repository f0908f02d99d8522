#!/usr/bin/env python3
"""Fit the weights in kb/search/relevance.py, and print them.

    python benchmarks/retrieval/fit.py [--semantic] [PROJECT...]

It learns from two invented sets at several sizes; the wearable set stays out. Each PROJECT is a
folder of real mistakes.jsonl, queries.jsonl and scopes.jsonl, used with and without its scopes.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from score import Row, read_rows
from variants import HERE, SAMPLES, Variant, corpus_of, the_embedder, variants

from kb.search.embedding import Embedder
from kb.search.preflight import without_name
from kb.search.relevance import Evidence, judge

INVENTED = ("preflight", "preflight-data")
KINDS_WITH_A_RULE = ("direct", "paraphrase", "prompt", "command")
# How much each store counts. By words, which is the default, real projects count most.
REAL_SHARE_BY_WORDS = 5.0
SHARES = {"whole": 3.0} | {f"{n} entries": 8 / count for n, count in SAMPLES.items()}


def label(query: Row, entry_id: str) -> tuple[float, float]:
    """The answer to learn, and how much it matters: noise on a harmless task matters most."""
    if entry_id in query["relevant"]:
        return 1.0, 2.0
    if entry_id in query["acceptable"]:
        return 0.6, 0.7
    return 0.0, 1.0 if query["relevant"] or query["kind"] in KINDS_WITH_A_RULE else 3.0


def real_variants(folder: Path) -> Iterator[Variant]:
    entries, queries = read_rows(folder / "mistakes.jsonl"), read_rows(folder / "queries.jsonl")
    queries = [query | {"task": without_name(query["task"], folder.name)} for query in queries]
    scopes = {row["id"]: row for row in read_rows(folder / "scopes.jsonl")}
    yield Variant("real", entries, queries)
    yield Variant("real", [entry | scopes[entry["id"]] for entry in entries], queries)


def invented_variants() -> Iterator[Variant]:
    for name in INVENTED:
        yield from (each for each in variants(HERE / name) if len(each.entries) <= 1000)


def examples(stores: Iterator[Variant], embedder: Embedder | None) -> list[tuple[float, ...]]:
    """A row for each task and candidate: its evidence, the answer, and the row's weight."""
    rows = []
    shares = SHARES | ({} if embedder else {"real": REAL_SHARE_BY_WORDS})
    for variant in stores:
        with corpus_of(variant.entries) as corpus:
            meanings = embedder.embed_entries(corpus) if embedder else None
            for query in variant.queries:
                for item in judge(corpus, query["task"], meanings):
                    answer, weight = label(query, item.id)
                    rows.append((*item.evidence, answer, weight * shares.get(variant.name, 1)))
    return rows


def fitted(rows: list[tuple[float, ...]]) -> Evidence:
    """A logistic regression, by Newton's method, with a slight pull towards zero."""
    table = np.array(rows)
    x, y, weights = table[:, :-2], table[:, -2], table[:, -1]
    pull, found = 0.5, np.zeros(x.shape[1])
    for _ in range(15):
        p = 1 / (1 + np.exp(-x @ found))
        curvature = (x.T * (weights * p * (1 - p))) @ x + pull * np.eye(len(found))
        found -= np.linalg.solve(curvature, x.T @ (weights * (p - y)) + pull * found)
    return Evidence(*found.round(2).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="*")
    parser.add_argument("--semantic", action="store_true")
    options = parser.parse_args()
    embedder = the_embedder() if options.semantic else None
    rows = examples(invented_variants(), embedder)
    for folder in options.projects:
        rows += examples(real_variants(folder), embedder)
    print("BY_MEANING" if embedder else "BY_WORDS", "=", fitted(rows))


if __name__ == "__main__":
    main()
