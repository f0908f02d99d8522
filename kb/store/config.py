"""The user's config, the stores that it puts in reach, and which entries the user may see.

The config is JSON because hooks read it and cannot afford YAML.
"""

from __future__ import annotations

import json
import os
from functools import cached_property

from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.files import template_path
from kb.core.project import (
    PROJECT_FOLDER,
    Project,
    main_worktree,
    other_worktrees,
    owners_of,
    project_at,
    repository_root,
)
from kb.store.places import Store, store_at, store_holding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from kb.model.entry import Entry
    from kb.store.siblings import Siblings
    from kb.store.tech import TechInUse

    Config = dict[str, Any]
    Audience = dict[str, Any]  # as model/merge.py gives it

DEFAULTS: Config = {
    "stores": {},  # name -> {"path": ..., "group": ...}
    "default": "",
    "groups": [],
    "starter": True,
    "siblings": True,
    "semantic": False,
    "semantic_model": "",
}

CONFIG_KEYS = ("groups", "starter", "siblings", "semantic", "semantic_model")  # for `kb config`


def config_path(env: Environment) -> str:
    return env.user_dir("CONFIG", "config.json")


def load_config(env: Environment) -> Config:
    """The user's config, with defaults for what it leaves out. Raises KbError if malformed."""
    path = config_path(env)
    try:
        with open(path, "rb") as file:
            given = json.loads(file.read().strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        given = {}
    except ValueError as error:
        raise _unreadable(path, str(error)) from None
    if not isinstance(given, dict):
        raise _unreadable(path, "it is not a JSON object")
    config = DEFAULTS | given
    for key, default in DEFAULTS.items():
        if type(config[key]) is not type(default):
            raise _unreadable(path, f"`{key}` should look like {json.dumps(default)}")
    for name, store in config["stores"].items():
        if not isinstance(store, dict) or not isinstance(store.get("path"), str):
            raise _unreadable(path, f"the store `{name}` has no path")
    return config


def _unreadable(path: str, cause: str) -> KbError:
    return KbError(f"Cannot read {path}: {cause}.", "Mend that file, or delete it.")


class Stores:
    """The stores that can be used from the working folder, and who gets which of their entries.

    `selected` is the name or path of one store to use in place of them all, as `--store` gives it.
    """

    def __init__(self, env: Environment, selected: str | None = None) -> None:
        self.env = env
        self.config = load_config(env)
        self._siblings: Siblings | None = None
        self.personal = Store("personal", env.user_dir("DATA", "personal"), "personal", env)
        self.private = Store("private", env.user_dir("DATA", "private"), "private", env)
        self.starter = Store("starter", template_path("starter"), "starter", env)
        self.added = [_added(name, about, env) for name, about in self.config["stores"].items()]
        self._named = [*self.added, self.personal, self.private]
        self.nearest = self._as_known(store_holding(env.cwd, env))
        selected = selected or env.get("KB_STORE")
        self.selected = self.find(selected) if selected else None
        listed = [*self.config["groups"], *env.get("KB_GROUPS").split(",")]
        listed += [store.group for store in self.added]
        self.groups = tuple(dict.fromkeys(str(name).strip().casefold() for name in listed if name))

    @cached_property
    def project(self) -> Project:
        """The project of the working folder. A hook with nothing to say never asks for it."""
        return project_at(self.env)

    def is_on(self, key: str) -> bool:
        """Whether a switch of the config is on. The variable KB_<KEY>, if set, decides instead."""
        variable = self.env.get(f"KB_{key.upper()}").strip().lower()
        return variable not in ("0", "false", "no", "off") if variable else bool(self.config[key])

    def may_see(self, store: Store, entry_id: str, group: str) -> bool:
        """Whether an entry exists for this user. The tests below all build on it.

        Its group must be one of theirs, and their own copy of a starter entry hides the original.
        """
        if group not in ("", *self.groups):
            return False
        if not store.is_built_in:
            return True
        return not any(os.path.exists(f"{folder}/{entry_id}.md") for folder in self._own_folders)

    @cached_property
    def _own_folders(self) -> list[str]:
        """The folders in which the user's copy of a starter entry could be, now or later."""
        own = (store for store in self._in_reach() if not store.is_built_in)
        return [f"{folder}/mistakes" for store in own for folder in (store.path, store.queue_dir)]

    def may_list(self, store: Store, entry: Entry) -> bool:
        """Whether an entry belongs in lists and figures, whichever project it is for."""
        return entry.visibility != "private" and self.may_see(store, entry.id, entry.group)

    def origin(self, store: Store, audience: Audience) -> str:
        """The name of the other project that an entry comes from, or "" if it is from here."""
        is_nearest = self.nearest is not None and store.path == self.nearest.path
        if store.is_borrowed:
            return ""
        if is_nearest and (store.lives_with_code or not self.project.name):
            return ""  # the project's own store, or one that is being tended from inside
        return "" if self.project.is_called(audience["project"]) else str(audience["project"])

    def is_for_here(self, store: Store, audience: Audience) -> bool:
        """Whether an entry's advice holds in this project, for this user."""
        if audience["project_only"] and self.origin(store, audience):
            return False
        return self.may_see(store, audience["id"], audience["group"])

    def may_volunteer(
        self, store: Store, audience: Audience, *, command: str = "", output: str = ""
    ) -> bool:
        """Whether a hook may bring an entry up, though nobody asked.

        A starter entry needs its technology to show in the project, or in the command or output
        at hand. That may read the project's folders, so ask only about an entry that has matched.
        """
        if not self.is_for_here(store, audience):
            return False
        return not store.is_built_in or self._tech.includes(audience["tech"], command, output)

    @cached_property
    def _tech(self) -> TechInUse:
        from kb.store.tech import TechInUse  # most runs of a hook match no starter entry

        return TechInUse(self.env)

    @property
    def reading(self) -> list[Store]:
        """The stores that exist and are read, in order of priority."""
        stores = {store.path: store for store in self._in_reach() if store.exists}
        starter = [self.starter] if self.is_on("starter") else []
        for store in (*self._in_other_worktrees(), *starter):
            stores.setdefault(store.path, store)
        return list(stores.values())

    def _in_other_worktrees(self) -> list[Store]:
        """The project's stores in those other worktrees that have entries which this one lacks."""
        project = self.nearest if self.nearest and self.nearest.lives_with_code else None
        root = None if self.selected else repository_root(project.path if project else self.env.cwd)
        trees = other_worktrees(root) if root else {}
        if not (root and trees and self.is_on("siblings")):
            return []
        from kb.store.siblings import Siblings  # most repositories have one work tree

        inside = os.path.relpath(project.path, root) if project else PROJECT_FOLDER
        self._siblings = self._siblings or Siblings(root, inside, self.env)
        return self._siblings.among(trees)

    def _in_reach(self) -> list[Store]:
        chosen = [self.selected] if self.selected else [self.nearest, *self.added, self.personal]
        return [store for store in (*chosen, self.private) if store]

    def destination(self, visibility: str = "team", group: str = "") -> Store:
        """The store for a new entry.

        A private entry always goes to the private store, and a group's entry to the store that was
        added for that group, if there is one, whichever store is selected.
        """
        if visibility == "private":
            return self.private
        routed = next((store for store in self.added if group and store.group == group), None)
        default = self.config["default"]
        chosen = routed or self.selected or self.nearest
        return chosen or (self.find(default) if default else self.personal)

    def takes_unasked(self, store: Store, projects: Sequence[str] | None) -> bool:
        """Whether kb may write to a store by itself, counts included, while working here.

        A store that others read takes that only from its own projects. They are the `projects` of
        its settings or, without that key, those with the same host and owner as its remote.
        """
        roots = (repository_root(self.env.cwd), store.root)
        here, there = (root and main_worktree(root) for root in roots)
        if store.is_made_on_demand or (here and here == there):
            return True
        if projects is not None:
            return any(map(self.project.fits, projects))
        owners = owners_of(there) if there else set()
        return not owners or bool(here and owners & owners_of(here))

    def find(self, name_or_path: str) -> Store:
        """The store with this name, or at this path. Raises KbError if there is none."""
        known = [*self._named, *filter(None, [self.nearest]), self.starter]
        for store in known:
            if store.name == name_or_path:
                return store
        found = self._as_known(store_at(os.path.realpath(self.env.path(name_or_path)), self.env))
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


def _added(name: str, about: dict[str, str], env: Environment) -> Store:
    found = store_at(about["path"], env)
    path, kind = (found.path, found.kind) if found else (about["path"], "standalone")
    return Store(name, path, kind, env, about.get("group", "").strip().casefold())
