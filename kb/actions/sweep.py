"""The sweep: a report of what needs tending, and the repairs that need no judgement."""

from __future__ import annotations

import os
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kb.actions.brief import wanted_rules
from kb.actions.last_use import last_uses
from kb.actions.transactions import merge_into, transaction_in, with_status
from kb.actions.workspace import Workspace
from kb.core.project import repository_root
from kb.core.text import kb_command
from kb.model.audience import are_kept_apart
from kb.model.brief import over_budget
from kb.model.entry import Entry
from kb.model.prevention import Prevention
from kb.model.renames import renamed_patterns
from kb.model.upkeep import (
    FIX_SAFE,
    Finding,
    contradiction,
    files_gone,
    findings_for,
    plan_merges,
    prevention_gone,
    to_automate,
)
from kb.search.similar import likely_duplicates, opposite_pairs
from kb.store.catalog.catalog import Catalog
from kb.store.git.renames import Renames
from kb.store.git.repository import Git
from kb.store.places import Store
from kb.store.preventions import Preventions
from kb.store.project_files import missing_files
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
    with workspace.one_look():
        catalogs = workspace.own_catalogs()
        uses = [last_uses(workspace, catalog, catalog.entries()) for catalog in catalogs]
        rules, budget = wanted_rules(workspace), workspace.settings().hot_list_budget
        result.findings.extend(over_budget(rules, budget, ChainMap(*uses)))
        for catalog, used in zip(catalogs, uses, strict=True):
            findings = _findings(workspace, catalog, used)
            listed = (e for e in catalog.entries() if workspace.stores.may_list(catalog.store, e))
            for finding in (*sorted(findings, key=lambda found: found.kind), *to_automate(listed)):
                result.findings.append(finding._replace(store=catalog.store.name))
    return result


def _findings(workspace: Workspace, catalog: Catalog, used: dict[str, str]) -> Iterator[Finding]:
    today = workspace.env.now().date()
    entries = {entry.id: entry for entry in catalog.entries()}
    for problem in catalog.problems():
        id_ = os.path.basename(problem.file).removesuffix(".md")
        yield Finding("unreadable", [id_], str(problem), kb_command("check", catalog.store.path))
    for entry in entries.values():
        whole = catalog.with_all_events(entry)
        yield from findings_for(whole, catalog.settings, today, used[entry.id])
    yield from _missing_files(workspace, catalog.store, entries.values())
    yield from _gone_preventions(workspace, catalog.store, entries.values())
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


def _missing_files(
    workspace: Workspace, store: Store, entries: Iterable[Entry]
) -> Iterator[Finding]:
    """Only the project that an entry is about can tell whether its files exist."""
    root = store.root
    if not store.lives_with_code:
        root = repository_root(workspace.env.cwd)
        entries = [each for each in entries if workspace.stores.project.is_called(each.project)]
    if not root:
        return
    active = [entry for entry in entries if entry.status == "active"]
    gone = missing_files((path for entry in active for path in entry.files), root, sys.maxsize)
    renames = Renames(Git(root, workspace.env))
    moved_to = {pattern: renamed_patterns(pattern, renames.of(pattern)) for pattern in gone}
    for entry in active:
        if own := {pattern: moved_to[pattern] for pattern in entry.files if pattern in moved_to}:
            yield files_gone(entry, own)


def _gone_preventions(
    workspace: Workspace, store: Store, entries: Iterable[Entry]
) -> Iterator[Finding]:
    preventions = Preventions(store, workspace.stores.project)
    if not preventions.root:
        return
    renames = Renames(Git(preventions.root, workspace.env))
    for entry in entries:
        for reference, lapse in preventions.lapses(entry).items():
            path = Prevention.of(reference).path
            is_there = os.path.exists(os.path.join(preventions.root, path))
            moved_to = "" if is_there else renames.of(f"/{path}").get(path, "")
            yield prevention_gone(entry, reference, lapse, moved_to)


def _fix_safely(transaction: Transaction, result: Sweep) -> None:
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
