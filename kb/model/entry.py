"""What kb knows about one mistake."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from kb.model.events import DEFAULT_CONFIDENCE, DEFAULT_IMPORTANCE, Event

SEVERITIES = ("critical", "high", "medium", "low")
STATUSES = ("active", "fixed", "graduated", "archived")
OUTCOMES = ("success", "failure", "partial")
VISIBILITIES = ("team", "public", "private")
SERVICE_KINDS = ("service", "system")
NOT_WITHDRAWN = "not withdrawn: "  # starts a reason that would otherwise read as a withdrawal
# "wrong", "bad advice" and "the fix was incorrect", but not "fixed the wrong port" or "not wrong".
_WRONG = r"(?:wrong|incorrect|withdrawn|retracted|undone|mistaken|misleading|harmful)"
_WITHDRAWING = (
    r"(?:^|[,;:.(] ?|\b(?:is|was|are|were|be|as|proved|out|it.?s) )"
    rf"(?:(?:\w+ly|just|plain) )?{_WRONG}\b"
    rf"|\b(?:{_WRONG}|bad) (?:advice|fix|rule)\b|\b(?:advice|fix|rule|entry) {_WRONG}\b"
    r"|\b(?:never|not) work(?:ed)?$|(?:does|did)n.t work$"
)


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
    # With `files` and `commands`, these are its scope. They come last, to keep the others' places.
    applies: str = ""
    example_tasks: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    standing: bool = False
    project_only: bool = False
    prevented_by: tuple[str, ...] = ()  # each a PATH or PATH::NAME; see prevention.py
    draft: bool = False  # its rule is quoted prose, which nobody has made into a rule yet
    source: str = ""  # where it was imported from, as PATH:LINE
    lint: tuple[dict[str, Any], ...] = ()  # see core/lints.py
    proved_lints: tuple[str, ...] = ()  # the `key_of` each lint that has passed its proof

    @property
    def name(self) -> str:
        """What to call the mistake: an entry may have only a title or only a rule."""
        return self.title or self.rule

    @property
    def advice(self) -> str:
        """The line to show before a task."""
        return self.rule or self.title

    @property
    def is_by_name_only(self) -> bool:
        """Whether it is private: left out of preflight, guards, the brief and loose recall."""
        return self.visibility == "private"

    @property
    def gives_a_rule(self) -> bool:
        """False if its only advice is a quotation of its error. It is then only for recall."""
        if self.when or self.has_scope or self.standing or not self.error:
            return True
        advice = " ".join(self.advice.split())
        lines = (" ".join(line.split()) for line in self.error.splitlines())
        return not any(line and _quotes(advice, line) for line in lines)

    @property
    def has_scope(self) -> bool:
        """Whether someone has said where it applies.

        `commands` alone does not count, since it may only record the command that failed.
        """
        return bool(self.applies or self.example_tasks or self.files or self.code)

    @property
    def is_imported(self) -> bool:
        return "imported" in self.extra

    @property
    def can_recur(self) -> bool:
        """Whether the mistake still matters: it is not archived, or only because it was fixed."""
        return self.status != "archived" or self.archive_reason.lower().startswith("fixed")

    @property
    def is_withdrawn(self) -> bool:
        """Whether its advice was taken back, so that nothing may serve it."""
        return self.status == "archived" and is_withdrawal(self.archive_reason)

    @property
    def withdrawn(self) -> bool:
        """`is_withdrawn`, under its name in the JSON of `kb search`."""
        return self.is_withdrawn

    @property
    def rank(self) -> int:
        """0 for critical to 3 for low."""
        return SEVERITIES.index(self.severity)


def _quotes(title: str, line: str) -> bool:
    """Whether a title is only this line of an error, perhaps cut short or after "X failed: "."""
    forms = (title, title.partition(" failed: ")[2])
    return any(t == line or (t.endswith("…") and line.startswith(t[:-1])) for t in forms)


def is_withdrawal(reason: str) -> bool:
    """Whether a stored reason for archiving says that the advice is wrong.

    kb writes "wrong: …". kb 0.1.0 also took other wordings for it, and stores still hold those.
    """
    reason = reason.lower().strip(" .!")
    return not reason.startswith(("fixed", NOT_WITHDRAWN)) and bool(re.search(_WITHDRAWING, reason))
