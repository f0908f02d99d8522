"""Workarounds as proposals for entries. No model has a part in these."""

from __future__ import annotations

import re

from kb.agents.inbox import pairs, steps
from kb.agents.inbox.inbox import Inbox
from kb.agents.inbox.promote import advice_of
from kb.agents.inbox.workarounds import REPAIR, Workaround
from kb.model.ids import entry_id
from kb.model.merge import distinct
from kb.model.proposal import WORKAROUND, Proposal
from kb.text import one_line


def waiting(inbox: Inbox, project: str) -> list[Workaround]:
    """Those that no entry speaks for yet."""
    return [workaround for workaround in inbox.workarounds.of(project) if not workaround.entry]


def proposal(workaround: Workaround, inbox: Inbox, *, needs_review: bool = False) -> Proposal:
    example, agreeing = workaround.example, workaround.sightings[: workaround.agreeing]
    patterns = {sighting["pattern"] for sighting in workaround.sightings}
    failures = [
        failure
        for failure in inbox.failures()
        if failure.project == workaround.project
        and failure.pattern in patterns
        and failure.status != "dismissed"
    ]
    outputs = (failure.output for failure in failures if failure.id == example["failure"])
    is_repair = workaround.kind == REPAIR
    words, blamed = pairs.culprit(example["worked" if is_repair else "failed"], example["error"])
    dead_ends = [] if is_repair else [steps.ran(example["failed"])]
    headline = one_line(example["error"].partition("\n")[0], 80)
    fields = advice_of(workaround) | {
        "title": f"`{workaround.command}` failed: {headline}",
        "error": next(outputs, example["error"]),
        "fix": f"Run `{example['worked']}`" + (", then try again." if is_repair else " instead."),
        "failed": distinct([*dead_ends, *workaround.dead_ends])[:4],
        "guards": [workaround.guard] if workaround.guard else [],
        "project": workaround.project,
        "needs_review": needs_review,
    }
    program = re.sub(r".*/", "", "".join(words[:1]))
    return Proposal(
        WORKAROUND,
        entry_id(f"{program} workaround", f"{workaround.project}\n{workaround.key}"),
        {key: value for key, value in fields.items() if value},
        sessions=distinct(
            [*(one["session"] for one in workaround.sightings), *(f.session for f in failures)]
        ),
        evidence=distinct([example["failure"], *(failure.id for failure in failures)]),
        signature=" ".join([program, *blamed]),
        witnesses=tuple(one["session"] for one in agreeing),
    )
