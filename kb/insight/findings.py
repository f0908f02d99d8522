"""A few sentences on what the figures mean, the most pressing first."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from kb.core.text import one_line, plural
from kb.insight.figures import Stats

_MOST = 6


def findings(stats: Stats, unanswered: int) -> list[str]:
    return list(islice(_sentences(stats, unanswered), _MOST))


def _sentences(stats: Stats, unanswered: int) -> Iterator[str]:
    if stats.regressions:
        latest = stats.regressions[0]
        yield (
            f"{plural(len(stats.regressions), 'mistake')} came back after being fixed or retired,"
            f" most recently {_quoted(latest.title)} on {latest.last}."
        )
    if stats.recurring:
        rule = stats.recurring[0]
        yield (
            f"The rule {_quoted(rule.rule)} was shown, yet the mistake recurred"
            f" {plural(rule.repeats, 'time')}. A clearer rule, a guard or a test may stop it."
        )
    if stats.this_week or stats.last_week:
        direction = "up from" if stats.this_week > stats.last_week else "down from"
        change = "as in" if stats.this_week == stats.last_week else f"{direction} {stats.last_week}"
        count = plural(stats.this_week, "occurrence")
        yield f"The last seven days had {count}, {change} the week before."
    named = [share for share in stats.by_category if share.name]
    if len(named) > 1 and named[0].occurrences > named[1].occurrences:
        top = named[0]
        yield (
            f"Most trouble is in {_quoted(top.name)}: {top.occurrences} of {stats.occurrences}"
            f" occurrences ({top.occurrences / stats.occurrences:.0%})."
        )
    if held := sum(held.paused + held.blocked for held in stats.held_back):
        yield f"Guards held back {plural(held, 'command')}."
    if stats.shared_patterns:
        pattern = stats.shared_patterns[0]
        yield f"{len(pattern.projects)} projects have met {_quoted(pattern.name)}."
    timed = [row for row in stats.graduation if row.category and row.median_days is not None]
    if len(timed) > 1 and timed[0].median_days != timed[1].median_days:
        yield (
            f"Mistakes in {_quoted(timed[0].category)} graduate fastest:"
            f" the median is {timed[0].median_days:g} days."
        )
    if unanswered:
        yield f"{plural(unanswered, 'mistake has', 'mistakes have')} neither a rule nor a fix."


def _quoted(text: str) -> str:
    return f"“{one_line(text, 100)}”"
