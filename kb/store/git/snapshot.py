"""A work tree at one moment, and what has been written in it since, committed or not.

Git knows the files that were clean, so a snapshot copies only the dirty ones. What a pull, a merge,
a rebase or a switch of branch brings was not written here. HEAD's reflog tells that apart.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from kb.core.files import read_code, read_or_empty
from kb.core.project import git_folder
from kb.store.git.changes import read_commits
from kb.store.git.repository import Git
from kb.store.git.versions import Change, Wanted, by_hand, changes_of
from kb.store.places import stamp

_MOST_COPIES = 2000
_MOST_LOOKED_UP = 1000
_MOST_BYTES = 16 * 1024 * 1024
_OWN_COMMIT = rb"(?m)^\w+ (\w+) [^\t\n]*\tcommit(?: \((?:initial|amend)\))?:"
_UNFINISHED = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "SQUASH_MSG")  # each names a commit


class Snapshot(NamedTuple):
    """A work tree at one moment: its commit, and the files that differ from that.

    `head` is "" before the first commit. `reflog` is how many bytes HEAD's reflog had. Each dirty
    path has a stamp, which changes when the file does. Those that a lint covers have a copy too, as
    far as there is room. None stands for no file.
    """

    head: str
    reflog: int
    stamps: dict[str, str]
    copies: dict[str, bytes | None]

    def texts_of(self, git: Git, paths: Collection[str]) -> dict[str, bytes | None]:
        """The bytes that these files had then, by path. A dirty file with no copy is left out."""
        clean = [path for path in paths if path not in self.stamps]
        asked = clean if self.head else []
        if len(asked) > _MOST_LOOKED_UP:  # git is slow to find that each of many is new
            asked = [*set(git.names("ls-tree", "-r", "--name-only", self.head)).intersection(asked)]
        committed = git.files_at(self.head, asked) if asked else {}
        copied = {path: self.copies[path] for path in paths if path in self.copies}
        return {path: committed.get(path) for path in clean} | copied


def take(git: Git, wanted: Wanted) -> Snapshot:
    """The work tree as it is now, with copies of the dirty files that are `wanted`."""
    head = git.commit_id("HEAD") or ""
    stamps = {path: _stamp(git, path) for path in git.uncommitted() if not path.endswith("/")}
    copies: dict[str, bytes | None] = {}
    room = _MOST_BYTES
    for path in list(stamps)[:_MOST_COPIES]:
        if room > 0 and wanted(path):
            with suppress(OSError):
                copies[path] = read_code(os.path.join(git.root, path))
        room -= len(copies.get(path) or b"")
    reflog = _reflog_path(git)
    return Snapshot(head, os.path.getsize(reflog) if os.path.isfile(reflog) else 0, stamps, copies)


class Work:
    """What has been written between two snapshots, of which the `new` one is of this moment.

    `change` goes from the old texts to those on disk, for each file that was written to.
    `uncopied` has the wanted files whose old text is not known.
    """

    def __init__(self, git: Git, wanted: Wanted, old: Snapshot, new: Snapshot) -> None:
        self._git, self._old, self._new = git, old, new
        own = _own_commits(git, old) if old[:2] != new[:2] else []
        self._commits = read_commits(git, "--no-walk", revisions=own) if own else []
        committed = (edit.path for commit in self._commits for edit in commit.edits)
        touched = dict.fromkeys((*old.stamps, *new.stamps, *committed))
        paths = [path for path in touched if old.stamps.get(path) != _stamp(git, path)]
        read = by_hand(git, filter(wanted, paths))
        before = old.texts_of(git, read)
        self._known = set(before)
        self.uncopied = [path for path in read if path not in before]
        self.change: Change = {path: (None, None) for path in paths if path not in before}
        self.change |= _differing(before, self._on_disk(before))

    def own_steps(self, paths: Collection[str]) -> list[Change]:
        """How these files changed in each commit that was made here, and since the last commit."""
        edits = [[edit for edit in each.edits if edit.path in paths] for each in self._commits]
        uncommitted = _differing(self._at(self._new.head, paths), self._on_disk(paths))
        return [*changes_of(self._git, bool, edits), uncommitted]

    def incoming(self, paths: Collection[str]) -> Change:
        """What a merge or the like that is under way brings to these files."""
        folder = git_folder(self._git.root)
        marks = (read_or_empty(os.path.join(folder, name), 200) for name in _UNFINISHED)
        if not (commit := re.search(rb"[0-9a-f]{40,64}", b" ".join(marks))):
            return {}
        return _differing(self._at(self._new.head, paths), self._at(commit[0].decode(), paths))

    def left_open(self, until: int) -> Snapshot:
        """A baseline for the turn after an interrupted one, whose work has not been linted.

        Files that were written up to `until`, in nanoseconds, keep their old texts, so that they
        still count as changed. Later changes are a person's, and are taken as they are now.
        """
        early = [path for path in self.change if _changed_at(self._git, path) <= until]
        stamps = self._new.stamps | dict.fromkeys(early, "")  # which no file has
        copies = self._new.copies | {path: self.change[path][0] for path in early}
        for path in set(early) - self._known:
            del copies[path]
        return Snapshot(self._new.head, self._old.reflog, stamps, copies)

    def _at(self, commit: str, paths: Collection[str]) -> dict[str, bytes | None]:
        return Snapshot(commit, 0, {}, {}).texts_of(self._git, paths)

    def _on_disk(self, paths: Iterable[str]) -> dict[str, bytes | None]:
        return {path: read_code(os.path.join(self._git.root, path)) for path in paths}


def _differing(before: dict[str, bytes | None], after: dict[str, bytes | None]) -> Change:
    return {path: (text, after[path]) for path, text in before.items() if text != after[path]}


def _own_commits(git: Git, old: Snapshot) -> list[str]:
    """The commits that `git commit` has made in this work tree since a snapshot, but no merges."""
    if not os.path.isfile(_reflog_path(git)):  # it is turned off, or in a reftable
        known = ("--not", "--remotes", *filter(None, [old.head]))
        options = ("--first-parent", "--no-merges", "--ignore-missing", "--max-count=50")
        return git.read("rev-list", *options, "HEAD", *known, "--").split()
    with open(_reflog_path(git), "rb") as file:
        file.seek(old.reflog)
        return [commit.decode() for commit in re.findall(_OWN_COMMIT, file.read())]


def _reflog_path(git: Git) -> str:
    return os.path.join(git_folder(git.root), "logs", "HEAD")


def _stamp(git: Git, path: str) -> str:
    return str(stamp(os.path.join(git.root, path)))


def _changed_at(git: Git, path: str) -> int:
    with suppress(OSError):
        return os.lstat(os.path.join(git.root, path)).st_mtime_ns
    return 0
