"""The remedies that a sweep suggests: changes of status, marks for review, and merges."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from kb.actions.browse import imported_from
from kb.actions.sweep.report import arrivals_in, last_uses
from kb.actions.transactions import (
    Changed,
    Updated,
    archive_reason,
    merge_into,
    save_change,
    transaction_in,
    with_status,
    writable,
)
from kb.actions.workspace import Workspace
from kb.core.errors import KbError, UsageError
from kb.core.text import kb_command, one_line, plural
from kb.model.advice import contradict
from kb.model.entry import NOT_WITHDRAWN, Entry
from kb.model.upkeep import (
    depends_on,
    is_ready_to_graduate,
)
from kb.search.corpus import Hit
from kb.search.similar import similar_entries
from kb.store.format import usage
from kb.store.places import Store
from kb.store.write.transaction import Transaction

IdsByStore = dict[Store, list[str]]
Edit = Callable[[Transaction, Entry], Entry]


def graduate(
    workspace: Workspace, *references: str, days: int | None = None, dry_run: bool = False
) -> Changed:
    """Retire the named entries, or else all that nobody has seen or been shown for `days`.

    Their rules are no longer offered, but their guards stay on.
    """
    if references:
        chosen = _by_store(workspace, references)
        if any(store.is_built_in for store in chosen):
            raise KbError("Starter entries do not graduate.", "`kb archive ID` silences one.")
        return _edit_all(workspace, chosen, "graduate", _to_status("graduated"), dry_run)
    chosen, clones, today = {}, 0, workspace.env.now().date()
    for catalog in workspace.own_catalogs():
        entries = catalog.entries("active")
        used = last_uses(workspace, catalog, entries, arrivals_in(catalog.store))
        clones = max(clones, len(usage.clones(catalog.store)))
        quiet_days = catalog.settings.graduate_after_days if days is None else days
        chosen[catalog.store] = [
            entry.id
            for entry in entries
            if is_ready_to_graduate(entry, used[entry.id], today, quiet_days)
        ]
    changed = _edit_all(workspace, chosen, "graduate", _to_status("graduated"), dry_run)
    return changed._replace(note=f"This rests on the usage of {plural(clones, 'clone')}.")


def archive(
    workspace: Workspace,
    *references: str,
    source: str | os.PathLike[str] = "",
    reason: str = "",
    wrong: bool = False,
    dry_run: bool = False,
) -> Changed:
    """Move entries to the archive, which only recall searches.

    `wrong` also withdraws their advice, so that not even recall gives it. `source` names a file or
    a folder, and so all the entries that were imported from it.
    """
    source = os.fspath(source)
    chosen = _by_store(workspace, references)
    if source:
        found = {
            catalog.store: [entry.id for entry in imported_from(workspace, catalog, source)]
            for catalog in workspace.own_catalogs(private=True)
        }
        if not any(found.values()):
            raise KbError(f"No entry was imported from {source}.", "`kb show ID` gives a source.")
        chosen |= {store: [*chosen.get(store, ()), *ids] for store, ids in found.items()}
    reason = archive_reason(reason, wrong)
    if reason.startswith(NOT_WITHDRAWN):
        workspace.notify("Recall still serves archived advice. To withdraw it, add --wrong.")
    lookalikes = _lookalikes(workspace, references) if wrong else []
    changed = _edit_all(workspace, chosen, "archive", _to_status("archived", reason), dry_run)
    for hit in (hit for hit in lookalikes if hit.id not in changed.ids):
        withdrawing = kb_command("archive", hit.id, "--wrong")
        said = one_line(hit.rule, 200)
        workspace.notify(f'A similar entry still says "{said}" If it is wrong too: {withdrawing}')
    return changed


def restore(workspace: Workspace, *references: str, dry_run: bool = False) -> Changed:
    """Make entries active again."""
    chosen = _by_store(workspace, references)
    return _edit_all(workspace, chosen, "restore", _to_status("active"), dry_run)


def stale(workspace: Workspace, dependency: str, *, dry_run: bool = False) -> Changed:
    """Mark for review every entry that depends on something that has changed."""
    if not dependency.strip():
        raise UsageError("The dependency is empty.", "Name it: kb stale node.")
    chosen = {
        catalog.store: [entry.id for entry in catalog.entries() if depends_on(entry, dependency)]
        for catalog in workspace.own_catalogs(private=True)
    }
    return _edit_all(workspace, chosen, "stale", _for_review, dry_run)


def merge(workspace: Workspace, keep: str, other: str, *, dry_run: bool = False) -> Updated:
    """Merge the entry `other` into `keep`. The old id stays, and leads to `keep`."""
    (kept, store), (merged, other_store) = workspace.locate(keep), workspace.locate(other)
    if store is not other_store or store.is_built_in:
        where = f"{kept.id} is in {store.name} and {merged.id} is in {other_store.name}."
        raise KbError(where, "Only entries of one store of your own can be merged.")
    if (kept.visibility, kept.group) != (merged.visibility, merged.group):
        raise KbError("The two differ in visibility or group.", "Align them with `kb edit`.")
    if kept.is_withdrawn != merged.is_withdrawn:
        id_ = kept.id if kept.is_withdrawn else merged.id
        raise KbError(
            f"{id_} is withdrawn.", f"If its advice is right: {kb_command('restore', id_)}"
        )
    if contradict(kept, merged):
        raise KbError(
            f'The rules contradict each other: "{kept.advice}" and "{merged.advice}".',
            "Withdraw one with `kb archive ID --wrong`, or reword it with `kb edit ID --rule`.",
        )
    with transaction_in(workspace, store, dry_run=dry_run) as transaction:
        changed = merge_into(transaction, kept.id, merged.id)
        commit = transaction.commit("merge", summary=f"merge {merged.id} into {kept.id}")
        return Updated.of(transaction.get(kept.id), store, commit, changed)


def _by_store(workspace: Workspace, references: Sequence[str]) -> IdsByStore:
    """The ids that the references mean, by store. A bad one raises before anything changes."""
    chosen: IdsByStore = {}
    for entry, store in map(workspace.locate, references):
        chosen.setdefault(store, []).append(entry.id)
    return chosen


def _to_status(status: str, reason: str = "") -> Edit:
    def edit(transaction: Transaction, entry: Entry) -> Entry:
        is_done = entry.status == status and reason in ("", entry.archive_reason)
        return entry if is_done else with_status(transaction, entry, status, reason)

    return edit


def _for_review(_transaction: Transaction, entry: Entry) -> Entry:
    return entry._replace(needs_review=True)


def _edit_all(
    workspace: Workspace, chosen: IdsByStore, action: str, edit: Edit, dry_run: bool
) -> Changed:
    """Apply an edit to the chosen entries, with one commit for each store.

    An entry of the starter pack is copied to the user's store if it changes.
    """
    result = Changed([], [], dry_run)
    # Another worktree's entries are refused, so they come before anything has changed.
    for store, ids in sorted(chosen.items(), key=lambda item: not item[0].is_borrowed):
        if not ids:
            continue
        source = workspace.catalog(store)
        with transaction_in(workspace, writable(workspace, store), dry_run=dry_run) as transaction:
            for id_ in ids:
                entry = transaction.get(id_) if transaction.has(id_) else source.get(id_)
                if entry and (edited := edit(transaction, entry)) != entry:
                    save_change(workspace, transaction, entry, edited)
                    result.ids.append(entry.id)
            if commit := transaction.commit(action):
                result.commits.append(commit)
    return result


def _lookalikes(workspace: Workspace, references: Sequence[str]) -> list[Hit]:
    """The active entries, such as drafts and starter ones, that would go on giving this advice."""
    with workspace.one_look():
        entries = [workspace.locate(reference).entry for reference in references]
        hits = (hit for entry in entries for hit in similar_entries(workspace.corpus(), entry))
        found = {hit.id: hit for hit in hits}
        return [hit for id_, hit in found.items() if workspace.locate(id_).entry.status == "active"]
