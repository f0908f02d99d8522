#!/usr/bin/env python3
"""Fit the weights in kb/search/preflight/relevance.py, and print them. Needs the `semantic` extra.

It learns from two sets at every size. The wearable set stays out, to be scored unseen.
"""

from __future__ import annotations

import numpy as np
from score import Row
from variants import HERE, SAMPLES, corpus_of, the_embedder, variants

from kb.search.preflight.relevance import Evidence, judge
from kb.search.semantic.meaning import embed_entries
from kb.search.semantic.model import Embedder

SETS = ("preflight", "preflight-data")
KINDS_WITH_A_RULE = ("direct", "paraphrase", "prompt", "command")
# Measures that add nothing to the others, with and without the model.
UNUSED = {"BY_WORDS": ("depth",), "BY_MEANING": ("lead",)}
SHARES = {"whole": 3.0} | {f"{size} entries": 8 / count for size, count in SAMPLES.items()}


def label(query: Row, entry_id: str) -> tuple[float, float]:
    """The answer to learn, and how much it matters: noise on a harmless task matters most."""
    if entry_id in query["relevant"]:
        return 1.0, 2.0
    if entry_id in query["acceptable"]:
        return 0.5, 0.3
    return 0.0, 1.0 if query["kind"] in KINDS_WITH_A_RULE else 3.0


def examples(embedder: Embedder | None) -> np.ndarray:
    """A row for each task and candidate: its evidence, the answer, and the row's weight."""
    rows = []
    for name in SETS:
        for variant in variants(HERE / name):
            with corpus_of(variant.entries) as corpus:
                meanings = embed_entries(corpus, embedder) if embedder else None
                for query in variant.queries:
                    for item in judge(corpus, query["task"], meanings):
                        answer, weight = label(query, item.id)
                        rows.append((*item.evidence, answer, weight * SHARES.get(variant.name, 1)))
    return np.array(rows)


def logistic_regression(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Newton's method, with a slight pull towards zero."""
    pull, fitted = 0.5, np.zeros(x.shape[1])
    for _ in range(15):
        p = 1 / (1 + np.exp(-x @ fitted))
        curvature = (x.T * (weights * p * (1 - p))) @ x + pull * np.eye(len(fitted))
        fitted -= np.linalg.solve(curvature, x.T @ (weights * (p - y)) + pull * fitted)
    return fitted


def main() -> None:
    for name, embedder in (("BY_WORDS", None), ("BY_MEANING", the_embedder())):
        rows = examples(embedder)
        used = [field not in UNUSED[name] for field in Evidence._fields]
        fitted = logistic_regression(rows[:, :-2] * used, rows[:, -2], rows[:, -1])
        print(name, "=", Evidence(*fitted.round(2).tolist()), flush=True)


if __name__ == "__main__":
    main()
