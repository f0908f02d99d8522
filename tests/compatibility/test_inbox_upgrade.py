"""Inboxes of the released commits, which kept steps in English and notes under prefixes."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kb.core.environment import Environment
from kb.learning import commands
from kb.learning.commands import EDITED, RAN, RAN_INSTEAD, WROTE, FixStep
from kb.learning.database import Database, Kind, Notes, checksum, database_path
from kb.learning.workarounds import Workarounds
from tests.agent import Agent, records
from tests.support import kb

NO_DATABASE = (
    'psql: error: connection to server at "localhost", port 5432 failed: Connection refused'
)


def restore(commit, *statements):
    """Put in place the inbox that a released commit wrote. Returns its records, by id."""
    os.makedirs(os.path.dirname(path := database_path(Environment())), exist_ok=True)
    with closing(sqlite3.connect(path)) as old:
        old.executescript(Path(__file__).with_name(f"inbox-{commit}.sql").read_text())
        old.executescript(";".join(statements))
        old.row_factory = sqlite3.Row
        return {row["id"]: dict(row) for row in old.execute("SELECT * FROM records")}


@pytest.mark.parametrize("commit", ["5710481", "ac8c506"])
def test_steps_that_were_kept_in_english_read_the_same_and_have_their_parts(commit, project):
    old = restore(commit)
    assert len(old) == 5
    for shown in kb("inbox", "--all", "--json").json:
        was = old.pop(shown["id"])
        assert (shown["status"], shown["steps"]) == (was["status"], json.loads(was["steps"]))
        assert shown["dead_ends"] == json.loads(was.get("dead_ends", "[]"))
    assert old == {}
    (cart,) = (record for record in records() if record.session == "one")
    assert {*cart.fix_steps, *cart.failed_steps} == {
        FixStep(EDITED, file="cart.py", removed="a = 1", added="a = 2"),
        FixStep(RAN, command="touch `date +%F`"),
        FixStep(EDITED, file="cart.py", added="price = `0`"),
        FixStep(EDITED, file="old.py", removed="gone: 1"),
        FixStep(EDITED, file=".env"),
        FixStep(WROTE, file="new.py"),
    }


@pytest.mark.parametrize("commit", ["5710481", "ac8c506"])
def test_a_session_goes_on_across_the_upgrade(commit, project, monkeypatch):
    (goal,) = commands.goal_of("python job.py", str(project))  # it names the session's folder
    restore(commit, f"UPDATE records SET goal = '{checksum(goal)}' WHERE session = 'four'")
    monkeypatch.setenv("KB_NOW", "2026-12-20T10:00:00Z")
    Agent("four").passes("python job.py")
    (job,) = (record for record in records() if record.session == "four")
    assert (job.status, job.steps) == ("fixed", ("Ran `pip install pyyaml`",))
    assert "docker compose up -d db" in Agent("six").fails("make seed", NO_DATABASE)


def test_old_notes_and_workarounds_get_their_kinds(project):
    notes = {
        "shown rule sub-1 lock-file": (Kind.RULE_SHOWN, "sub-1", "lock-file"),
        "shown rule lock-file": (Kind.RULE_SHOWN, "", "lock-file"),  # before agents were told apart
        "gap  0a1b2c3d": (Kind.GAP_TOLD, "", "0a1b2c3d"),
        "file order sub-1.": (Kind.FILE_ORDER, "sub-1", ""),
        "guard shop:wipe 0a1b": (Kind.GUARD_FIRED, "", "shop:wipe 0a1b"),
        "outcome task": (Kind.TASK, "", ""),
        "run-2026-12-20": (Kind.RUN_SESSION, "", "2026-12-20"),
    }
    restore("ac8c506", *(f"INSERT INTO notes VALUES ('s', '{old}', '{old}', 0)" for old in notes))
    with Database.open(Environment()) as database:
        for old, (kind, agent, key) in notes.items():
            assert Notes(database, "s").get(kind, key, agent=agent) == old
        assert len(Notes(database, "five").all(Kind.FIX_SHOWN)) == 1
        tried = {one.remedy: one.example["dead_commands"] for one in Workarounds(database).of()}
    assert tried == {"docker compose up -d db": ["make db-reset"], "uv run mypy src": []}
    by_session = {record.session: record for record in records()}
    assert by_session["three"].fix_steps == (FixStep(RAN_INSTEAD, command="uv run mypy src"),)
    assert [step.silences for step in by_session["four"].failed_steps] == [True]
