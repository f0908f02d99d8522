"""Keeps, for each session and repository, a file with the work tree as the turn began.

The file's extension is the turn's state, and its time is when that state was last confirmed. So the
hooks around each tool call only rename or touch the file, and never read it.
"""

from __future__ import annotations

import marshal
import os
from contextlib import suppress

from kb.clients.base import Client
from kb.clients.messages import HookEvent
from kb.core.environment import Environment, can_write
from kb.core.files import list_folder, read_or_empty, remove_if_present
from kb.learning.database import checksum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MARKED = ".marked"  # a turn has begun, and only the time is known
READY = ".ready"  # a turn has begun, and no tool has run yet
ACTIVE = ".active"  # a tool has run, so the end of the turn has work to lint
ENDED = ".ended"  # the turn is over, but the next may begin without a hook
_STATES = (MARKED, READY, ACTIVE, ENDED)
# An active one that is left belongs to an interrupted turn, which the next turn lints.
_KEPT_SECONDS, _ACTIVE_KEPT_SECONDS = 3600, 24 * 3600


class Baseline:
    """The baseline of one session in the repository at `root`."""

    def __init__(self, env: Environment, session: str, root: str) -> None:
        self._env, self._root = env, root
        self._path = os.path.join(_folder(env), f"{checksum(session)}-{checksum(root)}")

    @property
    def state(self) -> str:
        """MARKED, READY, ACTIVE or ENDED; or "" if there is no baseline."""
        return next(filter(self.time_of, _STATES), "")

    @property
    def can_be_kept(self) -> bool:
        return can_write(_folder(self._env))

    def time_of(self, state: str) -> int:
        """The file's time in nanoseconds, or 0 if it is not in this state.

        For ACTIVE, that is when a tool last ran. It compares with the times of other files.
        """
        with suppress(OSError):
            return os.stat(self._path + state).st_mtime_ns
        return 0

    def activate(self, *states: str) -> bool:
        """Note that a tool runs now, if the baseline is active or in one of these states.

        Returns whether it was.
        """
        for state in states:
            with suppress(OSError):
                os.replace(self._path + state, self._path + ACTIVE)
        with suppress(OSError):
            os.utime(self._path + ACTIVE)
            return True
        return False

    def mark(self) -> None:
        """Replace the baseline with one that holds only the present time."""
        self.save(None, MARKED)

    def load(self) -> Any:
        """The contents that were saved, or None."""
        return _read(self._path + self.state)[1]

    def save(self, contents: Any, state: str) -> None:
        """Replace the baseline, where only this user can read it. Other sessions' old ones go."""
        if not self.can_be_kept:
            return
        os.makedirs(_folder(self._env), mode=0o700, exist_ok=True)
        temporary = f"{self._path}.{os.urandom(4).hex()}"
        with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            marshal.dump((self._root, contents), file)
        os.replace(temporary, self._path + state)
        self.remove(but=state)
        _remove_old(self._env)

    def remove(self, but: str = "") -> None:
        for state in {*_STATES} - {but}:
            remove_if_present(self._path + state)


def sends_all_events(client: Client, event: HookEvent) -> bool:
    """Whether kb's other hooks will be called too, so that a baseline is needed only in a turn.

    The real client names a transcript in its own folder, or runs kb's own script. A program that
    sends events in its place may skip some.
    """
    own_folder = os.path.join(client.user_folder(), "")
    return bool(client.script) or event.transcript.startswith(own_folder)


def active_roots(env: Environment, session: str) -> list[str]:
    """The repositories in which a tool has run in the session's turn."""
    own = (path for path in _paths(env, f"{checksum(session)}-") if path.endswith(ACTIVE))
    return [root for path in own if (root := _read(path)[0])]


def _remove_old(env: Environment) -> None:
    """Remove the baselines of all sessions that have long been silent."""
    for path in _paths(env):
        with suppress(OSError):
            kept = _ACTIVE_KEPT_SECONDS if path.endswith(ACTIVE) else _KEPT_SECONDS
            if os.path.getmtime(path) < os.path.getmtime(_folder(env)) - kept:
                os.remove(path)


def _paths(env: Environment, prefix: str = "") -> list[str]:
    folder = _folder(env)
    return [os.path.join(folder, name) for name in list_folder(folder) if name.startswith(prefix)]


def _folder(env: Environment) -> str:
    return env.user_dir("STATE", "baselines")


def _read(path: str) -> tuple[str, Any]:
    """The root and the contents in a file; or "" and None, if it is missing or damaged."""
    with suppress(EOFError, ValueError, TypeError):
        root, contents = marshal.loads(read_or_empty(path))
        return root, contents
    return "", None
