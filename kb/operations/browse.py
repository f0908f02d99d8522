"""Looking entries up: one, a filtered list, or the hot list that starts a session."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from kb.errors import InvalidData, KbError, as_usage_error
from kb.files import write_atomic
from kb.model import values
from kb.model.entry import SEVERITIES, STATUSES, Entry
from kb.model.marked_block import with_block
from kb.model.upkeep import findings_for, hot_order
from kb.model.usage import brief_key
from kb.operations.last_use import last_uses
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store
from kb.store.problem import Problem
from kb.text import encoding_of
from kb.workspace import Workspace

if TYPE_CHECKING:
    from kb.operations.fields import Filters

_QUICK_SWEEP_ENTRIES = 2000


def show(workspace: Workspace, reference: str) -> Entry:
    with workspace.one_look():
        entry, store = workspace.locate(reference)
        catalog = next(each for each in workspace.catalogs() if each.store is store)
        return catalog.with_all_events(entry)


def problems(workspace: Workspace) -> list[tuple[Store, Problem]]:
    catalogs = workspace.catalogs()
    return [(catalog.store, problem) for catalog in catalogs for problem in catalog.problems()]


def holders(workspace: Workspace, ids: Iterable[str]) -> dict[str, Store]:
    last_first = workspace.own_catalogs()[::-1]
    return {id_: each.store for id_ in ids for each in last_first if each.has_file(id_)}


def note_briefed(workspace: Workspace, ids: Iterable[str]) -> None:
    stores = holders(workspace, ids)
    workspace.note_shown((store.name, brief_key(id_)) for id_, store in stores.items())


def entries(workspace: Workspace, filters: Filters) -> list[Entry]:
    passes, stores = _test_for(filters), workspace.stores
    catalogs = workspace.own_catalogs(private=filters.get("private", False))
    if filters.get("starter") and stores.selected is not stores.starter:
        catalogs.append(workspace.catalog(stores.starter))
    wants_private = filters.get("private", False) or stores.selected is stores.private

    def is_listed(store: Store, entry: Entry) -> bool:
        return wants_private if entry.visibility == "private" else stores.may_list(store, entry)

    found = [
        catalog.with_all_events(entry)
        for catalog in catalogs
        for entry in catalog.entries()
        if passes(entry) and is_listed(catalog.store, entry)
    ]
    return sorted(found, key=hot_order)


def hot_list(workspace: Workspace, budget: int | None) -> list[Entry]:
    budget = workspace.settings().hot_list_budget if budget is None else budget
    chosen = list(_hot(workspace).items())[:budget]
    return [entry for id_, catalog in chosen if (entry := catalog.get(id_))]


def write_brief(workspace: Workspace, path: str | os.PathLike[str]) -> bool:
    file = os.path.realpath(workspace.env.path(path))  # CLAUDE.md often links to AGENTS.md
    data = b""
    if os.path.exists(file):
        with open(file, "rb") as opened:
            data = opened.read()
    # The file is the user's, so every byte outside the block stays, whatever its encoding.
    encoding = encoding_of(data).removesuffix("-sig")
    rules = [entry for entry in hot_list(workspace, None) if not entry.group]  # it is everyone's
    try:
        text = with_block(data.decode(encoding, "surrogateescape"), rules)
    except InvalidData as error:
        raise KbError(f"{path}: {error.message}", error.hint) from None
    updated = text.encode(encoding, "surrogateescape")
    if updated != data:
        write_atomic(file, updated)
    return updated != data


def upkeep_due(workspace: Workspace) -> Counter[str]:
    due = Counter(over_budget=len(_hot(workspace)) - workspace.settings().hot_list_budget)
    today = workspace.env.now().date()
    for catalog in workspace.own_catalogs():
        due["unreadable"] += len(catalog.problems())
        if catalog.count() <= _QUICK_SWEEP_ENTRIES:
            all_entries = catalog.entries()
            used = last_uses(workspace, catalog, all_entries, ask_git=False)
            for entry in all_entries:
                found = findings_for(entry, catalog.settings, today, used[entry.id])
                due.update(finding.kind for finding in found)
    return +due


def _hot(workspace: Workspace) -> dict[str, Catalog]:
    """The ids of all hot entries in order, whatever the budget, and where each is."""
    places = [
        (order, id_, catalog)
        for catalog in workspace.own_catalogs()
        for order, id_, group in catalog.hot()
        if workspace.stores.may_see(catalog.store, id_, group)
    ]
    hot: dict[str, Catalog] = {}
    for _, id_, catalog in sorted(places, key=lambda place: place[0]):
        hot.setdefault(id_, catalog)
    return hot


def _test_for(filters: Filters) -> Callable[[Entry], bool]:
    with as_usage_error():
        given = _split(filters.get("status", ()))
        statuses = {values.to_choice(status, STATUSES, "status") for status in given}
        severities = set(map(values.to_severity, _split(filters.get("severity", ()))))
    tags = {tag.casefold() for tag in _split(filters.get("tags", ()))}
    labels = {key: filters.get(key) for key in ("category", "project", "author")}
    wanted = {key: str(label).casefold() for key, label in labels.items() if label}

    def passes(entry: Entry) -> bool:
        return (
            entry.status in (statuses or STATUSES)
            and entry.severity in (severities or SEVERITIES)
            and tags <= {tag.casefold() for tag in entry.tags}
            and all(getattr(entry, key).casefold() == label for key, label in wanted.items())
        )

    return passes


def _split(given: Sequence[str] | str) -> list[str]:
    """A filter's values, each of which may be a comma-separated list."""
    return [part for item in values.to_items(given) for part in values.to_list(item)]
