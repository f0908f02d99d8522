"""How long work tells its caller where it has got to, and what went amiss."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from kb.core.text import printable

Notify = Callable[[str], None]
# (label, total) -> a context that yields the function to call after each step
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
_Item = TypeVar("_Item")


def tracked(items: Sequence[_Item], label: str, progress: Progress | None) -> Iterator[_Item]:
    if progress is None:
        yield from items
        return
    with progress(label, len(items)) as advance:
        for item in items:
            yield item
            advance()


def to_stderr(message: str) -> None:
    """Where warnings go unless the caller names another place."""
    print(f"kb: {printable(message)}", file=sys.stderr)
