"""The task that a session is at, and how it ends, for the track record."""

from __future__ import annotations

import json
from collections.abc import Iterable

from kb.agents.inbox.database import Notes
from kb.api import KnowledgeBase
from kb.environment import Environment
from kb.model.ids import random_id


def begin_task(notes: Notes, task: str) -> None:
    notes.take("outcome ")
    notes.add("outcome task", json.dumps({"id": random_id(), "task": task}))


def note_mistakes(notes: Notes, ids: Iterable[str]) -> None:
    for id_ in ids:
        notes.add("outcome mistake", id_)


def end_task(notes: Notes, env: Environment) -> None:
    """Record the outcome so far. A later turn of the same task can only add its mistake."""
    kept = notes.under("outcome ")
    mistake = kept.get("mistake", "")
    if "task" in kept and notes.add(f"outcome recorded {bool(mistake)}"):
        task = json.loads(kept["task"])
        with KnowledgeBase(env, wait=False) as base:
            base.note_outcome(task["task"], mistake=mistake, id=task["id"])
