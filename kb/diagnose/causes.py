"""Find the lines that give the cause of an error, by the layout of the output and not by its tool.

A tool may *link* the cause to its headline, with "Caused by", an arrow or Python's "direct cause".
Or it only writes the cause nearby, where a line may as well be an explanation.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, islice, takewhile

from kb.diagnose.candidates import REACH, KeyLine, is_mild, weighed
from kb.diagnose.lines import GAP, Line
from kb.diagnose.shapes import (
    Claim,
    Shape,
    continues,
    is_advice,
    is_wrapper,
    moves_on,
    trouble_words,
)
from kb.diagnose.statement import is_known, specificity
from kb.diagnose.tables.words import FILLERS, MILD

_LINK = re.compile(r"(?i)(?:\[?(?:caused by|(?:root )?cause|reason|because)\]?:|--->)\s*")
_NUMBERED = re.compile(r"\d+: (?=\S+ )")
_PROGRESS_OR_RULE = re.compile(r"[A-Z][a-z]+(?:ing|ed) |[-=_]{20}|.*━{10}")
LONGEST_MESSAGE = 8  # lines between a headline and its link, not counting a stack trace
MAX_NEARBY = 5  # lines that may each be the cause
JUST_ABOVE = 3  # lines


class Causes:
    """The causes in one output. `keys` are the lines that may state errors, by their index."""

    def __init__(self, lines: list[Line], shapes: list[Shape], keys: Mapping[int, KeyLine]) -> None:
        self._lines, self._shapes, self._keys = lines, shapes, keys

    def linked_to(self, key: KeyLine) -> list[KeyLine]:
        """The cause that is linked to an error, then its cause, and so on down to the root."""
        chain: dict[int, KeyLine] = {}
        at = self._next_link(key.at)
        while at is not None and at != key.at and at not in chain:
            chain[at] = self._read(at)
            at = self._next_link(at)
        return [cause for cause in chain.values() if not cause.generic]

    def of(self, key: KeyLine) -> list[KeyLine]:
        """The root of an error's chain, or else the lines nearby among which its cause may be.

        A compiler's finding and a known error are complete in themselves.
        """
        if chain := self.linked_to(key):
            return chain[-1:]
        if key.shape.located or key.guessed or is_known(key.statement):
            return []
        nearby = map(self._read, self._below(key.at) or self._above(key))
        worded = {cause.statement.words: cause for cause in nearby}
        worded.pop(key.statement.words, None)  # an error that is printed twice is not its own cause
        return [each for each in worded.values() if specificity(each.statement) >= 1][:MAX_NEARBY]

    def _next_link(self, at: int) -> int | None:
        lines, shapes = self._lines, self._shapes
        if raised := self._raised_before(at, "was the direct cause"):
            return raised[0]
        said = 0
        for below in range(at + 1, len(lines)):
            line, shape = lines[below], shapes[below]
            if link := _LINK.match(line.text):
                return below if line.text[link.end() :] else self._cause_in_block(below)
            if not said and shape.message and _points_down(lines[at], line):
                return below
            said += bool(shape.message) and not continues(lines[below - 1], line)
            is_another = shape.claim >= Claim.LABELLED and line.indent <= lines[at].indent
            if is_another or said > LONGEST_MESSAGE or moves_on(line.text):
                break
        return None

    def _raised_before(self, at: int, phrase: str) -> list[int]:
        """The exception that Python prints before this one's traceback and joins by the phrase."""
        shapes = self._shapes
        traceback = takewhile(lambda i: not shapes[i].message, range(at - 1, -1, -1))
        joint = next((i for i in traceback if phrase in self._lines[i].text), 0)
        raised = (i for i in reversed(range(joint)) if shapes[i].claim == Claim.EXCEPTION)
        return list(islice(raised, 1))

    def _cause_in_block(self, link: int) -> int | None:
        """Under a bare "Caused by:", the last of a numbered list, or else the firmest error."""
        lines = self._lines
        under = takewhile(
            lambda i: lines[i].indent > lines[link].indent or lines[i].text in ("", GAP),
            range(link + 1, len(lines)),
        )
        block = [at for at in under if lines[at].text]
        if block and _NUMBERED.match(lines[block[0]].text):
            return [at for at in block if _NUMBERED.match(lines[at].text)][-1]
        errors = [self._keys[at] for at in block if at in self._keys and not self._keys[at].generic]
        if errors:
            return max(errors, key=lambda key: key.strength).at
        return max((at for at in block if self._shapes[at].message), default=None)

    def _below(self, headline: int) -> list[int]:
        """The lines of the first paragraphs under a headline, and of those that tell of trouble.

        A paragraph that a line such as "Could not resolve it:" opens shows the rest to be context.
        """
        shapes = self._shapes
        paragraphs = list(self._paragraphs(headline))
        troubled = [each for each in paragraphs if any(shapes[at].claim for at in each)]
        is_announced = any(each[1:] and shapes[each[0]].message[-1] == ":" for each in troubled)
        chosen = {at for each in troubled + paragraphs[: 0 if is_announced else 2] for at in each}
        said = [at for at in chosen if self._may_be_cause(headline, at)]
        return sorted(said, key=lambda at: (is_mild(shapes[at]), at))

    def _paragraphs(self, headline: int) -> Iterator[list[int]]:
        """The paragraphs after a headline, less their advice, until its report is plainly over."""
        lines = self._lines
        reach = range(headline + 1, min(headline + REACH, len(lines)))
        report = takewhile(lambda at: not self._ends_report(headline, at), reach)
        for has_text, paragraph in groupby(report, key=lambda at: bool(lines[at].text)):
            unadvised = takewhile(lambda at: not is_advice(lines[at].text), paragraph)
            if has_text and (said := [at for at in unadvised if self._shapes[at].message]):
                yield said

    def _ends_report(self, headline: int, at: int) -> bool:
        line, shape = self._lines[at], self._shapes[at]
        if shape.frame or shape.prose or shape.test or shape.claim == Claim.WARNED:
            return True
        is_elsewhere = line.fenced != self._lines[headline].fenced or line.text == GAP
        is_next_part = is_mild(shape) and _PROGRESS_OR_RULE.match(line.text)
        return bool(is_elsewhere or is_next_part) or is_wrapper(line.text) or moves_on(line.text)

    def _may_be_cause(self, headline: int, at: int) -> bool:
        """False for a label, a piece of code, and the indented rest of the headline's sentence."""
        title, shape = self._shapes[headline], self._shapes[at]
        is_indented = self._lines[at].indent > self._lines[headline].indent
        if is_indented and at == headline + 1 and title.message.rpartition(" ")[2] in FILLERS:
            return False
        # Unless it says that something failed, an exception is its own reason: output just goes on.
        is_complete = title.claim == Claim.EXCEPTION and trouble_words(title.message) <= MILD
        if is_complete and not (is_indented or shape.claim or title.message.endswith(":")):
            return False
        words = sum(word.rstrip(".,").isalpha() for word in shape.message.split())
        if is_mild(shape):  # far below, a line with no troubled word is just more output
            return words >= 2 and at - headline <= LONGEST_MESSAGE
        return words > 0

    def _above(self, key: KeyLine) -> list[int]:
        """A line that only says what could not be done may sum up the error just before it."""
        if raised := self._raised_before(key.at, "During handling"):
            return raised
        error = key.statement
        if "not" not in error.words or error.condition or key.shape.claim < Claim.LABELLED:
            return []
        above = (self._keys[at] for at in range(key.at - JUST_ABOVE, key.at) if at in self._keys)
        return [k.at for k in above if k.shape.claim >= Claim.PROGRAM and not k.shape.test][-1:]

    def _read(self, at: int) -> KeyLine:
        """The line as an error, even if nothing in its own shape says that it is one."""
        text = self._lines[at].text
        mark = _LINK.match(text) or _NUMBERED.match(text)
        if at in self._keys and (not mark or self._shapes[at].claim >= Claim.LABELLED):
            return self._keys[at]
        message = text[mark.end() :] if mark else self._shapes[at].message
        return weighed(self._lines, self._shapes, at, Shape(Claim.TROUBLED, message))


def _points_down(headline: Line, line: Line) -> bool:
    """Whether an arrow puts the line under the headline. A quotation's `>` is on both alike."""
    is_deeper = line.number <= headline.number + 2 and len(line.prefix) > len(headline.prefix)
    return "─▶" in line.prefix or (is_deeper and line.prefix.endswith("> "))
