"""Read entries from a store's files, in their true state."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from kb.core.errors import InvalidData
from kb.core.files import list_folder, read_entry_text, read_store_file, refuse_links
from kb.core.project import SETTINGS_FILE
from kb.core.text import decode
from kb.model.entry import Entry
from kb.model.events import Event
from kb.model.fields import without_secrets
from kb.model.lifecycle import apply, settle
from kb.model.pointers import with_pointer
from kb.model.sealing import Sealed, expanded, lacks_files, summarised
from kb.model.settings import Settings, settings_from
from kb.store.format import kept_copies, yaml_io
from kb.store.format.entry import parse_entry
from kb.store.format.events import event_name, event_names, read_event, sealed_events
from kb.store.places import Store
from kb.store.problem import Problem


class Loaded(NamedTuple):
    text: str = ""  # the file
    folded: Entry = Entry()  # what the file says
    sealed: Sealed = Sealed()
    pending: tuple[Event, ...] = ()  # under events/, and not yet in the file's History
    queued: tuple[Event, ...] = ()
    pending_files: tuple[str, ...] = ()  # the names of all that were readable, folded or not
    queued_files: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()  # events that could not be read

    @property
    def entry(self) -> Entry:
        entry = apply(self.folded, (*self.pending, *self.queued))
        return without_secrets(summarised(entry, self.sealed))


class Loader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._queue_dir = store.queue_dir
        self._files = store.file("mistakes", "")
        self._event_folders = [store.file("events"), os.path.join(store.queue_dir, "events")]
        self._kept = set(kept_copies.kept_ids(store))

    def load(self, id_: str) -> Loaded:
        """Raises InvalidData or OSError if the entry cannot be read."""
        text = self._text(id_)
        sealed = sealed_events(self._store, id_)
        folded = summarised(settle(parse_entry(id_, text)), sealed)
        problems: list[Problem] = []
        if lacks_files(folded, sealed):
            message = "Files of sealed events are missing. Restore them from git."
            problems.append(Problem(f"history/{id_}", 0, message, "history"))
        pending, pending_files = _events(self._store.path, folded, sealed, problems)
        queued, queued_files = _events(self._queue_dir, folded, sealed, problems)
        return Loaded(
            text, folded, sealed, pending, queued, pending_files, queued_files, tuple(problems)
        )

    def source(self, id_: str) -> str:
        """The unparsed text of an entry and of its newer events, as far as it can be read."""
        parts = []
        with suppress(InvalidData, OSError):
            parts.append(self._text(id_))
            for folder in self._event_folders if id_ in self._with_events else ():
                names = event_names(folder, id_)
                parts += [read_entry_text(os.path.join(folder, name)) for name in names]
        return "\n".join(parts)

    @cached_property
    def _with_events(self) -> set[str]:
        return {id_ for folder in self._event_folders for id_ in list_folder(folder)}

    def _text(self, id_: str) -> str:
        if id_ in self._kept:
            return kept_copies.text_with_kept_changes(self._store, id_)
        return read_entry_text(f"{self._files}{id_}.md")


def _events(
    root: str, entry: Entry, sealed: Sealed, problems: list[Problem]
) -> tuple[tuple[Event, ...], tuple[str, ...]]:
    """The events under a root that the entry lacks, and the names of all the readable files."""
    folder, events, names = os.path.join(root, "events"), [], []
    folded = {event_name(entry.id, event) for event in entry.history}
    for name in event_names(folder, entry.id):
        try:
            if name not in folded:
                events.append(read_event(os.path.join(folder, name)))
            names.append(name)
        except FileNotFoundError:  # a writer has just taken it off the queue
            continue
        except (InvalidData, OSError) as error:
            problems.append(Problem.of(f"events/{name}", error))
    return tuple(event for event in events if not sealed.holds(event)), tuple(names)


def with_pointers(survivor: Loaded, merged: Iterable[Loaded]) -> Entry:
    """An entry together with those that point to it."""
    entry = survivor.entry
    for other in sorted(merged, key=lambda loaded: loaded.folded.id):
        whole = expanded(other.entry, other.sealed)
        unsealed = tuple(event for event in whole.history if not survivor.sealed.holds(event))
        entry = summarised(with_pointer(entry, whole._replace(history=unsealed)), survivor.sealed)
    return entry._replace(merged_into="") if entry.merged_into else entry


def load_settings(store: Store) -> Settings:
    for folder in ("mistakes", "events", "history", "usage"):
        refuse_links(store.path, folder)
    text = decode(read_store_file(store.file(SETTINGS_FILE)))
    try:
        return settings_from(yaml_io.load_mapping(text))
    except InvalidData as error:
        if error.key:
            error.line = yaml_io.key_lines(text).get(error.key, -1) + 1
        raise
