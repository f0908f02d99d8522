"""Looking entries up: one by its id, or a list by filters or by words."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from kb.actions.workspace import Workspace
from kb.core.errors import UsageError, as_usage_error
from kb.core.project import Project, from_project_root, repository_root
from kb.exchange.sources import source_test
from kb.model import values
from kb.model.entry import SEVERITIES, STATUSES, Entry
from kb.model.merge import audience_of
from kb.model.upkeep import hot_order, needs_refining
from kb.search import lookup
from kb.store.catalog.catalog import Catalog
from kb.store.format.usage import brief_key
from kb.store.git.repository import Git
from kb.store.places import Store

Texts = Sequence[str] | str


def show(workspace: Workspace, reference: str) -> Entry:
    """The entry for an id, a unique prefix, a topic or STORE:ID, with its whole history."""
    with workspace.one_look():
        entry, store = workspace.locate(reference)
        if workspace.env.client and not workspace.env.is_automatic:  # an agent chose to open it
            workspace.note_shown([(store.name, brief_key(entry.id))])
        catalog = next(each for each in workspace.catalogs() if each.store is store)
        return catalog.with_all_events(entry)


def list_entries(
    workspace: Workspace,
    *,
    status: Texts = ("active",),
    severity: Texts = (),
    tags: Texts = (),
    category: str = "",
    project: str = "",
    author: str = "",
    source: str | os.PathLike[str] = "",
    file: Texts = (),
    starter: bool = False,
    private: bool = False,
    all_events: bool = True,
) -> list[Entry]:
    """The entries that pass every filter, most pressing first. An empty `status` means any.

    `file` keeps those whose scope, guards or lints cover that path, or any of several.

    Without `all_events`, the old events that were moved out of an entry's file are not read, which
    is quicker. One summary then stands for them.
    """
    passes = _test_for(
        workspace.stores.project, status, severity, tags, project, category=category, author=author
    )
    stores = workspace.stores
    catalogs = workspace.own_catalogs(private=private)
    if starter and stores.selected is not stores.starter:
        catalogs.append(workspace.catalog(stores.starter))
    wants_private = private or stores.selected is stores.private

    paths = [name for given in values.to_items(file) for name in _names_of(str(given), workspace)]

    def is_listed(store: Store, entry: Entry) -> bool:
        return wants_private if entry.visibility == "private" else stores.may_list(store, entry)

    found = [
        catalog.with_all_events(entry) if all_events else entry
        for catalog in catalogs
        for entry in imported_from(workspace, catalog, os.fspath(source))
        if passes(entry) and is_listed(catalog.store, entry)
        if not paths or lookup.covers(entry, paths)
    ]
    return sorted(found, key=hot_order)


def search(
    workspace: Workspace, words: Texts, *, starter: bool = False, private: bool = False
) -> list[Entry]:
    """The entries of any status that have all these words, the best match first.

    All of an entry counts: its texts, id, labels, scope, guards and lints.
    """
    query = lookup.Query(words if isinstance(words, str) else " ".join(words))
    if not query.words:
        raise UsageError("There are no words to search for.", "`kb list --all` lists every entry.")
    old_ids: dict[str, list[str]] = {}
    with workspace.one_look():
        entries = list_entries(workspace, status=(), starter=starter, private=private)
        for catalog in workspace.catalogs():
            for old, survivor in catalog.survivors().items():
                old_ids.setdefault(survivor, []).append(old)
    found = [(fit, each) for each in entries if (fit := query.fit(each, old_ids.get(each.id, ())))]
    found.sort(key=lambda pair: (pair[0], pair[1].status == "active"), reverse=True)
    return [entry for _, entry in found]


def unrefined(workspace: Workspace, *, or_unlinted: bool = False) -> list[Entry]:
    """The active entries that hold here and lack a usable rule, a scope or, if asked, a lint.

    Another project's entries wait for someone who has its files.
    """
    stores = workspace.stores
    return [
        entry
        for catalog in workspace.own_catalogs()
        for entry in catalog.entries()
        if needs_refining(entry) or (or_unlinted and entry.status == "active" and not entry.lint)
        if stores.may_list(catalog.store, entry)
        if not (workspace.project and stores.origin(catalog.store, audience_of(entry)))
    ]


def holders(workspace: Workspace, ids: Iterable[str]) -> dict[str, Store]:
    """For each of these ids that any store has, the store of highest priority that has it."""
    last_first = workspace.own_catalogs(siblings=True)[::-1]
    return {id_: each.store for id_ in ids for each in last_first if each.has_file(id_)}


def imported_from(workspace: Workspace, catalog: Catalog, path: str) -> list[Entry]:
    """The entries that were imported from a file or a folder, or all if `path` is ""."""
    if not path:
        return catalog.entries()
    is_from_there = source_test(path, catalog.store, workspace.project)
    return [entry for entry in catalog.entries() if is_from_there(entry.source)]


def _names_of(given: str, workspace: Workspace) -> list[str]:
    """A path as entries may name it: from the project's root, and as `~/...`.

    A folder also stands for the files in it that git tracks.
    """
    env, path = workspace.env, workspace.env.path(given)
    names = [from_project_root(path, env.cwd)]
    if os.path.isabs(names[0]) and path.startswith(os.path.join(env.home, "")):
        names.append(f"~/{os.path.relpath(path, env.home)}")
    if os.path.isdir(path) and repository_root(path):
        names += Git(path, env).names("ls-files", "--full-name")
    return names


def _test_for(
    here: Project, status: Texts, severity: Texts, tags: Texts, project: str, **labels: str
) -> Callable[[Entry], bool]:
    """A function that says whether an entry passes all these filters."""
    with as_usage_error():
        statuses = {values.to_choice(each, STATUSES, "status") for each in _split(status)}
        severities = set(map(values.to_severity, _split(severity)))
    wanted_tags = {tag.casefold() for tag in _split(tags)}
    wanted = {key: str(label).casefold() for key, label in labels.items() if label}

    def passes(entry: Entry) -> bool:
        return (
            entry.status in (statuses or STATUSES)
            and entry.severity in (severities or SEVERITIES)
            and wanted_tags <= {tag.casefold() for tag in entry.tags}
            and (not project or here.passes(entry.project, str(project)))
            and all(getattr(entry, key).casefold() == label for key, label in wanted.items())
        )

    return passes


def _split(given: Texts) -> list[str]:
    """A filter's values, each of which may be a comma-separated list."""
    return [part for item in values.to_items(given) for part in values.to_list(item)]
