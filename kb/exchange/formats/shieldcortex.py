"""ShieldCortex's mistakes.json: one array, whose ids can repeat."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from kb.core.errors import InvalidData
from kb.exchange.document import Document
from kb.exchange.json_rows import Row, foreign_rows
from kb.exchange.record import Record, take
from kb.exchange.result import Skipped
from kb.model.values import to_count


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    for row in foreign_rows(documents):
        yield _record(row) if isinstance(row, Row) else row


def _record(row: Row) -> Record:
    rest = row.values
    fields = take(rest, title="what", cause="why", rule="rule", what="task_context", tags="tags")
    fields |= take(rest, severity="severity", category="category", status="status")
    fields |= take(rest, author="agent", first_seen="timestamp", xN="recurrences")
    with suppress(InvalidData):  # a count that cannot be read is reported with the others
        fields["xN"] = to_count(fields.get("xN", 0)) + 1
    return Record(row.source, fields, rest)
