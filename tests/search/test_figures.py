"""Preflight's figures on the labelled sets must not drop. Raise these when they rise."""

import pytest

from benchmarks.retrieval.run import HERE, score

BY_WORDS = {}
BY_MEANING = {}


def shortfalls(name, floors, *, semantic):
    figures, _ = score("preflight", HERE / name, semantic=semantic)
    return {key: figures[key] for key, floor in floors.items() if figures[key] < floor}


@pytest.mark.parametrize("name", BY_WORDS)
def test_figures_by_words(name):
    assert shortfalls(name, BY_WORDS[name], semantic=False) == {}


@pytest.mark.external
@pytest.mark.parametrize("name", BY_MEANING)
def test_figures_with_the_semantic_extra(name):
    assert shortfalls(name, BY_MEANING[name], semantic=True) == {}
