"""Make a store, or finish making one."""

from __future__ import annotations

import os
from string import Template

from kb.errors import KbError
from kb.resources import read_template
from kb.store import yaml_io
from kb.store.files import refuse_links, write_atomic
from kb.store.git import Git
from kb.store.journal import Journal
from kb.store.locks import locked
from kb.store.message import Message
from kb.store.places import (
    PROJECT_FOLDER,
    SETTINGS_FILE,
    Store,
    is_repository,
    repository_root,
    store_at,
)
from kb.store.writer import Notify, writing

_FILES = (".gitattributes", "mistakes/.gitkeep", SETTINGS_FILE)  # the last makes it a store
_BOILERPLATE = (".git", "readme", "license", "licence", ".ds_store")


def is_boilerplate(name: str) -> bool:
    """Whether a new repository may hold this file and still count as empty."""
    return name.lower().startswith(_BOILERPLATE)


def folder_for_store(cwd: str, path: str | None) -> str:
    """Where `kb init` puts the store: `.kb/` in a code repository, else the folder itself."""
    if path is None:
        root = repository_root(cwd)
        for folder in filter(None, (cwd, root)):
            if found := store_at(folder):
                return found.path
        if root:
            return os.path.join(root, PROJECT_FOLDER)
    folder = os.path.abspath(os.path.join(cwd, os.path.expanduser(path or ".")))
    if found := store_at(folder):
        return found.path
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise KbError(f"{folder} is a file.", "Give a new or empty folder.")
    names = os.listdir(folder) if os.path.isdir(folder) else []
    is_home = os.path.realpath(folder) == os.path.realpath(os.path.expanduser("~"))
    if not is_home and all(is_boilerplate(name) or name == "mistakes" for name in names):
        return folder
    if is_repository(folder):
        return os.path.join(folder, PROJECT_FOLDER)
    raise KbError(
        f"{folder} is neither a git repository nor an empty folder of its own.",
        "Run `git init` there for a project store, or give `kb init` a new folder.",
    )


def init_store(folder: str, notify: Notify) -> tuple[Store, bool]:
    """The store at a folder, and whether this call made it."""
    folder = os.path.abspath(folder)
    git = Git(folder)  # without git, this fails before anything is made
    is_dot_kb = os.path.basename(folder) == PROJECT_FOLDER
    if is_dot_kb:
        refuse_links(os.path.dirname(folder), PROJECT_FOLDER)
    os.makedirs(folder, exist_ok=True)
    with locked(folder):
        existing = store_at(folder)
        root = repository_root(folder)
        is_inside_project = root and (existing or is_dot_kb)
        if not is_inside_project and not is_repository(folder):
            branch = git.config.get("init.defaultbranch", "main")
            git.read("init", "--quiet", f"--initial-branch={branch}")
        if not existing:
            git = Git(repository_root(folder) or folder)
            _write_files(Store("", folder, "standalone"), _trunk(git))
    store = store_at(folder)
    assert store is not None
    with writing(store, notify) as writer:
        if not existing:
            writer.write({}, Message("init"), also=_FILES)
    return store, not existing


def ensure_exists(store: Store) -> None:
    """Make the personal or private store on its first write. Its writer starts the repository."""
    if store.exists:
        return
    if store.kind not in ("personal", "private"):
        raise KbError(
            f"The store {store.name} is no longer at {store.path}.",
            f"Run `kb store remove {store.name}`, and add it again.",
        )
    os.makedirs(store.path, mode=0o700, exist_ok=True)
    with locked(store.path):
        if not store.exists:
            _write_files(store, "main")


def _trunk(git: Git) -> str:
    usual = [name for name in ("main", "master", "trunk") if name in git.branches()]
    return git.default_branch() or next(iter(usual), None) or git.branch() or "main"


def _write_files(store: Store, branch: str) -> None:
    attributes = read_template("store", "gitattributes")
    refuse_links(store.path, ".gitattributes")
    if os.path.exists(store.file(".gitattributes")):
        with open(store.file(".gitattributes"), encoding="utf-8") as file:
            attributes = f"{file.read().replace(attributes, '').rstrip()}\n{attributes}".lstrip()
    quoted = yaml_io.dump_yaml({"branch": branch}).removeprefix("branch:").strip()
    settings = Template(read_template("store", SETTINGS_FILE)).substitute(branch=quoted)
    Journal(store).write("uncommitted", {"paths": _FILES, "message": Message("init")})
    for path, text in zip(_FILES, (attributes, "", settings), strict=True):
        refuse_links(store.path, path)
        write_atomic(store.file(path), text)
