"""Every figure, against answers counted by hand from the store in conftest.py.

occurrences   force 4, locks 2, pool 5 (5 January, 23 June, three undated), yaml, numpy, stash 1
"""

from tests.support import kb, write_entry


def test_totals(team):
    stats = team.stats()
    assert (stats.mistakes, stats.occurrences) == (6, 14)
    assert stats.fix_rate == 0.67  # all but pool and stash
    assert (stats.this_week, stats.last_week) == (3, 2)


def test_weeks_end_today_and_leave_undated_counts_out(team):
    weeks = team.stats().weeks
    assert (len(weeks), weeks[0].start) == (12, "2026-04-08")
    assert [week for week in weeks if week.occurrences] == [
        ("2026-04-29", "2026-05-05", 1, 0),
        ("2026-06-10", "2026-06-16", 1, 0),
        ("2026-06-17", "2026-06-23", 0, 2),
        ("2026-06-24", "2026-06-30", 0, 3),
    ]


def test_breakdowns(team):
    stats = team.stats()
    assert stats.by_category == [("database", 2, 7), ("git", 2, 5), ("dependency", 2, 2)]
    assert stats.by_severity == [
        ("critical", 1, 4),
        ("high", 1, 2),
        ("medium", 2, 6),
        ("low", 2, 2),
    ]
    assert [share.mistakes for share in stats.by_status] == [3, 0, 3, 0]
    assert stats.by_technology == [("postgres", 2, 7), ("git", 1, 4), ("python", 2, 2), ("", 1, 1)]
    assert stats.by_project == [("billing", 1, 5), ("shop", 3, 5), ("admin", 2, 3), ("docs", 1, 1)]
    assert stats.by_agent == [("ops-agent", 1, 5), ("web-agent", 3, 5), ("api-agent", 4, 4)]


def test_project_health(team):
    assert team.stats().projects == [
        ("shop", 3, 5, 2, 0, 1.0, "poor", "1 regression in 30 days"),
        ("billing", 1, 5, 0, 1, 0.0, "watch", "1 repeat in 30 days"),
        ("admin", 2, 3, 1, 1, 0.5, "watch", "2 repeats in 30 days"),
        ("docs", 1, 1, 0, 0, 1.0, "good", "no repeats in 30 days"),
    ]


def test_a_project_without_fixes_is_not_healthy(base, store):
    write_entry(store, "a", "title: A\nproject: one\nseverity: high")
    write_entry(store, "b", "title: B\nproject: two")
    assert [(p.health, p.reason) for p in base.stats().projects] == [
        ("poor", "1 serious mistake with no rule or fix"),
        ("watch", "under 70% have a rule or a fix"),
    ]


def test_a_rule_is_answer_enough(base, store):
    write_entry(store, "a", "title: A\nrule: Never push to main\nproject: one\nseverity: critical")
    stats = base.stats()
    assert ([p.health for p in stats.projects], stats.findings) == (["good"], [])


def test_an_imported_age_is_no_graduation_speed(base, clock, tmp_path):
    (tmp_path / "old.jsonl").write_text('{"title": "Old", "first_seen": "2023-01-01"}\n')
    clock("2026-06-01")
    [old] = base.import_from(tmp_path / "old.jsonl").imported
    new = base.capture("New", category="git").id
    base.edit(new, first_seen="2020-01-01")
    clock("2026-06-11")
    base.capture("Old")
    base.graduate(old, new)
    assert base.stats().graduation == [("git", 1, 1, 10), ("", 1, 1, None)]


def test_patterns_repeats_regressions_graduation_and_guards(team):
    stats = team.stats()
    assert stats.shared_patterns == [
        ("A forced push erased commits", ["admin", "shop"], 4, ["force"]),
        ("module not found errors", ["docs", "shop"], 2, ["numpy", "yaml"]),
    ]
    assert stats.recurring == [("force", "Never force-push main", 2, 2)]
    assert stats.regressions == [
        ("locks", "A Postgres migration locked the orders table", 1, "2026-06-30")
    ]
    assert stats.graduation == [("git", 2, 1, 30), ("dependency", 2, 2, 45)]
    assert stats.held_back == [("force", "Never force-push main", ["git push --force"], 1, 1)]


def test_findings_repeat_the_figures(team):
    findings = team.stats().findings
    assert findings[0].startswith("1 mistake came back after being fixed")
    assert "“Never force-push main” was shown, yet the mistake recurred 2 times" in findings[1]
    assert findings[2:5] == [
        "The last seven days had 3 occurrences, up from 2 the week before.",
        "Most trouble is in “database”: 7 of 14 occurrences (50%).",
        "Guards held back 2 commands.",
    ]


def test_the_command_prints_the_same_figures(team):
    assert kb("stats", "--json").json["by_category"][0] == {
        "name": "database",
        "mistakes": 2,
        "occurrences": 7,
    }
    out = kb("stats").out
    assert "6 mistakes (3 active, 3 graduated), 14 occurrences, 67% with a fix." in out
    assert "git push --force  1 paused  1 blocked" in out


def test_an_empty_store_says_what_to_do(store):
    assert "kb capture" in kb("stats").out
    assert kb("stats", "--json").json["fix_rate"] is None
    assert "Nobody" in kb("who", "postgres").out
    assert "--service" in kb("services").out
