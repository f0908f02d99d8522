"""A store's remote: fetching, merging and pushing, none of which is ever left half done."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from contextlib import suppress

from kb.core.errors import InvalidData, KbError
from kb.core.project import SETTINGS_FILE
from kb.core.text import decode
from kb.model.fields import known_key
from kb.redact import redact
from kb.store.format import yaml_io
from kb.store.format.loading import parse_settings
from kb.store.git.changes import read_commits
from kb.store.git.log import Message
from kb.store.git.repository import Git, GitFailed
from kb.store.sync.carry import Conflict, carry
from kb.store.write.create import is_boilerplate
from kb.store.write.recovery import moving_work_tree
from kb.store.write.writer import Writer

SAFE = "All your changes stay committed locally."
_MAY_BE_A_RACE = (
    "fetch first|non-fast-forward|cannot lock ref|failed to update ref|failed to lock"
    "|incorrect old value|reference already exists"
)
_TIPS_NOTED = 50
_LOCK_WAIT_SECONDS = 2  # for another push that has locked the branch to end


class Overtaken(KbError):
    """Another clone pushed first. Fetching and merging again will do."""


def remote_of(git: Git, branch: str) -> str | None:
    """The name of the remote to sync a branch with: its own, else origin, else the only one."""
    names = git.read("remote").split()
    preferred = (git.config.get(f"branch.{branch}.remote"), "origin")
    return next(
        (name for name in preferred if name in names), names[0] if len(names) == 1 else None
    )


class Remote:
    """One git remote of a store whose lock the `writer` holds."""

    def __init__(self, writer: Writer, name: str) -> None:
        self.writer = writer
        self.git = writer.require_git()
        self.name = name

    @property
    def url(self) -> str:
        return redact(self.git.config.get(f"remote.{self.name}.url", self.name))

    def tip(self, branch: str) -> str | None:
        """The commit of a remote branch as last fetched, or None if there is no such branch.

        The commit is also noted in the journal, for `former_tips`.
        """
        commit = self.git.commit_id(f"refs/remotes/{self.name}/{branch}")
        noted = self.writer.journal.read("tips") or []
        if commit and (row := [self.name, branch, commit]) not in noted:
            self.writer.journal.write("tips", [*noted, row][-_TIPS_NOTED:])
        return commit

    def former_tips(self, branch: str) -> list[str]:
        """The commits at which this clone has ever seen a branch of the remote.

        The reflog knows of plain fetches too. The journal serves once that has expired, or has
        gone with its branch.
        """
        noted = self.writer.journal.read("tips") or []
        tips = [commit for *where, commit in noted if where == [self.name, branch]]
        ref = f"refs/remotes/{self.name}/{branch}"
        if self.tip(branch) and (logged := self.git.read("rev-list", "-g", ref, "--").split()):
            # A clone logs nothing, so its tip shows only as what came before the first line.
            tips += [*logged, self.git.commit_id(f"{ref}@{{1980-01-01}}") or logged[0]]
        return list(dict.fromkeys(tips))

    def commits(self, tip: str, without: Iterable[str], *options: str) -> list[str]:
        """The commits of `tip` that none of the others has, oldest first."""
        text = "".join(f"^{revision}\n" for revision in without)
        walk = ("--ignore-missing", "--topo-order", "--reverse", *options, tip, "--stdin")
        return self.git.read("rev-list", *walk, text=text).split()

    def dropped(self, branch: str, *others: str) -> list[str]:
        """HEAD's commits that a forced push has taken off a branch, and that `others` lack too."""
        if not (tip := self.tip(branch)):
            return []
        ahead = self.commits("HEAD", [tip, *others])
        own = set(self.commits("HEAD", [tip, *others, *self.former_tips(branch)]) if ahead else ())
        dropped = [commit for commit in ahead if commit not in own]
        if dropped and self.git.is_shallow():  # they may only be cut off from the tip
            self.fetch("--unshallow")
            return dropped if self.git.is_shallow() else self.dropped(branch, *others)
        if not dropped and self.writer.journal.read("url") != self.url:
            self.writer.journal.write("url", self.url)
        return [] if not dropped or self._is_a_new_home(tip, dropped[-1]) else dropped

    def _is_a_new_home(self, tip: str, lacked: str) -> bool:
        """Whether the remote lacks a commit only because the store is moving there."""
        fork = self.git.ask("merge-base", tip, lacked)
        if self.writer.journal.read("url") not in (None, self.url):
            return fork in (None, tip)  # another repository, or a copy that is behind
        return not fork and not self.git.files_at(tip, [SETTINGS_FILE])

    def follow_forced_push(self, branch: str, *others: str) -> None:
        """If a branch was rewritten, go on from it with only the commits that were never pushed.

        `others` are commits of the default branch, which are not this clone's work either.
        """
        if not (self.dropped(branch, *others) and (tip := self.tip(branch))):
            return
        self.check_is_store(tip)
        old = self.git.read("rev-parse", "--short", "HEAD")
        own = self.commits("HEAD", [tip, *others, *self.former_tips(branch)], "--no-merges")
        try:
            start, is_whole = carry(self.git, own, tip)
        except Conflict as error:
            raise self.cannot_follow(branch, own, error) from None
        self.switch("--force-create", branch, start)
        self.tell_of_forced_push(branch, old, is_whole)

    def cannot_follow(self, branch: str, own: list[str], conflict: Conflict) -> KbError:
        """The error for when this clone's `own` commits conflict with a rewritten branch."""
        redo = " ".join(commit[:7] for commit in own)
        return KbError(
            f"{self.name}'s {branch} was rewritten, and your commits do not fit it: {conflict}",
            f"{SAFE} Do not merge, which would undo a purge. In {self.git.root}, reset to "
            f"{self.name}/{branch} and cherry-pick {redo}.",
        )

    def tell_of_forced_push(self, branch: str, old: str, is_whole: bool) -> None:
        partly = "" if is_whole else ", and so are your changes to it"
        self.writer.notify(
            f"{self.name}'s {branch} was rewritten by a forced push. What that removed is gone "
            f"here too{partly}. If it was an accident, the commit {old} still has everything."
        )

    def switch(self, how: str, branch: str, start: str) -> None:
        """Check out a branch at `start`. `how` is git's `--create` or `--force-create`."""
        with moving_work_tree(self.git, self.writer.journal, start):
            self.git.change("switch", "--quiet", "--no-track", how, branch, start)

    def fetch(self, *options: str) -> None:
        # The refspec is spelled out, since a shallow clone follows one branch only.
        refspec = f"+refs/heads/*:refs/remotes/{self.name}/*"
        try:
            self.git.transfer("fetch", "--quiet", "--prune", *options, "--", self.name, refspec)
        except GitFailed as error:
            raise KbError(
                f"Could not reach {self.url}: {error.reason}", f"{SAFE} Run `kb sync` again later."
            ) from None

    def merge(self, commit: str | None, *options: str) -> None:
        """Merge a fetched commit into the current branch, or change nothing and say why."""
        if commit is None or self.git.contains("HEAD", commit):
            return
        self.check_is_store(commit)
        if not self.git.ask("merge-base", "HEAD", commit) and self.git.is_shallow():
            self.fetch("--unshallow")
        message = Message("sync", self.writer.actor, summary=f"merge from {self.name}")
        text = message.text(self.writer.settings.commit_subject)
        with moving_work_tree(self.git, self.writer.journal, commit):
            try:
                self.git.change(
                    *("merge", "--quiet", "--ff", "--commit", "--no-squash", "--no-autostash"),
                    # Else a sealed event file and a new one look like a rename, and may conflict.
                    "--strategy-option=find-renames=100%",
                    *("--allow-unrelated-histories", *options, "--message", text, commit),
                )
            except GitFailed as error:
                conflicts = self.git.names("diff", "--name-only", "--diff-filter=U")
                if self.git.operation_in_progress():
                    self.git.change("merge", "--abort")
                cause = f"{', '.join(conflicts)} is in conflict." if conflicts else error.reason
                raise KbError(
                    f"Could not merge from {self.name}: {cause}",
                    f"{SAFE} Mend that, or run `git pull --no-rebase` in {self.git.root}.",
                ) from None

    def push(self, branch: str) -> None:
        """Push HEAD to a branch, unless a commit holds a private entry.

        Raises Overtaken if the branch has moved since it was fetched, and KbError for any other
        refusal.
        """
        self._refuse_private()
        expected = self.tip(branch)
        try:
            refspec = f"HEAD:refs/heads/{branch}"
            self.git.transfer("push", "--quiet", "--set-upstream", "--", self.name, refspec)
        except GitFailed as error:
            if re.search(_MAY_BE_A_RACE, error.output) and self._has_moved(branch, expected, error):
                raise Overtaken(
                    f"Others kept pushing to {self.name} first.", f"{SAFE} Sync again."
                ) from None
            is_declined = re.search("declined|protected|denied", error.output)
            way = f"If {branch} is protected, use `kb sync --review`." if is_declined else ""
            raise KbError(
                f"{self.url} did not take the push: {error.reason}",
                f"{SAFE} {way or 'Mend that, and sync again.'}",
            ) from None
        self.tip(branch)

    def _has_moved(self, branch: str, expected: str | None, refusal: GitFailed) -> bool:
        """Fetch again, and return whether the remote's branch has left the `expected` commit."""
        self.fetch()
        if self.tip(branch) == expected and ".lock" in refusal.output:
            time.sleep(_LOCK_WAIT_SECONDS)
            self.fetch()
        return self.tip(branch) != expected

    def check_is_store(self, commit: str) -> None:
        """Raise unless a fetched commit is an empty repository, or a store that kb can read."""
        settings = self.git.files_at(commit, [SETTINGS_FILE]).get(SETTINGS_FILE)
        if settings is not None:
            try:
                parse_settings(settings)
            except InvalidData as error:
                # Taking it in would stop every write here. If we had it already, we bring the fix.
                fork = self.git.ask("merge-base", "HEAD", commit) or "HEAD"
                if self.git.files_at(fork, [SETTINGS_FILE]).get(SETTINGS_FILE) != settings:
                    cause = f"Nothing was merged: {self.name} has a bad kb.yaml. {error.message}"
                    raise KbError(cause, f"{SAFE} Sync again once it is mended there.") from None
        elif not all(map(is_boilerplate, self.git.names("ls-tree", "--name-only", commit))):
            raise KbError(f"{self.url} is not a kb store.", "Check the remote's URL.")

    def _refuse_private(self) -> None:
        """Raise if an unpushed commit holds a private entry, as one that was made by hand may."""
        pushed = f"--remotes={self.name}"
        walk = ("--diff-filter=AMT", "--full-history", "-m", "HEAD", "--not", pushed)
        commits = read_commits(self.git, *walk, "--", "mistakes")
        added_by = {edit.new: commit.id for commit in commits for edit in commit.edits}
        for version, data in self.git.contents(added_by).items():
            # A merge also seems to add what it took from the remote.
            on_remote = ("-1", "-m", f"--find-object={version}", pushed)
            if _is_private(data) and not read_commits(self.git, *on_remote):
                commit = added_by[version][:7]
                raise KbError(
                    f"Nothing was pushed: the commit {commit} holds a private entry.",
                    "Take it out of that commit, and use `kb capture --visibility private`.",
                )


def _is_private(data: bytes) -> bool:
    """Whether an entry's file says `visibility: private`, even if it is malformed."""
    text = decode(data, errors="replace")
    if "private" not in text.lower():  # which spares most files the parser
        return False
    with suppress(InvalidData):
        keys = yaml_io.load_mapping(yaml_io.split_front_matter(text)[0])
        stated = (value for key, value in keys.items() if known_key(key) == "visibility")
        return any(str(value).strip().lower() == "private" for value in stated)
    return bool(re.search(r"(?im)^visibility: *['\"]?private", text))
