"""A hook leaves out a published rule that the client loads, and gives it if in any doubt."""

import subprocess
import sys

import pytest

from tests.agent import Agent, replay
from tests.support import capture, kb, write_entry

RULE = "Pin versions"


@pytest.fixture(autouse=True)
def published(project):
    write_entry(project / ".kb", "pin", f"rule: {RULE}\nseverity: high")
    kb("publish", "claude", "agents")


@pytest.mark.parametrize(
    ("flag", "is_given"),
    [("--verbose", False), ("--setting-sources=user", True), ("--settings", True)],
)
def test_a_flag_of_claude_codes(flag, is_given, monkeypatch):
    waiting = [sys.executable, "-c", "print(flush=True); open(0).read()", flag]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        monkeypatch.setenv("CLAUDE_PID", str(client.pid))
        assert (RULE in Agent().starts()) == is_given


@pytest.mark.parametrize("trust", ["trusted", "untrusted"])
def test_a_project_that_codex_does_not_trust(trust, project, home):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(f"[projects.'{project}']\ntrust_level = '{trust}'\n")
    assert (RULE in str(replay("codex/SessionStart.json"))) == (trust == "untrusted")


def reads(agent, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return agent.send("PreToolUse", tool_name="Read", tool_input={"file_path": str(path)})


@pytest.mark.parametrize(
    ("lesson", "path"),
    [
        (["Lock held", "--fix", "Run make unlock"], "db/a.sql"),
        (["Lock held", "--rule", "Ask @dba first"], ".github/db/a.sql"),
    ],
)
def test_a_rule_that_is_published_during_a_session_is_left_to_the_client(lesson, path, project):
    reader, printer = Agent("reader"), Agent("printer")
    reader.starts(), printer.starts()
    capture(*lesson, "--file", "db/*.sql")
    assert reads(reader, project / path) == "" and printer.tries(f"cat {path}")


def test_a_rule_is_given_for_a_file_that_its_published_scope_lacks(project):
    id_, agent = capture("Lock held", "--rule", "Unlock it", "--file", "db/*.sql"), Agent()
    agent.starts()
    write_entry(project / ".kb", id_, "rule: Unlock it\nfiles: [db/]")
    assert "Unlock it" in reads(agent, project / "db/a.py")


def test_a_session_that_starts_in_a_subfolder(project):
    (project / "lib").mkdir()
    assert RULE not in Agent().send("SessionStart", cwd=str(project / "lib"))


def test_a_session_that_started_in_another_project(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
    assert RULE in Agent().starts("compact")


def test_a_subagent_that_starts_with_its_parents_files(project):
    agent = Agent()
    agent.starts()
    capture("Late", "--rule", "Drain first")
    capture("Scoped", "--rule", "Unlock it", "--file", "app.py")
    (project / "app.py").touch()
    general, other = (
        agent.send("SubagentStart", agent_id=kind, agent_type=kind)
        for kind in ("general-purpose", "Explore")
    )
    assert (RULE in general, "Drain first" in general, RULE in other) == (False, True, True)
    assert "Unlock it" not in general + other


def test_only_the_changed_rule_of_a_stale_block_is_given(project):
    id_ = capture("Late", "--rule", "Drain first")
    write_entry(project / ".kb", id_, "rule: Drain last")
    said = str(replay("codex/SessionStart.json"))
    assert (RULE in said, "Drain last" in said) == (False, True)


def test_a_rule_that_comes_with_its_lints_files_is_not_in_the_brief_too(project):
    write_entry(".kb", "trim", "rule: Trim it\nlint: [{files: [/lib/*.js], regex: trim}]")
    assert "Trim it" in Agent("before").starts()
    kb("publish")
    assert "Trim it" not in Agent("after").starts()


@pytest.mark.parametrize("change", ["edit", "delete", "add", "budget"])
def test_the_cache_hides_no_stale_file(change, project):
    file = project / ".claude/rules/kb/pin.md"
    assert "stale" not in Agent("before").starts()
    if change == "edit":
        file.write_text(file.read_text().replace(RULE, "Pin whatever"))
    elif change == "delete":
        file.unlink()
    elif change == "add":
        file.with_name("old.md").write_text(file.read_text().replace("(pin)", "(old)"))
    else:
        with open(project / ".kb/kb.yaml", "a") as settings:
            settings.write("hot_list_budget: 1\n")
        write_entry(project / ".kb", "first", "rule: Go first\nseverity: critical")
    assert "stale" in Agent("after").starts() and "stale" in Agent("again").starts()
    capture("Anything", "--file", "app.py")
    kb("check")


@pytest.mark.parametrize("was_there", [False, True])
def test_a_prevention_that_comes_or_goes_makes_the_files_stale(was_there, project):
    write_entry(project / ".kb", "tested", "rule: Drain first\nprevented_by: [test_drain.py]")
    test = project / "test_drain.py"
    steps = [test.touch, lambda: test.unlink(missing_ok=True)]
    before, after = steps if was_there else reversed(steps)
    before()
    kb("publish")
    assert "stale" not in Agent("before").starts()
    after()
    assert "stale" in Agent("after").starts()


def test_a_teams_rules_go_stale_when_the_project_is_renamed(project, tmp_path, monkeypatch):
    kb("publish", "--remove", "claude", "agents")
    kb("init", str(tmp_path / "team"))
    kb("store", "add", "team", str(tmp_path / "team"))
    monkeypatch.setenv("KB_PROJECT", "shop")
    write_entry(tmp_path / "team", "drain", "rule: Drain first\nproject: shop")
    kb("publish", "claude", "--store", "team")
    assert "stale" not in Agent("before").starts()
    monkeypatch.setenv("KB_PROJECT", "blog")
    assert "These no longer hold: drain." in Agent("after").starts()


@pytest.mark.parametrize("is_late", [False, True])
def test_copilot_loads_only_the_rules_that_it_started_with(is_late, project, monkeypatch):
    monkeypatch.setenv("COPILOT_CLI", "1")
    (project / "app.py").touch()
    steps = [
        lambda: capture("Scoped", "--rule", "Unlock it", "--file", "app.py"),
        lambda: replay("copilot-cli/sessionStart.json", sessionId="one"),
    ]
    for step in reversed(steps) if is_late else steps:
        step()
    call = {"toolName": "view", "toolArgs": {"path": str(project / "app.py")}}
    said = replay("copilot-cli/preToolUse.edit.json", sessionId="one", **call)
    assert ("Unlock it" in str(said)) == is_late
