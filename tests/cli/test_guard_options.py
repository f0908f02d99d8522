import pytest

from tests.support import capture, commits, kb, show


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
        ([], "Guard: Will warn on command `make`"),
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
