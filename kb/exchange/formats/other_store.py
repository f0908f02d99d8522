"""Another kb store, taken whole: with its ids, histories, pending events and pointers."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

from kb.core.environment import Environment
from kb.core.project import is_store
from kb.exchange.result import Lesson, Reading, Skipped
from kb.model.fields import entry_to_record
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store, store_at


def store_named_by(path: Path, env: Environment) -> Store | None:
    """The store that this folder is, or holds the entries of. A project around one is not meant."""
    folder = path.resolve()
    folder = folder.parent if folder.name == "mistakes" else folder
    return store_at(str(folder), env) if is_store(str(folder)) else None


def read(store: Store) -> Reading:
    with closing(Catalog(store)) as catalog:
        catalog.refresh()
        lessons = [
            Lesson(entry_to_record(entry), store.file("mistakes", f"{entry.id}.md"), "kb", entry.id)
            for entry in (*catalog.entries(), *catalog.merged_entries())
        ]
        skipped = [Skipped(store.file(p.file), p.message) for p in catalog.problems()]
    return Reading(lessons, skipped, [])
