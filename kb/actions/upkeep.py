"""Keeping a store small and current.

`sweep` reports what needs tending, and can mend what needs no judgement. The other actions are the
remedies that it suggests: changes of status, marks for review, and merges.
"""

from __future__ import annotations

import os
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from kb.actions.brief import opening_rules, wanted_rules
from kb.actions.browse import imported_from
from kb.actions.drift.findings import stale_entries
from kb.actions.publish.keeping import update_published
from kb.actions.publish.survey import Survey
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
from kb.lint.record import needless_lints
from kb.model.advice import contradict
from kb.model.brief import over_budget
from kb.model.entry import NOT_WITHDRAWN, Entry
from kb.model.merge import are_kept_apart
from kb.model.upkeep import (
    FIX_SAFE,
    Finding,
    contradiction,
    depends_on,
    findings_for,
    is_ready_to_graduate,
    last_active,
    latest_day,
    plan_merges,
    to_automate,
)
from kb.search.corpus import Hit
from kb.search.similar import likely_duplicates, opposite_pairs, similar_entries
from kb.store.catalog.catalog import Catalog
from kb.store.format import usage
from kb.store.git.log import Log
from kb.store.places import Store
from kb.store.write.transaction import Transaction

IdsByStore = dict[Store, list[str]]
Edit = Callable[[Transaction, Entry], Entry]


class Sweep(NamedTuple):
    """What is wrong and, after `fix_safe`, what was mended (or in a dry run, would be)."""

    findings: list[Finding]
    archived: list[str]
    folded: list[str]
    joined: list[list[str]]  # [the id that went, the id that it was merged into]
    commits: list[str]


def sweep(workspace: Workspace, *, fix_safe: bool = False, dry_run: bool = False) -> Sweep:
    """Report what needs tending. With `fix_safe`, first mend what needs no judgement."""
    result = Sweep([], [], [], [], [])
    if fix_safe:
        for catalog in workspace.own_catalogs():
            with transaction_in(workspace, catalog.store, dry_run=dry_run) as transaction:
                _fix_safely(transaction, result)
            if not dry_run and (commit := update_published(workspace, catalog.store)):
                result.commits.append(commit)
    with workspace.one_look():
        catalogs = workspace.own_catalogs()
        uses = [
            _last_uses(workspace, each, each.entries(), _arrivals(each.store)) for each in catalogs
        ]
        rules, budget = wanted_rules(workspace), workspace.settings().hot_list_budget
        result.findings.extend(over_budget(rules, budget, ChainMap(*uses)))
        for catalog, used in zip(catalogs, uses, strict=True):
            findings = _findings(workspace, catalog, used)
            listed = (e for e in catalog.entries() if workspace.stores.may_list(catalog.store, e))
            for finding in (*sorted(findings, key=lambda found: found.kind), *to_automate(listed)):
                result.findings.append(finding._replace(store=catalog.store.name))
    return result


def upkeep_due(workspace: Workspace) -> Counter[str]:
    """How many findings of each kind a sweep would report, as far as is quick to tell.

    For example, {"over_budget": 2, "unreadable": 1}. Duplicates and missing files are not looked
    for.
    """
    due = Counter(over_budget=opening_rules(workspace).over_budget)
    today = workspace.env.now().date()
    for catalog in workspace.own_catalogs():
        due["unreadable"] += len(catalog.problems())
        entries, settings = catalog.entries(), catalog.settings
        # Git is not asked, and usage is read only as far back as it could change a finding.
        longest_wait = max(settings.low_stale_after_days, settings.medium_quiet_after_days)
        used = _last_uses(workspace, catalog, entries, arrivals={}, days=longest_wait)
        for entry in entries:
            found = findings_for(entry, settings, today, used[entry.id])
            due.update(finding.kind for finding in found)
    return +due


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
        used = _last_uses(workspace, catalog, entries, _arrivals(catalog.store))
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


def _findings(workspace: Workspace, catalog: Catalog, used: dict[str, str]) -> Iterator[Finding]:
    """All that needs tending in one store. `used` has each entry's last day of use."""
    today = workspace.env.now().date()
    entries = {entry.id: entry for entry in catalog.entries()}
    for problem in catalog.problems():
        id_ = os.path.basename(problem.file).removesuffix(".md")
        yield Finding("unreadable", [id_], str(problem), kb_command("check", catalog.store.path))
    for entry in entries.values():
        whole = catalog.with_all_events(entry)
        yield from findings_for(whole, catalog.settings, today, used[entry.id])
    if linting := [entry for entry in entries.values() if entry.lint and entry.can_recur]:
        counts = usage.all_counts(catalog.store, catalog.survivors())
        yield from (finding for entry in linting for finding in needless_lints(entry, counts))
    yield from stale_entries(workspace, catalog.store, entries.values())
    merges = plan_merges(catalog.sharing_a_key(), entries)
    for id_, survivor in merges.items():
        yield Finding("duplicate", [survivor, id_], "The same mistake, twice.", FIX_SAFE)
    unmerged = (entry for entry in entries.values() if entry.id not in merges)
    live = [entry for entry in unmerged if entry.status != "archived"]
    for one, other in opposite_pairs(live, catalog.sharing_a_key()):
        if not (one.project_only and other.project_only and are_kept_apart(one, other)):
            yield contradiction(one, other)
    for pair in likely_duplicates(live):
        if are_kept_apart(*(entries[id_] for id_ in pair)):
            continue
        message = "Likely duplicates. If they are not, use `kb edit A --distinct-from B`."
        yield Finding("duplicate", list(pair), message, kb_command("merge", pair))


def _fix_safely(transaction: Transaction, result: Sweep) -> None:
    """Write waiting events into their entries, merge exact duplicates and archive what is fixed."""
    transaction.fold_all()
    catalog, is_private = transaction.catalog, not transaction.store.is_shared
    entries = {
        entry.id: entry
        for entry in catalog.entries()
        if is_private or entry.visibility != "private"
    }
    survivors = catalog.survivors()
    for id_ in catalog.unfolded_ids():
        if survivors.get(id_, id_) in entries:
            is_pointer = id_ in survivors
            transaction.save(transaction.get_alone(id_) if is_pointer else transaction.get(id_))
            result.folded.append(id_)
    merges = plan_merges(catalog.sharing_a_key(), entries)
    for id_, survivor in sorted(merges.items()):
        merge_into(transaction, survivor, id_)
        result.joined.append([id_, survivor])
    for id_ in sorted(entries.keys() - merges.keys()):
        # A merge may just have made it active again.
        if entries[id_].status == "fixed" and (entry := transaction.get(id_)).status == "fixed":
            transaction.save(with_status(transaction, entry, "archived"))
            result.archived.append(id_)
    if commit := transaction.commit("sweep"):
        result.commits.append(commit)


def _last_uses(
    workspace: Workspace,
    catalog: Catalog,
    entries: Sequence[Entry],
    arrivals: Mapping[str, str],
    days: int | None = None,
) -> dict[str, str]:
    """For each entry's id, the last day on which it happened, was of use, or came to this store.

    Graduation and the sweep count an entry's idle days from then. The day is "" for an entry that
    has no date at all.

    `arrivals` has the day on which each entry came onto this branch. For one that it lacks, the
    file's last change stands in, since the arrival cannot have been later. With `days`, the records
    of what was shown are read only that far back.
    """
    store, today = catalog.store, workspace.env.now().date()
    counts = usage.all_counts(store, catalog.survivors(), days=days, about={e.id for e in entries})
    written_out = Survey(workspace).ids()  # agents read those by themselves, and no hook sees it
    last = {}
    for entry in entries:
        keys = [entry.id, usage.brief_key(entry.id), *usage.finding_keys(entry)]
        shown = latest_day(map(counts.last_used, keys), today)
        active = last_active(entry, today, today.isoformat() if entry.id in written_out else shown)
        arrival = arrivals.get(entry.id) or _changed_on(store.file("mistakes", f"{entry.id}.md"))
        # What a person left undated stays so. An import is as old as its arrival.
        last[entry.id] = latest_day([active, arrival], today) if active or entry.is_imported else ""
    return last


def _changed_on(path: str) -> str:
    with suppress(OSError):
        return datetime.fromtimestamp(os.stat(path).st_mtime, UTC).date().isoformat()
    return ""


def _arrivals(store: Store) -> dict[str, str]:
    """For each entry's id, the day on which its file came onto this branch."""
    return Log(store).arrivals() if store.root else {}


def _lookalikes(workspace: Workspace, references: Sequence[str]) -> list[Hit]:
    """The active entries, such as drafts and starter ones, that would go on giving this advice."""
    with workspace.one_look():
        entries = [workspace.locate(reference).entry for reference in references]
        hits = (hit for entry in entries for hit in similar_entries(workspace.corpus(), entry))
        found = {hit.id: hit for hit in hits}
        return [hit for id_, hit in found.items() if workspace.locate(id_).entry.status == "active"]
