"""The figures of `kb stats`. Field names are the keys of its JSON; docs/insight.md defines them."""

from __future__ import annotations

from typing import NamedTuple

from kb.core.text import plural


class Share(NamedTuple):
    name: str  # empty for the mistakes that have none
    mistakes: int
    occurrences: int


class Week(NamedTuple):
    start: str
    end: str
    new: int
    repeats: int

    @property
    def occurrences(self) -> int:
        return self.new + self.repeats


class Project(NamedTuple):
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
    id: str
    rule: str
    times_shown: int
    repeats: int  # since it was first shown


class Regression(NamedTuple):
    id: str
    title: str
    times: int
    last: str


class Graduation(NamedTuple):
    category: str
    mistakes: int
    graduated: int
    median_days: float | None  # None when no graduation in the category has both of its dates


class Held(NamedTuple):
    id: str
    rule: str
    guarded: list[str]  # the commands and paths in the entry's guards
    paused: int
    blocked: int


class Helped(NamedTuple):
    id: str
    title: str
    worked: int  # times that its fix was reported to work
    recalled: int  # failures that a hook answered with it
    warned: int  # calls at which its guards warned

    @property
    def summary(self) -> str:
        counts = {"fix worked": self.worked, "recalled": self.recalled, "warned": self.warned}
        return ", ".join(f"{deed} {plural(n, 'time')}" for deed, n in counts.items() if n)


class Repeated(NamedTuple):
    id: str
    title: str
    times: int  # in the period and the project that were asked about
    in_all: int
    last: str
    status: str
    stopped_by: str  # prevention, guard or nothing

    @property
    def beyond(self) -> str:
        """How often it has happened in all, if that is more."""
        return f"{self.in_all} in all" if self.in_all > self.times else ""

    @property
    def state(self) -> str:
        """In a word, why it may need no more attention."""
        stopped = {"prevention": "prevented", "guard": "guarded"}.get(self.stopped_by, "")
        return stopped if self.status == "active" else self.status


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

    @property
    def extent(self) -> str:
        """Words to follow a count, such as " in shop since 2026-06-01"."""
        return (self.project and f" in {self.project}") + (self.since and f" since {self.since}")
