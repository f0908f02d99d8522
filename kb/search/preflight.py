"""The rules to read before a task. Relevance decides which are shown; much else sets the order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import log
from typing import TYPE_CHECKING, NamedTuple

from kb.search import code_marks, paths
from kb.search.candidates import assess, is_starter
from kb.search.document import CODE, FILE, WHEN
from kb.search.hit import Hit
from kb.search.relevance import BY_MEANING, BY_WORDS, relevance
from kb.search.words import phrase, terms

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.search.corpus import Corpus
    from kb.search.embedder import Embedder
    from kb.store.catalog import Catalog


class Bars(NamedTuple):
    """The relevance that a rule needs in order to be shown."""

    least: float  # for the best rule, and for those nearly as good
    nearly: float  # as a share of the best
    enough: float  # for a rule that others outshine
    starter: float  # the least for a starter entry, which nobody here chose to write


WORD_BARS = Bars(least=0.2, nearly=0.55, enough=0.4, starter=0.45)
MEANING_BARS = WORD_BARS._replace(least=0.17)
_STARTER_NEARLY = 0.8
_CRITICAL_DISCOUNT = 0.8
_SEVERITY_WEIGHTS = {"critical": 1.5, "high": 1.2, "medium": 1.0, "low": 0.8}
_LONGEST_NAME = 200


class _Found(NamedTuple):
    entry: Entry
    catalog: Catalog
    relevance: float
    why: str
    pinned: bool = False  # asked for, or brought up by its own `when` or `files`


def preflight(
    corpus: Corpus,
    task: str,
    *,
    limit: int = 5,
    files: Sequence[str] = (),
    project: str = "",
    embedder: Embedder | None = None,
) -> list[Hit]:
    """The active rules that bear on a task, or on the files that it will touch."""
    corpus.update()
    said = phrase(task)
    found = (
        *_named(corpus, task),
        *_triggered(corpus, said),
        *_covering(corpus, files),
        *_relevant(corpus, task, embedder),
    )
    return _ranked(found, limit, project, said)


def preflight_code(
    corpus: Corpus,
    added_lines_by_path: Mapping[str, Sequence[str]],
    *,
    limit: int = 5,
    project: str = "",
) -> list[Hit]:
    """The active rules that bear on changed code.

    Code shares everyday words with every rule, so words alone count for nothing here. A rule must
    cover the file, have a `when` phrase in the new lines, or quote code that they contain.
    """
    corpus.update()
    found = list(_covering(corpus, list(added_lines_by_path)))
    for path, lines in added_lines_by_path.items():
        if code := code_marks.code_of(path, lines):
            found += (*_triggered(corpus, phrase(code)), *_quoting(corpus, path, code))
    return _ranked(found, limit, project, "")


def _relevant(corpus: Corpus, task: str, embedder: Embedder | None) -> Iterator[_Found]:
    if embedder:
        from kb.search.meaning import embed_entries

        embedder = embedder if embed_entries(corpus, embedder) else None
    weights, bars = (BY_MEANING, MEANING_BARS) if embedder else (BY_WORDS, WORD_BARS)
    rated = [(relevance(item.evidence, weights), item) for item in assess(corpus, task, embedder)]
    best = max((value for value, _ in rated), default=0.0)
    best_own = max((value for value, item in rated if not is_starter(item.catalog)), default=0.0)
    own_bar = max(bars.least, min(bars.enough, bars.nearly * best_own))
    starter_bar = max(bars.starter, _STARTER_NEARLY * best)
    for value, item in rated:
        bar = starter_bar if is_starter(item.catalog) else own_bar
        entry = value >= bar * _CRITICAL_DISCOUNT and _listed(corpus, item.catalog, item.id)
        if entry and (value >= bar or entry.severity == "critical"):
            yield _Found(entry, item.catalog, value, item.why)


def _named(corpus: Corpus, task: str) -> Iterator[_Found]:
    """Entries whose id or topic is the whole task. Only this brings up a private one."""
    name = task.strip()
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
        return
    for catalog in corpus.catalogs:
        for entry in filter(None, (catalog.get(name), *catalog.with_key("topic", name))):
            for_us = entry.group in ("", *corpus.groups)
            if for_us and entry.status == "active" and not corpus.is_shadowed(entry.id, catalog):
                why = "its id" if entry.id == name else f"topic {entry.topic}"
                yield _Found(entry, catalog, 1.0, why, pinned=True)


def _triggered(corpus: Corpus, said: str) -> Iterator[_Found]:
    for entry, catalog in _with_keys(corpus, WHEN, said.split()):
        for when in entry.when:
            if phrase(when).strip() and phrase(when) in said:
                yield _Found(entry, catalog, 1.0, f'when "{when}"', pinned=True)


def _covering(corpus: Corpus, files: Sequence[str]) -> Iterator[_Found]:
    keys = (key for path in files for key in paths.path_keys(path))
    for entry, catalog in _with_keys(corpus, FILE, keys):
        covered = (path for path in files for glob in entry.files if paths.covers(glob, path))
        if path := next(covered, None):
            yield _Found(entry, catalog, 1.0, f"covers {path}", pinned=True)


def _quoting(corpus: Corpus, path: str, code: str) -> Iterator[_Found]:
    for entry, catalog in _with_keys(corpus, CODE, code_marks.code_keys(code)):
        marks = [mark for mark in code_marks.marks_of(entry) if code_marks.occurs(mark, code)]
        # Starter rules name what every project uses, so one name is not enough for them.
        if len(" ".join(marks).split()) > is_starter(catalog):
            yield _Found(entry, catalog, 1 - 0.5 ** len(marks), f"{', '.join(marks)} in {path}")


def _with_keys(corpus: Corpus, field: str, keys: Iterable[str]) -> Iterator[tuple[Entry, Catalog]]:
    for match in corpus.search(dict.fromkeys(keys, 1.0), (field,)):
        if entry := _listed(corpus, match.catalog, match.profile.id):
            yield entry, match.catalog


def _listed(corpus: Corpus, catalog: Catalog, entry_id: str) -> Entry | None:
    """The entry, if it may be shown unasked. The index can be behind; the catalog decides."""
    entry = catalog.get(entry_id)
    shown = entry and entry.status == "active" and entry.is_shown_to(corpus.groups)
    return entry if shown else None


def _ranked(found: Iterable[_Found], limit: int, project: str, said: str) -> list[Hit]:
    """Pinned entries get their places first; the user's own are then listed before starter ones."""
    scored = [(item, item.relevance * _priority(item.entry, project, said)) for item in found]
    scored.sort(key=lambda x: (not x[0].pinned, is_starter(x[0].catalog), -x[1], x[0].entry.id))
    distinct: dict[tuple[str, str], tuple[_Found, float]] = {}
    for item, score in scored:  # one rule may be in several stores
        distinct.setdefault((item.entry.id, item.entry.advice), (item, score))
    chosen = sorted(list(distinct.values())[:limit], key=lambda x: is_starter(x[0].catalog))
    return [Hit.of(item.entry, item.catalog.store.name, score, item.why) for item, score in chosen]


def _priority(entry: Entry, project: str, said: str) -> float:
    """What lifts one relevant rule above another; 1 for an ordinary one."""
    labels = terms(" ".join((*entry.tags, entry.category)))
    return (
        _SEVERITY_WEIGHTS[entry.severity]
        * (1 + 0.15 * log(max(entry.xN, 1)))
        * (1 + 0.03 * (entry.importance - 5))
        * (1.1 if any(f" {label} " in said for label in labels) else 1)
        * (1.2 if project and entry.project == project else 1)
    )
