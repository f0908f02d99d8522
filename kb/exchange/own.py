"""kb's own JSON Lines, as `kb export` writes them. Records pass through as they are."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from kb.core.environment import Environment
from kb.core.project import is_store
from kb.exchange.document import Document, Lesson, Note, Reading, Row, Skipped, json_rows
from kb.exchange.record import READ_AS_ACTIVE, files_key, is_resolved
from kb.model.fields import entry_to_record, known_key
from kb.model.ids import digest
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store, store_at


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


# Another kb store, taken whole: with its ids, histories, pending events and pointers.


def store_named_by(path: Path, env: Environment) -> Store | None:
    """The store that this folder is, or holds the entries of. A project around one is not meant."""
    folder = path.resolve()
    folder = folder.parent if folder.name == "mistakes" else folder
    return store_at(str(folder), env) if is_store(str(folder)) else None


def read_other_store(store: Store) -> Reading:
    with closing(Catalog(store)) as catalog:
        catalog.refresh()
        lessons = [
            Lesson(entry_to_record(entry), store.file("mistakes", f"{entry.id}.md"), "kb", entry.id)
            for entry in (*catalog.entries(), *catalog.merged_entries())
        ]
        skipped = [Skipped(store.file(p.file), p.message) for p in catalog.problems()]
    return Reading(lessons, skipped, [])
