"""A store as git has it checked out. Looking changes nothing, so a dry run needs no more."""

from __future__ import annotations

from functools import cached_property

from kb.core.errors import InvalidData, KbError, UsageError
from kb.core.project import SETTINGS_FILE, is_repository
from kb.core.text import one_line
from kb.model.settings import Settings
from kb.redact import redact
from kb.store.format import kept_copies
from kb.store.format.loading import load_settings
from kb.store.git.repository import Git, GitMissing, login_name
from kb.store.places import Store
from kb.store.problem import Problem
from kb.store.write.journal import Journal


class Checkout:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.journal = Journal(store)
        self.settings = self._read_settings() if store.exists else Settings()
        self.git: Git | None = None
        self._unusable: KbError | None = None
        try:
            self.git = self._open_repository()
        except UsageError:
            raise
        except KbError as error:  # files can still be saved, and committed later
            self._unusable = error

    @cached_property
    def actor(self) -> str:
        name = self.store.env.get("KB_AGENT") or (
            self.git.user_name() if self.git else login_name()
        )
        return one_line(redact(name), 100)

    @cached_property
    def branch(self) -> str | None:
        return self.git.branch() if self.git else None

    @cached_property
    def on_default_branch(self) -> bool:
        """False in any doubt, and where changes wait for review wherever they are made."""
        if not self.git:
            return not self.store.lives_with_code
        default = self.git.default_branch(self.settings.branch)
        return bool(self.branch) and self.branch == default and not self.settings.review

    @cached_property
    def operation(self) -> str | None:
        """The merge, rebase or the like that somebody is in the middle of."""
        return self.git.operation_in_progress() if self.git else None

    @property
    def writes_are_final(self) -> bool:
        """Whether a change can go into the work tree for good, and take waiting work along.

        If not, it is kept in local state: an abort or a checkout could take it away, or nobody
        has asked for it.
        """
        is_on_a_branch = not self.git or (bool(self.branch) and not self.operation)
        return is_on_a_branch and not self.is_unasked_among_code

    @property
    def is_unasked_among_code(self) -> bool:
        """Whether this is a hook or a background job on a developer's branch.

        The Writer then leaves the work tree and the log alone, whatever it is given.
        """
        return self.store.lives_with_code and self.store.env.is_automatic

    def require_git(self) -> Git:
        if self.git is None:
            raise self._unusable or GitMissing()
        return self.git

    @property
    def has_leftovers(self) -> bool:
        """Whether an earlier write may still be waiting for its commit."""
        earlier = self.journal.read("uncommitted")
        if not earlier or not self.git:
            return bool(earlier)
        dirty = self.git.uncommitted(self.store.in_repository("."))
        is_dirty = any(self.store.in_repository(path) in dirty for path in earlier["paths"])
        return is_dirty or bool(kept_copies.kept_ids(self.store))

    def _read_settings(self) -> Settings:
        try:
            return load_settings(self.store)
        except InvalidData as error:
            problem = Problem.of(self.store.file(SETTINGS_FILE), error)
            raise KbError(str(problem), "If a teammate has mended it, run `git pull`.") from None

    def _open_repository(self) -> Git:
        if self.store.root is None or not is_repository(self.store.root):
            raise KbError(f"{self.store.path} is in no git repository.", "Run `kb init` there.")
        git = Git(self.store.root, self.store.env, self.journal.git_running)
        git.folders  # noqa: B018  (fails here if git cannot use the repository)
        return git
