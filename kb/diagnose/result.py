"""What a diagnosis holds. Kept apart from the rules so that reading a cached one is cheap."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

VERSION = 12  # raise it whenever a rule or a table changes: cached diagnoses are then made afresh

OWN = "<own>"  # the subject of an error about something that only this project has


class Statement(NamedTuple):
    """One stated error, reduced to what tells it from others."""

    words: tuple[str, ...] = ()  # stems, in order
    clauses: tuple[int, ...] = ()  # where each clause after the first starts; the last is the cause
    asides: int = 0  # where the words after the first sentence start
    detail: tuple[str, ...] = ()  # the stems of the lines under it
    names: tuple[str, ...] = ()  # weak evidence when they agree
    kept: tuple[str, ...] = ()  # those that nothing shows to be the project's own
    figures: tuple[str, ...] = ()  # versions, ports, codes and options, as they are written
    subjects: tuple[str, ...] = ()  # the package, command or service that it is about
    error_type: str = ""
    code: str = ""
    condition: str = ""  # a row of the table in conditions.py
    speaker: str = ""  # the program that put its name before the message
    cause: tuple[str, ...] = ()  # the stems of what the output gives as its cause
    cause_about: tuple[str, ...] = ()  # the subjects and codes of that cause
    wraps: bool = False  # the output links that cause to it, as with "Caused by"


class Diagnosis(NamedTuple):
    """The error that a text states. `key_lines` is empty when it states none."""

    key_lines: tuple[str, ...] = ()  # the lines that state the error, main one first
    key_line: str = ""  # the main one, masked so that it is the same on every machine
    fingerprint: str = ""  # empty when the error is too generic to identify a mistake
    error_type: str = ""
    code: str = ""
    category: str = ""
    sub_category: str = ""
    technology: str = ""
    severity: str = ""
    locations: tuple[str, ...] = ()  # path:line, the project's own code first, innermost first
    files: tuple[str, ...] = ()
    statements: tuple[Statement, ...] = ()  # what the key lines state, main one first

    def as_dict(self) -> dict[str, Any]:
        return _plain(self._asdict()) | {
            "statements": [_plain(statement._asdict()) for statement in self.statements]
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Diagnosis:
        statements = tuple(Statement(**_frozen(fields)) for fields in data.get("statements", ()))
        return cls(**_frozen(data))._replace(statements=statements)


def _plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(v) if isinstance(v, tuple) else v for key, v in fields.items()}


def _frozen(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
