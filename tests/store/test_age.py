"""What a store's past is cached in gives the answers that its files and commits would."""

import json
import os
import random
import shutil
from contextlib import closing

import pytest

from kb import KnowledgeBase, jobs
from kb.environment import Environment
from kb.model.usage import Outcome, Shown
from kb.search.similar import task_wording, tasks_like
from kb.store import check
from kb.store.catalog import usage
from kb.store.catalog.catalog import Catalog
from kb.store.catalog.usage import StoreUsage
from kb.store.git.log import Log
from kb.store.places import store_at
from tests.support import capture, git, kb, write_entry

TOKEN = "ghp_" + "a1B2c3D4e5" * 4
ERROR = "ModuleNotFoundError: No module named 'yaml'"


@pytest.fixture
def catalog(store):
    with closing(Catalog(store_at(str(store), Environment()))) as opened:
        opened.refresh()
        yield opened


def write_batch(store, day, clone="a", tasks=(), **shown):
    records = [{"day": day, "shown": shown}]
    records += [{"id": task, "day": day, "task": task, "mistake": ""} for task in tasks]
    path = store / f"usage/{day}-{clone}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(records))
    return path


def record(task):
    return kb("preflight", task, "--json").json["track_record"]


def spy_on(monkeypatch, owner, name):
    """The last argument of each call from here on."""
    real, seen = getattr(owner, name), []
    monkeypatch.setattr(owner, name, lambda *given: seen.append(given[-1]) or real(*given))
    return seen


def test_showings_follow_the_batches_that_come_and_go(store, catalog):
    def shown():
        return StoreUsage(catalog).showings({"x", "y"}).shown

    write_batch(store, "2026-01-02", x=2)
    assert shown() == {"x": Shown(2, "2026-01-02", "2026-01-02")}
    others = [
        write_batch(store, "2026-01-02", "b", x=1),
        write_batch(store, "2026-01-05", x=4, y=1),
    ]
    assert shown() == {
        "x": Shown(7, "2026-01-02", "2026-01-05"),
        "y": Shown(1, "2026-01-05", "2026-01-05"),
    }
    assert StoreUsage(catalog).clones() == {"a", "b"}
    for path in others:
        path.unlink()
    assert shown() == {"x": Shown(2, "2026-01-02", "2026-01-02")}
    assert StoreUsage(catalog).clones() == {"a"}


def test_an_outcome_leaves_with_its_batch(store):
    write_batch(store, "2026-01-01", tasks=["deploy to fly"])
    later = write_batch(store, "2026-01-02", tasks=["deploy the api to fly"])
    assert record("deploy to fly") == "2 similar tasks, no mistakes"
    later.unlink()
    write_batch(store, "2026-01-03", tasks=["send the newsletter"])
    assert record("deploy to fly") == "1 similar task, no mistakes"


def test_a_batch_from_a_wrong_clock_counts_once_its_day_has_come(store, clock):
    write_batch(store, "2030-06-01", tasks=["deploy to fly"])
    clock("2030-01-01")
    assert record("deploy to fly") == "no record of this kind of task"
    clock("2030-06-01")
    assert record("deploy to fly") == "1 similar task, no mistakes"


def test_the_filed_terms_find_what_comparing_every_task_would(store, catalog):
    chance, words = random.Random(1), "deploy fly api add fix kafka redis cache ci 12 login page"
    tasks = {" ".join(chance.choices(words.split(), k=chance.randint(0, 9))) for _ in range(300)}
    write_batch(store, "2026-01-01", tasks=tasks)
    outcomes = [Outcome(task, "2026-01-01", task) for task in tasks]
    for task in sorted(tasks)[::10]:
        found = StoreUsage(catalog).committed_like(task, task_wording())
        assert sorted(found) == sorted(tasks_like(task, outcomes))


def test_tasks_are_filed_again_when_the_words_change(store, catalog):
    write_batch(store, "2026-01-01", tasks=["deploy to fly"])
    assert not StoreUsage(catalog).committed_like("kafka", task_wording())
    all_alike = task_wording()._replace(weigh=lambda _task: {"same": 1.0}, version="other")
    assert StoreUsage(catalog).committed_like("kafka", all_alike)


def test_only_new_batches_are_read_and_an_unchanged_folder_is_not_listed(store, monkeypatch):
    write_batch(store, "2026-01-01", tasks=["deploy to fly"])
    record("deploy to fly")
    listed = spy_on(monkeypatch, usage, "list_folder")
    read = spy_on(monkeypatch, usage.usage_files, "read_batch")
    record("deploy to fly")
    assert (listed, read) == ([], [])
    new = write_batch(store, "2026-01-02")
    record("deploy to fly")
    assert read == [new.name]


def test_a_hook_leaves_a_backlog_of_usage_to_the_background(store, monkeypatch):
    id_ = capture("No PyYAML", "--error", ERROR, "--fix", "Install it")
    kb("recall", ERROR)
    for clone in range(100):
        write_batch(store, "2026-01-01", clone)
    read = spy_on(monkeypatch, usage.usage_files, "read_batch")
    started = []
    monkeypatch.setattr("kb.background._start", lambda job, _env: started.append(job))
    with KnowledgeBase(Environment(), wait=False) as base:
        assert [hit.id for hit in base.recall(ERROR).hits] == [id_]
    with KnowledgeBase(Environment(), wait=False) as base:
        base.update_indexes()
    assert (read, started) == ([], ["index", "index"])
    jobs.index(Environment())
    assert len(read) == 100


def test_a_new_worktree_starts_from_what_another_has_read(store, tmp_path, monkeypatch):
    write_batch(store, "2026-01-01", tasks=["deploy to fly"])
    git(store, "add", ".")
    git(store, "commit", "-m", "Usage")
    git(store, "worktree", "add", tree := tmp_path / "tree")
    write_batch(store, "2026-01-02", tasks=["deploy the api to fly"])
    assert (record("deploy to fly"), len(commits := logged())) == (
        "2 similar tasks, no mistakes",
        2,
    )
    read = spy_on(monkeypatch, usage.usage_files, "read_batch")
    spans = spy_on(monkeypatch, Log, "commits")
    monkeypatch.chdir(tree)
    assert (record("deploy to fly"), logged()) == ("1 similar task, no mistakes", commits)
    assert (read, spans) == ([], [])


@pytest.mark.parametrize("fault", ["damaged", "not a file", "of another version"])
def test_a_fault_in_a_cache_changes_no_answer(store, catalog, monkeypatch, fault):
    def answers():
        return record("deploy to fly"), kb("log").out, kb("check").out

    write_batch(store, "2026-01-01", tasks=["deploy to fly"])
    before = answers()
    for name in ("usage", "commits", "sound"):
        path = os.path.join(catalog.store.cache_dir, f"{name}.sqlite")
        if fault == "damaged":
            with open(path, "r+b") as file:
                file.write(b"rubbish" * 1000)
        elif fault == "not a file":
            os.unlink(path)
            os.mkdir(path)
        else:
            monkeypatch.setattr("kb.__version__", "99")
    assert answers() == answers() == before


def test_check_reads_a_sound_batch_once_and_again_when_it_changes(store, monkeypatch):
    write_batch(store, "2026-01-01")
    changing = write_batch(store, "2026-01-02")
    kb("check")
    read = spy_on(monkeypatch, check, "check_record")
    kb("check")
    assert read == []
    for text, kind in [(json.dumps([{"task": f"use {TOKEN}"}]), "secret"), ("[", "unreadable")]:
        changing.write_text(text)
        for _ in range(2):
            [problem] = kb("check", "--json", code=1).json["problems"]
            assert (store / problem["file"], problem["kind"]) == (changing, kind)
    assert set(read) == {f"usage/{changing.name}"}


def test_check_reads_a_sound_entry_again_when_it_or_what_it_points_to_changes(store, monkeypatch):
    kept = write_entry(store, "kept", "title: Kept")
    write_entry(store, "pointer", "title: Old\nmerged_into: kept")
    git(store, "add", ".")
    git(store, "commit", "-m", "By hand")
    kb("check", "--strict")
    names = spy_on(monkeypatch, check, "check_id")
    kb("check", "--strict")
    assert names == ["pointer"]
    write_entry(store, "kept", f"title: Use {TOKEN}")
    git(store, "commit", "-am", "A secret")
    assert "secret" in kb("check", code=1).out
    git(store, "rm", kept)
    git(store, "commit", "-m", "Gone")
    assert "which is not here" in kb("check").out


def test_check_of_one_file_reads_no_other(store, monkeypatch):
    write_entry(store, "kept", "title: Kept")
    write_entry(store, "pointer", "title: Old\nmerged_into: kept")
    broken = write_batch(store, "2026-01-01")
    broken.write_text("[")
    git(store, "add", ".")
    git(store, "commit", "-m", "By hand")
    records = spy_on(monkeypatch, check, "check_record")
    names = spy_on(monkeypatch, check, "check_id")
    assert kb("check", "mistakes/pointer.md", "--json").json["problems"] == []
    assert (records, names) == ([], ["pointer"])
    assert broken.name in kb("check", "usage", code=1).out


def logged(*options, cwd="."):
    return [row["commit"] for row in kb("log", *options, "--json", cwd=cwd).json]


def commit_at(store, monkeypatch, day):
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"2030-01-{day:02}T12:00:00Z")
    write_entry(store, f"day-{day}", f"title: Day {day}")
    git(store, "add", ".")
    git(store, "commit", "-m", f"Day {day}")


def test_log_keeps_gits_order_through_merges_wrong_clocks_and_rewrites(store, monkeypatch):
    def assert_as_git():
        assert logged() == git(store, "rev-list", "--date-order", "--no-merges", "HEAD").split()

    start = git(store, "rev-parse", "HEAD")
    for day in (2, 4):
        commit_at(store, monkeypatch, day)
    assert_as_git()
    git(store, "switch", "-c", "other", start)
    for day in (3, 5):
        commit_at(store, monkeypatch, day)
    assert_as_git()
    git(store, "merge", "--no-edit", "-")
    commit_at(store, monkeypatch, 1)
    assert_as_git()
    git(store, "commit", "--amend", "-m", "Reworded")
    git(store, "reflog", "expire", "--expire=now", "--all")
    git(store, "gc", "--prune=now")
    assert_as_git()


def test_log_asks_git_only_about_new_commits(store, monkeypatch):
    logged()
    start, spans = git(store, "rev-parse", "HEAD"), spy_on(monkeypatch, Log, "commits")
    id_ = capture("T")
    assert logged("-n", "1") == logged(id_) == [head := git(store, "rev-parse", "HEAD")]
    assert spans == [[head, f"^{start}"]]


def test_log_grows_when_a_shallow_clone_is_deepened(store, tmp_path):
    capture("T")
    url = f"file://{store.as_posix()}"
    git(tmp_path, "clone", "--depth=1", url, clone := tmp_path / "clone")
    assert len(logged(cwd=clone)) == 1
    git(clone, "fetch", "--unshallow")
    assert logged(cwd=clone) == logged()


def test_no_secret_from_a_commit_message_is_cached(store, catalog):
    write_entry(store, "a", "title: A")
    git(store, "add", ".")
    git(store, "commit", "-m", f"Use {TOKEN}\n\nReally, {TOKEN}")
    logged()
    with open(os.path.join(catalog.store.cache_dir, "commits.sqlite"), "rb") as file:
        assert TOKEN.encode() not in file.read()


def test_undo_finds_its_commit_behind_many_of_other_clones(store, tmp_path, monkeypatch):
    monkeypatch.setattr("kb.store.git.commits._FIRST_PAGE", 1)
    id_ = capture("Mine")
    shutil.copytree(store, other := tmp_path / "other")
    for title in ("One", "Two", "Three"):
        capture(title, cwd=other)
    git(store, "pull", "--ff-only", other)
    assert kb("undo", "--json").json["ids"] == [id_]
