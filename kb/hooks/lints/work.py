"""Finds what an agent has written in a turn, by taking a baseline and later comparing with it.

A baseline is a snapshot of the work tree (store/git/snapshot.py). It has to say what the files with
uncommitted changes held, and those may hold secrets. So most of their lines are saved only as
checksums, which is enough to know a line again if it is still there.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

from kb.clients.base import Client
from kb.clients.messages import AFTER_TOOL, BEFORE_TOOL, TURN_END, HookEvent, Step
from kb.core.files import read_code, read_or_empty
from kb.core.project import ancestors, is_repository
from kb.error_log import swallowing
from kb.hooks.lints.baselines import ACTIVE, ENDED, MARKED, READY, sends_all_events
from kb.hooks.lints.project import LintedProject, by_project
from kb.redact import redact
from kb.store.git.changes import read_paths
from kb.store.git.repository import Git, GitFailed, QuickGit
from kb.store.git.snapshot import Snapshot, Work, take

_NO_BASELINE = "git could not list the changes in {}, so only edits are linted. See `kb doctor`."
_MOST_BYTES_AS_TEXT = 400_000  # about a tenth of a second of looking for secrets
_TRUNKS = ("HEAD", "main", "master", "trunk", "develop")

# A saved file: each of its lines, or that line's checksum.
_Lines = list[bytes | int]


class _Restored(bytes):
    """A file's bytes as far as they could be restored, with the lines that were `saved` of it."""

    saved: _Lines


def git_of(project: LintedProject) -> Git | None:
    """The project's repository, or None if it has none."""
    return QuickGit(project.root, project.env) if is_repository(project.root) else None


def take_baseline(event: HookEvent, root: str) -> None:
    """Save the work tree as it is, so that none of it is held against the agent.

    Two kinds of work stay to be linted: an interrupted turn's, and that of a call with no hook
    before it. If git fails, an empty baseline is saved, so that it is not tried at each call.
    """
    with LintedProject(event, root) as project:
        baseline, git = project.baseline, git_of(project)
        if not (git and baseline.can_be_kept):
            return
        old, last_call = load_baseline(project), baseline.time_of(ACTIVE)
        new = _snapshot(project, git)
        is_late = event.moment in (AFTER_TOOL, TURN_END)
        is_in_a_call = is_late or event.moment == BEFORE_TOOL
        if is_in_a_call and baseline.activate():
            return  # the hook of a call beside this one was quicker, and its call may have begun
        if new and is_late:
            _leave_out_the_agents_work(new, event, project)
        elif new and old and last_call:
            new = Work(git, project.checks_for, old, new).left_open(last_call)
        _save(project, new, ACTIVE if is_in_a_call or last_call else READY)


def finish_turn(event: HookEvent, project: LintedProject, client: Client) -> Work | None:
    """What the agent has written since the baseline, or None if nothing or if that is not known.

    Where kb hears of every call and none was made, any change is somebody else's. The baseline is
    then removed, unless the next turn may begin with no hook to take another.
    """
    baseline, work, new = project.baseline, None, None
    is_real_client = sends_all_events(client, event) or bool(read_or_empty(event.transcript, 1))
    may_have_missed_a_call = not (is_real_client and client.reports_every_write)
    if not (baseline.state == ACTIVE or (baseline.state and may_have_missed_a_call)):
        baseline.remove()
        return None
    if project.checks and not baseline.activate(READY, ENDED):
        take_baseline(event, project.root)
    if project.checks and (old := load_baseline(project)) and (git := git_of(project)):
        new = take(git, lambda path: not is_real_client and project.checks_for(path))
        work = Work(git, project.checks_for, old, new)
    if is_real_client:
        baseline.remove()
    else:
        _save(project, new, ENDED if new else MARKED)
    return work


def text_before(step: Step, now: bytes | None) -> bytes | None:
    """What the one file of an edit held before it, if the payload shows that; otherwise None."""
    if len(step.call.paths) != 1:
        return None
    if step.original or (step.original == "" and not step.replaced):
        return step.original.encode(errors="replace")
    new, old = (text.encode(errors="replace") for text in (step.call.text, step.replaced))
    can_be_undone = step.call.tool == "Edit" and new and old and now and now.count(new) == 1
    return now.replace(new, old) if now and can_be_undone else None


def paths_of_the_branch(project: LintedProject) -> list[str]:
    """The files that this branch's commits have changed since it left a branch such as main.

    There are none on such a branch itself, and none if git cannot tell.
    """
    refs = [f"refs/{where}/{name}" for where in ("heads", "remotes/*") for name in _TRUNKS]
    with suppress(GitFailed):
        git = git_of(project)
        if git and (trunks := git.read("for-each-ref", "--format=%(objectname)", *refs).split()):
            return read_paths(git, git.read("merge-base", "HEAD", *trunks), "HEAD", "--")
    return []


def _snapshot(project: LintedProject, git: Git) -> Snapshot | None:
    """The work tree as it is now, or None if git fails. The agent then hears of that."""
    with swallowing(project.env, "lints", GitFailed):
        return take(git, project.checks_for)
    if project.checks:
        project.env.gaps.append(_NO_BASELINE.format(project.root))
    return None


def _leave_out_the_agents_work(
    snapshot: Snapshot, event: HookEvent, project: LintedProject
) -> None:
    """Make a snapshot from after a call stand for the work tree before it.

    The agent's files are those that the call names, and those written since the turn began. Where
    the payload does not show what one held, the last commit is the best guess.
    """
    named = by_project(event, event.step.call.changed_paths).get(project.root, [])
    began = project.baseline.time_of(MARKED)
    recent = [path for path in snapshot.stamps if began and _is_newer(project, path, began)]
    for path in {*named, *recent}:
        snapshot.stamps.pop(path, None)
        now = snapshot.copies.pop(path, None)
        if now and path in named and (before := text_before(event.step, now)):
            snapshot.stamps[path], snapshot.copies[path] = "", before


def _is_newer(project: LintedProject, path: str, time: int) -> bool:
    """Whether a file was written, moved or removed after this time. Its folder dates a removal."""
    file = os.path.join(project.root, path)
    for each in (file, *ancestors(os.path.dirname(file))):
        with suppress(OSError):
            status = os.lstat(each)
            return max(status.st_mtime_ns, status.st_ctime_ns) > time
    return True


# Saving a snapshot without its secrets


def load_baseline(project: LintedProject) -> Snapshot | None:
    """The saved snapshot, or None. A line that only had a checksum, and has gone, is left blank."""
    if not (saved := project.baseline.load()):
        return None
    head, reflog, stamps, files = saved
    copies = {path: _restored(project, path, lines) for path, lines in files.items()}
    return Snapshot(head, reflog, stamps, copies)


def _save(project: LintedProject, snapshot: Snapshot | None, state: str) -> None:
    files = dict(_as_saved(project, snapshot)) if snapshot else {}
    project.baseline.save((*snapshot[:3], files) if snapshot else None, state)


def checksum_of_file(data: bytes) -> int:
    """A checksum of a file's lines. That of a restored file is the one that its original had."""
    lines = data.saved if isinstance(data, _Restored) else data.split(b"\n")
    return crc32(repr([each if isinstance(each, int) else crc32(each) for each in lines]).encode())


def _as_saved(project: LintedProject, snapshot: Snapshot) -> Iterator[tuple[str, _Lines | None]]:
    """Each copy's path and lines. A line is kept as text only if a lint might match in its file.

    Without the text, an old match that the agent has reformatted would seem to be new.
    """
    room = _MOST_BYTES_AS_TEXT
    for path, data in snapshot.copies.items():
        if data is None:
            yield path, None
        elif isinstance(data, _Restored):  # from an interrupted turn
            yield path, data.saved
        else:
            harmless: set[bytes] = set()
            if len(data) <= room and project.could_match(path, data):
                harmless, room = _lines_without_secrets(data), room - len(data)
            yield path, [line if line in harmless else crc32(line) for line in data.split(b"\n")]


def _lines_without_secrets(data: bytes) -> set[bytes]:
    text = data.decode(errors="surrogateescape")  # so that a line in Latin-1 comes back unchanged
    return set(redact(text).encode(errors="surrogateescape").split(b"\n"))


def _restored(project: LintedProject, path: str, lines: _Lines | None) -> bytes | None:
    """A saved file's bytes, with each checksum replaced by the line on disk that has it."""
    if lines is None:
        return None
    on_disk = {}
    with suppress(OSError):
        data = read_code(os.path.join(project.root, path)) or b""
        on_disk = {crc32(line): line for line in data.split(b"\n")}
    on_disk[crc32(b"")] = b""
    # A space stands for a line that has gone, so that emptying a line is still a change.
    found = (on_disk.get(line, b" ") if isinstance(line, int) else line for line in lines)
    restored = _Restored(b"\n".join(found))
    restored.saved = lines
    return restored
