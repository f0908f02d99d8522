"""Importing into a real store, and exporting from it."""

import json

import pytest

from tests.exchange.reading import SAMPLES, entries_in, saved
from tests.support import commits, git, is_clean, kb, make_store, snapshot

TEXTS = ("title", "rule", "what", "cause", "fix", "prevention", "error", "sections", "xN", "status")


def test_all_samples_make_one_commit_and_a_second_run_adds_nothing(base, store):
    expected = [entry for folder in SAMPLES.iterdir() for entry in entries_in(folder)]
    for folder in SAMPLES.iterdir():
        before = commits(store)
        assert base.import_from(folder).imported
        assert base.import_from(folder).imported == []
        assert commits(store) == before + 1
    stored = {entry.title: entry for entry in base.entries(status=())}
    assert len(stored) == len(expected) == 32
    for entry in expected:
        assert [getattr(stored[entry.title], k) for k in TEXTS] == [
            getattr(entry, k) for k in TEXTS
        ]


def test_a_large_import_is_committed_whole_from_one_pack(base, store, tmp_path):
    records = [{"id": f"m{n}", "title": f"Café {n}", "fix": "blob\ndata 9"} for n in range(250)]
    (source := tmp_path / "many.jsonl").write_text("\n".join(map(json.dumps, records)))
    before = commits(store)
    assert len(base.import_from(source).imported) == len(base.entries()) == 250
    assert (commits(store), is_clean(store)) == (before + 1, True)
    assert "in-pack: 250\n" in git(store, "count-objects", "--verbose")
    assert not git(store, "fsck", "--unreachable")


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_fills_an_empty_store_with_equal_entries(store, tmp_path, format):
    kb("import", SAMPLES / "compound-engineering")
    kb("import", SAMPLES / "cachly")
    kb("capture", "=SUM(A1) é", "--rule", "-x", "--guard", "git push", "--failed", "a, b")
    kb("export", "--format", format, "--output", out := tmp_path / f"out.{format}")
    other = make_store(tmp_path / "other")
    kb("import", out, cwd=other)
    assert kb("list", "--all", "--json", cwd=other).json == kb("list", "--all", "--json").json
    assert kb("import", out, "--json").json["imported"] == []


def test_headings_that_kb_uses_itself_and_secrets_are_safe_to_import(base, store):
    token = "ghp" + "_" + "a1B2c3D4e5F6" * 3
    note = f"# Leaked {token}\n\n## History\nIt began in May.\n\n## Solution\nRotate {token}."
    path = saved(store.parent / "docs/solutions/leak.md", note)
    (id_,) = base.import_from(path).imported
    stored = repr(snapshot(store))
    assert "It began in May." in stored and token.lower()[4:] not in stored.lower()
    assert base.locate(id_).entry.xN == 1


@pytest.mark.parametrize("format", ["jsonl", "csv", "markdown"])
def test_a_public_export_holds_the_lesson_and_nothing_about_the_team(store, tmp_path, format):
    record = {"id": "m1", "title": "The tag moved", "rule": "Pin it", "visibility": "public"}
    record |= {"author": "inside-ann", "project": "inside-shop", "ticket": "inside-7"}
    record |= {"distinct_from": ["inside-outage"], "other_versions": ["author: inside-bo"]}
    record |= {"sections": {"History": "inside-note", "Links": "The manual"}}
    record["history"] = ["2026-03-01 captured by inside-agent in inside-admin [abcd1234]"]
    kb("import", saved(tmp_path / "in.jsonl", json.dumps(record)))
    kb("feedback", "m1", "--seen", "--context", "inside-customer")
    kb("feedback", "m1", "--wrong", "--context", "inside-meeting")
    exported = kb("export", "--public", "--format", format).out
    assert "inside-" not in exported and "Pin it" in exported and "The manual" in exported
    if format != "markdown":
        (entry,) = entries_in(saved(tmp_path / f"out.{format}", exported))
        assert (entry.xN, entry.history, entry.is_withdrawn) == (2, (), True)
