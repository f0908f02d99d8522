"""The one reader of git's changes: the files and lines that differ, in a diff or in each commit.

Each function passes its arguments on to `git diff` or `git log`, so a caller chooses commits and
paths in git's own words. The options here fix the form of the output, whatever the user's config
says. A moved file is one removed and one added, unless the caller gives `--find-renames`.

Listing files is quick, since git only compares trees. Listing lines makes it read both versions of
every file.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kb.store.git.repository import Git

LARGEST_FILE = 300_000  # bytes; a larger one is data, and not worth comparing

_PLAIN = ("--no-renames", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative")
_FILES = (*_PLAIN, "--raw", "--no-abbrev")
_LINES = (*_PLAIN, "--unified=0", "--inter-hunk-context=0", "--no-prefix", "--ignore-submodules")
_LOG = ("--root", "--no-follow", "--no-show-signature", "--no-notes", "--encoding=UTF-8")
_COMMIT_FORMAT = "--format=%H%n%at%n%aI%n%an%n%B"
_NO_TEXT = ("120000", "160000", "000000")  # the modes of a link, a submodule and no file


class Edit(NamedTuple):
    """What a change did to one file.

    `old` and `new` are git's ids of its contents, or "" for no file, a link or a submodule.
    """

    path: str
    status: str  # git's letter: A for added, D for deleted, M for modified, R for renamed
    old: str
    new: str
    moved_from: str = ""


class Commit(NamedTuple):
    """One commit. `time` and `date` both say when it was written, which a rebase leaves alone."""

    id: str
    time: int  # in seconds
    author: str
    message: str
    edits: list[Edit]
    date: str = ""  # as in 2024-05-01T09:30:00+02:00

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Hunk(NamedTuple):
    """Neighbouring lines of a file that a change removed, and those that it put in their place."""

    path: str
    removed: list[str]
    added: list[str]


def read_edits(git: Git, *arguments: str) -> list[Edit]:
    """The files that `git diff` lists. `read_edits(git, "--cached")` gives the staged ones."""
    fields = iter(git.names("diff", *_FILES, *arguments))
    return [_edit(row, fields) for row in fields]


def read_commits(
    git: Git, *arguments: str, revisions: Iterable[str] = (), with_edits: bool = True
) -> list[Commit]:
    """The commits that `git log` lists, newest first, each with its edits.

    `read_commits(git, "--diff-filter=D", "--", "src")` gives those that removed files from src.
    `revisions` are added to the arguments, and can be more than fit on a command line.
    """
    form = (*(_FILES if with_edits else _PLAIN), "-z", _COMMIT_FORMAT)
    output = _log(git, (*form, *arguments), revisions)
    commits: list[Commit] = []
    fields = filter(None, output.split("\0"))
    for field in fields:
        if field.lstrip().startswith(":"):
            commits[-1].edits.append(_edit(field, fields))
        else:
            readable = field.encode(errors="surrogateescape").decode(errors="replace")
            id_, time, date, author, message = readable.split("\n", 4)
            commits.append(Commit(id_, int(time or 0), author, message.strip(), [], date))
    return commits


def read_paths(git: Git, *arguments: str) -> list[str]:
    """Only the paths of the files that `git diff` lists."""
    return [edit.path for edit in read_edits(git, *arguments)]


def read_hunks(git: Git, *arguments: str) -> list[Hunk]:
    """The lines that `git diff` shows. A file that git takes for binary has none."""
    return list(_hunks_in(git.read("diff", *_LINES, *arguments)))


def read_hunks_by_commit(
    git: Git, *arguments: str, revisions: Iterable[str] = (), skip_large_files: bool = False
) -> dict[str, list[Hunk]]:
    """The lines that each commit of `git log` changed, by the commit's id, newest first.

    The arguments are as for `read_commits`. A large file is one of over LARGEST_FILE bytes.
    """
    if skip_large_files:
        git = git.with_config({"core.bigFileThreshold": str(LARGEST_FILE)})
    output = _log(git, (*_LINES, "--format=%x00%H", *arguments), revisions)
    patches = (patch.partition("\n") for patch in f"\n{output}".split("\n\0")[1:])
    return {id_: list(_hunks_in(patch)) for id_, _, patch in patches}


def _log(git: Git, arguments: Iterable[str], revisions: Iterable[str]) -> str:
    text = "".join(f"{revision}\n" for revision in revisions)
    options = (*_LOG, "--stdin") if text else _LOG
    plain = git.with_config({"log.diffMerges": "separate"})  # what `-m` means
    return plain.read("log", *options, *arguments, text=text)


def _edit(row: str, paths: Iterator[str]) -> Edit:
    """An Edit from a row such as `:100644 100644 ID ID M`, and the one or two paths that follow."""
    old_mode, new_mode, old, new, status = row.strip().removeprefix(":").split()
    moved_from = next(paths) if status[0] in "RC" else ""
    old, new = "" if old_mode in _NO_TEXT else old, "" if new_mode in _NO_TEXT else new
    return Edit(next(paths), status[0], old, new, moved_from)


def _hunks_in(patch: str) -> Iterator[Hunk]:
    """A patch's hunks. With `-c`, a merge's have only the lines that differ from every parent."""
    for part in re.split(r"\ndiff --(?:git|combined) ", f"\n{patch}")[1:]:
        header, *bodies = part.split("\n@@")
        for body in bodies:
            parents = body.index(" ") + 1  # each adds an @ to the heading, and a sign to each line
            lines = [line.removesuffix("\r") for line in body.split("\n")[1:]]
            removed = [line[parents:] for line in lines if line.startswith("-" * parents)]
            added = [line[parents:] for line in lines if line.startswith("+" * parents)]
            yield Hunk(_path_in(header), removed, added)


def _path_in(header: str) -> str:
    """The path that the last two lines of a file's header name: `--- OLD` and `+++ NEW`."""
    old, new = (line[4:].removesuffix("\t") for line in header.split("\n")[-2:])
    path = old if new == "/dev/null" else new
    if not path.startswith('"'):
        return path
    # git writes an unusual name as a string of C, with an escape for each odd byte.
    unescaped = path[1:-1].encode(errors="surrogateescape").decode("unicode_escape")
    return unescaped.encode("latin-1").decode(errors="surrogateescape")
