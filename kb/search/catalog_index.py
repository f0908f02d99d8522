"""Keeps the index of one catalog up to date, at a cost that follows the size of the change."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, NamedTuple

from kb import __version__
from kb.errors import KbError
from kb.search import index_files, vocabulary
from kb.search.document import Document, document_of
from kb.search.index import Segment
from kb.search.index_files import Part, Snapshot
from kb.store.progress import Progress, tracked

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.store.catalog import Catalog

SMALL = 200  # entries that can be indexed without anyone noticing the wait
LOCK_WAIT = 20.0  # seconds; about what another process needs for a very large store
_GROWTH = 4  # each segment is this many times larger than the next, so there are few


class _Work(NamedTuple):
    """What separates a snapshot from its catalog."""

    base: Snapshot  # with the new generation, and without the documents that are out of date
    entries: list[Entry]  # to be added to it


class CatalogIndex:
    def __init__(self, catalog: Catalog, progress: Progress | None = None) -> None:
        self.catalog = catalog
        self._progress = progress
        self._snapshot = Snapshot()

    @property
    def parts(self) -> tuple[Part, ...]:
        return self._snapshot.parts

    def update(self, *, wait: bool) -> bool:
        """Catch up with the catalog. Returns False if work is left that only `wait` allows."""
        if self._is_current() or self._adopt_saved():
            return True
        afresh = self._snapshot.source != self._source()
        if not wait and afresh and not self._is_small(len(self.catalog.ids())):
            return False  # even reading them all would take too long
        work = self._plan()
        if not wait and not self._is_small(len(work.entries)):
            return False
        with ExitStack() as stack:
            # Whoever holds the lock is doing the same work: wait only if that saves much.
            locked = self._lock(stack, 0 if self._is_small(len(work.entries)) else LOCK_WAIT)
            if locked and self._adopt_saved():
                return True
            tidied = self._absorb_small_parts(work)
            finished = wait or self._is_small(len(tidied.entries))
            self._snapshot = self._carry_out(tidied if finished else work)
            if locked and finished and self._folder:
                with suppress(OSError, KbError):  # the index in memory still answers
                    index_files.save(self._folder, self._snapshot)
        return finished

    @property
    def _folder(self) -> str | None:
        # A catalog can move to memory at any time, and its generations are then its own.
        return self.catalog.cache_dir and index_files.index_folder(self.catalog.cache_dir)

    def _source(self) -> str:
        return f"{self.catalog.epoch} {__version__} {vocabulary.checksum()}"

    def _is_current(self) -> bool:
        source, generation, _ = self._snapshot
        return source == self._source() and generation >= self.catalog.generation

    def _is_small(self, count: int) -> bool:
        return count <= SMALL or self.catalog.store.kind == "starter"

    def _adopt_saved(self) -> bool:
        """Take the saved index unless ours is further on. Returns whether it is current."""
        saved = index_files.load(self._folder, self._snapshot) if self._folder else None
        if saved and self._progress_of(saved) >= self._progress_of(self._snapshot):
            self._snapshot = saved
        return self._is_current()

    def _progress_of(self, snapshot: Snapshot) -> int:
        return snapshot.generation if snapshot.source == self._source() else -1

    def _lock(self, stack: ExitStack, seconds: float) -> bool:
        from kb.store.locks import locked

        if not self._folder:
            return False
        try:
            os.makedirs(self._folder, exist_ok=True)
            stack.enter_context(locked(self._folder, wait=seconds))
        except (OSError, KbError):
            return False
        return True

    def _plan(self) -> _Work:
        # The generation is read first: a change that lands meanwhile is then only seen twice.
        source, generation = self._source(), self.catalog.generation
        if self._snapshot.source != source:
            return _Work(Snapshot(source, generation), list(self.catalog.entries()))
        changed, removed = self.catalog.changes_since(self._snapshot.generation)
        if self._is_small(len(changed)):
            changed = [entry for entry in changed if not self._is_indexed(entry)]
        outdated = [*removed, *(entry.id for entry in changed)]
        parts = tuple(_without(part, outdated) for part in self.parts)
        return _Work(Snapshot(source, generation, parts), list(changed))

    def _is_indexed(self, entry: Entry) -> bool:
        for part in self.parts:
            number = part.segment.number(entry.id)
            if number is not None and number not in part.dead:
                return part.segment.profile(number) == self._document(entry).profile
        return False

    def _absorb_small_parts(self, work: _Work) -> _Work:
        """Index the entries of small and of mostly dead segments again, with the new ones."""
        kept: list[Part] = []
        entries = list(work.entries)
        for part in reversed(work.base.parts):
            if part.size <= max(_GROWTH * len(entries), len(part.dead)):
                alive = (n for n in range(part.segment.size) if n not in part.dead)
                found = (self.catalog.get(part.segment.profile(n).id) for n in alive)
                entries += filter(None, found)
            else:
                kept.insert(0, part)
        return _Work(work.base._replace(parts=tuple(kept)), entries)

    def _carry_out(self, work: _Work) -> Snapshot:
        if not work.entries:
            return work.base
        progress = None if self._is_small(len(work.entries)) else self._progress
        entries = tracked(work.entries, f"Indexing {self.catalog.store.name}", progress)
        part = Part.new(Segment.build(map(self._document, entries)))
        return work.base._replace(parts=(*work.base.parts, part))

    def _document(self, entry: Entry) -> Document:
        from kb.search.error_terms import error_terms

        return document_of(entry, error_terms(entry, self.catalog.diagnosis(entry.id)))


def _without(part: Part, ids: Iterable[str]) -> Part:
    numbers = (part.segment.number(entry_id) for entry_id in ids)
    return part._replace(dead=part.dead.union(n for n in numbers if n is not None))
