"""Which commits probably mend a mistake, and which of them mend the same one. No I/O.

Many projects never write "fix", so a commit's words are only one sign among those that its change
gives. The weights need only put the likely fixes first: a model reads them, and judges.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from kb.learning.worksheets.diffs import CODE, PROSE, ROLES, TEST, role_of
from kb.store.git.changes import Commit, Edit, Hunk

_SAYS_FIX = re.compile(  # as a verb: a commit about "a fix" need not be one
    r"(?i)(^|^\S+ |[^\w\s] ?|\b(to|and) )(hot|bug)?fix(e[sd]|ing|up)?\b|\b(bugs?|regression|oops)\b"
    r"|🐛|🚑"
)
_TELLS_OF_TROUBLE = re.compile(
    r"(?i)\b(fix|crash|broke|wrong|(in)?correct|forgot|repair|prevent|avoid|leak|fail|missing)"
)
_SAYS_OTHERWISE = re.compile(
    r"(?i)\W*(feat|docs?|chore|style|refactor|release|bump|rename|add|implement)\b|.*\btypos?\b"
)
_SAYS_REVERT = re.compile(r"(?im)\Arevert\b|^This reverts commit [0-9a-f]{7}")
_UPDATES_PACKAGES = re.compile(r"(?i)dependabot|renovate")
# Imports and comments change along with all sorts of unrelated work.
_BESIDE_THE_CODE = re.compile(r"(import|from|use|using|require)\b|#|//|/?\*|\"\"\"")
_TOKEN = re.compile(r"[^\W\d]\w*|[=!<>&|?]+")

_ENOUGH = 4  # points, to be shown to a model
_FEW_FILES, _MOST_FILES = 3, 30
_TINY, _SMALL, _LARGE = 12, 50, 200  # lines, removed and added
_RECENT_SECONDS = 30 * 24 * 3600
_SHORTEST_TELLING_LINE = 16
_MOST_TOGETHER = 4

# Ways in which two fixes can be alike, and how well each shows that they mend one mistake.
_SAME_CHANGE, _SAME_MESSAGE, _SAME_LINES = (
    "make the same change",
    "say the same",
    "touch the same line",
)
_WORTH = {_SAME_CHANGE: 6, _SAME_MESSAGE: 3, _SAME_LINES: 0}


class Group(NamedTuple):
    """Fixes that may mend one mistake, and how they are alike. A lone fix has no `likeness`."""

    commits: list[Commit]
    likeness: str = ""


def likeliest_first(commits: Sequence[Commit]) -> list[Commit]:
    """The commits whose lines are worth reading. Those that repeat a subject may repeat a fix."""
    said = Counter(commit.subject for commit in commits)
    return sorted(
        filter(_may_be_a_fix, commits),
        key=lambda each: -_points_at_a_glance(each) - 5 * (1 < said[each.subject] < 10),
    )


def fixes_among(commits: Sequence[Commit], hunks: Mapping[str, list[Hunk]]) -> list[Group]:
    """The likely fixes: first those that were made more than once, and then the most likely.

    `commits` are the latest first. One that `hunks` lacks is judged without its lines.
    """
    past, points = _Past(), dict[str, int]()
    alike: dict[tuple[str, Hashable], list[Commit]] = {}
    for commit in reversed(commits):
        paths = {edit.path for edit in _main_edits(commit)}
        own = [hunk for hunk in hunks.get(commit.id, ()) if hunk.path in paths]
        if _may_be_a_fix(commit) and not past.has_a_copy(commit, own):
            score = _points_at_a_glance(commit) + _points_for_lines(own)
            score += past.mends_new_code(commit, own) + 3 * past.is_a_revert(commit)
            if score >= _ENOUGH:
                points[commit.id] = score
                for mark in dict.fromkeys(_marks(commit, own)):
                    alike.setdefault(mark, []).insert(0, commit)
        past.add(commit, own)
    fixes = [each for each in commits if each.id in points]
    # Of equals, one whose message goes on to say why has more to teach.
    fixes.sort(key=lambda each: (-points[each.id], each.message == each.subject))
    groups = [
        Group(some, likeness)
        for (likeness, _), some in alike.items()
        if len(some) > 1
        # Busy lines and common words also bring together commits that barely look like fixes.
        if likeness == _SAME_CHANGE or sum(points[each.id] for each in some) > _ENOUGH * len(some)
    ]

    def worth(group: Group) -> tuple[float, int]:
        mean = sum(points[each.id] for each in group.commits) / len(group.commits)
        size = min(len(group.commits), _MOST_TOGETHER)
        return min(mean, 2 * _ENOUGH) + size / 2 + _WORTH[group.likeness], group.commits[0].time

    return list(_each_once(sorted(groups, key=worth, reverse=True), fixes))


class _Past:
    """What the commits before the one being judged have done."""

    def __init__(self) -> None:
        self._written: dict[tuple[str, str], int] = {}  # by path and line, or "" for a new file
        self._steps: set[tuple[str, str, str]] = set()  # a path, and its old and new contents
        self._changes: set[Hashable] = set()

    def add(self, commit: Commit, hunks: Sequence[Hunk]) -> None:
        self._changes.add(_identity(commit, hunks))
        self._steps.update((edit.path, edit.old, edit.new) for edit in commit.edits)
        lines = [(edit.path, "") for edit in commit.edits if edit.status == "A"]
        lines += [(hunk.path, line) for hunk in hunks for line in hunk.added]
        self._written.update(dict.fromkeys(lines, commit.time))

    def has_a_copy(self, commit: Commit, hunks: Sequence[Hunk]) -> bool:
        """Whether a commit is a cherry-pick, which would pass for a second fix."""
        return _identity(commit, hunks) in self._changes

    def is_a_revert(self, commit: Commit) -> bool:
        """Whether a commit puts its files back as they were, whatever its message says."""
        return all((edit.path, edit.new, edit.old) in self._steps for edit in _main_edits(commit))

    def mends_new_code(self, commit: Commit, hunks: Sequence[Hunk]) -> bool:
        """Whether most of the lines that a commit replaces were less than a month old."""
        times = [
            self._written.get((hunk.path, line)) or self._written.get((hunk.path, ""), 0)
            for hunk in hunks
            for line in hunk.removed
        ]
        return 2 * sum(commit.time - time < _RECENT_SECONDS for time in times) > len(times)


def _identity(commit: Commit, hunks: Sequence[Hunk]) -> Hashable:
    """What a commit has in common with its cherry-picked copies."""
    change = [(hunk.path, *hunk.added) for hunk in hunks] or commit.edits
    return commit.time, commit.subject, *change


def _may_be_a_fix(commit: Commit) -> bool:
    """False for kb's own commits, package updates, sweeping changes and generated files alone."""
    is_routine = "\nKb-Action: " in commit.message or _UPDATES_PACKAGES.search(commit.author)
    return not is_routine and 0 < len(_main_edits(commit)) <= _MOST_FILES


def _points_at_a_glance(commit: Commit) -> int:
    """How much a commit looks like a fix, from its message and the names of its files."""
    edits = _main_edits(commit)
    role = role_of(edits[0].path)
    roles = [role_of(edit.path) for edit in commit.edits if role_of(edit.path)]
    says_otherwise = bool(_SAYS_OTHERWISE.match(commit.subject))
    signs = (
        (6, _SAYS_REVERT.search(commit.message)),
        (4, _SAYS_FIX.search(commit.subject) and not says_otherwise),
        (1, _SAYS_FIX.search(commit.message) or _TELLS_OF_TROUBLE.search(commit.message)),
        (-2, says_otherwise),
        (1, role == CODE and TEST in roles),  # a test comes with it
        (1, len(roles) <= _FEW_FILES),
        (-1, len(roles) > 2 * _FEW_FILES),
        (-1, role == TEST or roles.count(PROSE) > len(edits)),
        (-2, any(edit.status == "A" for edit in edits)),
        (-5, role == PROSE),
    )
    return sum(points for points, is_shown in signs if is_shown)


def _main_edits(commit: Commit) -> list[Edit]:
    """A commit's edits of code; or else those of tests; or else those of prose."""
    for role in ROLES:
        if edits := [edit for edit in commit.edits if role_of(edit.path) == role]:
            return edits
    return []


def _points_for_lines(hunks: Sequence[Hunk]) -> int:
    """How much a commit looks like a fix, from its lines.

    A fix is small, and replaces code. A change of spacing, comments or version numbers is no fix.
    """
    if not hunks:
        return 0
    size = sum(len(hunk.removed) + len(hunk.added) for hunk in hunks)
    if size > _SMALL:
        return -2 if size > _LARGE else 0
    old = "".join(line for hunk in hunks for line in _code_in(hunk.removed))
    new = "".join(line for hunk in hunks for line in _code_in(hunk.added))
    if re.sub(r"\s|\d+(\.\d+){2}", "", old) == re.sub(r"\s|\d+(\.\d+){2}", "", new):
        return -1
    return (2 if size <= _TINY else 1) + bool(old and size <= _TINY)


def _code_in(lines: Sequence[str]) -> Iterator[str]:
    return (line for line in lines if not _BESIDE_THE_CODE.match(line))


def _marks(commit: Commit, hunks: Sequence[Hunk]) -> Iterator[tuple[str, Hashable]]:
    """What another fix of the same mistake might share with this one."""
    subject = re.sub(r"(?i)^\w+(\(.*?\))?!?:|\bfix\w*", "", commit.subject)
    words = re.findall(r"[^\W\d]{4,}", subject.casefold())
    if len("".join(words).encode()) >= 10:  # "fix tests" says too little
        for at in range(max(len(words) - 2, 1)):
            yield _SAME_MESSAGE, frozenset(words[at : at + 3])
    if sum(len(hunk.removed) + len(hunk.added) for hunk in hunks) > _SMALL:
        return
    for path, removed, added in hunks:
        lines = [*_code_in(removed)], [*_code_in(added)]
        old, new = (frozenset(_TOKEN.findall(" ".join(side))) for side in lines)
        if old and new and 0 < len(old ^ new) <= 4:  # such as `load` to `safe_load`
            yield _SAME_CHANGE, (old - new, new - old)
        # A test's line changes along with any work, and a broad commit touches lines in passing.
        is_the_point = role_of(path) == CODE and len(commit.edits) <= 2 * _FEW_FILES
        if is_the_point or _SAYS_FIX.search(commit.subject):
            telling = (line for line in chain(*lines) if len(line) >= _SHORTEST_TELLING_LINE)
            yield from ((_SAME_LINES, (path, line)) for line in telling)


def _each_once(groups: Sequence[Group], fixes: Sequence[Commit]) -> Iterator[Group]:
    """The groups, each without the fixes of an earlier one, and then the fixes that are left."""
    placed: set[str] = set()
    for group in groups:
        left = [each for each in group.commits if each.id not in placed][:_MOST_TOGETHER]
        if len(left) > 1:
            placed.update(each.id for each in left)
            yield group._replace(commits=left)
    yield from (Group([each]) for each in fixes if each.id not in placed)
