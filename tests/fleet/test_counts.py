"""Counts stay exact through every kind of merge, with real git."""

import sys

import pytest

from benchmarks.fleet import run_fleet
from tests.support import capture, git, ids, kb, show


@pytest.mark.slow
def test_a_small_fleet_syncing_at_once(tmp_path):
    assert run_fleet(tmp_path / "fleet", clones=3, rounds=2).faults == []


@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_plain_git_pull(fleet, how):
    for clone in (fleet.a, fleet.b, fleet.b):
        fleet.bump(clone)
    git(fleet.a, "push")
    git(fleet.b, "pull", how, "--no-edit")
    git(fleet.b, "push")
    assert "\nxN: 4\n" in git(fleet.remote, "show", f"main:mistakes/{fleet.known}.md")


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_two_pull_requests_merge_where_no_driver_runs(fleet, how):
    for clone in (fleet.a, fleet.b):
        git(clone, "switch", "-c", clone.name)
        fleet.bump(clone)
        capture("The same new mistake", cwd=clone)
        git(clone, "push", "origin", clone.name)
    github = fleet.clone("github")
    for branch in "ab":
        git(github, "merge", how, "--no-commit", f"origin/{branch}")
        git(github, "commit", "-m", f"Merge {branch}")
    assert "driver" not in git(github, "config", "--list")
    assert show(fleet.known, github)["xN"] == 3
    kb("sweep", "--fix-safe", cwd=github)
    assert sorted(entry["xN"] for entry in kb("list", "--json", cwd=github).json) == [2, 3]
    assert "\nxN: 3\n" in (github / f"mistakes/{fleet.known}.md").read_text()
    kb("check", cwd=github)


def test_two_clones_capture_the_same_new_mistake(fleet):
    [id_] = {capture("New", "--tag", clone.name, cwd=clone) for clone in (fleet.a, fleet.b)}
    fleet.settle()
    entry = show(id_, fleet.a)
    assert (entry["xN"], entry["tags"], entry["needs_review"]) == (2, ["a", "b"], False)


def test_two_rewrites_of_one_rule_lose_neither(fleet):
    for clone in (fleet.a, fleet.b):
        kb("edit", fleet.known, "--rule", f"Wording of {clone.name}", cwd=clone)
    fleet.settle()
    text = (fleet.a / f"mistakes/{fleet.known}.md").read_text()
    assert all(part in text for part in ("Wording of a", "Wording of b", "needs_review: true"))


def test_a_cherry_pick_of_the_second_of_two_bumps(fleet):
    fleet.bump(fleet.a)
    fleet.bump(fleet.a)
    git(fleet.a, "push", "origin", "main:bumps")
    fleet.bump(fleet.b)
    git(fleet.b, "fetch")
    git(fleet.b, "cherry-pick", "origin/bumps")
    assert show(fleet.known, fleet.b)["xN"] == 4  # History merges by union, so both bumps come
    fleet.settle()
    assert show(fleet.known, fleet.a)["xN"] == 4


@pytest.mark.parametrize("record", ['"id": "m1", "title": "Imported"', '"title": "Imported"'])
def test_two_clones_import_one_entry_and_bump_it(fleet, tmp_path, clock, record):
    (tmp_path / "in.jsonl").write_text(f'{{{record}, "xN": 7}}')
    for day, clone in enumerate((fleet.a, fleet.b), 1):
        clock(f"2027-01-0{day}")
        [id_] = kb("import", tmp_path / "in.jsonl", "--json", cwd=clone).json["imported"]
        fleet.bump(clone, id_)
    fleet.settle()
    assert show(id_, fleet.a)["xN"] == 9


def test_two_clones_fold_the_same_events(fleet):
    git(fleet.a, "switch", "-c", "feature")
    kb("feedback", fleet.known, "--seen", "--failed", "Waiting", cwd=fleet.a)
    git(fleet.a, "switch", "main")
    git(fleet.a, "merge", "feature")
    fleet.settle()
    kb("sweep", "--fix-safe", cwd=fleet.a)
    kb("sweep", "--fix-safe", cwd=fleet.b)
    fleet.bump(fleet.b)
    fleet.settle()
    entry = show(fleet.known, fleet.a)
    assert (entry["xN"], len(entry["failed_approaches"])) == (3, 1)


def test_an_undo_racing_a_bump(fleet):
    fleet.bump(fleet.a)
    fleet.settle()
    kb("undo", cwd=fleet.a)
    fleet.bump(fleet.b)
    fleet.settle()
    assert show(fleet.known, fleet.a)["xN"] == 2


def test_a_bump_beats_a_concurrent_archive(fleet):
    fleet.bump(fleet.a)
    kb("archive", fleet.known, cwd=fleet.b)
    fleet.settle()
    assert ids("list", cwd=fleet.b) == [fleet.known]


def test_kb_merge_racing_a_bump(fleet):
    other = capture("Other", cwd=fleet.a)
    fleet.settle()
    kb("merge", fleet.known, other, cwd=fleet.a)
    capture("Other", "--tag", "raced", cwd=fleet.b)
    fleet.settle()
    for _ in ("as read", "as folded"):
        [entry] = kb("list", "--all", "--json", cwd=fleet.b).json
        assert (entry["id"], entry["xN"], entry["tags"]) == (fleet.known, 3, ["raced"])
        kb("sweep", "--fix-safe", cwd=fleet.b)
    assert "\nxN: 3\n" in (fleet.b / f"mistakes/{fleet.known}.md").read_text()


def test_kb_merge_in_opposite_directions(fleet):
    other = capture("Other", cwd=fleet.a)
    fleet.settle()
    kb("merge", fleet.known, other, cwd=fleet.a)
    kb("merge", other, fleet.known, cwd=fleet.b)
    fleet.bump(fleet.b)
    fleet.settle()
    for expected in (3, 4):
        [entry] = kb("list", "--json", cwd=fleet.a).json
        assert (entry["id"], entry["xN"]) == (min(fleet.known, other), expected)
        fleet.bump(fleet.a, other)


def test_kb_merge_into_two_different_entries(fleet):
    other, third = (capture(title, cwd=fleet.a) for title in ("Other", "Third"))
    fleet.settle()
    kb("merge", fleet.known, third, cwd=fleet.a)
    kb("merge", other, third, cwd=fleet.b)
    fleet.settle()
    for _ in ("as read", "as folded"):
        assert [entry["xN"] for entry in kb("list", "--json", cwd=fleet.a).json] == [3]
        kb("sweep", "--fix-safe", cwd=fleet.a)


def test_with_the_drivers_program_missing_a_merge_leaves_markers(fleet):
    fleet.bump(fleet.a)
    fleet.bump(fleet.b)
    git(fleet.a, "push")
    driver = git(fleet.b, "config", "merge.kb.driver")
    git(fleet.b, "config", "merge.kb.driver", driver.replace(sys.executable, "/gone/python"))
    git(fleet.b, "pull", "--no-rebase", check=False)
    path = fleet.b / f"mistakes/{fleet.known}.md"
    assert "<<<<<<<" in path.read_text()
    both_sides = (line for line in path.read_text().split("\n") if line[:1] not in tuple("<=>"))
    path.write_text("\n".join(both_sides))
    assert show(fleet.known, fleet.b)["xN"] == 3


def test_the_driver_never_runs_code_from_the_store(fleet):
    (fleet.b / "kb.py").write_text("open('ran', 'w')")
    fleet.bump(fleet.a)
    fleet.bump(fleet.b)
    fleet.settle()
    assert not (fleet.b / "ran").exists()


def test_an_edit_racing_kb_merge_arrives_once(fleet):
    other = capture("Other", "--guard", "rm -rf", "--severity", "high", cwd=fleet.a)
    fleet.settle()
    kb("merge", fleet.known, other, cwd=fleet.a)
    kb("edit", other, "--remove-guard", "rm -rf", "--severity", "low", cwd=fleet.a)
    kb("edit", other, "--fix", "The right fix", "--guard", "drop table", cwd=fleet.b)
    kb("feedback", other, "--worked", cwd=fleet.b)
    fleet.settle()
    fleet.bump(fleet.a)  # folds the edit in, which is no part of what is undone
    kb("undo", cwd=fleet.a)
    entry = show(fleet.known, fleet.a)
    assert (entry["fix"], entry["severity"], entry["needs_review"]) == (
        "The right fix",
        "low",
        True,
    )
    assert entry["guards"] == [{"command": "drop table", "action": "pause"}]
    kb("edit", other, "--remove-guard", "drop table", "--reviewed", cwd=fleet.a)
    assert (show(other, fleet.a)["guards"], show(other, fleet.a)["needs_review"]) == ([], False)


@pytest.mark.parametrize("committed_by", ["kb", "git"])
def test_history_deleted_by_hand_is_not_counted_twice(fleet, committed_by):
    fleet.bump(fleet.a)
    fleet.settle()
    path = fleet.a / f"mistakes/{fleet.known}.md"
    path.write_text(path.read_text().partition("## History")[0])
    if committed_by == "kb":
        kb("feedback", fleet.known, "--worked", cwd=fleet.a)
    else:
        git(fleet.a, "commit", "-am", "Tidy")
    fleet.bump(fleet.b)
    fleet.settle()
    assert show(fleet.known, fleet.a)["xN"] == 3


def test_one_hand_set_count_is_one_baseline_in_every_clone(fleet):
    kb("feedback", fleet.known, "--irrelevant", cwd=fleet.a)
    for clone in (fleet.a, fleet.b):
        path = clone / f"mistakes/{fleet.known}.md"
        path.write_text(path.read_text().replace("xN: 1", "xN: 5"))
        kb("feedback", fleet.known, "--worked", cwd=clone)
    fleet.settle()
    assert show(fleet.known, fleet.a)["xN"] == 5
