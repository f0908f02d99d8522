import random
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from whoosh.writing import SegmentWriter

from kb import error_log
from kb.core.environment import Environment
from kb.search import index
from kb.search.corpus import WORDS
from kb.search.document import ERROR
from kb.search.error_terms import error_terms
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store
from tests.search.shelf import EMAIL, FLY, Shelf, corpus_of, numbered, shown, three

SEARCH = """
import sys
from kb.search.corpus import Corpus
from kb.store.catalog.catalog import Catalog
from kb.core.environment import Environment
from kb.store.places import Store
from kb.store.config import Stores
catalog = Catalog(Store("team", sys.argv[1], "standalone", Environment()))
catalog.refresh()
"""
PRINT = "print(Corpus([catalog], viewer=Stores(Environment())).by_words('fly')[0][0].id)"


@pytest.fixture
def built(monkeypatch):
    """The ids that have been indexed, in order."""
    ids, add_document = [], SegmentWriter.add_document

    def noting(writer, **fields):
        ids.append(fields["id"])
        add_document(writer, **fields)

    monkeypatch.setattr(SegmentWriter, "add_document", noting)
    return ids


@pytest.fixture
def small_is_five(monkeypatch):
    monkeypatch.setattr(index, "SMALL", 5)


def found(corpus, text):
    return [entry.id for entry, _ in corpus.by_words(text)]


def in_a_hook(shelf):
    """The shelf's corpus, for a request with a deadline."""
    store = shelf.catalog.store
    catalog = Catalog(Store(store.name, store.path, store.kind, Environment().in_a_hurry()))
    catalog.refresh()
    return corpus_of(catalog)


def start(shelf, code, *options):
    command = [sys.executable, *options, "-c", SEARCH + code, str(shelf.path)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_only_what_changed_is_indexed_again(built):
    shelf = Shelf({**numbered(30), "fly": FLY})
    shelf.corpus().update()
    built.clear()
    shelf.corpus().update()
    shelf.put({"fly": FLY | {"xN": 4}})
    shelf.corpus().update()
    assert built == []
    shelf.put({"fly": EMAIL, "new": {"title": "Zebra"}})
    assert found(shelf.corpus(), "newsletter") == ["fly"]
    assert built == ["fly", "new"]


def test_a_long_lived_corpus_follows_edits_and_deletions():
    shelf = three(**numbered(20))
    corpus = shelf.corpus()
    assert found(corpus, "fly") == ["fly"]
    shelf.put({"fly": {"title": "Zebra"}})
    shelf.remove("email")
    assert (found(corpus, "fly newsletter"), found(corpus, "zebra")) == ([], ["fly"])
    assert (corpus.size, corpus.frequency("ssh", WORDS)) == (22, 0)


def test_many_small_updates_equal_one_build_and_leave_few_segments():
    shelf, chance, titles = Shelf(), random.Random(3), {}
    for step in range(60):
        id_ = f"e{chance.randrange(40)}"
        if id_ in titles and step % 3 == 0:
            shelf.remove(id_)
            del titles[id_]
        else:
            titles[id_] = f"word{chance.randrange(6)}"
            shelf.put({id_: {"title": titles[id_]}})
        opened = index.Index(shelf.catalog)
        opened.update()
        assert len(opened.segments()) <= 6
    for word in set(titles.values()):
        assert sorted(found(shelf.corpus(), word)) == sorted(i for i in titles if titles[i] == word)


@pytest.mark.parametrize("damage", ["removed", "emptied", "cut", "one bit", "a term"])
def test_a_damaged_index_is_rebuilt(damage, built):
    shelf = three()
    shelf.corpus().update()
    data = bytearray(shelf.index_file.read_bytes())
    if damage == "one bit":
        data[len(data) // 2] ^= 1
    spoilt = {"emptied": b"", "cut": data[:20], "a term": data.replace(b"fly", b"xxx")}
    shelf.index_file.write_bytes(spoilt.get(damage, data))
    if damage == "removed":
        shelf.index_file.unlink()
    assert found(shelf.corpus(), "fly") == found(shelf.corpus(), "fly") == ["fly"]
    assert len(built) == 6


def test_the_index_of_an_earlier_catalog_is_not_trusted():
    shelf = three()
    shelf.corpus().update()
    kept = shutil.move(shelf.index_file, Path.home())
    shelf.catalog.close()
    shutil.rmtree(shelf.catalog.cache_dir)
    shelf = Shelf({"fly": {"title": "Zebra"}})
    shutil.move(kept, shelf.catalog.cache_dir)
    assert found(shelf.corpus(), "zebra") == ["fly"]


def test_with_no_cache_the_index_lives_in_memory(home, monkeypatch):
    (home / "file").write_text("")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "file/cache"))
    monkeypatch.setenv("TMPDIR", str(home / "file"))
    shelf = three()
    assert shelf.catalog.cache_dir is None
    assert found(shelf.corpus(), "fly") == ["fly"]


def test_an_index_that_cannot_be_saved_still_answers():
    shelf = three()
    shelf.corpus().update()
    path = shelf.index_file
    path.unlink()
    path.mkdir()
    assert found(shelf.corpus(), "fly") == ["fly"]


def test_without_waiting_only_small_updates_are_made(small_is_five):
    shelf = three()
    corpus = in_a_hook(shelf)
    assert (found(corpus, "fly"), corpus.behind) == (["fly"], False)
    shelf.put(numbered(6))
    corpus = in_a_hook(shelf)
    assert (found(corpus, "fly widget0"), corpus.behind) == (["fly"], True)
    shelf.corpus().update()
    assert (found(corpus, "widget0"), corpus.behind) == (["n0"], False)


def test_an_index_that_is_behind_does_not_show_a_retired_rule(small_is_five):
    shelf = three()
    shelf.corpus().update()
    shelf.put({**numbered(6), "fly": FLY | {"status": "archived"}})
    assert shown(in_a_hook(shelf), "deploy to fly") == []


def test_the_starter_pack_is_never_too_large_for_a_hook(small_is_five):
    corpus = in_a_hook(Shelf(numbered(10), kind="starter"))
    assert (found(corpus, "widget3"), corpus.behind) == (["n3"], False)


def test_only_long_work_reports_progress(small_is_five):
    calls = []

    @contextmanager
    def progress(label, total):
        calls.append((label, total))
        yield lambda: calls.append("step")

    shelf = Shelf(numbered(8))
    shelf.corpus(progress=progress).update()
    shelf.put({"fly": FLY})
    shelf.corpus(progress=progress).update()
    assert calls == [("Indexing team", 8), *["step"] * 8]


def test_entries_of_any_status_are_found_by_error():
    error = "ModuleNotFoundError: No module named 'yaml'"
    shelf = three(old={"title": "A missing parser", "status": "archived", "error": error})
    wanted = error_terms(shelf.catalog.get("old"), shelf.catalog.diagnosis("old"))
    corpus = shelf.corpus()
    assert corpus.by_error(wanted)[0][0].id == "old"
    assert corpus.frequency(wanted[0], (ERROR,)) >= 1
    assert found(corpus, "parser") == ["old"]


def test_statistics_are_pooled_over_the_stores():
    corpus = corpus_of(three().catalog, Shelf({"other": FLY}, name="personal").catalog)
    corpus.update()
    assert (corpus.size, corpus.frequency("ssh", WORDS)) == (4, 2)


def test_processes_that_index_at_once_all_answer():
    shelf = three(**numbered(250))
    processes = [start(shelf, PRINT) for _ in range(4)]
    assert [process.communicate() for process in processes] == [("fly\n", "")] * 4


@pytest.mark.parametrize("call", ["os.fsync", "os.replace"])
def test_a_process_killed_while_saving_harms_nothing(call):
    shelf = three()
    shelf.corpus().update()
    shelf.put(numbered(2))
    die = f"import os\n{call} = lambda *a, **k: os.kill(os.getpid(), 9)\n"
    process = start(shelf, die + PRINT)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert found(shelf.corpus(), "widget1") == ["n1"]
    shelf.put(numbered(9))
    shelf.corpus().update()
    assert found(shelf.corpus(), "widget8") == ["n8"]


def test_whoosh_compiles_in_silence(tmp_path):
    shutil.copytree(
        Path(sys.modules["whoosh"].__file__).parent,
        tmp_path / "fresh/whoosh",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    fresh = f"import sys; sys.path.insert(0, {str(tmp_path / 'fresh')!r})\n"
    command = [sys.executable, "-W", "always::SyntaxWarning", "-c"]
    command += [f"{fresh}{SEARCH}{PRINT}", three().path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("fly\n", "")


def test_an_index_whose_entries_have_all_gone_takes_new_ones():
    shelf = Shelf({"fly": FLY})
    shelf.corpus().update()
    shelf.remove("fly")
    assert shown(shelf.corpus(), "deploy to flyyyy") == found(shelf.corpus(), "fly") == []
    shelf.put({"email": EMAIL})
    assert found(shelf.corpus(), "newsletter") == ["email"]


def test_damage_behind_an_open_index_is_not_kept():
    shelf = three()
    corpus = shelf.corpus()
    corpus.update()
    path = shelf.index_file
    path.write_bytes(path.read_bytes().replace(b"ssh", b"xxx"))
    shelf.put({"zebra": {"title": "Zebra"}})
    corpus.update()
    assert found(shelf.corpus(), "ssh") == ["fly"]


def test_damage_is_logged():
    shelf = three()
    shelf.corpus().update()
    shelf.index_file.write_bytes(b"rubbish")
    shelf.corpus().update()
    assert (
        f"read the index in {shelf.catalog.cache_dir}"[:60]
        in error_log.read(Environment())[0]["where"]
    )


def test_indexing_writes_nothing_in_the_store():
    shelf = three()
    before = sorted(shelf.path.rglob("*"))
    shelf.corpus().update()
    assert shelf.index_file.is_file()
    assert sorted(shelf.path.rglob("*")) == before
