"""Local copies of what was written off a branch, or while git was in the middle of something.

There a commit is impossible or easily lost, and an abort takes the files with it. Readers see the
copies at once, and the next write on a branch brings them into the store.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from kb.files import list_folder, read_entry_text, remove_with_folder, write_files
from kb.store.format.entry import reconcile_texts
from kb.store.places import Store


def keep_copies(store: Store, files: Mapping[str, str], *, also_written: bool) -> None:
    """Call this before the files are written, since a later merge needs them as they were."""
    originals, copies = {}, {}
    for path, text in files.items():
        if path.startswith("mistakes/"):
            copy, original = _paths_of(store, os.path.basename(path).removesuffix(".md"))
            current = _read(store.file(path))
            # The copy was made from the store's file, unless that only repeats an earlier copy.
            if not os.path.exists(copy) or (current and not also_written):
                originals[original] = current
            copies[copy] = text
        elif path.startswith("events/"):  # there they are simply queued
            copies[os.path.join(store.queue_dir, path)] = text
    write_files(originals | copies)


def kept_ids(store: Store) -> list[str]:
    names = list_folder(os.path.join(store.queue_dir, "mistakes"))
    return [name.removesuffix(".md") for name in names]


def text_with_kept_changes(store: Store, id_: str) -> str:
    """An entry's file with the changes that its copy holds."""
    copy, original = map(_read, _paths_of(store, id_))
    current = _read(store.file("mistakes", f"{id_}.md"))
    return copy if current in ("", original) else reconcile_texts(id_, original, current, copy)


def discard_copy(store: Store, id_: str) -> None:
    for path in _paths_of(store, id_):
        remove_with_folder(path)


def _paths_of(store: Store, id_: str) -> list[str]:
    """The copy, and the file that it was made from."""
    return [os.path.join(store.queue_dir, kind, f"{id_}.md") for kind in ("mistakes", "originals")]


def _read(path: str) -> str:
    with suppress(FileNotFoundError):
        return read_entry_text(path)
    return ""
