"""After a tool call: record a failure, or see whether a success has fixed one."""

from __future__ import annotations

from kb.agents import progress
from kb.agents.messages import FAILED, PASSED, Step
from kb.agents.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kb.agents.records import Record


def after_tool(step: Step) -> str:
    outcome = progress.outcome_of(step)
    if outcome == FAILED:
        from kb.agents.failure import on_failure

        return on_failure(step)
    if outcome != PASSED:
        return ""
    with State.open_or_forget() as state:
        fixed = progress.note_pass(state, step)
        if not fixed:
            return ""
        from kb.agents.inbox import Inbox

        records = [Inbox(state).get(record_id) for record_id in fixed]
    # With no steps it passed by itself, or was fixed where kb could not see.
    return "\n".join(offer(record) for record in records[-3:] if record.steps)


def offer(record: Record) -> str:
    """The command that keeps a fix. It quotes no output, so it needs no wrapper."""
    from kb.agents.reference import defuse

    if record.known:
        worked, better = f"{record.known} --worked", f'{record.known} --better "FIX"'
        advice = f"If the known fix did it: `kb feedback {worked}`. If not: `kb feedback {better}`."
    else:
        capture = f'kb capture --from {record.id} --rule "WHAT TO DO NEXT TIME"'
        advice = f"If the mistake could happen again, keep it: `{capture}`."
    return defuse(f"kb: the command that failed now passes. {advice}")
