"""An agent is given a task: list the rules that may apply, for it to choose among."""

from __future__ import annotations

import json
from typing import Any

from kb.actions.brief import opening_rules
from kb.actions.preflight import shortlist
from kb.actions.workspace import Workspace
from kb.clients import reference
from kb.clients.base import Client
from kb.clients.messages import SUBAGENT_START, HookEvent, Json, text_at, users_words
from kb.hooks.rules import Told
from kb.hooks.session import Session
from kb.learning.database import Kind, Notes
from kb.model.ids import random_id

MAX_PROMPT = 20_000  # past this it is pasted material, not a task


def on_prompt(text: str, session: Session) -> str:
    """The rules that may apply to a prompt and that the agent has not seen; "" if there are none.

    A prompt that sets a task also begins that task's record, which turn_end.py completes.
    """
    if not (prompt := users_words(text[:MAX_PROMPT])):
        return ""
    told = Told(session)
    with Workspace(session.env) as workspace, workspace.one_look():
        found = shortlist(workspace, prompt, told=told.rules(), listed=told.lines("prompt"))
    if found.file_order:
        told.keep_file_order(found.file_order)
    if found.task and not session.subagent:
        _begin_task(session.notes, found.task)
    in_full = [rule for rule in found.in_full if told.add(rule["id"])]
    return _text(in_full, [rule for rule in found.lines if told.add(rule["id"], "prompt")])


def with_shortlist(event: HookEvent, client: Client) -> Json:
    """The input of a call that starts a subagent, with rules after its task; or {} if none apply.

    The subagent has no id yet, and several may start at once. Only its task is sure to reach it.
    """
    task = text_at(event.delegation, "prompt")
    with Workspace(event.env) as workspace, workspace.one_look():
        opening = opening_rules(workspace)
        briefed = (
            (*opening.rules, *opening.spare) if SUBAGENT_START in client.events.values() else ()
        )
        told = [rule.entry.id for rule in briefed]
        found = shortlist(workspace, users_words(task[:MAX_PROMPT]), told=told)
    text = _text(found.in_full, found.lines)
    return event.delegation | {"prompt": f"{task}\n\n{text}"} if text else {}


def _text(in_full: list[dict[str, Any]], lines: list[dict[str, Any]]) -> str:
    parts = (reference.in_full(in_full, "this task"), reference.short_lines(lines, "this task"))
    return reference.wrap("\n".join(parts))


def _begin_task(notes: Notes, task: str) -> None:
    """Make this the session's current task, with no mistake so far."""
    notes.forget(Kind.TASK_MISTAKE, Kind.TASK_RECORDED)
    notes.put(Kind.TASK, value=json.dumps({"id": random_id(), "task": task}))
