"""The figures of `kb stats`, as text."""

from __future__ import annotations

from collections.abc import Sequence

from kb.cli.output import paint, say
from kb.insight.figures import Repeated, Share, Stats
from kb.text import one_line, plural

ROWS = 8  # of each list; --json has them all
_AGENDA_ROWS = 5


def print_stats(stats: Stats, failed_commands: int) -> None:
    """`failed_commands` is what `kb brief` calls this week's errors."""
    _print_totals(stats)
    if failed_commands:
        note = (
            f"`kb brief` counts {plural(failed_commands, 'error')} this week: commands that failed"
            " in this project on this machine,\nrecorded or not, and its fix rate is theirs."
            " Here only recorded mistakes count. See `kb inbox`."
        )
        print(paint(note, "dim"))
    print()
    _print_agenda(stats)
    _print_breakdowns(stats)


def _print_totals(stats: Stats) -> None:
    extent = one_line(stats.agenda.extent)
    if stats.mistakes:
        statuses = ", ".join(f"{s.mistakes} {s.name}" for s in stats.by_status if s.mistakes)
        print(paint(f"{plural(stats.mistakes, 'mistake')} {extent}".strip(), "bold"), end=" ")
        print(f"({statuses}), {plural(stats.occurrences, 'occurrence')},", end=" ")
        print(f"{stats.fix_rate or 0:.0%} with a fix.")
    elif extent:
        say(f"No mistake was recorded {extent}.")
    else:
        say("No mistakes recorded yet. `kb capture` records one; `kb import .` finds old lessons.")
        return
    print(f"Occurrences this week {stats.this_week}, last week {stats.last_week}.")


def _print_agenda(stats: Stats) -> None:
    agenda = stats.agenda
    tables = {
        "Recurs most": [
            [f"{row.times} of {stats.occurrences}", _with_state(row)]
            for row in agenda.most_repeated
        ],
        "Held back by guards": [
            [", ".join(h.guarded) or h.rule, f"{h.paused} paused", f"{h.blocked} blocked"]
            for h in stats.held_back
        ],
        "Helped with": [[row.title, row.summary] for row in agenda.helped],
        "Automate next (no guard, and no --prevented-by)": [
            [plural(row.times, "time") + (row.beyond and f", {row.beyond}"), row.title, row.id]
            for row in agenda.automate_next
        ],
    }
    for heading, rows in tables.items():
        print_table(heading, rows, _AGENDA_ROWS)


def _with_state(row: Repeated) -> str:
    said = ", ".join(filter(None, (row.beyond, row.state)))
    return one_line(row.title, 80) + (said and f" ({said})")


def _print_breakdowns(stats: Stats) -> None:
    print_table("Findings", [[f"- {finding}"] for finding in stats.findings])
    for heading, shares in {
        "category": stats.by_category,
        "severity": stats.by_severity,
        "technology": stats.by_technology,
        "project": stats.by_project,
        "agent": stats.by_agent,
        "client": stats.by_client,
    }.items():
        if any(share.name and share.mistakes for share in shares):
            print_table(f"By {heading}", [_share_row(share, stats) for share in shares])
    tables = {
        "Project health": [
            [p.name, p.health, f"{p.fix_rate:.0%} fixed", p.reason] for p in stats.projects
        ],
        "Shared across projects": [[p.name, ", ".join(p.projects)] for p in stats.shared_patterns],
        "Shown, yet repeated": [[plural(r.repeats, "repeat"), r.rule] for r in stats.recurring],
        "Regressions": [[r.last, plural(r.times, "time"), r.title] for r in stats.regressions],
        "Graduation, fastest first": [
            [
                g.category or "(none)",
                f"{g.graduated} of {g.mistakes}",
                "" if g.median_days is None else f"median {g.median_days:g} days",
            ]
            for g in stats.graduation
        ],
    }
    for heading, rows in tables.items():
        print_table(heading, rows)


def _share_row(share: Share, stats: Stats) -> list[str]:
    bar = "#" * -(-30 * share.occurrences // stats.occurrences)
    counts = [plural(share.mistakes, "mistake"), plural(share.occurrences, "time")]
    return [share.name or "(none)", *counts, bar]


def print_table(heading: str, rows: Sequence[Sequence[str]], most: int = ROWS) -> None:
    if not rows:
        return
    cells = [[*(one_line(cell, 60) for cell in row[:-1]), one_line(row[-1])] for row in rows[:most]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(paint(heading, "bold"))
    for row in cells:
        print(" ", "  ".join(map(str.ljust, row, widths)).rstrip())
    if len(rows) > most:
        print(paint(f"  and {len(rows) - most} more (--json has them all)", "dim"))
    print()
