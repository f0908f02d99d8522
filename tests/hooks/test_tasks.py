"""The track record moves without `kb done`."""

import pytest

from tests.agent import MISSING_YAML, Agent
from tests.support import capture, commits, git, kb

TASK = "Migrate the invoice exporter to postgres"


def work(session, *, stumbles):
    agent = Agent(session)
    agent.is_asked(f"{TASK}, token ghp_{'a1B2' * 9}")
    agent.send("Stop")
    agent.is_asked("yes")
    if stumbles:
        agent.fails("python check.py", MISSING_YAML)
    agent.send("Stop")


@pytest.mark.parametrize("is_shared", [False, True])
def test_how_tasks_ended(is_shared, project):
    with (project / ".kb/kb.yaml").open("a") as settings:
        settings.write(f"share_tasks: {is_shared}\n")
    capture("No PyYAML", "--error", MISSING_YAML, "--fix", "Install it")
    before = commits(project)
    work("one", stumbles=False)
    work("two", stumbles=True)
    assert commits(project) == before
    assert (
        kb("preflight", TASK, "--json").json["track_record"] == "2 similar tasks, 1 with a mistake"
    )
    assert "no record" in kb("preflight", "restyle the login page", "--json").json["track_record"]
    capture("Something else")
    committed = git(project, "log", "-p")
    assert ("invoice" in committed, "ghp_" in committed) == (is_shared, False)
