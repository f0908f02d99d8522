"""A store written by each released format opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import capture, git, kb, show, snapshot

HERE = Path(__file__).parent


@pytest.fixture
def old_store(tmp_path, monkeypatch):
    path = shutil.copytree(HERE / "store-format-1", tmp_path / "old")
    for step in ("init -b main", "add .", "commit -m Start"):
        git(path, *step.split())
    monkeypatch.chdir(path)
    return path


def test_every_entry_reads_as_it_did(old_store):
    before = snapshot(old_store)
    expected = [
        json.loads(line) for line in (HERE / "store-format-1.jsonl").read_text("utf-8").splitlines()
    ]
    result = kb("export")
    found = [json.loads(line) for line in result.out.splitlines()]
    assert [
        {key: now[key] for key in then} for then, now in zip(expected, found, strict=True)
    ] == expected
    assert {entry["xN"] for entry in found} == {1, 4, 5, 7}
    assert (result.err, snapshot(old_store)) == ("", before)
    kb("check", "--strict")


def test_its_usage_guards_and_errors_still_work(old_store, clock):
    clock("2026-12-20")
    assert kb("graduate", "--days", "20", "--dry-run", "--json").json["ids"] == ["by hand"]
    answer = kb("preflight", "deploy the web app", "--json").json
    assert answer["track_record"] == "2 similar tasks, 1 with a mistake"
    kb("preflight", "--command", "fly ssh console", "--fail-on", "high", code=3)
    hit = kb("recall", "ModuleNotFoundError: No module named 'yaml'", "--json").json["hits"][0]
    assert (hit["match"], hit["regression"]) == ("exact", True)


def test_it_can_be_folded_and_written_to(old_store):
    kb("sweep", "--fix-safe")
    assert show(capture("Again", "--topic", "deploy:web", "--visibility", "public"))["xN"] == 6
