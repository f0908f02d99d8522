"""The entries that a repository's other worktrees have, and this one has not yet merged.

Every hook in such a repository asks, so the answer is kept until one of the folders changes.
"""

from __future__ import annotations

import json
import os
import time
import zlib

from kb.environment import Environment
from kb.project import git_folder, is_store, main_worktree
from kb.resources import template_path
from kb.store.places import CLOCK_TICK, Store, folder_key, is_entry_name, stamp

_LONGEST_NAME = 60  # what an agent is shown of a store's name


class Sibling(Store):
    """Another worktree's store, as far as `only` goes. Its name has its branch: `shop@fix-cart`."""

    def __init__(self, path: str, seen_from: Store) -> None:
        super().__init__("", path, "sibling", seen_from.env)
        self.main_path = seen_from.main_path  # the same, and costly to find again
        self._seen_from = seen_from

    @property
    def cache_dir(self) -> str:
        return os.path.join(self._seen_from.cache_dir, folder_key(self.path))


class Siblings:
    """`inside` is the store's path within each work tree. `root` need not have one yet."""

    def __init__(self, root: str, inside: str, env: Environment) -> None:
        self._root = root
        self._inside = inside
        self._env = env
        self._here = Store("", os.path.join(root, inside), "project", env)
        self._project = os.path.basename(main_worktree(root))
        self._stores: dict[str, Sibling] = {}  # a store is known by its identity

    def among(self, trees: dict[str, str]) -> list[Store]:
        """Given each other work tree's git folder, the stores that have something to add."""
        found: list[Store] = []
        for tree, names in self._unmerged(trees).items():
            if tree not in self._stores:
                self._stores[tree] = Sibling(os.path.join(tree, self._inside), self._here)
            store = self._stores[tree]
            store.only = names
            store.name = self._name(tree, trees[tree], [other.name for other in found])
            found.append(store)
        return found

    def _name(self, tree: str, folder: str, taken: list[str]) -> str:
        name = f"{self._project}@{_branch(folder) or os.path.basename(tree)}".replace(":", "-")
        name = name.encode(errors="replace").decode()
        if len(name) > _LONGEST_NAME or name in taken:
            return f"{name[: _LONGEST_NAME - 7]}~{zlib.crc32(os.fsencode(tree)) >> 8:06x}"
        return name

    def _unmerged(self, trees: dict[str, str]) -> dict[str, list[str]]:
        """For each work tree, the names of the files that neither this nor an earlier one has."""
        folders = [f"{tree}/{self._inside}" for tree in (self._root, *trees)]
        stamps = [[folder, stamp(folder), stamp(f"{folder}/mistakes")] for folder in folders]
        if not any(mark for *_, mark in stamps[1:]):
            return {}
        cache = os.path.join(self._here.cache_dir, "siblings.json")
        try:
            with open(cache, "rb") as file:
                saved = json.load(file)
            if saved["stamps"] == stamps:
                return {tree: saved["names"][tree] for tree in trees if tree in saved["names"]}
        except (OSError, ValueError, LookupError, TypeError):
            pass
        time.sleep(CLOCK_TICK)  # a second change within one tick would leave the same stamp
        names = self._compare(trees)
        self._save(cache, json.dumps({"stamps": stamps, "names": names}))
        return names

    def _compare(self, trees: dict[str, str]) -> dict[str, list[str]]:
        # A copy of a starter entry is a change to one that every worktree has.
        known = _entry_names(self._mistakes(self._root))
        known |= _entry_names(template_path("starter", "mistakes"))
        unmerged = {}
        for tree, folder in trees.items():
            path = os.path.join(tree, self._inside)
            # A copied repository still lists the original's worktrees, and a link leads anywhere.
            is_ours = git_folder(tree) == folder and os.path.realpath(path) == path
            if is_ours and is_store(path) and (new := _entry_names(self._mistakes(tree)) - known):
                unmerged[tree] = sorted(new)
                known |= new
        return unmerged

    def _mistakes(self, tree: str) -> str:
        return os.path.join(tree, self._inside, "mistakes")

    def _save(self, cache: str, text: str) -> None:
        from kb.error_log import swallowing  # a cache miss
        from kb.files import write_atomic

        with swallowing(self._env, "remember the other worktrees", OSError):
            os.makedirs(os.path.dirname(cache), mode=0o700, exist_ok=True)
            write_atomic(cache, text)


def _entry_names(folder: str) -> set[str]:
    try:
        return set() if os.path.islink(folder) else set(filter(is_entry_name, os.listdir(folder)))
    except OSError:  # it has no store, or a sandbox hides it
        return set()


def _branch(folder: str) -> str:
    """From a work tree's git folder. HEAD is detached during a rebase, which notes the branch."""
    for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
        try:
            with open(os.path.join(folder, name), "rb") as file:
                branch = file.read(1024).decode(errors="replace").partition("refs/heads/")[2]
        except OSError:
            continue
        if branch and not branch.startswith(".invalid"):  # which a reftable leaves in HEAD
            return branch.strip()
    return ""
