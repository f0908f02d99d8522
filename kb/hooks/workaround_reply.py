"""Telling an agent of a workaround: as its session starts, before the command, and at the error."""

from __future__ import annotations

from kb.clients.messages import Step
from kb.core.text import one_line, plural
from kb.learning.database import Database, Kind, Notes
from kb.learning.workarounds import Workaround, Workarounds
from kb.store.config import Stores


def before_command(step: Step, stores: Stores) -> str:
    """Only a confirmed one: a warning on one session's word was needless a third of the time."""
    with Database.open_or_forget(stores.env) as database:
        found = Workarounds(database).against(step, lambda: stores.project.name)
        notes = Notes(database, step.session)
        new = [one for one in found if is_for_all(one, stores) and claim(one, notes, step.subagent)]
    return "\n".join(map(line, new[:2]))


def is_for_all(workaround: Workaround, stores: Stores) -> bool:
    """Whether to tell it to an agent that has not met its error: no entry here does so."""
    if not workaround.is_confirmed or not workaround.entry:
        return workaround.is_confirmed
    from kb.store.siblings import went_with_a_branch  # most calls match no workaround

    return went_with_a_branch(workaround.entry, stores.reading)


def claim(workaround: Workaround, notes: Notes, subagent: str) -> bool:
    return notes.add(Kind.FIX_SHOWN, workaround.id, agent=subagent)


def line(workaround: Workaround) -> str:
    sessions = plural(workaround.agreeing, "session")
    return f"- (worked in {sessions}) {workaround.rule} [inbox:{workaround.example['failure']}]"


def at_error(workaround: Workaround) -> str:
    dead_ends = [f"  Did not work: {one_line(end, 150)}" for end in workaround.dead_ends[:2]]
    return "\n".join(["This error has come back.", line(workaround), *dead_ends])
