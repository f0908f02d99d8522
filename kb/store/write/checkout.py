"""A store as git has it checked out: its settings, its branch, and what would stop a commit.

Nothing here changes the store's files, so a dry run needs no more than a Checkout.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from functools import cached_property

from kb.core.errors import InvalidData, KbError, UsageError
from kb.core.files import list_folder
from kb.core.project import SETTINGS_FILE, is_repository
from kb.core.text import one_line
from kb.model.settings import Settings, templates_for
from kb.model.values import Problem
from kb.redact import redact
from kb.store.format import loading
from kb.store.format.events import queue_dir
from kb.store.format.loading import load_settings
from kb.store.git.changes import read_commits
from kb.store.git.committing import objection_to
from kb.store.git.log import Message
from kb.store.git.removals import stashed_paths
from kb.store.git.repository import Git, GitFailed, GitMissing, login_name
from kb.store.places import Store, entry_id_of
from kb.store.write.journal import Journal

_CLEARS_BY_ITSELF = r"is in progress|\.lock': File exists|no answer in|but expected|No space left"
_SUBJECTS_READ = 50
_TRIAL = Message("capture", "kb", ["a-trial-of-the-longest-name-that-kb-gives-entries-0a1b2c3d"])
_TRIAL_PATHS = (
    *(SETTINGS_FILE, "mistakes/trial.md", "events/trial/trial.json"),
    *("history/trial/trial.md", "usage/trial.json"),
)


class Checkout:
    """The state of a store's work tree. `git` is None if it has no usable repository."""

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
        """Who is making the change: KB_AGENT if that is set, or else the user's name in git."""
        name = self.store.env.get("KB_AGENT") or (
            self.git.user_name() if self.git else login_name()
        )
        return one_line(redact(name), 100)

    @cached_property
    def branch(self) -> str | None:
        return self.git.branch() if self.git else None

    @cached_property
    def on_default_branch(self) -> bool:
        """Whether a change made now goes straight to the default branch.

        False in any doubt, and in a store whose changes all wait for review.
        """
        if not self.git:
            return not self.store.lives_with_code
        default = self.git.default_branch(self.settings.branch)
        return bool(self.branch) and self.branch == default and not self.settings.review

    @cached_property
    def operation(self) -> str | None:
        """The merge, rebase or the like that somebody is in the middle of."""
        return self.git.operation_in_progress() if self.git else None

    def is_stashed(self, path: str) -> bool:
        """Whether git's stash holds a file of the store. Writing it could make the pop fail."""
        return self.store.in_repository(path) in self._stashed

    def ids_waiting_for_the_stash(self) -> set[str]:
        """The entries with a change that is in git's stash and in local state, and in no commit."""
        folder = queue_dir(self.store)
        paths = [f"mistakes/{id_}.md" for id_ in loading.kept_ids(self.store)]
        for id_ in list_folder(folder):
            paths += [f"events/{id_}/{name}" for name in list_folder(os.path.join(folder, id_))]
        return {entry_id_of(path) for path in paths if self.is_stashed(path)}

    @cached_property
    def _stashed(self) -> set[str]:
        return stashed_paths(self.git, self.store.in_repository(".")) if self.git else set()

    @property
    def writes_are_final(self) -> bool:
        """Whether a change can go into the work tree for good, and take waiting work along.

        If not, it is kept in local state: an abort or a checkout could take it away, or nobody
        has asked for it.
        """
        is_on_a_branch = not self.git or (bool(self.branch) and not self.operation)
        return is_on_a_branch and not self.is_automatic_in_project

    @property
    def is_automatic_in_project(self) -> bool:
        """Whether a hook or a background job is writing to a project's own store, its `.kb/`.

        The Writer then leaves the work tree and the log alone, whatever it is given.
        """
        return self.store.lives_with_code and self.store.env.is_automatic

    def require_git(self) -> Git:
        """The repository. Raises the reason if there is none that can be used."""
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
        return is_dirty or bool(loading.kept_ids(self.store))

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


# Why a commit fails, and the way out


def fitting_subject(git: Git) -> str | None:
    """The template for commit subjects that is most like the repository's own subjects.

    Only those that its commit-msg hook accepts count. None if it accepts none.
    """
    walk = (f"-{_SUBJECTS_READ}", "--no-merges", "--invert-grep", "--grep=^Kb-Action: ")
    commits = read_commits(git, *walk, with_edits=False) if git.commit_id("HEAD") else []
    history = [commit.subject for commit in commits]
    taken = (each for each in templates_for(history) if not objection_to(git, _TRIAL.text(each)))
    return next(taken, None)


def setting_for(template: str) -> str:
    """The line of kb.yaml that sets this template for commit subjects."""
    return f"commit_subject: {json.dumps(template, ensure_ascii=False)}"


def with_way_out(
    checkout: Checkout, failure: KbError, paths: Sequence[str], message: Message
) -> KbError:
    """An error that gives the cause of a failed commit, and what to do about it.

    Waiting clears only some causes, such as a merge in progress. For the rest it looks for what the
    user must change.
    """
    if re.search(_CLEARS_BY_ITSELF, failure.message):
        return KbError(failure.message, "The next write commits it.")
    retry = f"kb tries again at each write, and at `kb sync`. {_opting_out(checkout)}"
    try:
        return lasting_obstacle(checkout, paths, message) or KbError(failure.message, retry)
    except KbError:  # git cannot even be asked
        return KbError(failure.message, retry)


def lasting_obstacle(
    checkout: Checkout, paths: Sequence[str] = _TRIAL_PATHS, message: Message = _TRIAL
) -> KbError | None:
    """An error for what would stop every commit of these paths, or None if nothing is found.

    It looks for ignored paths, failing filters and a commit-msg hook that refuses, without making a
    commit.
    """
    git, paths = checkout.require_git(), [checkout.store.in_repository(path) for path in paths]
    found = _ignored(git, paths) or _unstorable(checkout, paths) or _refused(checkout, message)
    return found and KbError(
        found.message, f"{found.hint}, then run `kb sync`. {_opting_out(checkout)}"
    )


def _ignored(git: Git, paths: list[str]) -> KbError | None:
    for path, rule in git.ignored(paths).items():
        return KbError(f"git ignores {path}, by the rule {rule}.", "Take that rule out")
    return None


def _unstorable(checkout: Checkout, paths: list[str]) -> KbError | None:
    """An error if git cannot store such files: for a filter, their line ends, or its own folder."""
    try:
        for path in {os.path.splitext(path)[1]: path for path in paths}.values():
            checkout.require_git().change("hash-object", "-w", "--stdin", "--path", path, text="\n")
    except GitFailed as error:
        if "would be replaced by" not in error.output:
            is_closed = "Read-only file system" in error.output
            way = "Leave the sandbox, if this is one" if is_closed else "Mend that"
            return KbError(f"git cannot store kb's files: {error.reason}", way)
        return KbError(
            "core.safecrlf makes git refuse kb's files, whose lines end in LF.",
            f"Add the line `* text=auto eol=lf` to {checkout.store.file('.gitattributes')}",
        )
    return None


def _refused(checkout: Checkout, message: Message) -> KbError | None:
    """An error if the commit-msg hook refuses a message, with a subject that it would accept."""
    git, template = checkout.require_git(), checkout.settings.commit_subject
    text = message.text(template)
    if not (objection := objection_to(git, text)):
        return None
    cause = f'The commit-msg hook refuses "{text.splitlines()[0]}": {objection}'
    if (fitting := fitting_subject(git)) and fitting != template:
        return KbError(cause, f"Put `{setting_for(fitting)}` in {SETTINGS_FILE}, which it accepts")
    example = '`commit_subject: "ABC-1 {change}"`'
    return KbError(cause, f"Give {SETTINGS_FILE} a subject that it accepts, as in {example}")


def _opting_out(checkout: Checkout) -> str:
    file = checkout.store.file(SETTINGS_FILE)
    return f"To have kb leave committing to you, put `commit: false` in {file}."
