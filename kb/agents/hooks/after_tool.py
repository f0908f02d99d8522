"""After a tool call: record a failure, or see whether a success has fixed one."""

from __future__ import annotations

from kb.agents.inbox import fixes
from kb.agents.inbox.database import Database
from kb.agents.messages import FAILED, PASSED, Step
from kb.agents.reference import defuse
from kb.environment import Environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kb.agents.inbox.failures import Failure


def after_tool(step: Step, env: Environment) -> str:
    if step.reads:  # a look at a file neither fails in earnest nor fixes anything
        return ""
    outcome = fixes.outcome_of(step)
    if outcome == FAILED:
        from kb.agents.hooks.failure import on_failure

        return on_failure(step, env)
    if outcome != PASSED:
        return ""
    with Database.open_or_forget(env) as database:
        fixed = fixes.note_pass(database, step)
        if not fixed:
            return ""
        from kb.agents.inbox.inbox import Inbox

        failures = [Inbox(database).get(failure_id) for failure_id in fixed]
    # With no steps it passed by itself, or was fixed where kb could not see.
    return "\n".join(_way_to_keep(failure) for failure in failures[-3:] if failure.steps)


def _way_to_keep(failure: Failure) -> str:
    """The command that keeps a fix. It quotes no output, so it needs no wrapper."""
    if failure.known:
        worked, better = f"{failure.known} --worked", f'{failure.known} --better "FIX"'
        advice = f"If the known fix did it: `kb feedback {worked}`. If not: `kb feedback {better}`."
    else:
        capture = f'kb capture --from {failure.id} --rule "WHAT TO DO NEXT TIME"'
        advice = f"If the mistake could happen again, keep it: `{capture}`."
    return defuse(f"kb: the command that failed now passes. {advice}")
