"""Where the files that a repository no longer has went."""

from __future__ import annotations

import os
from functools import cached_property

from kb.core.globs import covers
from kb.store.git.repository import Git

_MOST_COMMITS = 2000  # that removed a file
_MOST_FILES = 50  # of one pattern: enough to tell where a folder went
_STAGED = ""  # in place of a commit


class Renames:
    """Git is slow to find renames, so it is asked only about commits that removed such a file."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._by_commit: dict[str, dict[str, str]] = {}

    def of(self, pattern: str) -> dict[str, str]:
        """The old and the present path of each moved file that the pattern covered."""
        covered = [path for path in self._removed_by if covers(pattern, path)][:_MOST_FILES]
        return {old: new for old in covered if (new := self._present_path(old))}

    def _present_path(self, path: str) -> str:
        passed = set()
        while path in self._removed_by and path not in passed:
            passed.add(path)
            path = self._renames_in(self._removed_by[path]).get(path, "")
            if path and os.path.lexists(os.path.join(self._git.root, path)):
                return path
        return ""

    @cached_property
    def _removed_by(self) -> dict[str, str]:
        """The last commit that removed each path, the latest first."""
        if not self._git.commit_id("HEAD"):
            return {}
        options = ("--name-only", "--no-renames", "--diff-filter=D")
        removed = dict.fromkeys(self._git.names("diff", "--cached", *options), _STAGED)
        for commit, path in self._git.changed_paths("%H", "D", f"--max-count={_MOST_COMMITS}"):
            removed.setdefault(path, commit)
        return removed

    def _renames_in(self, commit: str) -> dict[str, str]:
        if commit not in self._by_commit:
            command = ("diff", "--cached") if commit == _STAGED else ("diff-tree", "-r", commit)
            options = ("--no-commit-id", "--find-renames", "--name-status", "--diff-filter=R")
            fields = self._git.names(*command, *options)  # a status, the old path, the new path
            self._by_commit[commit] = dict(zip(fields[1::3], fields[2::3], strict=True))
        return self._by_commit[commit]
