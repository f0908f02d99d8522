"""Notice changed files without reading them. Every hook runs this, so it imports almost nothing.

A file's stamp is a number made of its size, times and inode, which any write changes.
"""

from __future__ import annotations

import os

from kb.core.project import SETTINGS_FILE
from kb.store.places import Store, stamp


def take_stamps(store: Store) -> dict[str, int]:
    """A stamp for each file in `mistakes/`, by name, and one for the store's settings.

    An entry's stamp also covers its events and any copy of it that waits for a commit, so a new
    file in `events/fly-port/` changes the stamp of `fly-port.md`.
    """
    stamps = _stamps_in(store.file("mistakes"), store.only)
    for name, copy in _stamps_in(os.path.join(store.queue_dir, "mistakes"), store.only).items():
        if store.shows_copy(name):
            stamps[name] = hash((stamps.get(name, 0), copy))
    queued = os.path.join(store.queue_dir, "events")
    for folder in (queued, store.file("events"), store.file("history")):
        for id_, mark in _stamps_in(folder).items():
            if (name := f"{id_}.md") in stamps:
                events = sum(_stamps_in(os.path.join(folder, id_)).values())
                stamps[name] = hash((stamps[name], mark, events))
    # A folder that has become a link is reported along with the settings.
    parts = (SETTINGS_FILE, "mistakes", "events")
    return stamps | {SETTINGS_FILE: sum(stamp(store.file(part)) for part in parts)}


def _stamps_in(folder: str, only: list[str] | None = None) -> dict[str, int]:
    """The stamps of a folder's files, or of `only` those. A link to a folder is not followed."""
    stamps: dict[str, int] = {}
    if not os.path.isdir(folder) or os.path.islink(folder):
        return stamps
    if only is not None:
        return {name: mark for name in only if (mark := stamp(os.path.join(folder, name)))}
    descriptor = None
    try:
        # Through a descriptor the system need not walk the folder's path again for each file.
        descriptor = os.open(folder, os.O_RDONLY) if os.scandir in os.supports_fd else None
        for item in os.scandir(folder if descriptor is None else descriptor):
            try:
                at = item.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            stamps[item.name] = hash((at.st_mtime_ns, at.st_ctime_ns, at.st_size, at.st_ino))
    except FileNotFoundError:  # a writer has just folded these events
        pass
    finally:
        if descriptor is not None:
            os.close(descriptor)
    return stamps
