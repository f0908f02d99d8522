"""Asking: preflight, recall, and looking entries up. None of it changes a tracked file."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from kb.api.agent import Agent
from kb.api.limits import check_task, safe_excerpt
from kb.api.results import Preflight
from kb.errors import InvalidData, KbError, UsageError
from kb.model import values
from kb.model.entry import SEVERITIES, STATUSES, Entry
from kb.store import clock
from kb.store.config import is_on
from kb.store.places import repository_root, user_dir
from kb.store.usage_files import queue_usage

if TYPE_CHECKING:
    from kb.search.corpus import Hit
    from kb.search.recall.result import Recall, RecallHit
    from kb.search.semantic.model import Embedder

_RECALLED_CHARACTERS = 64 * 1024


class Reading(Agent):
    def preflight(
        self,
        task: str = "",
        *,
        command: str = "",
        files: Sequence[str] = (),
        limit: int = 5,
        skip: Collection[str] = (),
        always: Collection[str] = (),
    ) -> Preflight:
        """The rules that bear on a task. `command` and `files` also check the guards.

        `limit` never cuts a rule whose severity is in `always`.
        """
        from kb.search.preflight.rank import preflight
        from kb.search.similar import track_record

        text = values.to_text(f"{task}\n{command}".strip())
        check_task(text)
        if not text and not files:
            raise UsageError("There is no task.", 'Describe it: kb preflight "deploy to fly".')
        paths = [self._from_project_root(path) for path in files]
        corpus = self._corpus()
        search = partial(
            preflight, corpus, text, files=paths, project=self.project, embedder=self._embedder
        )
        found = search(limit=limit) + (search(limit=sys.maxsize) if always else [])
        hits = self._first_of_each([*self._guard_hits(command, paths), *found], limit, always)
        hits = [hit for hit in hits if hit.id not in skip]
        self.note_shown(hits)
        own = (catalog for catalog in corpus.catalogs if catalog.store.kind != "starter")
        outcomes = {
            outcome.id: outcome
            for catalog in own
            for outcome in catalog.usage(showings=False).outcomes
        }
        return Preflight(hits, track_record(text, outcomes.values()))

    def recall(self, text: str, *, command: str = "", limit: int = 5) -> Recall:
        """What is known about an error, given its raw output, a description or a topic."""
        from kb.search.recall.rank import recall

        if not text.strip():
            raise UsageError("There is no error text.", "Pipe it in: make 2>&1 | kb recall -")
        # Stored errors were redacted, so this one must be too if they are to match.
        text = safe_excerpt(values.to_text(text), _RECALLED_CHARACTERS)
        command = values.to_text(command or "")
        result = recall(
            self._corpus(),
            text,
            command=command,
            project=self.project,
            now=clock.now(),
            limit=limit,
        )
        self.note_shown(hit for hit in result.hits if hit.match != "pattern")
        return result

    def show(self, reference: str) -> Entry:
        entry, store = self.locate(reference)
        return self._open_catalogs[store.path].with_all_events(entry)

    def entries(
        self,
        *,
        status: Sequence[str] | str = ("active",),
        severity: Sequence[str] | str = (),
        tags: Sequence[str] | str = (),
        category: str = "",
        project: str = "",
        author: str = "",
        starter: bool = False,
        private: bool = False,
    ) -> list[Entry]:
        """The entries that pass every filter, most pressing first. No `status` means any."""
        from kb.model.upkeep import hot_order

        try:
            statuses = {values.to_choice(s, STATUSES, "status") for s in _split(status)}
            severities = set(map(values.to_severity, _split(severity)))
        except InvalidData as error:
            raise UsageError(error.message, error.hint) from None
        wanted_tags = {tag.casefold() for tag in _split(tags)}
        labels = {"category": category, "project": project, "author": author}
        catalogs = self._own_catalogs(private=private)
        found = [c.with_all_events(entry) for c in catalogs for entry in c.entries()]
        if starter and self.stores.selected is not self.stores.starter:
            copied = {entry.id for entry in found}
            found += [e for e in self._catalog(self.stores.starter).entries() if e.id not in copied]
        private = private or self.stores.selected is self.stores.private
        passing = (
            entry
            for entry in found
            if (private if entry.visibility == "private" else entry.is_shown_to(self.stores.groups))
            and entry.status in (statuses or STATUSES)
            and (not severities or entry.severity in severities)
            and wanted_tags <= {tag.casefold() for tag in entry.tags}
            and all(getattr(entry, k).casefold() == v.casefold() for k, v in labels.items() if v)
        )
        return sorted(passing, key=hot_order)

    def note_shown(self, hits: Iterable[Hit | RecallHit]) -> None:
        """Queue the fact that these entries were put before someone. Graduation rests on it."""
        by_store: dict[str, dict[str, int]] = {}
        for hit in hits:
            by_store.setdefault(hit.store, {})[hit.id] = 1
        for catalog in self._open_catalogs.values():
            if catalog.store.name in by_store and catalog.store.kind != "starter":
                record = {"day": clock.today(), "shown": by_store[catalog.store.name]}
                with suppress(OSError):  # a read still answers where nothing can be written
                    queue_usage(catalog.store, record)

    def update_indexes(self) -> None:
        """Do now the work that the next read would have to do."""
        (corpus := self._corpus()).update()
        if self._wait and self._embedder:
            from kb.search.semantic.meaning import embed_entries

            embed_entries(corpus, self._embedder)

    @staticmethod
    def _first_of_each(hits: Iterable[Hit], limit: int, always: Collection[str] = ()) -> list[Hit]:
        by_id: dict[str, Hit] = {}
        for hit in hits:
            by_id.setdefault(hit.id, hit)
        ranked = list(by_id.values())
        return ranked[:limit] + [hit for hit in ranked[limit:] if hit.severity in always]

    def _guard_hits(self, command: str, paths: Sequence[str]) -> list[Hit]:
        if not command and not paths:
            return []
        from kb.model.guards import Call, describe
        from kb.search.corpus import Hit

        calls = [Call(command=command)] if command else []
        calls += [Call(paths=paths)] if paths else []
        catalogs = {catalog.store.name: catalog for catalog in self._open_catalogs.values()}
        hits = [
            Hit.of(entry, match.store, 1.0, f"guard on {describe(match.guard)}")
            for call in calls
            for match in self.guards(call)
            if (entry := catalogs[match.store].get(match.id))
        ]
        return sorted(hits, key=lambda hit: SEVERITIES.index(hit.severity))

    def _from_project_root(self, path: str) -> str:
        root = os.path.join(repository_root(self.cwd) or os.path.realpath(self.cwd), "")
        full = os.path.normpath(os.path.join(os.path.realpath(self.cwd), values.to_text(path)))
        return full.removeprefix(root).replace(os.sep, "/")

    @cached_property
    def _embedder(self) -> Embedder | None:
        if not is_on(self.stores.config, "semantic"):
            return None
        from kb.search.semantic import load_embedder

        folder = os.environ.get("KB_SEMANTIC_MODEL") or self.stores.config["semantic_model"]
        try:
            return load_embedder(
                os.path.expanduser(folder) if folder else None,
                os.path.join(user_dir("CACHE"), "vectors"),
            )
        except KbError as error:
            self._say_once(f"Matching by words only. {error}")
            return None


def _split(given: Sequence[str] | str) -> list[str]:
    """A filter's values, each of which may be a comma-separated list."""
    return [part for item in values.to_items(given) for part in values.to_list(item)]
