"""Load a store's entries, with all that has not reached their files yet.

That is their newer events, and any "kept copy": a changed file that waits in local state, outside
the work tree. kb keeps a copy when it writes on a detached HEAD, during a merge or the like, or
unasked among a project's code, and when git has wiped a change before its commit. Readers see the
copies at once. The next write that somebody asks for on a branch brings them into the store.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from kb.core.errors import InvalidData
from kb.core.files import (
    list_folder,
    read_entry_text,
    read_store_file,
    refuse_links,
    remove_with_folder,
    write_files,
)
from kb.core.project import SETTINGS_FILE
from kb.core.text import decode
from kb.model.entry import Entry
from kb.model.events import Event
from kb.model.fields import without_secrets
from kb.model.lifecycle import apply, settle
from kb.model.pointers import with_pointer
from kb.model.sealing import Sealed, expanded, summarised
from kb.model.settings import Settings, settings_from
from kb.model.values import Problem
from kb.store.format import yaml_io
from kb.store.format.entry import parse_entry, reconcile_texts
from kb.store.format.events import (
    event_name,
    event_names,
    missing_seals,
    parse_event,
    sealed_events,
)
from kb.store.places import Store

_OTHER_FILES = "files"  # the folder for what is neither an entry nor an event


# Loading entries and settings


class Loaded(NamedTuple):
    """All that a store holds about one entry: its file, and its events outside that file."""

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
        """The entry as readers should see it: with every event applied, and no secrets."""
        entry = apply(self.folded, (*self.pending, *self.queued))
        return without_secrets(summarised(entry, self.sealed))


class Loader:
    """Reads one store's entries from their files, or from the copies that wait for a commit."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._event_folders = [store.file("events"), os.path.join(store.queue_dir, "events")]
        self._kept = set(kept_ids(store))

    def load(self, id_: str) -> Loaded:
        """An entry's file and events. Raises InvalidData or OSError if the file cannot be read."""
        text = self._text(id_)
        sealed = sealed_events(self._store, id_)
        folded = summarised(settle(parse_entry(id_, text)), sealed)
        problems = missing_seals(folded, sealed)
        pending, pending_files = _events(self._store.path, folded, sealed, problems)
        queued, queued_files = _events(self._store.queue_dir, folded, sealed, problems)
        return Loaded(
            text, folded, sealed, pending, queued, pending_files, queued_files, tuple(problems)
        )

    def source(self, id_: str) -> str:
        """The unparsed text of an entry and of its newer events, as far as it can be read."""
        parts = []
        with suppress(InvalidData, OSError):
            parts.append(self._text(id_))
            for folder in self._event_folders:
                names = event_names(folder, id_)
                parts += [read_entry_text(os.path.join(folder, name)) for name in names]
        return "\n".join(parts)

    def _text(self, id_: str) -> str:
        if id_ in self._kept:
            return text_with_kept_changes(self._store, id_)
        return read_entry_text(self._store.file("mistakes", f"{id_}.md"))


def with_pointers(survivor: Loaded, merged: Iterable[Loaded]) -> Entry:
    """The surviving entry of a merge, with whatever the entries that were merged into it add."""
    entry = survivor.entry
    for other in sorted(merged, key=lambda loaded: loaded.folded.id):
        whole = expanded(other.entry, other.sealed)
        unsealed = tuple(event for event in whole.history if not survivor.sealed.holds(event))
        entry = summarised(with_pointer(entry, whole._replace(history=unsealed)), survivor.sealed)
    return entry._replace(merged_into="") if entry.merged_into else entry


def load_settings(store: Store) -> Settings:
    """The settings in a store's kb.yaml. Raises InvalidData, with the line at fault."""
    for folder in ("mistakes", "events", "history", "usage"):
        refuse_links(store.path, folder)
    return parse_settings(read_store_file(store.file(SETTINGS_FILE)))


def parse_settings(data: bytes) -> Settings:
    """The settings in the bytes of a kb.yaml. Raises InvalidData, with the line at fault."""
    text = decode(data)
    try:
        return settings_from(yaml_io.load_mapping(text))
    except InvalidData as error:
        if error.key:
            error.line = yaml_io.key_lines(text).get(error.key, -1) + 1
        raise


def _events(
    root: str, entry: Entry, sealed: Sealed, problems: list[Problem]
) -> tuple[tuple[Event, ...], tuple[str, ...]]:
    """The events under a root that the entry lacks, and the names of all the readable files."""
    folder, events, names = os.path.join(root, "events"), [], []
    folded = {event_name(entry.id, event) for event in entry.history}
    for name in event_names(folder, entry.id):
        try:
            if name not in folded:
                events.append(parse_event(read_store_file(os.path.join(folder, name))))
            names.append(name)
        except FileNotFoundError:  # a writer has just taken it off the queue
            continue
        except (InvalidData, OSError) as error:
            problems.append(Problem.of(f"events/{name}", error))
    return tuple(event for event in events if not sealed.holds(event)), tuple(names)


# Copies of changes that wait outside the work tree


def keep_copies(store: Store, files: Mapping[str, str], originals: Mapping[str, str]) -> None:
    """Save changed files in local state. `files` has each text by its path in the store.

    `originals` has the text that each entry was changed from, or "" for a new one. An entry that
    it leaves out keeps the original of its earlier copy.
    """
    bases = {
        _original_of(store, path): originals[path]
        for path in files
        if path.startswith("mistakes/") and path in originals
    }
    write_files(bases | {_copy_of(store, path): text for path, text in files.items()})


def kept_ids(store: Store) -> list[str]:
    """The ids of the entries that have a kept copy which applies on this branch.

    A change to an entry that this branch lacks waits for that entry, so no copy brings back what
    has been reverted or purged.
    """
    names = list_folder(os.path.join(store.queue_dir, "mistakes"))
    return [name.removesuffix(".md") for name in names if store.shows_copy(name)]


def other_files(folder: str) -> dict[str, str]:
    """The kept copies in a queue's folder that are neither entries nor events, such as usage.

    Returns the path of each copy, by the path that it will have in the store.
    """
    top = os.path.join(folder, _OTHER_FILES)
    paths = glob.glob("**", root_dir=top, recursive=True)
    found = {path.replace(os.sep, "/"): os.path.join(top, path) for path in paths}
    return {path: copy for path, copy in found.items() if os.path.isfile(copy)}


def text_with_kept_changes(store: Store, id_: str) -> str:
    """The text of an entry's file, reconciled with the changes that its kept copy holds."""
    path = f"mistakes/{id_}.md"
    places = (_copy_of(store, path), _original_of(store, path), _wiped_of(store, path))
    copy, original, wiped, current = map(_read, (*places, store.file(path)))
    if current in ("", original):
        return copy
    base = wiped if wiped and _has_come_back(id_, original, wiped, current) else original
    return current if copy == base else reconcile_texts(id_, base, current, copy)


def note_wiped(store: Store, files: Mapping[str, str]) -> None:
    """Remember the texts that git took out of the work tree, by their paths in the store.

    `git stash pop` may bring one back, and an edit of it must then outrank the kept copy.
    """
    entries = (path for path in files if path.startswith("mistakes/"))
    write_files({_wiped_of(store, path): files[path] for path in entries})


def discard_copy(store: Store, path: str) -> None:
    """Delete the kept copy of a file, such as `mistakes/fly-port.md`, now that the store has it."""
    remove_with_folder(_copy_of(store, path))
    if path.startswith("mistakes/"):
        remove_with_folder(_original_of(store, path))
        remove_with_folder(_wiped_of(store, path))


def text_or_none(path: str) -> str | None:
    """A file's text, or None if it is missing or cannot be read."""
    with suppress(OSError, InvalidData):
        return read_entry_text(path)
    return None


def _copy_of(store: Store, path: str) -> str:
    """Where a file's copy is kept. An event's is in the queue, where it counts at once."""
    folder = "" if path.startswith(("mistakes/", "events/")) else _OTHER_FILES
    return os.path.join(store.queue_dir, folder, path)


def _original_of(store: Store, path: str) -> str:
    """Where the text is kept from which an entry's copy was changed."""
    return os.path.join(store.queue_dir, "originals", os.path.basename(path))


def _wiped_of(store: Store, path: str) -> str:
    """Where an entry's text is kept as it was when git took it out of the work tree."""
    return os.path.join(store.queue_dir, "wiped", os.path.basename(path))


def _has_come_back(id_: str, original: str, wiped: str, current: str) -> bool:
    """Whether the `current` text stems from the `wiped` one. Only the events' ids can prove it."""
    old, gone, now = (
        {event.id for event in parse_entry(id_, text).history} if text else set()
        for text in (original, wiped, current)
    )
    return bool(gone - old) and gone <= now


def _read(path: str) -> str:
    with suppress(FileNotFoundError):
        return read_entry_text(path)
    return ""
