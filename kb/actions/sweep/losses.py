"""The files and names that a project's code once had and no longer has."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable
from functools import cached_property

from kb.core.globs import covers, path_keys, pattern_key
from kb.model.review.definitions import Loss, Patch
from kb.model.upkeep import renamed_patterns
from kb.store.git.changes import Hunk, read_paths
from kb.store.git.removals import Code, Renames
from kb.store.git.repository import literal
from kb.store.project_files import missing_files

MovedTo = dict[str, list[str]]  # patterns that cover nothing, each with those to use in its place


class Losses:
    """What the code has lost in its recent history, whoever took it away."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._renames = Renames(code.git)

    def scopes(self, patterns: Iterable[str]) -> MovedTo:
        """Those of the patterns that cover no file, each with the patterns to use in its place."""
        gone = missing_files(patterns, self._code.git.root, sys.maxsize)
        return {pattern: renamed_patterns(pattern, self.moves_of(pattern)) for pattern in gone}

    def paths(self, patterns: Iterable[str]) -> MovedTo:
        """Those of the patterns that covered a tracked file, and now cover nothing.

        A file that git now ignores, such as `.env`, has not gone.
        """
        keys = {key for path in self._removed for key in path_keys(path)}
        found = {}
        for pattern in (each for each in set(patterns) if pattern_key(each) in keys):
            lost = [path for path in self._removed if covers(pattern, path)]
            if lost and not self._has(pattern) and not self._code.git.ignored(lost):
                found[pattern] = renamed_patterns(pattern, self.moves_of(pattern))
        return found

    def moves_of(self, pattern: str) -> dict[str, str]:
        """The old and the present path of each moved file that the pattern covered."""
        return self._renames.of(pattern)

    def may_have_changed(self, path: str) -> bool:
        """Whether a file or folder can have changed in the stretch of history that is judged."""
        return True

    def names(self, names: Collection[str]) -> dict[str, Loss]:
        """Those of the names that the code defined and that are now nowhere in it."""
        traced = {name: loss for name in self._absent(names) if (loss := self._trace(name))}
        gone_too = self._code.lacks(loss.new for loss in traced.values() if loss.new)
        return {
            name: loss._replace(new="") if loss.new in gone_too else loss
            for name, loss in traced.items()
        }

    @cached_property
    def _removed(self) -> Collection[str]:
        return self._renames.removed_by

    @cached_property
    def _patches(self) -> list[Patch]:
        """The changes in which to look for a removed name, the latest first."""
        return [_patch(hunks) for hunks in self._code.recent_hunks()]

    def _absent(self, names: Collection[str]) -> set[str]:
        return self._code.lacks(names)

    def _has(self, pattern: str) -> bool:
        plain = pattern_key(pattern).strip("*")  # which spares most paths the slower test
        return any(plain in path and covers(pattern, path) for path in self._code.paths)

    def _trace(self, name: str) -> Loss | None:
        """Find the last change that removed a name, and follow any later renames."""
        for at, patch in enumerate(self._patches):
            if loss := patch.loss_of(name):
                for later in reversed(self._patches[:at]):
                    if (again := later.loss_of(loss.new)) and again.new:
                        loss = loss._replace(new=again.new)
                return loss
        return None


class BranchLosses(Losses):
    """Only what this branch, with its uncommitted edits, has taken away since the commit `fork`."""

    def __init__(self, code: Code, fork: str) -> None:
        super().__init__(code)
        self._fork = fork

    def scopes(self, patterns: Iterable[str]) -> MovedTo:
        return self.paths(patterns)

    def moves_of(self, pattern: str) -> dict[str, str]:
        return {old: new for old, new in self._removed.items() if new and covers(pattern, old)}

    def may_have_changed(self, path: str) -> bool:
        return bool(read_paths(self._code.git, self._fork, "--", literal(path)))

    @cached_property
    def _removed(self) -> dict[str, str]:
        return self._code.moves_since(self._fork)

    @cached_property
    def _patches(self) -> list[Patch]:
        return [_patch(self._code.hunks_since(self._fork))]

    def _absent(self, names: Collection[str]) -> set[str]:
        """Those of the names that the branch removed and the code lacks.

        Its diff is read first, so most branches need no search of the code.
        """
        return self._code.lacks(filter(self._trace, names))


def _patch(hunks: Iterable[Hunk]) -> Patch:
    return Patch((hunk.removed, hunk.added) for hunk in hunks)
