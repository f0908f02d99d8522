"""Which stores a command reads, and which one it writes to."""

from __future__ import annotations

import os

from kb.errors import KbError
from kb.resources import template_path
from kb.store.config import groups_of, is_on, load_config
from kb.store.places import Store, ancestors, store_at, user_dir


class Stores:
    """The stores in reach of a folder. `selected` is a name or a path that stands for them all."""

    def __init__(self, cwd: str, selected: str | None = None) -> None:
        self.config = load_config()
        self.groups = groups_of(self.config)
        self.personal = Store("personal", os.path.join(user_dir("DATA"), "personal"), "personal")
        self.private = Store("private", os.path.join(user_dir("DATA"), "private"), "private")
        self.starter = Store("starter", template_path("starter"), "starter")
        self.added = [_added(name, store) for name, store in self.config["stores"].items()]
        self._named = [*self.added, self.personal, self.private]
        self._cwd = cwd
        self.nearest = self._as_known(next(filter(None, map(store_at, ancestors(cwd))), None))
        selected = selected or os.environ.get("KB_STORE")
        self.selected = self.find(selected) if selected else None

    @property
    def reading(self) -> list[Store]:
        """The stores that exist and are read, in order of priority."""
        chosen = [self.selected] if self.selected else [self.nearest, *self.added, self.personal]
        stores = {store.path: store for store in (*chosen, self.private) if store and store.exists}
        if is_on(self.config, "starter"):
            stores.setdefault(self.starter.path, self.starter)
        return list(stores.values())

    def destination(self, visibility: str = "team", group: str = "") -> Store:
        """Where a new entry goes. A private or routed one never falls into another store."""
        if visibility == "private":
            return self.private
        routed = next((store for store in self.added if group and store.group == group), None)
        default = self.config["default"]
        chosen = routed or self.selected or self.nearest
        return chosen or (self.find(default) if default else self.personal)

    def find(self, name_or_path: str) -> Store:
        known = [*self._named, *filter(None, [self.nearest]), self.starter]
        for store in known:
            if store.name == name_or_path:
                return store
        path = os.path.realpath(os.path.join(self._cwd, os.path.expanduser(name_or_path)))
        found = self._as_known(store_at(path))
        if found is None:
            raise KbError(
                f"There is no store named or at {name_or_path!r}.",
                f"Use one of {', '.join(store.name for store in known)}, or run `kb init PATH`.",
            )
        return found

    def _as_known(self, store: Store | None) -> Store | None:
        """Give a store found by its path the name that it was added under, or one of its own."""
        if store is None:
            return None
        for known in (*self._named, self.starter):
            if known.path == store.path:
                return known
        if any(known.name == store.name for known in (*self._named, self.starter)):
            store.name = f"{store.name}-here"
        return store


def _added(name: str, settings: dict[str, str]) -> Store:
    found = store_at(settings["path"])
    path, kind = (found.path, found.kind) if found else (settings["path"], "standalone")
    return Store(name, path, kind, settings.get("group", "").strip().casefold())
