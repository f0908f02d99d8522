"""A store, and where its files, its cache and its local state are.

Every hook loads this, so it imports little.
"""

from __future__ import annotations

import os
import posixpath
import zlib
from contextlib import suppress
from functools import cached_property

from kb.core.environment import Environment
from kb.core.files import read_or_empty, write_atomic
from kb.core.project import (
    PROJECT_FOLDER,
    SETTINGS_FILE,
    ancestors,
    is_store,
    main_worktree,
    other_worktrees,
    repository_root,
)

CLOCK_TICK = 0.012  # seconds between two ticks of the clock that dates files
SPARES_FILE = "spares.json"  # in a queue's folder; see write/recovery.py
OWNER_FILE = "owner"  # in a cache's folder: the path of the folder that the cache is about


class Store:
    """A folder of mistakes: a project, standalone, personal, private, starter or sibling one."""

    only: list[str] | None = None  # the names of the entry files to read, if not all

    def __init__(self, name: str, path: str, kind: str, env: Environment, group: str = "") -> None:
        self.name = name
        self.path = os.path.realpath(path)
        self.kind = kind  # for showing; code asks the properties below
        self.env = env
        self.group = group  # captures for this group are routed here
        # It is a folder of a code repository, so kb shares its branches and never pushes it.
        self.lives_with_code = kind == "project"
        # kb makes it on the first write, as a repository of its own in the user's data folder.
        self.is_made_on_demand = kind in ("personal", "private")
        # Others may come to read it, so it takes no private entry.
        self.is_shared = kind != "private"
        # It ships with kb. Nobody here chose its entries, and a change goes to a copy.
        self.is_built_in = kind == "starter"
        # It belongs to another worktree, and shows only the entries that this one lacks.
        self.is_borrowed = kind == "sibling"
        self.is_writable = not (self.is_built_in or self.is_borrowed)

    def __repr__(self) -> str:
        return f"Store({self.name!r}, {self.path!r}, {self.kind!r})"

    def file(self, *parts: str) -> str:
        return os.path.join(self.path, *parts)

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.file(SETTINGS_FILE))

    @property
    def root(self) -> str | None:
        """The top of the git work tree that holds the store, or None if it is in none."""
        return self.path if self.is_made_on_demand else repository_root(self.path)

    def in_repository(self, path: str) -> str:
        """A path of the store as git names it: "mistakes" may become ".kb/mistakes"."""
        return posixpath.normpath(f"{self._folder_in_repository}/{path}")

    @cached_property
    def _folder_in_repository(self) -> str:
        return os.path.relpath(self.path, self.root or self.path).replace(os.sep, "/")

    @property
    def cache_dir(self) -> str:
        return self.env.user_dir("CACHE", "stores", folder_key(self.path))

    @cached_property
    def main_path(self) -> str:
        """The store's folder in the main checkout, which differs in a linked worktree."""
        root = None if self.is_built_in else self.root
        return main_worktree(root) + self.path[len(root) :] if root else self.path

    @property
    def state_dir(self) -> str:
        """The folder for what this machine alone knows about the store.

        A repository's worktrees share it, so that it outlives any one of them.
        """
        return self.env.user_dir("STATE", "stores", folder_key(self.main_path))

    @property
    def usage_dir(self) -> str:
        """The folder for usage that waits to be committed in its daily batch."""
        return os.path.join(self.state_dir, "usage")

    @cached_property
    def queue_dir(self) -> str:
        """The folder for changes that wait for a commit.

        Each worktree has its own, as it has its own branch.
        """
        if self.main_path == self.path:
            return self.state_dir
        return os.path.join(self.state_dir, "worktrees", folder_key(self.path))

    def shows_copy(self, name: str) -> bool:
        """Whether readers should see the kept copy of an entry's file, such as `fly-port.md`.

        They should if the copy is of a new entry, or if this branch has the entry that it changes.
        """
        original = os.path.join(self.queue_dir, "originals", name)
        is_new = not (os.path.exists(original) and os.path.getsize(original))
        return is_new or os.path.lexists(self.file("mistakes", name))

    @property
    def orphaned_queues(self) -> list[str]:
        """The `queue_dir` of each worktree that is gone, for this one to take over.

        The main checkout has first claim, so a linked worktree gets none while that exists.
        """
        is_linked = self.path != self.main_path
        if is_linked and os.path.isdir(self.main_path):
            return []
        linked = os.path.join(self.state_dir, "worktrees")
        keys = [item.name for item in items_in(linked) if item.is_dir()]
        if keys and (root := self.root):
            twins = (tree + self.path[len(root) :] for tree in (root, *other_worktrees(root)))
            living = {folder_key(os.path.realpath(twin)) for twin in twins if os.path.isdir(twin)}
            keys = [key for key in keys if key not in living]
        return ([self.state_dir] if is_linked else []) + [os.path.join(linked, k) for k in keys]

    @property
    def may_need_rescue(self) -> bool:
        """Whether uncommitted work may have been wiped here, or left by a removed worktree."""
        signs = [os.path.join(self.queue_dir, SPARES_FILE)]
        if self.path == self.main_path:  # a linked worktree takes work over only when it writes
            signs += [f"{q}/{n}" for q in self.orphaned_queues for n in (SPARES_FILE, "mistakes")]
        return any(map(os.path.exists, signs))


def stamp(path: str) -> int:
    """A number that changes whenever the file does; 0 if there is no file."""
    try:
        status = os.lstat(path)
    except OSError:
        return 0
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))


def is_entry_name(name: str) -> bool:
    """Whether kb reads a file of this name under mistakes/ as an entry."""
    return name.endswith(".md") and not name.startswith(".") and name.lower() != "readme.md"


def entry_id_of(path: str) -> str:
    """The entry that a file of a store belongs to, or "" if it is no entry's.

    `mistakes/fly-port.md` and `events/fly-port/0a1b.json` both give `fly-port`.
    """
    folder, _, rest = path.partition("/")
    name, is_folder, _ = rest.partition("/")
    if is_folder:
        return name if folder in ("events", "history") else ""
    return name.removesuffix(".md") if folder == "mistakes" and name.endswith(".md") else ""


def folder_key(path: str) -> str:
    """A file name that stands for a path: its last part, then a checksum of the whole."""
    data = os.fsencode(path)
    label = os.path.basename(path.removesuffix(os.sep + PROJECT_FOLDER))
    label = "".join(c for c in label[:30] if c.isascii() and (c.isalnum() or c in "-_"))
    return f"{label}-{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def items_in(folder: str) -> list[os.DirEntry[str]]:
    """The files and folders in a folder, sorted by name, or [] if it cannot be read."""
    with suppress(OSError), os.scandir(folder) as items:
        return sorted(items, key=lambda item: item.name)
    return []


def read_note(path: str) -> str:
    """The text of a small file that kb keeps for itself, or "" if it cannot be read."""
    return read_or_empty(path).decode(errors="replace").strip()


def make_cache_folder(folder: str, owner: str) -> None:
    """Make a folder for a cache that is of use for as long as the folder `owner` exists."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    write_atomic(os.path.join(folder, OWNER_FILE), os.fsencode(owner))


def store_at(folder: str, env: Environment) -> Store | None:
    """The store that a folder is, or holds as `.kb/`."""
    inner = os.path.join(folder, PROJECT_FOLDER)
    # A cloned repository could link `.kb` to any folder on this machine.
    path = inner if is_store(inner) and not os.path.islink(inner) else folder
    if not is_store(path):
        return None
    path = os.path.realpath(path)
    root = repository_root(path)
    if root and root != path:
        return Store(os.path.basename(main_worktree(root)), path, "project", env)
    name = os.path.basename(path.removesuffix(os.sep + PROJECT_FOLDER))
    return Store(name, path, "standalone", env)


def store_holding(path: str, env: Environment) -> Store | None:
    """The nearest store at or above a path."""
    return next((store for folder in ancestors(path) if (store := store_at(folder, env))), None)
