"""Read each line that may state an error, with the detail under it, and weigh it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from kb.diagnose.lines import Line, is_third_party
from kb.diagnose.result import Statement
from kb.diagnose.shapes import (
    Claim,
    Shape,
    continues,
    is_advice,
    is_exit,
    is_sentence,
    is_wrapper,
    speaker_of,
    trouble_words,
)
from kb.diagnose.statement import (
    NOT_FOUND,
    is_known,
    named_subjects,
    read_error,
    read_test,
    specificity,
)
from kb.diagnose.tokens import stem
from kb.diagnose.words import MILD

MAX_DETAILS = 3
REACH = 40  # lines below a headline that may hold its detail
SHORT_TEXT = 3  # lines; a text this short is taken to be a message, whatever its shape
# The least strength of each sort of line. A bare failure outranks a warning, or two builds that
# fail for unknown reasons would be joined by a warning that they share.
WARNING, BARE_FAILURE, LAST_WORDS, PASSED = 1.0, 2.0, 2.5, 2.6
NOTICE, FAILED_TEST, TELLING = 2.95, 3.0, 3.3


class KeyLine(NamedTuple):
    """A line that may state an error. The one with the most `strength` is the main one."""

    at: int  # its index among the lines
    shape: Shape
    statement: Statement
    masked: str
    strength: float
    details: tuple[int, ...] = ()  # the indexes of the lines that complete it
    generic: bool = False  # it says that something failed, and no more
    passed: bool = False  # the run went on after it
    guessed: bool = False  # it may be no error at all

    @property
    def is_exit(self) -> bool:
        """Whether it reports that a program has ended in failure."""
        return self.generic and is_exit(self.shape.message)


def candidates(lines: list[Line], shapes: list[Shape]) -> Iterator[KeyLine]:
    """Each line of the output that may state an error, in order, with its strength."""
    short = sum(bool(line.text) for line in lines) <= SHORT_TEXT
    headings: dict[int | None, KeyLine] = {}  # by the line that gives their message
    for at, shape in enumerate(shapes):
        if not shape.message:
            continue
        if shape.test:
            key = _failed_test(lines, at, shape)
        elif at in headings:
            key = weighed(lines, shapes, at, _under_heading(lines, at, shape, headings[at]))
        else:
            key = weighed(lines, shapes, at, shape)
        if not short and _may_be_notice(key):
            key = key._replace(strength=NOTICE, guessed=True)
        if key.shape.claim or short or is_known(key.statement) or key.statement.code:
            below = _introduced_by(lines, shapes, key)
            headings[below] = key
            if below and _is_bare_code(key.statement):  # the line below takes it over
                key = key._replace(generic=True, strength=BARE_FAILURE)
            yield key


def _may_be_notice(key: KeyLine) -> bool:
    if key.statement.condition or key.statement.code or key.generic:
        return False
    return key.shape.claim == Claim.TROUBLED and is_mild(key.shape)


def _failed_test(lines: list[Line], at: int, shape: Shape) -> KeyLine:
    """Some runners give the name, or the rest of it, on the lines below, up to a colon."""
    below = list(takewhile(lambda line: line.text, lines[at + 1 : at + 1 + MAX_DETAILS]))
    end = next((count for count, line in enumerate(below, 1) if line.text.endswith(":")), 0)
    rest = below[:end]
    is_nested = all(outer.indent < inner.indent for outer, inner in pairwise([lines[at], *rest]))
    is_nameless = not read_test(shape.message).statement.subjects
    if not (is_nested or is_nameless) or any(": " in line.text for line in rest):
        rest = []
    statement, name = read_test(" ".join([shape.message, *(line.text for line in rest)]))
    details = tuple(range(at + 1, at + 1 + len(rest)))
    if not statement.subjects or ("/" in name and " " not in name):  # many tests share a file
        return KeyLine(at, shape, Statement(), name, BARE_FAILURE + 0.4, generic=True)
    return KeyLine(at, shape, statement, name, FAILED_TEST, details)


def _introduced_by(lines: list[Line], shapes: list[Shape], key: KeyLine) -> int | None:
    """A line that ends in a colon, or says only that something failed, introduces the next."""
    announces = _announces(key.shape.message) or _is_bare_code(key.statement)
    if key.shape.claim < Claim.TROUBLED or not (key.generic or announces or key.shape.test):
        return None
    start = key.at + 1 + (len(key.details) if key.shape.test else 0)
    below = [at for at in range(start, min(start + REACH, len(lines))) if shapes[at].message]
    for at in below[: 1 if key.shape.test else MAX_DETAILS]:
        shape, depth = shapes[at], lines[at].indent - lines[key.at].indent
        if shape.prose or shape.claim == Claim.WARNED or depth < 0:
            break
        is_next = not any(line.text for line in lines[start:at])
        if not (is_mild(shape) or key.is_exit) or depth > 0 or (announces and is_next):
            return at
        if is_sentence(shape.message):
            break
    return None


def _is_bare_code(statement: Statement) -> bool:
    return bool(statement.code) and statement.words in ((), (stem("code"),))


def _announces(message: str) -> bool:
    return message.endswith((":", ": |-")) and not is_advice(message.rpartition(". ")[2])


def _under_heading(lines: list[Line], at: int, shape: Shape, heading: KeyLine) -> Shape:
    """The line takes over its heading's claim, and its code if that is all the heading has."""
    code = heading.statement.code if _is_bare_code(heading.statement) else ""
    rest = _wrapped_rest(lines, at) if shape.claim <= Claim.TROUBLED else ""
    claim = max(shape.claim, min(heading.shape.claim, Claim.LOCATED), Claim.PROGRAM)
    return shape._replace(claim=claim, message=f"{shape.message}{rest} {code}".rstrip())


def _wrapped_rest(lines: list[Line], at: int) -> str:
    pairs = takewhile(lambda pair: continues(*pair), pairwise(lines[at : at + 3]))
    return "".join(f" {line.text}" for _, line in pairs)


def _details(lines: list[Line], shapes: list[Shape], at: int) -> tuple[int, ...]:
    """The lines under a headline that say which of its causes this is."""
    block: list[int] = []
    for below in range(at + 1, min(at + REACH, len(lines))):
        line = lines[below]
        # A title, then the place in the source, and then a paragraph that explains it.
        is_title = bool(block) and lines[block[0]].text.startswith("on ")
        is_aside = is_advice(line.text) and line.indent == lines[at].indent and not block
        if not line.text or is_aside or (is_title and not line.text[0].isupper()):
            continue
        if shapes[below].frame or is_advice(line.text) or not _is_under(line, lines[at]):
            is_announced = not block and _announces(shapes[at].message)
            block = [below] if is_title or is_announced else block
            break
        block.append(below)
    said = [i for i in block if shapes[i].message not in ("", "Caused by:") and not shapes[i].test]
    said = [i for i in said if not is_wrapper(shapes[i].message)]
    troubled = [i for i in said if shapes[i].claim >= Claim.TROUBLED]
    return tuple(troubled or said)[:MAX_DETAILS]


def _is_under(line: Line, headline: Line) -> bool:
    return line.indent > headline.indent or line.text.startswith(("- ", "* ", "Caused by:"))


def weighed(lines: list[Line], shapes: list[Shape], at: int, shape: Shape) -> KeyLine:
    """The line at an index, read as an error together with any detail under it.

    Its strength starts as its shape's claim. It rises with each thing that identifies the error,
    such as a code, and is cut if the line says only that something failed.
    """
    frame = _innermost_frame(lines, shapes, at) if shape.claim >= Claim.LABELLED else ""
    if "_execute_child" in frame:  # Python's message does not say that the file was to be run
        shape = shape._replace(message=f"{shape.message} (exec)")
    wrapper = is_wrapper(shape.message)
    details = _details(lines, shapes, at) if shape.claim >= Claim.TROUBLED and not wrapper else ()
    detail = "; ".join(shapes[below].message for below in details)
    statement, masked = read_error(shape.message, detail, shape.located, is_third_party(frame))
    statement = statement._replace(speaker=speaker_of(lines[at].text))
    if shape.claim == Claim.PLAIN and statement.code and statement.code in shape.message[:12]:
        shape = shape._replace(claim=Claim.LOCATED)  # a linter's "F401 ..."
    says = specificity(statement)
    if not statement.words and shape.message.rpartition(":")[2].isdigit():
        says = 0  # a type and a position: the message is below
    if says < 1 or (wrapper and not _is_particular(statement)):
        kind_only = Statement(error_type=statement.error_type, condition=statement.condition)
        strength = _generic_strength(shape, statement)
        return KeyLine(at, shape, kind_only, masked, strength, generic=True)
    if shape.claim == Claim.WARNED:
        strength = WARNING + 0.1 * min(says, 5) + 0.3 * bool(statement.condition)
    else:
        strength = shape.claim + _evidence(shape, statement, says) - 3 * wrapper
        strength += any(below.frame for below in shapes[at + 1 : at + 2])
        strength = max(strength, TELLING) if shape.claim >= Claim.TROUBLED else strength
    return KeyLine(at, shape, statement, masked, strength, details)


def _is_particular(statement: Statement) -> bool:
    """Whether a wrapper's line gives the cause too, in words that the table knows."""
    is_classed = statement.condition not in ("", NOT_FOUND)
    return is_known(statement) or (is_classed and bool(named_subjects(statement)))


def _generic_strength(shape: Shape, statement: Statement) -> float:
    if shape.claim >= Claim.LABELLED and statement.condition:
        return shape.claim - 1  # a failed assertion is the error, however little it says
    return BARE_FAILURE * (shape.claim >= Claim.TROUBLED) + shape.claim / 20


def _evidence(shape: Shape, statement: Statement, says: float) -> float:
    evidence = 0.3 * min(says, 5) + 0.7 * bool(statement.code)
    evidence += 2 * is_known(statement) + bool(statement.condition)
    evidence += 0.7 * bool(named_subjects(statement))
    if not statement.condition:
        evidence -= 2 * (says < 2)
        evidence -= shape.claim == Claim.TROUBLED and is_mild(shape)
    return evidence - 2 * shape.message.endswith("...")  # cut short, as in a runner's summary


def is_mild(shape: Shape) -> bool:
    """Whether a line is no surer a sign of an error than "already up to date" is."""
    if shape.claim == Claim.TROUBLED:
        return trouble_words(shape.message) <= MILD and not is_wrapper(shape.message)
    return shape.claim < Claim.TROUBLED


def _innermost_frame(lines: list[Line], shapes: list[Shape], at: int) -> str:
    """It stands above a Python error, and below any other."""
    above = [line.text for line in lines[max(at - 4, 0) : at] if 'File "' in line.text]
    below = [lines[i].text for i in range(at + 1, min(at + 3, len(lines))) if shapes[i].frame]
    return next(iter(above[::-1] + below), "")
