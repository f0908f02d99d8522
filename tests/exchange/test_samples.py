"""Each tool's sample gives its lessons, with the fields in the right places."""

import shutil
from pathlib import Path

import pytest

from kb.core.environment import Environment
from kb.exchange.reader import read_lessons
from kb.model.entry import DeadEnd
from tests.exchange.reading import SAMPLES, entries_in, sample

COUNTS = {  # lessons, skipped records
    "ultrathink": (2, 1),
    "mistake-learning": (5, 0),
    "cachly": (3, 1),
    "self-healing": (1, 3),
    "shieldcortex": (3, 0),
    "mulch": (2, 3),
    "compound-engineering": (4, 1),
    "self-improving-agent": (3, 0),
    "lessons/headings": (5, 0),
    "lessons/bullets": (3, 0),
    "claude-memory": (2, 2),
}
SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank-lines-around": lambda text: f"\n\n{text}\n\n".encode(),
}


@pytest.mark.parametrize("name", COUNTS)
def test_a_sample_is_detected_and_counted(name):
    reading = read_lessons(SAMPLES / name, Environment())
    assert (len(reading.lessons), len(reading.skipped)) == COUNTS[name]
    assert {lesson.format for lesson in reading.lessons} == {name.split("/")[0]}
    assert read_lessons(SAMPLES / name, Environment(), format=name.split("/")[0]) == reading
    for entry in entries_in(SAMPLES / name):
        assert not entry.id
        assert 15 < len(entry.rule) <= 240 and "\n" not in entry.rule


@pytest.mark.parametrize("name", COUNTS)
def test_everything_leaves_no_record_out(name):
    reading = read_lessons(SAMPLES / name, Environment(), everything=True)
    assert (len(reading.lessons), reading.skipped) == (sum(COUNTS[name]), [])


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", COUNTS)
def test_a_copy_saved_another_way_gives_the_same_records_and_keys(name, saving):
    copy = Path(shutil.copytree(SAMPLES / name, "elsewhere"))
    for path in filter(Path.is_file, copy.rglob("*")):
        path.write_bytes(SAVINGS[saving](path.read_text("utf-8-sig")))
    original, saved = (read_lessons(path, Environment()).lessons for path in (SAMPLES / name, copy))
    assert [(x.key, x.record) for x in saved] == [(x.key, x.record) for x in original]


def test_ultrathink_joins_a_dead_end_to_its_lesson():
    entry = sample("ultrathink", "enum")
    assert entry.error == 'invalid input value for enum order_state: "held"'
    assert entry.cause == "The script adds the enum value and uses it in one transaction."
    assert entry.fix == "Split the script in two:\nfirst add the value, then backfill."
    assert entry.rule.startswith("one enum change per migration; ")
    assert entry.failed_approaches == (
        DeadEnd("Re-running the deploy"),
        DeadEnd("casting through text"),
        DeadEnd(
            "Dropping and recreating the type",
            "Three views depend on it. Extend the type, do not replace it",
        ),
    )
    assert (entry.project, entry.first_seen, entry.importance) == ("shop", "2026-03-02", 7)
    assert entry.tags == ("bugfix", "postgres", "migrations")


def test_mistake_learning_splits_at_the_last_arrow_and_keeps_counts():
    entry = sample("mistake-learning", "datetime.now()")
    assert entry.title.endswith("→ rows expire early")
    assert entry.rule == f"{entry.title} → pass `tz=UTC`"
    assert (entry.fix, entry.severity, entry.xN) == ("pass `tz=UTC`", "high", 6)
    assert (entry.last_seen, entry.category) == ("2026-05-02", "coding")
    assert entry.what.startswith("The build machines run in UTC")
    twice = sample("mistake-learning", "fixture order")
    assert (twice.status, twice.archive_reason, twice.xN) == ("archived", "fixed", 2)
    assert sample("mistake-learning", "switching branch").status == "active"


def test_cachly_never_presents_a_failure_as_a_fix():
    failure = sample("cachly", "upload timeout")
    assert (failure.fix, failure.outcome, failure.severity) == ("", "failure", "low")
    assert failure.rule == "Did not work: Raise upload timeout"
    entry = sample("cachly", "Restarting")
    assert entry.fix == "Drain the queue, then restart the worker."
    assert (entry.topic, entry.service, entry.author) == ("deploy:worker", "mail-worker", "agent-a")
    assert (entry.first_seen, entry.last_seen) == ("2026-05-20", "2026-06-01")
    assert (entry.xN, entry.confidence, entry.extra["imported"]["recall_count"]) == (1, 0.7, 4)
    private = sample("cachly", "Vpn dns", everything=True)
    assert (private.visibility, private.group) == ("private", "platform")


def test_self_healing_joins_three_copies_and_drops_the_home_folder():
    entry = sample("self-healing", "TS2322")
    assert entry.error.startswith("src/cart.ts:18:7 - error TS2322")
    assert entry.fix == "Edit: src/cart.ts (qty = input.value -> qty = Number(input.value))"
    assert (entry.xN, entry.project, entry.commands) == (1, "shop", ("npm run build",))
    assert "/home/dev" not in repr(entry)


def test_shieldcortex_keeps_two_records_with_one_id_apart():
    entry = sample("shieldcortex", "bucket")
    assert (entry.rule, entry.xN) == ("Get approval before deleting storage", 3)
    assert (entry.cause, entry.tags) == ("No access log was checked", ("storage", "delete"))
    assert sample("shieldcortex", "Chart").severity == "critical"
    assert sample("shieldcortex", "proxy").status == "graduated"


def test_mulch_takes_the_latest_version_and_keeps_the_earlier_fix():
    entry = sample("mulch", "Snapshot")
    assert entry.fix == "Set LC_ALL=C.UTF-8 and TZ=UTC in the test script"
    assert entry.alternatives == ("Set LC_ALL=C.UTF-8 in the test script",)
    assert (entry.category, entry.last_seen) == ("testing", "2026-03-08")
    assert sample("mulch", "bundler").status == "archived"


def test_compound_engineering_survives_yaml_traps():
    cache = sample("compound-engineering", "Cache regression")
    assert cache.title == "Cache regression from PR #88 serves the wrong language"
    assert (cache.tags, cache.severity) == (("cache", "no"), "medium")
    assert cache.extra["imported"]["severity"] == "process"
    assert cache.cause == "Locale Missing From the Key\n\nOnly the path was hashed."
    assert "`npm ci` exits 1 after a merge" in sample("compound-engineering", "Lockfile").what
    webhook = sample("compound-engineering", "Retried webhook")
    assert webhook.rule == "Give every webhook handler a replay test."
    assert "## runs before any side effect" in webhook.fix
    assert "IntegrityError: duplicate key on charge_ref" in webhook.what
    assert webhook.failed_approaches[0].tried.startswith("A faster handler")
    (note,) = read_lessons(SAMPLES / "compound-engineering", Environment()).notes
    assert "severity 'process'" in note.message


def test_self_improving_agent_prefers_the_resolution_to_the_guess():
    entry = sample("self-improving-agent", "Tests passed alone")
    assert entry.fix == "A module-level cache was the cause; a fixture now clears it."
    assert (entry.alternatives, entry.status) == (("Perhaps run them serially.",), "active")
    docs = sample("self-improving-agent", "renamed without updating")
    assert docs.error.endswith("toctree references missing document 'setup'")
    assert docs.files == ("docs/index.rst", "docs/install.rst")
    money = sample("self-improving-agent", "金额")
    assert money.rule == "Use integer cents in every money column."
    assert (money.xN, money.status, money.tags) == (3, "active", ("money", "schema"))


def test_lessons_inherit_from_the_headings_above():
    entry = sample("lessons/headings", "Check the branch")
    assert (entry.title, entry.first_seen) == ("Check the branch before a reset", "2026-05-06")
    assert entry.rule == "Print the current branch first. Stash instead of resetting when unsure."
    assert "git branch --show-current" in entry.prevention
    assert sample("lessons/headings", "Zeitzone").rule == "Zeitstempel immer in UTC schreiben."
    old = sample("lessons/headings", "Measure before tuning")
    assert (old.first_seen, old.status) == ("2026-03-02", "archived")
    assert "older compiler" in sample("lessons/bullets", "only in CI").what


def test_claude_memory_takes_feedback_and_keeps_a_profile_private():
    entry = sample("claude-memory", "Applied migrations")
    assert entry.rule == "Add a new migration instead of editing one that has shipped."
    assert entry.cause == "Staging and production ended up with different schemas."
    assert "PR #212 about editing" in entry.what
    assert sample("claude-memory", "Working style", everything=True).visibility == "private"
