"""Whether the files that an entry names are still in a project, told without running git."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from kb.core import globs
from kb.core.files import read_or_empty
from kb.core.project import Project, repository_root
from kb.core.text import text_of
from kb.model.entry import Entry
from kb.model.prevention import Prevention
from kb.store.places import Store, items_in

_MOST_NAMES = 20_000  # that a hook has time to look at
# Large, and not the project's own. A pattern that names one is still looked for inside it.
_FOREIGN_FOLDERS = frozenset((".git", "node_modules", ".venv", "venv", ".tox", "__pycache__"))

_MOST_BYTES = 5_000_000


# The files that a scope names


def missing_files(patterns: Iterable[str], root: str, most_names: int = _MOST_NAMES) -> list[str]:
    """The patterns that cover nothing under `root`. In doubt, a pattern is not missing.

    A plain path from the root costs one system call. The others share one walk, which ends as soon
    as each has a match, and gives up after `most_names` files and folders.
    """
    sought = [
        pattern
        for pattern in dict.fromkeys(patterns)
        if all(
            _is_in_project(each, root) and not _matches_from(root, globs.segments(each))
            for each in (pattern, *globs.alternatives(pattern))
        )
    ]
    if not sought or not os.path.isdir(root):
        return []
    by_key: dict[str, set[str]] = {}
    for pattern in sought:
        by_key.setdefault(globs.pattern_key(pattern), set()).add(pattern)
    simple = (each for pattern in sought for each in globs.alternatives(pattern))
    named = {part for each in simple for part in globs.segments(each)}
    unmatched = set(sought)
    for count, path in enumerate(_walk(root, _FOREIGN_FOLDERS - named)):
        for key in by_key.keys() & globs.path_keys(path):
            unmatched -= {each for each in by_key[key] & unmatched if globs.covers(each, path)}
        if not unmatched or count >= most_names:
            return []
    return [pattern for pattern in sought if pattern in unmatched]


def is_machine_path(root: str, pattern: str) -> bool:
    """Whether a pattern names a project's or a person's files by their place on one machine.

    `/home/ann/shop/src` does. `/src`, which is pinned to the `root`, and `/etc/hosts` do not.
    """
    if re.match(r"[A-Za-z]:[/\\]", pattern):
        return os.name != "nt" or bool(repository_root(pattern))
    if not pattern.startswith("/") or "\0" in pattern or not (parts := globs.segments(pattern)):
        return False
    if pattern.startswith(f"{root}/") and root.count("/") > 1:
        return True
    if os.path.lexists(os.path.join(root, parts[0])):
        return False
    is_in_a_home = parts[0] in ("home", "Users") and len(parts) > 2
    return is_in_a_home or repository_root(pattern) not in (None, "/")


def _is_in_project(pattern: str, root: str) -> bool:
    """Whether a pattern is about the project's own files. `/src/app.py` is, `/etc/hosts` is not."""
    parts = globs.segments(pattern)
    if not parts or ".." in parts or "\0" in pattern:
        return False
    if parts[0].startswith(("~", "$")) or parts[0].endswith(":"):
        return False
    is_machines = pattern.startswith("/") and os.path.isdir(f"/{parts[0]}")
    return not is_machines or os.path.isdir(os.path.join(root, parts[0]))


def _matches_from(root: str, parts: list[str]) -> bool:
    """Whether a path, or a glob within one folder, matches from the root. That needs no walk."""
    *folders, name = parts
    folder = os.path.join(root, *folders)
    if os.path.lexists(os.path.join(folder, name)):
        return True
    return globs.is_glob(name) and any(
        globs.glob_matches(name, item.name) for item in items_in(folder)
    )


def _walk(root: str, skipped: frozenset[str]) -> Iterator[str]:
    """Every file and folder, the shallowest first. Links are not followed."""
    folders = [""]
    for folder in folders:
        for item in items_in(os.path.join(root, folder)):
            yield folder + item.name
            if item.name not in skipped and item.is_dir(follow_symlinks=False):
                folders.append(f"{folder}{item.name}/")


# The tests and lint rules that prevent a mistake


class Preventions:
    """Tells whether the tests, lint rules and files in entries' `prevented_by` are still there.

    It serves the entries of one store, as seen from one project, and reads each file once.
    """

    def __init__(self, store: Store, project: Project) -> None:
        self._project = None if store.lives_with_code else project
        self.root = store.root if store.lives_with_code else repository_root(store.env.cwd)
        self._texts: dict[str, str] = {}

    def can_judge(self, project: str) -> bool:
        """Whether this is a checkout of that project. No other can show what the project has."""
        return bool(self.root) and (self._project is None or self._project.is_called(project))

    def hold(self, references: Sequence[str], project: str) -> bool:
        """Whether an entry of this project names some preventions, and all are seen to be there."""
        return (
            bool(references) and self.can_judge(project) and not any(map(self._lapse, references))
        )

    def lapses(self, entry: Entry) -> dict[str, str]:
        """Each of the entry's preventions that is seen to have gone, with the reason."""
        if not (entry.prevented_by and entry.can_recur and self.can_judge(entry.project)):
            return {}
        return {each: lapse for each in entry.prevented_by if (lapse := self._lapse(each))}

    def _lapse(self, reference: str) -> str:
        """Why a prevention no longer holds, such as "there is no tests/a.py", or "" if it does."""
        prevention = Prevention.of(reference)
        path = os.path.join(self.root or "", prevention.path)
        if not os.path.exists(path):
            return f"there is no {prevention.path}"
        return prevention.lapse_in(self._text(path)) if prevention.names else ""

    def _text(self, path: str) -> str:
        """A file's text, or "" if a link leads out of the project, as a cloned one could."""
        if path not in self._texts:
            inside = os.path.join(os.path.realpath(self.root or ""), "")
            is_own = os.path.realpath(path).startswith(inside) and os.path.isfile(path)
            self._texts[path] = text_of(read_or_empty(path, _MOST_BYTES)) if is_own else ""
        return self._texts[path]
