"""At the end of a turn, record the mistakes in the transcript that no live hook saw."""

from __future__ import annotations

import re

from kb.actions.workspace import Workspace
from kb.clients.messages import Step
from kb.core.guards import OWN_TOOLS
from kb.core.project import name_to_record
from kb.hooks.before_tool import guards_on
from kb.hooks.failure import count_seen, known_fixes
from kb.hooks.guard_reply import count_fired
from kb.hooks.session import Session
from kb.learning import commands
from kb.learning.inbox import Inbox

# With these the agent records or settles a mistake itself, so kb does not count it again.
_WRITES = ("capture", "edit", "feedback", "import", "archive", "graduate", "learn")
_ENTRY_ID = r"\b[a-z0-9-]{1,48}-[0-9a-f]{8}\b"


def record_missed_steps(steps: list[Step], session: Session) -> list[str]:
    """Take in the transcript's new tool calls, and count the mistakes that no hook saw.

    Returns the ids of the entries whose mistakes were made or recorded.
    """
    inbox, project = Inbox(session.database), name_to_record(session.env)
    inbox.trace_to_origin(steps)
    steps = [step for step in steps if step.session == session.id]
    seen_live = inbox.ids()
    failures = [inbox.replay(step, project) for step in steps]
    inbox.rotate()
    # A mistake that the agent went on to record has been counted by that.
    start = max((at + 1 for at, step in enumerate(steps) if _writes_to_kb(step)), default=0)
    fired = {(row["store"], row["id"]): row for row in guards_on(steps[start:], session.env)}
    missed = {
        failure.id: failure
        for failure in failures[start:]
        if failure and failure.id not in seen_live
    }
    captures = (step.output for step in steps if _writes_to_kb(step, ("capture",)))
    mistakes = [id_ for output in captures for id_ in re.findall(_ENTRY_ID, output)[:1]]
    for row in fired.values():
        count_fired(row, session)
        mistakes.append(row["id"])
    if missed:
        with Workspace(session.env) as workspace, workspace.one_look():
            for failure in missed.values():
                for hit in known_fixes(workspace, failure):
                    count_seen(workspace, hit, session.id)
                    mistakes += [hit.id] if hit.match == "exact" else []
    return mistakes


def _writes_to_kb(step: Step, writes: tuple[str, ...] = _WRITES) -> bool:
    call = step.call
    if call.tool.startswith(OWN_TOOLS):
        return call.tool.endswith(writes)
    return any(name in writes for name in commands.kb_commands(call.command))
