"""A store's usage, added up once and kept beside its catalog."""

from __future__ import annotations

import json
from contextlib import suppress

from kb.error_log import swallowing
from kb.errors import InvalidData
from kb.files import list_folder
from kb.model.events import latest_plausible
from kb.model.usage import Outcome, Shown, Usage
from kb.store.catalog.database import Database
from kb.store.format import usage as usage_files
from kb.store.places import Store


def load_usage(store: Store, database: Database, *, showings: bool = True) -> Usage:
    """The committed batches and this clone's queue. Task outcomes alone are much quicker."""
    usage = Usage()
    last_day = latest_plausible(store.env.now())[:10]  # a later one came from a wrong clock
    batches = (name for name in list_folder(store.file("usage")) if name.endswith(".json"))
    if names := {name for name in batches if not last_day < name[:10] < "9999"}:
        cached = dict(database.query("SELECT key, value FROM usage"))
        counted = set(json.loads(cached.get("batches", "[]")))
        # After a switch to an older branch, batches that were counted are gone.
        if counted and counted <= names:
            usage.clones = set(map(usage_files.clone_of_batch, counted))
            usage.outcomes = [Outcome(*outcome) for outcome in json.loads(cached["outcomes"])]
            if showings or counted != names:
                usage.shown = {id_: Shown(*row) for id_, row in json.loads(cached["shown"]).items()}
        if counted != names:
            _add_batches(usage, names - counted if counted <= names else names, store)
            parts = {"batches": sorted(names), "outcomes": usage.outcomes, "shown": usage.shown}
            rows = [(key, json.dumps(value)) for key, value in parts.items()]
            database.write(lambda: database.insert("usage", rows))
    with swallowing(store.env, "read queued usage", OSError):
        queued = usage_files.queued_usage(store, containing=b"" if showings else b'"task"')
        usage.add((r for r in queued if r["day"] <= last_day), usage_files.known_clone_id(store))
    return usage


def _add_batches(usage: Usage, names: set[str], store: Store) -> None:
    for name in sorted(names):
        with suppress(InvalidData, OSError):  # `kb check` names a broken batch
            usage.add(usage_files.read_batch(store, name), usage_files.clone_of_batch(name))
