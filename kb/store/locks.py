"""Locks between processes. The system releases them when their holder dies."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kb.errors import KbError

_POLL_SECONDS = 0.01


class Busy(KbError):
    def __init__(self, folder: str) -> None:
        super().__init__(f"Another kb process is working in {folder}.", "Try again when it ends.")


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    @contextmanager
    def locked(folder: str | os.PathLike[str], wait: float = 120) -> Iterator[None]:
        try:
            lock = FileLock(os.path.join(folder, ".lock.kb-tmp")).acquire(wait)
        except Timeout:
            raise Busy(os.fspath(folder)) from None
        with lock:
            yield

else:
    import fcntl

    @contextmanager
    def locked(folder: str | os.PathLike[str], wait: float = 120) -> Iterator[None]:
        """Hold a folder for this process, waiting up to `wait` seconds for it."""
        # Locking the folder itself needs no file, so it binds users with different homes too.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            deadline = time.monotonic() + wait
            while not _try_lock(descriptor):
                if time.monotonic() >= deadline:
                    raise Busy(os.fspath(folder))
                time.sleep(_POLL_SECONDS)
            yield
        finally:
            os.close(descriptor)

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
