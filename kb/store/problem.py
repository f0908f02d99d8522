"""A fault in one of a store's files."""

from __future__ import annotations

from typing import NamedTuple

from kb.core.errors import KbError


class Problem(NamedTuple):
    file: str  # relative to the store
    line: int  # 0 when it is about the whole file
    message: str
    kind: str = "unreadable"
    level: str = "error"

    @classmethod
    def of(cls, file: str, error: KbError | OSError) -> Problem:
        if isinstance(error, OSError):
            return cls(file, 0, f"{error.strerror}. Check the file and its permissions.")
        return cls(file, getattr(error, "line", 0), str(error))

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"
