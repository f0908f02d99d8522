"""After a tool call: record a failure, or see whether a success has fixed one."""

from __future__ import annotations

import json

from kb.clients.base import Client
from kb.clients.messages import FAILED, PASSED, UNKNOWN, Reply, Step
from kb.core.guards import Call
from kb.core.project import project_at
from kb.hooks.session import Session
from kb.hooks.work_log import note_work
from kb.learning import fixes
from kb.learning.database import Kind, Notes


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
        from kb.redact import redact  # slow to load, and few commands go on in the background

        notes.put(Kind.JOB, step.job, json.dumps([step.call.tool, redact(step.call.command)]))
    elif step.outcome != UNKNOWN and (started := notes.take(Kind.JOB, step.job)):
        tool, command = json.loads(started)
        step.call = Call(command, tool=tool)
        return True
    return False
