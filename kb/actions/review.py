"""What a reviewer asks of a store: who changed what, what a branch changes, and if it is sound."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from kb.actions.lint import project_git
from kb.actions.proof import project_paths
from kb.actions.publish.keeping import stale_problems
from kb.actions.publish.survey import Survey
from kb.actions.sweep.drift import stale_entries
from kb.actions.workspace import Workspace
from kb.core.errors import InvalidData, KbError, as_usage_error
from kb.core.project import SETTINGS_FILE, ancestors, project_root
from kb.lint.examples import complaints_about
from kb.model.entry import Entry
from kb.model.review.differences import HEADINGS, Difference, differences, setting_differences
from kb.model.review.quoting import visible
from kb.model.settings import Settings
from kb.model.values import Problem, to_date
from kb.store.catalog.catalog import Catalog
from kb.store.check import Wanted, check_store
from kb.store.format.loading import parse_settings
from kb.store.git.log import Commit, Log
from kb.store.git.repository import Git
from kb.store.git.versions import added_lines, fork_point
from kb.store.places import Store, store_holding


class LogRow(NamedTuple):
    """One commit of a store, as `kb log` shows it."""

    commit: str
    time: str
    agent: str
    author: str
    action: str
    entries: list[str]
    subject: str
    store: str


def log(
    workspace: Workspace,
    reference: str = "",
    *,
    agent: str = "",
    action: str = "",
    since: str = "",
    until: str = "",
    limit: int | None = None,
) -> list[LogRow]:
    """The commits of the stores, or of one entry, newest first. The dates are inclusive."""
    with as_usage_error():
        first_day, last_day = to_date(since), to_date(until) or "9999"

    def is_wanted(commit: Commit) -> bool:
        return (
            agent.casefold() in ("", commit.agent.casefold())
            and action.casefold() in ("", commit.action)
            and first_day <= commit.time[:10] <= last_day
        )

    ids: list[str] = []
    if reference:
        entry, store = workspace.locate(reference)
        survivors = workspace.catalog(store).survivors()
        ids = [entry.id, *(id_ for id_, survivor in survivors.items() if survivor == entry.id)]
        stores = [] if store.is_built_in else [store]
    else:
        stores = [catalog.store for catalog in workspace.own_catalogs() if catalog.store.root]
    rows = (row for store in stores for row in _log_of(store, is_wanted, ids))
    if len(stores) > 1:  # within one store, git's order is truer than the clocks'
        return sorted(rows, key=lambda row: row.time, reverse=True)[:limit]
    return list(islice(rows, limit))


def check(workspace: Workspace, *paths: str, base: str = "") -> list[Problem]:
    """The problems in the nearest store, or in the given stores and files.

    Each names its file relative to the working folder. Lost History and renames are judged against
    the branch `base`, or else against HEAD and the default branch. With a whole store, the rules
    that are published in this project are checked too. With `base`, so is the code that entries
    rely on.
    """
    wanted = [os.path.realpath(workspace.env.path(path)) for path in paths]
    stores: dict[str, Store] = {}
    for path in wanted:
        if not (store := store_holding(path, workspace.env)):
            raise KbError(f"{path} is in no store.", "Give a store's folder, or a file in one.")
        stores[store.path] = store
    here = os.path.realpath(workspace.env.cwd)
    is_only_published = (
        not workspace.stores.destination().exists and Survey(workspace).publications()
    )
    if not (stores or is_only_published):
        stores = {"": _store_under_review(workspace)}
    problems = [
        problem._replace(file=store.file(problem.file))
        for store in stores.values()
        for problem in _problems_in(workspace, store, _among(wanted or [store.path], store), base)
    ]
    if base:
        problems += _left_stale(workspace, base, wanted, [*stores.values()])
    root = project_root(here)
    if not paths or any(s.root == root and _among(wanted, s)("") for s in stores.values()):
        published = stale_problems(workspace)
        problems += [each._replace(file=os.path.join(root, each.file)) for each in published]
    return [problem._replace(file=_as_seen_from(here, problem.file)) for problem in problems]


def diff(workspace: Workspace, base: str) -> list[Difference]:
    """What this branch, with its uncommitted edits, changes in the nearest store."""
    catalog = workspace.catalog(_store_under_review(workspace))
    commits = Log(catalog.store)
    fork = fork_point(commits.git, base)
    changed, survivors = commits.changed_ids(fork), catalog.survivors()
    # An event under the id of a merged entry changes the entry that it leads to.
    ids = {*changed, *(survivors.get(id_, id_) for id_ in changed)}
    before = commits.entries_at(fork, ids)
    pointers = {entry.id: entry for entry in catalog.merged_entries()}
    found = [
        difference
        for id_ in sorted(ids)
        for difference in differences(before.get(id_), pointers.get(id_) or catalog.get(id_))
    ]
    for problem in catalog.problems():
        id_ = problem.file.partition("/")[2].split("/")[0].removesuffix(".md")
        if id_ in ids:
            file, message = visible(problem.file), visible(problem.message)
            found.append(Difference("unreadable", id_, file, message, []))
    found += setting_differences(_settings_at(commits, fork), catalog.settings)
    return sorted(found, key=lambda difference: list(HEADINGS).index(difference.kind))


def added_code(workspace: Workspace, base: str) -> dict[str, list[str]]:
    """The lines that this branch adds to each file outside the stores."""
    git = project_git(workspace)
    stores = tuple(store.path + os.sep for store in workspace.stores.reading)
    added = added_lines(git, fork_point(git, base))
    return {p: added[p] for p in added if not os.path.join(git.root, p).startswith(stores)}


def _log_of(
    store: Store, is_wanted: Callable[[Commit], bool], ids: Sequence[str]
) -> Iterator[LogRow]:
    """One store's commits, newest first.

    Given `ids`, only those that touched these entries, and each row names no other entry.
    """
    history = Log(store)
    touched = history.entries_by_commit()
    for each in filter(is_wanted, history.commits()):
        entries = [id_ for id_ in touched.get(each.commit, ()) if not ids or id_ in ids]
        if entries or not ids:
            who = (each.agent, each.author)
            yield LogRow(
                each.commit, each.time, *who, each.action, entries, each.subject, store.name
            )


def _settings_at(commits: Log, commit: str) -> Settings:
    """A store's settings at a commit, or the defaults if it had none that can be read."""
    with suppress(InvalidData):
        return parse_settings(commits.files_at(commit, [SETTINGS_FILE]).get(SETTINGS_FILE, b""))
    return Settings()


def _store_under_review(workspace: Workspace) -> Store:
    if workspace.hidden_store:
        raise workspace.hidden_store
    store = workspace.stores.destination()
    if not store.exists:
        raise KbError("There is no store here.", "Run this inside one, or give --store.")
    return store


def _as_seen_from(folder: str, path: str) -> str:
    with suppress(ValueError):  # it is on another of Windows's drives
        path = os.path.relpath(path, folder)
    return path.replace(os.sep, "/")


def _among(paths: Sequence[str], store: Store) -> Wanted:
    """A function that says whether a file of the store is one of these paths, or under one."""
    if not set(paths).isdisjoint(ancestors(store.path)):
        return lambda _path: True
    inside = (path for path in paths if path.startswith(store.file("")))
    starts = tuple(f"{os.path.relpath(path, store.path).replace(os.sep, '/')}/" for path in inside)
    return lambda path: f"{path}/".startswith(starts)


def _problems_in(workspace: Workspace, store: Store, wanted: Wanted, base: str) -> list[Problem]:
    paths = cache(partial(project_paths, workspace))

    def lint_faults(entry: Entry) -> dict[int, str]:
        return complaints_about(entry.lint, paths())

    # Not the workspace's catalog, which would also print each problem as a warning.
    with closing(Catalog(store)) as catalog:
        catalog.refresh()
        return check_store(catalog, wanted, _bases(catalog, base), lint_faults, blame=bool(base))


def _left_stale(
    workspace: Workspace, base: str, paths: Sequence[str], checked: Sequence[Store]
) -> Iterator[Problem]:
    """A warning for each entry, in any store in reach, that relies on code which this branch took.

    In the stores that were `checked`, a prevention that has gone is an error already.
    """
    own = (s for s in workspace.stores.reading if s.is_writable and s.is_shared and s.exists)
    for store in {each.path: each for each in (*own, *checked)}.values():
        is_wanted = _among(paths or [store.path], store)
        with closing(Catalog(store)) as catalog:  # as in `_problems_in`
            catalog.refresh()
            entries = [each for each in catalog.entries() if is_wanted(f"mistakes/{each.id}.md")]
        for found in stale_entries(workspace, store, entries, base):
            if found.kind != "prevention_gone" or store not in checked:
                file = store.file("mistakes", f"{found.ids[0]}.md")
                message = f"Stale after this branch. {found.message} Run: {found.command}"
                yield Problem(file, 1, message, "stale_code", "warning")


def _bases(catalog: Catalog, base: str) -> list[str]:
    """The commits against which lost History is judged."""
    if catalog.store.root is None or catalog.store.is_built_in:
        return []
    git = Git.of(catalog.store)
    if not (head := git.commit_id("HEAD")):
        return []
    if base:
        return [fork_point(git, base)]
    default = git.default_branch(catalog.settings.branch)
    tip = default and git.commit_id(default)
    fork = tip and git.ask("merge-base", tip, "HEAD")
    return list({head, fork or head})
