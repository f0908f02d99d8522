"""A rule arrives at the moment that it applies: a prompt, a file, new code or a command."""

import json
import os
import re

import pytest

from kb.clients import NAMES, client_named
from kb.core.environment import Environment
from kb.hooks.dispatch import answer
from tests.agent import Agent
from tests.support import capture, git, ids, kb, write_entry

REFUNDS = {
    "title": "Customers got their money back twice",
    "rule": "Pass an idempotency key with every refund",
    "applies": "Calling the payment provider",
    "example_tasks": ["add partial refunds", "retry failed payouts"],
    "files": ["billing/refunds.py"],
    "code": ["Refund.create("],
    "commands": ["make replay-webhooks"],
}
ELSEWHERE = (
    "The marketing team wants the landing page hero to use the winter palette, with a larger "
    "headline, a new photograph of the warehouse, softer shadows and a countdown to the sale."
)


@pytest.fixture
def shop(project):
    (project / "billing").mkdir()
    (project / "billing/refunds.py").touch()
    write(project, refunds=REFUNDS)
    return project


def write(project, **entries):
    for id_, keys in entries.items():
        write_entry(project / ".kb", id_, json.dumps(keys))


def before(agent, tool, subagent="", **arguments):
    return agent.send("PreToolUse", tool_name=tool, tool_input=arguments, agent_id=subagent)


def reads(agent, path, subagent=""):
    return before(agent, "Read", subagent, file_path=os.path.abspath(path))


def edits(agent, path, old, new):
    return before(agent, "Edit", file_path=os.path.abspath(path), old_string=old, new_string=new)


def named(text):
    return re.findall(r"\[\w+:([\w-]+)\]", text)


def test_a_rule_comes_at_the_first_read(shop):
    agent = Agent()
    assert reads(agent, "app.py") == ""
    assert f"\n- {REFUNDS['rule']} [shop:refunds]\n" in reads(agent, "billing/refunds.py")
    assert not agent.denied
    assert edits(agent, "billing/refunds.py", "a", "b") == agent.is_asked("add refunds") == ""


def test_a_match_comes_with_its_title_if_that_adds_anything(shop):
    assert f"About: {REFUNDS['title']}." in Agent().tries("make replay-webhooks")
    write(shop, refunds=REFUNDS | {"title": "A refund with no idempotency key"})
    assert "About:" not in Agent("two").tries("make replay-webhooks")


@pytest.mark.parametrize(
    "command", ["sed -n 1,80p billing/refunds.py", "echo x >> billing/refunds.py"]
)
def test_a_file_is_also_read_and_edited_through_the_shell(shop, command):
    assert named(before(Agent(), "Bash", command=command)) == ["refunds"]
    assert before(Agent("two"), "Bash", command="git log billing/refunds.py") == ""


def test_code_counts_only_when_it_is_new_and_is_code(shop):
    agent, call = Agent(), "Refund.create(charge)"
    assert edits(agent, "app.py", f"x = {call}", f"y = {call}") == ""
    assert edits(agent, "app.py", "", f"# never {call}") == edits(agent, "a.md", "", call) == ""
    assert "Shown for: Refund.create( in app.py" in edits(agent, "app.py", "pass", call)


def test_code_with_no_word_in_it_matches_too(project):
    write(project, default={"rule": "Share no list between calls", "code": ["=[]):"]})
    assert named(edits(Agent(), "app.py", "", "def add(items=[]):")) == ["default"]


def test_a_tools_name_is_a_command(project):
    write(project, mail={"rule": "Get approval first", "commands": ["mcp__mail__send_email"]})
    assert before(Agent(), "mcp__mail__list") == ""
    assert named(before(Agent(), "mcp__mail__send_email", to="all")) == ["mail"]


def test_a_command_brings_its_rule_unless_a_guard_has(shop):
    command = "cd api && make replay-webhooks DAY=1"
    assert before(Agent(), "Bash", command="make test") == ""
    assert "Shown for: before make replay-webhooks" in before(Agent(), "Bash", command=command)
    write(shop, refunds=REFUNDS | {"guards": ["make replay-webhooks"]})
    assert named(before(Agent("two"), "Bash", command=command)) == ["refunds"]


def test_a_command_that_merely_failed_once_is_no_scope(project):
    capture("The worker lacked PyYAML", "--error", "No module named 'yaml'", "--command", "pytest")
    assert before(Agent(), "Bash", command="pytest -q") == ""


def test_where_many_rules_cover_a_file_the_prompt_chooses_three(project):
    rules = {f"r{n:02}": {"rule": f"Mind the ledger {'and the till ' * n}"} for n in range(10)}
    rules |= {f"a{n}": {"rule": "Mind the till", "severity": "high"} for n in range(3)}
    write(project, **{id_: rule | {"files": ["app.py"]} for id_, rule in rules.items()})
    agent = Agent()
    assert named(agent.is_asked("one more column in the ledger")) == [*rules][:8]
    assert agent.is_asked("yes, go ahead") == ""
    assert named(reads(agent, "app.py")) == ["r08", "r09", "a0"]
    assert reads(agent, "app.py") == edits(agent, "app.py", "a", "b") == ""
    assert len(ids("preflight", "--file", "app.py", "--limit", "20")) == 13


def test_a_task_about_something_else_silences_no_scope(shop):
    steps = (
        lambda agent: reads(agent, "billing/refunds.py"),
        lambda agent: edits(agent, "app.py", "", "Refund.create(charge)"),
        lambda agent: agent.tries("make replay-webhooks"),
    )
    for number, step in enumerate(steps):
        agent = Agent(str(number))
        assert agent.is_asked(ELSEWHERE) == ""
        assert [named(step(agent)) for _ in range(2)] == [["refunds"], []]


def test_a_match_speaks_once_though_its_rule_was_told_before(shop):
    briefed, listed, read = Agent("briefed"), Agent("listed"), Agent("read")
    told = briefed.starts(), listed.is_asked("add refunds"), reads(read, "billing/refunds.py")
    assert list(map(named, told)) == [["refunds"]] * 3
    for agent in (briefed, listed, read):
        assert [named(agent.tries("make replay-webhooks")) for _ in range(2)] == [["refunds"], []]


def test_however_many_rules_match_each_speaks(project):
    rule = {"rule": "Think again. " * 40, "commands": ["make wipe"]}
    write(project, **{f"r{n:02}": rule for n in range(30)}, worst=rule | {"severity": "critical"})
    agent = Agent()
    said = [named(agent.tries("make wipe")) for _ in range(4)]
    assert (said[0][0], list(map(len, said))) == ("worst", [12, 12, 7, 0])


def test_a_session_has_a_budget_for_files_which_no_match_needs(project):
    write(project, **{f"r{n}": {"rule": f"Rule {n}", "files": [f"{n}.py"]} for n in range(30)})
    write(project, wipe={"rule": "Ask first", "commands": ["make wipe"]})
    agent = Agent()
    assert sum(bool(reads(agent, f"{n}.py")) for n in range(30)) == 24
    assert named(agent.tries("make wipe")) == ["wipe"]


def test_paths_and_code_in_an_entrys_text_are_no_scope(project):
    write(project, old={"rule": "Never call `pickle.loads`", "cause": "See api/hooks.py:40."})
    assert edits(Agent(), "api/hooks.py", "", "pickle.loads(body)") == ""


def test_a_subagent_gets_its_own_rules(shop):
    agent = Agent()
    said = [reads(agent, "billing/refunds.py", who) for who in ("", "a1", "a1", "a2")]
    assert list(map(bool, said)) == [True, True, False, True]


def test_a_rule_whose_files_are_all_gone_is_neither_listed_nor_briefed(shop):
    assert named(Agent().is_asked("add partial refunds")) == ["refunds"]
    (shop / "billing/refunds.py").unlink()
    assert Agent("two").is_asked("add partial refunds") == ""
    assert Agent("three").starts().count("refund") == 0
    assert ids("preflight", "add partial refunds") == ["refunds"]


@pytest.mark.parametrize(
    "keys", [{"status": "graduated"}, {"group": "ops"}, {"visibility": "private"}]
)
def test_a_rule_that_preflight_would_hide_stays_hidden(shop, keys):
    write(shop, refunds=REFUNDS | keys)
    assert reads(Agent(), "billing/refunds.py") == ""


def test_work_in_a_rules_scope_is_use_and_spare_room_in_the_brief_is_not(project, clock):
    clock("2026-01-01")
    id_ = capture("Broke the greeting", "--file", "app.py")
    clock("2026-12-01")
    assert kb("graduate", "--dry-run", "--json").json["ids"] == [id_]
    agent = Agent()
    assert "greeting" in agent.starts() and "greeting" in Agent("two").is_asked("the greeting")
    assert kb("graduate", "--dry-run", "--json").json["ids"] == [id_]
    assert reads(agent, "app.py") == ""  # it has the rule already
    assert kb("graduate", "--dry-run", "--json").json["ids"] == []


def test_no_prompt_is_kept(shop, home):
    Agent().is_asked("add partial refunds for zanzibar")
    assert b"refunds for zanzibar" not in (home / ".local/state/kb/agents.sqlite").read_bytes()


def test_diff_and_command_meet_the_same_cues(shop):
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Billing")
    (shop / "app.py").write_text("Refund.create(charge)\n")
    assert ids("preflight", "--diff", "main") == ["refunds"]
    assert ids("preflight", "--command", "make replay-webhooks") == ["refunds"]


@pytest.mark.parametrize(
    ("name", "tool", "key"),
    [
        ("claude-code", "Read", "file_path"),
        ("codex", "Bash", "command"),
        ("gemini-cli", "read_file", "file_path"),
        ("copilot-cli", "view", "path"),
        ("cursor", "Read", "file_path"),
        ("opencode", "read", "filePath"),
    ],
    ids=NAMES,
)
def test_every_client_is_wired_for_a_read_and_hears_the_rule(shop, name, tool, key):
    client, said = client_named(name, Environment()), []
    given = {key: "cat billing/refunds.py" if tool == "Bash" else "billing/refunds.py"}
    for event, moment in client.events.items():
        matcher = client.matcher(event).get("matcher", ".*")
        if moment.endswith("_tool") and "Failure" not in event and re.fullmatch(matcher, tool):
            payload = {"session_id": "s", "cwd": str(shop), "tool_name": tool, "tool_input": given}
            said.append(answer(client, payload, event))
    assert json.dumps(said).count(REFUNDS["rule"]) == 1


def test_another_projects_rule_says_so_and_a_project_only_one_stays_at_home(project):
    kb("init", team := project.parent / "team")
    kb("store", "add", "team", team)
    write_entry(team, "theirs", json.dumps(REFUNDS | {"project": "acme/pay"}))
    home_only = {"rule": "Refund by hand only", "project": "acme/pay", "project_only": True}
    write_entry(team, "home", json.dumps(REFUNDS | home_only))
    for said in (reads(Agent(), "billing/refunds.py"), Agent("two").is_asked("add refunds")):
        assert (named(said), "from acme/pay" in said) == (["theirs"], True)
    [hit] = kb("preflight", "add refunds", "--json").json["hits"]
    assert hit["why"] == "refunds; from acme/pay"
