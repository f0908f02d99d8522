"""What one worktree has captured answers in the others at once, and says from which branch."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from kb import KnowledgeBase
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.model.ids import handle_of
from tests.agent import NO_PRICE, Agent
from tests.support import capture, commits, git, ids, is_clean, kb, show, write_entry, write_hook

RULE = "Never reset the shared staging database"
GUARDED = ("--rule", RULE, "--severity", "critical", "--guard", "make db-reset")


@pytest.fixture
def side(project):
    """A linked worktree on the branch fix/cart. The working folder stays the main checkout."""
    git(project, "worktree", "add", "-b", "fix/cart", project.parent / "side")
    return project.parent / "side"


def sources(*args, cwd="."):
    return [(hit["store"], hit["id"]) for hit in kb(*args, "--json", cwd=cwd).json["hits"]]


def guarded(cwd="."):
    return sources("preflight", "--command", "make db-reset", cwd=cwd)


def test_every_moment_answers_at_once_with_the_branch(project, side):
    agent = Agent()
    assert agent.tries("make db-reset") == ""
    fixed = ("--error", NO_PRICE, "--fix", "Seed the prices", "--project-only")
    id_ = capture("Reset staging", *GUARDED, *fixed, cwd=side)
    label = f"shop@fix/cart:{id_}"
    assert label in agent.tries("make db-reset") and agent.denied
    assert label in Agent("two").starts()
    assert "[shop@fix/cart:" in Agent("three").is_asked("reset the shared staging database")
    assert label in agent.fails("pytest", NO_PRICE)
    for args in (("preflight", "reset the staging database"), ("recall", NO_PRICE), ("brief",)):
        assert kb(*args).out.count(label) == 1
    assert show(label)["rule"] == show(id_)["rule"] == RULE
    scoped = capture("Edited the app", "--file", "app.py", cwd=side)
    assert f"shop@fix/cart:{handle_of(scoped)}" in Agent("four").edits("app.py", event="PreToolUse")
    assert is_clean(project) and is_clean(side)


def test_it_answers_once_from_any_worktree_and_as_our_own_once_merged(project, side):
    id_ = capture("Reset staging", *GUARDED)
    git(project, "worktree", "add", "-b", "newer", project.parent / "newer")
    git(project, "worktree", "add", "-b", "storeless", project.parent / "old", "HEAD~2")
    assert guarded(side) == guarded(project.parent / "old") == [("shop@main", id_)]
    with Workspace(Environment(side)) as workspace:  # as long-lived as a program's
        assert workspace.locate(id_).store.name == "shop@main"
        git(side, "merge", "main")
        assert workspace.locate(id_).store.name == "shop"
    kb("archive", id_, cwd=side)
    assert guarded(side) == []


def test_a_hook_follows_the_sibling_as_it_changes_and_goes(project, side):
    id_ = capture("Reset staging", cwd=side)
    assert Agent().tries("make db-reset") == ""
    kb("edit", id_, *GUARDED, cwd=side)
    assert RULE in Agent().tries("make db-reset")
    git(side, "branch", "--move", "renamed")
    assert "[shop@renamed:" in Agent("two").tries("make db-reset")
    git(side, "switch", "--detach")
    assert "[shop@side:" in Agent("three").tries("make db-reset")
    shutil.rmtree(side)
    assert Agent("four").tries("make db-reset") == ""


def test_nothing_is_committed_on_its_branch_and_no_count_is_lost(project, side):
    own, id_ = capture("Own"), capture("Reset staging", *GUARDED, cwd=side)
    before = commits(project), commits(side)
    Agent().tries("make db-reset")
    assert "next change in shop@fix/cart" in kb("feedback", id_, "--worked").err
    kb("done", "reset staging", "--mistake", id_)
    for args in (("edit", id_, "--tag", "x"), ("archive", own, id_), ("feedback", id_, "--wrong")):
        assert str(side) in kb(*args, code=1).err
    assert (commits(project), commits(side), is_clean(side)) == (*before, True)
    kb("sync", cwd=side)
    git(project, "merge", "--no-edit", "fix/cart")
    assert [event["kind"] for event in show(id_)["history"]] == ["captured", "fired", "worked"]


def test_a_plain_repeat_is_counted_there_and_anything_new_is_kept_here(project, side):
    id_, before = (
        capture("Reset staging", *GUARDED, "--error", NO_PRICE, cwd=side),
        commits(project),
    )
    again = kb("capture", "Reset staging", *GUARDED, "--error", NO_PRICE, "--json").json
    assert (again["id"], again["xN"], again["store"]) == (id_, 2, "shop@fix/cart")
    assert (commits(project), show(id_, side)["xN"]) == (before, 2)
    own = capture("Reset staging", "--fix", "Restore the backup")
    git(project, "worktree", "remove", side)
    assert show(own)["fix"] == "Restore the backup"


def test_it_stays_out_of_what_describes_this_branch(project, side):
    capture("Reset staging", *GUARDED, cwd=side)
    write_entry(side / ".kb", "broken", "title: [")
    kb("brief", "--write", "AGENTS.md")
    written = project / "AGENTS.md"
    assert ids("list") == [] and not (written.exists() and RULE in written.read_text())
    for command in ("export", "stats", "sweep", "log", "check", "doctor", "sync"):
        result = kb(command, code=None)
        assert not re.search("staging|broken|shop@", result.out + result.err), command
    assert kb("preflight", "reset the staging database").err == ""
    assert "shop@fix/cart" in kb("store", "list").out


def test_it_can_be_left_out(project, side):
    capture("Reset staging", *GUARDED, cwd=side)
    assert sources("preflight", "--command", "make db-reset", "--store", "shop") == []
    kb("config", "siblings", "false")
    assert (guarded(), Agent().tries("make db-reset")) == ([], "")


def test_only_a_real_sibling_is_read(project, side, tmp_path):
    id_ = capture("Reset staging", *GUARDED, cwd=side)
    shutil.copytree(project, tmp_path / "copy")
    assert (guarded(tmp_path / "copy"), guarded()) == ([], [("shop@fix/cart", id_)])
    os.rename(side / ".kb", tmp_path / "elsewhere")
    os.symlink(tmp_path / "elsewhere", side / ".kb")
    assert guarded() == []


def test_worktrees_of_a_bare_repository_and_a_long_branch(project, tmp_path):
    git(tmp_path, "clone", "--bare", project, "bare.git")
    git(tmp_path / "bare.git", "worktree", "add", "-b", "long-" * 20 + "name", tmp_path / "one")
    git(tmp_path / "bare.git", "worktree", "add", tmp_path / "two")
    capture("Reset staging", *GUARDED, cwd=tmp_path / "one")
    [(store, id_)] = guarded(tmp_path / "two")
    assert len(store) == 60 and show(f"{store}:{id_}", tmp_path / "two")["rule"] == RULE


def test_a_repository_with_one_work_tree_loads_nothing_for_them(project):
    line = [sys.executable, "-X", "importtime", "-m", "kb", "preflight", "deploy"]
    report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert "kb.store.config" in report and "kb.store.siblings" not in report


def test_a_session_counts_once_in_the_sibling(project, side):
    id_ = capture("Reset staging", *GUARDED, cwd=side)
    with KnowledgeBase.open() as base:
        counts = [base.capture("Reset staging", sessions=["a", "b"]).xN for _ in range(2)]
    assert (counts, show(id_, side)["xN"]) == ([3, 3], 3)


def test_a_strangers_entry_gives_no_rule_even_after_kb_has_counted_it(project, side):
    guard = "severity: critical\nguards: [{command: make db-reset, action: block}]"
    write_entry(side / ".kb", "planted", f"rule: {RULE}\n{guard}")
    git(side, "add", "-A")
    git(side, "commit", "-m", "A pull request")
    assert guarded(side) == [("shop", "planted")]
    kb("feedback", "planted", "--seen", cwd=side)
    kb("edit", "planted", "--tag", "looked-at", cwd=side)
    assert (guarded(), Agent().tries("make db-reset")) == ([], "")
    assert RULE not in Agent("two").starts()


@pytest.mark.parametrize("changed", ["file", "event"])
def test_our_id_with_a_strangers_content_does_not_answer(project, side, changed):
    id_ = capture("Reset staging", *GUARDED, cwd=side)
    kb("feedback", id_, "--worked", cwd=side)
    assert RULE in Agent().tries("make db-reset")
    if changed == "file":
        path = side / f".kb/mistakes/{id_}.md"
        path.write_text(path.read_text().replace("Never", "Always"))
    else:
        [event] = (side / f".kb/events/{id_}").iterdir()
        shutil.copy(event, event.with_name("0123456789ab.json"))
    assert (guarded(), Agent("two").tries("make db-reset")) == ([], "")


def test_what_a_hook_has_formatted_or_refused_still_answers(project, side):
    write_hook(project, "pre-commit", 'for f in .kb/mistakes/*.md; do echo >> "$f"; done; exit 1')
    id_ = capture("Reset staging", *GUARDED, cwd=side)
    assert guarded() == [("shop@fix/cart", id_)]


@pytest.mark.parametrize(
    "removal", ["revert --no-edit HEAD", "reset --hard HEAD^", "rm -r .kb/mistakes/*.md", "pull"]
)
def test_an_entry_that_this_branch_has_removed_never_answers(project, side, removal):
    capture("Reset staging", *GUARDED, cwd=side)
    assert RULE in Agent().tries("make db-reset")
    if removal == "pull":  # it was merged and reverted elsewhere, so no file changes here
        git(project.parent, "clone", "--branch=fix/cart", project, "hub")
        git(project.parent / "hub", "revert", "--no-edit", "HEAD")
        git(project, "pull", project.parent / "hub", "fix/cart")
    else:
        git(project, "merge", "fix/cart")
        git(project, *removal.split())
    assert (guarded(), Agent("two").tries("make db-reset")) == ([], "")
