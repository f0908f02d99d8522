"""Write a store's files and commit them, under its lock. A failed commit loses nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from kb.errors import InvalidData, KbError
from kb.model.redact import redact
from kb.model.settings import Settings
from kb.model.text import one_line
from kb.store.driver import register_driver
from kb.store.files import read_store_file, refuse_links, write_atomic
from kb.store.git import INSIDE_GIT, Git, GitFailed, GitMissing, login_name
from kb.store.journal import Journal
from kb.store.kept_copies import keep_copies
from kb.store.loading import load_settings
from kb.store.locks import Busy, locked
from kb.store.message import Message
from kb.store.places import SETTINGS_FILE, Store
from kb.store.problem import Problem
from kb.store.recovery import recover

Notify = Callable[[str], None]
_INDEX_LOCK_WAIT_SECONDS = 2


@contextmanager
def writing(store: Store, notify: Notify, wait: float = 180) -> Iterator[Writer]:
    if store.kind == "starter":
        raise KbError("The starter pack is read-only.", "Choose another store.")
    if store.root and os.environ.get(INSIDE_GIT) == store.root:
        raise Busy(store.path)  # a git hook of kb's own commit: waiting would never end
    with locked(store.path, wait):
        yield Writer(store, notify)


class Writer:
    def __init__(self, store: Store, notify: Notify) -> None:
        self.store = store
        self.notify = notify
        self.journal = Journal(store)
        self.settings = self._read_settings()
        self.git: Git | None = None
        self._unusable: KbError | None = None
        try:
            self.git = self._open_repository()
        except KbError as error:
            self._unusable = error

    @cached_property
    def actor(self) -> str:
        name = os.environ.get("KB_AGENT") or (self.git.user_name() if self.git else login_name())
        return one_line(redact(name), 100)

    @cached_property
    def branch(self) -> str | None:
        return self.git.branch() if self.git else None

    @cached_property
    def on_default_branch(self) -> bool:
        """False in any doubt, and where changes wait for review wherever they are made."""
        if not self.git:
            return self.store.kind != "project"
        default = self.git.default_branch(self.settings.branch)
        return bool(self.branch) and self.branch == default and not self.settings.review

    def require_git(self) -> Git:
        if self.git is None:
            raise self._unusable or GitMissing()
        return self.git

    def in_repository(self, path: str) -> str:
        """A path of the store as git names it."""
        return os.path.relpath(self.store.file(path), self.store.root).replace(os.sep, "/")

    def write(
        self,
        files: Mapping[str, str],
        message: Message,
        *,
        also: Sequence[str] = (),
        written: Callable[[], None] = lambda: None,
    ) -> str | None:
        """Write `files` and commit them with the paths in `also`. Returns the commit, if any.

        `written` is called once the files are safe, before the commit.
        """
        for path in files:
            refuse_links(self.store.path, path)
        paths = [*files, *also]
        failure = self.commit_leftovers()
        if earlier := self.journal.read("uncommitted"):
            paths = list(dict.fromkeys([*earlier["paths"], *paths]))
            message = Message(*earlier["message"]).along_with(message)
        if self.settings.commit:
            self.journal.write("uncommitted", {"paths": paths, "message": message})
        if self.git and not self.branch:
            keep_copies(self.store, files)
            self.notify("HEAD is detached, so kb also keeps a copy for the next write on a branch.")
        for path, text in files.items():
            write_atomic(self.store.file(path), text)
        written()
        if not self.settings.commit:
            return None
        try:
            if failure:
                raise failure
            return self._commit(paths, message)
        except GitMissing as error:
            raise KbError(
                f"Saved in {self.store.path}, but not committed: {error.message}",
                "Install git; the next write commits it.",
            ) from None
        except KbError as error:
            self.notify(f"Saved, but not committed: {error.message} The next write commits it.")
            return None

    def commit_leftovers(self) -> KbError | None:
        """Commit what an earlier write could not. Returns why that is still impossible."""
        earlier = self.journal.read("uncommitted")
        if not earlier or not self.settings.commit:
            return None
        try:
            dirty = self.require_git().uncommitted(self.in_repository("."))
            paths = [
                path
                for path in earlier["paths"]
                if self.in_repository(path) in dirty and self._is_still_fit(path)
            ]
            if paths:
                self._commit(paths, Message(*earlier["message"]))
        except KbError as error:
            return error
        self.journal.clear("uncommitted")
        return None

    def _is_still_fit(self, path: str) -> bool:
        """A file that waited for its commit may have been deleted or edited since."""
        from kb.store.lint import blocking, lint_entry

        if not (path.startswith("mistakes/") and path.endswith(".md")):
            return os.path.isfile(self.store.file(path))
        try:
            data = read_store_file(self.store.file(path))
        except (InvalidData, OSError):
            return False
        faults = blocking(lint_entry(path, data, shared=self.store.kind != "private")[1])
        if faults:
            self.notify(f"Not committed: {faults[0]}")
        return not faults

    def _read_settings(self) -> Settings:
        try:
            return load_settings(self.store)
        except InvalidData as error:
            problem = Problem.of(self.store.file(SETTINGS_FILE), error)
            raise KbError(str(problem), "If a teammate has mended it, run `git pull`.") from None

    def _open_repository(self) -> Git:
        root = self.store.root
        if root is None:
            raise KbError(f"{self.store.path} is in no git repository.", "Run `kb init` there.")
        git = Git(root, self.journal.git_running)
        if self.store.kind in ("personal", "private") and not os.path.isdir(f"{root}/.git/objects"):
            git.read("init", "--quiet", f"--initial-branch={self.settings.branch or 'main'}")
        git.folders  # noqa: B018  (fails here if git cannot use the repository)
        recover(self.store, git, self.journal, self.notify)
        with suppress(GitFailed):  # a read-only .git is reported when the commit fails
            register_driver(git)
        return git

    def _commit(self, paths: Sequence[str], message: Message) -> str | None:
        git = self.require_git()
        if operation := git.operation_in_progress():
            raise KbError(f"a {operation} is in progress.")
        self._wait_for_index(git)
        paths = [self.in_repository(path) for path in paths]
        try:
            is_made = git.commit_only(paths, str(message))
        except OSError as error:
            raise KbError(f"{error}.") from None
        self.journal.clear("uncommitted")
        if not is_made:
            return None
        commit = git.read("rev-parse", "--short=12", "HEAD")
        if self.store.kind == "project":
            self.notify(f"Committed {commit[:7]} on {self.branch or 'HEAD'}: {message.subject}")
        return commit

    @staticmethod
    def _wait_for_index(git: Git) -> None:
        """An editor's `git status` holds the index for a moment."""
        deadline = time.monotonic() + _INDEX_LOCK_WAIT_SECONDS
        lock = os.path.join(git.folders.own, "index.lock")
        while os.path.exists(lock) and time.monotonic() < deadline:
            time.sleep(0.02)
