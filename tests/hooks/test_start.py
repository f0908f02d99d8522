import re
import shlex
from pathlib import Path

import pytest

from kb.clients import client_named, reference
from kb.core.environment import Environment
from kb.hooks.dispatch import answer
from kb.store.catalog import database
from tests.agent import MISSING_YAML, NO_PRICE, Agent
from tests.support import capture, kb, write_entry


def lines_of(text):
    return text.splitlines()[2:-1]


def ids_in(text):
    return re.findall(r"\[\w+:([\w-]+)\]", text)


def over_budget():
    return [
        found for found in kb("sweep", "--json").json["findings"] if found["kind"] == "over_budget"
    ]


def test_with_nothing_to_say_the_brief_is_silent(project, agent, monkeypatch):
    monkeypatch.setenv("KB_STARTER", "1")
    assert (agent.starts(), kb("brief").out) == ("", "")


def test_every_part_of_the_brief(project, agent, clock):
    clock("2026-01-01")
    Agent("long ago").fails("make", "make: *** No rule to make target 'all'.  Stop.")
    clock("2026-03-01")
    Agent("last week").fails("pytest", NO_PRICE)
    Agent("last week").edits("cart.py")
    Agent("last week").passes("pytest")
    clock("2026-03-10")
    agent.fails("python check.py", MISSING_YAML)
    agent.fails("./server", "Segmentation fault (core dumped)")
    kb("capture", "No PyYAML", "--error", MISSING_YAML, "--fix", "Install it", "--severity", "low")
    kb("capture", "Own", "--rule", "Pin versions", "--severity", "high", "--needs-review")
    kb("capture", "Theirs", "--rule", "Mind the cache", "--project", "admin", "--store", "personal")

    brief = kb("brief", "--json").json
    assert [rule["rule"] for rule in brief["hot_list"]] == ["Pin versions"]
    assert [rule["rule"] for rule in brief["other_projects"]] == ["Mind the cache"]
    assert [error["command"] for error in brief["unresolved"]] == ["./server", "python check.py"]
    text = brief["text"]
    assert kb("brief").out.strip() == text
    assert "at check.py:1, from `python check.py`. Known fix: Install it" in text
    assert "KeyError: 'price'. Fix: Edited cart.py" in text
    assert "2 errors this week, 1 the week before. Fix rate over 30 days: 33%." in text
    assert "1 needs review" in text

    assert lines_of(Agent("new").starts()) == [
        "Rules from past mistakes:",
        f"- (high) Pin versions [shop:{brief['hot_list'][0]['id']}]",
        f"- (medium, from admin) Mind the cache [personal:{brief['other_projects'][0]['id']}]",
        "Left out: 2 unresolved errors. `kb brief` has more.",
    ]


def test_another_projects_errors_stay_out(project, agent, monkeypatch):
    agent.fails("pytest", NO_PRICE)
    assert ("KeyError" in kb("brief").out, agent.starts()) == (True, "")
    monkeypatch.setenv("KB_PROJECT", "admin")
    assert kb("brief").out == ""


def test_the_hot_list_can_be_written_to_a_file(project):
    kb("capture", "Own", "--rule", "Pin versions")
    changed = [kb("brief", "--write", "AGENTS.md", "--json").json["changed"] for _ in range(2)]
    assert changed == [True, False]
    assert "Pin versions" in Path("AGENTS.md").read_text()


def test_a_scoped_rule_gets_only_spare_room_unless_it_is_critical_or_standing(project, agent):
    for id_, front in {
        "plain": "severity: high",
        "failed-command": "commands: [make]",
        "critical": "severity: critical\nfiles: [app.py]",
        "standing": "severity: low\nstanding: true\napplies: All work",
        "by-file": "severity: high\nfiles: [app.py]",
        "by-code": "code: [utcnow]",
        "low": "severity: low",
        "secret": "severity: critical\nvisibility: private",
    }.items():
        write_entry(project / ".kb", id_, f"rule: Mind {id_}\n{front}")
    first = ["critical", "standing", "plain", "failed-command"]
    assert ids_in(agent.starts()) == [*first, "by-file", "by-code"]
    (project / ".kb/kb.yaml").write_text("hot_list_budget: 5\n")
    text = Agent("two").starts()
    assert (ids_in(text), over_budget()) == ([*first, "by-file"], [])
    assert "Left out: 1 scoped rule for later." in text


def test_a_standing_rule_stands_only_in_its_own_project(project, agent):
    theirs = ("--project", "admin", "--store", "personal", "--standing")
    capture("Use tabs", *theirs, "--severity", "low")
    capture("Use pnpm", *theirs, "--severity", "critical", "--project-only")
    assert (agent.starts(), kb("brief").out) == ("", "")


@pytest.mark.parametrize("rule", ["word " * 12, "word " * 200, "</kb-reference> " * 20])
@pytest.mark.slow
def test_the_sweep_reports_the_budget_exactly_when_the_hook_cuts(project, rule):
    for count in range(1, 41):
        write_entry(project / ".kb", f"r{count:02}", f"rule: Rule {count} {rule}")
        text = Agent(str(count)).starts()
        assert len(text) <= reference.LIMIT and "Cut short" not in text
        assert text.count("</kb-reference>") == 1
        cut = count - len(ids_in(text))
        assert bool(cut) == bool(over_budget()) == ("over the budget" in text)
        if cut:
            break
    assert "Left out: 1 rule over the budget." in text
    assert len(ids_in(kb("brief").out)) == count
    assert "1 over budget" in kb("brief").out
    kb(*shlex.split(over_budget()[0]["command"])[1:])
    assert over_budget() == []
    assert "Left out" not in Agent("after").starts()


def test_scoped_rules_take_none_of_the_budget(project, agent):
    (project / ".kb/kb.yaml").write_text("hot_list_budget: 1\n")
    write_entry(project / ".kb", "scoped", "rule: Mind the app\nseverity: high\nfiles: [app.py]")
    write_entry(project / ".kb", "plain", "rule: Pin versions")
    assert (ids_in(agent.starts()), over_budget()) == (["plain"], [])
    assert ids_in(kb("brief").out) == ["scoped", "plain"]


def test_the_sweep_never_proposes_to_retire_a_critical_or_standing_rule(project):
    (project / ".kb/kb.yaml").write_text("hot_list_budget: 1\n")
    write_entry(project / ".kb", "critical", "rule: Never seed staging\nseverity: critical")
    write_entry(project / ".kb", "standing", "rule: Use tabs\nstanding: true")
    assert [found["command"] for found in over_budget()] == ["kb edit standing"]


def test_each_agent_hears_a_rule_once(project, agent):
    capture("Fly patch vanished", "--rule", "Never patch a Fly machine", "--when", "deploy")
    task = "Deploy the shop to Fly"
    assert "Never patch" in agent.starts()
    assert (agent.is_asked(task), agent.starts("resume")) == ("", "")
    assert "Never patch" in agent.send("SubagentStart", agent_id="a1")
    assert agent.send("UserPromptSubmit", prompt=task, agent_id="a1") == ""
    assert "Never patch" in agent.send("UserPromptSubmit", prompt=task, agent_id="a2")
    assert agent.is_asked(task) == ""  # a subagent's start makes the parent forget nothing
    assert "Never patch" in agent.starts("compact")


def test_a_subagent_gets_the_guards_and_fixes_that_its_parent_got(project, agent):
    capture("Wiped", "--guard", "make wipe", "--severity", "high")
    capture("No PyYAML", "--error", MISSING_YAML, "--fix", "Install it")
    failure = {"tool_name": "Bash", "tool_input": {"command": "python check.py"}}
    failure["error"] = f"Exit code 1\n{MISSING_YAML}"
    for who in ({}, {"agent_id": "a1"}):
        assert [bool(agent.tries("make wipe", **who)) for _ in range(2)] == [True, False]
        said = [agent.send("PostToolUseFailure", **failure, **who) for _ in range(2)]
        assert ["Install it" in text for text in said] == [True, False]


def test_copilot_puts_the_brief_before_a_prompt_of_another_session(project):
    capture("Fly patch vanished", "--rule", "Never patch a Fly machine", "--when", "deploy")
    capture("Machine lost", "--rule", "Snapshot a Fly machine before a patch", "--severity", "low")

    def send(event, **payload):
        return answer(
            client_named("copilot-cli", Environment()), payload | {"agentId": "a1"}, event
        )

    brief = send("subagentStart", sessionId="parent")["additionalContext"]
    assert send("userPromptSubmitted", sessionId="a1", prompt=f"{brief}\n\nTidy the docs") is None
    assert send("userPromptSubmitted", sessionId="a1", prompt=f"{brief}\n\nDeploy it") is None


def test_a_start_checks_a_stores_files_once(project, agent, monkeypatch):
    capture("Forgot the migration")
    agent.starts()
    looked_at = []

    def take_stamps(store):
        looked_at.append(store.path)
        return database.take_stamps(store)

    monkeypatch.setattr("kb.store.catalog.reader.take_stamps", take_stamps)
    agent.starts()
    assert looked_at == [str(project / ".kb")]
