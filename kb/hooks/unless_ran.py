"""Whether a guard with `unless_ran` still has to speak, given what the session has done.

A pass holds until the project is edited. The session's log, which after_tool.py keeps, has the
edits that a call shows. The times of tracked files show the rest, such as a script's or a pull's.
"""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property
from stat import S_ISDIR
from typing import TYPE_CHECKING

from kb.clients.messages import Step
from kb.core import exits, guards, prerequisites
from kb.core.environment import Environment
from kb.core.project import PROJECT_FOLDER, is_repository, project_root, repository_root
from kb.core.text import encodable
from kb.error_log import swallowing
from kb.hooks.after_tool import logged_work
from kb.hooks.session import Session
from kb.store.git.repository import QuickGit

if TYPE_CHECKING:
    from kb.core.prerequisites import Prerequisite
    from kb.core.shell import Command
    from kb.hooks.after_tool import Deed
    from kb.store.catalog.reader import GuardRow

_NOT_THE_WORK = {".git", PROJECT_FOLDER}  # recording a lesson undoes no pass


def still_firing(rows: list[GuardRow], step: Step, session: Session) -> list[GuardRow]:
    """The rows, less those whose `unless_ran` has passed.

    The others of that kind gain `to_run`, the commands that are still wanted, `run_in`, their
    project's folder if it is not the call's, and `since`, which changes with each edit or failure.
    """
    if not any("unless_ran" in row["guard"] for row in rows):
        return rows
    log, env = logged_work(session.notes), session.env
    judged = [_judged(row, step, log, env) if "unless_ran" in row["guard"] else row for row in rows]
    return [row for row in judged if row.get("to_run", True)]


def _judged(row: GuardRow, step: Step, log: list[Deed], env: Environment) -> GuardRow:
    """One guard's row with `to_run`, `run_in` and `since`, as `still_firing` describes them."""
    commands = exits.commands_of(step.call.command)
    root = project_root(os.path.realpath(row["folder"]))
    roots = {
        place: project_root(_absolute(step.cwd, prerequisites.folder_of(commands[place]), env))
        for place in guards.places_met(row["guard"], step.call.tool, commands)
    }
    # A line may push two projects, and a push in a submodule is that submodule's.
    own = {place: each for place, each in roots.items() if _is_below(root, each)}
    own = {place: each if is_repository(each) else root for place, each in own.items()}
    projects = {
        place: _Project(each, log, env)
        for place, each in (own or dict.fromkeys(roots or [0], root)).items()
    }
    to_run = [
        text
        for text in guards.listed(row["guard"], "unless_ran")
        if not all(
            project.has_passed(wanted, commands, place, step.cwd)
            for wanted in prerequisites.asked_by(text)
            for place, project in projects.items()
        )
    ]
    first = next(iter(projects.values()))
    run_in = "" if first.holds(step.cwd, ".") else first.root
    return row | {"to_run": to_run, "run_in": run_in, "since": str(first.setback)}


class _Project:
    """What a session has run and edited in one project."""

    def __init__(self, root: str, log: list[Deed], env: Environment) -> None:
        self.root = root
        self.setback = 0.0  # the time of the latest edit or failure that has undone a pass
        self._log = log
        self._env = env

    def has_passed(self, wanted: Prerequisite, line: list[Command], place: int, cwd: str) -> bool:
        """Whether it will have passed since the last edit, when the line gets to that place."""
        verdict = prerequisites.verdict_of_line(
            wanted, line, place, lambda at: self.holds(cwd, at), lambda of: self._edited(cwd, of)
        )
        if verdict is not None:
            return verdict
        latest = next((deed for deed in reversed(self._log) if self._bears_on(wanted, deed)), None)
        if latest and latest.get("passed") and self._last_written <= latest["time"]:
            return True
        if latest:
            undone = self._last_written if latest.get("passed") else latest["time"]
            self.setback = max(self.setback, undone)
        return False

    def holds(self, cwd: str, path: str) -> bool:
        """Whether a path is in this project, and not in a repository or worktree inside it."""
        path = _absolute(cwd, path, self._env)
        return _is_below(self.root, path) and repository_root(path) in (self.root, None)

    def _bears_on(self, wanted: Prerequisite, deed: Deed) -> bool:
        """Whether a deed is an edit here, a pass of the command, or a failure of any part of it."""
        if "edited" in deed:
            return self._edited(deed["cwd"], deed["edited"])
        is_its_run = wanted.is_met_by if deed["passed"] else wanted.is_run_by
        return is_its_run(deed["marks"]) and self._ran_here(deed)

    def _ran_here(self, deed: Deed) -> bool:
        """Whether a command ran in this project.

        After `cd .. && make`, some clients report as its `cwd` the folder that the `cd` led to.
        """
        cwd, folder = deed["cwd"], deed["folder"]
        if set(folder.split("/")) == {".."} and not repository_root(
            os.path.normpath(f"{cwd}/{folder}")
        ):
            folder = "."
        return self.holds(cwd, folder)

    def _edited(self, cwd: str, paths: list[str]) -> bool:
        """Whether any of these files is part of the project's work, and not ignored by git."""
        inside = (_absolute(cwd, path, self._env) for path in paths if self.holds(cwd, path))
        names = [name for path in inside if _is_work(name := os.path.relpath(path, self.root))]
        if names and is_repository(self.root):
            with swallowing(self._env, "guards", Exception):
                return bool(set(names).difference(QuickGit(self.root, self._env).ignored(names)))
        return bool(names)

    @cached_property
    def _last_written(self) -> float:
        """When a tracked file was last written. Times in the future come from a wrong clock."""
        if not is_repository(self.root):
            return 0.0
        latest, now = 0.0, self._env.seconds()
        with swallowing(self._env, "guards", Exception):
            for name in filter(_is_work, QuickGit(self.root, self._env).names("ls-files")):
                with suppress(OSError):
                    found = os.lstat(os.path.join(self.root, name))
                    if latest < found.st_mtime <= now and not S_ISDIR(found.st_mode):
                        latest = found.st_mtime
        return latest


def _is_work(name: str) -> bool:
    return _NOT_THE_WORK.isdisjoint(name.replace(os.sep, "/").split("/"))


def _is_below(root: str, path: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(root, ""))


def _absolute(cwd: str, path: str, env: Environment) -> str:
    path = encodable(path).replace("\0", "")
    return os.path.realpath(os.path.join(cwd, env.home + path[1:] if path[:1] == "~" else path))
