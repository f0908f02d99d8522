"""kb tells the user once that evidence is waiting for `kb learn`."""

import json

from kb import jobs
from kb.core.environment import Environment
from kb.hooks import turn_end
from kb.learning.waiting import ENOUGH_FAILURES, ENOUGH_FIXES, ENOUGH_REPLIES
from tests.agent import Agent
from tests.support import git, kb, run_kb


def at_start(session, cwd):
    """What the user sees as a session starts. The agent is to get none of it."""
    payload = {"hook_event_name": "SessionStart", "session_id": session, "cwd": str(cwd)}
    reply = Agent(session).reply_to(payload | {"source": "startup"}) or {}
    shown = reply.pop("systemMessage", "")
    assert "kb learn" not in json.dumps(reply)
    return shown


def fail(count, name):
    for number in range(count):
        Agent(f"{name}{number}").fails(
            "./deploy.sh", "deploy.sh: line 3: flyctl: command not found"
        )


def test_failures_are_told_once_and_again_only_after_learning(project, store, monkeypatch):
    monkeypatch.chdir(project)
    fail(ENOUGH_FAILURES - 1, "early")
    assert at_start("one", project) == ""
    fail(1, "last")
    assert at_start("elsewhere", store) == ""
    assert "10 failures in past sessions: run `kb learn --with claude-code`" in at_start(
        "2", project
    )
    fail(ENOUGH_FAILURES, "more")
    assert at_start("three", project) == ""

    kb("learn", "--worksheet")
    kb("learn", "--answers", "-", stdin='{"lessons": []}')
    assert at_start("four", project) == ""
    fail(ENOUGH_FAILURES, "later")
    assert "10 failures" in at_start("five", project)


def test_the_users_replies_count(project, agent):
    for _ in range(ENOUGH_REPLIES):
        agent.send("Stop")
    assert at_start("two", project) == ""
    Agent("two").send("Stop")
    assert at_start("three", project) == ""
    Agent("two").send("Stop")
    assert f"your {ENOUGH_REPLIES} replies" in at_start("four", project)


def test_a_client_that_shows_the_user_nothing_has_the_agent_tell(project):
    fail(ENOUGH_FAILURES, "past")
    payload = json.dumps({"sessionId": "new", "cwd": str(project), "source": "new"})
    said = run_kb("hook", "copilot-cli", "sessionStart", stdin=payload).json["additionalContext"]
    assert "Tell the user" in said and "`kb learn --worksheet`" in said


def test_fixes_are_counted_by_one_job_after_a_turn(project, agent, monkeypatch):
    started = []
    monkeypatch.setattr(turn_end, "count_fixes", started.append)
    for number in range(ENOUGH_FIXES):
        (project / "app.py").write_text(f"print({number})\n")
        git(project, "commit", "-am", f"Fix crash {number}")
    assert (at_start("one", project), started) == ("", [])
    for _ in range(3):
        agent.send("Stop")
    assert len(started) == 1
    jobs.count(Environment(automatic=True))
    assert "20 fixes in git's history: run `kb learn --commits" in at_start("two", project)
    assert at_start("three", project) == ""
