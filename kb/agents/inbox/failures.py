"""A failure in the inbox, and the patterns that failures form."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from kb.diagnose.result import Diagnosis
from kb.identity import Project
from kb.model.entry import SEVERITIES
from kb.model.events import timestamp
from kb.text import one_line

DAY = 86400
RECENT_DAYS = 30


class Failure(NamedTuple):
    """One error in one agent session. Times are seconds since the epoch."""

    id: str
    status: str  # open, fixed, dismissed or captured
    session: str
    time: float
    last_time: float
    fixed_time: float  # 0 until the command passes
    project: str
    pattern: str  # the same for every failure of one error
    goal: str  # a goal for each command that has shown the error, with commas between
    attempts: int  # how often live hooks saw this error in this session
    entry: str  # the entry that it was captured as
    known: str  # the entry whose fix was shown when it failed
    steps: tuple[str, ...]  # the edits and commands between the failure and the pass
    tool: str
    command: str
    exit_code: int | None
    diagnosis: Diagnosis
    output: str

    @property
    def summary(self) -> str:
        if self.diagnosis.key_lines:
            return one_line(self.diagnosis.key_lines[0], 160)
        last_line = one_line(self.output.rstrip().rpartition("\n")[2], 100)
        return f"{one_line(self.command, 60) or self.tool} failed" + (
            last_line and f": {last_line}"
        )

    @property
    def severity(self) -> str:
        return self.diagnosis.severity or "medium"

    @property
    def rank(self) -> int:
        return SEVERITIES.index(self.severity)

    @property
    def fix(self) -> str:
        return "; ".join(self.steps)

    def as_dict(self) -> dict[str, Any]:
        times = ("time", "last_time", "fixed_time")
        return {
            **{key: value for key, value in self._asdict().items() if key != "goal"},
            **{key: as_timestamp(getattr(self, key)) for key in times},
            "summary": self.summary,
            "steps": list(self.steps),
            "fix": self.fix,
            "diagnosis": {k: v for k, v in self.diagnosis.as_dict().items() if k != "statements"},
        }


class Pattern(NamedTuple):
    """All the failures of one error, newest first."""

    failures: tuple[Failure, ...]

    @property
    def example(self) -> Failure:
        """The record most worth capturing: the latest that has a fix, else the latest."""
        return next((failure for failure in self.failures if failure.steps), self.failures[0])

    @property
    def fixed(self) -> int:
        return sum(bool(failure.fixed_time) for failure in self.failures)

    def as_dict(self) -> dict[str, Any]:
        return {
            "id": self.example.id,
            "summary": self.example.summary,
            "command": self.example.command,
            "fix": self.example.fix,
            "sessions": len(self.failures),
            "fixed": self.fixed,
            "projects": sorted({failure.project for failure in self.failures}),
            "last_time": as_timestamp(self.failures[0].last_time),
            "records": [failure.id for failure in self.failures],
        }


def patterns_in(failures: Iterable[Failure]) -> list[Pattern]:
    """The most frequent first, then the most recent."""
    groups: dict[str, list[Failure]] = {}
    for failure in sorted(failures, key=lambda failure: -failure.last_time):
        groups.setdefault(failure.pattern, []).append(failure)
    return [Pattern(tuple(group)) for group in sorted(groups.values(), key=len, reverse=True)]


def recent_in(project: Project, failures: Iterable[Failure], now: float) -> list[Failure]:
    """The commands that failed in a project, or were fixed there, in the last RECENT_DAYS."""
    return [
        failure
        for failure in failures
        if (failure.project == project.name or project.is_called(failure.project))
        and failure.command  # a missed edit is over once its session is
        and failure.status != "dismissed"
        and now - max(failure.last_time, failure.fixed_time) <= RECENT_DAYS * DAY
    ]


def as_timestamp(seconds: float) -> str:
    return timestamp(datetime.fromtimestamp(seconds, UTC)) if seconds else ""
