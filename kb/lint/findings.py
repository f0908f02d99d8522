"""What a lint finds, which findings a comment silences, and which of them a change has brought."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property

from kb.core import lints
from kb.core.lints import Check
from kb.core.text import one_line
from kb.redact import redact

_IGNORE = r"kb-ignore:\s*([^\s,]+(?:,\s*[^\s,]+)*)"
_SHORTEST_PREFIX = 6
_SHOWN_CHARACTERS = 200
_MASKED_CHARACTERS = 2000  # more than is shown, since a part of a secret is not recognised


class File:
    """A version of a file: its path from the project's root, and its text."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


class Finding:
    """One place where a lint matches. `text` is what it matched, and lines count from 1."""

    def __init__(self, check: Check, file: File, line: int, end_line: int, text: str) -> None:
        self.check = check
        self.file = file
        self.line = line
        self.end_line = end_line
        self.text = text
        self.level = lints.level_of(check.lint)
        self.unmet_needs: list[str] = []
        self.is_ignored = _is_ignored(check, file.lines, line, end_line)

    @property
    def signature(self) -> str:
        """What stays the same when the code is moved, indented or run through a formatter.

        A regex often matches only a few characters, so its whole lines stand for it.
        """
        is_text = "regex" in self.check.lint
        code = "".join(self.file.lines[self.line - 1 : self.end_line]) if is_text else self.text
        return f"{self.check.name} {_unformatted(code)}"

    @property
    def code(self) -> str:
        """Its first line, to be shown. Secrets are masked, since it goes to models and CI logs."""
        line = self.file.lines[self.line - 1].lstrip()[:_MASKED_CHARACTERS]
        return one_line(redact(line), _SHOWN_CHARACTERS)


def new_among(after: Sequence[Finding], before: Sequence[Finding]) -> list[Finding]:
    """The findings after a change that were not there before it.

    Each earlier finding accounts for one later one. It is the same one if it is at the same place
    with the same text; or if it starts on a line that the change left alone, as when a function's
    body is edited; or if its code is now elsewhere, in any file.
    """
    if not Counter(map(_moved, after)) - Counter(map(_moved, before)):
        return []
    places = _places({f.file.path: f.file for f in before}, {f.file.path: f.file for f in after})

    def at_the_same_place(finding: Finding) -> Hashable:
        place = places.get(finding.file, {}).get(finding.line, id(finding))
        return finding.check, finding.is_ignored, finding.file.path, place

    def with_the_same_text(finding: Finding) -> Hashable:
        return at_the_same_place(finding), "".join(finding.text.split())

    def on_a_kept_line(finding: Finding) -> Hashable:
        is_kept = places.get(finding.file, {}).get(finding.line, -1) >= 0
        return at_the_same_place(finding) if is_kept else id(finding)

    for identity in (with_the_same_text, on_a_kept_line, _moved):
        after, before = _without(after, before, identity), _without(before, after, identity)
    return list(after)


def _unformatted(code: str) -> str:
    """Code without what formatters change: blanks, the style of quotes and trailing marks."""
    return re.sub(r"[,;](?=[)\]}]|$)", "", "".join(code.split())).replace("'", '"')


def _moved(finding: Finding) -> Hashable:
    """What a finding shares with the same one in any other place."""
    return finding.signature, finding.is_ignored


def _without(
    findings: Sequence[Finding], others: Sequence[Finding], identity: Callable[[Finding], Hashable]
) -> list[Finding]:
    """The findings that are left when each of the others has taken away one that is like it."""
    unpaired, left = Counter(map(identity, others)), []
    for finding in findings:
        unpaired[key := identity(finding)] -= 1
        if unpaired[key] < 0:
            left.append(finding)
    return left


def _places(before: Mapping[str, File], after: Mapping[str, File]) -> dict[File, dict[int, int]]:
    """For both versions of each file, a number for each line that is the same at the same place.

    A line that was kept has its old number. All lines of a rewritten part share a negative one.
    """
    places: dict[File, dict[int, int]] = {}
    for path in before.keys() & after.keys():
        old, new = before[path], after[path]
        places[old], places[new] = {}, {}
        for kind, old_start, old_end, new_start, new_end in _parts(old.lines, new.lines):
            for file, start, end in ((old, old_start, old_end), (new, new_start, new_end)):
                for at in range(start, end):
                    places[file][at + 1] = old_start + at - start if kind == "equal" else ~old_start
    return places


def _parts(old: list[str], new: list[str]) -> Iterator[tuple[str, int, int, int, int]]:
    """difflib's opcodes. It is slow on a long file, so it gets only the middle that differs."""
    head = _alike_at_the_start(old, new)
    tail = _alike_at_the_start(old[head:][::-1], new[head:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    yield "equal", 0, head, 0, head
    middle = SequenceMatcher(None, old[head:old_end], new[head:new_end])
    for kind, a, b, c, d in middle.get_opcodes():
        yield kind, head + a, head + b, head + c, head + d
    yield "equal", old_end, len(old), new_end, len(new)


def _alike_at_the_start(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (was, now) in pairs if was != now), min(len(old), len(new)))


def _is_ignored(check: Check, lines: Sequence[str], line: int, end_line: int) -> bool:
    """Whether `kb-ignore: ID` is on a finding's first or last line, or on its own just above."""
    comments = [lines[line - 1], lines[min(end_line, len(lines)) - 1]]
    while line > 1 and re.match(r"\W*kb-ignore:", lines[line - 2]):
        line -= 1
        comments.append(lines[line - 1])
    lists = (names for comment in comments for names in re.findall(_IGNORE, comment))
    words = (word.strip(" .:;*/%>}#").rstrip("-") for each in lists for word in each.split(","))
    names = (word.removeprefix(f"{check.store}:") for word in words)  # hooks show `STORE:ID`
    return any(
        name in (check.id, check.handle)
        or (len(name) >= _SHORTEST_PREFIX and check.id.startswith(name))
        for name in names
    )
