"""Reviewing a branch: lint, what it changes in the store, and what bears on its code."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from kb.api.reading import Reading
from kb.api.results import Preflight
from kb.errors import KbError
from kb.store.catalog import Catalog
from kb.store.places import Store, ancestors, repository_root, store_at
from kb.store.problem import Problem

if TYPE_CHECKING:
    from kb.model.differences import Difference


class Review(Reading):
    def check(self, *paths: str, base: str = "") -> list[Problem]:
        """Lint the nearest store, or the given stores and files. Files are named from `cwd`.

        Lost History and renames are judged against `base`, or else HEAD and the default branch.
        """
        from kb.store.check import check_store

        wanted = [os.path.realpath(os.path.join(self.cwd, path)) for path in paths]
        stores = {store.path: store for store in map(_store_holding, wanted)}
        problems = []
        for store in stores.values() or [self._store_under_review()]:
            catalog = Catalog(store)  # opened here, so that no problem is also printed as a warning
            try:
                catalog.refresh()
                found = check_store(catalog, _bases(catalog, base), blame=bool(base))
            finally:
                catalog.close()
            for problem in found:
                file = store.file(problem.file)
                if not wanted or any(
                    path in (file, *ancestors(os.path.dirname(file))) for path in wanted
                ):
                    problems.append(
                        problem._replace(file=os.path.relpath(file, os.path.realpath(self.cwd)))
                    )
        return problems

    def diff(self, base: str) -> list[Difference]:
        """What this branch, with its uncommitted edits, changes in the nearest store."""
        from kb.model.differences import HEADINGS, differences
        from kb.store.audit import Past, fork_point

        catalog = self._catalog(self._store_under_review())
        past = Past(catalog.store)
        fork = fork_point(past.git, base)
        ids = past.changed_ids(fork)
        before, merged = past.entries_at(fork, ids), {e.id: e for e in catalog.merged_entries()}
        found = [
            difference
            for id_ in sorted(ids)
            for difference in differences(before.get(id_), merged.get(id_) or catalog.get(id_))
        ]
        return sorted(found, key=lambda difference: list(HEADINGS).index(difference.kind))

    def preflight_diff(
        self,
        base: str,
        task: str = "",
        *,
        command: str = "",
        files: Sequence[str] = (),
        limit: int = 5,
        always: Collection[str] = (),
    ) -> Preflight:
        """The known mistakes that bear on this branch's code, and all that `preflight` finds."""
        from kb.search.preflight.rank import preflight_code
        from kb.store.audit import fork_point
        from kb.store.diff import added_lines
        from kb.store.git import Git

        root = repository_root(self.cwd)
        if root is None:
            raise KbError("This is not a git repository.", "Run it in the code's checkout.")
        git = Git(root)
        stores = [store.path for store in self.stores.reading]
        code = {
            path: lines
            for path, lines in added_lines(git, fork_point(git, base)).items()
            if not any(os.path.join(root, path).startswith(store + os.sep) for store in stores)
        }
        search = partial(preflight_code, self._corpus(), code, project=self.project)
        found = search(limit=limit) + (search(limit=sys.maxsize) if always else [])
        asked = Preflight([], "")
        if task.strip() or command.strip() or files:
            asked = self.preflight(task, command=command, files=files, limit=limit, always=always)
        guarded = self._guard_hits(command, [*code, *map(self._from_project_root, files)])
        hits = self._first_of_each([*guarded, *found, *asked.hits], limit, always)
        already_noted = {hit.id for hit in asked.hits}
        self.note_shown(hit for hit in hits if hit.id not in already_noted)
        return Preflight(hits, asked.track_record or "no record of this kind of task")

    def _store_under_review(self) -> Store:
        self._refuse_hidden_store()
        store = self.stores.destination()
        if not store.exists:
            raise KbError("There is no store here.", "Run this inside one, or give --store.")
        return store


def _store_holding(path: str) -> Store:
    store = next(filter(None, map(store_at, ancestors(path))), None)
    if store is None:
        raise KbError(f"{path} is in no store.", "Give a store's folder, or a file in one.")
    return store


def _bases(catalog: Catalog, base: str) -> Sequence[str]:
    from kb.store.audit import fork_point
    from kb.store.git import Git

    root = catalog.store.root
    if root is None or catalog.store.kind == "starter":
        return []
    git = Git(root)
    if not git.commit_id("HEAD"):
        return []
    if base:
        return [fork_point(git, base)]
    default = git.default_branch(catalog.settings.branch)
    tip = default and git.commit_id(default)
    fork = tip and git.ask("merge-base", tip, "HEAD")
    return list({commit for commit in (git.commit_id("HEAD"), fork) if commit})
