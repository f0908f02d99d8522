"""Which project a folder belongs to, and the names that kb may have stored for it.

A repository is named after its remote, such as `acme/shop`, and one without a remote after its
folder. A bare folder name could mean many, so on this machine it belongs to the first repository
without a remote that had something recorded under it. Another gets a suffix, as in `shop~3fa2c1`.
"""

from __future__ import annotations

import os
import zlib

from kb.core.environment import Environment
from kb.core.project import git_folder, is_repository, is_store, main_worktree, repository_root
from kb.core.remotes import hosted_name, own_urls, remote_urls

_MOST_HOPS = 5  # from a clone to the folder that it was cloned from; two may name each other


class Project:
    """`name` is what kb records, and is empty outside any project."""

    def __init__(self, name: str = "", aliases: tuple[str, ...] = (), folder: str = "") -> None:
        self.name = name
        self.folder = folder  # the repository, if the name comes from that and not from a remote
        self._names = {each.casefold() for each in (name, *aliases) if each}

    def is_called(self, stored: str) -> bool:
        """Whether a stored name means this project. It may date from before it had its remote."""
        return stored.casefold() in self._names

    def fits(self, glob: str) -> bool:
        """Whether one of its names is this one, or fits a glob such as `acme/*`."""
        from fnmatch import fnmatchcase  # most hooks never ask

        return any(fnmatchcase(name, glob.casefold()) for name in self._names)

    def passes(self, stored: str, wanted: str) -> bool:
        """Whether a stored name passes a `--project` filter that is given in this project."""
        is_named = wanted.casefold() in (stored.casefold(), short_name(stored).casefold())
        return is_named or (self.is_called(wanted) and self.is_called(stored))


def short_name(name: str) -> str:
    """`shop`, for `acme/shop` and for `shop~3fa2c1`."""
    return name.rpartition("/")[2].partition("~")[0]


def project_at(env: Environment) -> Project:
    """The code repository that the working folder is in. A standalone store is no project."""
    if name := env.get("KB_PROJECT"):
        return Project(name)
    root = repository_root(env.cwd)
    return _project_in(main_worktree(root), env) if root and not is_store(root) else Project()


def name_to_record(env: Environment) -> str:
    """The project's name, for something that is about to be stored. It keeps that name."""
    project = project_at(env)
    if project.folder and _holder_of(project.name, env) != project.folder:
        path = _claim_path(project.name, env)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(os.fsencode(project.folder))
        except OSError:  # a sandbox may close the home folder, and the name is still of use
            pass
    return project.name


def present_names(stored: set[str], env: Environment) -> dict[str, str]:
    """What each stored name is called now, so that old and new records count as one project's."""
    here = project_at(env)

    def present(name: str) -> str:
        if holder := _holder_of(name, env):
            return _project_in(holder, env).name
        namesakes = [other for other in stored - {name} if short_name(other) == name.casefold()]
        if len(namesakes) == 1 and "/" in namesakes[0]:
            return namesakes[0]
        return here.name if here.is_called(name) else name

    return {name: name and present(name) for name in stored}


def _project_in(folder: str, env: Environment) -> Project:
    folders, hosted = _sources(folder)
    bare = [*map(_folder_name, folders), *map(short_name, hosted)]
    free = [name for name in bare if not _is_anothers(name, folders, hosted, env)]
    aliases = (*hosted, *free, *map(_suffixed_name, folders))
    if hosted:
        return Project(hosted[0], aliases)
    name = _folder_name(folders[-1])
    return Project(name if name in free else _suffixed_name(folders[-1]), aliases, folders[-1])


def _holder_of(name: str, env: Environment) -> str:
    """The repository that a folder's name belongs to, unless that has gone."""
    try:
        with open(_claim_path(name, env), "rb") as file:
            folder = os.fsdecode(file.read())
    except OSError:
        return ""
    return folder if os.path.isabs(folder) and (is_repository(folder) or _is_bare(folder)) else ""


def _sources(folder: str) -> tuple[list[str], list[str]]:
    """A repository and the folders that it was cloned from, and their names on a server."""
    folders = [folder]
    for _ in range(_MOST_HOPS):
        urls = own_urls(remote_urls(folder if _is_bare(folder) else git_folder(folder)))
        hosted = [name for name in map(hosted_name, urls) if name]
        if hosted or not urls:
            return folders, hosted
        path = os.path.join(folder, urls[0].removeprefix("file://").replace("\0", ""))
        folder = main_worktree(os.path.realpath(path).removesuffix(os.sep + ".git"))
        if folder in folders:
            return sorted(folders), []  # so that each of them comes to the same name
        folders.append(folder)
    return folders, []


def _is_anothers(name: str, folders: list[str], hosted: list[str], env: Environment) -> bool:
    holder = _holder_of(name, env)
    if not holder or holder in folders:
        return False
    its_folders, its_hosted = _sources(holder)
    return {*its_folders, *its_hosted}.isdisjoint([*folders, *hosted])


def _is_bare(folder: str) -> bool:
    return not is_repository(folder) and os.path.isfile(os.path.join(folder, "HEAD"))


def _folder_name(folder: str) -> str:
    return os.path.basename(folder).removesuffix(".git")


def _suffixed_name(folder: str) -> str:
    return f"{_folder_name(folder)}~{zlib.crc32(os.fsencode(folder)) >> 8:06x}"


def _claim_path(name: str, env: Environment) -> str:
    key = zlib.crc32(name.casefold().encode(errors="replace"))
    return env.user_dir("STATE", "projects", f"{key:08x}")
