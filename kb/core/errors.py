"""The failures that kb expects. Anything else that reaches the error boundary is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class KbError(Exception):
    """A failure with its cause (`message`) and the way out (`hint`)."""

    exit_code = 1

    def __init__(self, message: str, hint: str = "") -> None:
        gap = "" if message.endswith("\n") else " "
        super().__init__(f"{message}{gap}{hint}".strip())
        self.message = message
        self.hint = hint


class UsageError(KbError):
    """The caller's arguments cannot be right, whatever the stores hold."""

    exit_code = 2


class InvalidData(KbError):
    """A file or record that cannot be read. `key` and `line` say where, when known."""

    def __init__(self, message: str, hint: str = "", *, key: str = "", line: int = 0) -> None:
        super().__init__(message, hint)
        self.key = key
        self.line = line


@contextmanager
def as_usage_error() -> Iterator[None]:
    """Around code that reads a caller's arguments, where bad data is the caller's mistake."""
    try:
        yield
    except InvalidData as error:
        raise UsageError(error.message, error.hint) from None
