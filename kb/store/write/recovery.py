"""Recover after a writer was killed, git wiped uncommitted files, or a worktree was removed.

This runs under the store's lock, so no other writer is alive.

kb keeps a spare of each file that it saved and could not commit, since `git clean`, `reset --hard`
and `stash` take such files away. The spare then becomes a kept copy (see format/loading.py), which
readers see at once and the next write commits. A change that somebody has committed by hand is
git's from then on, so a revert of it stands.
"""

from __future__ import annotations

import glob
import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kb.core.environment import Notify
from kb.core.errors import InvalidData, KbError
from kb.core.files import (
    TEMPORARY_SUFFIX,
    Busy,
    list_folder,
    locked,
    remove_if_present,
    write_atomic,
)
from kb.core.text import decode
from kb.error_log import swallowing
from kb.model.entry import Entry
from kb.model.fields import changed_fields
from kb.store.format.entry import parse_entry
from kb.store.format.loading import keep_copies, note_wiped, other_files, text_or_none
from kb.store.git.changes import read_commits, read_paths
from kb.store.git.log import Log
from kb.store.git.repository import Git, literal
from kb.store.places import SPARES_FILE, Store, entry_id_of
from kb.store.write.journal import Journal

_HEARTBEAT_SLACK_SECONDS = 0.5
_ORPHAN_WAIT_SECONDS = 30
_IDLE_COMMANDS = {b"cat-file", b"daemon", b"fsmonitor--daemon", b"log"}


# After a crash


def recover(store: Store, git: Git, journal: Journal, notify: Notify) -> None:
    """Clean up before a write: a dead writer's git locks, its half-made merge, and wiped files."""
    if interrupted := journal.interrupted_git():
        _remove_own_locks(git, *interrupted)
        journal.clear("git-started")
    if move := journal.read("move"):
        _roll_back(git, journal, notify, **move)
        journal.clear("move")
    _rescue(store, git)
    if journal.read("uncommitted"):
        for path in glob.glob(f"**/.*{TEMPORARY_SUFFIX}", root_dir=store.path, recursive=True):
            remove_if_present(store.file(path))


def rescue_for_a_read(store: Store) -> None:
    """Make uncommitted changes that git has wiped visible to readers again, as kept copies.

    It does not wait for the store's lock, since a writer that holds it has already done this.
    """
    with (
        swallowing(store.env, "rescue uncommitted work", KbError, OSError),
        suppress(Busy),
        locked(store.path, wait=0),
    ):
        _rescue(store, Git.of(store))


@contextmanager
def moving_work_tree(git: Git, journal: Journal, target: str) -> Iterator[None]:
    """Surround a merge or a switch, so that `recover` can roll it back if kb is killed in it.

    Git does not change the work tree in one step.
    """
    move = {"start": git.commit_id("HEAD"), "target": git.commit_id(target)}
    journal.write("move", move | {"dirty": list(git.uncommitted())})
    try:
        yield
    except Exception:  # the caller has seen this failure; an interrupt leaves the note
        journal.clear("move")
        raise
    journal.clear("move")


def _rescue(store: Store, git: Git) -> None:
    with swallowing(store.env, "rescue uncommitted work", OSError):
        Spares(store).rescue(git)
        _adopt_orphans(store, git)


def _remove_own_locks(git: Git, started: float, last_alive: float) -> None:
    """Remove the locks that were taken while the dead writer's git ran, and no others."""
    deadline = time.monotonic() + _ORPHAN_WAIT_SECONDS
    while _git_is_running(git.root):  # git may have outlived kb, and then it tidies up itself
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
    for folder in set(git.folders):
        for pattern in ("*.lock", "objects/*.lock", "refs/**/*.lock", "logs/**/*.lock"):
            for name in glob.glob(pattern, root_dir=folder, recursive=True):
                path = os.path.join(folder, name)
                with suppress(FileNotFoundError):
                    if started <= os.stat(path).st_mtime <= last_alive + _HEARTBEAT_SLACK_SECONDS:
                        os.unlink(path)


def _git_is_running(root: str) -> bool:
    """Whether a git command runs in this work tree. Only Linux can tell; elsewhere, none does."""
    for process in glob.glob("/proc/[0-9]*"):
        with suppress(OSError):
            if os.readlink(f"{process}/cwd") == root:
                with open(f"{process}/cmdline", "rb") as file:
                    program, *arguments = file.read().split(b"\0")
                if os.path.basename(program) == b"git" and not _IDLE_COMMANDS & set(arguments):
                    return True
    return False


def _roll_back(
    git: Git,
    journal: Journal,
    notify: Notify,
    start: str | None,
    target: str,
    dirty: list[str],
) -> None:
    """Put back the files that a half-made merge or switch had reached."""
    head = git.commit_id("HEAD")
    for pattern in (".merge_file_*", "..merge_file_*"):  # what git hands the driver, and its draft
        for name in set(glob.glob(pattern, root_dir=git.root)).difference(dirty):
            remove_if_present(os.path.join(git.root, name))
    if git.commit_id("MERGE_HEAD") == target:
        git.change("merge", "--quit")
    if not start or head != start:
        return
    reached = set(read_paths(git, start, target, "--"))
    paths = sorted((git.uncommitted().keys() & reached).difference(dirty))
    if not paths:
        return
    git.change("reset", "--quiet", paths=paths)
    # Somebody may have edited one of them since the crash, so they are moved aside, not deleted.
    aside = os.path.join(journal.folder, f"interrupted-{int(git.env.seconds())}")
    for path in paths:
        if os.path.lexists(source := os.path.join(git.root, path)):
            os.makedirs(os.path.dirname(os.path.join(aside, path)), exist_ok=True)
            shutil.move(source, os.path.join(aside, path))
    if tracked := list(git.files_at(start, paths)):
        git.change("checkout", start, paths=tracked)
    notify(f"Rolled back an interrupted sync. The files as it left them are in {aside}.")


def _adopt_orphans(store: Store, git: Git) -> None:
    """Move the uncommitted changes of removed worktrees into this one's queue."""
    for orphan in store.orphaned_queues:
        gone = Store(store.name, store.path, store.kind, store.env)
        gone.queue_dir = orphan
        Spares(gone).rescue(git, work_tree_is_gone=True)
        _move_queue(orphan, store.queue_dir)


def _move_queue(source: str, target: str) -> None:
    names = [
        f"events/{id_}/{name}"
        for id_ in list_folder(os.path.join(source, "events"))
        for name in list_folder(os.path.join(source, "events", id_))
    ]
    names += [os.path.relpath(copy, source) for copy in other_files(source).values()]
    for name in list_folder(os.path.join(source, "mistakes")):
        if not os.path.exists(os.path.join(target, "mistakes", name)):  # else at the next write
            names += [f"originals/{name}", f"wiped/{name}", f"mistakes/{name}"]
    for name in names:
        with suppress(FileNotFoundError):
            os.renames(os.path.join(source, name), os.path.join(target, name))


# Spare copies of what could not be committed


class _Spare(NamedTuple):
    text: str
    head: str  # the commit that was checked out when it was saved, if any


class Spares:
    """The spare copies of one work tree's uncommitted files."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = os.path.join(store.queue_dir, SPARES_FILE)

    def add(self, files: Mapping[str, str], head: str | None) -> None:
        """Keep a spare of each text, by its path in the store. `head` is the current commit."""
        inside = {path: text for path, text in files.items() if not path.startswith("../")}
        self._save(self._read() | {path: _Spare(text, head or "") for path, text in inside.items()})

    def clear(self) -> None:
        self._save({})

    def rescue(self, git: Git, *, work_tree_is_gone: bool = False) -> None:
        """Turn each spare whose change has left the work tree into a kept copy.

        The caller must hold the store's lock.
        """
        spares = self._read()
        texts = {
            p: None if work_tree_is_gone else text_or_none(self._store.file(p)) for p in spares
        }
        changed = [path for path in spares if texts[path] != spares[path].text]
        lost, originals, wiped = {}, {}, {}
        heads = {path: spares[path].head for path in changed}
        for head in set(heads.values()):
            paths = [path for path in changed if heads[path] == head]
            before, since = self._texts_at(head, paths), self._committed(git, head, paths)
            for path in paths:
                spare, old, now = spares.pop(path), before.get(path, ""), texts[path]
                if now is not None and _has_change(path, old, spare.text, now):
                    spares[path] = spare._replace(text=now)  # somebody has only edited it
                elif not any(_has_change(path, old, spare.text, t) for t in since.get(path, ())):
                    # A copy that was made meanwhile has this change, and a later one.
                    copy = text_or_none(os.path.join(self._store.queue_dir, path))
                    lost[path], originals[path] = copy or spare.text, old
                    wiped[path] = spare.text
        if changed:
            keep_copies(self._store, lost, originals)
            note_wiped(self._store, wiped)
            self._save(spares)

    def _committed(self, git: Git, head: str, paths: list[str]) -> dict[str, list[str]]:
        """The texts that commits on any branch have given these files since `head`."""
        span = ("--ignore-missing", "--full-history", "--branches", *([f"^{head}"] if head else []))
        folder = literal(self._store.in_repository(""))
        wanted, texts = set(map(self._store.in_repository, paths)), dict[str, list[str]]()
        for commit in read_commits(git, "--diff-filter=AM", *span, "--", folder):
            if any(edit.path in wanted for edit in commit.edits):
                for path, text in self._texts_at(commit.id, paths).items():
                    texts.setdefault(path, []).append(text)
        return texts

    def _texts_at(self, commit: str, paths: list[str]) -> dict[str, str]:
        found = Log(self._store).files_at(commit, paths) if commit else {}
        return {path: decode(data, errors="replace") for path, data in found.items()}

    def _read(self) -> dict[str, _Spare]:
        with suppress(OSError, ValueError), open(self._file, "rb") as file:
            return {path: _Spare(*spare) for path, spare in json.load(file).items()}
        return {}

    def _save(self, spares: Mapping[str, _Spare]) -> None:
        if spares:
            write_atomic(self._file, json.dumps(spares))
        elif os.path.exists(self._file):  # asked first, since the folder may be read-only
            remove_if_present(self._file)


def _has_change(path: str, before: str, after: str, text: str) -> bool:
    """Whether a file's `text` has the change from `before` to `after`, perhaps reworded."""
    if not path.startswith("mistakes/"):  # no other file is ever rewritten
        return True
    id_ = entry_id_of(path)
    try:
        old, new, now = (parse_entry(id_, t) if t else Entry() for t in (before, after, text))
    except InvalidData:
        return text != before
    events = {event.id for event in new.history} - {event.id for event in old.history}
    fields = changed_fields(old, new).keys()
    has_events = events <= {event.id for event in now.history}
    return has_events and not (fields and fields.isdisjoint(changed_fields(old, now)))
