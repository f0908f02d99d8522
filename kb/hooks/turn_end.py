"""The end of a turn: find in the transcript what no live hook saw, and note how the task went.

What is said at this moment comes from lints/replies.py.
"""

from __future__ import annotations

import json
import os

from kb.clients import transcripts
from kb.clients.base import Client
from kb.clients.messages import HookEvent, Step
from kb.core.project import project_at, repository_root
from kb.core.switch import on_since
from kb.hooks.lints.moments import keep_baselines
from kb.hooks.session import Session
from kb.learning.database import Kind, checksum
from kb.learning.waiting import Waiting
from kb.store.background import count_fixes


def on_turn_end(event: HookEvent, client: Client, session: Session) -> None:
    """Count the mistakes of the turn, and record the task's outcome. The agent is told nothing."""
    steps = _new_steps(event.transcript, client, session)
    if any(step.call.command or step.call.paths for step in steps):  # its own hook may have failed
        with session.despite_errors("lints"):
            keep_baselines(event, client)
    if steps:
        from kb.hooks.catch_up import record_missed_steps  # many turns call no tool

        session.note_mistakes(record_missed_steps(steps, session))
    if not session.subagent:
        _end_task(session)
        with session.despite_errors("counting evidence"):
            _count_evidence(session)


def _new_steps(transcript: str, client: Client, session: Session) -> list[Step]:
    """The tool calls that have been added to the transcript since it was last read.

    Those from before the last `kb on` are left out.
    """
    if not os.path.isfile(transcript):
        return []
    key = checksum(transcript)
    offset = int(session.notes.get(Kind.TRANSCRIPT_OFFSET, key) or 0)
    steps, offset = transcripts.read_new(
        client, transcript, offset, session=session.id, cwd=session.env.cwd
    )
    # Now, so that a part too big for the deadline is not met again.
    session.notes.put(Kind.TRANSCRIPT_OFFSET, key, str(offset))
    since = on_since(session.env)
    return [step for step in steps if step.time >= since]


def _end_task(session: Session) -> None:
    """Record whether the current task has met a mistake so far.

    A task may last several turns. A later turn is recorded only if it brings the first mistake.
    """
    kept, mistake = session.notes.get(Kind.TASK), session.notes.get(Kind.TASK_MISTAKE)
    if kept and session.notes.add(Kind.TASK_RECORDED, str(bool(mistake))):
        from kb.actions.observations import note_outcome  # once in a task
        from kb.actions.workspace import Workspace

        task = json.loads(kept)
        with Workspace(session.env) as workspace:
            note_outcome(workspace, task["task"], mistake=mistake, id=task["id"])


def _count_evidence(session: Session) -> None:
    """For the reminder of `kb learn`, count the user's reply and, once a week, git's fixes.

    A session's first turn is no reply, and in a script it is the only one.
    """
    if session.notes.add(Kind.TURN_ENDED):
        return
    waiting = Waiting(session.database, project_at(session.env).name)
    waiting.add_reply()
    if repository_root(session.env.cwd) and waiting.starts_a_count_of_fixes():
        count_fixes(session.env)
