"""What recall answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from kb.diagnose.result import Diagnosis
    from kb.model.entry import DeadEnd

EXACT, SIMILAR, PATTERN = MATCH_LEVELS = ("exact", "similar", "pattern")


class RecallHit(NamedTuple):
    """An entry that may explain the error. Its first fields are those of a preflight hit."""

    id: str
    title: str
    rule: str
    severity: str
    xN: int
    confidence: float
    score: float  # orders hits within one match level
    why: str
    store: str
    match: str  # exact, similar or pattern
    status: str
    cause: str
    fix: str
    fix_date: str
    author: str  # of the fix
    alternatives: list[str]
    failed_approaches: list[DeadEnd]
    same: list[str]
    different: list[str]
    transferability: str  # high, medium, low or none
    action: str  # apply, adapt or investigate
    freshness: float
    regression: bool
    needs_review: bool

    def as_dict(self) -> dict[str, Any]:
        dead_ends = [dead_end._asdict() for dead_end in self.failed_approaches]
        return self._asdict() | {"failed_approaches": dead_ends}


class Recall(NamedTuple):
    diagnosis: Diagnosis
    hits: list[RecallHit]
    next: str  # the command that records how it went

    def as_dict(self) -> dict[str, Any]:
        diagnosis = self.diagnosis.as_dict()
        del diagnosis["statements"]  # the matcher's working form, which may change
        hits = [hit.as_dict() for hit in self.hits]
        return {"diagnosis": diagnosis, "hits": hits, "next": self.next}
