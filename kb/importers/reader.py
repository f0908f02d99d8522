"""Read the lessons in a file or folder."""

from __future__ import annotations

import json
import os
from pathlib import Path

from kb.errors import KbError
from kb.importers.result import Lesson, Reading, Skipped

FORMATS = ("kb",)


def read_lessons(
    path: str | os.PathLike[str], *, format: str | None = None, everything: bool = False
) -> Reading:
    """`everything` also takes the records that are not lessons by default."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise KbError(f"Cannot read {path}: {error}.", "Check the path.") from error
    reading = Reading([], [])
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        source = f"{path}:{number}"
        try:
            record = json.loads(line)
        except ValueError as error:
            reading.skipped.append(Skipped(source, f"not valid JSON: {error}"))
            continue
        if isinstance(record, dict):
            key = json.dumps(record, sort_keys=True)
            reading.lessons.append(Lesson(record, source, "kb", key))
        else:
            reading.skipped.append(Skipped(source, "not a JSON object"))
    return reading
