"""What reading gives: every record in the input is either a lesson or skipped with a reason."""

from __future__ import annotations

from typing import Any, NamedTuple

UNLESS_EVERYTHING = " (--everything takes it)"  # ends the reason for a record that is no lesson


class Lesson(NamedTuple):
    record: dict[str, Any]  # in the keys of `kb show --json`; not yet validated or redacted
    source: str  # "file" or "file:line"
    format: str
    key: str  # the same on every run and machine, so an id can be derived from it


class Skipped(NamedTuple):
    source: str
    reason: str


class Note(NamedTuple):
    """Something that was imported, but not quite as it was written."""

    source: str
    message: str


class Reading(NamedTuple):
    lessons: list[Lesson]
    skipped: list[Skipped]
    notes: list[Note]
