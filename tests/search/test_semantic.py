import sys
from pathlib import Path

import pytest

from kb.core.errors import KbError
from kb.search import semantic
from kb.search.semantic import load_embedder
from tests.search.shelf import preflight, shown, three

REFUND = {
    "title": "A shopper was refunded twice for one order",
    "rule": "Look for an earlier refund before refunding a shopper",
}
PARAPHRASE = "a buyer got their money back two times for a single purchase"


@pytest.fixture
def embedder(home):
    return load_embedder(None, str(home / "vectors"))


@pytest.fixture
def embedded(embedder, monkeypatch):
    """The texts that the model has been run on."""
    texts, embed = [], embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda text: texts.append(text) or embed(text))
    return texts


def test_a_missing_extra_is_named(monkeypatch, home):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(KbError, match=r"onnxruntime.* not installed.*\[semantic\]"):
        load_embedder(None, str(home))


@pytest.mark.external
def test_a_folder_without_a_model_is_named(home):
    with pytest.raises(KbError, match=f"no semantic model in {home}"):
        load_embedder(str(home), str(home))


@pytest.mark.external
def test_a_damaged_model_is_named(home, capfd):
    (home / "model.onnx").write_text("not a model")
    (home / "tokenizer.json").write_text("{}")
    with pytest.raises(KbError, match=r"model\.onnx cannot be loaded"):
        load_embedder(str(home), str(home))
    assert capfd.readouterr().err == ""


@pytest.mark.external
def test_a_model_in_a_folder_gives_the_same_vectors(embedder, home):
    folder = Path(semantic._hub_file("tokenizer.json")).parent
    assert load_embedder(str(folder), str(home)).embed("fly") @ embedder.embed("fly") > 0.999


@pytest.mark.external
def test_meaning_finds_what_words_miss_and_keeps_quiet(embedder):
    corpus = three(refund=REFUND).corpus()
    assert shown(corpus, PARAPHRASE) == []
    hits = preflight(corpus, PARAPHRASE, embedder=embedder)
    assert [(hit.id, hit.why) for hit in hits] == [("refund", "similar in meaning")]
    assert shown(corpus, "deploy to fly", embedder=embedder) == ["fly"]
    for task in ("make the logo bigger", "", "x" * 100_000, "lone \ud800 surrogate"):
        assert shown(corpus, task, embedder=embedder) == []


@pytest.mark.external
@pytest.mark.parametrize("more", [{"visibility": "private"}, {"group": "a"}, {"status": "fixed"}])
def test_meaning_shows_nothing_that_words_may_not(embedder, more):
    assert shown(three(refund=REFUND | more).corpus(), PARAPHRASE, embedder=embedder) == []


@pytest.mark.external
def test_only_new_text_is_embedded(embedder, embedded):
    shelf = three()
    shown(shelf.corpus(), PARAPHRASE, embedder=embedder)
    embedded.clear()
    shelf.put({"refund": REFUND})
    assert shown(shelf.corpus(), PARAPHRASE, embedder=embedder) == ["refund"]
    assert [text[:12] for text in embedded] == [REFUND["title"][:12], PARAPHRASE[:12]]


@pytest.mark.external
def test_a_damaged_vector_cache_is_replaced(embedder, embedded, home):
    embedder.embed_all(["one"])
    (cache,) = (home / "vectors").iterdir()
    cache.write_bytes(b"rubbish" * 1000)
    for _ in range(2):
        assert embedder.embed_all(["one"]).shape == (1, 384)
    assert embedded == ["one", "one"]
