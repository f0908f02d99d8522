"""Find the lines that state the error, among wrappers, logs, source code and prose."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kb.diagnose.conditions import LOOSE, condition_named
from kb.diagnose.lines import Line
from kb.diagnose.result import OWN, Statement
from kb.diagnose.roles import is_third_party
from kb.diagnose.shapes import (
    EXCEPTION,
    LABELLED,
    LOCATED,
    LOGGED,
    PLAIN,
    PROGRAM,
    TROUBLED,
    WARNED,
    Shape,
    is_frame,
    shape_of,
)
from kb.diagnose.statement import read_message, specificity
from kb.diagnose.tables.words import TRAILERS

MAX_KEY_LINES = 6
PEER_SHARE = 0.72  # of the main line's strength, for another line to count as an error too
HEADING_REACH = 3  # lines below a heading that may hold its message
WRAP_WIDTH = 50  # a shorter line was not broken for lack of room
SHORT_TEXT = 3  # lines; a text this short is taken to be a message, whatever its shape
_DETAILS = ("symbol:",)  # a line that completes the message a few lines above it


class KeyLine(NamedTuple):
    strength: float
    at: int  # its index among the lines
    shape: Shape
    statement: Statement
    masked: str
    generic: bool  # it says that something failed, and no more


class _Heading(NamedTuple):
    """A line that passes its claim on to the message below it."""

    claim: int = PLAIN
    reach: int = 0  # lines still in its reach
    indent: int = -1  # a line with no sign of trouble must be indented further

    def introduces(self, line: Line, shape: Shape) -> bool:
        if self.reach <= 0 or not shape.message or shape.prose or shape.claim == WARNED:
            return False
        return shape.claim != PLAIN or line.indent > self.indent


def find_key_lines(lines: list[Line]) -> list[KeyLine]:
    """The main statement of the error, then other errors stated about as firmly."""
    ranked = sorted(_candidates(lines), key=lambda key: (-key.strength, key.at))
    if not ranked:
        return []
    main = ranked[0]
    if main.shape.located:  # a compiler's later errors often follow from its first
        peers = [k for k in ranked if k.shape.located and k.shape.claim == main.shape.claim]
        main = min((k for k in peers if not k.generic), key=lambda k: k.at, default=main)
    chosen = {_wording(main): main}
    for key in ranked:
        if not key.generic and key.strength >= PEER_SHARE * main.strength:
            chosen.setdefault(_wording(key), key)
    return list(chosen.values())[:MAX_KEY_LINES]


def _wording(key: KeyLine) -> tuple[object, ...]:
    return key.statement.words, key.statement.subjects, key.statement.code


def _candidates(lines: list[Line]) -> Iterator[KeyLine]:
    frames = [is_frame(line.text) for line in lines]
    short = sum(bool(line.text) for line in lines) <= SHORT_TEXT
    has_fences = any(line.fenced for line in lines)
    heading = _Heading()
    for index, shape in _shapes(lines, frames):
        line = lines[index]
        if shape.heading:
            heading = _Heading(LOGGED, reach=1)
            continue
        if heading.introduces(line, shape):
            rest = _wrapped_rest(lines, index) if shape.claim <= TROUBLED else ""
            claim = max(shape.claim, heading.claim)
            shape = shape._replace(claim=claim, message=shape.message + rest)
        heading = heading._replace(reach=heading.reach - 1)
        if not shape.message:
            continue
        shape = shape._replace(message=shape.message + _detail(lines, index))
        key = _weigh(index, shape, shape.claim >= LABELLED and _in_library(lines, frames, index))
        if key.shape.claim or short or _is_known(key.statement):
            heading = _heading_after(heading, line, key)
            traced = any(frames[index + 1 : index + 2])
            bonus = 0 if key.generic else traced + _is_cause(line)
            outside = has_fences and not line.fenced
            yield key._replace(strength=key.strength + bonus - 1.5 * outside)


def _heading_after(heading: _Heading, line: Line, key: KeyLine) -> _Heading:
    """A line that ends in a colon, or says only that something failed, introduces the next."""
    announces = key.shape.message.endswith((":", ": |-"))
    if key.shape.claim < TROUBLED or not (key.generic or announces):
        return heading if key.generic else _Heading()
    if heading.reach > 0 and heading.claim >= key.shape.claim:
        return heading
    return _Heading(
        max(key.shape.claim - 1, PROGRAM), HEADING_REACH, -1 if announces else line.indent
    )


def _shapes(lines: list[Line], frames: list[bool]) -> Iterator[tuple[int, Shape]]:
    """The shape of each line that is not blank, a frame or the source code that a frame shows."""
    traceback_indent = None
    for index, line in enumerate(lines):
        if line.text.startswith('File "') and frames[index]:
            traceback_indent = line.indent
        if frames[index] or not any(map(str.isalpha, line.text)):
            continue
        if traceback_indent is not None and line.indent > traceback_indent:
            continue
        shape = shape_of(line)
        if shape.claim < LOCATED and _is_underlined(lines, index):
            continue
        if traceback_indent and line.text.partition(":")[0].replace(".", "").isidentifier():
            shape = shape._replace(claim=EXCEPTION)  # Python lets an exception have any name
        traceback_indent = None
        yield index, shape


def _is_underlined(lines: list[Line], index: int) -> bool:
    below = lines[index + 1].text if index + 1 < len(lines) else ""
    return "^" in below and not below.strip("^~ ")


def _wrapped_rest(lines: list[Line], index: int) -> str:
    """The rest of a sentence that a tool wrapped to fit the terminal."""
    rest = ""
    for above, line in pairwise(lines[index : index + 3]):
        unfinished = len(above.text) >= WRAP_WIDTH and above.text[-1] not in ".:!?)"
        if not (unfinished and line.text and line.indent == above.indent):
            break
        if not (line.text[0].islower() or line.text[0] in "\"'"):
            break
        rest += f" {line.text}"
    return rest


def _detail(lines: list[Line], index: int) -> str:
    if "symbol" not in lines[index].text:
        return ""
    below = (line.text for line in lines[index + 1 : index + 4])
    return next((f" {text}" for text in below if text.startswith(_DETAILS)), "")


def _in_library(lines: list[Line], frames: list[bool], index: int) -> bool:
    """Whether the innermost frame, above a Python error or below any other, is a library's."""
    above = [i for i in range(index - 1, max(index - 5, -1), -1) if 'File "' in lines[i].text]
    below = [i for i in range(index + 1, min(index + 3, len(lines))) if frames[i]]
    return any(is_third_party(lines[i].text) for i in (*above, *below)[:1])


def _is_cause(line: Line) -> bool:
    return line.text.lower().startswith(("caused by", "[cause]", "--->"))


def _is_known(statement: Statement) -> bool:
    return condition_named(statement.condition).reach != LOOSE or bool(statement.code)


def _weigh(index: int, shape: Shape, in_library: bool) -> KeyLine:
    """Strength is the line's claim, raised by what it identifies and cut if that is nothing."""
    statement, masked = read_message(shape.message, shape.located, in_library)
    says = specificity(statement)
    if shape.claim == PLAIN and statement.code and shape.message.startswith(statement.code):
        shape = shape._replace(claim=LOCATED)  # a linter's "F401 ..."
    trailer = any(phrase in shape.message.lower() for phrase in TRAILERS)
    telling = statement.subjects or _is_known(statement._replace(code=""))
    generic = says < 1 or (trailer and not telling)
    strength = shape.claim + 0.3 * min(says, 5) - 3 * trailer
    if generic:
        strength = 0.4 * shape.claim + (shape.claim >= LABELLED and bool(statement.condition)) * 3
    elif shape.claim != WARNED or shape.prose:
        known = condition_named(statement.condition).reach != LOOSE
        strength += 2.0 * known + bool(statement.condition) + 0.7 * bool(statement.code)
        strength += 0.7 * any(subject != OWN for subject in statement.subjects)
        strength -= 2.0 * (says < 2 and not statement.condition) + 2.0 * masked.endswith("...")
    else:
        strength = WARNED + 0.1 * min(says, 5)
    if generic:  # keep only what places it in a category
        statement = Statement(error_type=statement.error_type, condition=statement.condition)
    return KeyLine(strength, index, shape, statement, masked, generic)
