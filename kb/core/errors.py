"""The failures that kb expects, and the sizes past which it refuses its input.

A command prints a KbError as a message. Any other exception is reported as a bug.
"""

from collections.abc import Iterator
from contextlib import contextmanager

MAX_TASK_BYTES = 100 * 1024
MAX_OUTPUT_BYTES = 50 * 1024 * 1024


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
    """Turn InvalidData into UsageError, around code that reads a caller's own arguments."""
    try:
        yield
    except InvalidData as error:
        raise UsageError(error.message, error.hint) from None


def check_task(task: str) -> None:
    """Raise KbError if a task's description is over the limit."""
    if len(task.encode(errors="replace")) > MAX_TASK_BYTES:
        raise KbError("The task is over the limit of 100 KB.", "Describe it in fewer words.")


def check_output(size: int) -> None:
    """Raise KbError if a command's output, of `size` bytes, is over the limit."""
    if size > MAX_OUTPUT_BYTES:
        raise KbError("The output is over the limit of 50 MB.", "Pass its end: `tail -n 2000`.")
