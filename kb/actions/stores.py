"""Actions on whole stores: making, adding, syncing and repairing them, and the user's config."""

from __future__ import annotations

import time
from contextlib import suppress
from random import uniform
from typing import Any, NamedTuple

from kb.actions.publish.keeping import follow_writes, update_published
from kb.actions.transactions import transaction_in
from kb.actions.workspace import Workspace
from kb.core.environment import Environment, Notify
from kb.core.errors import KbError, as_usage_error
from kb.core.text import kb_command
from kb.model import values
from kb.redact import redact
from kb.store import registry
from kb.store.config import CONFIG_KEYS, DEFAULTS
from kb.store.git.repository import Git
from kb.store.places import Store
from kb.store.sync.remote import Overtaken
from kb.store.sync.sync import Sync, Synced, commit_hand_edits
from kb.store.write import create
from kb.store.write.checkout import lasting_obstacle
from kb.store.write.writer import writing

_SYNC_ROUNDS = 100
_LONGEST_PAUSE_SECONDS = 4.0


class Initialised(NamedTuple):
    """The store that `kb init` made or found, and the workflow files that it wrote."""

    name: str
    path: str
    kind: str
    created: bool
    workflows: list[str]


class StoreRow(NamedTuple):
    """One line of `kb store list`."""

    name: str
    kind: str
    path: str
    remote: str
    group: str
    entries: int
    default: bool  # whether a capture made here goes to it


class Health(NamedTuple):
    """Whether a store can be read and written, with the reason if it cannot."""

    store: str
    ok: bool
    message: str


def init(env: Environment, path: str | None, github_url: str | None, notify: Notify) -> Initialised:
    """Make a store at `path`, or in this repository. With `github_url`, add its workflows."""
    source = None if github_url is None else create.pip_source(github_url)
    store, created = create.init_store(create.folder_for_store(env, path), env, notify)
    workflows = []
    if source:
        with writing(store, notify) as writer:
            workflows = create.write_workflows(writer, source)
    return Initialised(store.name, store.path, store.kind, created, workflows)


def sync(workspace: Workspace, *, review: bool = False) -> list[Synced]:
    """Commit, fetch, merge and push each store, and return how it went for each.

    One that fails has the status `failed`, and does not stop the others. With `review`, changes are
    pushed to a branch for a pull request.
    """
    results = []
    for store in [catalog.store for catalog in workspace.own_catalogs()]:
        try:
            results.append(_sync_store(workspace, store, review))
            update_published(workspace, store)
        except KbError as error:
            results.append(Synced(store.name, "failed", str(error)))
    return results


def list_stores(workspace: Workspace) -> list[StoreRow]:
    """A row for each store that is read or was added, and for the one that captures go to."""
    counts = {catalog.store.path: catalog.count() for catalog in workspace.catalogs()}
    destination = workspace.stores.destination()
    known = (*workspace.stores.reading, *workspace.stores.added, destination)
    return [
        StoreRow(
            name=store.name,
            kind=store.kind,
            path=store.path,
            remote=redact(_remote_url(store)),
            group=store.group,
            entries=counts.get(store.path, 0),
            default=store is destination,
        )
        for store in {store.path: store for store in known}.values()
    ]


def add_store(
    workspace: Workspace, name: str, source: str, *, group: str = "", default: bool = False
) -> StoreRow:
    """Add a store by its git URL or its path, so that it is read everywhere.

    With `group`, captures for that group go to it. `default` also makes it the default store.
    """
    registry.add_store(name, source, workspace.env, group, workspace.notify)
    workspace.reopen()
    return set_default_store(workspace, name) if default else _row(workspace, name)


def set_default_store(workspace: Workspace, name: str) -> StoreRow:
    """Choose where captures go outside any project or standalone store."""
    default = "" if name == "personal" else _added(workspace, name).name
    with registry.changing_config(workspace.env) as config:
        config["default"] = default
    workspace.reopen()
    return _row(workspace, name)


def remove_store(workspace: Workspace, name: str) -> str:
    """Stop reading a store. Returns what became of its folder."""
    outcome = registry.remove_store(_added(workspace, name))
    workspace.reopen()
    return outcome


def configure(workspace: Workspace, key: str = "", value: str | None = None) -> dict[str, Any]:
    """The user's config as a dict, or only `key`. If a `value` is given, the key is set first."""
    with as_usage_error():
        key = key and values.to_choice(key.replace("-", "_"), CONFIG_KEYS, "setting")
        keys = [key] if key else CONFIG_KEYS
        if value is not None:
            with registry.changing_config(workspace.env) as config:
                config[keys[0]] = _config_value(keys[0], value, workspace.env)
            workspace.reopen()
    return {name: workspace.stores.config[name] for name in keys}


def repair(workspace: Workspace) -> list[Health]:
    """Register the merge driver, finish interrupted work, and say how each store is."""
    hidden = workspace.hidden_store
    report = [Health("sparse checkout", False, str(hidden))] if hidden else []
    for store in workspace.stores.reading:
        if store.is_writable:
            report.append(_repair_store(workspace, store))
    for store in workspace.stores.added:
        if not store.exists:
            message = f"{store.path} is gone. Run `{kb_command('store remove', store.name)}`."
            report.append(Health(store.name, False, message))
    return report


def _repair_store(workspace: Workspace, store: Store) -> Health:
    try:
        with writing(store, workspace.notify) as writer:
            writer.require_git()
            writer.require_all_committed()
            if obstacle := writer.settings.commit and lasting_obstacle(writer):
                raise KbError(f"Changes cannot be committed: {obstacle}")
        if problems := workspace.catalog(store, wait=True).problems():
            raise KbError(str(problems[0]), "`kb check` lists all that is wrong.")
    except (KbError, OSError) as error:
        return Health(store.name, False, str(error))
    return Health(store.name, True, f"{store.path}; merge driver registered.")


def _sync_store(workspace: Workspace, store: Store, review: bool) -> Synced:
    """Commit what is waiting, then merge and push, again if a teammate's push came first."""
    with writing(store, workspace.notify) as writer:
        # Among code, an edit that nobody has asked to commit is somebody's work in progress.
        may_commit = writer.settings.commit and not writer.is_automatic_in_project
        if may_commit and not writer.commit_leftovers():
            follow_writes(workspace, writer)
            commit_hand_edits(writer)
    with transaction_in(workspace, store) as transaction:
        transaction.commit("sync", summary="record queued events and usage", flush=True)
    exchange = Sync(review)
    for round_ in range(1, _SYNC_ROUNDS):
        with suppress(Overtaken), writing(store, workspace.notify) as writer:
            return exchange.attempt(writer)
        # The lock is free during the pause, so local writes go on.
        time.sleep(uniform(0, min(0.1 * 2**round_, _LONGEST_PAUSE_SECONDS)))
    with writing(store, workspace.notify) as writer:
        return exchange.attempt(writer)


def _remote_url(store: Store) -> str:
    if not store.exists or not store.root or store.is_built_in:
        return ""
    return Git.of(store).ask("config", "--local", "remote.origin.url") or ""


def _added(workspace: Workspace, name: str) -> Store:
    for store in workspace.stores.added:
        if store.name == name:
            return store
    raise KbError(f"No store was added as {name!r}.", "`kb store list` shows the stores.")


def _row(workspace: Workspace, name: str) -> StoreRow:
    store = workspace.stores.find(name)
    listed = (row for row in list_stores(workspace) if row.path == store.path)
    return next(listed, StoreRow(name, store.kind, store.path, "", "", 0, False))


def _config_value(key: str, text: str, env: Environment) -> object:
    if isinstance(DEFAULTS[key], bool):
        return values.to_flag(text)
    if isinstance(DEFAULTS[key], list):
        return list(values.to_list(text))
    return text and env.path(text)
