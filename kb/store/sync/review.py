"""Sync a store whose default branch is protected, by pushing a branch for a pull request.

A squash leaves no trace of the commits that it took, and a reviewer may have corrected them. So
each push carries a "receipt", an empty file under reviews/. Once the default branch has ever held a
receipt, all before it has landed, and the clone starts afresh from what the reviewers left. It also
does so once its branch has been deleted unmerged, or the default branch has been purged by a forced
push.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from kb.core.errors import KbError
from kb.model.ids import random_id
from kb.store.git.changes import read_commits, read_paths
from kb.store.git.log import Message
from kb.store.git.repository import Git, GitFailed
from kb.store.sync.carry import Conflict, carry
from kb.store.sync.remote import SAFE, Remote

BRANCH_PREFIX = "kb/"
_RECEIPTS = "reviews/"
_MOST_TIPS = 200  # that fit on a command line
# The commits that hold work, which kb's own merges and receipts do not.
_WORK = (
    *("--invert-grep", "--extended-regexp"),
    "--grep=(^kb| kb|^Kb-Change): (merge from |submit for review$)",
)


def merge_for_review(remote: Remote, default: str) -> str:
    """Put the clone on its branch for review, merge the remote's work in, and return its name."""
    git, upstream = remote.git, remote.tip(default)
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
        branch = _switch_to_new_branch(remote, "HEAD")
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
    return branch


def push_for_review(remote: Remote, default: str, branch: str) -> bool:
    """Push the branch, with a receipt for any new work. Returns False if it changes nothing."""
    git, upstream = remote.git, f"refs/remotes/{remote.name}/{default}"
    if not read_paths(git, upstream, "HEAD", "--"):
        return False
    last_receipt = [commit for commit, _ in _receipts(git, "HEAD", f"^{upstream}")[:1]]
    if _own_commits(remote, [upstream, *last_receipt]):
        message = Message("sync", remote.writer.actor, summary="submit for review")
        remote.writer.write({f"{_RECEIPTS}{random_id()}": ""}, message)
    if remote.tip(branch) != git.commit_id("HEAD"):
        remote.push(branch)
    return True


def how_to_open(url: str, default: str, branch: str) -> str:
    """A sentence that tells how to open a pull request for a branch: a link, or a command."""
    if found := re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url):
        return f"Open a pull request: https://github.com/{found[1]}/compare/{default}...{branch}?expand=1"
    command = shlex.join(["gh", "pr", "create", "--base", default, "--head", branch])
    return f"Open a pull request for it: {command}"


def _receipts(git: Git, *revisions: str) -> list[tuple[str, str]]:
    """The commit and the path of each receipt that these revisions added, newest first."""
    # A merge is left out: the receipts that it brings in are other people's.
    walk = ("--diff-filter=A", "--full-history", "--no-merges", *revisions, "--", _RECEIPTS)
    return [(each.id, edit.path) for each in read_commits(git, *walk) for edit in each.edits]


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
    """Start a fresh branch without the work of one that was deleted unmerged. Returns its name."""
    try:
        start, _ = carry(remote.git, _own_commits(remote, settled), settled[0])
    except Conflict as error:
        raise remote.cannot_follow(old, _own_commits(remote, settled), error) from None
    remote.writer.notify(
        f"{old} was deleted on {remote.name} and never merged, so kb does not push its changes "
        "again. They stay on the local branch of that name."
    )
    return _switch_to_new_branch(remote, start)


def _after_a_purge(
    remote: Remote, old: str, default: str, defaults: list[str], purged: list[str]
) -> str:
    """Start a fresh branch without the `purged` commits, and return its name.

    The old branch still holds them and must never be merged, so it is deleted on the remote.
    """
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
    is_kbs_own = old.startswith(BRANCH_PREFIX)
    if pushed and is_kbs_own and set(remote.commits(pushed, defaults[:1])) & {*purged}:
        try:
            lease = f"--force-with-lease={old}:{pushed}"
            git.transfer("push", "--quiet", lease, "--", remote.name, f":refs/heads/{old}")
        except GitFailed as error:
            cause = f"Delete {old} on {remote.name}: it holds what was removed."
            remote.writer.notify(f"{cause} kb could not: {error.reason}")
    return branch


def _start_afresh(remote: Remote, old: str, settled: list[str]) -> str:
    """Switch to a new branch at the first of `settled`, and replay our commits that they all lack.

    Returns its name. The `old` branch is deleted, unless it may hold work that is nowhere else.
    """
    later = _own_commits(remote, settled)
    start, is_whole = carry(remote.git, later, settled[0])
    # A reviewer's commits and merges by hand are neither carried nor provably elsewhere.
    left_behind = [
        each[:7] for each in remote.commits("HEAD", settled, *_WORK) if each not in later
    ]
    branch = _switch_to_new_branch(remote, start)
    if not is_whole:
        remote.writer.notify(f"Some changes were to what has been removed. They stay on {old}.")
    elif left_behind:
        remote.writer.notify(
            f"Kept {old}: kb cannot tell that {', '.join(left_behind[:5])} reached the default "
            f"branch. Cherry-pick what is missing, then run `git branch -D {shlex.quote(old)}`."
        )
    elif old.startswith(BRANCH_PREFIX):
        remote.git.change("branch", "--delete", "--force", old)
    return branch


def _switch_to_new_branch(remote: Remote, start: str) -> str:
    branch = f"{BRANCH_PREFIX}{random_id()}"
    remote.switch("--create", branch, start)
    return branch
