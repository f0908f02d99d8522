"""The order of a shortlist, which is Whoosh's BM25F over all the user's stores."""

import pytest

from tests.search.shelf import FLY, Shelf, corpus_of, numbered, starter_pack, three


def listed(corpus, task):
    return [entry.id for entry, _ in corpus.by_bm25f(task)]


def test_one_shared_word_is_enough_and_more_come_first():
    assert listed(three().corpus(), "email the postgres index report") == ["index", "email"]


def test_a_rare_word_outweighs_a_common_one_across_stores():
    common = {f"c{n}": {"rule": f"Watch the queue {n}"} for n in range(9)}
    mine = Shelf({"mine": {"rule": "Watch the ledger"}}, name="mine")
    corpus = corpus_of(Shelf(common).catalog, mine.catalog, Shelf(name="empty").catalog)
    assert listed(corpus, "queue ledger")[0] == "mine"


def test_a_word_counts_for_less_in_a_long_story():
    padding = " ".join(f"widget{n}" for n in range(200))
    stories = {"long": f"The ledger. {padding}", "short": "The ledger."}
    shelf = Shelf({id_: {"rule": "Be careful", "cause": text} for id_, text in stories.items()})
    assert listed(shelf.corpus(), "ledger") == ["short", "long"]


@pytest.mark.parametrize("task", ["", "continue", "Looks good, go ahead", "yes, fix it", "1"])
def test_words_that_fill_every_task_find_nothing(task):
    shelf = Shelf({"chatty": {"rule": "Look ahead, continue and go fix 1 good thing"}})
    assert listed(shelf.corpus(), task) == []


@pytest.mark.parametrize("keys", [{"visibility": "private"}, {"group": "a"}, {"status": "fixed"}])
def test_what_preflight_hides_is_not_listed(keys):
    assert listed(corpus_of(Shelf({"fly": FLY | keys}).catalog, starter_pack()), "fly") == []


def test_edits_and_removals_show_at_once():
    shelf = three(**numbered(20))
    corpus = shelf.corpus()
    assert listed(corpus, "fly email") == ["fly", "email"]
    shelf.put({"index": {"rule": "Email nobody", "files": ["zebra/*.py"]}})
    shelf.remove("email")
    assert listed(corpus, "postgres email") == listed(corpus, "zebra") == ["index"]
