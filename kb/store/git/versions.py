"""The files of a project as they are and as they were, and the commit at which a branch began.

A change is a mapping from each changed path to its bytes before and after, where None stands for no
file. Only the paths that are `wanted` are read; the others have None on both sides.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from kb.core.errors import KbError
from kb.core.files import read_code, read_or_empty
from kb.core.project import PROJECT_FOLDER
from kb.core.text import text_of
from kb.store.git.changes import Edit, read_commits, read_edits, read_hunks
from kb.store.git.repository import Git, literal

Change = dict[str, tuple[bytes | None, bytes | None]]
Wanted = Callable[[str], object]

_NOT_BY_HAND = ("linguist-generated", "linguist-vendored")


def paths_in_tree(git: Git, wanted: Wanted, folder: str = ".") -> list[str]:
    """The wanted files of the work tree, or of a part of it, but not ignored or generated ones."""
    paths = dict.fromkeys(git.files("--", literal(folder)))
    return by_hand(git, filter(wanted, paths))


def by_hand(git: Git, paths: Iterable[str]) -> list[str]:
    """Those of the paths that `.gitattributes` does not mark as generated or vendored."""
    paths = list(paths)
    if not paths:
        return []
    output = git.read("check-attr", "-z", "--stdin", *_NOT_BY_HAND, text="\0".join(paths))
    fields = output.split("\0")
    rows = zip(fields[::3], fields[2::3], strict=False)
    marked = {path for path, value in rows if value in ("set", "true")}
    return [path for path in paths if path not in marked]


def uncommitted_change(git: Git, wanted: Wanted, commit: str | None) -> Change:
    """From a commit to the work tree, with the files that git neither tracks nor ignores.

    Give None for the commit in a repository that has none yet.
    """
    edits = read_edits(git, commit or _empty_tree(git), "--")
    ids = dict.fromkeys(git.untracked(), ("", "")) | {e.path: (e.old, e.new) for e in edits}
    read = by_hand(git, filter(wanted, ids))
    on_disk = {path: read_code(os.path.join(git.root, path)) for path in read}
    # Only git has the text of a file that a sparse checkout leaves out.
    asked = {ids[path][0] for path in read} | {ids[p][1] for p in read if on_disk[p] is None}
    texts = git.contents(asked - {""})
    change: Change = dict.fromkeys(sorted(ids), (None, None))
    for path, data in on_disk.items():
        old, new = ids[path]
        change[path] = texts.get(old), texts.get(new) if data is None else data
    return change


def added_lines(git: Git, commit: str) -> dict[str, list[str]]:
    """For each file that differs between a commit and the work tree, the lines that it gained.

    A file that git neither tracks nor ignores has gained all its lines.
    """
    added: dict[str, list[str]] = {}
    for hunk in read_hunks(git, commit, "--"):
        added.setdefault(hunk.path, []).extend(hunk.added)

    def is_other_text(path: str) -> bool:
        """Git shows no lines of an untracked file, or of one in UTF-16."""
        return path not in added and bool(text_of(read_code(os.path.join(git.root, path)) or b""))

    for path, (before, after) in uncommitted_change(git, is_other_text, commit).items():
        old = set(text_of(before or b"").splitlines())
        added.setdefault(path, [x for x in text_of(after or b"").splitlines() if x not in old])
    return added


def staged_changes(git: Git, wanted: Wanted) -> list[Change]:
    """What the next commit would change in each of its parents. A merge has several."""
    # During `git commit --all`, a git hook is given an index of its own.
    if index := git.env.get("GIT_INDEX_FILE"):
        git = git.with_variables(GIT_INDEX_FILE=os.path.join(git.env.cwd, index))
    parents = [git.commit_id("HEAD") or _empty_tree(git), *_commits_being_merged(git)]
    return changes_of(git, wanted, [read_edits(git, "--cached", p, "--") for p in parents])


def change_between(git: Git, wanted: Wanted, old: str | None, new: str) -> Change:
    """From one commit to another. Give None as `old` for a first commit."""
    return changes_of(git, wanted, [read_edits(git, old or _empty_tree(git), new, "--")])[0]


def recent_commits(git: Git, most: int) -> list[list[Edit]]:
    """What each of the last commits changed, newest first. `changes_of` reads the files.

    Merges are left out, since they repeat other commits, and so are kb's own commits to its store.
    """
    if not git.commit_id("HEAD"):
        return []
    walk = (f"--max-count={most}", "--no-merges", "--full-history", "HEAD")
    return [each.edits for each in read_commits(git, *walk, "--", ".", f":!{PROJECT_FOLDER}")]


def changes_of(git: Git, wanted: Wanted, commits: Sequence[list[Edit]]) -> list[Change]:
    """The change that each of these commits made. All are read in one run of git."""
    edits = [edit for commit in commits for edit in commit]
    read = set(by_hand(git, filter(wanted, {edit.path for edit in edits})))
    ids = {id_ for edit in edits if edit.path in read for id_ in (edit.old, edit.new)}
    texts = git.contents(ids - {""})
    return [
        {
            path: (texts.get(old), texts.get(new)) if path in read else (None, None)
            for path, _, old, new, _ in commit
        }
        for commit in commits
    ]


def fork_point(git: Git, base: str, tip: str = "") -> str:
    """The commit at which the current branch, or the commit `tip`, left `base`.

    A merge that is under way counts as made, since the work tree already has its changes.
    """
    tips = [tip] if tip else ["HEAD", *_commits_being_merged(git)]
    fork = git.ask("merge-base", commit_named(git, base), *tips)
    if fork is None:
        raise KbError(f"This branch shares no commit with {base}.", "Fetch with --unshallow.")
    return fork


def commit_named(git: Git, name: str) -> str:
    """The id of a commit, a tag or a branch, be it only origin's. Raises KbError for none."""
    if commit := git.commit_id(name) or git.commit_id(f"origin/{name}"):
        return commit
    hint = "Check the name, or fetch it."
    if git.is_shallow():
        hint += " This clone is shallow: fetch with --unshallow, or set `fetch-depth: 0` on GitHub."
    raise KbError(f"git knows no branch or commit {name!r}.", hint)


def _commits_being_merged(git: Git) -> list[str]:
    return read_or_empty(os.path.join(git.folders.own, "MERGE_HEAD")).decode().split()


def _empty_tree(git: Git) -> str:
    return git.read("hash-object", "-t", "tree", "--stdin")
