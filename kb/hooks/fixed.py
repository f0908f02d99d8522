"""A failure has ended: credit the fix that was shown, or offer to keep a costly lesson."""

from __future__ import annotations

from kb.actions.guards import observe
from kb.actions.workspace import Workspace
from kb.clients.reference import defuse
from kb.core.environment import Environment
from kb.core.text import kb_command
from kb.error_log import swallowing
from kb.learning import steps
from kb.learning.database import Database, Kind, Notes
from kb.learning.failures import Failure
from kb.learning.inbox import Inbox
from kb.model.ids import handle_of, is_plain

# How much of a step's words the fix must have. Blame needs better evidence than credit.
_CREDIT, _BLAME = 0.5, 0.75
_VERDICTS = (["--worked"], ["--better", "THE FIX"])


def on_fixed(ids: list[str], database: Database, *, has_tools: bool) -> str:
    """At most one offer. It quotes no output, so it needs no wrapper."""
    inbox = Inbox(database)
    # With no steps it passed by itself, or was fixed where kb could not see.
    failures = [failure for failure in map(inbox.get, ids) if failure.steps]
    unjudged = [f for f in failures if f.known and not judge_fix(f, "worked", database.env)]
    if unjudged:
        return defuse(_feedback_offer(unjudged[0], has_tools))
    for failure in failures:
        why = _why_to_keep(failure, inbox)
        # Once for each error: an offer that was passed over would be passed over again.
        if why and Notes(database, "").add(
            Kind.CAPTURE_OFFERED, f"{failure.project} {failure.pattern}"
        ):
            return _capture_offer(failure, why, has_tools)
    return ""


def judge_fix(failure: Failure, verdict: str, env: Environment) -> bool:
    """Record that the known fix worked, or failed, if the agent plainly followed it."""
    taken, share = (
        (failure.fix_steps, _CREDIT) if verdict == "worked" else (failure.failed_steps, _BLAME)
    )
    with (
        swallowing(env, "outcome", Exception),
        Workspace(env) as workspace,
        workspace.one_look(),
    ):
        entry = workspace.locate(failure.known).entry
        if steps.follow(taken, entry.fix or entry.rule, share=share):
            observe(workspace, entry.id, verdict, session=failure.session)
            return True
    return False


def _why_to_keep(failure: Failure, inbox: Inbox) -> str:
    sessions = len(inbox.recurrences(failure))
    if failure.is_a_routine_edit or failure.known or failure.status != "fixed":
        return ""
    if sessions > 1:
        return f"has cost {sessions} sessions"
    return f"took {failure.attempts} attempts" if failure.is_costly else ""


def _capture_offer(failure: Failure, why: str, has_tools: bool) -> str:
    way = f'`kb capture --from {failure.id} --rule "WHAT TO DO NEXT TIME" --applies "WHEN"`'
    if has_tools:  # a client's sandbox may not let a command commit
        way = f'call kb\'s capture tool with from_inbox "{failure.id}", a rule and a scope'
    return f"kb: that error {why}. To spare the next agent: {way}."


def _feedback_offer(failure: Failure, has_tools: bool) -> str:
    # This is outside the reference wrapper, so it holds no name that a stranger could have written.
    name = failure.known if is_plain(failure.known) else handle_of(failure.known)
    worked, better = (kb_command("feedback", name, *how) for how in _VERDICTS)
    way = f"`{worked}`. If not: `{better}`"
    if has_tools:
        way = f'call kb\'s feedback tool on "{name}" with worked. If not, with better'
    return f"kb: the command that failed now passes. If the known fix did it: {way}."
