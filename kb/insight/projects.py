"""Each project's fix rate and health."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from kb.core.text import plural
from kb.insight.cases import Case, Occurrence, days_between
from kb.insight.figures import Project

RECENT_DAYS = 30
_FEW_ANSWERED = 0.7
_HEALTHS = ("poor", "watch", "good")


def weeks_ago(day: str, today: str) -> int | None:
    """0 for the last seven days. A clone whose clock is a day ahead still lands in them."""
    days = days_between(day, today) if day else None
    return None if days is None or days < -1 else max(days, 0) // 7


def project_health(cases: Sequence[Case], today: str) -> list[Project]:
    members = defaultdict(list)
    for case in cases:
        for name in case.projects:
            members[name].append(case)
    projects = (_project(name, its_cases, today) for name, its_cases in members.items())
    return sorted(projects, key=lambda p: (_HEALTHS.index(p.health), -p.occurrences, p.name))


def _project(name: str, cases: Sequence[Case], today: str) -> Project:
    occurrences = [o for case in cases for o in case.occurrences if o.project == name]
    weeks = Counter(weeks_ago(occurrence.day, today) for occurrence in occurrences)
    recent = [o for o in occurrences if o.day and days_between(o.day, today) < RECENT_DAYS]
    fix_rate = sum(case.is_fixed for case in cases) / len(cases)
    times = sum(occurrence.times for occurrence in occurrences)
    health, reason = _verdict(cases, recent)
    return Project(name, len(cases), times, weeks[0], weeks[1], round(fix_rate, 2), health, reason)


def _verdict(cases: Sequence[Case], recent: list[Occurrence]) -> tuple[str, str]:
    if regressions := sum(occurrence.is_regression for occurrence in recent):
        return "poor", f"{plural(regressions, 'regression')} in {RECENT_DAYS} days"
    unanswered = [c.entry for c in cases if c.entry.status == "active" and not c.is_answered]
    if serious := sum(entry.severity in ("critical", "high") for entry in unanswered):
        return "poor", f"{plural(serious, 'serious mistake')} with no rule or fix"
    if repeats := sum(occurrence.is_repeat for occurrence in recent):
        return "watch", f"{plural(repeats, 'repeat')} in {RECENT_DAYS} days"
    if len(cases) - len(unanswered) < _FEW_ANSWERED * len(cases):
        return "watch", f"under {_FEW_ANSWERED:.0%} have a rule or a fix"
    return "good", f"no repeats in {RECENT_DAYS} days"
