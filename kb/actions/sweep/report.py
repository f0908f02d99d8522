"""`kb sweep`: what in a store needs tending, and the mending of what needs no judgement.

Most findings rest on how long an entry has been idle, which `last_uses` works out.
"""

from __future__ import annotations

import os
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from kb.actions.brief import opening_rules, wanted_rules
from kb.actions.publish.keeping import update_published
from kb.actions.publish.survey import Survey
from kb.actions.sweep.drift import stale_entries
from kb.actions.transactions import (
    merge_into,
    transaction_in,
    with_status,
)
from kb.actions.workspace import Workspace
from kb.core.text import kb_command
from kb.lint.record import needless_lints
from kb.model.brief import over_budget
from kb.model.entry import Entry
from kb.model.merge import are_kept_apart
from kb.model.upkeep import (
    FIX_SAFE,
    Finding,
    contradiction,
    findings_for,
    last_active,
    latest_day,
    plan_merges,
    to_automate,
)
from kb.search.similar import likely_duplicates, opposite_pairs
from kb.store.catalog.catalog import Catalog
from kb.store.format import usage
from kb.store.git.log import Log
from kb.store.places import Store
from kb.store.write.transaction import Transaction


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
            last_uses(workspace, each, each.entries(), arrivals_in(each.store)) for each in catalogs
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
        used = last_uses(workspace, catalog, entries, arrivals={}, days=longest_wait)
        for entry in entries:
            found = findings_for(entry, settings, today, used[entry.id])
            due.update(finding.kind for finding in found)
    return +due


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


def last_uses(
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


def arrivals_in(store: Store) -> dict[str, str]:
    """For each entry's id, the day on which its file came onto this branch."""
    return Log(store).arrivals() if store.root else {}
