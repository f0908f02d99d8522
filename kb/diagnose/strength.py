"""How likely a line is to be the one that states the error."""

from __future__ import annotations

from typing import NamedTuple

from kb.diagnose.conditions import LOOSE, condition_named
from kb.diagnose.result import OWN, Statement
from kb.diagnose.shapes import (
    LABELLED,
    LOCATED,
    PLAIN,
    PROGRAM,
    TROUBLED,
    WARNED,
    Shape,
    trouble_words,
)
from kb.diagnose.statement import read_message, specificity
from kb.diagnose.tables.words import MILD, TRAILERS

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
