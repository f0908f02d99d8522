"""A store's remote: fetching, merging and pushing, none of which is ever left half done."""

from __future__ import annotations

import re
from contextlib import suppress

from kb.errors import InvalidData, KbError
from kb.model.fields import known_key
from kb.model.settings import settings_from
from kb.project import SETTINGS_FILE
from kb.redact import redact
from kb.store.format import yaml_io
from kb.store.git.log import Message
from kb.store.git.repository import Git, GitFailed
from kb.store.write.create import is_boilerplate
from kb.store.write.recovery import moving_work_tree
from kb.store.write.writer import Writer
from kb.text import decode

SAFE = "All your changes stay committed locally."
_ANOTHER_CLONE_WON = (
    "fetch first|non-fast-forward|cannot lock ref|failed to update ref|failed to lock"
    "|incorrect old value|reference already exists"
)


class Overtaken(KbError):
    """Another clone pushed first. Fetching and merging again will do."""


def remote_of(git: Git, branch: str) -> str | None:
    names = git.read("remote").split()
    preferred = (git.config.get(f"branch.{branch}.remote"), "origin")
    return next(
        (name for name in preferred if name in names), names[0] if len(names) == 1 else None
    )


class Remote:
    def __init__(self, writer: Writer, name: str) -> None:
        self.writer = writer
        self.git = writer.require_git()
        self.name = name

    @property
    def url(self) -> str:
        return redact(self.git.config.get(f"remote.{self.name}.url", self.name))

    def tip(self, branch: str) -> str | None:
        """A branch of the remote as last fetched."""
        return self.git.commit_id(f"refs/remotes/{self.name}/{branch}")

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
        if not self.git.ask("merge-base", "HEAD", commit) and self._is_shallow():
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
        self._refuse_private()
        try:
            refspec = f"HEAD:refs/heads/{branch}"
            self.git.transfer("push", "--quiet", "--set-upstream", "--", self.name, refspec)
        except GitFailed as error:
            if re.search(_ANOTHER_CLONE_WON, error.output):
                raise Overtaken(
                    f"Others kept pushing to {self.name} first.", f"{SAFE} Sync again."
                ) from None
            raise KbError(
                f"{self.url} did not take the push: {error.reason}",
                f"{SAFE} If {branch} is protected, use `kb sync --review`.",
            ) from None

    def check_is_store(self, commit: str) -> None:
        """Refuse somebody's code repository, a newer format, and settings that cannot be read."""
        settings = self.git.files_at(commit, [SETTINGS_FILE]).get(SETTINGS_FILE)
        if settings is not None:
            try:
                settings_from(yaml_io.load_mapping(decode(settings)))
            except InvalidData as error:
                # Taking it in would stop every write here. If we had it already, we bring the fix.
                fork = self.git.ask("merge-base", "HEAD", commit) or "HEAD"
                if self.git.files_at(fork, [SETTINGS_FILE]).get(SETTINGS_FILE) != settings:
                    cause = f"Nothing was merged: {self.name} has a bad kb.yaml. {error.message}"
                    raise KbError(cause, f"{SAFE} Sync again once it is mended there.") from None
        elif not all(map(is_boilerplate, self.git.names("ls-tree", "--name-only", commit))):
            raise KbError(f"{self.url} is not a kb store.", "Check the remote's URL.")

    def _is_shallow(self) -> bool:
        return self.git.read("rev-parse", "--is-shallow-repository") == "true"

    def _refuse_private(self) -> None:
        """kb never commits a private entry here, but a person using git may have."""
        unpushed = ("HEAD", "--not", f"--remotes={self.name}", "--", "mistakes")
        options = ("--format=%h", "--no-show-signature", "--regexp-ignore-case", "-Gprivate")
        for commit in self.git.read("log", *options, *unpushed).split():
            paths = self.git.names(
                "diff-tree", "-r", "--root", "--name-only", "--no-commit-id", commit
            )
            if any(map(_is_private, self.git.files_at(commit, paths).values())):
                raise KbError(
                    f"Nothing was pushed: the commit {commit} holds a private entry.",
                    "Take it out of that commit, and use `kb capture --visibility private`.",
                )


def _is_private(data: bytes) -> bool:
    with suppress(InvalidData):
        keys = yaml_io.load_mapping(yaml_io.split_front_matter(decode(data))[0])
        stated = (value for key, value in keys.items() if known_key(key) == "visibility")
        return any(str(value).strip().lower() == "private" for value in stated)
    return bool(re.search(rb"(?im)^visibility: *['\"]?private", data))
