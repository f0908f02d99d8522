"""What the worksheet shows of a session, and the guards that its answers may give."""

import json
from itertools import count

import pytest

from kb.clients.messages import users_words
from kb.learning.worksheets import answers
from kb.model.ids import digest
from tests.agent import Agent, write_session
from tests.learning.test_learn import answer, cite
from tests.learning.test_mcp_calls import CUSTOMER, PRIVATE, RIGHT, TOOL, WRONG, mends
from tests.support import kb, show

RULE = "Run the checks before you push"
NOTICE = "<task-notification><status>done</status></task-notification>"

pytestmark = pytest.mark.usefixtures("project")


def evidence(*paths):
    return kb("learn", "--worksheet", *paths).out.partition("## Evidence")[2]


@pytest.mark.parametrize(
    ("turn", "kept"),
    [
        ("a <private>b</private>c", "a c"),
        ("a <PRIVATE>b</Private >c", "a c"),
        ("a <private>b <private>c</private> d</private>e", "a e"),
        ('a <private why="x">b\nc', "a"),
        ("a </private>b <private>c", "a b"),
        ("a <privateer> b", "a <privateer> b"),
        (f"{NOTICE}\nRead the output file to retrieve the result: /tmp/a.output", ""),
        (f"{NOTICE}\nNo, use pnpm", "No, use pnpm"),
        ("Stop hook feedback:\nThe tests are red", ""),
    ],
)
def test_only_the_users_own_words_that_are_not_private_are_kept(turn, kept):
    assert users_words(turn) == kept


def test_rows_that_the_client_wrote_are_known_by_their_structure(tmp_path):
    def said(text, **more):
        return {"type": "user", "message": {"content": text}, **more}

    queued = {"type": "queued_command", "prompt": "a job ended", "commandMode": "task-notification"}
    rows = [
        said("another agent wrote", origin={"kind": "peer"}),
        {"type": "attachment", "attachment": queued},
        said("Implement the following plan:\n\n# Add it"),
        said("Implement the following plan: drop it", planContent="drop it"),
        said("keep the table", origin={"kind": "human"}),
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    lines = [line for line in evidence(tmp_path / "a.jsonl").splitlines() if line[:2] == "[u"]
    assert [line[9:] for line in lines] == ['User, after the agent said "drop it": keep the table']


def test_a_correction_is_whole_in_its_session_and_beside_its_proposal(tmp_path):
    long = "That is wrong, and here is why. " * 30 + "Keep the old column."
    refusal = ("refused", "git push", "Not yet <private>my salary")
    acts = (("rm old.sql", ""), ("ls", ""), ("agent", "It is gone."))
    first = write_session(tmp_path / "a.jsonl", *acts, long, refusal)
    second = write_session(tmp_path / "b.jsonl", ("npm i", ""), "use pnpm")
    _, one, two = evidence(first, second).split("### Session")
    assert f'"It is gone.": {long}\n  the agent\'s last acts: `rm old.sql`\n' in one
    assert one.rstrip().endswith("Not yet")
    assert "User, after the agent's `npm i`: use pnpm" in two
    lesson = {"evidence": cite(two, "use pnpm"), "rule": "Install with npm, never with pnpm"}
    assert answer(lesson, options=["--dry-run"])["accepted"][0]["said"] == ["use pnpm"]
    printed = kb("learn", "--answers", "-", stdin=json.dumps({"lessons": [lesson]})).out
    assert "User said use pnpm" in " ".join(printed.split())


def test_two_turns_whose_short_ids_would_clash_are_both_shown(tmp_path):
    by_id = {}
    for turn in (f"never drop table {number} again" for number in count()):
        if (earlier := by_id.setdefault(digest(turn)[:5], turn)) != turn:
            break
    sheet = evidence(write_session(tmp_path / "a.jsonl", earlier, turn))
    lessons = [{"evidence": cite(sheet, said), "rule": said} for said in (earlier, turn)]
    assert [each["said"] for each in answer(*lessons)["accepted"]] == [[earlier], [turn]]


def test_a_session_that_fills_a_batch_keeps_its_failures(home):
    turns = (f"turn {number} " + "of some words " * 130 for number in range(25))
    failure = ("./migrate", "Error: no such table: orders")
    write_session(home / ".claude/projects/shop/a.jsonl", failure, *turns)
    assert "no such table: orders" in evidence()


def test_a_transcript_that_has_gone_holds_up_no_other(home):
    path = write_session(home / ".claude/projects/shop/a.jsonl", ("ls", ""), "Never push to main")
    path.with_name("b.jsonl").symlink_to("gone.jsonl")
    assert "Never push to main" in evidence()
    assert "Never push to main" in evidence(path.parent)


def test_the_limits_that_are_stated_are_those_that_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "LONGEST_TEXT", 47)
    path = write_session(tmp_path / "a.jsonl", "Never push unchecked work")
    sheet = kb("learn", "--worksheet", path).out
    assert "47 characters" in sheet
    lesson = {"evidence": cite(sheet, "Never push unchecked"), "rule": RULE, "fix": "x" * 48}
    assert "47" in answer(lesson, code=1)["rejected"][0]["reason"]


def test_a_step_that_may_be_needed_is_no_dead_end():
    agent, failure = Agent(), ("./migrate", "Error: no such table: orders")
    agent.fails(*failure)
    agent.edits("app.py", "x = 1", "x = 2")
    agent.edits("schema.sql")
    agent.passes("docker compose up db")
    agent.fails("./migrate --all", failure[1])
    agent.edits("app.py", "x = 2", "x = 1")
    agent.passes("make tables")
    agent.passes("./migrate")
    assert "schema.sql" not in Agent("two").fails(*failure).partition("Did not work")[2]
    sheet = evidence()
    dead_ends = ["Edited app.py: `x = 1` became `x = 2`", "Ran `./migrate --all`"]
    assert f"did not help: {'; '.join(dead_ends)}\n" in sheet
    assert "may be needed: Edited schema.sql: `a` became `b`; Ran `docker compose up db`" in sheet
    lesson = {"evidence": cite(sheet, "./migrate"), "rule": "Make the tables before you migrate"}
    assert answer(lesson)["accepted"][0]["fields"]["failed"] == dead_ends


def test_a_guard_on_an_argument_is_tried_on_both_calls():
    mends("one", wrong=WRONG | CUSTOMER, right=RIGHT | CUSTOMER)
    sheet = evidence()
    assert f'Failed: {TOOL}(price="12.50", id="44"' in sheet
    assert f'passed as: {TOOL}(price=1250, id="44"' in sheet
    assert [text for text in PRIVATE if text in sheet] == []
    lesson = {"evidence": cite(sheet, TOOL), "rule": "Give a price in whole cents"}
    lesson |= {"tool": TOOL, "argument": "price"}
    bad = {
        "also fits the call that passed": {},
        "does not fit the call that failed": {"missing": True},
        "is in no item": {"tool": "*", "is": ["*.*"]},
    }
    for note, change in bad.items():
        (accepted,) = answer(lesson | change, options=["--dry-run"])["accepted"]
        assert (note in accepted["notes"][0], "guards" in accepted["fields"]) == (True, False)
    good = json.dumps({"lessons": [lesson | {"is": ["*.*"]}]})
    assert "argument `price` is `*.*`" in kb("learn", "--answers", "-", stdin=good).out
    told = Agent("two").send("PreToolUse", tool_name=TOOL, tool_input={"price": "3.10"})
    assert "whole cents" in told


def test_a_guard_may_wait_for_a_check_that_the_user_named(tmp_path):
    checked = [call for _ in range(12) for call in (("make lint", ""), ("git push", ""))]
    path = write_session(tmp_path / "a.jsonl", *checked, "Always run make lint before a push")
    lesson = {"evidence": cite(evidence(path), "Always"), "rule": RULE, "guard": "git push"}
    (planted,) = answer(lesson | {"unless_ran": "sh evil"}, options=["--dry-run"])["accepted"]
    assert "guards" not in planted["fields"]
    (accepted,) = answer(lesson | {"unless_ran": "make lint"})["accepted"]
    (guard,) = show(accepted["id"])["guards"]
    assert guard == {"command": "git push", "unless_ran": "make lint", "action": "warn"}
