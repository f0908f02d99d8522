"""What one server holds for as long as its client runs."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from kb.actions.workspace import Workspace
from kb.clients import NAMES, client_named
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.progress import Notify
from kb.hooks import whereabouts

_CALLERS_FOLDER = ContextVar("folder", default="")  # each request has its own


class Session:
    """Where requests work. Each opens what it needs, as a command does, and writes take turns."""

    def __init__(self, store: str | None, folder: str) -> None:
        self.client = ""  # as it introduced itself
        self._store = store
        self._folder = folder if os.path.isdir(folder) else ""
        self._noted: dict[str, Environment] = {}  # by session
        self._writing = threading.Lock()

    def follow_caller(self, tool: str, arguments: object) -> None:
        """Have the request at hand work in the worktree that the agent called it from."""
        with suppress(KbError):  # the tool will meet the same error, and report it
            folder = whereabouts.folder_of_tool_call(tool, arguments, self._environment())
            _CALLERS_FOLDER.set(folder)

    def for_hooks(self, session: str) -> Environment:
        """The environment that the session's command hooks have, as far as it is known."""
        own = self._environment()
        if session not in self._noted and (noted := whereabouts.of_session(session, own)):
            self._noted[session] = noted
        known = self._noted.get(session, own)
        return Environment(known.cwd, known.variables)

    def reading(self, notify: Notify) -> Workspace:
        return Workspace(self._environment(), self._store, notify=notify)

    @contextmanager
    def writing(self, notify: Notify) -> Iterator[Workspace]:
        with self._writing, self.reading(notify) as workspace:
            yield workspace

    def _environment(self) -> Environment:
        folder = _CALLERS_FOLDER.get() or self._folder or self._noted_folder()
        return Environment(folder, client=self.client)

    def _noted_folder(self) -> str:
        """Where the session's hooks say that it works, if the server was started elsewhere."""
        env = Environment()
        session = self.client in NAMES and client_named(self.client, env).session_elsewhere()
        if not session:
            return ""
        if noted := whereabouts.of_session(session, env):
            return noted.cwd
        raise KbError("kb's hooks have not said where this session works.", "Run `kb doctor`.")
