"""The past commits of a project's code: what each says, and which files and lines it changed.

Listing files is quick, since git only compares trees. Listing lines makes it read every version of
every file, so that is a second step, for only so many commits at a time.
"""

from __future__ import annotations

from collections.abc import Sequence

from kb.store.git.changes import (
    LARGEST_FILE,
    Commit,
    Edit,
    Hunk,
    read_commits,
    read_hunks_by_commit,
)
from kb.store.git.repository import Git

__all__ = ["LARGEST_FILE", "Commit", "Edit", "Hunk", "commits_in", "hunks_of", "in_helpings"]

_BYTES_AT_ONCE = 100_000_000  # git compares so many in about two seconds


def commits_in(git: Git, revisions: Sequence[str], *, skip: int, count: int) -> list[Commit]:
    """Some commits of a range such as `v1..HEAD`, the latest first.

    Merges are left out, since their branches' commits are there. So are first commits, which in a
    shallow clone only seem to add every file.
    """
    return read_commits(
        git,
        *("--date-order", "--min-parents=1", "--max-parents=1", "--ignore-submodules"),
        *(f"--skip={skip}", f"--max-count={count}", "--end-of-options", *revisions, "--"),
    )


def hunks_of(git: Git, commits: Sequence[Commit]) -> dict[str, list[Hunk]]:
    """The changes to files that already existed, by commit, without indentation or blank lines."""
    ids, options = [each.id for each in commits], ("--no-walk", "--diff-filter=M")
    found = read_hunks_by_commit(git, *options, revisions=ids, skip_large_files=True)
    return {
        id_: [Hunk(path, _stripped(old), _stripped(new)) for path, old, new in hunks]
        for id_, hunks in found.items()
    }


def in_helpings(git: Git, commits: Sequence[Commit]) -> list[list[Commit]]:
    """The commits in order, in lists that `hunks_of` can each read in a few seconds.

    A partial clone gets one empty list, since git would download every file one at a time.
    """
    helpings: list[list[Commit]] = [[]]
    if git.is_partial():
        return helpings
    blobs = [[edit.new for edit in each.edits if edit.status == "M"] for each in commits]
    asked = "".join(f"{blob}\n" for some in blobs for blob in some)
    answers = git.read("cat-file", "--buffer", "--batch-check=%(objectsize)", text=asked)
    sizes = (int(line) if line.isdigit() else 0 for line in answers.split("\n"))  # or a link
    total = 0
    for commit, some in zip(commits, blobs, strict=True):
        if total > _BYTES_AT_ONCE * len(helpings):
            helpings.append([])
        helpings[-1].append(commit)
        total += sum(size for _ in some if (size := next(sizes)) <= LARGEST_FILE)
    return helpings


def _stripped(lines: list[str]) -> list[str]:
    return [text for line in lines if (text := line.strip())]
