"""Build the indexes in a process of their own, for callers that must not wait."""

from __future__ import annotations

import os
import subprocess
import sys
from contextlib import suppress

from kb.errors import KbError
from kb.store.locks import locked
from kb.store.places import Store, folder_key, user_dir


def start_indexing(cwd: str, selected: Store | None) -> None:
    with suppress(OSError, KbError):
        with locked(_lock_folder(cwd), wait=0):  # raises Busy while a build is under way
            pass
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            cwd=cwd,
            env=os.environ | ({"KB_STORE": selected.path} if selected else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _lock_folder(cwd: str) -> str:
    folder = os.path.join(user_dir("CACHE"), "indexing", folder_key(os.path.realpath(cwd)))
    os.makedirs(folder, exist_ok=True)
    return folder


if __name__ == "__main__":
    from kb.api.base import KnowledgeBase

    with locked(_lock_folder(os.getcwd()), wait=1), KnowledgeBase.open() as base:
        base.update_indexes()
