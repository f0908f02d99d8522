"""An entry's scope, through every way in and out."""

import json

import pytest

from tests.support import capture, git, kb, make_store, show, write_entry

OPTIONS = [
    *("--applies", "Calling the payment provider"),
    *("--example-task", "add partial refunds, with a reason", "--example-task", "retry payouts"),
    *("--file", "billing/*.py", "--command", "make replay", "--code", "create(a, b)"),
    *("--standing", "--project-only", "--project", "shop"),
]
SCOPE = {
    "applies": "Calling the payment provider",
    "example_tasks": ["add partial refunds, with a reason", "retry payouts"],
    "files": ["billing/*.py"],
    "commands": ["make replay"],
    "code": ["create(a, b)"],
    "standing": True,
    "project_only": True,
}


def scope(id_, cwd="."):
    entry = show(id_, cwd)
    return {key: entry[key] for key in SCOPE}


def test_capture_edit_and_python_give_the_same_scope(store, base):
    kb("edit", edited := capture("Edited"), *OPTIONS)
    ids = [capture("Captured", *OPTIONS), edited, base.capture("By Python", **SCOPE).id]
    assert [scope(id_) for id_ in ids] == [SCOPE] * 3
    assert "retry payouts" in kb("show", edited).out


def test_a_file_that_is_given_by_its_place_on_this_machine_is_stored_from_the_root(project):
    (below := project / "docs").mkdir()
    id_ = capture("T", "--file", project / "src/pay.py", "--file", "/pinned/**", cwd=below)
    kb("edit", id_, "--file", "../src/*.sql", "--file", project / "gone.py", cwd=below)
    kb("edit", id_, "--remove-file", project / "gone.py")
    assert show(id_)["files"] == ["src/pay.py", "/pinned/**", "src/*.sql"]


def test_each_part_can_be_taken_away(store):
    id_ = capture("T", *OPTIONS)
    kb("edit", id_, "--no-standing", "--applies", "", "--remove-code", "create(a, b)")
    kb("edit", id_, "--remove-example-task", "retry payouts", "--remove-command", "make replay")
    gone = {"standing": False, "applies": "", "code": [], "commands": []}
    assert scope(id_) == SCOPE | gone | {"example_tasks": SCOPE["example_tasks"][:1]}


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_export_and_import_carry_it(store, tmp_path, format):
    id_ = capture("T", *OPTIONS)
    (file := tmp_path / f"all.{format}").write_text(kb("export", "--format", format).out)
    kb("import", file, cwd=make_store(tmp_path / "copy"))
    assert scope(id_, tmp_path / "copy") == SCOPE


@pytest.mark.parametrize("branch", ["main", "feature"])
def test_a_recurrence_and_a_merge_add_to_it(store, branch):
    id_, plain = capture("T"), capture("Plain")
    git(store, "checkout", "-B", branch)
    capture("T", *OPTIONS)
    assert scope(id_) == SCOPE
    kb("merge", plain, id_)
    assert scope(plain) == SCOPE


def test_two_branches_that_each_add_to_it_keep_both(store):
    id_ = capture("T")
    git(store, "checkout", "-b", "feature")
    kb("edit", id_, "--code", "ours(", "--standing")
    git(store, "checkout", "main")
    kb("edit", id_, "--code", "theirs(", "--applies", "Anything")
    git(store, "merge", "feature")
    entry = show(id_)
    assert (sorted(entry["code"]), entry["standing"]) == (["ours(", "theirs("], True)


def test_a_key_that_an_older_store_used_for_itself_is_kept(store):
    path = write_entry(store, "old", "title: Old\nstanding: disputed\nproject_only: [a, b]")
    kb("edit", "old", "--tag", "x")
    entry = json.loads(kb("export").out)
    assert (entry["standing"], entry["project_only"]) == ("disputed", ["a", "b"])
    assert "standing: disputed" in path.read_text()
    assert "neither true nor false" in kb("check").out


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("files: ['**']", "covers every file"),
        ("code: [if]", "too short"),
        ("project_only: true", "names no project"),
    ],
)
def test_check_warns_of_a_scope_that_says_nothing(store, keys, complaint):
    write_entry(store, "a", f"title: A\n{keys}")
    assert complaint in kb("check").out
