"""The rules to read before a task. Relevance decides which are shown; much else sets the order."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import log
from typing import TYPE_CHECKING, NamedTuple

from kb.model import globs
from kb.search.corpus import Corpus, Hit, is_starter
from kb.search.document import CODE, FILE, WHEN, code_keys, marks_of
from kb.search.preflight.relevance import BY_MEANING, BY_WORDS, judge, relevance
from kb.search.terms import phrase, terms

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.search.semantic.model import Embedder
    from kb.store.catalog.catalog import Catalog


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
_PROSE_FILES = (".md", ".rst", ".txt", ".adoc", ".lock", "-lock.json", "-lock.yaml", ".svg", ".csv")
_COMMENT_STARTS = ("# ", "//", "/*", "* ", "-- ", "<!--")
_LONGEST_LINE = 500  # longer ones are generated
_MOST_LINES = 5000  # of one file


class _PendingHit(NamedTuple):
    """An entry that has earned a place in the answer, if there is room."""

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
    pending = (
        *_named(corpus, task),
        *_triggered(corpus, said),
        *_covering(corpus, files),
        *_relevant(corpus, task, embedder),
    )
    return _ranked(pending, limit, project, said)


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
    pending = list(_covering(corpus, list(added_lines_by_path)))
    for path, lines in added_lines_by_path.items():
        if code := _code_of(path, lines):
            pending += (*_triggered(corpus, phrase(code)), *_quoting(corpus, path, code))
    return _ranked(pending, limit, project, "")


def _relevant(corpus: Corpus, task: str, embedder: Embedder | None) -> Iterator[_PendingHit]:
    meanings = None
    if embedder:
        from kb.search.semantic.meaning import embed_entries  # the optional extra

        meanings = embed_entries(corpus, embedder)
    weights, bars = (BY_MEANING, MEANING_BARS) if meanings else (BY_WORDS, WORD_BARS)
    rated = [(relevance(one.evidence, weights), one) for one in judge(corpus, task, meanings)]
    best = max((value for value, _ in rated), default=0.0)
    best_own = max((value for value, one in rated if not is_starter(one.catalog)), default=0.0)
    own_bar = max(bars.least, min(bars.enough, bars.nearly * best_own))
    starter_bar = max(bars.starter, _STARTER_NEARLY * best)
    for value, (entry_id, catalog, _, why) in rated:
        bar = starter_bar if is_starter(catalog) else own_bar
        if value < bar * _CRITICAL_DISCOUNT:
            continue
        entry = catalog.get(entry_id)
        if entry is None or not _may_show(corpus, catalog, entry):
            continue
        if value >= bar or entry.severity == "critical":
            yield _PendingHit(entry, catalog, value, why)


def _named(corpus: Corpus, task: str) -> Iterator[_PendingHit]:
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
                yield _PendingHit(entry, catalog, 1.0, why, pinned=True)


def _triggered(corpus: Corpus, said: str) -> Iterator[_PendingHit]:
    for entry, catalog in _with_keys(corpus, WHEN, said.split()):
        for when in entry.when:
            if phrase(when).strip() and phrase(when) in said:
                yield _PendingHit(entry, catalog, 1.0, f'when "{when}"', pinned=True)


def _covering(corpus: Corpus, files: Sequence[str]) -> Iterator[_PendingHit]:
    keys = (key for path in files for key in globs.path_keys(path))
    for entry, catalog in _with_keys(corpus, FILE, keys):
        covered = (path for path in files for glob in entry.files if globs.covers(glob, path))
        if path := next(covered, None):
            yield _PendingHit(entry, catalog, 1.0, f"covers {path}", pinned=True)


def _quoting(corpus: Corpus, path: str, code: str) -> Iterator[_PendingHit]:
    for entry, catalog in _with_keys(corpus, CODE, code_keys(code)):
        marks = [mark for mark in marks_of(entry) if _occurs(mark, code)]
        # Starter rules name what every project uses, so one name is not enough for them.
        names_needed = 2 if is_starter(catalog) else 1
        if len(" ".join(marks).split()) >= names_needed:
            yield _PendingHit(
                entry, catalog, 1 - 0.5 ** len(marks), f"{', '.join(marks)} in {path}"
            )


def _code_of(path: str, lines: Sequence[str]) -> str:
    """The lines that are code. Prose and comments may name a mistake without making it."""
    if path.lower().endswith(_PROSE_FILES):
        return ""
    stripped = (line.strip() for line in lines[:_MOST_LINES] if len(line) <= _LONGEST_LINE)
    return "\n".join(line for line in stripped if not line.startswith(_COMMENT_STARTS))


def _occurs(mark: str, code: str) -> bool:
    start = r"(?<!\w)" if mark[0].isalnum() else ""
    end = r"(?![\w-])" if mark[-1].isalnum() else ""
    return bool(re.search(start + re.escape(mark) + end, code))


def _with_keys(corpus: Corpus, field: str, keys: Iterable[str]) -> Iterator[tuple[Entry, Catalog]]:
    for entry, catalog in corpus.by_keys(field, keys):
        if _may_show(corpus, catalog, entry):
            yield entry, catalog


def _may_show(corpus: Corpus, catalog: Catalog, entry: Entry) -> bool:
    """Whether it may be shown unasked. The index can be behind, so the entry itself decides."""
    return entry.status == "active" and corpus.may_offer(catalog, entry)


def _ranked(pending: Iterable[_PendingHit], limit: int, project: str, said: str) -> list[Hit]:
    """Pinned entries get their places first; the user's own are then listed before starter ones."""

    def score(one: _PendingHit) -> float:
        return one.relevance * _priority(one.entry, project, said)

    def order(one: _PendingHit) -> tuple[bool, bool, float, str]:
        return not one.pinned, is_starter(one.catalog), -score(one), one.entry.id

    distinct: dict[tuple[str, str], _PendingHit] = {}
    for one in sorted(pending, key=order):  # one rule may be in several stores
        distinct.setdefault((one.entry.id, one.entry.advice), one)
    chosen = list(distinct.values())[:limit]
    chosen.sort(key=lambda one: is_starter(one.catalog))
    return [Hit.of(one.entry, one.catalog.store.name, score(one), one.why) for one in chosen]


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
