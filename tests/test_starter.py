"""The starter pack: whole, findable, and quiet about everything else."""

from collections import Counter
from pathlib import Path

import pytest

from kb import KnowledgeBase
from kb.model.fields import without_secrets
from kb.model.guards import Call, action_of, fires
from kb.resources import template_path

FILES = sorted(Path(template_path("starter", "mistakes")).glob("*.md"))
AREAS = {  # at least this many entries carry one of these tags
    ("javascript",): 6,
    ("typescript",): 5,
    ("modules",): 3,
    ("react", "nextjs"): 6,
    ("npm", "pip"): 4,
    ("jest",): 3,
    ("sql", "sqlite"): 2,
    ("git",): 3,
    ("chmod",): 2,
    ("python",): 4,
    ("docker",): 3,
    ("shell", "powershell"): 4,
    ("fly",): 1,
    ("approval",): 1,
}
# These errors say too little to be given a fingerprint, and are found by their words.
WITHOUT_A_FINGERPRINT = {"jest-tobe-on-objects", "pip-externally-managed"}
TASKS = {
    "deploy to fly": "fly-ssh-patch-lost-on-restart",
    "force push the rebased branch": "git-force-push",
    "send the announcement email to all customers": "message-sent-without-approval",
    "add a required column in a postgres migration": "postgres-not-null-column",
    "run terraform apply on production": "terraform-replaced-resource",
}
ORDINARY_TASKS = [
    "fix a typo in the README",
    "rename the helper and update its callers",
    "explain what this function does",
    "make the header sticky",
    "add a dark theme to the settings page",
    "translate the welcome text into French",
    "sort the results by price",
    "summarise the meeting notes",
    "bump the copyright year",
    "thanks, that looks good",
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def pack(monkeypatch, cache):
    monkeypatch.delenv("KB_STARTER")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    with KnowledgeBase.open() as base:
        yield base


def test_every_file_is_a_whole_entry_with_no_record_of_use(pack):
    entries = pack.entries(starter=True)
    assert pack.problems() == []
    assert len(entries) == len(FILES) >= 50
    for entry in entries:
        assert all((entry.title, entry.rule, entry.cause, entry.fix, entry.category, entry.tags))
        assert (entry.xN, entry.first_seen, entry.extra, entry.sections) == (1, "", {}, {})
        assert without_secrets(entry) == entry


def test_the_areas_are_covered(pack):
    entries = pack.entries(starter=True)
    counts = Counter(tags for tags in AREAS for entry in entries if set(tags) & set(entry.tags))
    assert {tags: counts[tags] for tags, least in AREAS.items() if counts[tags] < least} == {}


def test_each_error_recalls_its_own_entry(pack):
    inexact = set()
    for entry in pack.entries(starter=True):
        if entry.error:
            hits = pack.recall(entry.error.replace("/app/", "/home/dev/shop/")).hits
            assert [hit.id for hit in hits[:1]] == [entry.id]
            inexact |= {entry.id} if hits[0].match != "exact" else set()
    assert inexact <= WITHOUT_A_FINGERPRINT


def test_guards_only_warn_and_agree_with_their_examples(pack):
    guards = [(entry, guard) for entry in pack.entries(starter=True) for guard in entry.guards]
    assert len(guards) >= 3
    for entry, guard in guards:
        assert action_of(guard, entry.severity) == "warn"
        for key, expected in (("fires_on", True), ("quiet_on", False)):
            assert guard[key]
            for command in guard[key]:
                call = Call(tool=guard.get("tool", "Bash"), command=command)
                assert fires(guard, call) == expected, command
    assert pack.guards(Call(tool="Bash", command="node -e 'a ?? b'; bash C:/x.sh")) == []


def test_risky_tasks_bring_up_their_rule(pack):
    for task, id_ in TASKS.items():
        assert id_ in [hit.id for hit in pack.preflight(task).hits], task


def test_ordinary_tasks_stay_silent(pack):
    shown = {task: [hit.id for hit in pack.preflight(task).hits] for task in ORDINARY_TASKS}
    assert {task: ids for task, ids in shown.items() if ids} == {}
