"""The rules to put before an agent at a prompt, for it to choose among.

A line in a list is cheap, so there is no threshold: only an order, and a budget.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

from kb.limits import check_task
from kb.model.cues import rule_of
from kb.model.entry import Entry
from kb.model.values import to_text
from kb.operations.outcomes import task_to_record
from kb.search.preflight import rank
from kb.search.terms import terms
from kb.store.catalog.catalog import Catalog
from kb.store.catalog.cues import as_volunteered, still_current
from kb.workspace import Workspace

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
    in_full, clear = _past_the_bar(workspace, prompt, told)
    workspace.note_shown((rule["store"], rule["id"]) for rule in in_full)
    ranked = list(islice(corpus.by_bm25f(prompt), _MOST_RANKED))
    known = {*told, *(rule["id"] for rule in in_full)}
    lines: list[dict[str, Any]] = []
    for rule in _candidates(ranked, known, workspace):
        if listed + len(lines) < (_SESSION_LINES if rule["place"] < _LATER_BEST else _FIRST_LINES):
            lines.append(rule)
    if listed >= _SESSION_LINES:  # a long session still gets what plainly bears on a new task
        lines = clear[:1]
    is_a_task = len(set(terms(prompt))) >= _FEWEST_WORDS
    task = task_to_record(workspace, prompt) if is_a_task else ""
    return Shortlist(in_full, lines, [entry.id for entry, _ in ranked if entry.files], task)


def _candidates(
    ranked: list[tuple[Entry, Catalog]], known: set[str], workspace: Workspace
) -> list[dict[str, Any]]:
    """The best of the ranked rules that are new to the agent, each with its `place` among all."""
    by_id: dict[str, dict[str, Any]] = {}
    for place, (entry, catalog) in enumerate(ranked):
        if entry.id not in known and (rule := _offered(entry, catalog, workspace)):
            by_id.setdefault(entry.id, rule | {"place": place})  # two stores may have it
    return still_current(list(by_id.values())[:_MOST_CANDIDATES], workspace.env.cwd)


def _past_the_bar(
    workspace: Workspace, prompt: str, told: Collection[str]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The new rules that a preflight would show: those to give in full, and the others.

    The first are the starter pack's, and those with a `when` phrase that the prompt has.
    """
    corpus, project = workspace.corpus(), workspace.project
    offered = {}

    def may_volunteer(catalog: Catalog, entry: Entry) -> bool:
        offered[catalog.store.name, entry.id] = rule = _offered(entry, catalog, workspace)
        return rule is not None

    prospects = rank.for_task(corpus, prompt, project, asked=False)
    hits = rank.worth_showing(
        corpus, prospects, task=prompt, project=project, may_volunteer=may_volunteer
    )
    called_for = {each.id for each in rank.triggered(corpus, prompt)}
    in_full, others = list[dict[str, Any]](), list[dict[str, Any]]()
    new = [
        rule | {"why": hit.why}
        for hit in hits
        if hit.id not in told and (rule := offered.get((hit.store, hit.id)))
    ]
    for rule in still_current(new, workspace.env.cwd):
        is_in_full = rule["id"] in called_for or rule["store"] == workspace.stores.starter.name
        (in_full if is_in_full else others).append(rule)
    return in_full[:_MOST_IN_FULL], others


def _offered(entry: Entry, catalog: Catalog, workspace: Workspace) -> dict[str, Any] | None:
    return as_volunteered(rule_of(entry), catalog.store, workspace.stores)
