"""A store's past: its usage, its commits, and checking the files that pile up."""

import json
import shutil
from contextlib import closing

import pytest

from kb.core.environment import Environment
from kb.store import check
from kb.store.catalog.catalog import Catalog
from kb.store.format import usage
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
        counts = usage.all_counts(catalog.store, {}, about={"x", "y"})
        return {key: (counts.total(key), counts.last_used(key)) for key in counts.by_day}

    write_batch(store, "2026-01-02", x=2)
    assert shown() == {"x": (2, "2026-01-02")}
    others = [
        write_batch(store, "2026-01-02", "b", x=1),
        write_batch(store, "2026-01-05", x=4, y=1),
    ]
    assert shown() == {"x": (7, "2026-01-05"), "y": (1, "2026-01-05")}
    assert usage.clones(catalog.store) == {"a", "b"}
    for path in others:
        path.unlink()
    assert shown() == {"x": (2, "2026-01-02")}
    assert usage.clones(catalog.store) == {"a"}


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


def test_recall_and_the_brief_read_only_recent_usage(store, monkeypatch, clock):
    clock("2030-06-01")
    id_ = capture("No PyYAML", "--error", ERROR, "--fix", "Install it")
    for day in ("2029-06-01", "2030-04-01", "2030-05-30"):
        write_batch(store, day, **{id_: 1})
    read = spy_on(monkeypatch, usage, "parse_batch")
    assert id_ in kb("recall", ERROR).out
    assert [json.loads(data)[0]["day"] for data in read] == ["2030-05-30"]
    read.clear()
    kb("brief")
    assert [json.loads(data)[0]["day"] for data in read] == ["2030-04-01", "2030-05-30"]


def test_check_names_a_batch_that_has_changed(store):
    write_batch(store, "2026-01-01")
    changing = write_batch(store, "2026-01-02")
    kb("check")
    for text, kind in [(json.dumps([{"task": f"use {TOKEN}"}]), "secret"), ("[", "unreadable")]:
        changing.write_text(text)
        for _ in range(2):
            [problem] = kb("check", "--json", code=1).json["problems"]
            assert (store / problem["file"], problem["kind"]) == (changing, kind)


def test_check_reads_a_sound_entry_again_when_it_or_what_it_points_to_changes(store):
    kept = write_entry(store, "kept", "title: Kept")
    write_entry(store, "pointer", "title: Old\nmerged_into: kept")
    git(store, "add", ".")
    git(store, "commit", "-m", "By hand")
    kb("check", "--strict")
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
    entries = spy_on(monkeypatch, check, "check_entry_file")
    assert kb("check", "mistakes/pointer.md", "--json").json["problems"] == []
    assert (records, entries) == ([], ["mistakes/pointer.md"])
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


def test_log_grows_when_a_shallow_clone_is_deepened(store, tmp_path):
    capture("T")
    url = f"file://{store.as_posix()}"
    git(tmp_path, "clone", "--depth=1", url, clone := tmp_path / "clone")
    assert len(logged(cwd=clone)) == 1
    git(clone, "fetch", "--unshallow")
    assert logged(cwd=clone) == logged()


def test_log_shows_no_secret_from_a_commit_message(store):
    write_entry(store, "a", "title: A")
    git(store, "add", ".")
    git(store, "commit", "-m", f"Use {TOKEN}\n\nReally, {TOKEN}")
    assert kb("log", "--json").json[0]["subject"] == "Use [REDACTED]"


def test_undo_finds_its_commit_behind_many_of_other_clones(store, tmp_path):
    id_ = capture("Mine")
    shutil.copytree(store, other := tmp_path / "other")
    for title in ("One", "Two", "Three"):
        capture(title, cwd=other)
    git(store, "pull", "--ff-only", other)
    assert kb("undo", "--json").json["ids"] == [id_]
