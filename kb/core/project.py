"""The repository that a folder is in, told without running git, which no hook could afford."""

import os

SETTINGS_FILE = "kb.yaml"
PROJECT_FOLDER = ".kb"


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


def other_worktrees(root: str) -> dict[str, str]:
    """The repository's other work trees, the main one first, each with its own git folder."""
    own = git_folder(root)
    above = os.path.dirname(own)
    is_linked = os.path.basename(above) == "worktrees" and os.path.basename(own) != ".git"
    common = os.path.dirname(above) if is_linked else own
    try:
        names = sorted(os.listdir(os.path.join(common, "worktrees")))
    except OSError:
        return {}
    trees = {os.path.dirname(common): common} if os.path.basename(common) == ".git" else {}
    for folder in (os.path.join(common, "worktrees", name) for name in names):
        try:
            with open(os.path.join(folder, "gitdir"), "rb") as file:
                dot_git = os.path.join(folder, os.fsdecode(file.read(4096)).strip())
        except OSError:
            continue
        trees[os.path.dirname(os.path.normpath(dot_git))] = folder
    return {tree: folder for tree, folder in trees.items() if folder != own}


def is_store(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, SETTINGS_FILE)) and (
        os.path.basename(folder) == PROJECT_FOLDER
        or any(os.path.lexists(os.path.join(folder, name)) for name in ("mistakes", ".git"))
    )


def project_root(cwd: str) -> str:
    """The folder that a project's paths start from."""
    return repository_root(cwd) or os.path.realpath(cwd)


def from_project_root(path: str, cwd: str) -> str:
    """A path as guards and entries name it, so that the folders above the project never match."""
    folder, name = os.path.split(os.path.join(cwd, path.replace("\0", "")))
    # Only the folder is resolved: a guard on a link's own name must still see it.
    real = os.path.normpath(os.path.join(os.path.realpath(folder), name))
    return real.removeprefix(os.path.join(project_root(cwd), "")).replace(os.sep, "/")
