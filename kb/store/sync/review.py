"""Syncing through pull requests, for a default branch that is protected.

A squash leaves no trace of the commits that it took, and a reviewer may have corrected them. So
each push carries a receipt, an empty file under reviews/. Once the default branch has ever held a
receipt, all before it has landed, and the clone starts afresh from what the reviewers left.
"""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress

from kb.errors import KbError
from kb.model.ids import random_id
from kb.store.git.log import Message
from kb.store.git.repository import Git, GitFailed
from kb.store.sync.remote import SAFE, Remote
from kb.store.write.recovery import moving_work_tree

PREFIX = "kb/"
_RECEIPTS = "reviews/"


def sync_for_review(remote: Remote, default: str) -> tuple[str, bool]:
    """Merge the default branch and push ours. Returns its name, and whether it has changes."""
    git = remote.git
    upstream = remote.tip(default)
    if upstream is None:
        raise KbError(
            f"{remote.name} has no branch {default} yet.",
            f"Push it once: git push -u {remote.name} {default}",
        )
    remote.check_is_store(upstream)
    branch = git.branch() or default
    if branch == default:
        branch = _switch(remote, "HEAD")
        git.change("branch", "--force", default, upstream)  # its commits are on our branch now
    elif landed := _landed(git, upstream):
        branch = _start_afresh(remote, branch, landed, upstream)
    # A reviewer's commits on our branch stay off our first-parent line, which is what we carry.
    remote.merge(remote.tip(branch), "--no-ff")
    remote.merge(upstream)
    if git.ask("diff", "--quiet", upstream, "HEAD") is not None:
        return branch, False
    if _own_commits(git, _last_receipt(git, upstream), upstream):
        receipt = {f"{_RECEIPTS}{random_id()}": ""}
        remote.writer.write(
            receipt, Message("sync", remote.writer.actor, summary="submit for review")
        )
    if remote.tip(branch) != git.commit_id("HEAD"):
        remote.push(branch)
    return branch, True


def how_to_open(url: str, default: str, branch: str) -> str:
    if found := re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", url):
        return f"Open a pull request: https://github.com/{found[1]}/compare/{default}...{branch}?expand=1"
    return f"Open a pull request for it: gh pr create --base {default} --head {branch}"


def _receipts(git: Git, *revisions: str) -> list[tuple[str, str]]:
    """(commit, path) for each receipt that these commits added, newest first."""
    # A merge is left out: the receipts that it brings in are other people's.
    options = (
        *("--no-merges", "--format=%H", "--name-only", "--no-renames"),
        *("--diff-filter=A", "--no-show-signature"),
    )
    found, commit = [], ""
    for line in git.read("log", "--full-history", *options, *revisions, "--", _RECEIPTS).split():
        if line.startswith(_RECEIPTS):
            found.append((commit, line))
        else:
            commit = line
    return found


def _last_receipt(git: Git, upstream: str) -> str | None:
    return next((commit for commit, _ in _receipts(git, "HEAD", f"^{upstream}")), None)


def _landed(git: Git, upstream: str) -> str | None:
    """The last of our commits up to which the default branch has taken our changes."""
    ever_held = {path for _, path in _receipts(git, upstream)}
    ours = _receipts(git, "--first-parent", "HEAD", f"^{upstream}")
    if squashed := next((commit for commit, path in ours if path in ever_held), None):
        return squashed
    # After a merge commit, the default branch holds the very commit that we pushed.
    pushed = git.config.get(f"branch.{git.branch()}.merge") == f"refs/heads/{git.branch()}"
    last_own = next(iter(_receipts(git, "--first-parent", "HEAD")), None)
    return last_own[0] if pushed and last_own and not ours else None


def _own_commits(git: Git, after: str | None, upstream: str) -> list[str]:
    """Our commits after a given one, oldest first, leaving out merges and receipts."""
    revisions = ("--first-parent", "HEAD", f"^{upstream}", *([f"^{after}"] if after else []))
    receipts = {commit for commit, _ in _receipts(git, *revisions)}
    commits = git.read("rev-list", "--reverse", "--no-merges", *revisions).split()
    return [commit for commit in commits if commit not in receipts]


def _start_afresh(remote: Remote, old: str, landed: str, upstream: str) -> str:
    later = _own_commits(remote.git, landed, upstream)
    try:
        start, is_whole = _carry(remote, later, upstream) if later else (upstream, True)
    except KbError:
        fork = remote.git.read("merge-base", "HEAD", upstream)
        [receipt] = (path for _, path in _receipts(remote.git, "-1", landed))
        if receipt not in {path for _, path in _receipts(remote.git, fork)}:
            raise
        return old  # the user has merged what landed by hand, so plain merges will do
    left_behind = _left_behind(remote.git, landed, upstream, later)
    branch = _switch(remote, start)
    if not is_whole:
        remote.writer.notify(
            f"Some changes were to entries that review removed. They stay on {old}."
        )
    elif left_behind:
        remote.writer.notify(
            f"Kept {old}: kb cannot tell that {', '.join(left_behind[:5])} reached the default "
            f"branch. Cherry-pick what is missing, then run `git branch -D {old}`."
        )
    elif old.startswith(PREFIX):
        remote.git.change("branch", "--delete", "--force", old)
    return branch


def _left_behind(git: Git, landed: str, upstream: str, carried: list[str]) -> list[str]:
    """The commits of this branch whose work is not provably elsewhere.

    That leaves a reviewer's commits and merges by hand. kb's own merges and receipts hold no work.
    """
    own = "--grep=^(kb|Kb-Change): (merge from |submit for review$)"
    options = ("--invert-grep", "--extended-regexp", own)
    commits = git.read("rev-list", *options, "HEAD", f"^{upstream}", f"^{landed}").split()
    return [commit[:7] for commit in commits if commit not in carried]


def _switch(remote: Remote, start: str) -> str:
    branch = f"{PREFIX}{random_id()}"
    with moving_work_tree(remote.git, remote.writer.journal, start):
        remote.git.change("switch", "--quiet", "--no-track", "--create", branch, start)
    return branch


def _carry(remote: Remote, commits: list[str], onto: str) -> tuple[str, bool]:
    """Replay commits in a scratch worktree, where a crash or a conflict disturbs nothing.

    Returns the new tip, and whether all of their changes are in it.
    """
    git, folder = remote.git, os.path.join(remote.git.folders.common, "kb-carry")
    shutil.rmtree(folder, ignore_errors=True)
    git.change("worktree", "add", "--quiet", "--force", "--force", "--detach", folder, onto)
    scratch, is_whole = Git(folder, git.env), True
    try:
        for commit in commits:
            try:
                scratch.change("cherry-pick", "--no-commit", commit)
            except GitFailed as error:
                unmerged = {p: s for p, s in scratch.uncommitted().items() if "U" in s or s == "AA"}
                if set(unmerged.values()) != {"DU"}:  # anything but "deleted by review"
                    hint = f"{SAFE} Merge the default branch into {git.branch()} with git."
                    raise KbError(f"Could not start a fresh branch: {error.reason}", hint) from None
                scratch.change("rm", "--quiet", "--force", paths=unmerged)
                is_whole = False
            if scratch.uncommitted():
                scratch.change("commit", "--quiet", "--no-verify", f"--reuse-message={commit}")
        return scratch.read("rev-parse", "HEAD"), is_whole
    finally:
        with suppress(GitFailed):
            git.change("worktree", "remove", "--force", folder)
