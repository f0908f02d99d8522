"""Before a tool call: guards, cues and workarounds. With nothing to say it loads only SQLite."""

from __future__ import annotations

import os
import sqlite3
from contextlib import contextmanager, suppress

from kb.agents import reference
from kb.agents.hooks import workaround_reply
from kb.agents.messages import Reply, Step
from kb.environment import Environment
from kb.error_log import swallowing
from kb.model.activity import Activity, code_in
from kb.model.guards import Call
from kb.project import from_project_root
from kb.store.catalog.cues import cued_by
from kb.store.catalog.guards import firing_guards
from kb.store.catalog.saved import SavedCatalogs
from kb.store.config import Stores

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from kb.store.catalog.guards import GuardRow
    from kb.store.catalog.saved import Databases

OWN_TOOLS = ("mcp__kb__", "mcp__plugin_kb_kb__", "mcp_kb_", "kb-", "kb_")  # as clients name them
_PRINTERS = ("cat", "head", "tail", "sed", "nl", "less", "bat")


def before_tool(step: Step, env: Environment) -> Reply:
    stores, reply, said = Stores(env), Reply(), []
    with _catalogs(step.call, stores) as (rows, databases):
        if rows:
            from kb.agents.hooks.guard_reply import reply_to_guards  # it counts, through the API

            reply = reply_to_guards(rows, step, env)
        with swallowing(env, "cues", Exception):
            if not reply.deny and (cued := cued_by(_activity(step, env), databases)):
                from kb.agents.hooks.rules import rules_at_cues  # most calls meet no cue

                said.append(rules_at_cues(cued, step, stores, told=[row["id"] for row in rows]))
        with swallowing(env, "workarounds", Exception):
            if step.call.command and not rows:
                said.append(workaround_reply.before_command(step, stores))
    if text := "\n".join(filter(None, said)):
        reply.text = "\n".join(filter(None, [reply.text, reference.wrap(text)]))
    return reply


def guards_on(call: Call, env: Environment) -> list[GuardRow]:
    with _catalogs(call, Stores(env)) as (rows, _):
        return rows


@contextmanager
def _catalogs(call: Call, stores: Stores) -> Iterator[tuple[list[GuardRow], Databases]]:
    """The guards that fire, and the catalogs, which are up to date if that can be done at once.

    Opening KnowledgeBase for every call would take the hook from 2 times Python to 5.
    """
    env, rows = stores.env, None
    if call.tool.startswith(OWN_TOOLS):
        yield [], []
        return
    if call.paths:
        paths = [from_project_root(path, env.cwd) for path in call.paths]
        call = Call(call.command, paths, call.tool, call.text)
    with SavedCatalogs(stores) as saved:
        with suppress(sqlite3.Error):
            if not env.kept and saved.are_fresh():
                rows = firing_guards(call, stores, saved.databases)
        if rows is None:
            rows = _firing_after_a_look(call, saved)
        yield rows, saved.databases


def _firing_after_a_look(call: Call, saved: SavedCatalogs) -> list[GuardRow]:
    from kb.api import KnowledgeBase  # a cache miss, or the server, which has it loaded

    env = saved.stores.env
    with swallowing(env, "guards", Exception), KnowledgeBase(env, wait=False) as base:
        rows = [match.as_dict() for match in base.guards(call)]
        saved.close()
        return rows
    env.gaps.append("Guards may be missing or out of date. `kb doctor` says why.")
    return firing_guards(call, saved.stores, saved.databases)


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
