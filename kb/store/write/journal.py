"""What a writer is in the middle of, so that the next one can finish it after a crash."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kb.core.files import remove_if_present, write_atomic
from kb.error_log import swallowing
from kb.store.places import Store, folder_key

_HEARTBEAT_SECONDS = 0.05


class Journal:
    """Named notes about one work tree. Only the holder of the store's lock uses them.

    Local state may be unwritable, as in a sandbox. The write itself then goes on without notes.
    """

    def __init__(self, store: Store) -> None:
        self._env = store.env
        self.folder = os.path.join(store.state_dir, "journal", folder_key(store.path))

    def read(self, name: str) -> Any:
        with suppress(OSError, ValueError), open(self._path(name), "rb") as file:
            return json.load(file)
        return None

    def write(self, name: str, note: object) -> None:
        with swallowing(self._env, "write the journal", OSError):
            write_atomic(self._path(name), json.dumps(note))

    def clear(self, name: str) -> None:
        with suppress(OSError):
            remove_if_present(self._path(name))

    @contextmanager
    def git_running(self) -> Iterator[None]:
        """Keep a file's time current while git runs, to show until when a dead writer lived."""
        start, beat = self._path("git-started"), self._path("git-alive")
        with suppress(OSError):
            os.makedirs(self.folder, exist_ok=True)
            for path in (beat, start):
                open(path, "wb").close()
        ended = threading.Event()

        def keep_beating() -> None:
            while not ended.wait(_HEARTBEAT_SECONDS):
                with suppress(OSError):
                    os.utime(beat)

        threading.Thread(target=keep_beating, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            self.clear("git-started")

    def interrupted_git(self) -> tuple[float, float] | None:
        """When a git command of a writer that then died began, and when it was last alive."""
        with suppress(OSError):
            started, alive = (os.stat(self._path(n)).st_mtime for n in ("git-started", "git-alive"))
            return started, max(started, alive)
        return None

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)
