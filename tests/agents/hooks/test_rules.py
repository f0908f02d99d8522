"""A rule arrives at the moment that it applies: a prompt, a file, new code or a command."""

import json
import os
import re

import pytest

from kb.agents.clients import NAMES, client_named
from kb.agents.hooks.dispatch import answer
from kb.environment import Environment
from tests.agents.support import Agent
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


def test_a_rule_comes_at_the_first_read_with_its_mistake_and_why(shop):
    agent = Agent()
    assert reads(agent, "app.py") == ""
    said = reads(agent, "billing/refunds.py")
    assert REFUNDS["rule"] in said
    assert f"About: {REFUNDS['title']}. Shown for: covers billing/refunds.py." in said
    assert not agent.denied
    assert edits(agent, "billing/refunds.py", "a", "b") == agent.is_asked("add refunds") == ""


def test_a_title_that_adds_nothing_is_left_out(shop):
    write(shop, refunds=REFUNDS | {"title": "A refund with no idempotency key"})
    assert "Mistake:" not in reads(Agent(), "billing/refunds.py")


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


def test_a_command_brings_its_rule_unless_a_guard_has(shop):
    command = "cd api && make replay-webhooks DAY=1"
    assert before(Agent(), "Bash", command="make test") == ""
    assert "Shown for: before make replay-webhooks" in before(Agent(), "Bash", command=command)
    write(shop, refunds=REFUNDS | {"guards": ["make replay-webhooks"]})
    assert named(before(Agent("two"), "Bash", command=command)) == ["refunds"]


def test_a_command_that_merely_failed_once_is_no_scope(project):
    capture("The worker lacked PyYAML", "--error", "No module named 'yaml'", "--command", "pytest")
    assert before(Agent(), "Bash", command="pytest -q") == ""


def test_where_many_rules_cover_a_file_the_prompt_chooses(shop):
    subjects = ("currency rounding", "tax tables", "ledger export", "invoice numbers", "audit rows")
    scoped = {"files": REFUNDS["files"], "applies": "Billing work"}
    write(shop, **{f"r{n}": scoped | {"rule": f"Mind the {s}"} for n, s in enumerate(subjects)})
    agent = Agent()
    assert agent.is_asked(f"{ELSEWHERE[:70]} and one more column in the ledger") == ""
    assert agent.is_asked("yes, go ahead") == ""
    assert named(reads(agent, "billing/refunds.py")) == ["r2"]


def test_a_detailed_task_about_something_else_outweighs_a_file(shop):
    agent = Agent()
    agent.is_asked(ELSEWHERE)
    assert reads(agent, "billing/refunds.py") == ""
    write(shop, refunds={"rule": REFUNDS["rule"], "files": REFUNDS["files"]})
    assert named(reads(agent, "billing/refunds.py")) == ["refunds"]  # its scope is only the file


def test_a_path_in_an_entrys_text_is_weaker_evidence(project):
    write(project, old={"rule": "Keep the handlers idempotent", "cause": "See api/hooks.py:40."})
    assert "Shown for: names api/hooks.py" in reads(Agent(), "api/hooks.py")
    assert reads(Agent("two"), "web/hooks.py") == ""
    agent = Agent("three")
    agent.is_asked("rename the logger and sort the imports")
    assert reads(agent, "api/hooks.py") == ""


def test_a_task_gets_few_rules_however_many_could_apply(project):
    write(project, **{f"r{n}": {"rule": f"Rule {n}", "files": ["app.py"]} for n in range(8)})
    agent = Agent()
    assert 1 <= len(named(reads(agent, "app.py") + reads(agent, "app.py"))) <= 3
    assert len(ids("preflight", "--file", "app.py", "--limit", "20")) == 8


def test_a_subagent_gets_its_own_rules(shop):
    agent = Agent()
    said = [reads(agent, "billing/refunds.py", who) for who in ("", "a1", "a1", "a2")]
    assert list(map(bool, said)) == [True, True, False, True]


def test_a_rule_whose_files_are_all_gone_is_only_given_when_asked_for(shop):
    assert named(Agent().is_asked("add partial refunds")) == ["refunds"]
    (shop / "billing/refunds.py").unlink()
    assert Agent("two").is_asked("add partial refunds") == ""
    assert before(Agent("two"), "Bash", command="make replay-webhooks") == ""
    assert ids("preflight", "add partial refunds") == ["refunds"]


@pytest.mark.parametrize(
    "keys", [{"status": "graduated"}, {"group": "ops"}, {"visibility": "private"}]
)
def test_a_rule_that_preflight_would_hide_stays_hidden(shop, keys):
    write(shop, refunds=REFUNDS | keys)
    assert reads(Agent(), "billing/refunds.py") == ""


def test_being_shown_at_a_file_is_use(project, clock):
    clock("2026-01-01")
    id_ = capture("Broke the greeting", "--file", "app.py")
    clock("2026-12-01")
    assert kb("graduate", "--dry-run", "--json").json["ids"] == [id_]
    reads(Agent(), "app.py")
    assert kb("graduate", "--dry-run", "--json").json["ids"] == []


def test_no_prompt_is_kept(shop, home):
    Agent().is_asked("add partial refunds for zanzibar")
    assert b"refunds for zanzibar" not in (home / ".local/state/kb/agents.sqlite").read_bytes()


def test_diff_and_command_weigh_the_same_cues(shop):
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
