"""Local copies of changes that have to wait outside the work tree.

They were written off a branch, during a merge or the like, or by a background job among a project's
code, or git has wiped them before their commit. Readers see the copies at once, and the next write
that somebody asks for on a branch brings them into the store.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping
from contextlib import suppress

from kb.core.errors import InvalidData
from kb.core.files import list_folder, read_entry_text, remove_with_folder, write_files
from kb.store.format.entry import reconcile_texts
from kb.store.places import Store

_OTHER_FILES = "files"  # the folder for what is neither an entry nor an event


def keep_copies(store: Store, files: Mapping[str, str], originals: Mapping[str, str]) -> None:
    """Keep files by their paths in the store.

    `originals` has the text that each entry was changed from, or "" for a new one. An entry that
    it leaves out keeps the original of its earlier copy.
    """
    kept_originals, copies = {}, {}
    for path, text in files.items():
        if path.startswith("mistakes/"):
            copy, original = _paths_of(store, os.path.basename(path).removesuffix(".md"))
            copies[copy] = text
            if path in originals:
                kept_originals[original] = originals[path]
        else:  # in the queue, an event counts at once
            folder = "" if path.startswith("events/") else _OTHER_FILES
            copies[os.path.join(store.queue_dir, folder, path)] = text
    write_files(kept_originals | copies)


def kept_ids(store: Store) -> list[str]:
    """The entries with a copy. A change to an entry that this branch lacks waits for that entry.

    So no copy brings back what has been reverted or purged.
    """
    names = list_folder(os.path.join(store.queue_dir, "mistakes"))
    return [name.removesuffix(".md") for name in names if store.shows_copy(name)]


def other_files(folder: str) -> dict[str, str]:
    """Where a queue's folder keeps each file that is no entry or event, by its path in a store."""
    top = os.path.join(folder, _OTHER_FILES)
    paths = glob.glob("**", root_dir=top, recursive=True)
    found = {path.replace(os.sep, "/"): os.path.join(top, path) for path in paths}
    return {path: copy for path, copy in found.items() if os.path.isfile(copy)}


def text_with_kept_changes(store: Store, id_: str) -> str:
    """An entry's file with the changes that its copy holds."""
    copy, original = map(_read, _paths_of(store, id_))
    current = _read(store.file("mistakes", f"{id_}.md"))
    return copy if current in ("", original) else reconcile_texts(id_, original, current, copy)


def discard_copy(store: Store, id_: str) -> None:
    for path in _paths_of(store, id_):
        remove_with_folder(path)


def text_or_none(path: str) -> str | None:
    """A file's text, or None if it is missing or cannot be read."""
    with suppress(OSError, InvalidData):
        return read_entry_text(path)
    return None


def _paths_of(store: Store, id_: str) -> list[str]:
    """The copy, and the file that it was made from."""
    return [os.path.join(store.queue_dir, kind, f"{id_}.md") for kind in ("mistakes", "originals")]


def _read(path: str) -> str:
    with suppress(FileNotFoundError):
        return read_entry_text(path)
    return ""
