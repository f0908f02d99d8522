"""What KnowledgeBase answers, and its JSON. Programs unpack these tuples, so never add a field."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from kb.search.corpus import Hit


class Preflight(NamedTuple):
    hits: list[Hit]
    track_record: str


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


class Initialised(NamedTuple):
    name: str
    path: str
    kind: str
    created: bool
    workflows: list[str]
