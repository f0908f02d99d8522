"""An agent is given a task: list the rules that may apply, for it to choose among."""

from __future__ import annotations

import json
from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

from kb.actions.brief import current_rules, opening_rules
from kb.actions.observations import task_to_record
from kb.actions.workspace import Workspace
from kb.clients import reference
from kb.clients.base import Client
from kb.clients.messages import SUBAGENT_START, HookEvent, Json, text_at, users_words
from kb.hooks.rules import Told
from kb.hooks.session import Session
from kb.learning.database import Kind, Notes
from kb.model.entry import Entry
from kb.model.ids import random_id
from kb.model.scope import rule_of
from kb.model.values import to_text
from kb.search.preflight import unasked
from kb.search.terms import terms
from kb.store.catalog.catalog import Catalog

MAX_PROMPT = 20_000  # past this it is pasted material, not a task
_FIRST_LINES = 8
_LATER_BEST = 4  # a later prompt adds only what is new among this many of its best rules
_SESSION_LINES = 24
_MOST_IN_FULL = 3
_MOST_RANKED = 100
_MOST_CANDIDATES = 2 * _FIRST_LINES  # some may be about files that have gone
_FEWEST_WORDS = 2  # that bear on anything: "yes, go on" starts no task


class _Shortlist(NamedTuple):
    """What a prompt brings up. Each rule has id, handle, title, rule, store and origin."""

    in_full: list[dict[str, Any]]  # called for by a `when` phrase, or by a starter rule's gate
    lines: list[dict[str, Any]]  # rules that may apply, best first
    file_order: list[str]  # the ids of the rules with `files`, the best for the prompt first
    task: str  # what may be kept of the prompt for `note_outcome`, if it starts a task


def on_prompt(text: str, session: Session) -> str:
    """The rules that may apply to a prompt and that the agent has not seen; "" if there are none.

    A prompt that sets a task also begins that task's record, which turn_end.py completes.
    """
    if not (prompt := users_words(text[:MAX_PROMPT])):
        return ""
    told = Told(session)
    with Workspace(session.env) as workspace, workspace.one_look():
        found = _shortlist(workspace, prompt, told=told.rules(), listed=told.lines("prompt"))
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
        found = _shortlist(workspace, users_words(task[:MAX_PROMPT]), told=told)
    text = _text(found.in_full, found.lines)
    return event.delegation | {"prompt": f"{task}\n\n{text}"} if text else {}


def _shortlist(
    workspace: Workspace, prompt: str, *, told: Collection[str] = (), listed: int = 0
) -> _Shortlist:
    """The rules for a hook to give at a prompt, without those whose ids the agent was `told`.

    A line in a list is cheap, so there is no threshold: only an order, and a budget. `listed` is
    how many lines the session's earlier shortlists had: the more, the fewer it gets now.
    """
    prompt, corpus = to_text(prompt), workspace.corpus()
    found = unasked(corpus, prompt, workspace.stores.project.name)
    passing = _new_rules([(entry, each.catalog) for each, entry in found], told, workspace)
    whys = {each.id: each.why for each, _ in found if each.is_given_in_full}
    in_full = [rule | {"why": whys[rule["id"]]} for rule in passing if rule["id"] in whys]
    del in_full[_MOST_IN_FULL:]
    workspace.note_shown((rule["store"], rule["id"]) for rule in in_full)
    ranked = list(islice(corpus.by_bm25f(prompt), _MOST_RANKED))
    best = {entry.id for entry, _ in ranked[:_LATER_BEST]}
    lines: list[dict[str, Any]] = []
    for rule in _new_rules(ranked, {*told, *(rule["id"] for rule in in_full)}, workspace):
        if listed + len(lines) < (_SESSION_LINES if rule["id"] in best else _FIRST_LINES):
            lines.append(rule)
    if listed >= _SESSION_LINES:  # a long session still gets what plainly bears on a new task
        lines = [rule for rule in passing if rule["id"] not in whys][:1]
    is_a_task = len(set(terms(prompt))) >= _FEWEST_WORDS
    task = task_to_record(workspace, prompt) if is_a_task else ""
    return _Shortlist(in_full, lines, [entry.id for entry, _ in ranked if entry.files], task)


def _new_rules(
    found: list[tuple[Entry, Catalog]], told: Collection[str], workspace: Workspace
) -> list[dict[str, Any]]:
    """The first few entries that the agent has not been told, each once, as a hook shows them."""
    new = [(entry, catalog) for entry, catalog in found if entry.id not in told]
    by_id: dict[str, dict[str, Any]] = {}  # two stores may have the same entry
    for entry, store, origin in current_rules(new[:_MOST_CANDIDATES], workspace):
        by_id.setdefault(entry.id, rule_of(entry) | {"store": store, "origin": origin})
    return list(by_id.values())


def _text(in_full: list[dict[str, Any]], lines: list[dict[str, Any]]) -> str:
    parts = (reference.in_full(in_full, "this task"), reference.short_lines(lines, "this task"))
    return reference.wrap("\n".join(parts))


def _begin_task(notes: Notes, task: str) -> None:
    """Make this the session's current task, with no mistake so far."""
    notes.forget(Kind.TASK_MISTAKE, Kind.TASK_RECORDED)
    notes.put(Kind.TASK, value=json.dumps({"id": random_id(), "task": task}))
