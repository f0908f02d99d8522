"""Stores themselves: making, adding and syncing them, and the user's settings."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from kb.api.core import Core, Notify, to_stderr
from kb.errors import InvalidData, KbError, UsageError
from kb.model import values
from kb.model.redact import redact
from kb.store.config import DEFAULTS
from kb.store.discovery import Stores
from kb.store.places import Store

if TYPE_CHECKING:
    from kb.store.sync import Synced

_SYNC_ROUNDS = 100
_LONGEST_PAUSE_SECONDS = 4.0
USER_SETTINGS = ("groups", "starter", "semantic", "semantic_model")


class Initialised(NamedTuple):
    name: str
    path: str
    kind: str
    created: bool
    workflows: list[str]


class StoreRow(NamedTuple):
    name: str
    kind: str
    path: str
    remote: str
    group: str
    entries: int
    default: bool  # whether a capture made here goes to it


class Health(NamedTuple):
    store: str
    ok: bool
    message: str


class Team(Core):
    @staticmethod
    def init(
        path: str | os.PathLike[str] | None = None,
        *,
        github_url: str | None = None,
        notify: Notify = to_stderr,
    ) -> Initialised:
        """Make a store. With `github_url`, from which they install kb, also write workflows."""
        from kb.store import creation, github
        from kb.store.writer import writing

        source = None if github_url is None else github.pip_source(github_url)
        folder = creation.folder_for_store(os.getcwd(), os.fspath(path) if path else None)
        store, created = creation.init_store(folder, notify)
        workflows = []
        if source:
            with writing(store, notify) as writer:
                workflows = github.write_workflows(writer, source)
        return Initialised(store.name, store.path, store.kind, created, workflows)

    def sync(self, *, review: bool = False) -> list[Synced]:
        """Commit, fetch, merge and push each store. One that fails has the status `failed`."""
        from kb.store.sync import Synced

        results = []
        for store in [catalog.store for catalog in self._own_catalogs()]:
            try:
                results.append(self._sync(store, review))
            except KbError as error:
                results.append(Synced(store.name, "failed", str(error)))
        return results

    def list_stores(self) -> list[StoreRow]:
        from kb.store.git import Git

        counts = {catalog.store.path: catalog.count() for catalog in self._catalogs()}
        destination = self.stores.destination()
        stores = {s.path: s for s in (*self.stores.reading, *self.stores.added, destination)}
        rows = []
        for store in stores.values():
            has_remote = store.exists and store.root and store.kind != "starter"
            question = ("config", "--local", "remote.origin.url")
            url = (Git(store.path).ask(*question) or "") if has_remote else ""
            about = (store.name, store.kind, store.path, redact(url), store.group)
            rows.append(StoreRow(*about, counts.get(store.path, 0), store is destination))
        return rows

    def add_store(
        self, name: str, source: str, *, group: str = "", default: bool = False
    ) -> StoreRow:
        """Read another store too. With `group`, captures for that group go to it."""
        from kb.store.registry import add_store

        add_store(name, source, self.cwd, group, self._notify)
        self._rediscover()
        return self.set_default_store(name) if default else self._row(name)

    def set_default_store(self, name: str) -> StoreRow:
        """Choose where captures go outside any project or standalone store."""
        from kb.store.registry import changing_config

        if name != "personal":
            self._added(name)
        with changing_config() as config:
            config["default"] = "" if name == "personal" else name
        self._rediscover()
        return self._row(name)

    def remove_store(self, name: str) -> str:
        """Stop reading a store. Returns what became of its folder."""
        from kb.store.registry import remove_store

        outcome = remove_store(self._added(name))
        self._rediscover()
        return outcome

    def configure(self, key: str = "", value: str | None = None) -> dict[str, Any]:
        """The user's settings, or one of them, after setting it if a value is given."""
        from kb.store.registry import changing_config

        key = key.replace("-", "_")
        try:
            keys = [values.to_choice(key, USER_SETTINGS, "setting")] if key else USER_SETTINGS
            if value is not None:
                with changing_config() as config:
                    config[keys[0]] = _setting_value(keys[0], value, self.cwd)
                self._rediscover()
        except InvalidData as error:
            raise UsageError(error.message, error.hint) from None
        return {name: self.stores.config[name] for name in keys}

    def repair(self) -> list[Health]:
        """Register the merge driver, finish interrupted work, and say how each store is."""
        hidden = self._hidden_store
        report = [Health("sparse checkout", False, str(hidden))] if hidden else []
        for store in (store for store in self.stores.reading if store.kind != "starter"):
            try:
                with self._changing(store) as change:
                    change.writer.require_git()
                    if failure := change.writer.commit_leftovers():
                        raise KbError(f"Some changes cannot be committed: {failure.message}")
                    if problems := change.catalog.problems():
                        raise KbError(str(problems[0]), "`kb check` lists all that is wrong.")
                report.append(Health(store.name, True, f"{store.path}; merge driver registered."))
            except (KbError, OSError) as error:
                report.append(Health(store.name, False, str(error)))
        gone = (store for store in self.stores.added if not store.exists)
        return report + [
            Health(s.name, False, f"{s.path} is gone. Run `kb store remove {s.name}`.")
            for s in gone
        ]

    def _sync(self, store: Store, review: bool) -> Synced:
        from random import uniform

        from kb.store.hand_edits import commit_hand_edits
        from kb.store.remote import Overtaken
        from kb.store.sync import Sync
        from kb.store.writer import writing

        with writing(store, self._notify) as writer:
            if writer.settings.commit and not writer.commit_leftovers():
                commit_hand_edits(writer)
        with self._changing(store) as change:
            change.commit("sync", summary="record queued events and usage", flush=True)
        sync = Sync(review)
        for round_ in range(1, _SYNC_ROUNDS):
            try:
                with writing(store, self._notify) as writer:
                    return sync.attempt(writer)
            except Overtaken:  # the lock is free during the pause, so local writes go on
                time.sleep(uniform(0, min(0.1 * 2**round_, _LONGEST_PAUSE_SECONDS)))
        with writing(store, self._notify) as writer:
            return sync.attempt(writer)

    def _added(self, name: str) -> Store:
        for store in self.stores.added:
            if store.name == name:
                return store
        raise KbError(f"No store was added as {name!r}.", "`kb store list` shows the stores.")

    def _row(self, name: str) -> StoreRow:
        store = self.stores.find(name)
        listed = (row for row in self.list_stores() if row.path == store.path)
        return next(listed, StoreRow(name, store.kind, store.path, "", "", 0, False))

    def _rediscover(self) -> None:
        selected = self.stores.selected
        self.close()
        self.stores = Stores(self.cwd, selected.path if selected and selected.exists else None)


def _setting_value(key: str, text: str, cwd: str) -> object:
    if isinstance(DEFAULTS[key], bool):
        return values.to_flag(text)
    if isinstance(DEFAULTS[key], list):
        return list(values.to_list(text))
    return text and os.path.abspath(os.path.join(cwd, os.path.expanduser(text)))
