"""Where stores, caches and local state are. Every hook runs this, so it imports almost nothing."""

from __future__ import annotations

import os
import zlib

SETTINGS_FILE = "kb.yaml"
PROJECT_FOLDER = ".kb"
_XDG_DEFAULTS = {
    "CACHE": ".cache",
    "CONFIG": ".config",
    "DATA": ".local/share",
    "STATE": ".local/state",
}


class Store:
    """A folder of mistakes. `kind` is project, standalone, personal, private or starter."""

    __slots__ = ("group", "kind", "name", "path")

    def __init__(self, name: str, path: str, kind: str, group: str = "") -> None:
        self.name = name
        self.path = os.path.realpath(path)
        self.kind = kind
        self.group = group  # captures for this group are routed here

    def __repr__(self) -> str:
        return f"Store({self.name!r}, {self.path!r}, {self.kind!r})"

    def file(self, *parts: str) -> str:
        return os.path.join(self.path, *parts)

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.file(SETTINGS_FILE))

    @property
    def root(self) -> str | None:
        """The top of the git work tree that holds the store."""
        is_own_repository = self.kind in ("personal", "private")
        return self.path if is_own_repository else repository_root(self.path)

    @property
    def cache_dir(self) -> str:
        return os.path.join(user_dir("CACHE"), "stores", folder_key(self.path))

    @property
    def main_path(self) -> str:
        """The store's folder in the main checkout, which differs in a linked worktree."""
        root = self.root if self.kind != "starter" else None
        return main_worktree(root) + self.path[len(root) :] if root else self.path

    @property
    def state_dir(self) -> str:
        """Local state. A repository's worktrees share it, so that it outlives any one of them."""
        return os.path.join(user_dir("STATE"), "stores", folder_key(self.main_path))

    @property
    def queue_dir(self) -> str:
        """Changes that wait for a commit. Each worktree has its own, as it has its own branch."""
        if self.main_path == self.path:
            return self.state_dir
        return os.path.join(self.state_dir, "worktrees", folder_key(self.path))


def user_dir(kind: str) -> str:
    """kb's folder under XDG_<kind>_HOME, where `kind` is CACHE, CONFIG, DATA or STATE."""
    base = os.environ.get(f"XDG_{kind}_HOME", "")
    if not os.path.isabs(base):
        base = os.path.join(os.path.expanduser("~"), _XDG_DEFAULTS[kind])
    return os.path.join(base, "kb")


def folder_key(path: str) -> str:
    """A file name that stands for a path."""
    data = os.fsencode(path)
    label = os.path.basename(path.removesuffix(os.sep + PROJECT_FOLDER))
    label = "".join(c for c in label[:30] if c.isascii() and (c.isalnum() or c in "-_"))
    return f"{label}-{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def ancestors(path: str) -> list[str]:
    """A folder and those above it, nearest first."""
    found = [os.path.realpath(path)]
    while (parent := os.path.dirname(found[-1])) != found[-1]:
        found.append(parent)
    return found


def repository_root(path: str) -> str | None:
    for folder in ancestors(path):
        if is_repository(folder):
            return folder
    return None


def is_repository(folder: str) -> bool:
    """Sandboxes and archives leave empty `.git` folders behind, which git passes over too."""
    dot_git = os.path.join(folder, ".git")
    return os.path.isfile(dot_git) or os.path.lexists(os.path.join(dot_git, "HEAD"))


def git_folder(root: str) -> str:
    """A work tree's own git folder, to which the `.git` file of a linked worktree points."""
    dot_git = os.path.join(root, ".git")
    try:
        with open(dot_git, "rb") as file:
            pointer = os.fsdecode(file.read(4096)).removeprefix("gitdir:").strip()
    except OSError:
        return dot_git
    return os.path.realpath(os.path.join(root, pointer))


def main_worktree(root: str) -> str:
    """The checkout that a linked worktree belongs to, or `root` itself."""
    own = git_folder(root)
    worktrees = os.path.dirname(own)
    if os.path.basename(own) == ".git" or os.path.basename(worktrees) != "worktrees":
        return root
    return os.path.dirname(worktrees).removesuffix(os.sep + ".git")


def project_name(cwd: str) -> str:
    """The code repository that `cwd` is in. A standalone store is no project."""
    if name := os.environ.get("KB_PROJECT"):
        return name
    root = repository_root(cwd)
    if not root or is_store(root):
        return ""
    return os.path.basename(main_worktree(root)).removesuffix(".git")


def is_store(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, SETTINGS_FILE)) and (
        os.path.basename(folder) == PROJECT_FOLDER
        or any(os.path.lexists(os.path.join(folder, name)) for name in ("mistakes", ".git"))
    )


def store_at(folder: str) -> Store | None:
    """The store that a folder is, or holds as `.kb/`."""
    inner = os.path.join(folder, PROJECT_FOLDER)
    # A cloned repository could link `.kb` to any folder on this machine.
    path = inner if is_store(inner) and not os.path.islink(inner) else folder
    if not is_store(path):
        return None
    path = os.path.realpath(path)
    root = repository_root(path)
    if root and root != path:
        return Store(os.path.basename(main_worktree(root)), path, "project")
    return Store(os.path.basename(path.removesuffix(os.sep + PROJECT_FOLDER)), path, "standalone")
