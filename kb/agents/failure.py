"""A tool call has failed: put it in the inbox, and say what is known about the error."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kb.agents import error_log, reference
from kb.agents.inbox import Inbox, vetted
from kb.agents.messages import Step
from kb.agents.records import Record, as_timestamp
from kb.agents.state import Notes, State
from kb.api.base import KnowledgeBase
from kb.model.text import one_line
from kb.store.places import project_name

if TYPE_CHECKING:
    from kb.search.recall.result import RecallHit

MAX_HITS = 2
_ACTIONS = {
    "apply": "apply it",
    "adapt": "test it as your first hypothesis",
    "investigate": "treat it as a lead",
}


def on_failure(step: Step) -> str:
    """The text for the model; "" when nothing is known, or it has all been said already."""
    return reference.wrap(report_failure(step))


def report_failure(step: Step, *, repeat: bool = False) -> str:
    """Record the failure and describe its known fixes; with `repeat`, even those shown before."""
    with State.open_or_forget() as state:
        inbox, notes = Inbox(state), Notes(state, step.session)
        record = inbox.add_failure(step, project_name(step.cwd))
        inbox.rotate()
        known = _recall(record, step.cwd)
        if known:
            inbox.update(record, known=known[0][0].id)
            texts = {hit.id: _describe(hit, regressed) for hit, regressed in known}
        elif (earlier := inbox.earlier_fix(record)) and _still_stands(earlier, step.cwd):
            texts = {earlier.id: _describe_earlier(earlier)}
        else:
            texts = {}
        new = [key for key in texts if notes.add(f"shown fix {step.subagent} {key}") or repeat]
    return "\n".join(texts[key] for key in new)


def known_fixes(base: KnowledgeBase, record: Record) -> list[RecallHit]:
    """Entries for this very error. Background from the same category would only be noise."""
    if not record.output.strip():
        return []
    hits = base.recall(record.output, command=record.command).hits
    return [hit for hit in hits if hit.match in ("exact", "similar")][:MAX_HITS]


def count_seen(base: KnowledgeBase, hit: RecallHit, session: str) -> bool:
    """Count an exact match as a recurrence. Returns whether it is a regression."""
    return hit.match == "exact" and base.observe(f"{hit.store}:{hit.id}", "seen", session=session)


def _recall(record: Record, cwd: str) -> list[tuple[RecallHit, bool]]:
    try:
        with KnowledgeBase.open(cwd=cwd, wait=False) as base, base.one_look():
            hits = known_fixes(base, record)
            return [(hit, count_seen(base, hit, record.session) or hit.regression) for hit in hits]
    except Exception as error:  # the inbox can still answer
        error_log.add("recall", error)
        return []


def _still_stands(earlier: Record, cwd: str) -> bool:
    if not (earlier.entry or earlier.known):
        return True
    with KnowledgeBase.open(cwd=cwd, wait=False) as base:
        return bool(vetted(earlier, base).steps)


def _describe(hit: RecallHit, regressed: bool) -> str:
    likeness = "This error is known" if hit.match == "exact" else "A similar error is known"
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


def _describe_earlier(record: Record) -> str:
    where = f" in {one_line(record.project, 60)}" if record.project else ""
    day = as_timestamp(record.fixed_time)[:10]
    heading = f"This error has come back. On {day}{where} it went away after these steps:"
    return "\n".join([f"{heading} [inbox:{record.id}]", *(f"  {step}" for step in record.steps)])
