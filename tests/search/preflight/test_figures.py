"""Preflight's figures on the labelled sets must not drop. Raise these when they rise."""

import pytest

from benchmarks.retrieval.run import HERE, score

BY_WORDS = {
    "preflight": {"caught": 0.69, "direct": 1.0, "useful": 0.76, "silent": 0.91},
    "preflight-data": {"caught": 0.70, "direct": 0.95, "useful": 0.87, "silent": 0.91},
    "preflight-wearable": {"caught": 0.64, "direct": 0.96, "useful": 0.83, "silent": 0.93},
}
# A little lower than measured, since the model's arithmetic differs between processors.
BY_MEANING = {
    "preflight": {"caught": 0.76, "useful": 0.73, "silent": 0.88},
    "preflight-wearable": {"caught": 0.75, "useful": 0.78, "silent": 0.96},
}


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
