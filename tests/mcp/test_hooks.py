"""Claude Code's hooks through a real `kb mcp`, while the store changes under it."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from kb import error_log
from kb.clients import claude_code
from kb.core.environment import Environment
from kb.core.files import locked
from tests.agent import MISSING_YAML, Agent, Served, records
from tests.support import capture, git, kb, show, write_entry


def guarding(command):
    return f"rule: Never {command}\nguards:\n  - command: {command}\n    action: block"


@pytest.fixture
def served():
    with Served() as server:
        yield server
    assert error_log.read(Environment()) == []


@pytest.fixture
def large(project):
    for number in range(5):
        write_entry(project / ".kb", f"e{number}", f"rule: Check thing{number} first")
    git(project, "add", ".")
    git(project, "commit", "-m", "Fill")
    return project / ".kb"


def test_it_says_what_the_command_would(project, served):
    capture("Fly patch vanished", "--rule", "Never patch over SSH", "--when", "deploy")
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    capture("No YAML", "--error", MISSING_YAML, "--fix", "pip install pyyaml")
    capture("Cart", "--rule", "Give the cart a default", "--file", "app.py")
    said = [
        [
            agent.is_asked("deploy the shop"),
            (agent.tries("shopctl wipe"), agent.denied),
            agent.edits("app.py", event="PreToolUse"),
            agent.fails("python check.py", MISSING_YAML),
        ]
        for agent in (served, Agent("other"))
    ]
    assert str(said[0]).replace(", x2", "") == str(said[1]).replace(", x2", "")
    assert all(said[0]) and said[0][1][1]
    served.edits("check.py")
    served.passes("python check.py")
    assert {record.status for record in records()} == {"fixed"}
    assert served.tries("ls") == ""
    assert "hook" not in [tool["name"] for tool in served.ask("tools/list")["tools"]]


def test_every_kind_of_change_shows_in_the_next_answer(large, project, served):
    def holds(command):
        return bool(served.tries(command)) and served.denied

    assert not holds("run 0")
    for number in range(20):  # in place, to the same size, and with no pause
        with (large / "mistakes/e1.md").open("r+") as file:
            file.write(f"---\n{guarding(f'run {number % 10}')}\n---\n")
        assert holds(f"run {number % 10}") and not holds(f"run {(number - 1) % 10}")
    git(project, "commit", "-am", "Guard")
    git(project, "switch", "--detach", "HEAD~")
    assert not holds("run 9")
    git(project, "switch", "main")
    assert holds("run 9")
    kb("archive", "e1")
    assert not holds("run 9")
    kb("restore", "e1")
    assert holds("run 9")
    shutil.rmtree(large / "mistakes")
    assert not holds("run 9")
    git(project, "restore", ".")
    assert holds("run 9")
    write_entry(large, "e1", guarding("run again"))
    assert holds("run again")


def test_a_cache_that_is_deleted_under_it_is_made_again(large, served):
    kb("preflight", "warm up")
    assert served.is_asked("rotate the kafka certificates") == ""
    shutil.rmtree(cache := Environment().user_dir("CACHE"))
    write_entry(large, "e2", "rule: Rotate the kafka certificates one broker at a time")
    assert "one broker" in served.is_asked("rotate the kafka certificates")
    assert os.path.isdir(cache)


def test_a_merge_and_another_process_s_update_are_followed(large, served):
    write_entry(large, "wipe", guarding("shopctl wipe"))
    assert "[shop:wipe]" in served.tries("shopctl wipe")
    kb("merge", "e3", "wipe")
    kb("list")
    assert "[shop:e3]" in served.tries("shopctl wipe")
    assert served.call("show", id="wipe")["xN"] == show("e3")["xN"]


def test_a_write_that_waits_holds_up_no_hook(project, served):
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    with locked(project / ".kb"), locked(project / ".git"), locked(project):
        served.post("tools/call", name="capture", arguments={"title": "Slow"})
        time.sleep(0.5)
        assert served.tries("shopctl wipe") and served.denied
    assert "Slow" in served.receive()["content"][0]["text"]


def test_of_two_routes_only_the_first_speaks_and_a_repeat_is_a_repeat(project, served):
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    command = Agent(served.session)
    for first, second in ((served, command), (command, served), (served, command)):
        id_ = os.urandom(4).hex()
        assert first.tries("shopctl wipe", tool_use_id=id_)
        assert not second.tries("shopctl wipe", tool_use_id=id_)


def test_the_standby_line_runs_kb_only_while_no_server_answers(project, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "one")

    def is_served():
        return subprocess.run(["/bin/sh", "-c", claude_code.IS_SERVED]).returncode == 0

    with Served() as served:
        assert not is_served()
        served.tries("ls")
        assert is_served()
        Agent().starts("resume")
        assert not is_served()
        served.tries("ls")
        served.process.kill()
    assert not is_served()
    with Served() as served:
        served.tries("ls")
    assert claude_code.marks(Environment()) == []
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    with Served(of_plugin=False) as served:  # called by settings, which may go while it runs
        assert served.tries("shopctl wipe") and not is_served()


def test_hooks_go_by_the_sessions_variables_and_not_the_servers(project, monkeypatch):
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    Agent().starts()
    monkeypatch.setenv("KB_STORE", "personal")
    with Served() as served:
        assert served.tries("shopctl wipe") and served.denied


def test_with_nowhere_to_leave_a_mark_the_command_answers_alone(project, home, monkeypatch):
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    (home / "closed").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "closed"))
    with Served() as served:
        assert served.tries("shopctl wipe") == "" != Agent().tries("shopctl wipe")


def test_nonsense_gets_an_empty_answer_and_a_failure_is_told_once(project):
    with Served() as served:
        assert served.call("hook", hook_event_name=["x"], tool_input=3) == {}
        Path(Environment().user_dir("CONFIG")).mkdir(parents=True)
        Path(Environment().user_dir("CONFIG", "config.json")).write_text("[")
        assert "kb doctor" in served.tries("ls")
        assert served.tries("ls") == ""
    assert "config.json" in error_log.read(Environment())[0]["error"]


def test_a_server_that_is_started_elsewhere_finds_the_project(project, home, monkeypatch):
    id_ = capture("Here")
    Agent("seven").starts()
    monkeypatch.chdir(home)
    with Served("--folder", project) as served:
        assert served.call("show", id=id_)["store"] == "shop"
    monkeypatch.setenv("COPILOT_PLUGIN_ROOT", str(home))
    for session, answer in (("seven", "'store': 'shop'"), ("eight", "have not said where")):
        monkeypatch.setenv("COPILOT_AGENT_SESSION_ID", session)
        with Served(client="copilot-cli") as served:
            assert answer in str(served.call("show", id=id_))
