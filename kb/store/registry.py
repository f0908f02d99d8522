"""The stores that a user has added, and which of them is the default."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kb.errors import KbError, UsageError
from kb.model.redact import redact
from kb.store.config import config_path, load_config, save_config
from kb.store.creation import init_store, is_boilerplate
from kb.store.files import list_folder
from kb.store.git import Git, GitFailed
from kb.store.locks import locked
from kb.store.places import Store, store_at, user_dir
from kb.store.writer import Notify

_RESERVED = ("personal", "private", "starter")


@contextmanager
def changing_config() -> Iterator[dict[str, Any]]:
    folder = os.path.dirname(config_path())
    os.makedirs(folder, exist_ok=True)
    with locked(folder):
        config = load_config()
        config["stores"] = dict(config["stores"])
        yield config
        save_config(config)


def add_store(name: str, source: str, cwd: str, group: str, notify: Notify) -> None:
    """Clone a URL, or a path to a repository, into the user's data folder."""
    if not re.fullmatch(r"\w[\w.-]{0,60}", name) or name in _RESERVED:
        hint = f"Use letters, digits and dashes, but not {', '.join(_RESERVED)}."
        raise UsageError(f"{name!r} cannot name a store.", hint)
    local = os.path.join(cwd, os.path.expanduser(source))
    with changing_config() as config:
        if name in config["stores"]:
            raise KbError(f"There is already a store {name}.", "Choose another name, or remove it.")
        # A checked-out store refuses pushes, so it is used where it is.
        store = store_at(local) if os.path.isdir(local) else None
        source = os.path.abspath(local) if os.path.exists(local) else source
        path = store.path if store else _clone(source, _clone_folder(name), notify)
        config["stores"][name] = {"path": path} | ({"group": group} if group else {})


def remove_store(store: Store) -> str:
    """Forget a store and say what became of its folder. Only a fully pushed clone is deleted."""
    with changing_config() as config:
        del config["stores"][store.name]
        config["default"] = "" if config["default"] == store.name else config["default"]
    clone = os.path.realpath(_clone_folder(store.name))
    if store.root != clone or not store.exists:
        return f"Its folder stays at {store.path}."
    with locked(store.path):
        if _has_unpushed_work(store):
            return f"It has work that was never pushed, so its folder stays at {store.path}."
        shutil.rmtree(clone)
    return "Its clone was deleted; the remote has all of it."


def _clone_folder(name: str) -> str:
    return os.path.join(user_dir("DATA"), "stores", name)


def _clone(source: str, folder: str, notify: Notify) -> str:
    if os.path.exists(folder):  # kept by `store remove`, for its unpushed work
        kept = store_at(folder)
        if kept and Git(folder).config.get("remote.origin.url") == source:
            return kept.path
        raise KbError(f"{folder} holds an earlier store.", "Move it away, or choose another name.")
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    try:
        Git(os.path.dirname(folder)).transfer("clone", "--quiet", "--", source, folder)
    except GitFailed as error:
        raise KbError(
            f"Could not clone {redact(source)}: {error.reason}", "Check the URL and your access."
        ) from None
    try:
        git = Git(folder)
        branches = git.branches("refs/remotes/origin")
        if branches and not git.commit_id("HEAD"):  # the remote's HEAD names a branch that it lacks
            git.change("switch", "--quiet", "main" if "main" in branches else branches[0])
        found = store_at(folder)
        if not found and not all(map(is_boilerplate, os.listdir(folder))):
            raise KbError(
                f"{redact(source)} holds no kb store.", "Give a store, or an empty repository."
            )
        return init_store(found.path if found else folder, notify)[0].path
    except BaseException:
        shutil.rmtree(folder)
        raise


def _has_unpushed_work(store: Store) -> bool:
    git = Git(store.root or store.path)
    queued = any(
        list_folder(os.path.join(store.state_dir, name))
        for name in ("events", "mistakes", "worktrees")
    )
    unpushed = git.read("rev-list", "--max-count=1", "--all", "--not", "--remotes")
    return bool(queued or unpushed or git.read("status", "--porcelain", "--ignored"))
