"""What a weekly meeting asks of `kb stats`, counted by hand from the store in conftest.py."""

import pytest

from kb import KbError
from tests.agent import MISSING_YAML, NO_PRICE, Agent
from tests.support import capture, kb, write_entry


def counts(rows):
    return [(row.id, row.times) for row in rows]


def test_it_leads_with_what_recurs_what_kb_did_and_what_to_automate(team):
    stats = team.stats()
    assert counts(stats.most_repeated) == [("pool", 5), ("force", 4), ("locks", 2)]
    assert [(row.id, *row[2:]) for row in stats.helped] == [("locks", 1, 0, 0), ("force", 0, 0, 1)]
    assert counts(stats.automate_next) == [("pool", 5), ("locks", 2)]
    swept = [found.ids[0] for found in team.sweep().findings if found.kind == "unprevented"]
    assert swept == ["pool", "locks"]
    out = kb("stats").out
    headings = [block.split("\n")[0].split(" (")[0] for block in out.split("\n\n")[2:6]]
    assert headings == ["Recurs most", "Held back by guards", "Helped with", "Automate next"]
    assert "4 of 14  A forced push erased commits (guarded)" in out


def test_a_prevention_takes_a_mistake_off_the_list_while_it_holds(project):
    write_entry(project / ".kb", "a", "title: A\nxN: 3\nprevented_by: app.py")
    stats = kb("stats", "--json").json
    assert (stats["most_repeated"][0]["stopped_by"], stats["automate_next"]) == ("prevention", [])
    (project / "app.py").unlink()
    assert [row["id"] for row in kb("stats", "--json").json["automate_next"]] == ["a"]


def test_since_counts_the_period_and_keeps_the_trend(team):
    stats, whole = team.stats(since="2026-06-24"), team.stats()
    assert (stats.mistakes, stats.occurrences, stats.repeats) == (2, 3, 3)
    assert [row[2:4] for row in stats.most_repeated] == [(2, 4), (1, 2)]
    assert [(held.paused, held.blocked) for held in stats.held_back] == [(0, 1)]
    assert [row.id for row in stats.helped] == ["force"]
    assert (stats.weeks, stats.last_week, stats.graduation) == (whole.weeks, 2, [])
    assert [p.health for p in stats.projects] == [p.health for p in whole.projects]
    assert [p.occurrences for p in stats.projects] == [2, 0, 1, 0]
    assert team.stats(since="7d") == team.stats(since="1 week") == stats
    assert team.stats(since="2026-04-15").graduation == [
        ("git", 2, 1, 30),
        ("dependency", 2, 1, 50),
    ]


def test_a_fix_that_worked_counts_in_a_week_without_mistakes(team, clock):
    clock("2026-08-01")
    team.feedback("locks", worked=True)
    out = kb("stats", "--since", "7d").out
    assert "No mistake was recorded since 2026-07-26." in out and "fix worked 1 time" in out


def test_project_counts_what_happened_there(team):
    stats = team.stats(project="ADMIN")
    assert (stats.mistakes, stats.occurrences, stats.this_week) == (2, 3, 1)
    assert ([p.name for p in stats.projects], stats.helped) == (["admin"], [])
    assert [pattern.projects for pattern in stats.shared_patterns] == [["admin", "shop"]]
    both = kb("stats", "--project", "admin", "--since", "2026-06-20").out
    assert "\n1 mistake in admin since 2026-06-20 (1 active), 1 occurrence" in both


def test_a_filter_that_can_match_nothing_is_an_error(team):
    with pytest.raises(KbError, match="admin, billing, docs, shop"):
        team.stats(project="shoop")
    for since in ("soon", "0d", "2027-01-01"):
        assert "7d" in kb("report", "--since", since, code=2).err


def test_only_recorded_mistakes_count_and_empty_sections_are_left_out(project):
    capture("No PyYAML", "--error", MISSING_YAML, "--fix", "Install it")
    for session in "abc":
        Agent(session).fails("pytest", NO_PRICE)
    Agent("d").fails("python check.py", MISSING_YAML)
    out = kb("stats").out
    assert "4 errors this week" in kb("brief").out
    assert "this week 2," in out and "  By severity  " in out
    assert not any(word in out for word in ("kb brief", "Graduation", "(none)"))
    assert "No PyYAML  recalled 1 time" in out


def test_it_says_first_whether_kb_pays(team):
    assert team.stats().payoff == (2, 0, 1, 0, 0, 0, 0, 0, None)
    assert team.stats(project="admin").payoff == (2, 0, 0, *[None] * 6)
    assert kb("stats").out.startswith("Does kb pay?\n  Calls held            2")


def test_a_rule_is_blamed_only_for_what_came_after_it_was_shown(project, clock):
    def blamed():
        return [row["repeats"] for row in kb("stats", "--json").json["recurring"]]

    clock("2026-05-04T09:00:00Z")
    id_ = capture("PyYAML was missing", "--rule", "Install PyYAML first", "--error", MISSING_YAML)
    kb("recall", MISSING_YAML)  # shown because it has happened again
    kb("feedback", id_, "--seen")
    kb("preflight", "Install PyYAML first")
    assert blamed() == []
    kb("feedback", id_, "--seen")
    kb("preflight", "Install PyYAML first")
    kb("sync")
    assert blamed() == [1]
