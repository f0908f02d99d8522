"""Two branches that add one entry merge where no driver runs, as on GitHub."""

import pytest

from tests.exchange.reading import saved
from tests.support import git, ids, kb, show


def merged_without_a_driver(fleet):
    for clone in (fleet.a, fleet.b):
        git(clone, "push", "origin", f"HEAD:refs/heads/{clone.name}")
    github = fleet.clone("github")
    for branch in "ab":
        git(github, "merge", "--no-edit", f"origin/{branch}")
    assert "driver" not in git(github, "config", "--list")
    kb("check", cwd=github)
    return github


def test_an_import_made_on_two_branches_on_different_days(fleet, tmp_path, clock):
    git(fleet.b, "switch", "-c", "feature")
    for day, clone in enumerate((fleet.a, fleet.b), 1):
        clock(f"2025-01-0{day}")
        notes = f"- Pin the base image.\n- Never deploy from the laptop {clone.name}."
        kb("import", saved(tmp_path / clone.name.upper() / "lessons.md", notes), cwd=clone)
    entries = kb("list", "--json", cwd=merged_without_a_driver(fleet)).json
    assert [entry["xN"] for entry in entries] == [1, 1, 1, 1]


def test_an_undated_import_ages_from_its_arrival(store, tmp_path, clock):
    clock("2025-01-01")
    imported = kb("import", saved(tmp_path / "in.jsonl", '{"title": "A"}'), "--json").json
    assert kb("sweep", "--json").json["findings"] == []
    clock("2025-01-31")
    assert kb("graduate", "--json").json["ids"] == imported["imported"]


@pytest.mark.parametrize(
    "retire", [["archive"], ["feedback", "--wrong"], ["edit", "--status", "archived"]]
)
def test_a_starter_entry_copied_on_two_branches(fleet, turn_on_starter, retire):
    turn_on_starter()
    id_ = next(each for each in ids("list", "--starter", cwd=fleet.a) if each != fleet.known)
    for clone in (fleet.a, fleet.b):
        git(clone, "switch", "-c", clone.name)
    kb("feedback", id_, "--failed", "Waiting", cwd=fleet.a)
    kb(*retire, id_, cwd=fleet.b)
    entry = show(id_, merged_without_a_driver(fleet))
    assert (entry["status"], entry["failed_approaches"][-1]["tried"]) == ("archived", "Waiting")
    kb("undo", cwd=fleet.b)
    assert show(id_, fleet.b)["status"] == "active"
