"""What one server holds for as long as its client runs."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from kb.agents.clients import NAMES, client_named
from kb.agents.hooks import whereabouts
from kb.api import KnowledgeBase
from kb.background import catch_up
from kb.environment import Environment
from kb.error_log import swallowing
from kb.errors import KbError
from kb.kept import Kept
from kb.progress import Notify

_TURN_SECONDS = 1.0  # past this, a request opens everything afresh
_CALLERS_FOLDER = ContextVar("folder", default="")  # each request has its own


class Session:
    """Hooks and reads share what is kept open. A write has its own, and so holds up neither."""

    def __init__(self, store: str | None, folder: str) -> None:
        self.client = ""  # as it introduced itself
        self._store = store
        self._folder = folder if os.path.isdir(folder) else ""
        self._noted: dict[str, Environment] = {}  # by session
        self._kept = Kept(wait=False, watch=True)
        self._using_kept = threading.Lock()  # each request has a thread of its own
        self._writing = threading.Lock()

    def close(self) -> None:
        if self._using_kept.acquire(timeout=_TURN_SECONDS):
            self._kept.close()

    @contextmanager
    def lending(self) -> Iterator[Environment]:
        """One request's environment, with what is kept open unless another request is slow."""
        if not self._using_kept.acquire(timeout=_TURN_SECONDS):
            yield self._environment()
            return
        try:
            self._kept.tidy()
            yield self._environment(self._kept)
        finally:
            self._using_kept.release()

    def follow_caller(self, tool: str, arguments: object) -> None:
        """Have the request at hand work in the worktree that the agent called it from."""
        with suppress(KbError):  # the tool will meet the same error, and report it
            folder = whereabouts.folder_of_tool_call(tool, arguments, self._environment())
            _CALLERS_FOLDER.set(folder)

    def for_hooks(self, session: str, lent: Environment) -> Environment:
        """The environment that the session's command hooks have, as far as it is known."""
        if session not in self._noted and (noted := whereabouts.of_session(session, lent)):
            self._noted[session] = noted
        known = self._noted.get(session, lent)
        return Environment(known.cwd, known.variables, kept=lent.kept)

    def read_ahead(self, where: Environment) -> None:
        with swallowing(where, "mcp", Exception), self.lending() as lent:
            env = Environment(where.cwd, where.variables, kept=lent.kept)
            with KnowledgeBase(env, wait=False) as base:
                base.update_indexes()

    @contextmanager
    def reading(self, notify: Notify) -> Iterator[KnowledgeBase]:
        with (
            self.lending() as env,
            KnowledgeBase(env, self._store, wait=False, notify=notify) as base,
        ):
            if base.update_indexes():
                yield base
                return
            selected = base.stores.selected
        # In a process of its own, a large build leaves no memory behind and slows no hook.
        catch_up(self._environment(), selected.path if selected else "", wait=True)
        with self.writing(notify) as base:
            yield base

    @contextmanager
    def writing(self, notify: Notify) -> Iterator[KnowledgeBase]:
        with self._writing, KnowledgeBase(self._environment(), self._store, notify=notify) as base:
            yield base

    def _environment(self, kept: Kept | None = None) -> Environment:
        folder = _CALLERS_FOLDER.get() or self._folder or self._noted_folder()
        return Environment(folder, client=self.client, kept=kept)

    def _noted_folder(self) -> str:
        """Where the session's hooks say that it works, if the server was started elsewhere."""
        env = Environment()
        session = self.client in NAMES and client_named(self.client, env).session_elsewhere()
        if not session:
            return ""
        if noted := whereabouts.of_session(session, env):
            return noted.cwd
        raise KbError("kb's hooks have not said where this session works.", "Run `kb doctor`.")
