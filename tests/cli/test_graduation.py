"""Rules that are new here, obeyed or standing are kept; rules whose files moved are mended."""

import json
import shlex

import pytest

from tests.support import capture, git, kb, show, write_entry

OLD = "first_seen: 2020-01-01\nlast_seen: 2020-02-01"


def graduating():
    return kb("graduate", "--dry-run", "--json").json["ids"]


def findings():
    return kb("sweep", "--json").json["findings"]


def start_session(folder):
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(folder)}
    return kb("hook", "claude-code", "SessionStart", stdin=json.dumps(payload)).out


def test_the_clock_starts_at_the_import(project, clock, tmp_path):
    lessons = tmp_path / "old.csv"
    lessons.write_text("title,severity,last_seen\nAlpha,low,2020-01-01\nBeta,medium,2020-01-01\n")
    clock("2025-01-01")
    imported = kb("import", lessons, "--json").json["imported"]
    clock("2025-01-30")
    assert (graduating(), findings()) == ([], [])
    kb("edit", imported[0], "--tag", "later")
    clock("2025-01-31")
    assert graduating() == imported
    clock("2025-06-01")
    assert {found["kind"] for found in findings()} == {"low_stale", "medium_quiet"}


def test_an_entry_written_by_hand_arrives_when_it_is_written_or_merged(store, clock):
    git(store, "switch", "-c", "old")
    write_entry(store, "merged", f"title: Merged\n{OLD}")
    git(store, "add", ".")
    git(store, "commit", "-m", "By hand", "--date=2020-03-01T00:00:00Z")
    git(store, "switch", "-")
    git(store, "merge", "--no-ff", "--no-edit", "old")
    write_entry(store, "uncommitted", f"title: Uncommitted\n{OLD}")
    assert (graduating(), findings()) == ([], [])
    assert "Upkeep is due" not in kb("brief").out
    clock("2099-01-01")
    assert graduating() == ["merged", "uncommitted"]


def test_a_standing_rule_goes_only_by_id(store, clock):
    (store / "kb.yaml").write_text("hot_list_budget: 1\n")
    clock("2025-01-01")
    ids = [
        capture(title, "--standing", "--severity", severity)
        for title, severity in (("Alpha", "low"), ("Beta", "medium"), ("Gamma", "high"))
    ]
    clock("2026-01-01")
    assert graduating() == []
    [found] = findings()
    assert (found["kind"], "graduate" in found["command"]) == ("over_budget", False)
    assert kb("graduate", ids[0], "--json").json["ids"] == ids[:1]


def test_a_rule_that_sessions_are_briefed_on_stays(store, clock):
    clock("2025-01-01")
    obeyed, unshown = capture("Write the changelog"), capture("Trivial", "--severity", "low")
    clock("2025-03-20")
    assert obeyed in start_session(store)
    kb("sync")
    clock("2025-03-25")
    assert (graduating(), findings()) == ([unshown], [])
    clock("2025-05-01")
    assert obeyed in graduating()


def test_a_rule_in_an_agent_file_stays(project, clock):
    clock("2025-01-01")
    id_ = capture("Write the changelog (always)")
    kb("brief", "--write", "AGENTS.md")
    clock("2026-01-01")
    assert (graduating(), findings()) == ([], [])
    (project / "AGENTS.md").write_text(f"- [medium] Outside the block ({id_})\n")
    assert graduating() == [id_]


def test_a_rule_that_is_shown_is_not_called_stale(store, clock):
    clock("2025-01-01")
    capture("Rebuild the worker image", "--severity", "low")
    clock("2026-01-01")
    assert [found["kind"] for found in findings()] == ["low_stale"]
    kb("preflight", "rebuild the worker image")
    assert findings() == []


@pytest.mark.parametrize(
    ("pattern", "moves", "expected"),
    [
        ("src/db/pool.js", ["src/db/pool.js src/pool.js", "src/pool.js é.js"], ["é.js"]),
        ("pool.js", ["src/db/pool.js src/db/pools.js"], ["src/db/pools.js"]),
        ("src/db/", ["src/db src/data", "src lib"], ["lib/data/"]),
        ("/src/db/**", ["src/db store"], ["/store/**"]),
        ("db/*.js", ["src/db src/data"], ["data/*.js"]),
        ("src/*/pool.js", ["src lib"], ["lib/*/pool.js"]),
        ("src/db/p*.js", ["src/db/pool.js src/db/pool.ts"], ["src/db/p*.ts"]),
        ("src/db/none.js", ["src lib"], []),
        ("db/*.js", ["src lib"], ["db/*.js"]),
    ],
)
@pytest.mark.parametrize("last_is_staged", [False, True])
def test_sweep_follows_renames(project, pattern, moves, expected, last_is_staged):
    (project / "src/db").mkdir(parents=True)
    for name in ("pool", "query"):
        (project / f"src/db/{name}.js").write_text(f"export const {name} = 1\n" * 5)
    git(project, "add", ".")
    id_ = capture("Close the pool", "--file", pattern)
    for move in moves:
        git(project, "commit", "-m", "Before a move")
        git(project, "mv", *move.split())
    if not last_is_staged:
        git(project, "commit", "-m", "Move")
    for found in findings():
        kb(*shlex.split(found["command"])[1:])
    assert (show(id_)["files"], findings()) == (expected, [])
