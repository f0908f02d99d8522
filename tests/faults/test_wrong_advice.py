"""Opposite, outdated and withdrawn advice is never served as if it were right."""

import json
import shlex

import pytest

from kb.core.errors import UsageError
from kb.mcp.tools import Session, Tools
from kb.model.advice import are_opposite
from kb.model.entry import is_withdrawal
from tests.agent import MISSING_YAML, Agent, records
from tests.support import capture, git, ids, kb, show

OPPOSITE = """\
Always squash migrations | Never squash migrations
Squash migrations before a release | Don't squash migrations before a release
Mock the database in tests | Avoid mocking the database in tests
Use barrel files | Stop using barrel files
Enable the build cache in CI | Disable the build cache in CI
Turn on strict mode | Turn off strict mode
Run the installer with sudo | Run the installer without sudo
Never deploy without a backup | Deploy without a backup
Use pnpm, not npm | Use npm, not pnpm
Use npm ci instead of npm install | Use npm install instead of npm ci
Prefer rebase over merge | Prefer merge over rebase
Migrate before deploying | Migrate after deploying
Run migrations before the deploy | Run the deploy before migrations
Use Node 18 | Use Node 22
Use Node 18, not 22 | Use Node 22, not 18
Set the timeout to 30s | Set the timeout to 60s
Require node >18 | Require node <18
Never start more than 4 workers | Never start more than 8 workers
Set DEBUG=true in staging | Set DEBUG=false in staging
Build with --cache | Build with --no-cache
Pin the base image | Unpin the base image
Call datetime.now(UTC), never now() | Never call datetime.now(UTC)
Use now(UTC), not utcnow() | Use utcnow(), not now(UTC)
Call get(url, verify=True) | Call get(url, verify=False)
Wait with sleep(5) | Wait with sleep(30)
Never use eval() | Use eval
Use absolute imports | Use relative imports
Commit the lock file, because builds drift | You must not commit the lock file
Retry failed payments; log the cause | Never retry failed payments; log the cause"""
COMPATIBLE = """\
Never squash migrations | Don't squash migrations
Never squash migrations | Avoid squashing migrations
Never deploy without a backup | Always deploy with a backup
Disable the cache | Never enable the cache
Use pnpm, not npm | Never use npm; use pnpm
Use pnpm, not npm | Prefer pnpm over npm
Migrate before deploying | Deploy after migrating
Migrate before deploying | Never migrate after deploying
Never use Node 18 | Use Node 22
Never use Node 16 | Never use Node 18
Use Node 18 for the API | Use Node 22 for the worker
Don't forget to drain the queue | Always drain the queue
Drain the queue, because jobs do not survive | Drain the queue
Never run migrations by hand | Always run migrations through CI
Call datetime.now(UTC), never now(). | Use `datetime.now(UTC)`; `now()` and `utcnow()` are naive
Never call datetime.now() in billing code | Always call datetime.now(UTC) in billing code
Never call yaml.load(f) | Call yaml.load(f, Loader=pick(safe))
Never commit secrets | Always commit the lock file
Use git push --force-with-lease, not git push --force | Never git push --force
Squashed migrations | Never squash migrations"""
WRONG_FIX = "Delete the data folder"


@pytest.mark.parametrize("pair", [*OPPOSITE.splitlines(), *COMPATIBLE.splitlines()])
def test_opposites_are_told_from_rewordings(pair):
    one, other = pair.split(" | ")
    assert are_opposite(one, other) == are_opposite(other, one) == (pair in OPPOSITE)
    assert not are_opposite(one, one)


def findings():
    found = kb("sweep", "--json").json["findings"]
    return [finding["kind"] for finding in found if finding["kind"] != "unprevented"]


def test_opposites_are_named_and_never_joined(store):
    always = capture("Always squash migrations")
    never = kb("capture", "Never squash migrations", "--json").json
    assert (never["contradicts"], never["similar"]) == ([always], [])
    assert f"{always} says the opposite" in kb("capture", "Never squash migrations").out
    for id_ in (always, never["id"]):
        kb("edit", id_, "--topic", "squash")
    assert kb("sweep", "--fix-safe", "--json").json["joined"] == []
    assert findings() == ["contradiction"]
    assert "same mistake" not in kb("check").out
    assert "--wrong" in kb("merge", always, never["id"], code=1).err
    kb("edit", always, "--distinct-from", never["id"])
    assert findings() == []


def test_a_rewording_stays_a_duplicate(store):
    capture("Never squash migrations")
    capture("Don't squash migrations")
    assert findings() == ["duplicate"]


@pytest.fixture(params=["main", "branch"])
def node(project, request):
    id_ = capture("Wrong Node", "--rule", "Use Node 18")
    if request.param == "branch":
        git(project, "switch", "-c", "work")
    return id_


def state(id_, cwd="."):
    entry = show(id_, cwd)
    return [entry[key] for key in ("rule", "other_versions", "needs_review", "xN", "confidence")]


def test_a_differing_rule_is_shown_and_the_printed_command_replaces_it(node):
    said = kb("capture", "Wrong Node", "--rule", "Use Node 22").out
    assert "Stored: Use Node 18" in said
    disputed = ["Use Node 18", ["rule: Use Node 22"], True, 2, 0.7]
    assert state(node) == disputed
    kb(*shlex.split(said.splitlines()[-1])[1:])
    assert state(node) == ["Use Node 22", ["rule: Use Node 18"], False, 2, 0.7]
    kb("undo")
    assert state(node) == disputed
    kb("undo")
    assert state(node) == ["Use Node 18", [], False, 1, 0.7]


@pytest.mark.parametrize("was_told", [False, True])
def test_replace_counts_once_and_can_be_undone(node, was_told):
    if was_told:
        capture("Wrong Node", "--rule", "Use Node 22")
    before = state(node)
    capture("Wrong Node", "--rule", "Use Node 22", "--replace")
    assert state(node) == ["Use Node 22", ["rule: Use Node 18"], False, 2, 0.7]
    kb("undo")
    assert state(node) == before


def test_case_and_punctuation_are_no_difference(node):
    assert kb("capture", "Wrong Node", "--rule", "use node 18.", "--json").json["next"] == ""
    assert state(node) == ["Use Node 18", [], False, 2, 0.75]


@pytest.mark.slow
def test_differing_and_replaced_rules_hold_across_clones(fleet):
    capture("Known", "--rule", "Second wording", "--replace", cwd=fleet.a)
    fleet.bump(fleet.b)
    id_ = capture("Wrong Node", "--rule", "Use Node 18", cwd=fleet.a)
    capture("Wrong Node", "--rule", "Use Node 22", cwd=fleet.b)
    before = git(fleet.a, "rev-parse", "HEAD")
    fleet.settle()
    assert state(fleet.known, fleet.b)[:2] == ["Second wording", ["rule: First wording"]]
    assert state(id_, fleet.a)[2:] == [True, 2, 0.7]
    kb("check", "--base", before, cwd=fleet.a)


def test_reasons_that_withdraw():
    withdrawing = ["Wrong", "undone", "the fix was plain wrong", "bad advice", "It doesn't work."]
    others = ["fixed: wrong port", "not wrong, only old", "we dropped the wrong port", "stale", ""]
    assert list(filter(is_withdrawal, withdrawing + others)) == withdrawing


def wrong_entry(cwd="."):
    advice = ("--rule", f"{WRONG_FIX} first", "--fix", WRONG_FIX, "--guard", "python check.py")
    return capture("No yaml", *advice, "--error", MISSING_YAML, "--service", "api", cwd=cwd)


def everything_served(base):
    agent = Agent("later")
    return "\n".join(
        [
            agent.tries("python check.py"),
            agent.fails("python check.py", MISSING_YAML),
            agent.starts(),
            kb("recall", MISSING_YAML).out,
            kb("preflight", "delete the data folder", "--json").out,
            kb("services", "--json").out,
            kb("inbox", "--all").out,
            base.report(),
        ]
    )


@pytest.mark.parametrize(
    "words",
    ["undo", "archive ID --wrong", "archive ID --wrong --reason incorrect", "feedback ID --wrong"],
)
def test_withdrawn_advice_is_served_nowhere_until_it_is_restored(base, words):
    id_ = wrong_entry()
    kb(*words.replace("ID", id_).split())
    kb("feedback", id_, "--seen")
    assert WRONG_FIX not in everything_served(base)
    assert base.who("yaml") == []
    assert "Withdrawn" in kb("show", id_).out
    kb("restore", id_)
    assert WRONG_FIX in everything_served(base)


def test_a_later_capture_brings_back_only_its_own_advice(base):
    id_ = wrong_entry()
    kb("edit", id_, "--status", "fixed")
    assert json.loads(Tools(Session(None, "")).feedback(id_, wrong=True))["status"] == "archived"
    for again in ([], ["--fix", WRONG_FIX]):
        assert "kb restore" in kb("capture", "No yaml", *again).out
        assert ids("recall", MISSING_YAML) == []
    assert capture("No yaml", "--fix", "Install PyYAML") == id_
    served = everything_served(base)
    assert "Install PyYAML" in served
    assert WRONG_FIX not in served
    assert f"fix: {WRONG_FIX}" in show(id_)["other_versions"]


def test_the_inbox_does_not_serve_the_steps_of_a_withdrawn_capture(base):
    agent = Agent()
    agent.fails("python check.py", MISSING_YAML)
    agent.passes("pip install harmful")
    agent.passes("python check.py")
    assert "pip install harmful" in everything_served(base)
    fixed = next(record for record in records() if record.steps)
    kb("archive", kb("capture", "--from", fixed.id, "--json").json["id"], "--wrong")
    assert "pip install harmful" not in everything_served(base)


def test_a_withdrawn_starter_entry_is_silent(store, turn_on_starter):
    turn_on_starter()
    error, id_ = "sqlite3.OperationalError: database is locked", "sqlite-database-locked"
    assert id_ in ids("recall", error)
    kb("archive", id_, "--wrong")
    assert id_ not in ids("recall", error)


@pytest.mark.slow
def test_another_clone_does_not_bring_withdrawn_advice_back(fleet):
    kb("archive", fleet.known, "--wrong", cwd=fleet.a)
    fleet.bump(fleet.b)
    id_ = wrong_entry(fleet.a)
    kb("undo", cwd=fleet.a)
    assert capture("No yaml", "--error", MISSING_YAML, "--fix", "Install it", cwd=fleet.b) == id_
    fleet.settle()
    assert ids("list", cwd=fleet.b) == [id_]
    assert (show(id_, fleet.b)["fix"], show(id_, fleet.b)["rule"]) == ("Install it", "")


def test_a_fix_that_failed_word_for_word_is_only_a_dead_end(base):
    id_ = wrong_entry()
    base.feedback(id_, failed=WRONG_FIX.lower())
    assert base.recall(MISSING_YAML).hits[0].fix == ""
    base.feedback(id_, worked=True)
    assert base.recall(MISSING_YAML).hits[0].fix == WRONG_FIX


@pytest.mark.parametrize(
    "arguments",
    [
        {"add": {"importance": 3}},
        {"remove": {"rule": "x"}},
        {"add": ["tags"]},
        {"add": {3: ["x"]}},
        {"add": {"tags": [object()]}},
        {"add": {"guards": [3.5j]}},
        {"add": {"failed": [object()]}},
        {"error": object()},
        {"rule": b"bytes"},
        {"tags": {"a", "b"}},
        {"importance": "high"},
        {"sections": 3},
    ],
)
def test_an_edit_with_a_wrong_type_is_a_usage_error(base, arguments):
    with pytest.raises(UsageError):
        base.edit(base.capture("Known").id, **arguments)
