"""One request's folder, variables and clock. Nothing else in kb reads them from the process."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from kb.core.errors import UsageError
from kb.core.text import printable

TYPE_CHECKING = False  # every hook loads this module, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import TypeVar

    _Item = TypeVar("_Item")

_READING_SECONDS = 2.0  # half of what a hook has in all
# What a user may set for kb, which a client that filters its server's variables must pass on.
VARIABLES = (
    *("KB_AGENT", "KB_CLIENT", "KB_GIT_TIMEOUT", "KB_GROUPS", "KB_NOW", "KB_PROJECT"),
    *("KB_SEMANTIC", "KB_SEMANTIC_MODEL", "KB_SIBLINGS", "KB_STARTER", "KB_STORE", "HF_HOME"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("GIT_CONFIG_GLOBAL", "SSH_AUTH_SOCK"),
)
_XDG_DEFAULTS = {
    "CACHE": ".cache",
    "CONFIG": ".config",
    "DATA": ".local/share",
    "STATE": ".local/state",
}
# What clients set for the commands that they run. Claude Code is last, as it often starts others.
_CLIENT_VARIABLES = {
    "CODEX_THREAD_ID": "codex",
    "CODEX_SANDBOX": "codex",
    "GEMINI_CLI": "gemini-cli",
    "COPILOT_CLI": "copilot-cli",
    "CURSOR_AGENT": "cursor",
    "CLAUDECODE": "claude-code",
}
# By folder, the requests whose secrets redaction has yet to read. Most hooks never redact.
NEW_REQUESTS: dict[str, Environment] = {}

Notify = Callable[[str], None]
# (label, total) -> a context that yields the function to call after each step
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


class Environment:
    """Where and when a request runs. The folder and variables default to the process's own.

    An `automatic` request is one that nobody made, such as a hook's. `gaps` gathers warnings about
    what the answer lacks, for a hook to pass on. `deadline` is when the request stops filling
    caches and answers from what it has, on the clock of `time.monotonic`.
    """

    def __init__(
        self,
        cwd: str | os.PathLike[str] | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        automatic: bool = False,
        client: str = "",
    ) -> None:
        self.deadline = float("inf")
        self.gaps: list[str] = []
        self._cwd = os.path.abspath(cwd) if cwd else ""
        self.variables = os.environ if variables is None else variables
        self.is_automatic = automatic
        self._client = client
        if self.variables:
            NEW_REQUESTS[self._cwd] = self

    @property
    def cwd(self) -> str:
        # Not read until it is needed: a hook may be started in a folder that has been deleted.
        self._cwd = self._cwd or os.getcwd()
        return self._cwd

    @property
    def home(self) -> str:
        return self.get("USERPROFILE" if os.name == "nt" else "HOME") or os.path.expanduser("~")

    @property
    def client(self) -> str:
        """The agent client that is acting, if any. KB_CLIENT outranks what kb can tell."""
        shown = (name for variable, name in _CLIENT_VARIABLES.items() if self.get(variable))
        return self.get("KB_CLIENT") or self._client or next(shown, "")

    @property
    def waits(self) -> bool:
        """Whether the request takes as long as a complete answer needs. A hook's does not."""
        return self.deadline == float("inf")

    def in_a_hurry(self) -> Environment:
        """The same request with a deadline, which leaves large work to a background job."""
        other = self.at(self._cwd)
        other.deadline = min(self.deadline, time.monotonic() + _READING_SECONDS)
        return other

    def at(self, cwd: str) -> Environment:
        """The same request in another folder. The two share their deadline and their `gaps`."""
        return self._like(cwd, self.is_automatic, self._client)

    def in_hook(self, client: str, cwd: str) -> Environment:
        """The request that a client's hook makes from a folder: automatic, and with a deadline."""
        return self._like(cwd, True, client).in_a_hurry()

    def _like(self, cwd: str, automatic: bool, client: str) -> Environment:
        other = Environment(cwd, self.variables, automatic=automatic, client=client)
        other.gaps, other.deadline = self.gaps, self.deadline
        return other

    def get(self, name: str) -> str:
        """A variable's value, or "" if it is not set."""
        return self.variables.get(name, "")

    def path(self, given: str | os.PathLike[str]) -> str:
        """A path as a user gives it, made absolute."""
        return os.path.abspath(os.path.join(self.cwd, os.path.expanduser(given)))

    def user_dir(self, kind: str, *parts: str) -> str:
        """A path in kb's folder under XDG_<kind>_HOME. `kind` is CACHE, CONFIG, DATA or STATE."""
        base = self.get(f"XDG_{kind}_HOME")
        if not os.path.isabs(base):
            base = os.path.join(self.home, _XDG_DEFAULTS[kind])
        own = os.path.join(base, "kb")
        return os.path.join(_usable_cache(own, self) if kind == "CACHE" else own, *parts)

    def now(self) -> datetime:
        """The time in UTC. KB_NOW fixes it, for tests and for replaying old records."""
        fixed = self.get("KB_NOW")
        if not fixed:
            return datetime.now(UTC)
        try:
            moment = datetime.fromisoformat(fixed)
        except ValueError:
            hint = "Unset it, or use 2026-11-02T09:00:00Z."
            raise UsageError(f"KB_NOW is {fixed!r}, which is not a time.", hint) from None
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)

    def today(self) -> str:
        return self.now().date().isoformat()

    def seconds(self) -> float:
        """The time since the epoch."""
        return self.now().timestamp()


def can_write(folder: str) -> bool:
    """Whether files can be made in a folder, which need not exist yet."""
    while not os.path.lexists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return os.access(os.path.join(folder, "."), os.W_OK) and os.path.isdir(folder)


def tracked(items: Sequence[_Item], label: str, progress: Progress | None) -> Iterator[_Item]:
    """The items one by one, reporting to `progress`, if there is one, as each is finished."""
    if progress is None:
        yield from items
        return
    with progress(label, len(items)) as advance:
        for item in items:
            yield item
            advance()


def to_stderr(message: str) -> None:
    """Where warnings go unless the caller names another place."""
    print(f"kb: {printable(message)}", file=sys.stderr)


def _usable_cache(folder: str, env: Environment) -> str:
    """The cache folder, or a private one among the temporary files if it cannot be written.

    Containers and sandboxes often close the home folder, and leave the temporary one open.
    """
    if sys.platform == "win32" or can_write(folder):
        return folder
    spare = os.path.join(env.get("TMPDIR") or "/tmp", f"kb-cache-{os.getuid()}")
    try:
        os.makedirs(spare, mode=0o700, exist_ok=True)
        status = os.lstat(spare)
    except OSError:
        return folder
    # An index holds pickles, so nobody else may have been able to write one.
    is_private = status.st_uid == os.getuid() and status.st_mode & 0o170077 == 0o040000
    return spare if is_private else folder
