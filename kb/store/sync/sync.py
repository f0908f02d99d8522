"""Sync a store: commit people's own edits, then fetch, merge, push, and say what arrived.

Where the default branch is protected, kb pushes a branch for a pull request instead. A squash
leaves no trace of the commits that it took, and a reviewer may have corrected them. So each such
push carries a "receipt", an empty file under reviews/. Once the default branch has ever held a
receipt, all before it has landed, and the clone starts afresh from what the reviewers left. It also
does so once its branch has been deleted unmerged, or the default branch has been purged by a forced
push.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from kb.core.errors import KbError
from kb.core.project import SETTINGS_FILE
from kb.error_log import swallowing
from kb.model.ids import random_id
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
from kb.store.git.changes import read_commits
from kb.store.git.log import Log, Message
from kb.store.git.repository import Git, GitFailed
from kb.store.places import Store, is_entry_name
from kb.store.sync.carry import Conflict, carry
from kb.store.sync.remote import SAFE, Remote, remote_of
from kb.store.write.writer import Writer

PREFIX = "kb/"
_RECEIPTS = "reviews/"
_MOST_TIPS = 200  # that fit on a command line
# The commits that hold work, which kb's own merges and receipts do not.
_WORK = (
    *("--invert-grep", "--extended-regexp"),
    "--grep=(^kb| kb|^Kb-Change): (merge from |submit for review$)",
)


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

    def __init__(self, review: bool) -> None:
        self._review = review
        self._start: str | None = None

    def attempt(self, writer: Writer) -> Synced:
        """Fetch, merge and push once. Raises Overtaken if another clone pushed first."""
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
        if self._review or writer.settings.review or branch.startswith(PREFIX):
            result = _sync_for_review(remote, default)
        else:
            remote.follow_forced_push(branch)
            remote.merge(remote.tip(branch))
            if pushed := remote.tip(branch) != git.commit_id("HEAD"):
                remote.push(branch)
            message = f"Pushed to {name}." if pushed else f"Nothing to push to {name}."
            result = Synced(store.name, "synced", message, pushed, branch)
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


def commit_hand_edits(writer: Writer) -> str | None:
    """Commit the files that people changed by hand and that pass the checks. Warn of the others.

    Returns the commit, if any.
    """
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
    if not path.endswith(".md"):  # the writer has already read kb.yaml
        return [Problem(path, 0, "It is a symbolic link.")] if os.path.islink(file) else []
    entry, problems = check_entry_file(writer.store, path)
    before = check_entry(path, committed)[0] if committed else None
    if before and entry:
        problems += lost_history(writer.store, before, entry)
    return blocking(problems)


# Syncing through pull requests


def _sync_for_review(remote: Remote, default: str) -> Synced:
    """Merge the default branch into this clone's branch for review, and push what that adds."""
    git, store = remote.git, remote.writer.store.name
    upstream = remote.tip(default)
    if upstream is None:
        raise KbError(
            f"{remote.name} has no branch {default} yet.",
            f"Push it once: {shlex.join(['git', 'push', '-u', remote.name, default])}",
        )
    remote.check_is_store(upstream)
    branch = git.branch() or default
    earlier = [upstream, *remote.former_tips(default)]
    if branch == default:
        remote.follow_forced_push(default)
        branch = _switch(remote, "HEAD")
        git.change("branch", "--force", default, upstream)  # its commits are on our branch now
    else:
        remote.follow_forced_push(branch, *earlier)
        if purged := remote.dropped(default):
            branch = _after_a_purge(remote, branch, default, earlier, purged)
        elif landed := _landed(git, earlier):
            branch = _after_landing(remote, branch, landed, earlier)
        elif not remote.tip(branch) and (pushed := remote.former_tips(branch)):
            branch = _after_rejection(remote, branch, [*earlier, *pushed])
    # A reviewer's commits on our branch stay off our first-parent line, which is what we carry.
    remote.merge(remote.tip(branch), "--no-ff")
    remote.merge(upstream)
    if git.ask("diff", "--quiet", upstream, "HEAD") is not None:
        message = f"Up to date with {default}; nothing awaits review."
        return Synced(store, "synced", message, False, branch)
    if _own_commits(remote, [upstream, *_last_receipt(git, upstream)]):
        receipt = {f"{_RECEIPTS}{random_id()}": ""}
        remote.writer.write(
            receipt, Message("sync", remote.writer.actor, summary="submit for review")
        )
    if remote.tip(branch) != git.commit_id("HEAD"):
        remote.push(branch)
    how = how_to_open(remote.url, default, branch)
    return Synced(store, "review", f"Pushed {branch}. {how}", True, branch)


def how_to_open(url: str, default: str, branch: str) -> str:
    """A sentence that tells how to open a pull request for a branch: a link, or a command."""
    if found := re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url):
        return f"Open a pull request: https://github.com/{found[1]}/compare/{default}...{branch}?expand=1"
    command = shlex.join(["gh", "pr", "create", "--base", default, "--head", branch])
    return f"Open a pull request for it: {command}"


def _receipts(git: Git, *revisions: str) -> list[tuple[str, str]]:
    """(commit, path) for each receipt that these commits added, newest first."""
    # A merge is left out: the receipts that it brings in are other people's.
    walk = ("--diff-filter=A", "--full-history", "--no-merges", *revisions, "--", _RECEIPTS)
    return [(each.id, edit.path) for each in read_commits(git, *walk) for edit in each.edits]


def _last_receipt(git: Git, upstream: str) -> list[str]:
    return [commit for commit, _ in _receipts(git, "HEAD", f"^{upstream}")[:1]]


def _landed(git: Git, defaults: Sequence[str]) -> str | None:
    """The last of our commits up to which the default branch has taken our changes.

    Each push for review adds an empty file, its receipt. If the default branch has a receipt but
    not our commit that added it, the pull request was squashed. If it has that commit too, it was
    merged. None means that nothing has landed yet.

    `defaults` are that branch's tip and then its former ones, since a purge may drop a receipt.
    """
    ever_held = {path for _, path in _receipts(git, "--ignore-missing", *defaults[:_MOST_TIPS])}
    ours = _receipts(git, "--first-parent", "HEAD", f"^{defaults[0]}")
    if squashed := next((commit for commit, path in ours if path in ever_held), None):
        return squashed
    # After a merge commit, the default branch holds the very commit that we pushed.
    pushed = git.config.get(f"branch.{git.branch()}.merge") == f"refs/heads/{git.branch()}"
    last_own = next(iter(_receipts(git, "--first-parent", "HEAD")), None)
    return last_own[0] if pushed and last_own and not ours else None


def _own_commits(remote: Remote, settled: Sequence[str]) -> list[str]:
    """Our commits that none of `settled` has, oldest first, leaving out merges and receipts."""
    return remote.commits("HEAD", settled, "--first-parent", "--no-merges", *_WORK)


def _after_landing(remote: Remote, old: str, landed: str, defaults: list[str]) -> str:
    """Start a fresh branch with the work that came later. Returns the branch to go on with."""
    git, upstream = remote.git, defaults[0]
    try:
        return _start_afresh(remote, old, [*defaults, landed])
    except Conflict as error:
        fork = git.read("merge-base", "HEAD", upstream)
        [receipt] = (path for _, path in _receipts(git, "-1", landed))
        if receipt in {path for _, path in _receipts(git, fork)}:
            return old  # the user has merged what landed by hand, so plain merges will do
        hint = f"{SAFE} Merge the default branch into {old} with git."
        raise KbError(f"Could not start a fresh branch: {error}", hint) from None


def _after_rejection(remote: Remote, old: str, settled: list[str]) -> str:
    """Our branch was deleted unmerged, so what it held is not proposed again."""
    try:
        start, _ = carry(remote.git, _own_commits(remote, settled), settled[0])
    except Conflict as error:
        raise remote.cannot_follow(old, _own_commits(remote, settled), error) from None
    remote.writer.notify(
        f"{old} was deleted on {remote.name} and never merged, so kb does not push its changes "
        "again. They stay on the local branch of that name."
    )
    return _switch(remote, start)


def _after_a_purge(
    remote: Remote, old: str, default: str, defaults: list[str], purged: list[str]
) -> str:
    """Our branch holds commits that the default one has lost, and must never be merged."""
    git, pushed = remote.git, remote.tip(old)
    remote.merge(pushed, "--no-ff")  # so that no commit of a reviewer's is lost with it
    before = git.read("rev-parse", "--short", "HEAD")
    settled = [*defaults, *filter(None, [_landed(git, defaults)])]
    try:
        branch = _start_afresh(remote, old, settled)
    except Conflict as error:
        raise remote.cannot_follow(default, _own_commits(remote, settled), error) from None
    remote.tell_of_forced_push(default, before, True)
    if git.commit_id(f"refs/heads/{default}") and not remote.commits(default, defaults):
        git.change("branch", "--force", default, defaults[0])
    if pushed and old.startswith(PREFIX) and set(remote.commits(pushed, defaults[:1])) & {*purged}:
        try:
            lease = f"--force-with-lease={old}:{pushed}"
            git.transfer("push", "--quiet", lease, "--", remote.name, f":refs/heads/{old}")
        except GitFailed as error:
            cause = f"Delete {old} on {remote.name}: it holds what was removed."
            remote.writer.notify(f"{cause} kb could not: {error.reason}")
    return branch


def _start_afresh(remote: Remote, old: str, settled: list[str]) -> str:
    """Go on from the first of `settled`, with our commits that none of them has."""
    later = _own_commits(remote, settled)
    start, is_whole = carry(remote.git, later, settled[0])
    # A reviewer's commits and merges by hand are neither carried nor provably elsewhere.
    left_behind = [
        each[:7] for each in remote.commits("HEAD", settled, *_WORK) if each not in later
    ]
    branch = _switch(remote, start)
    if not is_whole:
        remote.writer.notify(f"Some changes were to what has been removed. They stay on {old}.")
    elif left_behind:
        remote.writer.notify(
            f"Kept {old}: kb cannot tell that {', '.join(left_behind[:5])} reached the default "
            f"branch. Cherry-pick what is missing, then run `git branch -D {shlex.quote(old)}`."
        )
    elif old.startswith(PREFIX):
        remote.git.change("branch", "--delete", "--force", old)
    return branch


def _switch(remote: Remote, start: str) -> str:
    branch = f"{PREFIX}{random_id()}"
    remote.switch("--create", branch, start)
    return branch
