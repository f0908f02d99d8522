"""`kb refine`: scopes, rules, duplicates and contradictions."""

import json

import pytest

from tests.agents.support import Agent
from tests.support import commits, git, ids, kb, show, write_entry

RULE = "Pass an idempotency key with every refund"


@pytest.fixture
def shop(project):
    (project / "billing").mkdir()
    (project / "billing/refunds.py").touch()
    for id_, front in {
        "twice": "title: Refunds were sent twice\nrule: Careful!",
        "again": "rule: Refunds need an idempotency key\ntags: [billing]",
        "tabs": "rule: Always indent with tabs",
        "spaces": "rule: Never indent with tabs",
        "placed": "rule: Run the seed script first\napplies: Setting up a database",
    }.items():
        write_entry(project / ".kb", id_, front)
    git(project, "add", ".")
    git(project, "commit", "-m", "Notes")
    return project


def answer(*entries):
    return kb("refine", "--answers", "-", "--json", stdin=json.dumps({"entries": entries})).json


def test_the_worksheet_has_the_entries_in_need_their_neighbours_and_the_files(shop):
    assert "4 entries" in kb("refine").out
    assert "`kb refine`" in kb("sweep").out
    sheet = kb("refine", "--worksheet").out
    assert "billing/: refunds.py" in sheet
    assert "near spaces: Never indent with tabs" in sheet
    assert "[placed]" not in sheet
    assert "[placed]" in kb("refine", "placed", "--worksheet").out


def test_answers_are_one_commit_that_leaves_a_trace_and_can_be_undone(shop):
    kb("refine", "--worksheet")
    before = commits(shop)
    result = answer(
        {"id": "again", "duplicate_of": "twice"},
        {"id": "twice", "rule": RULE, "applies": "Refunds", "files": ["billing/*.py", "gone/*"]},
        {"id": "tabs", "contradicts": "spaces"},
        {"id": "spaces", "duplicate_of": "tabs"},
        {"id": "placed", "rule": "This was not on the worksheet"},
    )
    assert (len(result["rejected"]), commits(shop)) == (2, before + 1)
    twice = show("twice")
    assert (twice["rule"], twice["files"], twice["tags"]) == (RULE, ["billing/*.py"], ["billing"])
    assert "rule: Careful!" in twice["other_versions"]
    assert show("tabs")["needs_review"] and show("spaces")["needs_review"]
    assert RULE in Agent().edits("billing/refunds.py", event="PreToolUse")
    assert "nothing new" in kb("refine").err
    kb("undo")
    assert (show("twice")["rule"], len(ids("list"))) == ("Careful!", 5)


def test_a_rule_that_someone_has_changed_meanwhile_stands(shop):
    kb("refine", "--worksheet")
    kb("edit", "twice", "--rule", "Ask finance before any refund")
    (accepted,) = answer({"id": "twice", "rule": RULE, "applies": "Refunds"})["accepted"]
    assert "has changed" in accepted["notes"][0]
    assert (show("twice")["rule"], show("twice")["applies"]) == (
        "Ask finance before any refund",
        "Refunds",
    )


def test_import_points_to_it(project):
    (project / "in.jsonl").write_text(json.dumps({"title": "Refunds were sent twice"}))
    assert "`kb refine`" in kb("import", "in.jsonl").out
