"""Read entries from a store's files, in their true state."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from kb.errors import InvalidData
from kb.model.entry import Entry
from kb.model.events import Event
from kb.model.joining import join
from kb.model.lifecycle import apply, settle
from kb.model.record import without_secrets
from kb.model.settings import Settings, settings_from
from kb.model.values import decode
from kb.store import yaml_io
from kb.store.entry_file import parse_entry
from kb.store.event_files import event_names, read_event
from kb.store.files import read_store_file, refuse_links
from kb.store.places import SETTINGS_FILE, Store
from kb.store.problem import Problem


class Loaded(NamedTuple):
    text: str  # the file
    folded: Entry  # what the file says
    pending: tuple[Event, ...]  # under events/, and not yet in the file's History
    queued: tuple[Event, ...]
    problems: tuple[Problem, ...]  # events that could not be read

    @property
    def entry(self) -> Entry:
        return without_secrets(apply(self.folded, (*self.pending, *self.queued)))


class Loader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._state_dir = store.state_dir

    def load(self, id_: str) -> Loaded:
        """Raises InvalidData or OSError if the entry cannot be read."""
        path = self._store.file("mistakes", f"{id_}.md")
        if not os.path.lexists(path):
            path = os.path.join(
                self._state_dir, "mistakes", f"{id_}.md"
            )  # kept from a detached HEAD
        text = decode(read_store_file(path))
        folded = settle(parse_entry(id_, text))
        problems: list[Problem] = []
        pending = _events(self._store.path, folded, problems)
        queued = _events(self._state_dir, folded, problems)
        return Loaded(text, folded, pending, queued, tuple(problems))


def _events(root: str, entry: Entry, problems: list[Problem]) -> tuple[Event, ...]:
    folder, events = os.path.join(root, "events"), []
    folded = {f"{entry.id}/{event.id}.json" for event in entry.history}
    for name in event_names(folder, entry.id):
        try:
            if name not in folded:
                events.append(read_event(os.path.join(folder, name)))
        except FileNotFoundError:  # a writer has just taken it off the queue
            continue
        except (InvalidData, OSError) as error:
            problems.append(Problem.of(f"events/{name}", error))
    return tuple(events)


def joined(survivor: Entry, merged: Iterable[Entry]) -> Entry:
    """An entry together with those that point to it."""
    for other in sorted(merged, key=lambda entry: entry.id):
        survivor = join(survivor, other)
    return survivor._replace(merged_into="") if survivor.merged_into else survivor


def load_settings(store: Store) -> Settings:
    for folder in ("mistakes", "events", "usage"):
        refuse_links(store.path, folder)
    text = decode(read_store_file(store.file(SETTINGS_FILE)))
    try:
        return settings_from(yaml_io.load_mapping(text))
    except InvalidData as error:
        if error.key:
            error.line = yaml_io.key_lines(text).get(error.key, -1) + 1
        raise
