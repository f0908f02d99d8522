"""The lines of an output that whoever captures it points at."""

from __future__ import annotations

import re
from collections.abc import Iterable

from kb.core.errors import UsageError
from kb.diagnose.cleaning import clean
from kb.redact import redact

CONTEXT = 100  # lines on either side that may show a line to be part of a secret


def pointed_lines(output: str, pointers: Iterable[str | int]) -> str:
    """The lines with these numbers (`12`, `12-14`), or the last that holds each of these texts."""
    rows = [clean(row).strip("\n") for row in output.split("\n")]  # numbered as an editor does
    chosen = sorted({at for pointer in pointers for at in _indexes(rows, str(pointer).strip())})
    near = {i for at in chosen for i in range(max(at - CONTEXT, 0), at + CONTEXT)}
    safe = redact("\n".join(rows[at] for at in sorted(near) if at < len(rows)))
    lines = (redact(rows[at]) for at in chosen)
    return "\n".join(line if line in safe else "[REDACTED]" for line in lines)


def _indexes(rows: list[str], pointer: str) -> range:
    if numbers := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", pointer):
        found = range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
    else:
        last = max((at for at, row in enumerate(rows) if pointer and pointer in row), default=-1)
        found = range(last, last + 1)
    if found.start < 0 or found.stop > len(rows) or not any(rows[at].strip() for at in found):
        raise UsageError(
            f"The error has no line {redact(pointer)!r}.",
            "Give a line's number, a range such as 12-14, or some of its text.",
        )
    return found
