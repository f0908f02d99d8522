"""What kb knows about one mistake."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from kb.model.events import DEFAULT_CONFIDENCE, DEFAULT_IMPORTANCE, Event

SEVERITIES = ("critical", "high", "medium", "low")
STATUSES = ("active", "fixed", "graduated", "archived")
OUTCOMES = ("success", "failure", "partial")
VISIBILITIES = ("team", "public", "private")
SERVICE_KINDS = ("service", "system")


class DeadEnd(NamedTuple):
    """An approach that was tried and did not work."""

    tried: str
    result: str = ""

    def __str__(self) -> str:
        return f"{self.tried} ({self.result})" if self.result else self.tried


class Entry(NamedTuple):
    """One mistake. Field names are the keys of the file format and of `kb show --json`."""

    id: str = ""
    title: str = ""
    rule: str = ""
    severity: str = "medium"
    category: str = ""
    tags: tuple[str, ...] = ()
    topic: str = ""
    when: tuple[str, ...] = ()
    outcome: str = ""
    project: str = ""
    author: str = ""
    tech: str = ""
    domain: str = ""
    service: str = ""
    service_kind: str = ""
    files: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    group: str = ""
    visibility: str = "team"
    guards: tuple[dict[str, Any], ...] = ()
    failed_approaches: tuple[DeadEnd, ...] = ()
    distinct_from: tuple[str, ...] = ()
    needs_review: bool = False
    merged_into: str = ""
    status: str = "active"
    archive_reason: str = ""
    xN: int = 1
    confidence: float = DEFAULT_CONFIDENCE
    importance: int = DEFAULT_IMPORTANCE
    first_seen: str = ""  # YYYY-MM-DD, or empty when unknown
    last_seen: str = ""
    what: str = ""
    cause: str = ""
    fix: str = ""
    alternatives: tuple[str, ...] = ()
    prevention: str = ""
    error: str = ""
    other_versions: tuple[str, ...] = ()  # wordings that lost a merge, each as "key: text"
    history: tuple[Event, ...] = ()
    sections: Mapping[str, str] = {}  # unknown sections, by heading
    extra: Mapping[str, Any] = {}  # unknown front matter keys

    @property
    def name(self) -> str:
        """What to call the mistake: an entry may have only a title or only a rule."""
        return self.title or self.rule

    @property
    def advice(self) -> str:
        """The line to show before a task."""
        return self.rule or self.title

    @property
    def rank(self) -> int:
        """0 for critical to 3 for low."""
        return SEVERITIES.index(self.severity)

    def is_shown_to(self, groups: tuple[str, ...]) -> bool:
        """Whether the entry may appear unasked for a user who lists these groups."""
        return self.visibility != "private" and (not self.group or self.group in groups)
