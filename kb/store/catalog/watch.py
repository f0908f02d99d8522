"""Which of a store's entries have been touched, as the system reports it. Only this watches."""

from __future__ import annotations

import os
import tempfile
import time
from contextlib import ExitStack

from watchfiles._rust_notify import RustNotify  # documented, despite its name

from kb import error_log
from kb.store.catalog.stamps import entry_folders
from kb.store.places import Store

_PATIENCE_MS = 100
_USUAL_DELAY_SECONDS = 0.0002
_MOST_MISSES = 3  # in a row, after which this system is taken not to report changes
_MOST_EVENTS = 2000  # after a flood the system may have dropped some, and the library does not say


class Watch:
    """Reports come late, so each question changes a file of its own and waits to hear of that."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stack = ExitStack()
        self._folders: dict[str, int] | None = None  # those that are watched, with their inodes
        self._last: set[str] = set()
        self._misses = 0

    def close(self) -> None:
        self._stack.close()
        self._folders = None

    def touched(self) -> set[str] | None:
        """The names of the entry files to look at again since the last call, or None for all."""
        if self._misses >= _MOST_MISSES:
            return None
        try:
            folders = _inodes(entry_folders(self._store))
            paths = self._paths_so_far() if folders == self._folders else None
            # A folder that is itself reported may have been replaced, under the same inode.
            if paths is None or not paths.isdisjoint(folders):
                self._start(folders)
                return None
        except (OSError, RuntimeError) as error:  # such as the system's limit on watches
            self._misses += 1
            if self._misses == _MOST_MISSES:
                error_log.log(self._store.env, f"watch {self._store.name}", error)
            self.close()
            return None
        self._misses = 0
        names = {name for path in paths for name in _entry_names(path, folders)}
        # A folder that had just been made was not watched yet, so the last ones get a second look.
        names, self._last = names | self._last, names
        return names

    def _start(self, folders: dict[str, int]) -> None:
        self.close()
        scratch = tempfile.TemporaryDirectory(prefix="kb-watch-", ignore_cleanup_errors=True)
        self._own_folder = os.path.realpath(self._stack.enter_context(scratch))
        # Unlike `watchfiles.watch`, this starts at once, and can be asked without a thread.
        self._watcher = RustNotify(
            [*folders, self._own_folder],
            debug=False,
            force_polling=False,
            poll_delay_ms=0,
            recursive=True,
            ignore_permission_denied=False,
        )
        self._stack.callback(self._watcher.close)
        self._folders = folders

    def _paths_so_far(self) -> set[str] | None:
        """None if some may be missing: the library can lose one that comes as it hands over."""
        mark, paths = self._make_mark(), set[str]()
        time.sleep(_USUAL_DELAY_SECONDS)
        while mark not in paths:
            changes = self._watcher.watch(0, 0, _PATIENCE_MS, None)
            if isinstance(changes, str):
                raise TimeoutError("changes to files are not being reported")
            batch = {path for _, path in changes}
            if len(batch) > _MOST_EVENTS or (paths and batch != {mark}):
                return None
            paths |= batch
        return paths

    def _make_mark(self) -> str:
        """Make or remove a file. Either is one report, so none is left over for the next time."""
        mark = os.path.join(self._own_folder, "mark")
        if os.path.exists(mark):
            os.remove(mark)
        else:
            open(mark, "x").close()
        return mark


def _inodes(folders: tuple[str, ...]) -> dict[str, int]:
    real = (folder for folder in folders if os.path.isdir(folder) and not os.path.islink(folder))
    return {os.path.realpath(folder): os.stat(folder).st_ino for folder in real}


def _entry_names(path: str, folders: dict[str, int]) -> list[str]:
    """`mistakes/a.md` and `events/a/1.json` are both about `a.md`."""
    return [
        path[len(folder) + 1 :].partition(os.sep)[0]
        + ("" if folder.endswith("mistakes") else ".md")
        for folder in folders
        if path.startswith(folder + os.sep)
    ]
