"""The rules to read before a task. Their odds decide which are shown; much else sets the order."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import log
from typing import TYPE_CHECKING, NamedTuple

from kb.identity import short_name
from kb.model import decision
from kb.model.activity import Activity
from kb.model.entry import Entry
from kb.search.corpus import Corpus, Hit, is_starter
from kb.search.document import WHEN
from kb.search.preflight.relevance import judge, odds_of
from kb.search.terms import phrase, terms
from kb.store.catalog.catalog import Catalog
from kb.store.catalog.cues import cued_by

if TYPE_CHECKING:
    from kb.search.semantic.model import Embedder

_SEVERITY_WEIGHTS = {"critical": 1.5, "high": 1.2, "medium": 1.0, "low": 0.8}
_LONGEST_NAME = 200
_NAMED = decision.CERTAIN + 1  # the odds of an entry that was asked for by its id or topic
_LEAST_SHARED_WITH_STARTER = 1.3  # "commit and push" fits a rule about git well, yet says nothing
_HOPELESS = -4.0  # odds that no cue could lift to a bar


class Prospect(NamedTuple):
    """A rule with some evidence for it. Its entry has not been read."""

    id: str
    catalog: Catalog
    odds: float
    why: str


def for_task(
    corpus: Corpus,
    task: str,
    project: str = "",
    embedder: Embedder | None = None,
    *,
    asked: bool = True,
) -> list[Prospect]:
    """The rules that a task names, sets off with a `when` phrase, or shares words with."""
    corpus.update()
    relevant = _relevant(corpus, without_name(task, short_name(project)), embedder, asked)
    return [*_named(corpus, task), *_triggered(corpus, task), *relevant]


def for_activity(
    corpus: Corpus, activity: Activity, from_task: Iterable[Prospect] = ()
) -> list[Prospect]:
    """The rules whose cues it meets. Somebody has asked, so all that covers a file is certain."""
    corpus.update()
    task_odds = best_odds(from_task)
    catalogs = {catalog.store: catalog for catalog in corpus.catalogs}
    databases = [(store, catalog.connection) for store, catalog in catalogs.items()]
    prospects = list(_triggered(corpus, activity.code))
    for cued in cued_by(activity, databases):
        odds = decision.CERTAIN if cued.kind == decision.FILE else cued.odds(task_odds, 0)
        prospects.append(Prospect(cued.id, catalogs[cued.store], odds, cued.why))
    return prospects


def best_odds(prospects: Iterable[Prospect]) -> dict[str, float]:
    return {each.id: each.odds for each in sorted(prospects, key=lambda each: each.odds)}


def worth_showing(
    corpus: Corpus,
    prospects: Iterable[Prospect],
    *,
    task: str = "",
    project: str = "",
    may_volunteer: Callable[[Catalog, Entry], bool] | None = None,
) -> list[Hit]:
    """Best first. If nobody asked, `may_volunteer` has a veto, and the bar is higher."""
    chosen: dict[tuple[str, str], tuple[Prospect, Entry]] = {}
    # A starter entry never raises the bar for one of the user's own.
    for prospect in sorted(prospects, key=lambda each: (is_starter(each.catalog), -each.odds)):
        is_enough = partial(
            decision.is_enough,
            prospect.odds,
            shown=sum(other.odds < decision.CERTAIN for other, _ in chosen.values()),
            asked=may_volunteer is None,
            is_starter=is_starter(prospect.catalog),
        )
        entry = prospect.catalog.get(prospect.id) if is_enough(severity="critical") else None
        if not entry or not is_enough(severity=entry.severity):
            continue
        # The index can be behind, so the entry itself decides.
        is_allowed = entry.status == "active" and corpus.may_offer(prospect.catalog, entry)
        if may_volunteer:
            is_allowed = is_allowed and may_volunteer(prospect.catalog, entry)
        if is_allowed or prospect.odds == _NAMED:
            chosen.setdefault((entry.id, entry.advice), (prospect, entry))  # two stores may have it
    return _ranked(chosen.values(), project, phrase(task))


def without_name(task: str, project: str) -> str:
    """A project's own name is in many of its tasks and entries, and tells none apart."""
    if project.casefold() not in task.casefold():
        return task
    rest = re.sub(rf"(?i)(?<![\w-]){re.escape(project)}(?![\w-])", " ", task) if project else task
    return rest if terms(rest) else task


def _relevant(
    corpus: Corpus, task: str, embedder: Embedder | None, asked: bool
) -> Iterator[Prospect]:
    meanings = None
    if embedder:
        from kb.search.semantic.meaning import embed_entries  # the optional extra

        meanings = embed_entries(corpus, embedder)
    for id_, catalog, evidence, why, shared in judge(corpus, task, meanings):
        if is_starter(catalog) and not asked and shared < _LEAST_SHARED_WITH_STARTER:
            continue
        odds = odds_of(evidence, has_meaning=meanings is not None, asked=asked)
        if odds > _HOPELESS:
            yield Prospect(id_, catalog, min(odds, decision.CERTAIN - 0.01), why)


def _named(corpus: Corpus, task: str) -> Iterator[Prospect]:
    """Entries whose id or topic is the whole task. Preflight shows a private one only so."""
    name = task.strip()
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        return
    for catalog in corpus.catalogs:
        for entry in filter(None, (catalog.get(name), *catalog.with_key("topic", name))):
            if entry.status == "active" and corpus.viewer.may_see(
                catalog.store, entry.id, entry.group
            ):
                why = "its id" if entry.id == name else f"topic {entry.topic}"
                yield Prospect(entry.id, catalog, _NAMED, why)


def _triggered(corpus: Corpus, text: str) -> Iterator[Prospect]:
    said = phrase(text)
    for entry, catalog in corpus.by_keys(WHEN, said.split()):
        for when in entry.when:
            if phrase(when).strip() and phrase(when) in said:
                yield Prospect(entry.id, catalog, decision.CERTAIN, f'when "{when}"')


def _ranked(chosen: Iterable[tuple[Prospect, Entry]], project: str, said: str) -> list[Hit]:
    """Those that are certain come first, and the user's own before the starter pack's."""
    ranked = []
    for prospect, entry in chosen:
        is_certain = prospect.odds >= decision.CERTAIN
        relevance = 1.0 if is_certain else decision.relevance(prospect.odds)
        score = relevance * _priority(entry, project, said)
        order = (not is_certain, is_starter(prospect.catalog), -score, entry.id)
        ranked.append((order, Hit.of(entry, prospect.catalog.store.name, score, prospect.why)))
    return [hit for _, hit in sorted(ranked)]


def _priority(entry: Entry, project: str, said: str) -> float:
    """What lifts one relevant rule above another; 1 for an ordinary one."""
    labels = terms(" ".join((*entry.tags, entry.category)))
    return (
        _SEVERITY_WEIGHTS[entry.severity]
        * (1 + 0.15 * log(max(entry.xN, 1)))
        * (1 + 0.03 * (entry.importance - 5))
        * (1.1 if any(f" {label} " in said for label in labels) else 1)
        * (1.2 if project and short_name(entry.project) == short_name(project) else 1)
    )
