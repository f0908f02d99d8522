"""Recall's figures on the labelled sets must not drop. Raise these when they rise."""

import pytest

from benchmarks.retrieval import pastes
from benchmarks.retrieval.run import HERE, score

pytestmark = pytest.mark.slow

# found and top3 at least, wrong at most
FIGURES = {
    "recall": (0.98, 1.0, 0.0),
    "recall-servers": (0.97, 1.0, 0.0),
    "recall-tooling": (0.94, 0.98, 0.0),
    "recall-scripts": (0.96, 1.0, 0.0),
}


@pytest.mark.parametrize("name", FIGURES)
def test_figures(name):
    found, top3, wrong = FIGURES[name]
    figures, misses = score("recall", HERE / name)
    assert figures["found"] >= found, misses
    assert figures["top3"] >= top3, misses
    assert figures["wrong"] <= wrong, misses
    assert figures["wrong_exact"] == 0, misses


@pytest.mark.parametrize("name", ["recall-servers", "recall-scripts"])
def test_pasted_lines_are_found_in_long_logs(name):
    for figures in pastes.figures(HERE / name, HERE / name / "pastes.json", lines=60).values():
        assert figures["found"] >= 0.96
        assert figures["wrong"] <= 0.02
        assert figures["wrong_exact"] == 0
