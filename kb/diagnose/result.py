"""What a diagnosis holds. Kept apart from the rules so that reading a cached one is cheap."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

VERSION = 1  # raise it whenever a rule or a table changes: cached diagnoses are then made afresh


class Diagnosis(NamedTuple):
    """The error that a text states. Every field is empty when it states none."""

    key_lines: tuple[str, ...] = ()  # the lines that state the error, as printed, main one first
    key_line: str = ""  # the main one, masked so that it is the same on every machine
    fingerprint: str = ""  # empty when the error is too generic to identify a mistake
    error_type: str = ""
    code: str = ""
    category: str = ""
    sub_category: str = ""
    technology: str = ""
    severity: str = ""
    locations: tuple[str, ...] = ()  # path:line, innermost first, the project's own code only
    files: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in self._asdict().items()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Diagnosis:
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in data.items() if k in cls._fields
        }
        return cls(**fields)
