"""The starter pack: whole, findable, and quiet about everything else."""

import re
from collections import Counter
from pathlib import Path

import pytest

from kb import KnowledgeBase
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.core.files import template_path
from kb.core.guards import Call, action_of, fires
from kb.hooks.failure import TELLTALES
from kb.model.fields import without_secrets
from kb.model.merge import audience_of
from kb.store.config import Stores
from kb.store.tech import SIGNS
from tests.agent import Agent
from tests.support import git, kb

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
    "run the tests again",
    "open a pull request for this branch",
    "review the last commit",
    "add a logout button",
    "why is the build slow?",
]
# Their errors have many causes, and nothing in the output says which.
ONLY_WHEN_ASKED = {"ts-argument-may-be-undefined", "ts-possibly-undefined"}
EVERYDAY_ERRORS = [
    ("cat notes.txt", "cat: notes.txt: No such file or directory"),
    ("./run.sh", "bash: ./run.sh: No such file or directory"),
    ("v/bin/pip list", "bash: v/bin/pip: /old/python3: bad interpreter: No such file or directory"),
    ("echo x > /etc/motd", "bash: line 1: /etc/motd: Permission denied"),
    ("sh setup.sh", "setup.sh: 4: jq: not found"),
    ("ln -s a b", "ln: failed to create symbolic link 'b': File exists"),
    ("git push", " ! [rejected]        v1.2 -> v1.2 (already exists)"),
    ("tsc", "a.ts(3,9): error TS2339: Property 'total' does not exist on type 'Cart'."),
    ("tsc", "a.ts(3,9): error TS2322: Type 'Date' is not assignable to type 'boolean'."),
    ("tsc", "a.ts(3,9): error TS18046: 'payload' is of type 'unknown'."),
    ("tsc", "a.ts(3,9): error TS18048: 'options.size' is possibly 'undefined'."),
    ("node a.js", "TypeError: cart.checkout is not a function\n    at /shop/a.js:2:7"),
    ("node a.js", "TypeError: Cannot read properties of undefined (reading 'id')"),
    ("node a.js", "Error: Cannot find module './prices'\nRequire stack:\n- /shop/a.js"),
    ("jest", "expect(received).toBe(expected) // Object.is equality\n\nExpected: 2\nReceived: 3"),
    ("jest", 'thrown: "Exceeded timeout of 5000 ms for a test.'),
    ("psql -f a.sql", 'ERROR:  duplicate key value violates unique constraint "users_email_key"'),
]


@pytest.fixture
def pack(turn_on_starter):
    turn_on_starter()
    with KnowledgeBase.open() as base:
        yield base


def test_every_file_is_a_whole_entry_with_no_record_of_use(pack):
    entries = pack.entries(starter=True)
    with Workspace(Environment()) as workspace:
        assert [catalog.problems() for catalog in workspace.catalogs()] == [[]]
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
    hits = pack.preflight(command="node -e 'a ?? b'; bash C:/x.sh").hits
    assert [hit.id for hit in hits if hit.why.startswith("guard on")] == []


def test_risky_tasks_bring_up_their_rule(pack):
    for task, id_ in TASKS.items():
        assert id_ in [hit.id for hit in pack.preflight(task).hits], task


def test_ordinary_tasks_stay_silent(pack):
    shown = {task: [hit.id for hit in pack.preflight(task).hits] for task in ORDINARY_TASKS}
    assert {task: ids for task, ids in shown.items() if ids} == {}


def test_every_entry_has_a_scope_and_a_technology_that_can_be_told(pack):
    entries = pack.entries(starter=True)
    for entry in entries:
        assert entry.applies, entry.id
        assert len(entry.example_tasks) >= 3, entry.id
    assert {entry.tech for entry in entries} == set(SIGNS)


@pytest.mark.parametrize(
    "command",
    [
        *("git add .", "git add .env.example", "git commit -m x", "git push", "git reset HEAD a"),
        *("npm install", "pip install rich", "docker compose up", "kubectl get pods", "rm -rf out"),
    ],
)
def test_no_scope_covers_an_everyday_command(pack, command):
    named = [words for entry in pack.entries(starter=True) for words in entry.commands]
    call = Call(tool="Bash", command=command)
    assert [words for words in named if fires({"command": words}, call)] == []


@pytest.fixture
def shop(pack):
    """The working folder becomes a project that uses most of what the pack knows."""
    git(Path.cwd(), "init")
    packages = '{"react": "19", "jest": "30", "express": "5", "pg": "8", "twilio": "5"}'
    Path("package.json").write_text(f'{{"dependencies": {packages}}}')
    for name in ("tsconfig.json", "next.config.js", "requirements.txt", "Dockerfile", "a.sh"):
        Path(name).touch()


def test_hooks_say_nothing_to_everyday_prompts_and_errors(shop):
    said = {task: Agent(task).is_asked(task) for task in ORDINARY_TASKS}
    said |= {error: Agent(error).fails(command, error) for command, error in EVERYDAY_ERRORS}
    assert {cause: text for cause, text in said.items() if text} == {}


def test_a_telling_error_brings_its_fix_unasked(pack, shop):
    entries = [entry for entry in pack.entries(starter=True) if entry.error]
    assert {entry.id for entry in entries} - ONLY_WHEN_ASKED == set(TELLTALES)
    for entry in entries:
        assert re.search(TELLTALES.get(entry.id, ""), entry.error), entry.id
        if entry.id not in WITHOUT_A_FINGERPRINT:
            said = Agent(entry.id).fails("make", entry.error)
            assert (f"[starter:{entry.id}" in said) == (entry.id in TELLTALES), entry.id


def test_npm_advice_is_not_volunteered_in_a_pnpm_project_but_can_be_asked_for(pack, shop):
    entry = pack.show("npm-lockfile-out-of-sync")
    assert entry.id in Agent("before").fails("npm ci", entry.error)
    Path("pnpm-lock.yaml").touch()
    assert Agent("after").fails("npm ci", entry.error) == ""
    assert pack.recall(entry.error).hits[0].id == entry.id


def test_only_the_pack_needs_its_technology(pack):
    stores, audience = Stores(Environment()), audience_of(pack.show("terraform-replaced-resource"))
    assert not stores.may_volunteer(stores.starter, audience)
    assert stores.may_volunteer(stores.starter, audience, command="terraform destroy")
    assert stores.may_volunteer(stores.personal, audience)


@pytest.mark.parametrize("command", ["git push --force", "docker compose down -v"])
def test_a_guard_fires_in_a_folder_that_shows_no_technology(pack, command):
    assert "[starter:" in Agent().tries(command)


def test_a_copy_made_by_feedback_is_no_noisier_than_the_original(pack, shop):
    entry = pack.show("ts-property-missing-on-promise")
    kb("feedback", entry.id, "--worked")
    assert f"[personal:{entry.id}" in Agent("same").fails("tsc", entry.error)
    assert Agent("other").fails("tsc", entry.error.replace("Promise<", "Cart<")) == ""


def test_a_plain_request_to_push_brings_no_rule(shop):
    assert Agent().is_asked("commit this and push") == ""
