"""Count the figures of `kb stats`: what repeats and where, and what kb did about it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from itertools import islice
from statistics import median

from kb.core.lints import ERROR, QUESTION
from kb.core.text import plural
from kb.insight.cases import Case, Occurrence, View, days_between
from kb.insight.figures import (
    Graduation,
    Held,
    Helped,
    Pattern,
    Payoff,
    Project,
    Recurring,
    Regression,
    Repeated,
    Share,
    Stats,
    Week,
    findings,
)
from kb.lint.record import LintRecord, record_of
from kb.model.entry import SEVERITIES, STATUSES
from kb.model.events import Event, added_by
from kb.model.upkeep import command_to_automate, stopped_by, wants_automation
from kb.model.values import to_list
from kb.store.counts import CHARACTERS, LEFT, MENDED, SESSIONS, entry_of, is_finding_key

WEEKS = 12
_MOST_FINDINGS = 6

RECENT_DAYS = 30
_FEW_ANSWERED = 0.7  # the share with a rule or a fix under which a project is watched
_HEALTHS = ("poor", "watch", "good")


def statistics(everything: Sequence[Case], view: View) -> Stats:
    """All the figures for the period and the projects of `view`.

    `everything` is every case, not yet narrowed, since trends and shared patterns look beyond the
    view.
    """
    in_view = view.narrowed(everything)
    cases = [case for case in in_view if case.occurrences]
    # A trend and a project's health compare with what came before, so no period cuts them.
    at_any_time = view._replace(since="").narrowed(everything)
    ids = {case.entry.id for case in at_any_time if case.occurrences}
    weeks = _weeks(at_any_time, view.today)
    by_project = _shares(cases, lambda _, occurrence: occurrence.project)
    repeated, held, helped = _repeated_cases(in_view), _held_back(in_view), _helped(in_view)
    stats = Stats(
        today=view.today,
        mistakes=len(cases),
        occurrences=sum(case.times for case in cases),
        fix_rate=_fix_rate(cases) if cases else None,
        this_week=weeks[-1].occurrences,
        last_week=weeks[-2].occurrences,
        weeks=weeks,
        by_status=_in_order(STATUSES, _shares(cases, lambda case, _: case.entry.status)),
        by_severity=_in_order(SEVERITIES, _shares(cases, lambda case, _: case.entry.severity)),
        by_category=_shares(cases, lambda case, _: category_of(case)),
        by_technology=_shares(cases, lambda case, _: case.technology.strip().lower()),
        by_project=by_project,
        by_agent=_shares(cases, lambda _, occurrence: occurrence.agent),
        projects=_projects(at_any_time, by_project, view.today),
        shared_patterns=_shared_patterns(everything, view),
        recurring=_recurring(cases),
        regressions=_regressions(cases),
        graduation=_graduation([case for case in everything if case.entry.id in ids], view.since),
        held_back=held,
        findings=[],
        since=view.since,
        project=view.project,
        repeats=sum(case.repeats for case in repeated),
        most_repeated=[_as_repeated(case) for case in repeated],
        helped=helped,
        automate_next=[_as_repeated(case) for case in repeated if wants_automation(case.entry)],
        by_client=_shares(cases, lambda _, occurrence: occurrence.client),
        payoff=_payoff(everything, view, held, helped),
        lints=[] if view.projects else _lints(everything, view.since),
    )
    unanswered = sum(case.is_unanswered for case in cases)
    stats.findings.extend(islice(findings(stats, unanswered), _MOST_FINDINGS))
    return stats


def category_of(case: Case) -> str:
    """The entry's category in lower case, so that "Docker" and "docker" count as one."""
    return case.entry.category.strip().lower()


def _shares(cases: Sequence[Case], name_of: Callable[[Case, Occurrence], str]) -> list[Share]:
    """The counts under each name that `name_of` gives, the largest first and the unnamed last."""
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


def _weeks(cases: Sequence[Case], today: str) -> list[Week]:
    """Spans of seven days that end today, so that a Monday is not compared with a whole week."""
    occurrences = (occurrence for case in cases for occurrence in case.occurrences)
    counts = Counter((_weeks_ago(o.day, today), o.is_repeat) for o in occurrences)
    ends = ((ago, date.fromisoformat(today) - timedelta(weeks=ago)) for ago in range(WEEKS))
    return [
        Week(str(end - timedelta(days=6)), str(end), counts[ago, False], counts[ago, True])
        for ago, end in ends
    ][::-1]


def _shared_patterns(everything: Sequence[Case], view: View) -> list[Pattern]:
    """The mistakes, and the kinds of error, that more than one project has met."""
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
    """The active rules whose mistake happened again after agents were first shown them."""
    found = []
    for case in cases:
        repeats = sum(each.is_repeat and each.was_shown_before for each in case.occurrences)
        if repeats and (entry := case.entry).status == "active":
            found.append(Recurring(entry.id, entry.advice, case.counts.total(entry.id), repeats))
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
    """The days from a mistake's capture to `end`, or None if it was imported.

    An imported date tells a lesson's age, and not how fast it was learnt.
    """
    first = next(event for event in case.events if added_by(event) > 0)
    return max(days_between(first.time[:10], end), 0) if first.kind == "captured" and end else None


def _repeated_cases(cases: Sequence[Case]) -> list[Case]:
    """The mistakes that have happened again, the most frequent first."""
    return sorted(
        (case for case in cases if case.repeats),
        key=lambda case: (-case.times, -case.entry.xN, case.entry.rank, case.entry.id),
    )


def _held_back(cases: Sequence[Case]) -> list[Held]:
    found = []
    for case in cases:
        done = Counter(map(_what_kb_did, case.events))
        if done["pause"] or done["block"]:
            entry = case.entry
            targets = [guard.get("command") or guard.get("path") for guard in entry.guards]
            guarded = list(to_list(targets))
            found.append(Held(entry.id, entry.advice, guarded, done["pause"], done["block"]))
    return sorted(found, key=lambda held: (-held.paused - held.blocked, held.id))


def _helped(cases: Sequence[Case]) -> list[Helped]:
    found = []
    for case in cases:
        done = Counter(map(_what_kb_did, case.events))
        counts = done["worked"], done["recalled"], done["warn"]
        if any(counts) and not case.entry.is_withdrawn:
            found.append(Helped(case.entry.id, case.entry.name, *counts))
    return sorted(found, key=lambda one: (-one.worked, -one.recalled - one.warned, one.id))


def _payoff(
    everything: Sequence[Case], view: View, held: list[Held], helped: list[Helped]
) -> Payoff:
    """The totals of what kb did and spent."""
    in_histories = Payoff(
        calls_held=sum(each.paused + each.blocked for each in held),
        fixes_recalled=sum(each.recalled for each in helped),
        fixes_worked=sum(each.worked for each in helped),
    )
    if view.projects:
        return in_histories
    # A lint that has since been removed still counts, unless its lesson was wrong.
    ids = {case.entry.id for case in everything if not case.entry.is_withdrawn}
    stores = {id(case.counts): case.counts for case in everything}.values()

    def total(key: str) -> int:
        return sum(counts.total(key, view.since) for counts in stores)

    def found(level: str, outcome: str) -> int:
        return sum(
            counts.total(key, view.since)
            for counts in stores
            for key in counts.by_day
            if is_finding_key(key, level, outcome) and entry_of(key) in ids
        )

    sessions, characters = total(SESSIONS), total(CHARACTERS)
    return in_histories._replace(
        repeats_caught=found(ERROR, MENDED) + found(ERROR, LEFT),
        repeats_mended=found(ERROR, MENDED),
        questions_mended=found(QUESTION, MENDED),
        sessions=sessions,
        characters=characters,
        characters_per_session=round(characters / sessions) if sessions else None,
    )


def _lints(cases: Sequence[Case], since: str) -> list[LintRecord]:
    """The record of each lint that is in force, the busiest first."""
    records = (
        record_of(case.entry.id, lint, case.counts, since)
        for case in cases
        if case.entry.can_recur
        for lint in case.entry.lint
    )
    return sorted(records, key=lambda record: (-record.findings, record.id))


def _what_kb_did(event: Event) -> str:
    """What kb did in an event: "warn", "pause", "block", "recalled", or else the event's kind.

    A hook counts a sighting when it answers a failure with the known entry, so that is a recall.
    One with a `lint` is an error that was left in the code.
    """
    if event.kind == "fired":
        return str(event.details.get("action", "warn"))
    is_recall = event.kind == "seen" and event.details.get("auto") and "lint" not in event.details
    return "recalled" if is_recall else event.kind


def _as_repeated(case: Case) -> Repeated:
    entry = case.entry
    remedy = stopped_by(entry), command_to_automate(entry) if wants_automation(entry) else ""
    last = max(occurrence.day for occurrence in case.occurrences)
    return Repeated(entry.id, entry.name, case.times, entry.xN, last, entry.status, *remedy)


def _weeks_ago(day: str, today: str) -> int | None:
    """How many whole weeks ago a day was: 0 for the last seven days, and None for no day.

    Tomorrow is 0 too, since another clone's clock may be a day ahead. Any later day is None.
    """
    days = days_between(day, today) if day else None
    return None if days is None or days < -1 else max(days, 0) // 7


def _projects(cases: Sequence[Case], in_period: list[Share], today: str) -> list[Project]:
    """Each project's health, the worst first, with its counts taken from `in_period`."""
    members = defaultdict(list)
    for case in cases:
        for name in case.projects:
            members[name].append(case)
    busiest_first = [share.name for share in _shares(cases, lambda _, o: o.project) if share.name]
    shares = _in_order(busiest_first, in_period)
    projects = (_project(share, members[share.name], today) for share in shares)
    return sorted(projects, key=lambda project: _HEALTHS.index(project.health))


def _project(share: Share, cases: Sequence[Case], today: str) -> Project:
    occurrences = [o for case in cases for o in case.occurrences if o.project == share.name]
    weeks = Counter(_weeks_ago(occurrence.day, today) for occurrence in occurrences)
    recent = [o for o in occurrences if o.day and days_between(o.day, today) < RECENT_DAYS]
    return Project(*share, weeks[0], weeks[1], _fix_rate(cases), *_verdict(cases, recent))


def _fix_rate(cases: Sequence[Case]) -> float:
    return round(sum(case.is_fixed for case in cases) / len(cases), 2)


def _verdict(cases: Sequence[Case], recent: list[Occurrence]) -> tuple[str, str]:
    """A project's health, which is "poor", "watch" or "good", and the reason in words."""
    if regressions := sum(occurrence.is_regression for occurrence in recent):
        return "poor", f"{plural(regressions, 'regression')} in {RECENT_DAYS} days"
    unanswered = [case.entry for case in cases if case.is_unanswered]
    if serious := sum(entry.severity in ("critical", "high") for entry in unanswered):
        return "poor", f"{plural(serious, 'serious mistake')} with no rule or fix"
    if repeats := sum(occurrence.is_repeat for occurrence in recent):
        return "watch", f"{plural(repeats, 'repeat')} in {RECENT_DAYS} days"
    if len(cases) - len(unanswered) < _FEW_ANSWERED * len(cases):
        return "watch", f"under {_FEW_ANSWERED:.0%} have a rule or a fix"
    return "good", f"no repeats in {RECENT_DAYS} days"
