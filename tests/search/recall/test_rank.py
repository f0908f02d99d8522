import shlex

import pytest

from kb import KnowledgeBase
from kb.diagnose.compare import compare
from kb.diagnose.diagnosis import diagnose
from kb.search.recall import transferability
from tests.support import kb, write_entry

YAML = "ModuleNotFoundError: No module named 'yaml'"
LOCKED = "sqlite3.OperationalError: database is locked"


def store_entry(store, id_, front, error="", fix="Do the right thing."):
    sections = f"## Fix\n\n{fix}\n" + (f"\n## Error\n\n```\n{error}\n```\n" if error else "")
    write_entry(store, id_, f"---\n{front}\n---\n\n{sections}")


def levels(base, text):
    return [(hit.id, hit.match) for hit in base.recall(text).hits]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("bash: pnpm: command not found", "make: pnpm: No such file or directory", True),
        (
            "Error: connect ECONNREFUSED ::1:6379",
            "Error 111 connecting to db:6379. Connection refused.",
            True,
        ),
        ("error[E0382]: use of moved value: `a`", "error[E0382]: borrow of moved value: `b`", True),
        ("frob: unable to seal the ledger volume", "frob: could not seal ledger volume 3", True),
        (YAML, YAML.replace("yaml", "toml"), False),
        ("ValueError: too many values to unpack", "ValueError: not enough values to unpack", False),
        (
            "frob: cannot read the remote index file",
            "frob: cannot write the remote index file",
            False,
        ),
        (
            "a.rb:1:in `f': divided by 0 (ZeroDivisionError)",
            "Uncaught Error: Division by zero in a.php:3",
            False,
        ),
        ("make: *** [Makefile:3: a] Error 1", "make: *** [Makefile:3: a] Error 1", False),
    ],
)
def test_rewordings_match_and_look_alikes_do_not(one, other, same):
    assert compare(diagnose(one), diagnose(other)).same is same
    assert compare(diagnose(other), diagnose(one)).same is same


@pytest.mark.parametrize(("folder", "same"), [("/app", True), ("/app/node_modules/x", False)])
def test_a_property_s_name_matters_only_inside_a_library(folder, same):
    error = "TypeError: Cannot read properties of undefined (reading '{}')\n    at f ({}/a.js:1:2)"
    one, other = (diagnose(error.format(name, folder)) for name in ("map", "tapAsync"))
    assert compare(one, other).same is same


def test_an_exact_hit_carries_all_that_is_needed_to_act(store, base, clock):
    clock("2026-03-02")
    front = (
        "title: PyYAML is missing\nconfidence: 0.9\nauthor: api-agent\nfirst_seen: 2026-03-01\n"
        "failed_approaches: [{tried: pip install yaml, result: no such package}]"
    )
    store_entry(store, "yaml", front, YAML, fix="pip install pyyaml")
    answer = base.recall(f'Traceback (most recent call last):\n  File "a.py", line 1\n{YAML}')
    hit = answer.as_dict()["hits"][0]
    assert (hit["match"], hit["transferability"], hit["action"]) == ("exact", "high", "apply")
    assert (hit["fix"], hit["fix_date"], hit["author"]) == (
        "pip install pyyaml",
        "2026-03-01",
        "api-agent",
    )
    assert hit["failed_approaches"] == [{"tried": "pip install yaml", "result": "no such package"}]
    assert "subject: yaml" in hit["same"]
    assert (hit["freshness"], hit["regression"]) == (1.0, False)
    assert answer.next == "kb feedback yaml --worked"


def test_a_look_alike_is_background_and_says_what_differs(store, base):
    store_entry(store, "yaml", "title: PyYAML is missing", YAML)
    (hit,) = base.recall(YAML.replace("yaml", "toml")).hits
    assert hit.match == "pattern"
    assert "subject: toml now, yaml then" in hit.different
    assert levels(base, "fatal: not a git repository") == []


@pytest.mark.parametrize(("day", "freshness"), [("05", 1.0), ("06", 0.7), ("11", 0.5)])
def test_freshness_falls_without_use(store, base, clock, day, freshness):
    store_entry(store, "a", "title: A\nlast_seen: 2026-03-01", YAML)
    clock(f"2026-03-{day}")
    (hit,) = base.recall(YAML).hits
    assert (hit.freshness, hit.confidence, hit.action) == (freshness, 0.7, "adapt")


def test_a_fixed_error_that_returns_is_a_regression_but_a_look_up_is_not(store, base):
    store_entry(store, "a", "title: A\nstatus: fixed\ntopic: deps:yaml", YAML)
    assert [base.recall(text).hits[0].regression for text in (YAML, "deps:yaml", "a")] == [
        True,
        False,
        False,
    ]


def test_private_entries_answer_only_exactly_and_other_groups_never(store, base):
    store_entry(
        store, "mine", "title: Locked database\nvisibility: private\ntopic: db:lock", LOCKED
    )
    store_entry(store, "theirs", "title: Locked again\ngroup: finance", LOCKED)
    for text in (LOCKED, "db:lock", "mine"):
        assert levels(base, text) == [("mine", "exact")]
    assert levels(base, "Error: SQLITE_BUSY: database is locked") == []


@pytest.mark.parametrize(
    ("title", "error", "look_alike"),
    [
        ("Tests fail with `No module named 'yaml'`", YAML, YAML.replace("yaml", "toml")),
        (
            "Two writers make SQLite say the database is locked",
            LOCKED,
            "sqlite3.OperationalError: no such table: a",
        ),
        (
            "TS2322 after widening the id",
            "a.ts(1,1): error TS2322: Type 'A' is bad.",
            "a.ts(1,1): error TS2339: No.",
        ),
        (
            "Deploys stop as the volume snapshot quota is exhausted",
            "Error: volume snapshot quota exhausted",
            "Error: volume is busy",
        ),
    ],
)
def test_an_entry_without_an_error_is_found_by_what_it_says(store, base, title, error, look_alike):
    store_entry(store, "a", f"title: {title}")
    assert levels(base, error) == [("a", "similar")]
    assert ("a", "similar") not in levels(base, look_alike)


def test_a_description_finds_an_entry(store, base):
    store_entry(store, "a", "title: SSH patch on a Fly machine vanished after a restart")
    store_entry(store, "b", "title: PyYAML is missing", YAML)
    assert levels(base, "my patch vanished when the fly machine restarted") == [("a", "similar")]


def test_own_entries_come_before_the_starter_pack(store, turn_on_starter):
    turn_on_starter()
    error = "TypeError: Cannot read properties of undefined (reading 'map')"
    store_entry(store, "ours", "title: Ours\nconfidence: 0.3\nlast_seen: 2020-01-01", error)
    with KnowledgeBase.open() as base:
        ours, starter, *_ = base.recall(error).hits
    assert (ours.id, starter.store, starter.match) == ("ours", "starter", "exact")


def test_the_suggested_capture_runs_and_is_then_found(store, base):
    error = 'Error: can\'t expand $(rm -rf x) in the "release" template'
    kb(*shlex.split(base.recall(error, command="make 'a b'").next)[1:])
    assert [level for _, level in levels(base, error)] == ["exact"]


@pytest.mark.parametrize(
    ("same", "expected"),
    [
        ("ted", "high"),
        ("te", "medium"),
        ("td", "medium"),
        ("t", "low"),
        ("ed", "low"),
        ("d", "none"),
    ],
)
def test_transferability(same, expected):
    assert transferability("t" in same, "e" in same, "d" in same) == expected
