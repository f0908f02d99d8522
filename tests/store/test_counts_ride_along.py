"""Usage and automatic counts make no commit of their own among a project's code."""

import os
import subprocess

import pytest

from kb import KnowledgeBase
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from tests.agent import Agent
from tests.support import KB, capture, commits, git, ids, is_clean, kb, show, write_hook


@pytest.fixture
def hook(project):
    """The library, as a hook opens it."""
    with KnowledgeBase(Workspace(Environment().in_hook("codex", os.getcwd()))) as base:
        yield base


def kinds(id_, cwd="."):
    return [event["kind"] for event in show(id_, cwd)["history"]]


def fresh_clone(project):
    git(project.parent, "clone", project, "fresh")
    return project.parent / "fresh"


@pytest.mark.parametrize("branch", ["main", "feature"])
@pytest.mark.parametrize("ride", [("sync",), ("capture", "Another")])
def test_counts_wait_for_a_change_or_a_sync_and_none_is_lost(project, hook, branch, ride):
    id_ = capture("Deploy lost the cache", "--guard", "fly deploy", "--fix", "Warm it")
    git(project, "switch", "-C", branch)
    before = commits(project)
    Agent().tries("fly deploy")
    kb("done", "deploy to fly")
    hook.done("deploy to fly", mistake=id_)
    assert hook.feedback(id_, worked=True, failed="Waiting").commit is None
    assert hook.capture("Deploy lost the cache", tags=["fly"]).xN == 3
    assert [result.status for result in hook.sync()] == ["local"]
    assert (commits(project), is_clean(project)) == (before, True)
    history, record = kinds(id_), kb("preflight", "deploy to fly", "--json").json["track_record"]
    assert history == ["captured", "fired", "failed", "worked", "seen"]
    assert "2" in record

    kb(*ride)
    assert (commits(project), is_clean(project)) == (before + 1, True)
    clone = fresh_clone(project)
    assert (kinds(id_, clone), show(id_, clone)["tags"]) == (history, ["fly"])
    assert kb("preflight", "deploy to fly", "--json", cwd=clone).json["track_record"] == record


def test_a_second_sync_on_one_day_leaves_no_usage_behind(project):
    for _ in range(2):
        kb("done", "deploy to fly")
        kb("sync")
    before = commits(project)
    kb("sync")
    assert commits(project) == before
    clone = fresh_clone(project)
    assert "2" in kb("preflight", "deploy to fly", "--json", cwd=clone).json["track_record"]
    kb("check", "--strict", cwd=clone)


def test_the_sync_that_a_hook_starts_commits_nothing_among_code(project):
    id_ = capture("T", "--guard", "fly deploy")
    Agent().tries("fly deploy")
    (project / ".kb/mistakes/draft.md").write_text("---\nrule: Half a thou\n---\n")
    before = commits(project)
    subprocess.run([KB[0], "-m", "kb.jobs", "sync"], check=True)
    assert (commits(project), show(id_)["xN"]) == (before, 2)


def test_automatic_feedback_does_not_copy_a_starter_entry(project, hook, turn_on_starter):
    turn_on_starter()
    before = commits(project)
    assert not hook.feedback("sqlite-database-locked", worked=True).changed
    assert (commits(project), ids("list")) == (before, [])


def test_feedback_that_somebody_gave_is_a_change(project):
    id_, before = capture("T"), commits(project)
    kb("feedback", id_, "--worked")
    assert commits(project) == before + 1


def stumble(session):
    Agent(session).fails(f"sed -r s/a/b/ {session}.txt", "sed: illegal option -- r")
    Agent(session).passes(f"sed -E s/a/b/ {session}.txt")


@pytest.mark.parametrize(("sessions", "folder"), [("a", "unconfirmed"), ("ab", "mistakes")])
def test_what_a_background_job_learns_waits_for_the_next_change(project, sessions, folder):
    with (project / ".kb/kb.yaml").open("a") as settings:
        settings.write("learn: auto\n")
    git(project, "commit", "-am", "Learn")
    for session in sessions:
        stumble(session)
    before = git(project, "rev-parse", "HEAD")
    subprocess.run([KB[0], "-m", "kb.jobs", "sync"], check=True)
    assert (git(project, "rev-parse", "HEAD"), is_clean(project)) == (before, True)
    assert len(ids("list")) == len(sessions) - 1
    git(project, "clean", "-fdx")
    capture("Asked for", "--topic", "asked")
    added = git(project, "diff", "--name-only", before, "HEAD", "--", f".kb/{folder}").split()
    assert len([path for path in added if "asked" not in path]) == 1


def test_no_automatic_request_commits_among_code_whatever_it_writes(project, hook):
    refusal = write_hook(project, "pre-commit", "exit 1")
    known = capture("Left over")
    refusal.unlink()
    before = commits(project), git(project, "status", "--short")
    new = hook.capture("Unasked").id
    hook.edit(known, rule="Reworded")
    hook.sync()
    assert (commits(project), git(project, "status", "--short")) == before
    git(project, "clean", "-fd")
    kb("sync")
    clone = fresh_clone(project)
    assert (show(new, clone)["title"], show(known, clone)["rule"]) == ("Unasked", "Reworded")


@pytest.mark.parametrize("fate", ["discarded", "reset", "reverted", "left"])
def test_a_workaround_comes_back_if_its_entry_went_with_a_branch(project, fate):
    git(project, "switch", "-c", "spike")
    for session in "ab":
        stumble(session)
    kb("learn", "--yes")
    commands = {
        "discarded": ["switch main", "branch -D spike"],
        "reset": ["reset --hard HEAD^"],
        "reverted": ["revert --no-edit HEAD"],
        "left": ["switch main"],
    }
    for command in commands[fate]:
        git(project, *command.split())
    told = ["sed -E" in text for text in (Agent().starts(), Agent("c").tries("sed -r s/c/d/ x"))]
    assert told == [fate != "reverted"] * 2
    kb("learn", "--yes")
    assert len(ids("list")) == (fate in ("discarded", "reset"))
