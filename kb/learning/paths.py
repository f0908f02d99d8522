"""The project's files, for a model that has to write globs without looking around."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kb.core.environment import Environment
from kb.core.project import is_store, project_root, repository_root
from kb.store.git.repository import Git

_MANIFESTS = ("package.json", "composer.json", "pyproject.toml", "Makefile", "justfile")
_KEY = r'(?m)(?:^|[{,])\s*"?([a-z@][\w@/:.-]*?)"?\s*[:=](?:\s|"|$)'


def project_paths(env: Environment, *, only_tracked: bool = False) -> list[str]:
    """What git tracks or would track, without kb's own files; none outside a code repository."""
    root = repository_root(env.cwd)
    if not root or is_store(root):
        return []
    untracked = () if only_tracked else ("--others", "--exclude-standard")
    names = Git(root, env).names("ls-files", "--cached", *untracked)
    return sorted({name for name in names if not name.startswith(".kb/")})


def names_in_manifests(env: Environment, paths: Iterable[str]) -> set[str]:
    """The keys, never the values, in such files as package.json: its scripts and its packages."""
    names: set[str] = set()
    for path in (path for path in paths if posixpath.basename(path) in _MANIFESTS):
        with suppress(OSError):
            text = Path(project_root(env.cwd), path).read_text("utf-8", errors="replace")
            names.update(re.findall(_KEY, text))
    return names


def files_with(text: str, env: Environment) -> list[str]:
    """The project's text files that hold this very text, without kb's own."""
    git = Git(repository_root(env.cwd) or env.cwd, env)
    options = ("--files-with-matches", "--fixed-strings", "--untracked", "-I")
    return (git.ask("grep", *options, "-e", text, "--", ":!.kb") or "").splitlines()


def listing(paths: list[str], about: str, room: int) -> str:
    """A line for each folder. If not all names fit, those that a text hints at are kept."""
    text = about.casefold()

    def is_hinted_at(path: str) -> bool:
        stem = posixpath.basename(path).casefold().lstrip(".").partition(".")[0]
        return len(stem) > 2 and (stem in text or stem.replace("_", " ").replace("-", " ") in text)

    hinted = list(filter(is_hinted_at, paths))
    attempts = [(paths, 99), (hinted, 99), *((hinted, depth) for depth in (4, 3, 2, 1))]
    listings = (_by_folder(paths, named, depth) for named, depth in attempts)
    found = next((each for each in listings if len(each) <= room), _by_folder(paths, [], 1)[:room])
    note = f"(+N) counts files that are not named.\n\n{found}" if paths else "Leave `files` empty."
    return f"## The project's files\n\n{note}"


def _by_folder(paths: list[str], named: Iterable[str], depth: int) -> str:
    def folder_of(path: str) -> str:
        return "/".join(path.split("/")[:-1][:depth])

    counts = Counter(map(folder_of, paths))
    names: dict[str, list[str]] = {folder: [] for folder in sorted(counts)}
    for path in named:
        names[folder_of(path)].append(path.removeprefix(f"{folder_of(path)}/"))
    lines = []
    for folder, shown in names.items():
        more = counts[folder] - len(shown)
        lines.append(" ".join([f"{folder or '.'}/:", *shown, *([f"(+{more})"] if more else [])]))
    return "\n".join(lines)
