"""kb's own JSON Lines, as `kb export` writes them. Records pass through as they are."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from kb.exchange.document import Document
from kb.exchange.json_rows import Row, json_rows
from kb.exchange.result import Lesson, Skipped
from kb.model.fields import known_key
from kb.model.ids import digest


def read(documents: list[Document]) -> Iterator[Lesson | Skipped]:
    for document in documents:
        for row in json_rows(document):
            yield own_lesson(row.source, row.values) if isinstance(row, Row) else row


def own_lesson(source: str, record: dict[str, Any]) -> Lesson:
    given = {known_key(key): value for key, value in record.items()}
    names = [given.get(key) or "" for key in ("id", "title", "rule", "topic", "error")]
    return Lesson(record, source, "kb", digest(json.dumps(names)))
