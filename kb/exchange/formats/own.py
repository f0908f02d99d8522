"""kb's own JSON Lines, as `kb export` writes them. Records pass through as they are."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from kb.exchange.document import Document
from kb.exchange.json_rows import Row, json_rows
from kb.exchange.record import READ_AS_ACTIVE, files_key, is_resolved
from kb.exchange.result import Lesson, Note, Skipped
from kb.model.fields import known_key
from kb.model.ids import digest


def read(documents: list[Document]) -> Iterator[Lesson | Skipped | Note]:
    for document in documents:
        for row in json_rows(document):
            yield from _lesson(row) if isinstance(row, Row) else [row]


def _lesson(row: Row) -> Iterator[Lesson | Note]:
    """A record that kb did not write may use other tools' words."""
    record = dict(row.values)
    if "history" not in record:
        if "files" not in map(known_key, record) and (name := files_key(record)):
            record["files"] = record.pop(name)
        if is_resolved(record.get("status")):
            record["status"] = "active"
            yield Note(row.source, READ_AS_ACTIVE)
    yield own_lesson(row.source, record)


def own_lesson(source: str, record: dict[str, Any]) -> Lesson:
    given = {known_key(key): value for key, value in record.items()}
    names = [given.get(key) or "" for key in ("id", "title", "rule", "topic", "error")]
    return Lesson(record, source, "kb", digest(json.dumps(names)))
