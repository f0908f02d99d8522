"""Before a tool call: guards, cues and workarounds. With nothing to say it loads only SQLite."""

from __future__ import annotations

import os
import sqlite3
from contextlib import ExitStack, suppress

from kb.agents import reference
from kb.agents.hooks import workaround_reply
from kb.agents.messages import Reply, Step
from kb.environment import Environment
from kb.error_log import swallowing
from kb.model.activity import Activity, code_in
from kb.model.guards import OWN_TOOLS, Call
from kb.project import from_project_root
from kb.store.catalog.cues import Cued, cued_by
from kb.store.catalog.guards import firing_guards
from kb.store.catalog.saved import SavedCatalogs
from kb.store.config import Stores
from kb.targets import parts_by_project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kb.store.catalog.guards import GuardRow
    from kb.workspace import Workspace

_UNSURE = "Guards may be missing or out of date. `kb doctor` says why."
_PRINTERS = ("cat", "head", "tail", "sed", "nl", "less", "bat")


def before_tool(step: Step, env: Environment) -> Reply:
    reply, said = Reply(), []
    with _Look(env) as look:
        stores = look.stores
        if rows := look.firing(step.call, step.cwd):
            from kb.agents.hooks.guard_reply import reply_to_guards  # it counts, through the API

            reply = reply_to_guards(rows, step, env, look.workspace)
        with swallowing(env, "cues", Exception):
            if not reply.deny and (cued := look.cued(_activity(step, env))):
                from kb.agents.hooks.rules import rules_at_cues  # most calls meet no cue

                said.append(rules_at_cues(cued, step, stores, [row["id"] for row in rows]))
        with swallowing(env, "workarounds", Exception):
            if step.call.command and not rows:
                said.append(workaround_reply.before_command(step, stores))
    if text := "\n".join(filter(None, said)):
        reply.text = "\n".join(filter(None, [reply.text, reference.wrap(text)]))
    return reply


def guards_on(step: Step, env: Environment) -> list[GuardRow]:
    with _Look(env) as look:
        return look.firing(step.call, step.cwd)


class _Look(ExitStack):
    """One look at the stores. Opening Workspace would take a hook from 2 times Python to 5."""

    def __init__(self, env: Environment) -> None:
        super().__init__()
        self.workspace: Workspace | None = None  # used only if what is saved will not do
        self._opened = _knowledge_base(env) if env.kept else None
        self.stores = self._opened.stores if self._opened else Stores(env)
        self._saved = self.enter_context(SavedCatalogs(self.stores))

    def firing(self, call: Call, cwd: str) -> list[GuardRow]:
        """The guards that fire in the projects that a call is about, each with its `folder`."""
        env, rows = self.stores.env, []
        parts = {} if call.tool.startswith(OWN_TOOLS) else parts_by_project(call, env, cwd)
        for folder, part in parts.items():
            with swallowing(env, "guards", Exception):  # one project's fault silences no other
                look = self if folder == env.cwd else self.enter_context(_Look(env.at(folder)))
                rows += [row | {"folder": folder} for row in look._firing_here(part)]
                continue
            env.gaps.append(_UNSURE)
        return rows

    def _firing_here(self, call: Call) -> list[GuardRow]:
        stores, env = self.stores, self.stores.env
        with suppress(sqlite3.Error):
            if not env.kept and self._saved.are_fresh():
                return firing_guards(call, stores, self._saved.databases)
        self._saved.close()
        with swallowing(env, "guards", Exception):
            from kb.operations.guards import guards  # a cache miss

            return [match.as_dict() for match in guards(self._open(env), call)]
        env.gaps.append(_UNSURE)
        return firing_guards(call, stores, self._saved.databases)

    def cued(self, activity: Activity) -> list[Cued]:
        if not self.workspace:
            return cued_by(activity, self._saved.databases)
        from kb.operations.guards import cued  # a cache miss

        return cued(self.workspace, activity)

    def _open(self, env: Environment) -> Workspace:
        workspace = self.enter_context(self._opened or _knowledge_base(env))
        self.enter_context(workspace.one_look())
        self.workspace = workspace
        return workspace


def _knowledge_base(env: Environment) -> Workspace:
    from kb.workspace import Workspace  # a cache miss, or the server, which has it loaded

    return Workspace(env, wait=False)


def _activity(step: Step, env: Environment) -> Activity:
    call = step.call
    # Some clients have no tool for reading, and print a file through the shell.
    printed = [
        word
        for command in call.commands
        if command.program in _PRINTERS
        for word in command.words[1:]
        if os.path.isfile(os.path.join(env.cwd, word))
    ]
    touched = (*step.reads, *call.changed_paths, *printed)
    paths = [from_project_root(path, env.cwd) for path in touched]
    written = code_in(paths[0], call.text.splitlines()) if call.paths else ""
    # A file outside the project, such as a dependency's, is none of its rules' business.
    own = [path for path in paths if not os.path.isabs(path) or path in call.paths]
    return Activity(own, written, step.replaced, call)
