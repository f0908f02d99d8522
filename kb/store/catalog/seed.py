"""A new worktree's cache starts as a copy of another's, since most of their files are the same."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing
from glob import glob

from kb.files import TEMPORARY_SUFFIX, locked
from kb.project import other_worktrees
from kb.store.catalog.stamps import CATALOG_FILE
from kb.store.places import Store

_INDEXES = "index-*"


def seed_cache(store: Store, wait: float) -> None:
    """Raises Busy, OSError or an error of SQLite's if the copy cannot be made."""
    source, target = _fullest_of_other_worktrees(store), store.cache_dir
    if not source:
        return
    with locked(target, wait):
        if os.path.exists(path := os.path.join(target, CATALOG_FILE)):
            return
        for name in glob(_INDEXES, root_dir=target):
            shutil.rmtree(os.path.join(target, name))
        # Indexes first: one that is behind its catalog catches up, and one that is ahead cannot.
        for name in glob(_INDEXES, root_dir=source):
            shutil.copytree(os.path.join(source, name), os.path.join(target, name))
        with closing(sqlite3.connect(os.path.join(source, CATALOG_FILE), timeout=wait)) as reading:
            reading.execute("BEGIN")
            reading.execute("SELECT * FROM meta").fetchall()  # else a backup waits without limit
            with closing(sqlite3.connect(path + TEMPORARY_SUFFIX)) as copy:
                reading.backup(copy)
        os.replace(path + TEMPORARY_SUFFIX, path)


def _fullest_of_other_worktrees(store: Store) -> str | None:
    root = store.root if store.kind in ("project", "standalone") else None
    if not root:
        return None
    twins = (tree + store.path[len(root) :] for tree in other_worktrees(root))
    folders = (Store("", path, store.kind, store.env).cache_dir for path in twins)
    files = [os.path.join(folder, CATALOG_FILE) for folder in folders]
    fullest = max(filter(os.path.exists, files), key=os.path.getsize, default=None)
    return fullest and os.path.dirname(fullest)
