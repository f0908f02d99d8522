"""Sync a store: commit people's own edits, then fetch, merge, push, and say what arrived.

`review.py` takes over where changes go through pull requests.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from kb.core.errors import KbError
from kb.core.project import SETTINGS_FILE
from kb.error_log import swallowing
from kb.model.review.differences import Difference, differences
from kb.model.values import Problem
from kb.store.format.check import (
    blocking,
    check_entry,
    check_entry_file,
    check_record,
    lost_history,
)
from kb.store.format.usage import forget_usage
from kb.store.git.log import Log, Message
from kb.store.places import Store, entry_id_of, is_entry_name
from kb.store.sync import review
from kb.store.sync.remote import Remote, remote_of
from kb.store.write.writer import Writer


class Synced(NamedTuple):
    """How the sync of one store ended, and what it brought."""

    store: str
    status: str  # synced, review (a branch awaits its pull request), local (no push) or failed
    message: str
    pushed: bool = False
    branch: str = ""
    arrived: Sequence[Difference] = ()


class Sync:
    """One sync of one store. It may take several attempts, and remembers where the first began."""

    def __init__(self, for_review: bool) -> None:
        self._for_review = for_review
        self._start: str | None = None

    def attempt(self, writer: Writer) -> Synced:
        """Fetch, merge and push once. Raises Overtaken if another clone pushed first."""
        store, git = writer.store, writer.require_git()
        if store.lives_with_code:
            if not (writer.is_automatic_in_project or writer.operation):
                writer.require_all_committed()
            why = (
                "It travels in this repository's own branches, so kb pushes nothing. Use git push."
            )
            return Synced(store.name, "local", why)
        branch = git.branch()
        if operation := git.operation_in_progress():
            raise KbError(
                f"A {operation} is in progress in {store.path}.", "Finish or abort it first."
            )
        if branch is None:
            raise KbError(f"HEAD is detached in {store.path}.", "Switch to a branch first.")
        name = remote_of(git, branch) if store.is_shared else None
        if name is None:
            how = f"To share it: git -C {shlex.quote(store.path)} remote add origin URL"
            why = f"It has no remote. {how}" if store.is_shared else "It is never pushed."
            return Synced(store.name, "local", why)
        writer.require_all_committed()
        self._start = self._start or git.commit_id("HEAD")
        remote = Remote(writer, name)
        default = git.default_branch(writer.settings.branch) or branch
        for each in {branch, default}:
            remote.tip(each)  # to note it, since the fetch may show that it was rewritten
        remote.fetch()
        if self._for_review or writer.settings.review or branch.startswith(review.BRANCH_PREFIX):
            result = _through_review(remote, default)
        else:
            result = _directly(remote, branch)
        return result._replace(arrived=self._arrived(store))

    def _arrived(self, store: Store) -> list[Difference]:
        """What this sync has changed. Usage that waits for an entry which it removed is dropped."""
        if self._start is None:
            return []
        log = Log(store)
        ids = sorted(log.changed_ids(self._start))
        before, after = log.entries_at(self._start, ids), log.entries_at("HEAD", ids)
        with swallowing(store.env, "forget the usage of removed entries", OSError):
            forget_usage(store, before.keys() - after.keys())
        return [found for id_ in ids for found in differences(before.get(id_), after.get(id_))]


def _directly(remote: Remote, branch: str) -> Synced:
    remote.follow_forced_push(branch)
    remote.merge(remote.tip(branch))
    if pushed := remote.tip(branch) != remote.git.commit_id("HEAD"):
        remote.push(branch)
    message = f"Pushed to {remote.name}." if pushed else f"Nothing to push to {remote.name}."
    return Synced(remote.writer.store.name, "synced", message, pushed, branch)


def _through_review(remote: Remote, default: str) -> Synced:
    store, branch = remote.writer.store.name, review.merge_for_review(remote, default)
    if review.push_for_review(remote, default, branch):
        how = review.how_to_open(remote.url, default, branch)
        return Synced(store, "review", f"Pushed {branch}. {how}", True, branch)
    message = f"Up to date with {default}; nothing awaits review."
    return Synced(store, "synced", message, False, branch)


def commit_hand_edits(writer: Writer) -> str | None:
    """Commit the files that people changed by hand and that pass the checks. Warn of the others.

    Returns the commit, if any.
    """
    here = writer.store.in_repository(".")
    changed = [
        os.path.relpath(p, here).replace(os.sep, "/")
        for p in writer.require_git().uncommitted(here)
    ]
    paths = [path for path in changed if _is_store_file(path)]
    committed = Log(writer.store).files_at("HEAD", paths)
    valid = []
    for path in paths:
        if problems := _problems(writer, path, committed.get(path)):
            writer.notify(f"Not committed: {problems[0]}")
        else:
            valid.append(path)
    if not valid:
        return None
    ids = [id_ for path in valid if path.startswith("mistakes/") and (id_ := entry_id_of(path))]
    message = Message("edit", writer.actor, ids)
    return writer.write({}, message._replace(summary="" if ids else "edit the store"), also=valid)


def _is_store_file(path: str) -> bool:
    """Whether kb reads or writes this path of a store. It never commits any other."""
    folder, _, name = path.partition("/")
    if folder == "mistakes":
        return name == ".gitkeep" or ("/" not in name and is_entry_name(name))
    if folder == "history":
        return name.endswith(".md")
    is_record = folder in ("events", "usage") and name.endswith(".json")
    return is_record or path in (SETTINGS_FILE, ".gitattributes")


def _problems(writer: Writer, path: str, committed: bytes | None) -> list[Problem]:
    """The reasons not to commit a file that was changed by hand. `committed` is its last text."""
    file = writer.store.file(path)
    if not os.path.lexists(file):
        message = "It was deleted. Bring it back with `git restore`; `kb archive` retires an entry."
        return [Problem(path, 0, message)]
    if path.startswith(("events/", "history/", "usage/")):
        return check_record(writer.store, path)
    if not path.endswith(".md"):  # the writer has already read kb.yaml
        return [Problem(path, 0, "It is a symbolic link.")] if os.path.islink(file) else []
    entry, problems = check_entry_file(writer.store, path)
    before = check_entry(path, committed)[0] if committed else None
    if before and entry:
        problems += lost_history(writer.store, before, entry)
    return blocking(problems)
