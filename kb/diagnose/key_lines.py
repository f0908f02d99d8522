"""Find the lines that state the error, among wrappers, logs, source code and prose."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kb.diagnose.conditions import LOOSE, condition_named
from kb.diagnose.lines import Line
from kb.diagnose.result import OWN, Statement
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
    is_advice,
    is_frame,
    shape_of,
    trouble_words,
)
from kb.diagnose.statement import is_third_party, read_message, specificity
from kb.diagnose.tables.words import MILD, TRAILERS

MAX_KEY_LINES = 6
PEER_SHARE = 0.72  # of the main line's strength, for another line to count as an error too
HEADING_REACH = 3  # lines below a heading that may hold its message
WRAP_WIDTH = 50  # a shorter line was not broken for lack of room
SHORT_TEXT = 3  # lines; a text this short is taken to be a message, whatever its shape
TITLE_WORDS, TITLE_REACH = 5, 14  # a title is this short, and explained within so many lines
_DETAILS = ("symbol:",)  # a line that completes the message a few lines above it

# Any firm report of a failure outranks a warning, or two builds that fail for unknown reasons
# would be joined by a warning that they share. Any telling error outranks both.
_WARNING, _FAILURE, _TELLING = 1.0, 2.0, 3.3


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
        if _is_peer(key, main):
            chosen.setdefault(_wording(key), key)
    if _explanation(lines, main.at):  # people often keep only the title
        title = weigh(main.at, shape_of(lines[main.at]), False)
        chosen.setdefault(_wording(title), title)
    return list(chosen.values())[:MAX_KEY_LINES]


def _is_peer(key: KeyLine, main: KeyLine) -> bool:
    """A line with only a troubled word to show for itself counts when it is beside the main one."""
    marked = key.shape.claim >= PROGRAM or is_known(key.statement) or abs(key.at - main.at) <= 3
    return marked and not key.generic and key.strength >= PEER_SHARE * main.strength


def _wording(key: KeyLine) -> tuple[object, ...]:
    return key.statement.words, key.statement.subjects, key.statement.code


def _candidates(lines: list[Line]) -> Iterator[KeyLine]:
    frames = [is_frame(line.text) for line in lines]
    short = sum(bool(line.text) for line in lines) <= SHORT_TEXT
    has_fences = any(line.fenced for line in lines)
    heading, previous = _Heading(), None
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
        shape = shape._replace(message=shape.message + _detail(lines, index, shape))
        key = weigh(index, shape, shape.claim >= LABELLED and _in_library(lines, frames, index))
        if key.shape.claim or short or is_known(key.statement) or key.statement.code:
            heading = _heading_after(heading, line, key)
            strength = key.strength - 1.5 * (has_fences and not line.fenced)
            if not key.generic and shape.claim != WARNED:
                strength += _context(lines, frames, key, previous)
                previous = key
            yield key._replace(strength=strength)


def _context(
    lines: list[Line], frames: list[bool], key: KeyLine, previous: KeyLine | None
) -> float:
    """What a line's place adds to its strength."""
    bonus = 1.0 * any(frames[key.at + 1 : key.at + 2]) + 2 * _is_cause(lines[key.at])
    if key.shape.claim <= TROUBLED:  # notices come early, and a program stops at its error
        listed = lines[key.at].text.startswith("- ")  # a possible cause, below the error
        return bonus + (0 if listed else key.at / len(lines))
    explains = previous and previous.at >= key.at - 2 and previous.shape.claim >= key.shape.claim
    return bonus - 0.7 * bool(explains)


def _heading_after(heading: _Heading, line: Line, key: KeyLine) -> _Heading:
    """A line that ends in a colon, or says only that something failed, introduces the next."""
    message = key.shape.message
    announces = message.endswith((":", ": |-")) and not is_advice(message.rpartition(". ")[2])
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


def _detail(lines: list[Line], index: int, shape: Shape) -> str:
    """What completes a message that a tool prints in parts."""
    if "symbol" in shape.message:
        below = (line.text for line in lines[index + 1 : index + 4])
        return next((f" {text}" for text in below if text.startswith(_DETAILS)), "")
    if shape.claim == LABELLED and len(shape.message.split()) <= TITLE_WORDS:
        return _explanation(lines, index)
    return ""


def _explanation(lines: list[Line], index: int) -> str:
    """The first sentence below a title and its indented source. One title covers many causes."""
    below = [at for at in range(index + 1, min(index + TITLE_REACH, len(lines))) if lines[at].text]
    if not (below and lines[below[0]].text.startswith("on ") and " line " in lines[below[0]].text):
        return ""
    outdented = (at for at in below if lines[at].indent < lines[below[0]].indent)
    start = next((at for at in outdented if lines[at].text[0].isupper()), None)
    if start is None or shape_of(lines[start]).claim > TROUBLED:
        return ""
    return ": " + (lines[start].text + _wrapped_rest(lines, start)).partition(". ")[0]


def _in_library(lines: list[Line], frames: list[bool], index: int) -> bool:
    """Whether the innermost frame, above a Python error or below any other, is a library's."""
    above = [i for i in range(index - 1, max(index - 5, -1), -1) if 'File "' in lines[i].text]
    below = [i for i in range(index + 1, min(index + 3, len(lines))) if frames[i]]
    return any(is_third_party(lines[i].text) for i in (*above, *below)[:1])


def _is_cause(line: Line) -> bool:
    return line.text.lower().startswith(("caused by", "[cause]", "--->"))


def is_known(statement: Statement) -> bool:
    return condition_named(statement.condition).reach != LOOSE


def weigh(at: int, shape: Shape, in_library: bool) -> KeyLine:
    """Strength is the line's claim, raised by what it identifies and cut if that is nothing."""
    statement, masked = read_message(shape.message, shape.located, in_library)
    says = specificity(statement)
    if shape.claim == PLAIN and statement.code and statement.code in shape.message[:12]:
        shape = shape._replace(claim=LOCATED)  # a linter's "F401 ..."
    trailer = any(phrase in shape.message.lower() for phrase in TRAILERS)
    if not statement.words and shape.message.rpartition(":")[2].isdigit():
        says = 0  # a type and a position: the message is below
    if says < 1 or (trailer and not (statement.subjects or is_known(statement))):
        kind_only = Statement(error_type=statement.error_type, condition=statement.condition)
        return KeyLine(_generic_strength(shape, statement), at, shape, kind_only, masked, True)
    if shape.claim == WARNED:
        strength = _WARNING + 0.1 * min(says, 5) + 0.3 * bool(statement.condition)
    else:
        strength = shape.claim + _evidence(shape, statement, says) - 3 * trailer
        strength = max(strength, _TELLING) if shape.claim >= TROUBLED else strength
    return KeyLine(strength, at, shape, statement, masked, False)


def _generic_strength(shape: Shape, statement: Statement) -> float:
    if shape.claim >= LABELLED and statement.condition:
        return shape.claim - 1  # a failed assertion is the error, however little it says
    return _FAILURE + shape.claim / 10 if shape.claim >= PROGRAM else shape.claim / 10


def _evidence(shape: Shape, statement: Statement, says: float) -> float:
    evidence = 0.3 * min(says, 5) + 0.7 * bool(statement.code)
    evidence += 2 * is_known(statement) + bool(statement.condition)
    evidence += 0.7 * any(subject != OWN for subject in statement.subjects)
    if not statement.condition:
        evidence -= 2 * (says < 2)
        evidence -= shape.claim == TROUBLED and trouble_words(shape.message) <= MILD
    return evidence - 2 * shape.message.endswith("...")  # cut short, as in a runner's summary
