"""Where a branch began, and the code that it adds."""

import os
from collections.abc import Iterator

from kb.core.errors import KbError
from kb.core.text import decode
from kb.store.git.repository import Git

_UNTRACKED_BYTES = 1024 * 1024  # a longer file is data or build output, so only its start is read


def added_lines(git: Git, commit: str) -> dict[str, list[str]]:
    """For each file that differs between a commit and the work tree, the lines that it gained.

    A file that git neither tracks nor ignores has gained all its lines.
    """
    untracked = git.names("ls-files", "--others", "--exclude-standard")
    new = {path: _lines_of(os.path.join(git.root, path)) for path in untracked}
    changed = git.names("diff", "--name-only", "--no-renames", commit, "--")
    added = dict(lines_added_by(git, "diff", commit, "--"))
    return {path: added.get(path, []) for path in changed} | new


def lines_added_by(
    git: Git, command: str, *arguments: str, text: str = ""
) -> Iterator[tuple[str, list[str]]]:
    """Each file in the patches of `git diff` or `git log`, with the lines that it gained."""
    patch = git.read(
        *("-c", "core.quotePath=false", command, "--patch", "--unified=0", "--no-prefix"),
        *("--no-renames", "--no-color", "--no-ext-diff", "--no-textconv", *arguments),
        text=text,
    )
    for part in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, _, hunks = part.partition("\n@@")
        path = header.rpartition("\n+++ ")[2].removesuffix("\t")
        yield path, [line[1:] for line in hunks.split("\n") if line.startswith("+")]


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
