"""Where a branch began, and the code that it adds."""

import os

from kb.errors import KbError
from kb.store.git.repository import Git
from kb.text import decode

_UNTRACKED_BYTES = 1024 * 1024  # a longer file is data or build output, so only its start is read


def added_lines(git: Git, commit: str) -> dict[str, list[str]]:
    """For each file that differs between a commit and the work tree, the lines that it gained.

    A file that git neither tracks nor ignores has gained all its lines.
    """
    untracked = git.names("ls-files", "--others", "--exclude-standard")
    new = {path: _lines_of(os.path.join(git.root, path)) for path in untracked}
    return _added_to_tracked_files(git, commit) | new


def _added_to_tracked_files(git: Git, commit: str) -> dict[str, list[str]]:
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", commit, "--")
    paths = git.names("diff", "--name-only", *options)
    added: dict[str, list[str]] = {path: [] for path in paths}
    patch = git.read("-c", "core.quotePath=false", "diff", "--unified=0", "--no-prefix", *options)
    for part in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, _, hunks = part.partition("\n@@")
        path = header.rpartition("\n+++ ")[2].removesuffix("\t")
        if path in added:
            added[path] = [line[1:] for line in hunks.split("\n") if line.startswith("+")]
    return added


def _lines_of(path: str) -> list[str]:
    """As in git's own diff, a link, a nested repository and a binary file have no lines."""
    if os.path.islink(path) or not os.path.isfile(path):
        return []
    with open(path, "rb") as file:
        data = file.read(_UNTRACKED_BYTES)
    return [] if b"\0" in data else decode(data, errors="replace").splitlines()


def fork_point(git: Git, base: str) -> str:
    """The commit at which the current branch left `base`."""
    commit = git.commit_id(base) or git.commit_id(f"origin/{base}")
    if commit is None:
        raise KbError(f"git knows no branch or commit {base!r}.", "Check the name, or fetch it.")
    fork = git.ask("merge-base", commit, "HEAD")
    if fork is None:
        raise KbError(f"This branch shares no commit with {base}.", "Fetch with --unshallow.")
    return fork
