"""What a branch, or the recent commits, took out of a repository, and where its files moved to."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from kb.core.files import read_code
from kb.core.globs import covers
from kb.core.text import text_of
from kb.store.git.changes import (
    Hunk,
    read_commits,
    read_edits,
    read_hunks,
    read_hunks_by_commit,
    read_paths,
)
from kb.store.git.repository import Git, literal

_COMMITS_SEARCHED = 500
_MOST_COMMITS = 2000  # that removed a file
_MOST_FILES = 50  # of one pattern: enough to tell where a folder went
_MOST_PATHS = 50  # on one command line
_TIPS_REMEMBERED = 200  # how far back in a branch's reflog to look
_STAGED = ""  # in place of a commit
_PROSE = ("*.md", "*.mdc", "*.mdx", "*.rst", "*.adoc", ".*rules", "CHANGES", "CHANGELOG", "NEWS")
_WORDS_APART = bytes(b if b > 127 or re.match(rb"\w", bytes([b])) else 32 for b in range(256))


class Code:
    """A repository's code, without the stores in the `store_folders`.

    Prose is not code either, since a changelog or a published rule keeps an old name for ever.
    """

    def __init__(self, git: Git, store_folders: Iterable[str]) -> None:
        self.git = git
        self._only_code = ["--", ".", *(f":(exclude,glob,icase)**/{name}" for name in _PROSE)]
        self._only_code += [f":(exclude,literal){folder}" for folder in store_folders]

    @cached_property
    def paths(self) -> set[str]:
        """Every file that the project has now, prose too, be it tracked or only not ignored."""
        return set(self.git.files()) - set(self.git.names("ls-files", "--deleted"))

    def moves_since(self, commit: str) -> dict[str, str]:
        """Each file of a commit that the work tree lacks, with its new path or ""."""
        edits = read_edits(self.git, "--find-renames", "--diff-filter=DR", commit, "--")
        return dict((e.moved_from, e.path) if e.moved_from else (e.path, "") for e in edits)

    def hunks_since(self, commit: str) -> list[Hunk]:
        """The change from a commit to the work tree."""
        return read_hunks(self.git, "--find-renames", commit, *self._only_code)

    def recent_hunks(self) -> Iterator[list[Hunk]]:
        """The uncommitted change, then each recent commit's. A merge stands for its whole branch.

        A partial clone has no commits to give, since git would download their files one by one.
        """
        if not self.git.commit_id("HEAD"):
            return
        yield self.hunks_since("HEAD")
        if self.git.is_partial():
            return
        walk = ("--first-parent", "-m", f"--max-count={_COMMITS_SEARCHED}", "--diff-filter=DMR")
        arguments = (*walk, "--find-renames", "HEAD", *self._only_code)
        yield from read_hunks_by_commit(self.git, *arguments, skip_large_files=True).values()

    def lacks(self, names: Iterable[str]) -> set[str]:
        """Those of the names that no file of code holds, not even in a comment.

        A sparse checkout lacks none, since they may be in a file that it leaves out.
        """
        sought = {name.encode() for name in names}
        if not sought or self.git.config.get("core.sparsecheckout") == "true":
            return set()
        hyphenated = {name for name in sought if b"-" in name}
        for path in self.git.files(*self._only_code):
            with suppress(OSError):
                data = text_of(read_code(os.path.join(self.git.root, path)) or b"").encode()
                if len(sought) < 10 and not _holds_any(data, sought):
                    continue
                sought.difference_update(data.translate(_WORDS_APART).split())
                sought -= {name for name in hyphenated if _holds_whole(data, name)}
            if not sought:
                break
        return {name.decode() for name in sought}


def _holds_any(data: bytes, names: Iterable[bytes]) -> bool:
    """Whether any name occurs at all. For a few, that is far quicker than splitting into words."""
    return any(name in data for name in names)


def _holds_whole(data: bytes, name: bytes) -> bool:
    """Whether a hyphenated name stands whole: `dry-run` does in `--dry-run`, not in `dry-runs`."""
    return name in data and bool(re.search(rb"(?<!\w-)\b%s(?![\w-])" % re.escape(name), data))


class Renames:
    """Finds where the files that a repository no longer has were moved to.

    Git is slow to find renames, so it is asked only about the commits that removed such a file.
    """

    def __init__(self, git: Git) -> None:
        self._git = git
        self._by_commit: dict[str, dict[str, str]] = {}

    def of(self, pattern: str) -> dict[str, str]:
        """The old and the present path of each moved file that the pattern covered."""
        covered = [path for path in self.removed_by if covers(pattern, path)][:_MOST_FILES]
        return {old: new for old in covered if (new := self._present_path(old))}

    def today(self, path: str) -> str:
        """Where a file of an old commit is now: the same path, another, or "" if it has gone."""
        is_there = os.path.lexists(os.path.join(self._git.root, path))
        return path if is_there else self._present_path(path)

    def _present_path(self, path: str) -> str:
        passed = set()
        while path in self.removed_by and path not in passed:
            passed.add(path)
            path = self._renames_in(self.removed_by[path]).get(path, "")
            if path and os.path.lexists(os.path.join(self._git.root, path)):
                return path
        return ""

    @cached_property
    def removed_by(self) -> dict[str, str]:
        """The last commit that removed each path, the latest first."""
        if not self._git.commit_id("HEAD"):
            return {}
        removed = dict.fromkeys(read_paths(self._git, "--cached", "--diff-filter=D"), _STAGED)
        for commit in read_commits(self._git, "--diff-filter=D", f"--max-count={_MOST_COMMITS}"):
            for edit in commit.edits:
                removed.setdefault(edit.path, commit.id)
        return removed

    def _renames_in(self, commit: str) -> dict[str, str]:
        """The new path of each file that a commit moved, by its old path."""
        if commit not in self._by_commit:
            sides = ["--cached"] if commit == _STAGED else [f"{commit}^", commit]
            moves = read_edits(self._git, "--find-renames", "--diff-filter=R", *sides, "--")
            self._by_commit[commit] = {edit.moved_from: edit.path for edit in moves}
        return self._by_commit[commit]


def once_held(git: Git, paths: Iterable[str], other: str) -> set[str]:
    """Those of the paths that this branch has, or has removed since it parted from `other`.

    That covers a commit that deletes the file, and a reset that drops the one that added it.
    """
    paths = set(paths)
    if not git.commit_id("HEAD"):
        return set()
    # One folder stands for many paths, which could be too many for a command line.
    wanted = paths if len(paths) < _MOST_PATHS else map(posixpath.dirname, paths)
    limit = ("--", *map(literal, set(wanted)))
    walk = ("--ignore-missing", "--full-history", "-m", "--diff-filter=AD", "HEAD", f"^{other}")
    held = {edit.path for commit in read_commits(git, *walk, *limit) for edit in commit.edits}
    branch = git.branch()
    log = ("--walk-reflogs", f"--max-count={_TIPS_REMEMBERED}", f"refs/heads/{branch}", "--")
    tips = {"HEAD", *(git.read("rev-list", *log).split() if branch else ())}
    found = git.ask("grep", "-z", "--no-color", "--name-only", "-e", "", *tips, *limit) or ""
    return paths & (held | {row.partition(":")[2] for row in found.split("\0")})


def stashed_paths(git: Git, folder: str) -> set[str]:
    """The files under a folder that `git stash` has taken out of the work tree, and still holds."""
    if not git.commit_id("refs/stash"):
        return set()
    # A stash is a merge. Its first parent shows what changed in tracked and staged files. Its
    # untracked files are in its last parent alone, and so they seem deleted.
    walk = ("--walk-reflogs", "--full-history", "-m", "refs/stash", "--", literal(folder))
    tracked, untracked = (
        read_commits(git, o, *walk) for o in ("--first-parent", "--diff-filter=D")
    )
    return {edit.path for stash in (*tracked, *untracked) for edit in stash.edits}
