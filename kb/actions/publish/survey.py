"""What is published in a project, and from which store.

The project's own store lists its targets in kb.yaml. A store that serves several projects cannot,
so each block also names its store, and any block that is found is kept up.
"""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator
from functools import cache, cached_property
from glob import escape, glob
from typing import NamedTuple

from kb.actions.publish.targets import TARGETS, HotList, Target
from kb.actions.workspace import Workspace
from kb.core.errors import InvalidData
from kb.core.project import git_folder, hosted_name, own_urls, project_root, remote_urls
from kb.core.text import one_line
from kb.exchange.block import Signature, ids_in, signature_in, text_and_encoding
from kb.redact import redact
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store, folder_key

_USUAL_PLACES = ("*.md", ".claude/*.md", ".github/*.md", ".cursor/rules/*", ".*rules")


class Publication(NamedTuple):
    """A target in one project, with the store whose rules it gets."""

    name: str  # one of TARGETS, or the path of a file that `kb brief --write` keeps
    target: Target
    catalog: Catalog
    signature: Signature


class SignedFile(NamedTuple):
    """A file in which kb has written a block."""

    path: str
    text: str


class Survey:
    """What is published in the workspace's project. Paths start at its `root`, and have no link.

    `found` has the first file of each target, by the target's name. A folder of rules is read no
    further, since that file says where they all came from. `listed` has the targets that the
    project's own stores name in kb.yaml. `also` are files to look at besides the usual ones.
    """

    def __init__(self, workspace: Workspace, also: Iterable[str] = ()) -> None:
        self.workspace = workspace
        self.root = project_root(workspace.env.cwd)
        self.found: dict[str, SignedFile] = {}
        self._real_folder = cache(os.path.realpath)  # a target may have a thousand files in one
        own = (s for s in workspace.stores.reading if s.is_writable and s.root == self.root)
        catalogs = map(workspace.catalog, own)
        self.listed = {name: each for each in catalogs for name in each.settings.publish or ()}
        for name in TARGETS:
            if first := next(self.files(name), None):
                self.found[name] = first
        for pattern in (*_USUAL_PLACES, *map(escape, (*self.listed, *also))):
            self.found |= {file.path: file for file in self._signed_files(pattern)}

    def publications(self) -> dict[str, Publication]:
        """The targets whose store is in reach, by name."""
        # A file names its store, which outranks the list in kb.yaml.
        unwritten = (name for name in self.listed if name in TARGETS and name not in self.found)
        listed = {name: self.publication(name, self.listed[name]) for name in unwritten}
        signed = {
            name: self._publication_named_in(file.text, name) for name, file in self.found.items()
        }
        return listed | {name: publication for name, publication in signed.items() if publication}

    def publication(self, name: str, catalog: Catalog, *, is_whole: bool = False) -> Publication:
        """A target as it would be if this store were published to it."""
        command = "publish" if name in TARGETS else "brief --write"
        store = self._name_of(catalog.store)
        signature = Signature(command, store, is_whole and bool(store))
        return Publication(name, TARGETS.get(name) or HotList(name), catalog, signature)

    def files(self, name: str, but: Container[str] = ()) -> Iterator[SignedFile]:
        """The files that kb has written for a target, less those whose paths are in `but`."""
        if name in TARGETS:
            return self._signed_files(TARGETS[name].path, name, but)
        return iter([self.found[name]] if name in self.found and name not in but else [])

    def target_with(self, path: str) -> str:
        """The name of the target that a published file belongs to, or "" for any other file."""
        names = (name for name in self.found for file in self.files(name) if file.path == path)
        return next(names, "")

    def ids(self) -> set[str]:
        """The ids of all the rules that are published here."""
        texts = (file.text for name in self.found for file in self.files(name))
        return {id_ for text in texts for id_ in ids_in(text)}

    def is_in_a_usual_place(self, path: str) -> bool:
        """Whether every survey finds this file's block, even if kb.yaml does not list it."""
        names = (name for pattern in _USUAL_PLACES for name in glob(pattern, root_dir=self.root))
        real = (os.path.realpath(os.path.join(self.root, name)) for name in names)
        return os.path.normpath(os.path.join(self.root, path)) in real

    def resolved(self, path: str) -> str:
        """The path that links lead to. Raises InvalidData if that is not in the project's files."""
        file, inside = os.path.join(self.root, path), os.path.join(self.root, "")
        folder, name = os.path.split(file)
        is_plain = name.strip(".") and not os.path.islink(file) and os.name != "nt"
        real = os.path.join(self._real_folder(folder), name) if is_plain else os.path.realpath(file)
        within = real.removeprefix(inside).replace(os.sep, "/")
        if not real.startswith(inside) or ".git" in within.lower().split("/"):
            raise InvalidData(
                "A link leads out of the project.", "Put a real file or folder there."
            )
        return within

    def read(self, path: str) -> tuple[str, str]:
        """A file's text, or "" if it is missing, and the encoding that gives its bytes back."""
        file = os.path.join(self.root, path)
        if not os.path.lexists(file):
            return "", "utf-8"
        if not os.path.isfile(file):
            raise InvalidData("This is not a plain file.", "Move it away.")
        with open(file, "rb") as opened:
            return text_and_encoding(opened.read())

    def _signed_files(
        self, pattern: str, target: str = "", but: Container[str] = ()
    ) -> Iterator[SignedFile]:
        """The files at a glob with a block of `kb publish` or, with no `target`, of the brief."""
        # By a link, one file may be at the places of two targets. It belongs to the first.
        taken = {file.path for name, file in self.found.items() if name != target}
        for name in sorted(name for name in glob(pattern, root_dir=self.root) if name not in but):
            try:
                path = self.resolved(name)
                text = "" if path in taken or path in but else self.read(path)[0]
            except (InvalidData, OSError):  # if kb is to write there, the plan says why it cannot
                continue
            signature = signature_in(text)
            if signature and (signature.command == "publish") == bool(target):
                yield SignedFile(path, text)

    @cached_property
    def _in_reach(self) -> list[Catalog]:
        return [each for each in self.workspace.own_catalogs() if each.store.is_writable]

    def _publication_named_in(self, text: str, name: str) -> Publication | None:
        """The target with the store that its file names, or None if that store is not in reach."""
        signature, ids = signature_in(text), ids_in(text)
        assert signature
        for catalog in self._in_reach:
            if signature.is_flat and ids:  # only its rules tell where they came from
                if any(map(catalog.has_file, ids)):
                    held = filter(None, map(catalog.get, ids))
                    is_ours = self.workspace.stores.project.is_called
                    is_whole = not all(is_ours(entry.project) for entry in held)
                    return self.publication(name, catalog, is_whole=is_whole)
            elif self._name_of(catalog.store) == signature.store:
                return self.publication(name, catalog, is_whole=signature.is_whole)
        return None

    def _name_of(self, store: Store) -> str:
        """A store's name on every machine, whatever it was added as. "" for the project's own."""
        if store.root == self.root:
            folder = store.in_repository(".")
            return "" if folder in (".", ".kb") else folder
        urls = own_urls(remote_urls(git_folder(store.root))) if store.root else []
        if not urls:
            return folder_key(store.path)  # no other machine has it
        name = hosted_name(urls[0]) or os.path.basename(urls[0].removesuffix(".git").rstrip("/"))
        return one_line(redact(name)).replace("`", "").replace(">", "")
