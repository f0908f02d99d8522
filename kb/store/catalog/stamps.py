"""Notice changed files without reading them. Every hook runs this, so it imports almost nothing."""

from __future__ import annotations

import os
import zlib

from kb.project import SETTINGS_FILE
from kb.store.places import Store, stamp

# Raise the number when the tables or their rows change. Hooks go by this name alone.
CATALOG_FILE = "catalog-8.sqlite"


def entry_folders(store: Store) -> tuple[str, ...]:
    """The files, their kept copies, and then the folders that have one for each entry's events."""
    queued = (os.path.join(store.queue_dir, name) for name in ("mistakes", "events"))
    return store.file("mistakes"), *queued, store.file("events"), store.file("history")


def entry_stamps(store: Store, names: list[str] | None = None) -> dict[str, int]:
    """For each entry's file name, a stamp of the file and of its pending and queued events."""
    files, copies, *event_folders = entry_folders(store)
    names = names or store.only
    ids = names and [name.removesuffix(".md") for name in names]
    stamps = _scan(files, names)
    for name, kept in _scan(copies, names).items():
        if store.shows_copy(name):
            stamps[name] = hash((stamps.get(name, 0), kept))
    for folder in event_folders:
        # These files never change, so the stamp of their folder covers them.
        for id_, events in _scan(folder, ids).items():
            if (name := f"{id_}.md") in stamps:
                stamps[name] = hash((stamps[name], events))
    return stamps


def signature(count: int, total: int) -> str:
    """Of all the entry stamps, given their sum: that can be kept up one file at a time."""
    return f"{count} {total}"


def folder_signature(store: Store) -> str:
    """Changes when git, kb or most editors write an entry, but not for a write in place."""
    kept = os.path.join(store.queue_dir, "mistakes")
    paths = (store.file("mistakes"), store.file("events"), store.file(SETTINGS_FILE), kept)
    marks = " ".join(str(stamp(path)) for path in paths)
    return f"{marks} {zlib.crc32(os.fsencode('/'.join(store.only)))}" if store.only else marks


def _scan(folder: str, only: list[str] | None) -> dict[str, int]:
    stamps: dict[str, int] = {}
    if not os.path.isdir(folder) or os.path.islink(folder):
        return stamps
    if only is not None:
        return {name: mark for name in only if (mark := stamp(os.path.join(folder, name)))}
    # Through a descriptor the system need not walk the folder's path again for each file.
    descriptor = os.open(folder, os.O_RDONLY) if os.scandir in os.supports_fd else None
    try:
        for item in os.scandir(folder if descriptor is None else descriptor):
            try:
                at = item.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            stamps[item.name] = hash((at.st_mtime_ns, at.st_ctime_ns, at.st_size, at.st_ino))
    finally:
        if descriptor is not None:
            os.close(descriptor)
    return stamps
