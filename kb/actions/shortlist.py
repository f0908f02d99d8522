"""The rules to put before an agent at a prompt, for it to choose among.

A line in a list is cheap, so there is no threshold: only an order, and a budget.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

from kb.actions.brief import current_rules
from kb.actions.outcomes import task_to_record
from kb.actions.workspace import Workspace
from kb.core.limits import check_task
from kb.model.cues import rule_of
from kb.model.entry import Entry
from kb.model.values import to_text
from kb.search.preflight import rank
from kb.search.terms import terms
from kb.store.catalog.catalog import Catalog

_FIRST_LINES = 8
_LATER_BEST = 4  # a later prompt adds only what is new among this many of its best rules
_SESSION_LINES = 24
_MOST_IN_FULL = 3
_MOST_RANKED = 100
_MOST_CANDIDATES = 2 * _FIRST_LINES  # some may be about files that have gone
_FEWEST_WORDS = 2  # that bear on anything: "yes, go on" starts no task


class Shortlist(NamedTuple):
    """What a prompt brings up. Each rule has id, handle, title, rule, store and origin."""

    in_full: list[dict[str, Any]]  # called for by a `when` phrase, or by a starter rule's gate
    lines: list[dict[str, Any]]  # rules that may apply, best first
    file_order: list[str]  # the ids of the rules with `files`, the best for the prompt first
    task: str  # what may be kept of the prompt for `note_outcome`, if it starts a task


def shortlist(
    workspace: Workspace, prompt: str, *, told: Collection[str] = (), listed: int = 0
) -> Shortlist:
    """The rules for a hook to give at a prompt, without those that the agent was `told`.

    `listed` is how many lines its earlier shortlists had: the more, the fewer it gets now.
    """
    prompt, corpus = to_text(prompt), workspace.corpus()
    check_task(prompt)
    found = rank.unasked(corpus, prompt, workspace.project)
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
    return Shortlist(in_full, lines, [entry.id for entry, _ in ranked if entry.files], task)


def _new_rules(
    found: list[tuple[Entry, Catalog]], told: Collection[str], workspace: Workspace
) -> list[dict[str, Any]]:
    """The first few entries that the agent has not been told, each once, as a hook shows them."""
    new = [(entry, catalog) for entry, catalog in found if entry.id not in told]
    by_id: dict[str, dict[str, Any]] = {}  # two stores may have the same entry
    for entry, store, origin in current_rules(new[:_MOST_CANDIDATES], workspace):
        by_id.setdefault(entry.id, rule_of(entry) | {"store": store, "origin": origin})
    return list(by_id.values())
