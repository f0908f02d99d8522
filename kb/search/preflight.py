"""The rules to read before a task."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import log
from typing import TYPE_CHECKING, NamedTuple

from kb.search import paths
from kb.search.document import ACTIVE, FILE, WHEN
from kb.search.hit import Hit
from kb.search.relevance import matched_words, overlap, relevance
from kb.search.task import read_task
from kb.search.words import phrase

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.search.corpus import Corpus
    from kb.search.semantic import Embedder
    from kb.store.catalog import Catalog

BAR = 0.5
CRITICAL_BAR = 0.4
_CANDIDATES = 40
_LONGEST_NAME = 200


class _Found(NamedTuple):
    entry: Entry
    catalog: Catalog
    relevance: float
    why: str


def preflight(
    corpus: Corpus,
    task: str,
    *,
    limit: int = 5,
    files: Sequence[str] = (),
    project: str = "",
    embedder: Embedder | None = None,
) -> list[Hit]:
    corpus.update()
    found = [*_named(corpus, task), *_triggered(corpus, task), *_covering(corpus, files)]
    query = read_task(task, corpus)
    for match in islice(corpus.search(query.search_weights(), (ACTIVE,)), _CANDIDATES):
        shared = overlap(query, match.profile)
        value = relevance(query, shared)
        if value >= CRITICAL_BAR and (entry := match.catalog.get(match.profile.id)):
            bar = CRITICAL_BAR if entry.severity == "critical" else BAR
            if value >= bar and entry.status == "active" and entry.is_shown_to(corpus.groups):
                found.append(_Found(entry, match.catalog, value, matched_words(query, shared)))
    hits: dict[str, Hit] = {}
    for item in sorted(found, key=lambda item: -item.relevance - 0.01 * log(item.entry.xN + 1)):
        hit = Hit.of(item.entry, item.catalog.store.name, item.relevance, item.why)
        hits.setdefault(hit.id, hit)
    return list(hits.values())[:limit]


def preflight_code(
    corpus: Corpus,
    added_lines_by_path: Mapping[str, Sequence[str]],
    *,
    limit: int = 5,
    project: str = "",
) -> list[Hit]:
    return preflight(corpus, "", limit=limit, files=list(added_lines_by_path), project=project)


def _named(corpus: Corpus, task: str) -> Iterator[_Found]:
    name = task.strip()
    if 0 < len(name) <= _LONGEST_NAME:
        for catalog in corpus.catalogs:
            for entry in filter(None, (catalog.get(name), *catalog.with_key("topic", name))):
                if entry.status == "active" and entry.group in ("", *corpus.groups):
                    yield _Found(entry, catalog, 1.0, "asked for by name")


def _triggered(corpus: Corpus, task: str) -> Iterator[_Found]:
    said = phrase(task)
    for match in corpus.search(dict.fromkeys(said.split(), 1.0), (WHEN,)):
        if entry := match.catalog.get(match.profile.id):
            for when in entry.when:
                if phrase(when) in said:
                    yield _Found(entry, match.catalog, 1.0, f'when "{when}"')


def _covering(corpus: Corpus, files: Sequence[str]) -> Iterator[_Found]:
    keys = {key: 1.0 for path in files for key in paths.path_keys(path)}
    for match in corpus.search(keys, (FILE,)):
        if entry := match.catalog.get(match.profile.id):
            for path in files:
                if any(paths.covers(pattern, path) for pattern in entry.files):
                    yield _Found(entry, match.catalog, 0.9, f"covers {path}")
