"""Choose the key lines: those that tell what went wrong, among wrappers, logs, code and prose.

A line's strength comes from its shape and from how much it says. Then the course of the run counts:
an error that the run got past did not stop it, however firmly it was stated.

An error's cause is found by the layout of the output, whatever the tool. A tool may link the cause
to its headline, with "Caused by", an arrow or Python's "direct cause". Or it only writes the cause
nearby, where a line may as well be an explanation.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from kb.diagnose.candidates import (
    FAILED_TEST,
    LAST_WORDS,
    NOTICE,
    PASSED,
    REACH,
    WARNING,
    KeyLine,
    candidates,
    is_mild,
    weighed,
)
from kb.diagnose.lines import GAP, Line
from kb.diagnose.shapes import (
    Claim,
    Shape,
    continues,
    is_advice,
    is_progress,
    is_wrapper,
    moves_on,
    shapes_of,
    trouble_words,
)
from kb.diagnose.statement import ASSERTION, is_known, named_subjects, specificity
from kb.diagnose.tokens import substance
from kb.diagnose.words import FILLERS, MILD

MAX_KEY_LINES, MAX_OTHERS, MAX_PEERS = 6, 6, 12
PEER_SHARE = 0.72  # of the main line's strength, for another line to count as an error too
BESIDE = 4  # lines
SAYS_ENOUGH = 4  # telling words: an assertion with fewer is known by its test
# Lines of progress after an error which show that it did not stop the run. A build's other jobs
# go on for longer after a compiler's error.
CARRIED_ON, CARRIED_ON_IN_BUILD = 4, 25
CLEAN_UP = 8  # lines: a failed script may run a few more commands before it exits
_COMPARING = {"expect", "want", "actual"}

_LINK = re.compile(r"(?i)(?:\[?(?:caused by|(?:root )?cause|reason|because)\]?:|--->)\s*")
_NUMBERED = re.compile(r"\d+: (?=\S+ )")
_PROGRESS_OR_RULE = re.compile(r"[A-Z][a-z]+(?:ing|ed) |[-=_]{20}|.*━{10}")
LONGEST_MESSAGE = 8  # lines between a headline and its link, not counting a stack trace
MAX_NEARBY = 5  # lines that may each be the cause
JUST_ABOVE = 3  # lines


class Evidence(NamedTuple):
    """The errors that one output states."""

    keys: list[KeyLine]  # the main error, then those stated about as firmly
    others: list[KeyLine]  # weaker errors, which the run did not get past either


def find_evidence(lines: list[Line]) -> Evidence:
    """The lines that state the output's errors, the main one first. Both lists may be empty."""
    shapes = shapes_of(lines)
    found = _in_code_if_any(lines, list(candidates(lines, shapes)))
    found = _with_passed_weakened(lines, shapes, found)
    if exits := [key.at for key in found if key.is_exit]:
        found = _without_epilogue(lines, found, exits) + _last_words(lines, shapes, exits[0])
    ranked = sorted(found, key=lambda key: (-key.strength, key.at))
    if not ranked:
        return Evidence([], [])
    main = ranked[0]
    standing = [key for key in ranked if _stands(key, main)]
    peers = [key for key in standing if _is_peer(key, main)]
    if main.shape.located:  # a compiler's later errors often follow from its first
        alike = [k for k in standing if k.shape.located and k.shape.claim == main.shape.claim]
        main = min(alike, key=lambda key: key.at, default=main)
    causes = Causes(lines, shapes, {key.at: key for key in found})
    main, peers = _led_by_the_cause(causes, main, _distinct(peers)[:MAX_PEERS])
    tests = [key for key in ranked if key.shape.test and not key.generic]
    keys = _distinct([*_with_tests(main, tests), *causes.of(main), *peers])[:MAX_KEY_LINES]
    others = [key for key in standing if _is_credible(key, main) and not is_mild(key.shape)]
    stated = _distinct([*keys, *others])[: len(keys) + MAX_OTHERS]
    stated = [_with_cause(causes, key) for key in stated]
    return Evidence(stated[: len(keys)], stated[len(keys) :])


def _led_by_the_cause(
    causes: Causes, main: KeyLine, peers: list[KeyLine]
) -> tuple[KeyLine, list[KeyLine]]:
    """The main error and its peers, once the deepest linked cause that says enough has the lead.

    Its wrappers stay peers where they name a subject, or where the cause could be anything's.
    """
    cause = next(filter(_stands_alone, reversed(causes.linked_to(main))), main)
    error = cause.statement
    if not named_subjects(error) and (error.condition or substance(error.words) < 2):
        return cause, peers
    wrappers = [key for key in peers if cause.at in (link.at for link in causes.linked_to(key))]
    return cause, [key for key in peers if key not in wrappers or key.statement.subjects]


def _stands_alone(cause: KeyLine) -> bool:
    """Whether a cause is understood without its headline, as "Permission denied" is not."""
    error = cause.statement
    return is_known(error) or bool(named_subjects(error)) or specificity(error) >= 3


def _with_cause(causes: Causes, key: KeyLine) -> KeyLine:
    errors = [cause.statement for cause in causes.of(key)]
    statement = key.statement._replace(
        cause=tuple(word for error in errors for word in error.words),
        cause_about=tuple(
            name
            for error in errors
            for name in (*sorted(named_subjects(error)), error.code)
            if name
        ),
        wraps=bool(causes.linked_to(key)),
    )
    return key._replace(statement=statement)


def _in_code_if_any(lines: list[Line], keys: list[KeyLine]) -> list[KeyLine]:
    """If a report has its error in a code block, the lines around that are a person's."""
    if not any(lines[key.at].fenced and key.strength >= NOTICE for key in keys):
        return keys
    return [key for key in keys if lines[key.at].fenced or key.shape.claim >= Claim.LABELLED]


def _with_passed_weakened(
    lines: list[Line], shapes: list[Shape], keys: list[KeyLine]
) -> list[KeyLine]:
    """Errors after which the run went on, and failed only later, rank low."""
    key_at = {key.at: key for key in keys}
    under_test = set(_under_failed_tests(lines, key_at))
    # Passing tests log errors too. Those under a failed test are the ones that count.
    tests_explain = any(
        key.shape.claim >= Claim.LABELLED and (not key.generic or key.statement.condition)
        for key in keys
        if key.at in under_test
    )
    failure = None  # the index of the next report of a failure
    moved_on, progress = False, 0  # between this line and that report
    for at in reversed(range(len(lines))):
        key = key_at.get(at)
        if failure is not None and lines[at].fenced != lines[failure].fenced:
            failure = None  # another paste
        if key is None or is_mild(key.shape):
            moved_on = moved_on or moves_on(lines[at].text)
            progress += is_progress(lines[at], shapes[at])
        if key is None or key.shape.claim <= Claim.WARNED:
            continue
        ends_a_run = key.shape.test or (key.generic and is_wrapper(key.shape.message))
        ran_until_killed = failure is None and progress >= CARRIED_ON_IN_BUILD
        key_at[at] = key._replace(passed=ran_until_killed and not (ends_a_run or key.generic))
        if ends_a_run or (failure is None and key.shape.claim >= Claim.PROGRAM):
            failure, moved_on, progress = at, False, 0
        elif failure is None or at in under_test:
            continue
        elif moved_on and failure - at > CLEAN_UP:  # an earlier step's: no more than a warning
            key_at[at] = key._replace(strength=WARNING + key.strength / 100, passed=True)
        elif key.generic and key.shape.claim >= Claim.LOGGED and key.shape.message[-1] != ":":
            progress = 0  # "error: build failed" ends a run too, though it may be any step's
        elif moved_on or tests_explain or progress >= _enough_progress(key):
            key_at[at] = _passed(key, progress)
    return list(key_at.values())


def _enough_progress(key: KeyLine) -> int:
    return CARRIED_ON_IN_BUILD if key.shape.located else CARRIED_ON


def _under_failed_tests(lines: list[Line], key_at: dict[int, KeyLine]) -> Iterator[int]:
    """The lines from a failed test's name to the next sign that its report is over."""
    is_under = False
    for at, line in enumerate(lines):
        key = key_at.get(at)
        if key and key.shape.test and not key.generic:
            is_under = True
        elif is_under and (moves_on(line.text) or (key and key.is_exit and not line.indent)):
            is_under = False
        if is_under:
            yield at


def _passed(key: KeyLine, progress: int) -> KeyLine:
    """It counts only if nothing better does, and then the less progress after it the better."""
    strength = PASSED + 0.3 * key.strength / (key.strength + progress)
    return key._replace(strength=min(key.strength, strength), passed=True)


def _without_epilogue(lines: list[Line], keys: list[KeyLine], exits: list[int]) -> list[KeyLine]:
    """What follows the exit of a failed program is said by whatever ran it."""
    first_error = min((key.at for key in keys if not key.generic), default=len(lines))
    # With no error above them, only a whole chain of exits shows that the run is over.
    exits = [at for at in exits if at > first_error or len(exits) > 2]

    def is_epilogue(key: KeyLine) -> bool:
        has_cause = key.shape.test or key.statement.condition or key.statement.error_type
        if has_cause or key.generic or lines[key.at].indent:
            return False
        if key.shape.claim <= Claim.TROUBLED and any(0 < key.at - at <= CLEAN_UP for at in exits):
            return True
        is_explained = any(k.at < exits[-1] and k.strength >= FAILED_TEST for k in keys)
        return key.at > exits[-1] and (is_explained or len(exits) > 2)

    return [key for key in keys if not (exits and is_epilogue(key))]


def _last_words(lines: list[Line], shapes: list[Shape], end: int) -> list[KeyLine]:
    """What a program said just before it failed: its error, if that has no shape that kb knows."""
    for at in reversed(range(max(end - BESIDE, 0), end)):
        message = shapes[at].message
        if shapes[at].claim or not message or message.split()[0].endswith("ing"):
            continue
        key = weighed(lines, shapes, at, shapes[at])
        if specificity(key.statement) >= 2:
            return [key._replace(strength=LAST_WORDS, guessed=True)]
    return []


def _stands(key: KeyLine, main: KeyLine) -> bool:
    """Whether it is an error that may have stopped the run."""
    if key.generic or key.shape.test:
        return False
    if key.guessed:
        return main.passed or (main.guessed and not key.passed)
    if key.passed:
        return main.passed and abs(key.at - main.at) <= BESIDE
    return key.shape.claim != Claim.WARNED or main.shape.claim == Claim.WARNED


def _is_credible(key: KeyLine, main: KeyLine) -> bool:
    """A line with only a troubled word to show for itself counts when it is beside the main one."""
    is_marked = key.shape.claim >= Claim.PROGRAM or key.statement.condition or key.guessed
    return bool(is_marked) or abs(key.at - main.at) <= BESIDE


def _is_peer(key: KeyLine, main: KeyLine) -> bool:
    names_more = named_subjects(key.statement) and not named_subjects(main.statement)
    if names_more and abs(key.at - main.at) <= BESIDE and not is_known(main.statement):
        return True
    return _is_credible(key, main) and key.strength >= PEER_SHARE * main.strength


def _with_tests(main: KeyLine, tests: list[KeyLine]) -> list[KeyLine]:
    """All tests assert alike, so an assertion that says little is led by the tests' names."""
    error = main.statement
    has_kind = error.condition or error.error_type or error.code
    compares = not has_kind and (main.generic or not _COMPARING.isdisjoint(error.words))
    is_assertion = error.condition == ASSERTION or compares
    if main.shape.test or (tests and is_assertion and specificity(error) < SAYS_ENOUGH):
        return [tests[0] if tests else main, main, *tests]
    return [main, *tests[:1]] if is_assertion or not has_kind else [main]


def _distinct(keys: list[KeyLine]) -> list[KeyLine]:
    first: dict[object, KeyLine] = {}
    for key in keys:
        error = key.statement
        first.setdefault((error.words, error.detail, error.subjects, error.code), key)
    return list(first.values())


# The cause of an error


class Causes:
    """Finds the causes of errors in one output.

    `keys` are the lines that may state errors, by their index.
    """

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
        """The lines that give an error's cause: the last linked one, or else some lines nearby.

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
