"""A change to code as a model may see it: what a person wrote, without secrets, and cut to size."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import unified_diff
from functools import lru_cache

from kb.core.text import is_binary, one_line, text_of
from kb.lint.languages import is_generated
from kb.redact import redact_all
from kb.redact.known import is_meant_for_secrets, without_personal_data
from kb.store.git.changes import LARGEST_FILE
from kb.store.git.removals import Renames
from kb.store.git.repository import Git
from kb.store.git.versions import Change, change_between

# For each path, the file's text before and after a change. None stands for no file.
Texts = Mapping[str, Sequence[str | None]]

CODE, TEST, PROSE = "code", "test", "prose"
ROLES = (CODE, TEST, PROSE)  # the most telling first
ANYWHERE = range(0)  # in place of the lines that a comment is on

_NOT_BY_HAND = re.compile(r"(?i)\.(snap|svg|map)$|(^|/)(node_modules|vendor|third_party|dist)/")
_TEST = re.compile(
    r"(^|/)(_*tests?_*|specs?|e2e|testdata)/|(^|[/_.-])(tests?|spec)[_.-]|[a-z](Tests?|Spec)\.\w+$"
)
_PROSE = re.compile(r"(?i)\.(mdx?|rst|adoc|po)$|(^|/)(changelog|changes|news|readme)(\.txt)?$")
_MOST_FILES = 12  # of one commit
_LONGEST_LINE = 240
_CONTEXT = 3  # lines
_LEAD_IN = 9  # lines that are shown before those that a comment is on


@lru_cache(maxsize=100_000)
def role_of(path: str) -> str:
    """CODE, TEST or PROSE, or "" for a file that is generated, vendored or meant for secrets."""
    if is_meant_for_secrets(path) or _NOT_BY_HAND.search(path) or is_generated(path):
        return ""
    return PROSE if _PROSE.search(path) else TEST if _TEST.search(path) else CODE


def commit_diff(git: Git, commit: str, renames: Renames, room: int) -> str:
    """What a commit changed, in about `room` characters, or "" if none of it can be shown.

    Tests and prose are only named, unless they are all that changed. A merge changes all that its
    branch did.
    """
    if not (parent := git.commit_id(f"{commit}^")):
        return ""
    change = change_between(git, role_of, parent, commit)
    paths = [path for path, sides in change.items() if any(sides)]
    role = min(map(role_of, paths), key=ROLES.index, default="")
    main = [path for path in paths if role_of(path) == role][:_MOST_FILES]
    texts = safe_texts({path: change[path] for path in main})
    diff = diff_of(texts, room, today=renames.today)
    return diff and diff + not_shown([path for path in paths if path not in texts])


def safe_texts(change: Change) -> Texts:
    """The texts of those changed files that may be shown, without their secrets.

    That leaves out a file that is generated, binary or huge, is meant for secrets, or holds a key.
    Whole files are masked, since a diff could part a secret from what marks it as one.
    """
    safe = {}
    for path, sides in change.items():
        is_data = any(len(data) > LARGEST_FILE or is_binary(data) for data in filter(None, sides))
        if sides[0] == sides[1] or is_data or not role_of(path):
            continue
        texts = [data if data is None else text_of(data) for data in sides]
        if not any(is_generated(path, t) or "PRIVATE KEY-----" in t for t in filter(None, texts)):
            safe[path] = redact_all(texts)
    return safe


def diff_of(
    texts: Texts, room: int, lines: range = ANYWHERE, today: Callable[[str], str] = str
) -> str:
    """The unified diff of some files, which share about `room` characters. "" if none differs.

    Given `lines` of the old text, it shows only the changes near those. `today` tells where a file
    is now: one that has moved is given both names, since a lesson's globs need the new one.
    """
    diffs = {path: "\n".join(_rows(*sides, lines=lines)) for path, sides in texts.items()}
    diffs = {path: diff for path, diff in diffs.items() if diff}
    # The shortest come first, so that the room which they do not need goes to the others.
    for number, path in enumerate(sorted(diffs, key=lambda path: len(diffs[path]))):
        share = max(room // (len(diffs) - number), _LONGEST_LINE)
        if len(diffs[path]) > share:
            diffs[path] = diffs[path][:share].rpartition("\n")[0] + "\n(cut)"
        room -= len(diffs[path])
    now = {path: "" if texts[path][1] is None else today(path) for path in diffs}
    return "\n".join(f"--- {_heading(path, now[path])}\n{diffs[path]}" for path in diffs)


def not_shown(paths: Sequence[str]) -> str:
    """A further line for a diff, which names the files that it leaves out; or "" for none."""
    names = one_line(", ".join(paths), _LONGEST_LINE)
    return names and f"\n--- {names} (changed, and not shown)"


def sides_of(patch: str) -> tuple[str, str]:
    """The lines that a patch shows, as they were before it and after it."""
    rows = [row for row in patch.splitlines() if not row.startswith(("@@", "\\"))]
    old, new = ("".join(f"{row[1:]}\n" for row in rows if row[:1] != other) for other in "+-")
    return old, new


def encoded(text: str | None) -> bytes | None:
    """One side of a file in `Texts`, as a `Change` has it."""
    return text if text is None else text.encode(errors="replace")


def _heading(path: str, now: str) -> str:
    return one_line(path if path == now else f"{path} (now {now or 'gone'})")


def _rows(*sides: str | None, lines: range) -> Iterator[str]:
    """The rows of one file's diff. Given `lines`, only of the hunks that hold one of them."""
    # Masked first, since a diff's `-` would hide a card number or a home folder that it touches.
    texts = (without_personal_data(text or "").removesuffix("\n") for text in sides)
    old, new = (text.split("\n") if text else [] for text in texts)
    diff = "\n".join(unified_diff(old, new, n=_CONTEXT, lineterm=""))
    for hunk in re.split(r"\n(?=@@ )", diff)[1:]:
        header, *rows = hunk.split("\n")
        first = int(re.findall(r"\d+", header)[0])
        of_old = [at for at, row in enumerate(rows) if not row.startswith("+")]
        if lines and not (lines.start < first + len(of_old) and first < lines.stop):
            continue
        # A long hunk would be cut before it came to the lines.
        if (skipped := lines.start - first - _LEAD_IN) > 0:
            rows = ["(cut)", *rows[of_old[skipped] :]]
        yield from (row[:_LONGEST_LINE].rstrip() for row in (header, *rows))
