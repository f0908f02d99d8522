"""Keeping a store small and current: the hot list, status changes and merges."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kb.api.editing import archive_reason, with_status
from kb.api.reading import Reading
from kb.api.results import Changed, Updated
from kb.errors import InvalidData, KbError, UsageError
from kb.model.entry import Entry
from kb.model.settings import Settings
from kb.model.text import plural
from kb.model.values import encoding_of
from kb.store import clock
from kb.store.catalog import Catalog
from kb.store.files import write_atomic
from kb.store.places import Store

if TYPE_CHECKING:
    from kb.store.transaction import Transaction

    Step = Callable[[Transaction, Entry], Entry]


class Upkeep(Reading):
    def hot_list(self, budget: int | None = None) -> list[Entry]:
        """The rules that every agent session starts with: active, not low, within the budget."""
        budget = self._settings().hot_list_budget if budget is None else budget
        chosen = list(self._hot().items())[:budget]
        return [entry for id_, catalog in chosen if (entry := catalog.get(id_))]

    def write_brief(self, path: str | os.PathLike[str]) -> bool:
        """Keep the hot list in a marked block of a file. Returns whether the file changed."""
        from kb.model.marked_block import with_block

        file = os.path.realpath(os.path.join(self.cwd, path))  # CLAUDE.md often links to AGENTS.md
        data = b""
        if os.path.exists(file):
            with open(file, "rb") as opened:
                data = opened.read()
        encoding = "utf-8" if encoding_of(data) == "utf-8-sig" else encoding_of(data)
        rules = [entry for entry in self.hot_list() if not entry.group]  # the file is everyone's
        try:
            text = with_block(data.decode(encoding, "surrogateescape"), rules)
        except InvalidData as error:
            raise KbError(f"{path}: {error.message}", error.hint) from None
        if (updated := text.encode(encoding, "surrogateescape")) != data:
            write_atomic(file, updated)
        return updated != data

    def graduate(self, *references: str, days: int | None = None, dry_run: bool = False) -> Changed:
        """Retire the named entries, or else those that nobody has seen or been shown lately."""
        from kb.model.upkeep import is_ready_to_graduate

        if references:
            chosen = self._by_store(references)
            if any(store.kind == "starter" for store in chosen):
                raise KbError("Starter entries do not graduate.", "`kb archive ID` silences one.")
            return self._set_status(chosen, "graduate", "graduated", dry_run=dry_run)
        chosen, clones, today = {}, 0, clock.now().date()
        for catalog in self._own_catalogs():
            usage = catalog.usage()
            clones = max(clones, len(usage.clones))
            quiet_days = catalog.settings.graduate_after_days if days is None else days
            chosen[catalog.store] = [
                entry.id
                for entry in catalog.entries("active")
                if is_ready_to_graduate(entry, usage.last_used(entry.id), today, quiet_days)
            ]
        changed = self._set_status(chosen, "graduate", "graduated", dry_run=dry_run)
        return changed._replace(note=f"This rests on the usage of {plural(clones, 'clone')}.")

    def archive(
        self, *references: str, reason: str = "", wrong: bool = False, dry_run: bool = False
    ) -> Changed:
        """Move entries to the archive. Recall still searches it, but for those that are `wrong`."""
        reason = archive_reason(reason, wrong)
        return self._set_status(self._by_store(references), "archive", "archived", reason, dry_run)

    def restore(self, *references: str, dry_run: bool = False) -> Changed:
        return self._set_status(self._by_store(references), "restore", "active", dry_run=dry_run)

    def stale(self, dependency: str, *, dry_run: bool = False) -> Changed:
        """Mark for review every entry that depends on something that has changed."""
        from kb.model.upkeep import depends_on

        if not dependency.strip():
            raise UsageError("The dependency is empty.", "Name it: kb stale node.")
        chosen = {
            catalog.store: [e.id for e in catalog.entries() if depends_on(e, dependency)]
            for catalog in self._own_catalogs(private=True)
        }
        return self._change_all(
            chosen, "stale", lambda _, e: e._replace(needs_review=True), dry_run
        )

    def merge(self, keep: str, other: str, *, dry_run: bool = False) -> Updated:
        """Join `other` into `keep`. The old id stays, as a pointer."""
        from kb.model.contradiction import contradict

        (kept, store), (merged, other_store) = self.locate(keep), self.locate(other)
        if store is not other_store or store.kind == "starter":
            where = f"{kept.id} is in {store.name} and {merged.id} is in {other_store.name}."
            raise KbError(where, "Only entries of one store of your own can be merged.")
        if (kept.visibility, kept.group) != (merged.visibility, merged.group):
            raise KbError("The two differ in visibility or group.", "Align them with `kb edit`.")
        if kept.is_withdrawn != merged.is_withdrawn:
            id_ = kept.id if kept.is_withdrawn else merged.id
            raise KbError(f"{id_} is withdrawn.", f"If its advice is right: kb restore {id_}")
        if contradict(kept, merged):
            raise KbError(
                f'The rules contradict each other: "{kept.advice}" and "{merged.advice}".',
                "Withdraw one with `kb archive ID --wrong`, or reword it with `kb edit ID --rule`.",
            )
        with self._changing(store, dry_run=dry_run) as change:
            changed = merge_into(change, kept.id, merged.id)
            commit = (
                None
                if dry_run
                else change.commit("merge", summary=f"merge {merged.id} into {kept.id}")
            )
            return Updated.of(change.get(kept.id), store, commit, changed)

    def _hot(self) -> dict[str, Catalog]:
        """The ids of all hot entries in order, whatever the budget, and where each is."""
        places = [(order, c) for c in self._own_catalogs() for order in c.hot(self.stores.groups)]
        holders: dict[str, Catalog] = {}
        for order, catalog in sorted(places, key=lambda place: place[0]):
            holders.setdefault(order[-1], catalog)
        return holders

    def _settings(self) -> Settings:
        """Those of the first store that is read."""
        return next((catalog.settings for catalog in self._catalogs()), Settings())

    def _by_store(self, references: Sequence[str]) -> dict[Store, list[str]]:
        """Every reference is resolved before anything changes."""
        chosen: dict[Store, list[str]] = {}
        for entry, store in map(self.locate, references):
            chosen.setdefault(store, []).append(entry.id)
        return chosen

    def _set_status(
        self,
        chosen: dict[Store, list[str]],
        action: str,
        status: str,
        reason: str = "",
        dry_run: bool = False,
    ) -> Changed:
        def step(change: Transaction, entry: Entry) -> Entry:
            is_done = entry.status == status and reason in ("", entry.archive_reason)
            return entry if is_done else with_status(change, entry, status, reason)

        return self._change_all(chosen, action, step, dry_run)

    def _change_all(
        self, chosen: dict[Store, list[str]], action: str, step: Step, dry_run: bool
    ) -> Changed:
        """Take a step on each chosen entry. One from the starter pack is copied if it changes."""
        result = Changed([], [], dry_run)
        for store, ids in filter(lambda pair: pair[1], chosen.items()):
            source = self._catalog(store)
            target = self.stores.destination() if store.kind == "starter" else store
            with self._changing(target, dry_run=dry_run) as change:
                for id_ in ids:
                    entry = change.get(id_) if change.has(id_) else source.get(id_)
                    if entry and (changed := step(change, entry)) != entry:
                        change.save(changed)
                        result.ids.append(entry.id)
                result.commits.extend(filter(None, [None if dry_run else change.commit(action)]))
        return result


def merge_into(change: Transaction, keep: str, other: str) -> bool:
    """Stage the merge of two entries. Returns False if they are one already."""
    from kb.model.combine import absorb
    from kb.model.joining import join, merge_details
    from kb.model.lifecycle import apply

    kept, merged = change.get(keep), change.get(other)
    if kept.id == merged.id:
        return False
    latest = max(kept, merged, key=lambda entry: entry.history[-1].time)
    event = change.event(latest, "merged", **merge_details(merged))
    whole = join(apply(absorb(kept, merged), [event]), change.with_all_events(merged))
    apart = tuple(id_ for id_ in whole.distinct_from if id_ not in (kept.id, merged.id))
    change.save(whole._replace(distinct_from=apart))
    change.save(merged._replace(merged_into=kept.id))
    return True
