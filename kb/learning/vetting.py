"""Whether the fix in an inbox record still stands, now that it has become an entry."""

from __future__ import annotations

from contextlib import suppress

from kb.actions.browse import show
from kb.actions.workspace import Workspace
from kb.core.errors import KbError
from kb.learning.failures import Failure
from kb.model.advice import standing_fixes
from kb.model.merge import versions_of
from kb.redact.personal import without_personal_data


def vetted(failure: Failure, workspace: Workspace) -> Failure:
    """The record without its steps, if they became or followed advice that no longer stands."""
    for id_ in filter(None, (failure.entry, failure.known) if failure.steps else ()):
        with suppress(KbError):  # the entry may be in another project's store
            entry, fix = show(workspace, id_), fix_of(failure)
            is_dropped = fix in versions_of(entry, "fix") and fix not in standing_fixes(entry)
            if entry.is_withdrawn or is_dropped:
                return failure._replace(fix_steps=())
    return failure


def fix_of(failure: Failure) -> str:
    """The record's steps as an entry's fix, without personal data."""
    steps = [without_personal_data(step) for step in failure.steps]
    return steps[0] if len(steps) == 1 else "\n".join(f"- {step}" for step in steps)
