"""The task that a session is at, and how it ends, for the track record."""

from __future__ import annotations

import json
from collections.abc import Iterable

from kb.actions.observations import note_outcome
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.learning.database import Kind, Notes
from kb.model.ids import random_id


def begin_task(notes: Notes, task: str) -> None:
    notes.forget(Kind.TASK_MISTAKE, Kind.TASK_RECORDED)
    notes.put(Kind.TASK, value=json.dumps({"id": random_id(), "task": task}))


def note_mistakes(notes: Notes, ids: Iterable[str]) -> None:
    for id_ in ids:
        notes.add(Kind.TASK_MISTAKE, value=id_)


def end_task(notes: Notes, env: Environment) -> None:
    """Record the outcome so far. A later turn of the same task can only add its mistake."""
    kept, mistake = notes.get(Kind.TASK), notes.get(Kind.TASK_MISTAKE)
    if kept and notes.add(Kind.TASK_RECORDED, str(bool(mistake))):
        task = json.loads(kept)
        with Workspace(env) as workspace:
            note_outcome(workspace, task["task"], mistake=mistake, id=task["id"])
