"""One round of a sync: fetch, merge, push, and say what arrived."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kb.errors import KbError
from kb.model.differences import Difference, differences
from kb.store import review_branch
from kb.store.audit import Past
from kb.store.remote import Remote, remote_of
from kb.store.writer import Writer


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
        if store.kind == "project":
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
        name = None if store.kind == "private" else remote_of(git, branch)
        if name is None:
            how = f"To share it: git -C {store.path} remote add origin URL"
            return Synced(
                store.name,
                "local",
                "It is never pushed." if store.kind == "private" else f"It has no remote. {how}",
            )
        if failure := writer.commit_leftovers():
            raise KbError(f"Changes could not be committed: {failure.message}", "Mend that first.")
        self._start = self._start or git.commit_id("HEAD")
        remote = Remote(writer, name)
        remote.fetch()
        if self._review or writer.settings.review or branch.startswith(review_branch.PREFIX):
            result = self._for_review(remote, git.default_branch(writer.settings.branch) or branch)
        else:
            remote.merge(remote.tip(branch))
            if pushed := remote.tip(branch) != git.commit_id("HEAD"):
                remote.push(branch)
            message = f"Pushed to {name}." if pushed else f"Nothing to push to {name}."
            result = Synced(store.name, "synced", message, pushed, branch)
        return result._replace(arrived=self._arrived(Past(store)))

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

    def _arrived(self, past: Past) -> list[Difference]:
        if self._start is None:
            return []
        ids = sorted(past.changed_ids(self._start))
        before, after = past.entries_at(self._start, ids), past.entries_at("HEAD", ids)
        return [found for id_ in ids for found in differences(before.get(id_), after.get(id_))]
