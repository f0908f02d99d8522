"""What an earlier kb learnt stays learnt when the rules of diagnosis change."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kb.core.environment import Environment
from kb.learning import inbox
from kb.learning.database import database_path
from tests.agent import Agent
from tests.support import kb

NO_DATABASE = (
    'psql: error: connection to server at "localhost", port 5432 failed: Connection refused'
)


@pytest.mark.parametrize("pruned", [False, True])
def test_workarounds_outlive_the_version_of_the_diagnosis(pruned, project, monkeypatch):
    os.makedirs(os.path.dirname(path := database_path(Environment())), exist_ok=True)
    with closing(sqlite3.connect(path)) as old:
        old.executescript(Path(__file__).with_name("inbox-0.1.0.sql").read_text())
        old.executescript("DELETE FROM records" * pruned)
    monkeypatch.setattr(inbox, "VERSION", inbox.VERSION + 1)

    told = Agent("three").fails("mypy src", "bash: line 1: mypy: command not found")
    assert "(worked in 2 sessions)" in told
    assert "uv run mypy src" in told
    assert "run `docker compose up -d db` and try" in Agent("four").fails("make seed", NO_DATABASE)
    assert "sed -E" in Agent("five").fails("sed -r s/a/b/ a.txt", "sed: illegal option -- r")
    Agent("five").passes("sed -E s/a/b/ a.txt")
    Agent("three").passes("uv run mypy src")
    accepted = kb("learn", "--yes", "--json").json["accepted"]
    assert sorted(each["xN"] for each in accepted) == [2, 3, 3]
