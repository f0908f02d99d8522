"""A tool call has failed: put it in the inbox, and say what is known about the error."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from kb import error_log
from kb.actions.guards import observe
from kb.actions.recall import recall
from kb.actions.workspace import Workspace
from kb.clients import reference
from kb.clients.messages import Step
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.identity import name_to_record
from kb.core.text import encodable, one_line
from kb.hooks import workaround_reply
from kb.hooks.fixed import judge_fix
from kb.hooks.starter_fixes import is_worth_telling
from kb.hooks.tasks import note_mistakes
from kb.learning.database import Database, Kind, Notes
from kb.learning.failures import Failure, as_timestamp
from kb.learning.inbox import Inbox
from kb.learning.vetting import vetted
from kb.learning.workarounds import DISMISSED
from kb.model.audience import audience_of

if TYPE_CHECKING:
    from kb.search.recall.result import RecallHit

MAX_HITS = 2
_ACTIONS = {
    "apply": "apply it",
    "adapt": "test it as your first hypothesis",
    "investigate": "treat it as a lead",
}


def on_failure(step: Step, env: Environment) -> str:
    """The text for the model; "" when nothing is known, or it has all been said already."""
    return reference.wrap(report_failure(step, env))


def report_failure(step: Step, env: Environment, *, repeat: bool = False) -> str:
    """Record the failure and describe its known fixes; with `repeat`, even those shown before."""
    with Database.open_or_forget(env) as database:
        inbox, notes = Inbox(database), Notes(database, step.session)
        failure = inbox.add_failure(step, name_to_record(env))
        inbox.rotate()
        known = _recall(failure._replace(output=encodable(step.output)), env)  # the inbox cuts it
        texts = {hit.id: _describe(hit, regressed, origin) for hit, regressed, origin in known}
        workaround = inbox.workarounds.for_error(failure)
        if known:
            inbox.update(failure, known=known[0][0].id)
        repeated = [hit.id for hit, *_ in known if hit.match == "exact" and hit.store != "starter"]
        note_mistakes(notes, repeated)
        if failure.dead_ends and failure.known in repeated:  # a fix for a similar error may fail
            judge_fix(failure, "failed", env)
        if workaround and repeated:
            inbox.workarounds.settle(workaround, workaround.entry or repeated[0])
        elif workaround:
            if workaround.entry != DISMISSED and _stands(workaround.entry, env):
                texts[workaround.id] = workaround_reply.at_error(workaround)
        elif not texts:
            earlier = inbox.earlier_fix(failure)
            if earlier and _stands(earlier.entry or earlier.known, env, earlier):
                texts[earlier.id] = _describe_earlier(earlier)
        new = [
            key for key in texts if notes.add(Kind.FIX_SHOWN, key, agent=step.subagent) or repeat
        ]
    return "\n".join(texts[key] for key in new)


def known_fixes(workspace: Workspace, failure: Failure) -> list[RecallHit]:
    """Entries for this very error. Background from the same category would only be noise."""
    if not failure.output.strip():
        return []
    hits = recall(workspace, failure.output, command=failure.command).hits
    same = (hit for hit in hits if hit.match in ("exact", "similar"))
    return [hit for hit in same if is_worth_telling(workspace, hit, failure)][:MAX_HITS]


def count_seen(workspace: Workspace, hit: RecallHit, session: str) -> bool:
    """Count an exact match as a recurrence. Returns whether it is a regression."""
    return hit.match == "exact" and observe(
        workspace, f"{hit.store}:{hit.id}", "seen", session=session
    )


def _origin(workspace: Workspace, store_name: str, id_: str) -> str:
    """The other project that a hit is from, if any."""
    entry, store = workspace.locate(f"{store_name}:{id_}")
    return workspace.stores.origin(store, audience_of(entry))


def _recall(failure: Failure, env: Environment) -> list[tuple[RecallHit, bool, str]]:
    """Each known fix, whether it is a regression, and its origin."""
    try:
        with Workspace(env) as workspace, workspace.one_look():
            known = []
            for hit in known_fixes(workspace, failure):
                regressed = count_seen(workspace, hit, failure.session) or hit.regression
                known.append((hit, regressed, _origin(workspace, hit.store, hit.id)))
            return known
    except Exception as error:  # the inbox can still answer
        error_log.log(env, "recall", error)
        return []


def _stands(id_: str, env: Environment, earlier: Failure | None = None) -> bool:
    """Whether advice may be given that has become this entry, if any, or that followed it."""
    if not id_:
        return True
    with Workspace(env) as workspace:
        with suppress(KbError):  # the entry may be in another project's store
            entry, store = workspace.locate(id_)
            if entry.is_withdrawn or not workspace.stores.is_for_here(store, audience_of(entry)):
                return False
        return not earlier or bool(vetted(earlier, workspace).steps)


def _describe(hit: RecallHit, regressed: bool, origin: str) -> str:
    likeness = "This error is known" if hit.match == "exact" else "A similar error is known"
    likeness += f" from {one_line(origin, 60)}" if origin else ""
    lines = [f"{likeness}: {one_line(hit.title, 200)} {reference.source(hit.as_dict())}"]
    if regressed:
        lines[0] += reference.REGRESSION
    if hit.fix:
        lines.append(f"  Fix ({_ACTIONS[hit.action]}): {reference.indented(hit.fix, 700)}")
    if hit.rule != hit.title:
        lines.append(f"  Rule: {one_line(hit.rule, 250)}")
    lines += [f"  Also worked: {one_line(fix, 150)}" for fix in hit.alternatives[:2]]
    lines += [f"  Did not work: {one_line(str(end), 150)}" for end in hit.failed_approaches[-3:]]
    if hit.match != "exact" and hit.different:
        lines.append(f"  Differs: {one_line('; '.join(hit.different), 200)}")
    return "\n".join(lines)


def _describe_earlier(failure: Failure) -> str:
    where = f" in {one_line(failure.project, 60)}" if failure.project else ""
    day = as_timestamp(failure.fixed_time)[:10]
    heading = f"This error has come back. On {day}{where} it went away after these steps:"
    lines = [f"{heading} [inbox:{failure.id}]", *(f"  {step}" for step in failure.steps)]
    dead_ends = [end for end in failure.dead_ends if end not in failure.steps][-3:]
    return "\n".join([*lines, *(f"  Did not work: {one_line(end, 150)}" for end in dead_ends)])
