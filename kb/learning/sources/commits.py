"""The evidence of `kb learn --commits`: the fixes and reverts in a project's history.

git lists a commit's files quickly, but must read both versions of each to list its lines. So all
commits are first judged by their messages and files, and only the likeliest by their lines.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, count, islice

from kb.actions.lint import project_git
from kb.actions.workspace import Workspace
from kb.clients.messages import without_private
from kb.core.environment import Progress, tracked
from kb.core.errors import UsageError
from kb.core.text import one_line
from kb.learning.inbox import Inbox
from kb.learning.sources import suspects
from kb.learning.sources.suspects import Group
from kb.learning.worksheets.diffs import commit_diff
from kb.learning.worksheets.evidence import Evidence, Found, answered_in, batch_of, from_strangers
from kb.learning.worksheets.lessons import FROM_STRANGERS
from kb.learning.worksheets.sheet import Batch, Source
from kb.model.ids import digest
from kb.redact import redact
from kb.store.git.changes import LARGEST_FILE, Commit, Hunk, read_commits, read_hunks_by_commit
from kb.store.git.removals import Renames
from kb.store.git.repository import Git, GitFailed

_AT_ONCE = 10_000  # commits; older ones are read when these have all been answered
_AT_A_GLANCE = 500  # commits
_BYTES_AT_ONCE = 100_000_000  # git compares so many in about two seconds
_COUNTED_EXACTLY = 10  # groups; only its diff tells whether a fix has anything to show
_A_STEP = 1000  # commits, of the progress bar
_ROOM_FOR_A_MESSAGE = 700
_ROOM_FOR_A_DIFF = 3000


def find_fixes(workspace: Workspace, inbox: Inbox, named: Sequence[str] = ()) -> Found:
    """The fixes in the range that is `named`, or else on this branch, that are not yet answered."""
    git, answered = project_git(workspace), answered_in(workspace, inbox)
    if git.is_shallow():
        workspace.notify(
            "This clone is shallow. `git fetch --unshallow` would bring its older fixes."
        )
    for skip in count(step=_AT_ONCE):
        commits = _read(git, named, skip, _AT_ONCE)
        keys = _keys_of_unanswered(commits, answered)
        for groups in _rankings(git, commits, keys, workspace.progress):
            evidence = _evidence(git, groups, keys)
            if first := list(islice(evidence, _COUNTED_EXACTLY)):
                is_all = len(first) < _COUNTED_EXACTLY
                total = sum(map(len, first)) if is_all else _count(groups, keys)
                return Found(chain(first, evidence), total)
        if len(commits) < _AT_ONCE:
            break
    return Found([], 0)


def count_fixes_at_a_glance(workspace: Workspace, inbox: Inbox) -> int:
    """How many of the latest commits look like fixes and are unanswered.

    It reads no diff, which makes it quick, and misses the fixes that do not call themselves so.
    """
    commits = _read(project_git(workspace), (), 0, _AT_A_GLANCE)
    keys = _keys_of_unanswered(commits, answered_in(workspace, inbox))
    return _count(suspects.fixes_among(commits, {}), keys)


def _gather(workspace: Workspace, inbox: Inbox, named: Sequence[str]) -> Batch:
    return batch_of(find_fixes(workspace, inbox, named), workspace)


def _read(git: Git, named: Sequence[str], skip: int, most: int) -> list[Commit]:
    """Some commits of a range such as `v1..HEAD`, or else of this branch, the latest first.

    Merges are left out, since their branches' commits are there. So are first commits, which in a
    shallow clone only seem to add every file.
    """
    if not named and not git.commit_id("HEAD"):
        return []
    options = ("--date-order", "--min-parents=1", "--max-parents=1", "--ignore-submodules")
    part = (f"--skip={skip}", f"--max-count={most}", "--end-of-options", *(named or ["HEAD"]))
    try:
        return read_commits(git, *options, *part, "--")
    except GitFailed as error:
        if not named:
            raise
        raise UsageError(
            f"git cannot read the range {' '.join(named)!r}: {error.reason}",
            "Give one such as v1.2..HEAD, or none for the whole branch.",
        ) from None


def _keys_of_unanswered(commits: Sequence[Commit], answered: Collection[str]) -> dict[str, str]:
    """For each commit that no model has been asked about, the key by which it will be remembered.

    The key is made of its time, subject and files, so a rebase does not change it.
    """
    keys, namesakes = {}, Counter[str]()
    for commit in reversed(commits):
        name = digest(ascii([commit.time, commit.subject, *(edit.path for edit in commit.edits)]))
        namesakes[name] += 1
        key = f"fix {name} {namesakes[name]}"
        if key not in answered and _citation(commit) not in answered:
            keys[commit.id] = key
    return keys


def _count(groups: Sequence[Group], unanswered: Collection[str]) -> int:
    return sum(each.id in unanswered for group in groups for each in group.commits)


def _rankings(
    git: Git, commits: Sequence[Commit], unanswered: Collection[str], progress: Progress | None
) -> Iterator[list[Group]]:
    """The likely fixes, ranked again each time that more commits' lines have been read.

    The caller stops as soon as a ranking has something to show.
    """
    likely = sorted(suspects.likeliest_first(commits), key=lambda each: each.id not in unanswered)
    hunks: dict[str, list[Hunk]] = {}
    for portion in _in_portions(git, likely):
        for at in tracked(range(0, len(portion), _A_STEP), "Reading history", progress):
            hunks |= _hunks_of(git, portion[at : at + _A_STEP])
        yield suspects.fixes_among(commits, hunks)


def _in_portions(git: Git, commits: Sequence[Commit]) -> list[list[Commit]]:
    """The commits in order, in lists whose lines can each be read in a few seconds.

    A partial clone gets one empty list, since git would download every file one at a time.
    """
    portions: list[list[Commit]] = [[]]
    if git.is_partial():
        return portions
    blobs = [[edit.new for edit in each.edits if edit.status == "M"] for each in commits]
    asked = "".join(f"{blob}\n" for some in blobs for blob in some)
    answers = git.read("cat-file", "--buffer", "--batch-check=%(objectsize)", text=asked)
    sizes = (int(line) if line.isdigit() else 0 for line in answers.split("\n"))  # or a link
    total = 0
    for commit, some in zip(commits, blobs, strict=True):
        if total > _BYTES_AT_ONCE * len(portions):
            portions.append([])
        portions[-1].append(commit)
        total += sum(size for _ in some if (size := next(sizes)) <= LARGEST_FILE)
    return portions


def _hunks_of(git: Git, commits: Sequence[Commit]) -> dict[str, list[Hunk]]:
    """The changes to files that already existed, by commit, without indentation or blank lines."""
    ids, options = [each.id for each in commits], ("--no-walk", "--diff-filter=M")
    found = read_hunks_by_commit(git, *options, revisions=ids, skip_large_files=True)
    return {
        id_: [Hunk(path, _stripped(old), _stripped(new)) for path, old, new in hunks]
        for id_, hunks in found.items()
    }


def _stripped(lines: list[str]) -> list[str]:
    return [text for line in lines if (text := line.strip())]


def _evidence(
    git: Git, groups: Sequence[Group], keys: Mapping[str, str]
) -> Iterator[list[Evidence]]:
    """Each group's evidence, for the commits that have a key and a diff that can be shown."""
    renames = Renames(git)
    for group in groups:
        pieces = [
            from_strangers(
                _citation(commit), _text(commit, group, diff), key=keys[commit.id], fix=commit.id
            )
            for commit in group.commits
            if commit.id in keys
            if (diff := commit_diff(git, commit.id, renames, _ROOM_FOR_A_DIFF))
        ]
        if pieces:
            yield pieces


def _text(commit: Commit, group: Group, diff: str) -> str:
    """A commit's message, how it is like the others of its group, and its diff."""
    message = redact(without_private(commit.message)[:5000])
    message = one_line(message.replace("\n\n", " | ", 1), _ROOM_FOR_A_MESSAGE)
    others = ", ".join(_citation(each) for each in group.commits if each is not commit)
    likeness = others and f"(This and {others} {group.likeness}.)"
    return "\n".join(filter(None, [message, likeness, diff]))


def _citation(commit: Commit) -> str:
    return f"commit {commit.id[:12]}"


SOURCE = Source("commits", "kb learn --commits", ("commit", "commits"), _gather, FROM_STRANGERS)
