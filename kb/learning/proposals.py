"""Workarounds as proposals for entries, which needs no model; and closing what was accepted."""

from __future__ import annotations

import re
from contextlib import suppress

from kb.actions.learn import WORKAROUND, Learnt, Proposal
from kb.clients.messages import mcp_name
from kb.core.errors import KbError
from kb.core.text import one_line
from kb.diagnose.diagnosis import diagnose
from kb.learning import commands, pairs
from kb.learning.failures import Failure
from kb.learning.inbox import Inbox
from kb.learning.promote import advice_of, impersonal
from kb.learning.workarounds import CALL, REPAIR, Workaround
from kb.model.ids import entry_id
from kb.model.merge import distinct
from kb.redact.known import without_personal_data


def waiting(inbox: Inbox, project: str) -> list[Workaround]:
    """The project's workarounds that have neither become an entry nor been dismissed."""
    inbox.diagnose_again()
    return [workaround for workaround in inbox.workarounds.of(project) if not workaround.entry]


def whole_proposal(workaround: Workaround, inbox: Inbox) -> Proposal:
    """The proposal for a workaround that someone will read, and so with its commands whole."""
    workaround = impersonal(workaround)
    error = workaround.example["error"]
    for failure in _failures_of(workaround, inbox):
        # The rest of the output is kept only if recall could not know the error without it.
        is_needed = failure.diagnosis.fingerprint not in ("", diagnose(error).fingerprint)
        if failure.id == workaround.example["failure"] and is_needed:
            error = without_personal_data(failure.output)
    return proposal_of(workaround, workaround.key, error, inbox)


def proposal_of(workaround: Workaround, key: str, error: str, inbox: Inbox) -> Proposal:
    """The proposal for a workaround that has been masked, with `error` as its entry's.

    The entry's id comes from `key`, so that every clone derives the same one.
    """
    example, agreeing = workaround.example, workaround.sightings[: workaround.agreeing]
    is_repair = workaround.kind == REPAIR
    culprit = pairs.culprit(example["worked" if is_repair else "failed"], example["error"])
    dead_ends = distinct(
        [*([] if is_repair else [str(commands.ran(example["failed"]))]), *workaround.dead_ends]
    )
    headline = one_line(example["error"].partition("\n")[0], 80)
    fix = f"Run `{example['worked']}`" + (", then try again." if is_repair else " instead.")
    program = re.sub(r".*/", "", "".join(culprit.words[:1]))
    blamed = culprit.blamed
    if workaround.kind == CALL:
        program, blamed = mcp_name(program), [name for name, *_ in example.get("changes", ())]
        fix, dead_ends = f"The call passed with these arguments changed: {example['worked']}.", ()
    fields = advice_of(workaround) | {
        "title": f"`{workaround.command}` failed: {headline}".removesuffix(": "),
        "error": error,
        "fix": fix,
        "failed": dead_ends[:4],
        "guards": [workaround.guard] if workaround.guard else [],
        "project": workaround.project,
    }
    failures = _failures_of(workaround, inbox)
    records = distinct([example["failure"], *(failure.id for failure in failures)])
    return Proposal(
        WORKAROUND,
        entry_id(f"{program} workaround", f"{workaround.project}\n{key}"),
        {name: value for name, value in fields.items() if value},
        sessions=distinct(
            [*(one["session"] for one in workaround.sightings), *(f.session for f in failures)]
        ),
        evidence=records,
        failures=records,
        signature=" ".join([program, *blamed]),
        witnesses=tuple(one["session"] for one in agreeing),
    )


def close_failures(learnt: Learnt, inbox: Inbox) -> None:
    """Mark the inbox's failures behind each accepted proposal as captured in its entry."""
    for accepted in learnt.accepted:
        for id_ in accepted.proposal.failures:
            with suppress(KbError):  # the inbox keeps only so many
                inbox.close(inbox.get(id_), accepted.id)
            inbox.workarounds.settle_by_failure(id_, accepted.id)


def _failures_of(workaround: Workaround, inbox: Inbox) -> list[Failure]:
    """The inbox's failures with an error that the workaround has mended."""
    patterns = {sighting["pattern"] for sighting in workaround.sightings}
    return [
        failure
        for failure in inbox.failures()
        if failure.project == workaround.project
        and failure.pattern in patterns
        and failure.status != "dismissed"
    ]
