"""One rule in an answer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from kb.model.entry import Entry


class Hit(NamedTuple):
    id: str
    title: str
    rule: str
    severity: str
    xN: int
    confidence: float
    score: float
    why: str  # the words that matched, or another reason
    store: str

    @classmethod
    def of(cls, entry: Entry, store_name: str, score: float, why: str) -> Hit:
        return cls(
            id=entry.id,
            title=entry.name,
            rule=entry.advice,
            severity=entry.severity,
            xN=entry.xN,
            confidence=entry.confidence,
            score=round(score, 3),
            why=why,
            store=store_name,
        )

    def as_dict(self) -> dict[str, Any]:
        return self._asdict()
