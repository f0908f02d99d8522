import json
import os

import pytest

from tests.support import capture, commits, kb, show, write_entry


def test_each_kind_of_guard_can_be_given_and_is_told_back(store):
    options = ["--guard", "git push --force", "--guard-path", "db/**", "--guard-regex", "a|b;"]
    examples = ["--fires-on", "git push -f", "--fires-on", "db/x.sql", "--quiet-on", "ls"]
    made = kb("capture", "T", *options, *examples, "--guard-action", "block", "--json").json
    shared = {"action": "block", "quiet_on": ["ls"]}
    assert show(made["id"])["guards"] == [
        {"command": "git push --force", "fires_on": ["git push -f"], **shared},
        {"path": "db/**", "fires_on": ["db/x.sql"], **shared},
        {"regex": "a|b;", **shared},
    ]
    assert made["guards"][1]["effect"].startswith("Will block on path `db/**`.")
    kb("check")
    kb("edit", made["id"], "--remove-guard", "a|b;", "--remove-guard", "db/**")
    assert [guard["command"] for guard in show(made["id"])["guards"]] == ["git push --force"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--severity", "low"], "Guard: Will pause on command `make`"),
        (["--severity", "high", "--guard-tool", "Bash"], "pause on command `make`, tool `Bash`"),
        (["--visibility", "private"], "Does nothing on command `make`"),
    ],
)
def test_capture_says_what_the_guard_will_do(store, options, said):
    assert said in kb("capture", "T", "--guard", "make", *options).out


def test_a_recurrence_tells_the_action_that_will_be_taken(store):
    capture("T", "--guard", "make", "--guard-action", "block")
    again = kb("capture", "T", "--guard", "make", "--json").json
    assert [guard["action"] for guard in again["guards"]] == ["block"]


def test_edit_changes_a_guard_in_place(store):
    both = '{"path": "*.js", "regex": "eval"}'
    id_ = capture("T", "--guard", "pytest", "--guard", both, "--guard-action", "block")
    kb("edit", id_, "--guard", "pytest", "--quiet-on", "docker exec web pytest")
    kb("edit", id_, "--guard-action", "warn")
    assert show(id_)["guards"] == [
        {"command": "pytest", "action": "warn", "quiet_on": ["docker exec web pytest"]},
        {"path": "*.js", "regex": "eval", "action": "warn"},
    ]
    kb("edit", id_, "--remove-guard", "pytest", "--guard-action", "pause")
    assert show(id_)["guards"] == [{"path": "*.js", "regex": "eval", "action": "pause"}]


def test_edit_narrows_a_guard_on_a_tool_and_keeps_no_wider_one(store):
    id_ = capture("T", "--guard", "mcp__pay__refund", "--guard-action", "block")
    kb("edit", id_, "--guard-argument", "amount")
    kb("edit", id_, "--guard-is", "> 5")
    kb("edit", id_, "--guard-is", "> 500")
    narrow = {"tool": "mcp__pay__refund", "argument": "amount", "is": "> 500", "action": "block"}
    assert show(id_)["guards"] == [narrow]


def test_edit_does_not_overwrite_the_arguments_of_several_guards(store):
    tool = ("--guard-tool", "mcp__pay__refund")
    id_ = capture("T", *tool, "--guard-argument", "env", "--guard-is", "prod")
    kb("edit", id_, *tool, "--guard-argument", "amount", "--guard-is", "> 5")
    before = show(id_)["guards"]
    assert "has 2 guards" in kb("edit", id_, "--guard-is", "> 500", code=2).err
    assert show(id_)["guards"] == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--guard", "make", "--fires-on", "cmake"], "does not fire on `cmake`"),
        (["--guard-path", "*.js", "--quiet-on", "a.js"], "fires on `a.js`"),
        (["--guard", "make", "--guard-action", "stop"], "not a guard action"),
        (["--guard-regex", "("], "not valid"),
        (["--guard", '{"path": }'], "not valid JSON"),
        (["--guard-action", "block"], "no guard"),
    ],
)
def test_a_wrong_guard_is_refused(store, options, cause):
    id_ = capture("Known")
    before = commits(store)
    for command in (["capture", "T"], ["edit", id_]):
        assert cause in kb(*command, *options, code=2).err
    assert commits(store) == before


def test_a_new_guard_pauses_and_a_stored_one_stays_as_it_is(store):
    stored = [{"command": "make"}, {"command": "tox", "action": "warn"}]
    write_entry(store, "old", f"title: T\nguards: {stored}")
    capture("T", "--guard", "make", "--guard", "tox", "--guard", "nox")
    kb("edit", "old", "--guard", "make", "--guard-path", "db/**", "--severity", "low")
    new = [{"command": "nox", "action": "pause"}, {"path": "db/**", "action": "pause"}]
    assert show("old")["guards"] == stored + new


@pytest.mark.parametrize("option", ["--guard", "--guard-tool"])
def test_a_tools_name_is_stored_in_a_form_that_every_version_enforces(store, option):
    assert "pause on tool `mcp__mail__send`." in kb("capture", "T", option, "mcp__mail__send").out
    id_ = capture("T", option, "mcp__mail__send")
    assert show(id_)["guards"] == [{"tool": "mcp__mail__send", "regex": "^", "action": "pause"}]
    kb("edit", id_, "--remove-guard", "mcp__mail__send")
    assert show(id_)["guards"] == []


DEAD = [
    ({"command": "--no-verify"}, "first word is an option"),
    ({"command": "git push.*--force"}, "regular expression"),
    ({"command": "git push ... --force"}, "dots"),
    ({"command": "'git push'"}, "one word"),
    ({"command": "DROP TABLE"}, "no program"),
    ({"command": "mcp__db__query DROP"}, "a tool is no command"),
    ({"command": "make", "tool": "Edit"}, "runs no commands"),
    ({"path": "*.sql", "tool": "Read"}, "guards edits"),
    ({"path": "../other/**"}, "`..`"),
    ({"path": "/home/ann/shop/db/**"}, "one machine"),
    ({"path": "ROOT/db/**"}, "one machine"),
    ({"path": "$HOME/.netrc"}, "variables"),
    ({"path": "!*.md"}, "negated"),
    ({"path": "*.{js,ts"}, "not closed"),
    ({"path": "{a,b}" * 9}, "only 256"),
    ({"tool": "WebFetch"}, "never hear"),
    ({"tool": "mcp__mail"}, "mcp__mail__*"),
    ({"tool": "Edit|Write"}, "list of names"),
    ({"tool": "mcp__kb__capture"}, "its own tools"),
    ({"regex": "\bdrop"}, "backspace"),
]


@pytest.mark.parametrize(("guard", "cause"), DEAD)
def test_a_guard_that_can_never_fire_is_refused_and_a_stored_one_reported(store, guard, cause):
    text = json.dumps(guard).replace("ROOT", os.getcwd())
    write_entry(store, "old", f"title: Old\nguards: [{text}]")
    write_entry(store, "other", "title: Other")
    for command in (["capture", "T"], ["edit", "other"]):
        assert cause in kb(*command, "--guard", text, code=2).err
    assert cause in kb("check", code=None).out
    kb("edit", "old", "--rule", "It opens, and can be changed")


def test_unusual_guards_that_do_fire_are_taken(store):
    paths = ["./db/**", "db\\x.sql", "/db/**", "/etc/hosts", "~/.ssh/", "app/(shop)/$id.tsx"]
    commands = ["* --no-verify", "rm -rf .*", "go test ./...", "R CMD check", "A=1 make"]
    guards = [*({"path": path} for path in paths), *({"command": words} for words in commands)]
    guards.append({"command": "GET URL", "fires_on": ["GET URL"]})
    capture("T", *(f"--guard={json.dumps(guard)}" for guard in guards))
    kb("check")
