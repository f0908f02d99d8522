"""Local copies of what was written on a detached HEAD, where a commit is easily lost."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from kb.model.values import decode
from kb.store.driver import merge_texts
from kb.store.files import list_folder, read_store_file, write_atomic
from kb.store.places import Store


def keep_copies(store: Store, files: Mapping[str, str]) -> None:
    """Call this before the files are written, since a later merge needs them as they were."""
    for path, text in files.items():
        if path.startswith("mistakes/"):
            copy, original = paths_of(store, os.path.basename(path).removesuffix(".md"))
            if not os.path.exists(copy):
                write_atomic(original, _read(store.file(path)))
            write_atomic(copy, text)
        elif path.startswith("events/"):  # there they are simply queued
            write_atomic(os.path.join(store.state_dir, path), text)


def kept_ids(store: Store) -> list[str]:
    names = list_folder(os.path.join(store.state_dir, "mistakes"))
    return [name.removesuffix(".md") for name in names]


def with_kept_changes(store: Store, id_: str, current: str) -> str:
    """An entry's file with the changes that its copy holds."""
    copy, original = paths_of(store, id_)
    return merge_texts(id_, _read(original), current, _read(copy))


def paths_of(store: Store, id_: str) -> list[str]:
    """The copy, and the file as it was before the first change."""
    return [os.path.join(store.state_dir, kind, f"{id_}.md") for kind in ("mistakes", "originals")]


def _read(path: str) -> str:
    with suppress(FileNotFoundError):
        return decode(read_store_file(path))
    return ""
