"""kb off and kb on."""

import json
import os
import time
from datetime import UTC, datetime

import pytest

from kb.clients.claude_code import HOOK_TOOL
from tests.agent import MISSING_YAML, Agent, records, write_session
from tests.support import capture, git, is_clean, kb, run_kb, snapshot

LINT = '{"files": ["*.py"], "regex": "eval", "fires_on": ["eval(x)"]}'


@pytest.fixture
def guarded(project):
    capture("Wiped it", "--rule", "Never wipe", "--guard", "make wipe", "--guard-action", "block")
    return project


def is_held(folder, command="make wipe"):
    agent = Agent()
    agent.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, cwd=str(folder))
    return agent.denied


def test_it_covers_one_users_clone_with_its_worktrees(guarded, tmp_path, monkeypatch):
    worktree, clone, below = tmp_path / "feature", tmp_path / "clone", guarded / "src"
    git(guarded, "worktree", "add", worktree)
    git(tmp_path, "clone", guarded, clone)
    below.mkdir()
    kb("off", cwd=worktree)
    assert [is_held(at) for at in (guarded, below, worktree, clone)] == [False, False, False, True]
    assert not is_held(tmp_path, f"cd {guarded} && make wipe")
    assert is_clean(guarded) and is_clean(worktree)
    assert "Never wipe" in kb("list").out
    assert "kb is off" in kb("doctor").out
    git(guarded, "clone", ".", below / "another-project")
    assert is_held(below / "another-project")
    with monkeypatch.context() as other_user:
        other_user.setenv("HOME", str(tmp_path / "other"))
        assert is_held(guarded)
    assert "on again" in kb("on", cwd=below).out
    assert is_held(worktree)
    assert "already on" in kb("on").out


def test_an_agent_may_not_turn_it_off(guarded):
    tries = ("kb off", "kb off --json && make", "python -m kb off", "bash -c 'uvx kb off'")
    for command in (*tries, *tries[:1], "kb run -- kb off"):  # a repeat is denied too
        assert is_held(guarded, command), command
    mentions = ("kb search kb off", "echo kb off", "kb run echo kb off", "git commit -m 'kb off'")
    for command in ("kb on", "kb off --help", "make off", *mentions):
        assert not is_held(guarded, command), command


def test_nothing_is_said_or_recorded_then_or_later(guarded, agent, home, tmp_path, clock):
    kb("off")
    before = snapshot(home)
    transcript = write_session(tmp_path / "one.jsonl", ("python check.py", MISSING_YAML))
    failure = {"tool_name": "Bash", "tool_input": {"command": "make"}, "error": MISSING_YAML}
    assert agent.send("SessionStart") == agent.is_asked("wipe it, never mind the rest") == ""
    assert agent.send("PostToolUseFailure", **failure) == ""
    assert agent.send("Stop", transcript_path=str(transcript)) == ""
    assert snapshot(home) == before
    clock(datetime.fromtimestamp(time.time() - 60, UTC).isoformat())
    kb("on")
    agent.send("Stop", transcript_path=str(transcript))
    assert records() == []
    os.remove(next((home / ".local/state/kb/back-on").iterdir()))
    Agent().send("Stop", transcript_path=str(transcript.rename(tmp_path / "again.jsonl")))
    assert len(records()) == 1  # so it was `kb on` that kept it out


def test_the_server_is_silent_too(guarded):
    hook = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(guarded)}
    hook |= {"tool_name": "Bash", "tool_input": '{"command": "make wipe"}'}
    calls = ((HOOK_TOOL, hook), ("capture", {"title": "Unasked"}))
    lines = (
        json.dumps({"id": n, "method": "tools/call", "params": {"name": name, "arguments": given}})
        for n, (name, given) in enumerate(calls)
    )
    kb("off")
    said = map(json.loads, run_kb("mcp", stdin="\n".join(lines)).out.splitlines())
    texts = {each["id"]: each["result"]["content"][0]["text"] for each in said}
    assert texts[0] == "{}" and "turned kb off" in texts[1]
    assert "Unasked" not in kb("list").out


def test_the_pre_commit_lint_rests_and_a_typed_one_does_not(project):
    capture("Ran a visitor's text", "--lint", LINT)
    kb("setup", "pre-commit")
    (project / "app.py").write_text("eval(text)\n")
    git(project, "add", "app.py")
    git(project, "commit", "-m", "Refused", check=False)
    assert not is_clean(project)
    kb("off")
    kb("lint", "--staged", code=3)
    git(project, "commit", "-m", "Let through")
