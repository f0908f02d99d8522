"""Preflight's figures on the labelled sets must not drop. Raise these when they rise."""

import pytest

from benchmarks.retrieval.run import HERE, score

BY_WORDS = {
    "preflight": {"caught": 0.62, "direct": 0.93, "useful": 0.75, "silent": 0.88},
    "preflight-data": {"caught": 0.70, "direct": 0.95, "useful": 0.82, "silent": 0.87},
    "preflight-wearable": {"caught": 0.64, "direct": 0.96, "useful": 0.92, "silent": 0.96},
}
# A little lower than measured, since the model's arithmetic differs between processors.
BY_MEANING = {
    "preflight": {"caught": 0.70, "useful": 0.73, "silent": 0.86},
    "preflight-wearable": {"caught": 0.69, "useful": 0.80, "silent": 0.96},
}


def shortfalls(name, floors, *, semantic):
    figures, _ = score("preflight", HERE / name, semantic=semantic)
    return {key: figures[key] for key, floor in floors.items() if figures[key] < floor}


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_WORDS)
def test_figures_by_words(name):
    assert shortfalls(name, BY_WORDS[name], semantic=False) == {}


@pytest.mark.external
@pytest.mark.parametrize("name", BY_MEANING)
def test_figures_with_the_semantic_extra(name):
    assert shortfalls(name, BY_MEANING[name], semantic=True) == {}
