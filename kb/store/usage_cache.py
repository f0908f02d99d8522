"""The fleet's usage, added up once: batches never change, so only new ones are read."""

from __future__ import annotations

import json
from contextlib import suppress

from kb.errors import InvalidData
from kb.model.usage import Outcome, Shown, Usage
from kb.store import usage_files
from kb.store.database import Database
from kb.store.files import list_folder
from kb.store.places import Store


def load_usage(store: Store, database: Database) -> Usage:
    """The committed batches and this clone's queue."""
    usage = Usage()
    if names := {name for name in list_folder(store.file("usage")) if name.endswith(".json")}:
        _add_batches(usage, names, store, database)
    with suppress(OSError):
        usage.add(usage_files.queued_usage(store), usage_files.known_clone_id(store))
    return usage


def _add_batches(usage: Usage, names: set[str], store: Store, database: Database) -> None:
    rows = database.query("SELECT value FROM meta WHERE key = 'usage'")
    counted, shown, outcomes = json.loads(rows[0][0]) if rows else ([], {}, [])
    if names.issuperset(counted):  # not so after a switch to an older branch
        usage.shown = {id_: Shown(*figures) for id_, figures in shown.items()}
        usage.outcomes = [Outcome(*outcome) for outcome in outcomes]
        usage.clones = set(map(usage_files.clone_of_batch, counted))
    else:
        counted = []
    if new := sorted(names.difference(counted)):
        for name in new:
            with suppress(InvalidData, OSError):  # `kb check` names a broken batch
                usage.add(usage_files.read_batch(store, name), usage_files.clone_of_batch(name))
        summary = json.dumps([sorted(names), usage.shown, usage.outcomes])
        database.write(lambda: database.insert("meta", [("usage", summary)]))
