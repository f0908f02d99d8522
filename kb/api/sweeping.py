"""The sweep: a report of what needs tending, and the repairs that need no judgement."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from kb.api.editing import with_status
from kb.api.upkeep import Upkeep, merge_into
from kb.model.entry import Entry
from kb.store import clock
from kb.store.catalog import Catalog
from kb.store.places import repository_root

if TYPE_CHECKING:
    from kb.model.upkeep import Finding

_QUICK_SWEEP_ENTRIES = 2000


class Sweep(NamedTuple):
    """What is wrong and, after `fix_safe`, what was mended (or in a dry run, would be)."""

    findings: list[Finding]
    archived: list[str]
    folded: list[str]
    joined: list[list[str]]  # [the id that went, the id that it was merged into]
    commits: list[str]


class Sweeping(Upkeep):
    def sweep(self, *, fix_safe: bool = False, dry_run: bool = False) -> Sweep:
        from kb.model.upkeep import over_budget

        result = Sweep([], [], [], [], [])
        for catalog in self._own_catalogs() if fix_safe else ():
            self._fix_safely(catalog, result, dry_run)
        with self.one_look():
            hot = self.hot_list(sys.maxsize)
            budget = self._settings().hot_list_budget
            result.findings.extend(over_budget(hot, budget, clock.now().date()))
            for catalog in self._own_catalogs():
                found = sorted(self._findings(catalog), key=lambda finding: finding.kind)
                result.findings.extend(f._replace(store=catalog.store.name) for f in found)
        return result

    def upkeep_due(self) -> Counter[str]:
        """How much a sweep would report, by kind, as far as is quick to tell."""
        from kb.model.upkeep import findings_for

        due = Counter(over_budget=len(self._hot()) - self._settings().hot_list_budget)
        today = clock.now().date()
        for catalog in self._own_catalogs():
            due["unreadable"] += len(catalog.problems())
            for entry in catalog.entries() if catalog.count() <= _QUICK_SWEEP_ENTRIES else ():
                due.update(finding.kind for finding in findings_for(entry, catalog.settings, today))
        return +due

    def _findings(self, catalog: Catalog) -> Iterator[Finding]:
        from kb.model.upkeep import (
            FIX_SAFE,
            Finding,
            command,
            contradiction,
            findings_for,
            plan_joins,
        )
        from kb.search.similar import likely_duplicates, opposite_pairs

        today = clock.now().date()
        entries = {entry.id: entry for entry in catalog.entries()}
        for problem in catalog.problems():
            id_ = os.path.basename(problem.file).removesuffix(".md")
            yield Finding("unreadable", [id_], str(problem), command("check", catalog.store.path))
        for entry in entries.values():
            yield from findings_for(catalog.with_all_events(entry), catalog.settings, today)
            if gone := self._missing_files(entry, catalog):
                options = [word for path in gone for word in ("--remove-file", path)]
                message = f"Names files that no longer exist: {', '.join(gone)}."
                yield Finding(
                    "missing_files", [entry.id], message, command("edit", entry.id, *options)
                )
        joins = plan_joins(catalog.sharing_a_key(), entries)
        for id_, survivor in joins.items():
            yield Finding("duplicate", [survivor, id_], "The same mistake, twice.", FIX_SAFE)
        live = [e for e in entries.values() if e.status != "archived" and e.id not in joins]
        for one, other in opposite_pairs(live, catalog.sharing_a_key()):
            yield contradiction(one, other)
        for pair in likely_duplicates(live):
            message = "Likely duplicates. If they are not, use `kb edit A --distinct-from B`."
            yield Finding("duplicate", list(pair), message, command("merge", *pair))

    def _missing_files(self, entry: Entry, catalog: Catalog) -> list[str]:
        """Only the project that an entry is about can tell whether its files exist."""
        from glob import iglob

        if catalog.store.kind == "project":
            root = catalog.store.root
        else:
            root = (
                repository_root(self.cwd)
                if self.project and entry.project == self.project
                else None
            )
        if not root or entry.status != "active":
            return []
        return [
            path
            for path in entry.files
            if not (os.path.isabs(path) or ".." in path or "\0" in path)
            and not os.path.lexists(os.path.join(root, path))
            and not any(iglob(path, root_dir=root, recursive=path.count("**") == 1))
        ]

    def _fix_safely(self, catalog: Catalog, result: Sweep, dry_run: bool) -> None:
        from kb.model.upkeep import plan_joins

        with self._changing(catalog.store, dry_run=dry_run) as change:
            change.fold_all()
            shared = catalog.store.kind != "private"
            entries = {
                e.id: e for e in catalog.entries() if not (shared and e.visibility == "private")
            }
            survivors = catalog.survivors()
            for id_ in catalog.unfolded_ids():
                if survivors.get(id_, id_) in entries:
                    change.save(change.get_alone(id_) if id_ in survivors else change.get(id_))
                    result.folded.append(id_)
            joins = plan_joins(catalog.sharing_a_key(), entries)
            for id_, survivor in sorted(joins.items()):
                merge_into(change, survivor, id_)
                result.joined.append([id_, survivor])
            for id_ in sorted(entries.keys() - joins.keys()):
                if entries[id_].status == "fixed" and (entry := change.get(id_)).status == "fixed":
                    change.save(with_status(change, entry, "archived"))
                    result.archived.append(id_)
            result.commits.extend(filter(None, [None if dry_run else change.commit("sweep")]))
