"""A new worktree's cache starts as a copy of another's, since most of their files are the same."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing
from glob import glob

from kb.files import TEMPORARY_SUFFIX, locked
from kb.store.catalog.stamps import CATALOG_FILE
from kb.store.places import Store

_INDEXES = "index-*"


def seed_cache(store: Store, wait: float) -> None:
    """Raises Busy, OSError or an error of SQLite's if the copy cannot be made."""
    if not (twin := store.fullest_twin_cache(CATALOG_FILE)):
        return
    source, target = os.path.dirname(twin), store.cache_dir
    with locked(target, wait):
        if os.path.exists(path := os.path.join(target, CATALOG_FILE)):
            return
        for name in glob(_INDEXES, root_dir=target):
            shutil.rmtree(os.path.join(target, name))
        # Indexes first: one that is behind its catalog catches up, and one that is ahead cannot.
        for name in glob(_INDEXES, root_dir=source):
            shutil.copytree(os.path.join(source, name), os.path.join(target, name))
        with closing(sqlite3.connect(twin, timeout=wait)) as reading:
            reading.execute("BEGIN")
            reading.execute("SELECT * FROM meta").fetchall()  # else a backup waits without limit
            with closing(sqlite3.connect(path + TEMPORARY_SUFFIX)) as copy:
                reading.backup(copy)
        os.replace(path + TEMPORARY_SUFFIX, path)
