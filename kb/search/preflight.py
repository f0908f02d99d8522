"""Choosing and ordering the rules to read before a task.

Each candidate gets log odds that it applies: from `relevance` if it shares words with the task, or
a fixed high figure if one of its files, commands or `when` phrases is met. The odds alone decide
which are shown. Severity, count and project then help to set the order.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from math import exp, log
from typing import TYPE_CHECKING, NamedTuple

from kb.core.project import short_name
from kb.core.targets import Activity
from kb.model.entry import Entry
from kb.model.merge import audience_of
from kb.search.corpus import Corpus, Hit
from kb.search.document import WHEN
from kb.search.relevance import judge, odds_of
from kb.search.terms import phrase, terms
from kb.store.catalog.catalog import Catalog
from kb.store.catalog.reader import cued_by

if TYPE_CHECKING:
    from kb.search.embedding import Embedder


_SEVERITY_WEIGHTS = {"critical": 1.5, "high": 1.2, "medium": 1.0, "low": 0.8}
_CERTAIN = 5.0  # the odds of a rule whose `when` phrase, file, code or command is met
_NAMED = _CERTAIN + 1  # the odds of an entry that was asked for by its id or topic
_LEAST_SHARED_WITH_STARTER = 1.3  # "commit and push" fits a rule about git well, yet says nothing

_BAR = 0.23  # the relevance that a task's first rule needs
_STEP = 0.1  # how much more each further one does
# Nobody here chose to write a starter entry, so it needs more, above all if nobody asked either.
_ASKED_STARTER_BAR, _UNASKED_STARTER_BAR = 0.45, 0.86
_CRITICAL_DISCOUNT = 0.8


class Prospect(NamedTuple):
    """A rule that may apply, with its log odds and the reason. Its entry has not been read."""

    id: str
    catalog: Catalog
    odds: float
    why: str

    @property
    def is_given_in_full(self) -> bool:
        """Whether a hook gives it with its reason, and not as a line of a shortlist."""
        return self.odds >= _CERTAIN or self.catalog.store.is_built_in


def for_task(
    corpus: Corpus, task: str, project: str = "", embedder: Embedder | None = None
) -> list[Prospect]:
    """The rules that a task names, sets off with a `when` phrase, or shares words with."""
    corpus.update()
    relevant = _relevant(corpus, task, project, embedder, asked=True)
    return [*_named(corpus, task.strip()), *_triggered(corpus, task), *relevant]


def unasked(corpus: Corpus, prompt: str, project: str) -> list[tuple[Prospect, Entry]]:
    """The rules that a hook may give for a prompt, each with its entry.

    Nobody asked for them, so a rule of the starter pack needs far better odds than in a preflight.
    """
    corpus.update()
    relevant = _relevant(corpus, prompt, project, None, asked=False)
    return _chosen(corpus, [*_triggered(corpus, prompt), *relevant], asked=False)


def for_activity(corpus: Corpus, activity: Activity) -> list[Prospect]:
    """The rules whose `files`, `code`, `commands` or `when` phrases match what is being done."""
    corpus.update()
    catalogs = {catalog.store: catalog for catalog in corpus.catalogs}
    cued = cued_by(activity, catalogs.values())
    met = [Prospect(each.id, catalogs[each.store], _CERTAIN, each.why) for each in cued]
    return [*_triggered(corpus, activity.code), *met]


def worth_showing(
    corpus: Corpus, prospects: Iterable[Prospect], *, task: str = "", project: str = ""
) -> list[Hit]:
    """The prospects whose odds are good enough to show, as hits, best first."""
    return _ranked(_chosen(corpus, prospects, asked=True), project, phrase(task))


def without_name(task: str, project: str) -> str:
    """The task without the project's name, unless nothing else would be left.

    That name is in many of the project's tasks and entries, and tells none apart.
    """
    if project.casefold() not in task.casefold():
        return task
    rest = re.sub(rf"(?i)(?<![\w-]){re.escape(project)}(?![\w-])", " ", task) if project else task
    return rest if terms(rest) else task


def _chosen(
    corpus: Corpus, prospects: Iterable[Prospect], *, asked: bool
) -> list[tuple[Prospect, Entry]]:
    """The prospects that are relevant enough and may be shown here, each with its entry."""
    chosen: dict[tuple[str, str], tuple[Prospect, Entry]] = {}
    # A starter entry never raises the bar for one of the user's own.
    for prospect in sorted(
        prospects, key=lambda each: (each.catalog.store.is_built_in, -each.odds)
    ):
        shown = sum(other.odds < _CERTAIN for other, _ in chosen.values())
        bar, critical_bar = _bars(prospect, shown, asked=asked)
        relevance = _relevance(prospect.odds)
        entry = prospect.catalog.get(prospect.id) if relevance >= critical_bar else None
        if not entry or (relevance < bar and entry.severity != "critical"):
            continue
        # The index can be behind, so the entry itself decides.
        is_allowed = entry.status == "active" and corpus.may_offer(prospect.catalog, entry)
        if is_allowed and not asked:
            is_allowed = corpus.viewer.may_volunteer(prospect.catalog.store, audience_of(entry))
        if is_allowed or prospect.odds == _NAMED:
            chosen.setdefault((entry.id, entry.advice), (prospect, entry))  # two stores may have it
    return list(chosen.values())


def _bars(prospect: Prospect, shown: int, *, asked: bool) -> tuple[float, float]:
    """The relevance that a rule needs after `shown` others, and what it needs if it is critical."""
    bar, discount = _BAR, _CRITICAL_DISCOUNT
    if prospect.catalog.store.is_built_in:
        bar, discount = (_ASKED_STARTER_BAR, discount) if asked else (_UNASKED_STARTER_BAR, 1.0)
    bar += _STEP * shown
    return min(bar, 1.0), min(bar * discount, 1.0)


def _relevance(odds: float) -> float:
    """Log odds as a figure from 0 to 1."""
    return 1.0 if odds >= _CERTAIN else 1 / (1 + exp(-odds))


def _relevant(
    corpus: Corpus, task: str, project: str, embedder: Embedder | None, *, asked: bool
) -> Iterator[Prospect]:
    task = without_name(task, short_name(project))
    meanings = embedder.embed_entries(corpus) if embedder else None
    for id_, catalog, evidence, why, shared in judge(corpus, task, meanings):
        if catalog.store.is_built_in and not asked and shared < _LEAST_SHARED_WITH_STARTER:
            continue
        odds = odds_of(evidence, has_meaning=meanings is not None)
        yield Prospect(id_, catalog, min(odds, _CERTAIN - 0.01), why)


def _named(corpus: Corpus, name: str) -> Iterator[Prospect]:
    """The active entries with this id or topic. Preflight shows a private one in no other way."""
    for entry, catalog in corpus.by_name(name):
        if entry.status == "active":
            why = "its id" if entry.id == name else f"topic {entry.topic}"
            yield Prospect(entry.id, catalog, _NAMED, why)


def _triggered(corpus: Corpus, text: str) -> Iterator[Prospect]:
    """The rules with a `when` phrase that the text has."""
    said = phrase(text)
    for entry, catalog in corpus.by_keys(WHEN, said.split()):
        for when in entry.when:
            if phrase(when).strip() and phrase(when) in said:
                yield Prospect(entry.id, catalog, _CERTAIN, f'when "{when}"')


def _ranked(chosen: Iterable[tuple[Prospect, Entry]], project: str, said: str) -> list[Hit]:
    """The hits in order: certain ones first, and the user's own before the starter pack's."""
    ranked = []
    for prospect, entry in chosen:
        score = _relevance(prospect.odds) * _priority(entry, project, said)
        order = (prospect.odds < _CERTAIN, prospect.catalog.store.is_built_in, -score, entry.id)
        ranked.append((order, Hit.of(entry, prospect.catalog.store.name, score, prospect.why)))
    return [hit for _, hit in sorted(ranked)]


def _priority(entry: Entry, project: str, said: str) -> float:
    """The factor that lifts one relevant rule above another; 1 for an ordinary one."""
    labels = terms(" ".join((*entry.tags, entry.category)))
    return (
        _SEVERITY_WEIGHTS[entry.severity]
        * (1 + 0.15 * log(max(entry.xN, 1)))
        * (1 + 0.03 * (entry.importance - 5))
        * (1.1 if any(f" {label} " in said for label in labels) else 1)
        * (1.2 if project and short_name(entry.project) == short_name(project) else 1)
    )
