"""The entries that this user's kb wrote in a repository's other worktrees, and this one lacks.

A worktree may hold a stranger's pull request. So each write notes a checksum of the entry's files
in local state, and an entry answers elsewhere only while its files still have that checksum.
"""

from __future__ import annotations

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from kb.core.environment import Environment
from kb.core.errors import InvalidData, KbError
from kb.core.files import (
    MAX_ENTRY_FILE_BYTES,
    list_folder,
    read_store_file,
    template_path,
    write_atomic,
    write_files,
)
from kb.core.project import git_folder, is_store, main_worktree
from kb.error_log import swallowing
from kb.store.places import Store, entry_id_of, folder_key, is_entry_name, read_note, stamp

_LONGEST_NAME = 60  # what an agent is shown of a store's name
_CLOCK_SLACK_SECONDS = 7 * 86_400  # by which a commit may seem older than the write that it holds


class Sibling(Store):
    """The store of another worktree, of which only the entries named in `only` are read.

    Its name has its branch, as in `shop@fix-cart`.
    """

    def __init__(self, path: str, seen_from: Store) -> None:
        super().__init__("", path, "sibling", seen_from.env)
        self.main_path = seen_from.main_path  # the same, and costly to find again
        self._seen_from = seen_from

    @property
    def cache_dir(self) -> str:
        return os.path.join(self._seen_from.cache_dir, folder_key(self.path))


class Siblings:
    """Finds the stores of a repository's other worktrees, as seen from the worktree at `root`.

    `inside` is the store's path within each worktree. `root` need not have a store yet.
    """

    def __init__(self, root: str, inside: str, env: Environment) -> None:
        self._root = root
        self._inside = inside
        self._env = env
        self._here = Store("", os.path.join(root, inside), "project", env)
        self._project = os.path.basename(main_worktree(root))
        self._stores: dict[str, Sibling] = {}  # a store is known by its identity

    def among(self, trees: dict[str, str]) -> list[Store]:
        """The stores that have entries to add, given the git folder of each other worktree."""
        found: list[Store] = []
        # A copy of a starter entry is a change to one that every worktree has.
        known = _entry_names(self._here.path) | _entry_names(template_path("starter"))
        for tree, folder in trees.items():
            path = os.path.join(tree, self._inside)
            # A copied repository still lists the original's worktrees, and a link leads anywhere.
            if git_folder(tree) != folder or os.path.realpath(path) != path or not is_store(path):
                continue
            store = self._stores.setdefault(tree, Sibling(path, self._here))
            new = (_entry_names(path) | _entry_names(store.queue_dir)) - known
            own = sorted(name for name in new if _is_own(store, name.removesuffix(".md")))
            if own and (names := self._never_removed(own, store, folder)):
                store.only = names
                store.name = self._name(tree, folder, [other.name for other in found])
                found.append(store)
                known.update(names)
        return found

    def _name(self, tree: str, folder: str, taken: list[str]) -> str:
        """A name such as `shop@fix-cart`. One that is too long or `taken` ends in a checksum."""
        name = f"{self._project}@{_branch(folder) or os.path.basename(tree)}".replace(":", "-")
        name = name.encode(errors="replace").decode()
        if len(name) > _LONGEST_NAME or name in taken:
            return f"{name[: _LONGEST_NAME - 7]}~{zlib.crc32(os.fsencode(tree)) >> 8:06x}"
        return name

    def _never_removed(self, names: list[str], store: Store, folder: str) -> list[str]:
        """Those of a sibling's files that this branch has never had.

        Only git can tell, and a hook cannot afford to ask each time. So the answer is kept until
        the names change or HEAD moves.
        """
        own = git_folder(self._root)
        marks = [stamp(os.path.join(own, name)) for name in ("HEAD", "logs/HEAD", "reftable")]
        question = [names, marks, stamp(self._here.file("mistakes"))]
        cache = os.path.join(store.cache_dir, "never-removed.json")
        with suppress(OSError, ValueError), open(cache, "rb") as file:
            asked, answer = json.load(file)
            if asked == question:
                return list(answer)
        from kb.store.git.removals import once_held  # a cache miss
        from kb.store.git.repository import Git

        is_main = os.path.basename(folder) == ".git"
        their_head = "main-worktree" if is_main else f"worktrees/{os.path.basename(folder)}"
        paths = {f"{self._inside}/mistakes/{name}".replace(os.sep, "/"): name for name in names}
        answer = []
        with swallowing(self._env, "ask what this branch has removed", KbError, OSError):
            had = once_held(Git(self._root, self._env), paths, f"{their_head}/HEAD")
            answer = [name for path, name in paths.items() if path not in had]
            os.makedirs(self._here.cache_dir, mode=0o700, exist_ok=True)
            write_atomic(cache, json.dumps([question, answer]))
        return answer


@contextmanager
def noting_own_writes(store: Store, paths: Iterable[str]) -> Iterator[None]:
    """Surround kb's changes to these paths, to note the new checksums of their entries.

    An entry that kb did not write here gets no note, so editing a stranger's entry does not make it
    trusted.
    """
    ids = {entry_id_of(path) for path in paths if store.lives_with_code} - {""}
    own = [id_ for id_ in ids if _is_own(store, id_)]
    try:
        yield
    finally:
        with swallowing(store.env, "note what was written", OSError, InvalidData):
            sums = {id_: _checksum(store, id_) for id_ in own}
            changed = [id_ for id_ in own if sums[id_] != read_note(_note_of(store, id_))]
            write_files({_note_of(store, id_): sums[id_] for id_ in changed})


def went_with_a_branch(id_: str, stores: list[Store], *, for_good: bool = False) -> bool:
    """Whether kb wrote an entry in a project's store, on a branch that these stores now lack.

    False for one that was removed on purpose, since the log then shows it. With `for_good`, no
    other local branch may have it either.
    """
    tops = (top for store in stores for top in (store.path, store.queue_dir))
    if any(os.path.lexists(os.path.join(top, "mistakes", f"{id_}.md")) for top in tops):
        return False
    for store in stores:
        if store.lives_with_code and os.path.isfile(note := _note_of(store, id_)):
            from kb.store.git.repository import Git, literal  # an entry is seldom missing

            since = f"--max-age={int(os.path.getmtime(note)) - _CLOCK_SLACK_SECONDS}"
            walk = ("-1", since, "--full-history", "HEAD", *["--branches"] * for_good)
            path = literal(store.file("mistakes", f"{id_}.md"))
            with swallowing(store.env, "look for a discarded entry", KbError):
                return not Git.of(store).read("rev-list", "--ignore-missing", *walk, "--", path)
    return False


def _is_own(store: Store, id_: str) -> bool:
    """Whether kb wrote all the files that an entry has in this work tree, if it has any."""
    with suppress(OSError, InvalidData):
        return _checksum(store, id_) in ("", read_note(_note_of(store, id_)))
    return False


def _checksum(store: Store, id_: str) -> str:
    """A checksum of an entry's file and its events, which can add rules too. "" for no files."""
    paths = [f"mistakes/{id_}.md"] * os.path.lexists(store.file("mistakes", f"{id_}.md"))
    for folder in ("events", "history"):
        paths += [f"{folder}/{id_}/{name}" for name in list_folder(store.file(folder, id_))]
    files = [(path, read_store_file(store.file(path), MAX_ENTRY_FILE_BYTES)) for path in paths]
    return hashlib.sha256(repr(files).encode()).hexdigest() if files else ""


def _note_of(store: Store, id_: str) -> str:
    """The file in local state that holds an entry's checksum as kb last wrote it."""
    return os.path.join(store.state_dir, "written", id_)


def _entry_names(top: str) -> set[str]:
    with suppress(OSError):  # a sandbox may hide another worktree
        return set(filter(is_entry_name, list_folder(os.path.join(top, "mistakes"))))
    return set()


def _branch(folder: str) -> str:
    """The branch of the work tree whose git folder this is, or "" for a detached HEAD.

    During a rebase, it is the branch that is being rebased.
    """
    for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
        branch = read_note(os.path.join(folder, name)).partition("refs/heads/")[2]
        if branch and not branch.startswith(".invalid"):  # which a reftable leaves in HEAD
            return branch
    return ""
