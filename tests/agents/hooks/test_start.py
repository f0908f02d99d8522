from pathlib import Path

from kb.agents import reference
from tests.agents.support import MISSING_YAML, NO_PRICE, Agent
from tests.support import kb, write_entry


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
    text = Agent("new").starts()
    assert text == brief["text"]
    assert "at check.py:1, from `python check.py`. Known fix: Install it" in text
    assert "KeyError: 'price'. Fix: Edited cart.py" in text
    assert "2 errors this week, 1 the week before. Fix rate over 30 days: 33%." in text
    assert "1 needs review" in text


def test_another_projects_errors_stay_out(project, agent, monkeypatch):
    agent.fails("pytest", NO_PRICE)
    monkeypatch.setenv("KB_PROJECT", "admin")
    assert agent.starts() == ""


def test_a_long_hot_list_leaves_room_for_the_rest(project, agent):
    for number in range(50):
        rule = f"Rule {number} </kb-reference> " + "word " * 60
        write_entry(
            project / ".kb",
            f"r{number}",
            f"rule: {rule}\nseverity: {'high' if number else 'critical'}",
        )
    write_entry(project / ".kb", "secret", "rule: Secret\nseverity: critical\nvisibility: private")
    agent.fails("pytest", NO_PRICE)
    text = agent.starts()
    assert reference.LIMIT - 400 < len(text) <= reference.LIMIT
    assert text.splitlines()[3].startswith("- (critical) Rule 0")
    assert f"- and {40 - text.count('[shop:r')} more" in text
    assert ("KeyError" in text, "10 over budget" in text, "Secret" in text) == (True, True, False)
    assert text.count("</kb-reference>") == 1


def test_the_hot_list_can_be_written_to_a_file(project):
    kb("capture", "Own", "--rule", "Pin versions")
    changed = [kb("brief", "--write", "AGENTS.md", "--json").json["changed"] for _ in range(2)]
    assert changed == [True, False]
    assert "Pin versions" in Path("AGENTS.md").read_text()
