"""The stores that a user has added, and which of them is the default."""

from __future__ import annotations

import json
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kb.core.environment import Environment, Notify
from kb.core.errors import KbError, UsageError
from kb.core.files import WINDOWS_LOCK, list_folder, locked, write_atomic
from kb.redact import redact
from kb.store.config import DEFAULTS, config_path, load_config
from kb.store.git.repository import Git, GitFailed
from kb.store.places import Store, store_at
from kb.store.write.create import init_store, is_boilerplate

_RESERVED = ("personal", "private", "starter")


@contextmanager
def changing_config(env: Environment) -> Iterator[dict[str, Any]]:
    """Lock the user's config, give it to the caller to change, and then save it."""
    folder = os.path.dirname(config_path(env))
    os.makedirs(folder, exist_ok=True)
    with locked(folder):
        config = load_config(env)
        config["stores"] = dict(config["stores"])
        yield config
        changed = {key: value for key, value in config.items() if DEFAULTS.get(key) != value}
        write_atomic(os.path.realpath(config_path(env)), json.dumps(changed, indent=2) + "\n")


def add_store(name: str, source: str, env: Environment, group: str, notify: Notify) -> None:
    """Add a store to the user's config under a name.

    `source` is a URL or a repository, which is cloned into the user's data folder, or a checked-out
    store, which is used where it is.
    """
    if not re.fullmatch(r"\w[\w.-]{0,60}", name) or name in _RESERVED:
        hint = f"Use letters, digits and dashes, but not {', '.join(_RESERVED)}."
        raise UsageError(f"{name!r} cannot name a store.", hint)
    local = env.path(source)
    with changing_config(env) as config:
        if name in config["stores"]:
            raise KbError(f"There is already a store {name}.", "Choose another name, or remove it.")
        # A checked-out store refuses pushes, so it is used where it is.
        store = store_at(local, env) if os.path.isdir(local) else None
        source = local if os.path.exists(local) else source
        path = store.path if store else _clone(source, name, env, notify)
        config["stores"][name] = {"path": path} | ({"group": group} if group else {})


def remove_store(store: Store) -> str:
    """Forget a store and say what became of its folder. Only a fully pushed clone is deleted."""
    env = store.env
    with changing_config(env) as config:
        del config["stores"][store.name]
        config["default"] = "" if config["default"] == store.name else config["default"]
    clone = os.path.realpath(env.user_dir("DATA", "stores", store.name))
    if store.root != clone or not store.exists:
        return f"Its folder stays at {store.path}."
    with locked(store.path):
        if _has_unpushed_work(store):
            return f"It has work that was never pushed, so its folder stays at {store.path}."
        _remove_clone(clone)
    if os.path.exists(clone):  # on Windows, the lock was in the way
        shutil.rmtree(clone)
    return "Its clone was deleted; the remote has all of it."


def _clone(source: str, name: str, env: Environment, notify: Notify) -> str:
    """Clone a store, or an empty repository to make one of, and return the store's path."""
    folder = env.user_dir("DATA", "stores", name)
    if os.path.exists(folder):  # kept by `store remove`, for its unpushed work
        kept = store_at(folder, env)
        if kept and Git(folder, env).config.get("remote.origin.url") == source:
            return kept.path
        raise KbError(f"{folder} holds an earlier store.", "Move it away, or choose another name.")
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    try:
        Git(os.path.dirname(folder), env).transfer("clone", "--quiet", "--", source, folder)
    except GitFailed as error:
        raise KbError(
            f"Could not clone {redact(source)}: {error.reason}", "Check the URL and your access."
        ) from None
    try:
        git = Git(folder, env)
        branches = git.branches("refs/remotes/origin")
        if branches and not git.commit_id("HEAD"):  # the remote's HEAD names a branch that it lacks
            git.change("switch", "--quiet", "main" if "main" in branches else branches[0])
        found = store_at(folder, env)
        if not found and not all(map(is_boilerplate, os.listdir(folder))):
            raise KbError(
                f"{redact(source)} holds no kb store.", "Give a store, or an empty repository."
            )
        return init_store(found.path if found else folder, env, notify)[0].path
    except BaseException:
        _remove_clone(folder)
        raise


def _remove_clone(folder: str) -> None:
    """Delete a clone. On Windows, git's read-only objects must first be made writable."""
    if sys.platform == "win32":
        for above, _, names in os.walk(os.path.join(folder, ".git", "objects")):
            for name in names:
                os.chmod(os.path.join(above, name), stat.S_IWRITE)
    shutil.rmtree(folder, ignore_errors=True)


def _has_unpushed_work(store: Store) -> bool:
    git = Git.of(store)
    queued = any(
        list_folder(os.path.join(store.state_dir, name))
        for name in ("events", "mistakes", "worktrees")
    )
    unpushed = git.read("rev-list", "--max-count=1", "--all", "--not", "--remotes")
    changed = git.read("status", "--porcelain", "--ignored", "--", ".", f":!*{WINDOWS_LOCK}")
    return bool(queued or unpushed or changed)
