"""Write a store's files and commit them, under its lock. A failed commit loses nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from kb.errors import InvalidData, KbError, UsageError
from kb.model.redact import redact
from kb.model.settings import Settings
from kb.model.text import one_line
from kb.store import kept_copies
from kb.store.driver import register_driver
from kb.store.files import (
    MAX_ENTRY_FILE_BYTES,
    read_store_file,
    refuse_links,
    remove_if_present,
    write_files,
)
from kb.store.git import INSIDE_GIT, Git, GitFailed, GitMissing, login_name
from kb.store.journal import Journal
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
    """With `dry_run` it only looks: nothing is locked, mended or made, and it must not write."""

    def __init__(self, store: Store, notify: Notify, *, dry_run: bool = False) -> None:
        self.store = store
        self.dry_run = dry_run
        self.notify = notify
        self.journal = Journal(store)
        self.settings = self._read_settings() if store.exists else Settings()
        self.git: Git | None = None
        self._unusable: KbError | None = None
        try:
            self.git = self._open_repository()
        except UsageError:
            raise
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

    @cached_property
    def operation(self) -> str | None:
        """The merge, rebase or the like that somebody is in the middle of."""
        return self.git.operation_in_progress() if self.git else None

    @property
    def is_on_a_branch(self) -> bool:
        """Whether what is written now stays: no abort or checkout will take it away."""
        return not self.git or (bool(self.branch) and not self.operation)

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
        remove: Sequence[str] = (),
        written: Callable[[], None] = lambda: None,
    ) -> str | None:
        """Write `files`, delete `remove`, and commit both with the paths in `also`.

        Returns the commit, if any. `written` is called once the files are safe, before the commit.
        """
        assert not self.dry_run
        for path in (*files, *remove):
            refuse_links(self.store.path, path)
        failure = self.commit_leftovers()
        paths, message = self._note_uncommitted([*files, *also, *remove], message)
        if not self.is_on_a_branch:
            files = self._keep_copies(files)
        write_files({self.store.file(path): text for path, text in files.items()})
        for path in remove:
            remove_if_present(self.store.file(path))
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
        if self.is_on_a_branch:
            self._restore_kept_copies()
        earlier = self.journal.read("uncommitted")
        if not earlier or not self.settings.commit:
            return None
        if self.operation:
            return KbError(f"a {self.operation} is in progress.")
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

    @property
    def has_leftovers(self) -> bool:
        """Whether an earlier write may still be waiting for its commit."""
        earlier = self.journal.read("uncommitted")
        if not earlier or not self.git:
            return bool(earlier)
        dirty = self.git.uncommitted(self.in_repository("."))
        is_dirty = any(self.in_repository(path) in dirty for path in earlier["paths"])
        return is_dirty or bool(kept_copies.kept_ids(self.store))

    def _note_uncommitted(self, paths: list[str], message: Message) -> tuple[list[str], Message]:
        """Journal a change, along with any that is still waiting. Returns the two as one."""
        if earlier := self.journal.read("uncommitted"):
            paths = list(dict.fromkeys([*earlier["paths"], *paths]))
            message = Message(*earlier["message"]).along_with(message)
        if self.settings.commit:
            self.journal.write("uncommitted", {"paths": paths, "message": message})
        return paths, message

    def _keep_copies(self, files: Mapping[str, str]) -> Mapping[str, str]:
        """Returns the files that the work tree should get too."""
        kept_copies.keep_copies(self.store, files, also_written=not self.operation)
        if self.operation:  # a changed file could stop it from going on
            return {p: t for p, t in files.items() if not p.startswith(("mistakes/", "events/"))}
        self.notify("HEAD is detached, so kb also keeps a copy for the next write on a branch.")
        return files

    def _restore_kept_copies(self) -> None:
        texts = {}
        for id_ in kept_copies.kept_ids(self.store):
            with suppress(InvalidData):  # an unreadable entry keeps its copy until it is mended
                texts[id_] = kept_copies.text_with_kept_changes(self.store, id_)
        if not texts:
            return
        paths = [f"mistakes/{id_}.md" for id_ in texts]
        if not set(paths) <= set((self.journal.read("uncommitted") or {}).get("paths", ())):
            summary = "keep changes that were made off a branch"
            self._note_uncommitted(paths, Message("sync", self.actor, summary=summary))
        write_files(dict(zip(map(self.store.file, paths), texts.values(), strict=True)))
        for id_ in texts:
            kept_copies.discard_copy(self.store, id_)

    def _is_still_fit(self, path: str) -> bool:
        """A file that waited for its commit may have been deleted or edited since."""
        from kb.store.lint import blocking, lint_entry

        if not (path.startswith("mistakes/") and path.endswith(".md")):
            # kb itself deletes event files, once their events are sealed.
            return path.startswith("events/") or os.path.isfile(self.store.file(path))
        try:
            data = read_store_file(self.store.file(path), MAX_ENTRY_FILE_BYTES)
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
            if self.dry_run:
                raise KbError(f"{root} has no repository yet.")
            git.read("init", "--quiet", f"--initial-branch={self.settings.branch or 'main'}")
        git.folders  # noqa: B018  (fails here if git cannot use the repository)
        if self.dry_run:
            return git
        recover(self.store, git, self.journal, self.notify)
        with suppress(OSError):  # they stay where they are
            kept_copies.adopt_orphans(self.store, git)
        with suppress(GitFailed):  # a read-only .git is reported when the commit fails
            register_driver(git)
        return git

    def _commit(self, paths: Sequence[str], message: Message) -> str | None:
        git = self.require_git()
        if self.operation:
            raise KbError(f"a {self.operation} is in progress.")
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
