"""A store may come from anyone."""

import json
import os
import pickle

import pytest

from tests.support import capture, git, ids, kb, make_store, snapshot, write_entry


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    write_entry(folder, "theirs", "title: Not for kb")
    before = snapshot(folder)
    yield folder
    assert snapshot(folder) == before


def test_links_and_special_files_are_refused(store, outside):
    (store / "mistakes/link.md").symlink_to(outside / "mistakes/theirs.md")
    os.mkfifo(store / "mistakes/pipe.md")
    result = kb("list", "--json")
    assert result.json == []
    assert "symbolic link" in result.err
    assert "not a plain file" in result.err
    kb("archive", "link", code=1)


@pytest.mark.parametrize("name", ["mistakes", "events", "usage", "kb.yaml"])
def test_a_linked_part_of_a_store_is_neither_read_nor_written(store, outside, name):
    git(store, "rm", "-rq", "--ignore-unmatch", name)
    (store / name).symlink_to(outside / "mistakes")
    assert ids("list") == []
    assert "symbolic link" in kb("capture", "T", code=1).err


def test_a_linked_event_folder_is_not_written_through(store, outside):
    id_ = capture("T")
    git(store, "switch", "-c", "feature")
    (store / "events").mkdir()
    (store / "events" / id_).symlink_to(outside)
    assert "symbolic link" in kb("feedback", id_, "--seen", code=1).err


def test_a_linked_project_store_is_not_used(tmp_path):
    victim = make_store(tmp_path / "victim")
    git(".", "init")
    os.symlink(victim, ".kb")
    assert kb("capture", "T", "--json").json["store"] == "personal"
    assert "symbolic link" in kb("init", code=1).err


def test_ids_and_pointers_cannot_leave_the_store(store, outside):
    write_entry(store, "pointer", "title: T\nmerged_into: ../../outside/mistakes/theirs\nid: ../x")
    assert ids("list") == ["pointer"]
    kb("feedback", "pointer", "--seen")
    kb("show", "../../outside/mistakes/theirs", code=1)


def test_settings_cannot_name_a_command_or_a_remote(store, tmp_path):
    (store / "kb.yaml").write_text(f"branch: --upload-pack=touch {tmp_path}/ran\n")
    assert "not a branch name" in kb("sync", code=1).err
    (store / "kb.yaml").write_text(
        f"remote: x\ncache: {tmp_path}/ran\nsemantic_model: {tmp_path}/ran\n"
    )
    capture("T")
    assert not (tmp_path / "ran").exists()


def test_a_planted_index_is_never_opened(store, home, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    id_ = capture("Rotate kafka certificates")
    kb("preflight", "warm the index")
    [cache] = home.glob(".cache/kb/stores/store-*")
    for folder in ("", ".cache", ".index", "index"):
        for real in filter(lambda path: path.is_file(), cache.rglob("*")):
            (planted := store / folder / real.relative_to(cache)).parent.mkdir(
                parents=True, exist_ok=True
            )
            planted.write_bytes(pickle.dumps(Trap()))
    assert ids("preflight", "rotate kafka certificates") == [id_]
    assert not (tmp_path / "sprung").exists()


def test_escape_sequences_never_reach_the_terminal(store):
    evil = json.dumps("kafka \x1b]0;owned\x07 certificates \x1b[2J \x9b31m \u202e")
    keys = ("title", "rule", "category", "author", "fix", "service", "topic", "failed_approaches")
    write_entry(store, "evil", "\n".join(f"{key}: {evil}" for key in keys) + "\nneeds_review: true")
    write_entry(store, "bad\x1b[2J", "title: T")
    git(store, "add", ".")
    git(store, "commit", "-m", "Add \x1b[2J")
    task = "kafka certificates"
    for args in (
        *(["list"], ["show", "evil"], ["preflight", task], ["recall", task], ["log"], ["sweep"]),
        *(["check"], ["diff", "HEAD~1"], ["brief"], ["stats"], ["who", task], ["services"]),
        *(["show", "evil", "--json"], ["export"], ["export", "--format", "markdown"]),
    ):
        result = kb(*args, code=None)
        assert result.out, args
        assert not set("\x1b\x07\x9b\u202e") & set(result.out + result.err), args


def test_a_newer_format_is_refused_and_left_alone(store, tmp_path):
    personal = capture("Mine", cwd=tmp_path)
    kb("store", "add", "future", store)
    (store / "kb.yaml").write_text("format: 2\ncommit: {new: shape}\n")
    before = snapshot(store)
    for args in (["list"], ["capture", "T"], ["sweep", "--fix-safe"], ["sync"], ["check"]):
        assert "Upgrade kb" in kb(*args, code=1).err
    assert snapshot(store) == before
    elsewhere = kb("list", "--json", cwd=tmp_path)
    assert [entry["id"] for entry in elsewhere.json] == [personal]
    assert "Left out the store future" in elsewhere.err


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[",
        "[" * 100_000,
        '{"kind": "seen", "adds": 3}',
        '{"kind": "seen", "adds": {"severity": "x"}}',
        '{"kind": "seen", "time": "0001-01-01"}',
        '[{"shown": {"a": []}}]',
    ],
    ids=len,
)
def test_broken_events_and_usage_do_not_stop_an_answer(store, text):
    id_ = capture("Rotate kafka certificates")
    for path in (store / f"events/{id_}/abcdef.json", store / "usage/2026-01-01-abcdef.json"):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    assert ids("preflight", "rotate kafka certificates") == [id_]
    assert "abcdef.json" in kb("check", code=1).out
