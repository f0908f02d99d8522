"""What KnowledgeBase answers. `as_dict` gives the JSON that the commands print."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from kb.model.entry import Entry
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


class Located(NamedTuple):
    entry: Entry
    store: Store

    @property
    def path(self) -> str:
        return self.store.file("mistakes", f"{self.entry.id}.md")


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
    """`standing` is not one of the tuple's fields, because programs unpack those."""

    standing = Standing()

    def as_dict(self) -> dict[str, Any]:
        return {**self._asdict(), **as_json(self.standing)}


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
