"""After a tool call: log what it did, and record a failure or see whether it has fixed one.

This runs after every call, so the log is one note, and asks nothing of git or of any store.
unless_ran.py reads it, and only when such a guard has matched.
"""

from __future__ import annotations

import json
import os

from kb.clients.base import Client
from kb.clients.messages import FAILED, PASSED, UNKNOWN, Reply, Step
from kb.core import exits, prerequisites
from kb.core.guards import Call
from kb.core.project import project_at
from kb.hooks.session import Session
from kb.learning import fixes
from kb.learning.database import Kind, Notes, checksum
from kb.redact import redact

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Deed(TypedDict, total=False):
        """One edit, or one run of a command. Its paths are as the call spelt them, from `cwd`."""

        cwd: str
        time: float  # when its call ended
        edited: list[str]  # only an edit has this, and only a run has the rest
        marks: list[list[int]]  # checksums of its words: see core/prerequisites.py
        folder: str  # where it ran
        passed: bool


_MOST_COMMANDS = 100  # at the end of a line, where its exit code comes from


def after_tool(step: Step, session: Session, client: Client | None = None) -> Reply:
    """Record how a tool call ended, and return what to say of it, which is usually nothing.

    After a failure the text is the known fixes. After a success that ends an earlier failure, it
    may be an offer to record the lesson.
    """
    if step.reads:  # a look at a file neither fails in earnest nor fixes anything
        return Reply()
    env, notes = session.env, session.notes
    outcome = fixes.outcome_of(step) if not step.job or _ends_a_job(step, notes) else UNKNOWN
    note_work(notes, step, outcome)
    fixed = outcome == PASSED and fixes.note_pass(
        session.database, step, lambda: project_at(env).name
    )
    if not fixed and outcome != FAILED:
        return Reply()
    from kb.hooks.failure import on_failure, on_fixed  # most calls neither fail nor fix anything

    if fixed:
        return Reply(on_fixed(fixed, session, has_tools=bool(client and client.has_kb_tools(env))))
    return on_failure(step, session)


def _ends_a_job(step: Step, notes: Notes) -> bool:
    """Whether this step reports the end of a command that was left running in the background.

    The step that starts such a command has it noted. The step that reads its result is given that
    command as its own, so that the result counts for it.
    """
    if step.call.command:
        notes.put(Kind.JOB, step.job, json.dumps([step.call.tool, redact(step.call.command)]))
    elif step.outcome != UNKNOWN and (started := notes.take(Kind.JOB, step.job)):
        tool, command = json.loads(started)
        step.call = Call(command, tool=tool)
        return True
    return False


# The log of commands and edits


def note_work(notes: Notes, step: Step, outcome: str) -> None:
    """Log what a call did. `outcome` is FAILED also if only its output shows that it failed."""
    call, began = step.call, step.time
    deeds = _deeds_of(step, outcome)
    if step.job and step.outcome != UNKNOWN and (started := notes.take(Kind.WORK, step.job)):
        began = json.loads(started)[0]  # it has not seen the edits that were made as it ran
    is_starting = step.job and step.outcome == UNKNOWN
    if deeds or is_starting:
        key = step.job if is_starting else checksum(step.cwd, outcome, call.command, *call.paths)
        notes.put(Kind.WORK, key, json.dumps([began, step.time, step.cwd, deeds]))


def logged_work(notes: Notes) -> list[Deed]:
    """All that the session and its subagents have done, the latest last."""
    calls = sorted(map(json.loads, notes.all(Kind.WORK).values()), key=lambda call: call[0])
    return [deed | {"time": time, "cwd": cwd} for _, time, cwd, deeds in calls for deed in deeds]


def _deeds_of(step: Step, outcome: str) -> list[Deed]:
    """The edits of a call, and those of its commands that have passed or may have failed."""
    if step.call.paths:
        return [] if outcome == FAILED else [{"edited": list(step.call.paths)}]
    commands = exits.commands_of(step.call.command)
    passed = exits.passed_before(commands, len(commands)) if step.outcome == PASSED else []
    deeds: list[Deed] = []
    for at, command in list(enumerate(commands))[-_MOST_COMMANDS:]:
        if edited := prerequisites.edits_by(commands, at):
            deeds.append({"edited": _without_secrets(edited, step.call.command)})
        if command in passed or outcome == FAILED:
            marks, folder = prerequisites.marks_of(command), prerequisites.folder_of(command)
            deeds.append({"marks": marks, "folder": folder, "passed": command in passed})
    return deeds


def _without_secrets(paths: list[str], line: str) -> list[str]:
    """The paths that are no part of a secret. To a shell, `<key>abc</key>` writes a file `abc`."""
    masked = redact(line)
    return [path for path in paths if masked == line or os.path.basename(path) in masked]
