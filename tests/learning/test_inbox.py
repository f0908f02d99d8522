"""Failures, fix detection and the `inbox` command."""

import subprocess
import sys
from pathlib import Path

import pytest

from kb.clients.messages import Step
from kb.core.environment import Environment
from kb.core.guards import Call
from kb.learning import inbox
from kb.learning.database import Database, database_path
from tests.agent import MISSING_YAML, NO_PRICE, Agent, records
from tests.support import commits, git, kb


def test_fail_edit_pass_becomes_a_record_with_its_fix_and_then_an_entry(project, agent):
    before = commits(project)
    assert agent.fails("python check.py", MISSING_YAML) == ""
    agent.passes("cat requirements.txt")
    agent.edits("requirements.txt", "flask\ntoml", "flask\npyyaml")
    agent.passes("pip install -r requirements.txt")
    offer = agent.passes("python check.py 2>&1 | tail -3", "ok")
    (record,) = records()
    assert (record.status, record.project, record.exit_code) == ("fixed", "shop", 1)
    assert record.steps == (
        "Edited requirements.txt: `toml` became `pyyaml`",
        "Ran `pip install -r requirements.txt`",
    )
    assert offer == ""  # it cost one attempt, in one session
    assert (commits(project), git(project, "status", "--porcelain")) == (before, "")

    captured = kb("capture", "--from", record.id[:5], "--severity", "low", "--json").json
    entry = kb("show", captured["id"], "--json").json
    assert entry["title"] == "ModuleNotFoundError: No module named 'yaml'"
    assert (entry["severity"], entry["commands"]) == ("low", ["python check.py"])
    assert "pip install -r requirements.txt" in entry["fix"]
    assert (records()[0].status, records()[0].entry) == ("captured", captured["id"])
    assert "pip install -r" in Agent("two").fails("python other.py", MISSING_YAML)


def test_several_failures_are_open_at_once_each_with_its_own_steps(agent):
    agent.fails("pytest", NO_PRICE)
    agent.edits("cart.py")
    agent.fails("python check.py", MISSING_YAML)
    agent.passes("pip install pyyaml")
    agent.passes("python check.py")
    assert {r.command: r.status for r in records()} == {
        "pytest": "open",
        "python check.py": "fixed",
    }
    agent.passes("pytest")
    steps = {record.command: record.steps for record in records()}
    assert steps["python check.py"] == ("Ran `pip install pyyaml`",)
    assert steps["pytest"][0] == "Edited cart.py: `a` became `b`"


@pytest.mark.parametrize(
    ("failed", "passed", "steps"),
    [
        ("pytest -q", "pip install x && pytest -q", ("Ran `pip install x && pytest -q`",)),
        ("make install", "sudo make install", ("Ran `sudo make install`",)),
        ("npm test", "TZ=UTC npm test", ("Ran `TZ=UTC npm test`",)),
        ("sed -i s/a/b/ x.py && pytest", "pytest", ()),
        ("pytest -q", "pytest -v --tb=short", ()),
        ("pytest > log", "pytest | tail -1", ()),
        ("bash -c 'cat x | wc; pytest'", "pytest", ()),
        ("pytest", "pytest tests/test_a.py", None),
        ("pytest", "echo pytest", None),
        ("npm run build && npm test", "npm test", None),
        ("cd api && npm test", "cd web && npm test", None),
        ("python - <<E\nimport yaml\nE", "python - <<E\nprint(1)\nE", None),
    ],
)
def test_what_counts_as_the_same_command_passing(failed, passed, steps, agent):
    agent.fails(failed, NO_PRICE)
    agent.passes(passed)
    (record,) = records()
    assert (record.steps if record.status == "fixed" else None) == steps


def test_an_error_is_recorded_once_a_session_and_reopens_when_it_returns(agent):
    agent.fails("pytest", NO_PRICE)
    agent.edits("cart.py")
    agent.passes("pytest")
    agent.fails("pytest", NO_PRICE)
    assert [(record.status, record.attempts) for record in records()] == [("open", 2)]
    Agent("two").fails("pytest", NO_PRICE)
    assert len(records()) == 2


@pytest.mark.parametrize("passed", ["pytest", "pytest tests/test_cart.py"])
def test_any_command_that_showed_the_error_can_prove_the_fix(passed, agent):
    agent.fails("pytest", NO_PRICE)
    agent.fails("pytest tests/test_cart.py", NO_PRICE)
    agent.edits("cart.py")
    agent.passes(passed)
    assert [record.steps for record in records()] == [("Edited cart.py: `a` became `b`",)]


def test_a_later_session_closes_a_failure_without_claiming_to_know_the_fix(agent):
    agent.fails("pytest", NO_PRICE)
    agent.edits("wrong_guess.py")
    assert Agent("two").passes("pytest") == ""
    assert [(record.status, record.steps) for record in records()] == [("fixed", ())]


def test_a_fix_that_nobody_captured_is_still_remembered(agent):
    agent.fails("python check.py", MISSING_YAML)
    agent.passes("pip install pyyaml")
    agent.passes("python check.py")
    told = Agent("two").fails("python app.py", MISSING_YAML)
    assert "has come back" in told
    assert "run `pip install pyyaml` and try again" in told


@pytest.mark.parametrize(
    ("command", "output", "is_failure"),
    [
        ("python check.py 2>&1 | tail -5", MISSING_YAML, True),
        ("python check.py || true", MISSING_YAML, True),
        ("python check.py; echo done", MISSING_YAML + "\ndone", True),
        ("pytest | tail", "tests/test_error.py::test_error_page PASSED\n1 passed, 0 errors", False),
        ("python check.py", MISSING_YAML, False),
        ("cd api; cat old.log | tail", MISSING_YAML, False),
        ("docker logs web | tail", MISSING_YAML, False),
        ("git log | grep -i error", "fatal: not a git repository", False),
    ],
)
def test_a_failure_hidden_by_a_pipe(command, output, is_failure, agent):
    agent.passes(command, output)
    assert len(records()) == is_failure


def test_a_search_that_finds_nothing_is_no_failure(agent):
    agent.fails("cd api && grep -r price .", "")
    assert records() == []


def test_secrets_never_reach_the_disk(agent):
    token = "ghp_" + "a1B2" * 9
    agent.fails(f"TOKEN={token} deploy", f"error: bad credentials {token}")
    agent.edits("config.py", "x", f'key = "{token}"')
    agent.edits(".env", "x", "ANYTHING=hunter-two")
    agent.passes(f"login --token {token}")
    agent.passes("deploy")
    stored = Path(database_path(Environment())).read_bytes()
    assert len(records()[0].steps) == 3
    assert token[:12].encode() not in stored
    assert b"hunter" not in stored
    assert Path(database_path(Environment())).stat().st_mode & 0o077 == 0


def test_rotation_drops_resolved_records_first(monkeypatch):
    monkeypatch.setattr(inbox, "MAX_PER_PROJECT", 3)
    monkeypatch.setattr(inbox, "MAX_FAILURES", 4)
    with Database(Environment()) as state:
        box = inbox.Inbox(state)
        for name in ("a1", "a2", "a3", "a4", "a5", "b1", "b2"):
            step = Step(Call(command=name))
            step.time = state.env.seconds()
            step.exited(1, "")
            record = box.add_failure(step, project=name[0])
            if name in ("a4", "b1"):
                box.update(record, status="fixed")
            box.rotate()
        assert [record.command for record in box.failures()] == ["b2", "a5", "a3", "a2"]


def test_a_damaged_database_is_set_aside(agent):
    agent.fails("pytest", NO_PRICE)
    Path(database_path(Environment())).write_bytes(b"not a database" * 100)
    agent.fails("make", MISSING_YAML)
    assert [record.command for record in records()] == ["make"]


def listed(*options):
    return [record["command"] for record in kb("inbox", "--json", *options).json]


def test_the_inbox_command(agent, clock):
    clock("2026-01-01")
    agent.fails("old", MISSING_YAML)
    clock("2026-03-01")
    Agent("two").fails("new", MISSING_YAML)
    clock("2026-03-02")
    agent.fails("pytest", NO_PRICE)
    assert listed() == ["pytest", "new", "old"]
    assert [group["sessions"] for group in kb("inbox", "patterns", "--json").json] == [2, 1]
    assert "KeyError: 'price'" in kb("inbox").out
    assert "collected 2 items" in kb("inbox", "show", records()[0].id).out

    kb("inbox", "dismiss", records()[0].id)
    assert (listed(), len(listed("--all"))) == (["new", "old"], 3)
    kb("inbox", "prune")
    assert listed("--all") == ["new", "old"]
    kb("inbox", "prune", "--old")
    assert listed("--all") == ["new"]

    assert "--yes" in kb("inbox", "reset", code=2).err
    assert listed() == ["new"]
    kb("inbox", "reset", "--yes")
    assert listed() == []
    assert "kb inbox" in kb("capture", "--from", "ffff", code=1).err


def test_a_reader_s_own_complaint_behind_a_pipe_is_a_failure(agent):
    agent.passes("cat build.log | tail", "make: *** [Makefile:3: all] Error 1")
    assert records() == []
    agent.passes("cat -A a.txt | head", "cat: illegal option -- A")
    assert [record.summary for record in records()] == ["cat: illegal option -- A"]


def test_failures_that_an_earlier_version_diagnosed_are_still_recognised(agent):
    agent.fails("python check.py", MISSING_YAML)
    agent.passes("pip install pyyaml")
    agent.passes("python check.py")
    with Database.open(Environment()) as database, database.connection:
        database.connection.execute("UPDATE records SET id = 'old', pattern = '0123456789abcdef'")
    assert "pip install pyyaml" in Agent("two").fails("python check.py", MISSING_YAML)
    agent.fails("python check.py", MISSING_YAML)
    assert sorted(record.attempts for record in records()) == [1, 2]


def test_a_capture_from_the_inbox_can_point_at_a_line(agent):
    agent.fails("python check.py", f"the link list is out of order\n{MISSING_YAML}")
    captured = kb(
        "capture", "Links", "--from", records()[0].id, "--key-line", "link", "--json"
    ).json
    assert captured["key_lines"] == ["the link list is out of order"]


def test_opening_the_database_leaves_another_threads_lock_in_place(monkeypatch):
    monkeypatch.setattr("kb.learning.database.WAIT_SECONDS", 0)
    path = database_path(Environment())
    writing = f"import sqlite3; sqlite3.connect({path!r}, timeout=0).execute('BEGIN IMMEDIATE')"
    with Database.open(Environment()) as first:
        first.connection.execute("BEGIN IMMEDIATE")
        with Database.open_or_forget(Environment()) as second:
            assert not second.durable
        other_process = subprocess.run([sys.executable, "-c", writing], capture_output=True)
    assert b"database is locked" in other_process.stderr
