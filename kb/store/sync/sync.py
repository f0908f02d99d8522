"""A sync: commit people's own edits, then fetch, merge, push, and say what arrived."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from kb.core.errors import InvalidData, KbError
from kb.core.files import MAX_ENTRY_FILE_BYTES, read_store_file
from kb.core.project import SETTINGS_FILE
from kb.error_log import swallowing
from kb.model.differences import Difference, differences
from kb.store.format.check import blocking, check_entry, check_record, lost_history
from kb.store.format.usage import forget_usage
from kb.store.git.log import Log, Message
from kb.store.places import Store, is_entry_name
from kb.store.problem import Problem
from kb.store.sync import review as review_branch
from kb.store.sync.remote import Remote, remote_of
from kb.store.write.writer import Writer


class Synced(NamedTuple):
    store: str
    status: str  # synced, review (a branch awaits its pull request), local (no push) or failed
    message: str
    pushed: bool = False
    branch: str = ""
    arrived: Sequence[Difference] = ()


class Sync:
    """Lasts over all the rounds of one sync, to remember where it began."""

    def __init__(self, review: bool) -> None:
        self._review = review
        self._start: str | None = None

    def attempt(self, writer: Writer) -> Synced:
        """Raises Overtaken when another round is needed."""
        store, git = writer.store, writer.require_git()
        if store.lives_with_code:
            if not (writer.is_unasked_among_code or writer.operation):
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
        if self._review or writer.settings.review or branch.startswith(review_branch.PREFIX):
            result = self._for_review(remote, default)
        else:
            remote.follow_forced_push(branch)
            remote.merge(remote.tip(branch))
            if pushed := remote.tip(branch) != git.commit_id("HEAD"):
                remote.push(branch)
            message = f"Pushed to {name}." if pushed else f"Nothing to push to {name}."
            result = Synced(store.name, "synced", message, pushed, branch)
        return result._replace(arrived=self._arrived(store))

    @staticmethod
    def _for_review(remote: Remote, default: str) -> Synced:
        store = remote.writer.store.name
        branch, proposes = review_branch.sync_for_review(remote, default)
        if not proposes:
            return Synced(
                store, "synced", f"Up to date with {default}; nothing awaits review.", False, branch
            )
        how = review_branch.how_to_open(remote.url, default, branch)
        return Synced(store, "review", f"Pushed {branch}. {how}", True, branch)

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


def commit_hand_edits(writer: Writer) -> str | None:
    """Commit the edits that are fit to share, and name the others."""
    here = writer.store.in_repository(".")
    changed = [
        os.path.relpath(p, here).replace(os.sep, "/")
        for p in writer.require_git().uncommitted(here)
    ]
    paths = [path for path in changed if _is_kbs(path)]
    committed = Log(writer.store).files_at("HEAD", paths)
    valid = []
    for path in paths:
        if problems := _problems(writer, path, committed.get(path)):
            writer.notify(f"Not committed: {problems[0]}")
        else:
            valid.append(path)
    if not valid:
        return None
    ids = [found[1] for path in valid if (found := re.fullmatch(r"mistakes/(.*)\.md", path))]
    message = Message("edit", writer.actor, ids)
    return writer.write({}, message._replace(summary="" if ids else "edit the store"), also=valid)


def _is_kbs(path: str) -> bool:
    folder, _, name = path.partition("/")
    if folder == "mistakes":
        return name == ".gitkeep" or ("/" not in name and is_entry_name(name))
    if folder == "history":
        return name.endswith(".md")
    is_record = folder in ("events", "usage") and name.endswith(".json")
    return is_record or path in (SETTINGS_FILE, ".gitattributes")


def _problems(writer: Writer, path: str, committed: bytes | None) -> list[Problem]:
    file = writer.store.file(path)
    if not os.path.lexists(file):
        return [
            Problem(
                path,
                0,
                "It was deleted. Bring it back with `git restore`; `kb archive` retires an entry.",
            )
        ]
    if path.startswith(("events/", "history/", "usage/")):
        return check_record(writer.store, path)
    try:
        data = read_store_file(file, MAX_ENTRY_FILE_BYTES)
    except (InvalidData, OSError) as error:
        return [Problem.of(path, error)]
    if not path.endswith(".md"):  # the writer has already read kb.yaml
        return []
    entry, problems = check_entry(path, data, shared=writer.store.is_shared)
    before = check_entry(path, committed)[0] if committed else None
    if before and entry:
        problems += lost_history(writer.store, before, entry)
    return blocking(problems)
