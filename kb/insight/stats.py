"""Count where a team keeps going wrong."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from statistics import median

from kb.insight.agenda import as_repeated, held_back, helped, repeated_cases
from kb.insight.cases import Case, Occurrence, days_between
from kb.insight.figures import (
    Graduation,
    Pattern,
    Project,
    Recurring,
    Regression,
    Share,
    Stats,
    Week,
)
from kb.insight.findings import findings
from kb.insight.projects import project_health, weeks_ago
from kb.insight.view import View
from kb.model.entry import SEVERITIES, STATUSES
from kb.model.events import added_by
from kb.model.upkeep import wants_automation

WEEKS = 12


def statistics(everything: Sequence[Case], view: View) -> Stats:
    in_view = view.narrowed(everything)
    cases = [case for case in in_view if case.occurrences]
    # A trend and a project's health compare with what came before, so no period cuts them.
    at_any_time = view._replace(since="").narrowed(everything)
    ids = {case.entry.id for case in at_any_time if case.occurrences}
    weeks = _weeks(at_any_time, view.today)
    by_project = _shares(cases, lambda _, occurrence: occurrence.project)
    repeated = repeated_cases(in_view)
    stats = Stats(
        today=view.today,
        mistakes=len(cases),
        occurrences=sum(case.times for case in cases),
        fix_rate=round(sum(case.is_fixed for case in cases) / len(cases), 2) if cases else None,
        this_week=weeks[-1].occurrences,
        last_week=weeks[-2].occurrences,
        weeks=weeks,
        by_status=_in_order(STATUSES, _shares(cases, lambda case, _: case.entry.status)),
        by_severity=_in_order(SEVERITIES, _shares(cases, lambda case, _: case.entry.severity)),
        by_category=_shares(cases, lambda case, _: category_of(case)),
        by_technology=_shares(cases, lambda case, _: case.technology.strip().lower()),
        by_project=by_project,
        by_agent=_shares(cases, lambda _, occurrence: occurrence.agent),
        projects=_counted_as(by_project, project_health(at_any_time, view.today)),
        shared_patterns=_shared_patterns(everything, view),
        recurring=_recurring(cases),
        regressions=_regressions(cases),
        graduation=_graduation([case for case in everything if case.entry.id in ids], view.since),
        held_back=held_back(in_view),
        findings=[],
        since=view.since,
        project=view.project,
        repeats=sum(case.repeats for case in repeated),
        most_repeated=[as_repeated(case) for case in repeated],
        helped=helped(in_view),
        automate_next=[as_repeated(case) for case in repeated if wants_automation(case.entry)],
        by_client=_shares(cases, lambda _, occurrence: occurrence.client),
    )
    unanswered = [case for case in cases if case.entry.status == "active" and not case.is_answered]
    stats.findings.extend(findings(stats, len(unanswered)))
    return stats


def category_of(case: Case) -> str:
    return case.entry.category.strip().lower()


def _shares(cases: Sequence[Case], name_of: Callable[[Case, Occurrence], str]) -> list[Share]:
    mistakes, occurrences = Counter[str](), Counter[str]()
    for case in cases:
        names = [name_of(case, occurrence) for occurrence in case.occurrences]
        mistakes.update(set(names))
        for name, occurrence in zip(names, case.occurrences, strict=True):
            occurrences[name] += occurrence.times
    shares = (Share(name, mistakes[name], occurrences[name]) for name in mistakes)
    return sorted(shares, key=lambda share: (not share.name, -share.occurrences, share.name))


def _in_order(names: Sequence[str], shares: list[Share]) -> list[Share]:
    by_name = {share.name: share for share in shares}
    return [by_name.get(name, Share(name, 0, 0)) for name in names]


def _counted_as(shares: list[Share], projects: list[Project]) -> list[Project]:
    """The projects, with the counts of the period."""
    counts = _in_order([project.name for project in projects], shares)
    return [
        project._replace(mistakes=share.mistakes, occurrences=share.occurrences)
        for project, share in zip(projects, counts, strict=True)
    ]


def _weeks(cases: Sequence[Case], today: str) -> list[Week]:
    """Spans of seven days that end today, so that a Monday is not compared with a whole week."""
    occurrences = (occurrence for case in cases for occurrence in case.occurrences)
    counts = Counter((weeks_ago(o.day, today), o.is_repeat) for o in occurrences)
    ends = ((ago, date.fromisoformat(today) - timedelta(weeks=ago)) for ago in range(WEEKS))
    return [
        Week(str(end - timedelta(days=6)), str(end), counts[ago, False], counts[ago, True])
        for ago, end in ends
    ][::-1]


def _shared_patterns(everything: Sequence[Case], view: View) -> list[Pattern]:
    cases = view._replace(projects=frozenset()).narrowed(everything)
    by_pattern = defaultdict(list)
    for case in cases:
        if case.pattern and case.projects:
            by_pattern[case.pattern.replace("_", " ")].append(case)
    groups = [(case.entry.name, [case]) for case in cases]
    groups += [(f"{name} errors", alike) for name, alike in by_pattern.items() if len(alike) > 1]
    patterns = [
        Pattern(name, projects, sum(case.times for case in group), [c.entry.id for c in group])
        for name, group in groups
        if len(projects := sorted({project for case in group for project in case.projects})) > 1
        and (not view.projects or view.projects.intersection(projects))
    ]
    return sorted(patterns, key=lambda p: (-len(p.projects), -p.occurrences, p.name))


def _recurring(cases: Sequence[Case]) -> list[Recurring]:
    found = []
    for case in cases:
        if not case.shown or case.entry.status != "active":
            continue
        # Showings are dated by the day. A hook shows a fix and counts the failure in one step,
        # so its count is evidence against the rule only from the next day on.
        first = case.shown.first
        repeats = sum(
            o.is_repeat and (o.day > first if o.is_automatic else o.day >= first)
            for o in case.occurrences
        )
        if repeats:
            found.append(Recurring(case.entry.id, case.entry.advice, case.shown.times, repeats))
    return sorted(found, key=lambda rule: (-rule.repeats, -rule.times_shown, rule.id))


def _regressions(cases: Sequence[Case]) -> list[Regression]:
    found = [
        Regression(case.entry.id, case.entry.name, len(days), max(days))
        for case in cases
        if (days := [o.day for o in case.occurrences if o.is_regression])
    ]
    return sorted(found, key=lambda regression: (regression.last, regression.times), reverse=True)


def _graduation(cases: Sequence[Case], since: str) -> list[Graduation]:
    totals = Counter(map(category_of, cases))
    spans = defaultdict(list)
    for case in cases:
        end = max((e.time[:10] for e in case.events if e.kind == "graduated"), default="")
        if case.entry.status == "graduated" and end >= since:
            spans[category_of(case)].append(_days_to_graduate(case, end))
    found = []
    for category, days in spans.items():
        known = [span for span in days if span is not None]
        middle = median(known) if known else None
        found.append(Graduation(category, totals[category], len(days), middle))
    return sorted(found, key=lambda g: (g.median_days is None, g.median_days, g.category))


def _days_to_graduate(case: Case, end: str) -> int | None:
    """From its capture. An imported date tells a lesson's age, not how fast it was learnt."""
    first = next(event for event in case.events if added_by(event) > 0)
    return max(days_between(first.time[:10], end), 0) if first.kind == "captured" and end else None
