"""From a failure in the inbox to an entry, and whether the failure's fix still stands afterwards.

The inbox keeps commands and output as they were. Personal data is removed here, on the way out.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from typing import Any

from kb.actions.browse import show
from kb.actions.capture import Captured, capture
from kb.actions.workspace import Workspace
from kb.core.errors import KbError
from kb.diagnose.diagnosis import diagnose
from kb.error_log import swallowing
from kb.learning.failures import Failure
from kb.learning.inbox import opened
from kb.learning.workarounds import Workaround
from kb.model.advice import standing_fixes
from kb.model.merge import distinct, versions_of
from kb.redact.known import without_personal_data

_MOST_DEAD_ENDS = 5


def vetted(failure: Failure, workspace: Workspace) -> Failure:
    """The failure, without the steps of its fix if those should no longer be recommended.

    That is so if the entry that it became, or whose advice it followed, has since been withdrawn or
    has dropped that fix.
    """
    for id_ in filter(None, (failure.entry, failure.known) if failure.steps else ()):
        with suppress(KbError):  # the entry may be in another project's store
            entry, fix = show(workspace, id_), _fix_of(failure)
            is_dropped = fix in versions_of(entry, "fix") and fix not in standing_fixes(entry)
            if entry.is_withdrawn or is_dropped:
                return failure._replace(fix_steps=())
    return failure


def promote(
    workspace: Workspace, failure_id: str, title: str | None = None, **fields: Any
) -> Captured:
    """Capture a failure as an entry, and close it and the project's other failures of that error.

    The failure supplies the error, the fix and more. A title or `fields` that are given overrule
    it.
    """
    with opened(workspace.env) as inbox:
        failure = inbox.get(failure_id)
        others = [
            other
            for other in inbox.recurrences(failure)
            if other.id != failure.id and other.status != "captured"
        ]
        known = _fields_of(failure, others)
        if workaround := inbox.workarounds.for_pattern(failure.project, failure.pattern):
            known = advice_of(impersonal(workaround)) | known
        given = {key: value for key, value in fields.items() if value not in (None, "", (), [])}
        sessions = [each.session for each in (failure, *others)]
        result = capture(workspace, title or _title_of(failure), sessions=sessions, **known | given)
        # The entry is made. Where a sandbox keeps the record open, its sessions still count once.
        with swallowing(workspace.env, "close the inbox record", sqlite3.OperationalError):
            for each in (failure, *others):
                inbox.close(each, result.id)
    return result


def advice_of(workaround: Workaround) -> dict[str, Any]:
    """The fields that a workaround gives an entry: its rule, and its guard once confirmed.

    The entry is kept to its project, since the workaround may well be wrong in another.
    """
    guards = [workaround.guard] if workaround.guard and workaround.is_confirmed else []
    return {"rule": workaround.rule, "guards": guards, "project_only": bool(workaround.project)}


def impersonal(workaround: Workaround) -> Workaround:
    """A copy of the workaround without personal data.

    Mask first and make the rule afterwards: a rule may cut an address in half, which hides it from
    the masking.
    """
    masked = copy(workaround)
    masked.sightings = [
        {
            **one,
            "error": without_personal_data(one["error"]),
            "failed": without_personal_data(one["failed"]),
            "worked": without_personal_data(one["worked"]),
            "dead_ends": list(map(without_personal_data, one["dead_ends"])),
        }
        for one in workaround.sightings
    ]
    masked.review()
    return masked


def _fix_of(failure: Failure) -> str:
    """The record's steps as an entry's fix, without personal data."""
    steps = [without_personal_data(step) for step in failure.steps]
    return steps[0] if len(steps) == 1 else "\n".join(f"- {step}" for step in steps)


def _fields_of(failure: Failure, recurrences: Iterable[Failure]) -> dict[str, Any]:
    """An entry's fields for a failure. If it was not fixed, a recurrence may supply the fix."""
    alike = (failure, *recurrences)
    solved = next((each for each in alike if each.steps), failure)
    dead_ends = distinct(end for each in alike for end in each.dead_ends if end not in solved.steps)
    fields = {
        "error": failure.output,
        "fix": _fix_of(solved),
        "failed": [without_personal_data(end) for end in dead_ends[:_MOST_DEAD_ENDS]],
        "commands": [without_personal_data(failure.command)] if failure.command else [],
        "severity": failure.diagnosis.severity,
        "category": failure.diagnosis.category,
        "tech": failure.diagnosis.technology,
        "project": failure.project,
    }
    return {key: value for key, value in fields.items() if value}


def _title_of(failure: Failure) -> str:
    command, output = map(without_personal_data, (failure.command, failure.output))
    return failure._replace(command=command, output=output, diagnosis=diagnose(output)).summary
