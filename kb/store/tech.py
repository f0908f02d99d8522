"""Whether a project uses a technology, told from its files without git, as a hook must."""

from __future__ import annotations

import json
import os
import re
from collections import deque
from fnmatch import filter as matching

from kb.core.environment import Environment
from kb.core.project import ancestors, repository_root
from kb.core.shell import commands_run_by
from kb.store.tech_signs import MANIFESTS, NOT_THE_PROJECTS_OWN, SIGNS

_MAX_DEPTH = 3  # apps/api/prisma, or infra/envs/prod
_MAX_FOLDERS = 300
_MAX_MANIFEST = 200_000
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "peerDependencies")


class TechInUse:
    """The technologies of the project around a folder. Nothing is read until it is needed."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._folders: list[set[str]] | None = None

    def includes(self, tech: str, command: str = "", output: str = "") -> bool:
        """Whether the project's files show a technology, or else a command or its output does."""
        signs = SIGNS.get(tech, {})
        if "rivals" in signs and self._has_chosen(signs["rivals"], over=signs.get("lock", "")):
            return False
        programs = {each.program for each in commands_run_by(command)}
        if _holds(programs, signs.get("programs", "")):
            return True
        if "output" in signs and re.search(signs["output"], output):
            return True
        return any(_holds(marks, signs.get("marks", "")) for marks in self._marks())

    def _has_chosen(self, rivals: str, over: str) -> bool:
        """The nearest folder with a lock file decides: a monorepo may use several managers."""
        for marks in self._marks():
            if _holds(marks, rivals):
                return True
            if _holds(marks, over):
                return False
        return False

    def _marks(self) -> list[set[str]]:
        if self._folders is None:
            self._folders = _survey(self._env)
        return self._folders


def _holds(names: set[str], globs: str) -> bool:
    return any(matching(names, glob) for glob in globs.split())


def _survey(env: Environment) -> list[set[str]]:
    """Each folder's marks: from the working folder up to the root, then down, level by level."""
    above = ancestors(env.cwd)
    root = repository_root(env.cwd)
    if root is None or root == os.path.realpath(env.home):
        # The folders below may be any number of unrelated projects.
        return [_marks_of(_listing(above[0]))]
    upward = above[: above.index(root)]
    found = [_marks_of(_listing(folder)) for folder in upward]
    waiting = deque([(root, 0)])
    while waiting and len(found) < _MAX_FOLDERS:
        folder, depth = waiting.popleft()
        listing = _listing(folder)
        found.append(_marks_of(listing))
        if depth < _MAX_DEPTH:
            waiting += [(item.path, depth + 1) for item in listing if _is_own_folder(item)]
    return found


def _listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as items:
            return sorted(items, key=lambda item: item.name)
    except OSError:
        return []


def _is_own_folder(item: os.DirEntry[str]) -> bool:
    is_foreign = item.name.startswith(".") or item.name in NOT_THE_PROJECTS_OWN
    return not is_foreign and item.is_dir(follow_symlinks=False)


def _marks_of(listing: list[os.DirEntry[str]]) -> set[str]:
    """The names in a folder, and what its manifests depend on."""
    paths = {item.name: item.path for item in listing}
    marks = set(paths)
    packages = _packages(_read(paths["package.json"])) if "package.json" in paths else []
    manifests = [_read(paths[name]) for glob in MANIFESTS for name in matching(paths, glob)]
    marks.update(f"npm:{name}" for name in packages)
    marks.update(f"dep:{word}" for text in (*packages, *manifests) for word in _words(text))
    return marks


def _read(path: str) -> str:
    if not os.path.isfile(path):  # opening a pipe would hang the hook
        return ""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MAX_MANIFEST)
    except OSError:
        return ""


def _packages(package_json: str) -> list[str]:
    """The dependencies, and the package manager if it is named."""
    try:
        manifest = json.loads(package_json)
        names = [name for key in _DEPENDENCY_KEYS for name in manifest.get(key) or ()]
        return [*map(str, names), manifest.get("packageManager", "").partition("@")[0]]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return []


def _words(manifest: str) -> list[str]:
    """Without comments, descriptions and Go's indirect dependencies, which prove nothing."""
    idle = r"(?m)^.*// indirect$|^(?:description|keywords)\b.*|(?:^|\s)(?:#|//).*"
    return re.findall(r"[a-z0-9]+", re.sub(idle, "", manifest).lower())
