"""Recall's figures on the labelled sets must not drop. Raise these when they rise."""

import pytest

from benchmarks.retrieval.run import HERE, score

# found and top3 at least, wrong at most
FIGURES = {
    "recall": (1.0, 1.0, 0.0),
    "recall-servers": (0.97, 1.0, 0.0),
    "recall-tooling": (0.95, 0.98, 0.0),
    "recall-scripts": (0.96, 1.0, 0.02),
}


@pytest.mark.parametrize("name", FIGURES)
def test_figures(name):
    found, top3, wrong = FIGURES[name]
    figures, misses = score("recall", HERE / name)
    assert figures["found"] >= found, misses
    assert figures["top3"] >= top3, misses
    assert figures["wrong"] <= wrong, misses
    assert figures["wrong_exact"] == 0, misses
