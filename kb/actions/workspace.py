"""What every action starts from: the stores that one request can see, opened as they are needed.

A workspace holds each store's catalog (the cache of its parsed entries) and search index, and finds
the entry that a user means by an id, a prefix or a topic.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple, Self

from kb.core.environment import Environment, Notify, Progress, to_stderr
from kb.core.errors import KbError, UsageError
from kb.core.project import git_folder, name_to_record, repository_root
from kb.core.text import one_line
from kb.error_log import swallowing
from kb.model.entry import Entry
from kb.model.events import time_after
from kb.model.ids import HANDLE_LENGTH, handle_of
from kb.model.settings import Settings
from kb.model.values import Problem, to_text
from kb.redact import redact
from kb.search.corpus import Corpus
from kb.store.background import (
    bring_up_to_date,
    catalogs_in_reach,
    leave_to_a_job,
)
from kb.store.catalog.catalog import Catalog
from kb.store.config import Stores
from kb.store.format.usage import queue_usage
from kb.store.places import OWNER_FILE, Store, items_in
from kb.store.project_files import Preventions

_CANDIDATES_LISTED = 10
_UNOWNED_SECONDS = 30 * 86_400


class Located(NamedTuple):
    """An entry and the store that has it."""

    entry: Entry
    store: Store

    @property
    def path(self) -> str:
        return self.store.file("mistakes", f"{self.entry.id}.md")


class Workspace:
    """The stores of one request. Use it in a `with` block, which closes their caches.

    `selected` is the name or path given with `--store`, and leaves out all other stores. A hook's
    request has a deadline, so its answers may lack entries that were too many to read in time.
    `close` then starts a background job that reads them.
    """

    def __init__(
        self,
        env: Environment,
        selected: str | None = None,
        *,
        notify: Notify | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.env = env
        self.stores = Stores(env, selected)
        self.notify = notify or (to_stderr if env.waits else env.gaps.append)
        self.progress = progress
        self._said: set[str] = set()
        self._open_catalogs: dict[str, Catalog] = {}
        self._held_catalogs: list[Catalog] | None = None
        self._open_corpus: Corpus | None = None

    @cached_property
    def project(self) -> str:
        """The project's name, fit to be stored or shown.

        Masking secrets means reading the project's `.env` files, so it waits until it is needed.
        """
        return redact(self.stores.project.name)

    @property
    def is_behind(self) -> bool:
        """Whether an answer so far has lacked entries that were not yet read or indexed."""
        lacks_words = bool(self._open_corpus and self._open_corpus.behind)
        return lacks_words or any(catalog.behind for catalog in self._open_catalogs.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the caches, and leave any reading that was cut short to a background job."""
        catalogs = self._open_catalogs.values()
        if self.is_behind:
            self.env.gaps.append(leave_to_a_job(self.stores, catalogs))
        for catalog in catalogs:
            catalog.close()
        self._open_catalogs, self._open_corpus = {}, None
        _remove_abandoned_caches(self.env)

    def reopen(self) -> None:
        """Find the stores again, after the user's config has changed."""
        selected = self.stores.selected
        self.close()
        self.stores = Stores(self.env, selected.path if selected and selected.exists else None)

    def project_to_record(self) -> str:
        """The project's name to write into an entry or an event.

        It is looked up again, since another repository may have taken the name in the meantime.
        """
        self.project = redact(name_to_record(self.env))
        return self.project

    def say_once(self, message: str) -> None:
        """Give a warning, unless this workspace has given the same one already."""
        if message not in self._said:
            self._said.add(message)
            self.notify(message)

    @contextmanager
    def one_look(self) -> Iterator[None]:
        """Check the stores' files for changes once, for all the reads inside the block.

        Otherwise each read checks every file again, which in a large store is most of its time.
        """
        outer, self._held_catalogs = self._held_catalogs, self.catalogs()
        try:
            yield
        finally:
            self._held_catalogs = outer

    def catalog(self, store: Store, *, wait: bool = False) -> Catalog:
        """A store's catalog, brought up to date with its files unless `one_look` has done that.

        With `wait` it always is, and has every entry, even if that takes a hook past its deadline.
        A write needs that.
        """
        if store.path not in self._open_catalogs:
            self._open_catalogs[store.path] = Catalog(store, self.progress)
        catalog = self._open_catalogs[store.path]
        catalog.store = store  # as it is now: another worktree may have gained entries
        if wait or catalog not in (self._held_catalogs or ()):
            bring_up_to_date(catalog, self.say_once, wait=wait)
        return catalog

    def catalogs(self) -> list[Catalog]:
        """The catalogs of all the stores that are read, in order of priority."""
        if self._held_catalogs is not None:
            return self._held_catalogs
        if self.hidden_store:
            self.say_once(str(self.hidden_store))
        return catalogs_in_reach(self.stores, self.catalog, self.say_once)

    def own_catalogs(self, *, private: bool = False, siblings: bool = False) -> list[Catalog]:
        """The catalogs of the stores that the user can change, or of the one that they named.

        That leaves out the starter pack. `private` adds the user's private store, and `siblings`
        adds the stores of this repository's other worktrees.
        """

        def is_wanted(store: Store) -> bool:
            return (
                siblings
                if store.is_borrowed
                else store.is_writable and (private or store.is_shared)
            )

        return [
            catalog
            for catalog in self.catalogs()
            if is_wanted(catalog.store) or catalog.store is self.stores.selected
        ]

    def settings(self) -> Settings:
        """The settings of the store with the highest priority, or the defaults if there is none."""
        return next((catalog.settings for catalog in self.catalogs()), Settings())

    def corpus(self) -> Corpus:
        """All the stores that are read, ready to be searched as one."""
        catalogs = self.catalogs()
        if self._open_corpus is None or self._open_corpus.catalogs != catalogs:
            self._open_corpus = Corpus(catalogs, viewer=self.stores, progress=self.progress)
        return self._open_corpus

    @cached_property
    def hidden_store(self) -> KbError | None:
        """The error to give if a sparse checkout leaves out the store that is meant."""
        root = repository_root(self.stores.selected.path if self.stores.selected else self.env.cwd)
        if not root or not os.path.exists(os.path.join(git_folder(root), "info/sparse-checkout")):
            return None
        from kb.store.git.repository import hidden_store  # only such a checkout pays for git

        return hidden_store(root, self.env)

    def locate(self, reference: str) -> Located:
        """The entry for an id, a unique prefix, a topic or STORE:ID, and the store that has it."""
        catalog, id_ = _find(reference, self.catalogs())
        if entry := catalog.get(id_):
            return Located(entry, catalog.store)
        path = f"mistakes/{id_}.md"
        causes = (problem for problem in catalog.problems() if problem.file == path)
        raise KbError(f"{catalog.store.path}/{next(causes, Problem(path, 0, 'Gone.'))}")

    def warn_of_lapses(self, entry: Entry, store: Store) -> None:
        """Warn if the entry's `prevented_by` names a file or a test that does not exist.

        This follows a write, since a slip in a path is easiest to mend at once.
        """
        for lapse in Preventions(store, self.stores.project).lapses(entry).values():
            self.notify(f"It does not count as prevented: {lapse}. Paths start at the root.")

    def note_shown(self, shown: Iterable[tuple[str, str]], *, is_late: bool = False) -> None:
        """Record that entries, each given as (store name, id), were shown to someone.

        An entry that is still being shown does not graduate. The record waits for the store's next
        commit. `is_late` is for an answer to an error, whose mistake has been made already.
        """
        by_store: dict[str, dict[str, int]] = {}
        for store_name, id_ in shown:
            by_store.setdefault(store_name, {})[id_] = 1
        for catalog in self._open_catalogs.values():
            store = catalog.store
            is_shown = store.name in by_store and not store.is_built_in
            if is_shown and self.stores.takes_unasked(store, catalog.settings.projects):
                ids, now = by_store[store.name], self.env.now()
                entries = () if is_late else filter(None, map(catalog.get, ids))
                told = {entry.id: time_after(entry.history, now) for entry in entries}
                # A read still answers where nothing can be written.
                with swallowing(self.env, "queue usage", OSError):
                    queue_usage(store, {"day": self.env.today(), "shown": ids, "told": told})


def _find(reference: str, catalogs: list[Catalog]) -> tuple[Catalog, str]:
    """The catalog and the id of the one entry that a reference means, or an error that helps."""
    wanted = to_text(reference).strip()
    if not wanted:
        raise UsageError("The id is empty.", "`kb list` shows the ids.")
    store_name, _, rest = wanted.partition(":")
    named = [catalog for catalog in catalogs if catalog.store.name == store_name and rest]
    found = _fitting(rest, named) or _fitting(wanted, catalogs)
    if len(found) == 1:
        return found[0]
    if not found:
        cause = f"No entry is called {one_line(wanted, 80)!r}.{_closest(wanted, catalogs)}"
        raise KbError(cause, "`kb list --all` shows the ids.")
    shown = found[:_CANDIDATES_LISTED]
    listed = "".join(f"\n  {catalog.store.name}:{id_}" for catalog, id_ in shown)
    more = "\n  ..." if len(found) > len(shown) else ""
    raise KbError(f"{wanted!r} fits {len(found)} entries:{listed}{more}\n", "Name one of them.")


def _fitting(wanted: str, catalogs: list[Catalog]) -> list[tuple[Catalog, str]]:
    """The entries that have this id, or else this topic, short name or start of an id.

    An id that was merged away gives the entry that it went into. The starter pack's entries count
    only if none of the user's own fits.
    """
    lookups: tuple[Callable[[Catalog], list[str]], ...] = (
        lambda catalog: [wanted] if catalog.has_file(wanted) else [],
        lambda catalog: [entry.id for entry in catalog.with_key("topic", wanted)],
        lambda catalog: _with_handle(wanted, catalog),
        lambda catalog: catalog.ids(wanted),
    )
    for lookup in lookups:
        found = []
        for catalog in catalogs:
            survivors = catalog.survivors()
            found += [(catalog, survivors.get(id_, id_)) for id_ in lookup(catalog)]
        if found:
            own = [(catalog, id_) for catalog, id_ in found if not catalog.store.is_built_in]
            return list(dict.fromkeys(own or found))
    return []


def _with_handle(handle: str, catalog: Catalog) -> list[str]:
    ids = catalog.ids() if len(handle) == HANDLE_LENGTH else []
    return [id_ for id_ in ids if handle_of(id_) == handle]


def _closest(wanted: str, catalogs: list[Catalog]) -> str:
    """A sentence that lists the ids most like a mistyped one, or "" if none is close."""
    from rapidfuzz import fuzz, process  # 25 ms, for a lookup that has already failed

    ids = [id_ for each in catalogs if each.store.is_shared for id_ in each.ids()]
    close = process.extract(wanted[:200], ids, scorer=fuzz.partial_ratio, limit=3, score_cutoff=70)
    return " The closest are:" + "".join(f"\n  {id_}" for id_, *_ in close) + "\n" if close else ""


def _remove_abandoned_caches(env: Environment) -> None:
    """Delete the caches of the stores and worktrees that have been removed.

    Work that waits for a commit is in local state, which this never touches.
    """
    root = env.user_dir("CACHE")
    folders = [*_subfolders(f"{root}/stores"), *_subfolders(f"{root}/indexing")]
    # What a store reads of other worktrees is cached inside its own folder.
    inner = [each for folder in folders for each in _subfolders(folder)]
    for folder in (*(each for each in inner if os.path.exists(f"{each}/{OWNER_FILE}")), *folders):
        with suppress(OSError):  # it is read-only, or another process is at the same work
            if _is_abandoned(folder, env):
                shutil.rmtree(folder)


def _subfolders(folder: str) -> list[str]:
    return [item.path for item in items_in(folder) if item.is_dir(follow_symlinks=False)]


def _is_abandoned(cache: str, env: Environment) -> bool:
    try:
        with open(os.path.join(cache, OWNER_FILE), "rb") as file:
            return not os.path.isdir(file.read())
    except FileNotFoundError:  # an earlier kb noted no owner
        return env.seconds() - os.path.getmtime(cache) > _UNOWNED_SECONDS
