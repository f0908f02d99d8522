"""Local copies of what was written off a branch, or while git was in the middle of something.

There a commit is impossible or easily lost, and an abort takes the files with it. Readers see the
copies at once, and the next write on a branch brings them into the store.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from kb.store.driver import merge_texts
from kb.store.files import list_folder, read_entry_text, remove_with_folder, write_files
from kb.store.git import Git
from kb.store.places import Store, folder_key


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
    return copy if current in ("", original) else merge_texts(id_, original, current, copy)


def discard_copy(store: Store, id_: str) -> None:
    for path in _paths_of(store, id_):
        remove_with_folder(path)


def adopt_orphans(store: Store, git: Git) -> None:
    """Take over what worktrees that are gone left waiting. The main checkout has first claim."""
    linked = os.path.join(store.state_dir, "worktrees")
    if store.path != store.main_path and os.path.isdir(store.main_path):
        return
    orphans = [store.state_dir] if store.path != store.main_path else []
    if names := list_folder(linked):
        inside = os.path.relpath(store.path, git.root)
        paths = (os.path.realpath(os.path.join(root, inside)) for root in git.work_trees())
        living = {folder_key(path) for path in paths if os.path.isdir(path)}
        orphans += [os.path.join(linked, name) for name in names if name not in living]
    for orphan in orphans:
        _move_queue(orphan, store.queue_dir)


def _move_queue(source: str, target: str) -> None:
    names = [
        f"events/{id_}/{name}"
        for id_ in list_folder(os.path.join(source, "events"))
        for name in list_folder(os.path.join(source, "events", id_))
    ]
    for name in list_folder(os.path.join(source, "mistakes")):
        if not os.path.exists(os.path.join(target, "mistakes", name)):  # else at the next write
            names += [f"originals/{name}", f"mistakes/{name}"]
    for name in names:
        with suppress(FileNotFoundError):
            os.renames(os.path.join(source, name), os.path.join(target, name))


def _paths_of(store: Store, id_: str) -> list[str]:
    """The copy, and the file that it was made from."""
    return [os.path.join(store.queue_dir, kind, f"{id_}.md") for kind in ("mistakes", "originals")]


def _read(path: str) -> str:
    with suppress(FileNotFoundError):
        return read_entry_text(path)
    return ""
