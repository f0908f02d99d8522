"""What every part of KnowledgeBase stands on: its stores, finding an entry, and making a change."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Self

from kb.api.lookup import find_entry
from kb.api.results import Located
from kb.errors import KbError
from kb.model.redact import redact
from kb.model.settings import NewerFormat
from kb.model.text import printable
from kb.store.catalog import Catalog
from kb.store.discovery import Stores
from kb.store.places import Store, git_folder, project_name, repository_root
from kb.store.problem import Problem
from kb.store.progress import Progress

if TYPE_CHECKING:
    from kb.search.corpus import Corpus
    from kb.store.transaction import Transaction

Notify = Callable[[str], None]
_PROBLEMS_LISTED = 5


def to_stderr(message: str) -> None:
    print(f"kb: {printable(message)}", file=sys.stderr)


class Core:
    def __init__(
        self,
        stores: Stores,
        cwd: str,
        *,
        wait: bool = True,
        notify: Notify | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.stores = stores
        self.cwd = cwd
        self.project = redact(project_name(cwd))
        self._wait = wait
        self._notify = notify or (to_stderr if wait else lambda _message: None)
        self._progress = progress
        self._said: set[str] = set()
        self._open_catalogs: dict[str, Catalog] = {}
        self._held_catalogs: list[Catalog] | None = None
        self._open_corpus: Corpus | None = None

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        cwd: str | os.PathLike[str] | None = None,
        wait: bool = True,
        notify: Notify | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Open one store, by path or name, or else the stores that the command line would use.

        Warnings go to `notify`, or to standard error. With `wait` off, a read never waits for a
        large index build: it answers from what there is and starts the build in the background.
        """
        folder = os.path.abspath(cwd or os.getcwd())
        stores = Stores(folder, os.fspath(path) if path else None)
        return cls(stores, folder, wait=wait, notify=notify, progress=progress)

    def close(self) -> None:
        catalogs, corpus = self._open_catalogs.values(), self._open_corpus
        is_behind = any(catalog.behind for catalog in catalogs) or (corpus and corpus.behind)
        if is_behind and any(catalog.cache_dir for catalog in catalogs):
            from kb.api.background import start_indexing

            start_indexing(self.cwd, self.stores.selected)
        for catalog in catalogs:
            catalog.close()
        self._open_catalogs, self._open_corpus = {}, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    @contextmanager
    def one_look(self) -> Iterator[None]:
        """Check the files once for several reads. In a large store that check is most of a read."""
        outer, self._held_catalogs = self._held_catalogs, self._catalogs()
        try:
            yield
        finally:
            self._held_catalogs = outer

    def locate(self, reference: str) -> Located:
        """The entry for an id, a unique prefix, a topic or STORE:ID, and the store that has it."""
        catalog, id_ = find_entry(reference, self._catalogs())
        entry = catalog.get(id_)
        if entry is None:
            path = f"mistakes/{id_}.md"
            causes = [p for p in catalog.problems() if p.file == path] or [
                Problem(path, 0, "Gone.")
            ]
            raise KbError(f"{catalog.store.path}/{causes[0]}")
        return Located(entry, catalog.store)

    def problems(self) -> list[tuple[Store, Problem]]:
        """The files that cannot be read."""
        return [(c.store, problem) for c in self._catalogs() for problem in c.problems()]

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._notify(message)

    @cached_property
    def _hidden_store(self) -> KbError | None:
        root = repository_root(self.stores.selected.path if self.stores.selected else self.cwd)
        if not root or not os.path.exists(os.path.join(git_folder(root), "info/sparse-checkout")):
            return None
        from kb.store.sparse import hidden_store

        return hidden_store(root)

    def _refuse_hidden_store(self) -> None:
        if self._hidden_store:
            raise self._hidden_store

    def _catalog(self, store: Store, *, wait: bool | None = None) -> Catalog:
        """A store's catalog, up to date."""
        if store.path not in self._open_catalogs:
            self._open_catalogs[store.path] = Catalog(
                store, wait=self._wait, progress=self._progress
            )
        catalog = self._open_catalogs[store.path]
        try:
            catalog.refresh(wait=wait)
        except NewerFormat as error:
            raise NewerFormat(f"{store.path}: {error.message}", error.hint) from None
        problems = catalog.problems()
        for problem in problems[:_PROBLEMS_LISTED]:
            self._say_once(f"Skipped {store.path}/{problem}")
        if (more := len(problems) - _PROBLEMS_LISTED) > 0:
            self._say_once(f"Skipped {more} more files in {store.name}. `kb check` names them all.")
        return catalog

    def _catalogs(self) -> list[Catalog]:
        """The catalogs of all the stores that are read, in order of priority."""
        if self._held_catalogs is not None:
            return self._held_catalogs
        if self._hidden_store:
            self._say_once(str(self._hidden_store))
        catalogs: list[Catalog] = []
        for store in self.stores.reading:
            if store.kind == "starter" and not all(c.settings.starter for c in catalogs):
                continue
            try:
                catalogs.append(self._catalog(store))
            except (NewerFormat, OSError) as error:
                if store is (self.stores.selected or self.stores.nearest):
                    raise
                self._say_once(f"Left out the store {store.name}. {error}")
        return catalogs

    def _own_catalogs(self, *, private: bool = False) -> list[Catalog]:
        """Without the starter pack and, unless it is asked for or selected, the private store."""
        left_out = ("starter",) if private else ("starter", "private")
        return [
            catalog
            for catalog in self._catalogs()
            if catalog.store.kind not in left_out or catalog.store is self.stores.selected
        ]

    def _may_see(self, catalog: Catalog, entry_id: str, group: str) -> bool:
        """Not an entry of another group, nor a starter entry of which the user has a copy."""
        if group and group not in self.stores.groups:
            return False
        if catalog.store.kind != "starter" or self._open_corpus is None:
            return True
        others = (other for other in self._open_corpus.catalogs if other is not catalog)
        return not any(other.get(entry_id) for other in others)

    def _corpus(self) -> Corpus:
        from kb.search.corpus import Corpus

        catalogs = self._catalogs()
        if self._open_corpus is None or self._open_corpus.catalogs != catalogs:
            self._open_corpus = Corpus(
                catalogs, may_see=self._may_see, progress=self._progress, wait=self._wait
            )
        return self._open_corpus

    @contextmanager
    def _changing(
        self, store: Store, then_refresh: bool = True, *, dry_run: bool = False
    ) -> Iterator[Transaction]:
        """Hold a store for one change. A caller that goes on to read needs no refresh."""
        from kb.store.creation import ensure_exists
        from kb.store.transaction import Transaction
        from kb.store.writer import Writer, writing

        if store.kind != "private" and store is self.stores.destination():
            self._refuse_hidden_store()  # else it would go to a store that nobody meant
        if dry_run:
            writer = Writer(store, self._notify, dry_run=True)
            yield Transaction(writer, self._catalog(store, wait=True), self.project)
            return
        ensure_exists(store)
        with writing(store, self._notify) as writer:
            # Whatever reads may skip, a write must know every entry, or it could overwrite one.
            yield Transaction(writer, self._catalog(store, wait=True), self.project)
        if then_refresh:
            with suppress(KbError, OSError):  # spare the next read the work; the change is safe
                self._catalog(store)

    @contextmanager
    def _changing_entry(self, reference: str) -> Iterator[tuple[Transaction, str]]:
        """Hold the store that has an entry. A starter entry is first copied into the user's."""
        entry, store = self.locate(reference)
        is_starter = store.kind == "starter"
        with self._changing(self.stores.destination() if is_starter else store) as change:
            if is_starter and not change.has(entry.id):
                change.save(entry)
            yield change, change.get(entry.id).id
