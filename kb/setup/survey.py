"""What `kb init` finds in a project, and the steps that follow from it. It changes nothing.

Each step is a kb command, so that offering it and printing it cannot come to differ.
"""

from __future__ import annotations

import os
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from kb.actions.exchange import import_from
from kb.actions.lint import project_git
from kb.actions.workspace import Workspace
from kb.clients import NAMES, all_clients
from kb.core.errors import KbError
from kb.core.project import repository_root
from kb.core.switch import off_notice, off_project
from kb.core.text import plural
from kb.exchange.finder import NoLessons
from kb.learning import inbox
from kb.learning.database import database_path
from kb.learning.scan import is_of_project
from kb.learning.sources.commits import count_fixes_at_a_glance
from kb.learning.sources.sessions import unanswered_transcripts
from kb.learning.worksheets import models
from kb.setup import install, pre_commit
from kb.store.catalog.catalog import Catalog

_SECONDS_FOR_SESSIONS = 1.5
_FILES_NAMED = 5
# By client: its program, and the files that show a project to use it, beside its own folder.
_SIGNS = {
    "claude-code": ("claude", "CLAUDE.md", ".mcp.json"),
    "codex": ("codex",),
    "gemini-cli": ("gemini", "GEMINI.md"),
    "copilot-cli": ("copilot", ".github/hooks", ".github/copilot"),
    "cursor": ("cursor", ".cursorrules"),
    "opencode": ("opencode", "opencode.json", "opencode.jsonc"),
}
# By target of `kb publish`: the files that show a tool without hooks to be in use.
_READERS = {
    "copilot": (".github/copilot-instructions.md", ".github/instructions"),
    "cursor": (".cursor/rules", ".cursorrules"),
    "bugbot": (".cursor/BUGBOT.md",),
    "agents": ("AGENTS.md",),
}


class Step(NamedTuple):
    """Something to do next: what it is for, and the arguments of the kb command that does it."""

    purpose: str
    arguments: tuple[str, ...]
    is_advised: bool = False  # whether Enter accepts it; never so for one that calls a model
    is_due: Callable[[], bool] = lambda: True  # asked once the steps before it are over


class Survey:
    """A look at the workspace's project. `facts` says, by subject, what is there."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._env = workspace, workspace.env
        self._git = project_git(workspace)
        self._sessions_by_client = Counter[str]()
        self._has_drafts_to_import, self._fixes = False, 0
        self.facts: dict[str, str] = {}
        self.steps: list[Step] = []
        for subject, look in (
            ("Store", self._look_at_store),
            ("Lessons", self._look_for_lessons),
            ("History", self._look_for_fixes),
            ("Sessions", self._look_for_sessions),
            ("Clients", self._look_for_clients),
            ("Model", self._look_for_a_model),
            ("Published", self._look_for_readers),
            ("Commits", self._look_at_git_hook),
        ):
            try:
                self.facts[subject] = look()
            except (KbError, OSError) as error:  # the other subjects are still worth a look
                self.facts[subject] = str(error)

    def to_commit(self) -> tuple[list[str], list[str]]:
        """The clients' settings and the store's files that await a commit, and those git ignores.

        The paths start from the working folder.
        """
        root = self._git.root
        files = [self._workspace.stores.destination().path]
        for client in all_clients(self._env):
            files += install.files_of(client, root) if install.installed(client, root) else []
        paths = self._in_repository(files)
        changed = self._git.uncommitted(*paths)
        return [*map(self._from_here, changed)], [*map(self._from_here, self._git.ignored(paths))]

    def _look_at_store(self) -> str:
        count = self._catalog().count()
        off = off_project(self._env)
        return f"{plural(count, 'entry', 'entries')}. {off and off_notice(off)}".strip()

    def _look_for_lessons(self) -> str:
        root = self._from_here("")
        try:
            found = import_from(self._workspace, root, dry_run=True)
        except NoLessons:
            return "None in the usual files."
        if not found.imported:
            return "All are imported." if found.existing else "None in the usual files."
        files = [each["file"] for each in found.files]
        named = ", ".join(files[:_FILES_NAMED])
        if unnamed := files[_FILES_NAMED:]:
            named += f" and {plural(len(unnamed), 'more file')}. `kb import PATH` takes only some"
        purpose = f"Import {plural(len(found.imported), 'lesson')} into the store, in one commit"
        if ignored := self._git.ignored(self._in_repository(files)):
            purpose += f", though git ignores {', '.join(map(self._from_here, ignored))}"
        # A team that has entries already may have left these files out on purpose.
        is_advised = not (ignored or unnamed or self._catalog().count())
        self.steps.append(Step(purpose, ("import", root), is_advised))
        self._has_drafts_to_import = any(each["drafts"] for each in found.files)
        return f"{len(found.imported)} to import, in {named}."

    def _look_for_fixes(self) -> str:
        with self._inbox() as opened:
            self._fixes = count_fixes_at_a_glance(self._workspace, opened)
        fixes = plural(self._fixes, "likely fix", "likely fixes") if self._fixes else "No plain fix"
        return f"{fixes} to learn from, among the latest commits."

    def _look_for_sessions(self) -> str:
        """Count this project's sessions, the latest first, until the time is up.

        Each transcript must be read to tell which project it belongs to.
        """
        with self._inbox() as opened:
            waiting = unanswered_transcripts(self._env, opened.answered())
        folders = {c.name: os.path.join(c.user_folder(), "") for c in all_clients(self._env)}
        deadline = time.monotonic() + _SECONDS_FOR_SESSIONS
        while waiting and time.monotonic() < deadline:
            if is_of_project(path := waiting.pop(0), self._env, self._workspace.project):
                self._sessions_by_client[next(n for n in NAMES if path.startswith(folders[n]))] += 1
        count = f"{self._sessions_by_client.total()}{' or more' * bool(waiting)}"
        return f"{'None' if count == '0' else count} of this project's to learn from."

    def _look_for_clients(self) -> str:
        root, states = self._git.root, {}
        for client in all_clients(self._env):
            program, *signs = _SIGNS[client.name]
            if any(client.has_plugin(at) or install.installed(client, at) for at in (root, None)):
                states[client.name] = "connected"
            elif self._has_any(client.folder, *signs) or self._sessions_by_client[client.name]:
                states[client.name] = "used here"
            elif self._is_installed(program) or os.path.isdir(client.user_folder()):
                states[client.name] = "on this machine"
        for name, state in states.items():
            if state != "connected":
                purpose = f"Connect {name}, in this project's settings"
                is_advised = state == "used here" or len(states) == 1
                self.steps.append(Step(purpose, ("setup", name), is_advised))
        none = f"None found. `kb setup CLIENT` connects one of {', '.join(NAMES)}"
        return f"{', '.join(f'{name} ({state})' for name, state in states.items()) or none}."

    def _look_for_a_model(self) -> str:
        """Add a step for each thing that a model could learn from. It gives no fact to print."""
        if self._has_drafts_to_import or self._has_drafts():
            step = self._step_with_a_model("the drafts, to make rules of them", "refine")
            self.steps.append(step._replace(is_due=self._has_drafts))
        if self._fixes:
            what = "the fixes' messages and diffs, to find lessons"
            self.steps.append(self._step_with_a_model(what, "learn", "--commits"))
        if self._sessions_by_client:
            what = "parts of the past sessions, to find lessons"
            self.steps.append(self._step_with_a_model(what, "learn"))
        return ""

    def _step_with_a_model(self, what: str, *command: str) -> Step:
        """A step that asks the installed client with the most sessions, or prints a worksheet."""
        able = (name for name in models.CLIENTS if self._is_installed(_SIGNS[name][0]))
        if client := max(able, key=lambda name: self._sessions_by_client[name], default=""):
            return Step(f"Send {client}'s model {what}", (*command, "--with", client))
        return Step(f"Print a worksheet for any model, with {what}", (*command, "--worksheet"))

    def _look_for_readers(self) -> str:
        if published := self._workspace.settings().publish:
            return f"For {', '.join(published)}."
        targets = [name for name, signs in _READERS.items() if self._has_any(*signs)] or ["agents"]
        purpose = "Write the rules for agents and review bots that have no hooks, and commit them"
        self.steps.append(Step(purpose, ("publish", *targets)))
        return ""

    def _look_at_git_hook(self) -> str:
        if pre_commit.is_set_up(self._git):
            return "Linted by a pre-commit hook."
        pre_commit.plan(self._git)  # its error says what to do about a hook that is there already
        purpose = "Lint each commit in this clone for known mistakes"
        self.steps.append(Step(purpose, ("setup", pre_commit.NAME)))
        return ""

    def _inbox(self) -> AbstractContextManager[inbox.Inbox]:
        """The user's inbox, without making one."""
        return inbox.opened(self._env, in_memory=not os.path.exists(database_path(self._env)))

    def _catalog(self) -> Catalog:
        return self._workspace.catalog(self._workspace.stores.destination())

    def _has_drafts(self) -> bool:
        return any(entry.draft for entry in self._catalog().entries("active"))

    def _in_repository(self, files: list[str]) -> list[str]:
        """The paths from the root of those files that git answers for: none in a submodule."""
        real, root = (os.path.realpath(self._env.path(file)) for file in files), self._git.root
        own = (file for file in real if os.path.exists(file) and repository_root(file) == root)
        return [os.path.relpath(file, root) for file in own]

    def _has_any(self, *paths: str) -> bool:
        return any(os.path.exists(os.path.join(self._git.root, path)) for path in paths)

    def _is_installed(self, program: str) -> bool:
        return bool(shutil.which(program, path=self._env.get("PATH")))

    def _from_here(self, path: str) -> str:
        """A path from the project's root, as it is typed in the working folder."""
        return os.path.relpath(os.path.join(self._git.root, path), os.path.realpath(self._env.cwd))
