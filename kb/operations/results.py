"""What KnowledgeBase answers, and its JSON. Programs unpack these tuples, so never add a field."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.model.proposal import Proposal
    from kb.model.upkeep import Finding
    from kb.search.corpus import Hit
    from kb.store.places import Store


def as_json(value: Any) -> Any:
    """Any result, or collection of results, as plain JSON values."""
    if hasattr(value, "as_dict"):
        return value.as_dict()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list | tuple) else value


class Preflight(NamedTuple):
    hits: list[Hit]
    track_record: str

    def as_dict(self) -> dict[str, Any]:
        return {"hits": as_json(self.hits), "track_record": self.track_record}


class _CapturedFields(NamedTuple):
    id: str
    created: bool
    xN: int
    similar: list[str]
    regression: bool
    needs_review: bool
    store: str
    commit: str | None
    title: str  # the entry's, which for a recurrence may not be the one given


class Standing(NamedTuple):
    """How the advice that a capture gave stands beside what is stored."""

    rule: str = ""  # the entry's
    differing_rule: str = ""  # the one given, if the entry has kept another
    contradicts: tuple[str, ...] = ()  # the ids of entries that advise the opposite
    withdrawn: bool = False
    next: str = ""  # the command that makes the given advice stand, if it does not


class Captured(_CapturedFields):
    """These are not among the tuple's fields, because programs unpack those."""

    standing = Standing()
    key_lines: tuple[str, ...] = ()  # those of the given error that kb knows it by
    gives_a_rule = True  # an entry that has only its error's words does not
    guards: tuple[dict[str, Any], ...] = ()  # the entry's, each with its `action` and `effect`

    def __getattr__(self, name: str) -> Any:
        """The JSON has the standing's keys beside the others, and so has this."""
        if name not in Standing._fields:
            raise AttributeError(name)
        return getattr(self.standing, name)

    def as_dict(self) -> dict[str, Any]:
        lists = as_json({"key_lines": self.key_lines, "guards": self.guards})
        return {**self._asdict(), **as_json(self.standing), **lists}


class Updated(NamedTuple):
    """One entry after a change. `changed` is false when there was nothing to do."""

    id: str
    changed: bool
    status: str
    xN: int
    confidence: float
    importance: int
    regression: bool
    store: str
    commit: str | None

    @classmethod
    def of(
        cls, entry: Entry, store: Store, commit: str | None, changed: bool, regression: bool = False
    ) -> Updated:
        figures = (entry.status, entry.xN, entry.confidence, entry.importance)
        return cls(entry.id, changed, *figures, regression, store.name, commit)

    def as_dict(self) -> dict[str, Any]:
        return self._asdict()


class Changed(NamedTuple):
    """The entries that a command changed, or with `dry_run` would change. One commit a store."""

    ids: list[str]
    commits: list[str]
    dry_run: bool = False
    note: str = ""


class _GuardMatchFields(NamedTuple):
    id: str
    title: str
    rule: str
    severity: str
    xN: int
    status: str
    group: str
    guard: dict[str, Any]
    store: str


class GuardMatch(_GuardMatchFields):
    """`origin` is the other project that the guard is from. It is not one of the tuple's fields."""

    origin = ""

    @classmethod
    def of(cls, row: dict[str, Any]) -> GuardMatch:
        match = cls(*(row[key] for key in cls._fields))
        match.origin = row["origin"]
        return match

    def as_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "origin": self.origin}


class Sweep(NamedTuple):
    """What is wrong and, after `fix_safe`, what was mended (or in a dry run, would be)."""

    findings: list[Finding]
    archived: list[str]
    folded: list[str]
    joined: list[list[str]]  # [the id that went, the id that it was merged into]
    commits: list[str]


class LogRow(NamedTuple):
    commit: str
    time: str
    agent: str
    author: str
    action: str
    entries: list[str]
    subject: str
    store: str


class Initialised(NamedTuple):
    name: str
    path: str
    kind: str
    created: bool
    workflows: list[str]


class StoreRow(NamedTuple):
    name: str
    kind: str
    path: str
    remote: str
    group: str
    entries: int
    default: bool  # whether a capture made here goes to it


class Health(NamedTuple):
    store: str
    ok: bool
    message: str


class _ImportedFields(NamedTuple):
    imported: list[str]
    existing: list[str]  # already in the store, and left as they are
    skipped: list[dict[str, str]]  # each with its "source" and "reason"
    notes: list[dict[str, str]]  # imported, but not quite as written: "source" and "message"
    commits: list[str]
    dry_run: bool


class Imported(_ImportedFields):
    """`files` has how many "rules" and "drafts" each file gave. It is not a field of the tuple."""

    @cached_property
    def files(self) -> dict[str, dict[str, int]]:
        return {}

    def as_dict(self) -> dict[str, Any]:
        files = [{"file": file, **counts} for file, counts in self.files.items()]
        return {**self._asdict(), "files": files}


class Shortlist(NamedTuple):
    """What a prompt brings up. Each rule has id, handle, title, rule, store and origin."""

    in_full: list[dict[str, Any]]  # called for by a `when` phrase, or by a starter rule's gate
    lines: list[dict[str, Any]]  # rules that may apply, best first
    file_order: list[str]  # the ids of the rules with `files`, the best for the prompt first
    task: str  # what may be kept of the prompt for `note_outcome`, if it starts a task


class Accepted(NamedTuple):
    id: str
    created: bool
    xN: int
    proposal: Proposal

    def as_dict(self) -> dict[str, Any]:
        return self.proposal.as_dict() | {"id": self.id, "created": self.created, "xN": self.xN}


class Learnt(NamedTuple):
    accepted: list[Accepted]
    rejected: list[dict[str, str]]  # each with its "answer" and "reason"
    commits: list[str]
    dry_run: bool
