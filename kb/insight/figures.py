"""The types of the figures of `kb stats`, and the sentences that sum them up.

The names of the fields are the keys of its JSON, which docs/reference/insight.md defines.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kb.core.text import one_line, plural
from kb.lint.record import LintRecord


class Share(NamedTuple):
    """How many mistakes and occurrences fall to one category, project, agent or the like."""

    name: str  # empty for the mistakes that have none
    mistakes: int
    occurrences: int


class Week(NamedTuple):
    """Seven days, with the mistakes that were new in them and those that were repeated."""

    start: str
    end: str
    new: int
    repeats: int

    @property
    def occurrences(self) -> int:
        return self.new + self.repeats


class Project(NamedTuple):
    """One project's counts, and a verdict on how it is doing."""

    name: str
    mistakes: int
    occurrences: int
    this_week: int
    last_week: int
    fix_rate: float
    health: str  # good, watch or poor
    reason: str


class Pattern(NamedTuple):
    """One mistake, or one kind of error, that several projects have met."""

    name: str
    projects: list[str]
    occurrences: int
    ids: list[str]


class Recurring(NamedTuple):
    """A rule that agents were shown, and whose mistake happened again all the same."""

    id: str
    rule: str
    times_shown: int
    repeats: int  # since it was first shown


class Regression(NamedTuple):
    """A mistake that came back after it was fixed or retired."""

    id: str
    title: str
    times: int
    last: str


class Graduation(NamedTuple):
    """How many mistakes of a category have graduated, and how long that took."""

    category: str
    mistakes: int
    graduated: int
    median_days: float | None  # None when no graduation in the category has both of its dates


class Held(NamedTuple):
    """An entry whose guards have paused or blocked calls."""

    id: str
    rule: str
    guarded: list[str]  # the commands and paths in the entry's guards
    paused: int
    blocked: int


class Helped(NamedTuple):
    """An entry that has been of use, and how often in each way."""

    id: str
    title: str
    worked: int  # times that its fix was reported to work
    recalled: int  # failures that a hook answered with it
    warned: int  # calls at which its guards warned

    @property
    def summary(self) -> str:
        """The counts in words, such as "fix worked 2 times, warned 1 time", without zeros."""
        counts = {"fix worked": self.worked, "recalled": self.recalled, "warned": self.warned}
        return ", ".join(f"{deed} {plural(n, 'time')}" for deed, n in counts.items() if n)


class Repeated(NamedTuple):
    """A mistake that has happened more than once."""

    id: str
    title: str
    times: int  # in the period and the project that were asked about
    in_all: int
    last: str
    status: str
    stopped_by: str  # prevention, lint, guard or nothing
    command: str = ""  # adds a guard or a lint, if the mistake should be automated next

    @property
    def beyond(self) -> str:
        """Words such as "9 in all", if it has also happened outside the period or project."""
        return f"{self.in_all} in all" if self.in_all > self.times else ""

    @property
    def state(self) -> str:
        """A word for why it may need no more attention, such as "guarded" or "fixed"; or none."""
        words = {"prevention": "prevented", "lint": "prevented", "guard": "guarded"}
        return words.get(self.stopped_by, "") if self.status == "active" else self.status


class Payoff(NamedTuple):
    """What kb did for agents, and how much of their context it took.

    The figures that come from usage are None for one project, since usage names none.
    """

    calls_held: int  # that a guard paused or blocked
    fixes_recalled: int  # failures that a hook answered with a known fix
    fixes_worked: int
    repeats_caught: int | None = None  # errors that lints found, less those silenced as false
    repeats_mended: int | None = None  # of those caught
    questions_mended: int | None = None  # lint questions after which the code changed
    sessions: int | None = None  # in which a hook said anything
    characters: int | None = None
    characters_per_session: int | None = None

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """Each main figure's name, its value, and what exactly was counted."""
        caught = spent = "not counted by project"
        if self.sessions is not None:
            questions = plural(self.questions_mended or 0, "question")
            mended = f"{self.repeats_mended:,} of them mended"
            caught = (
                f"errors that lints found in sessions, {mended}; {questions} also led to a change"
            )
            spent = f"said by hooks, on average over {plural(self.sessions, 'session')}"
        recalled = plural(self.fixes_recalled, "failure")
        worked = f"as reported or observed; hooks gave a known fix at {recalled}"
        figures = (
            ("Calls held", self.calls_held, "paused or blocked, once a session for each rule"),
            ("Repeats caught", self.repeats_caught, caught),
            ("Fixes that worked", self.fixes_worked, worked),
            ("Characters a session", self.characters_per_session, spent),
        )
        return [(name, "-" if n is None else f"{n:,}", what) for name, n, what in figures]


class Stats(NamedTuple):
    """All the figures of `kb stats` and of the report."""

    today: str
    mistakes: int
    occurrences: int
    fix_rate: float | None
    this_week: int
    last_week: int
    weeks: list[Week]
    by_status: list[Share]
    by_severity: list[Share]
    by_category: list[Share]
    by_technology: list[Share]
    by_project: list[Share]
    by_agent: list[Share]
    projects: list[Project]
    shared_patterns: list[Pattern]
    recurring: list[Recurring]
    regressions: list[Regression]
    graduation: list[Graduation]
    held_back: list[Held]
    findings: list[str]
    since: str  # with `project`, what the figures are narrowed to
    project: str
    repeats: int
    most_repeated: list[Repeated]
    helped: list[Helped]
    automate_next: list[Repeated]
    by_client: list[Share]
    payoff: Payoff
    lints: list[LintRecord]

    @property
    def extent(self) -> str:
        """Words to follow a count, such as " in shop since 2026-06-01"."""
        return (self.project and f" in {self.project}") + (self.since and f" since {self.since}")


def findings(stats: Stats, unanswered: int) -> Iterator[str]:
    """Sentences on what the figures mean, the most pressing first.

    `unanswered` is the number of active mistakes that have neither a rule nor a fix.
    """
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
            f" {plural(rule.repeats, 'time')}. A clearer rule, a lint or a guard may stop it."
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
    if held := stats.payoff.calls_held:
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
