"""Read the lessons in a file or a folder, in any format that kb knows."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from kb.core.environment import Environment
from kb.core.errors import InvalidData, KbError, UsageError
from kb.core.text import normalised
from kb.exchange.detect import detect
from kb.exchange.document import (
    CSV_SUFFIXES,
    JSON_SUFFIXES,
    MARKDOWN_SUFFIXES,
    Document,
    check_size,
    load,
)
from kb.exchange.finder import find_files
from kb.exchange.formats import (
    cachly,
    claude_memory,
    compound_engineering,
    lessons,
    mistake_learning,
    mulch,
    other_store,
    own,
    self_healing,
    self_improving_agent,
    shieldcortex,
    spreadsheet,
    ultrathink,
)
from kb.exchange.record import Record, finish
from kb.exchange.result import UNLESS_EVERYTHING, Lesson, Note, Reading, Skipped
from kb.model.ids import digest

_READERS: dict[str, Callable[[list[Document]], Iterator[Record | Lesson | Skipped | Note]]] = {
    "kb": own.read,
    "csv": spreadsheet.read,
    "ultrathink": ultrathink.read,
    "mistake-learning": mistake_learning.read,
    "cachly": cachly.read,
    "self-healing": self_healing.read,
    "shieldcortex": shieldcortex.read,
    "mulch": mulch.read,
    "compound-engineering": compound_engineering.read,
    "self-improving-agent": self_improving_agent.read,
    "claude-memory": claude_memory.read,
    "lessons": lessons.read,
    "lessons-headings": partial(lessons.read, unit="headings"),
    "lessons-bullets": partial(lessons.read, unit="bullets"),
}
FORMATS = tuple(_READERS)
_IN_MARKDOWN = ("mistake-learning", "compound-engineering", "self-improving-agent", "claude-memory")
_SUFFIXES = {"csv": CSV_SUFFIXES} | dict.fromkeys((*_IN_MARKDOWN, "lessons"), MARKDOWN_SUFFIXES)
_ALIASES = {"jsonl": "kb", "markdown": "lessons"}  # the names that `kb export` uses
_NAME_THE_FORMAT = f"Name its format with --format: {', '.join(FORMATS)}."


def read_lessons(
    path: str | os.PathLike[str],
    env: Environment,
    *,
    format: str | None = None,
    everything: bool = False,
) -> Reading:
    """`everything` also takes the records that are not lessons by default."""
    if format is not None:
        format = _ALIASES.get(format.lower(), format.lower())
        if format not in FORMATS:
            raise UsageError(f"Unknown format {format!r}.", f"Use one of: {', '.join(FORMATS)}.")
    reading = Reading([], [], [])
    path = Path(path)
    if not path.exists():
        raise KbError(f"{path} does not exist.", "Check the path.")
    if format in (None, "kb") and (store := other_store.store_named_by(path, env)):
        return other_store.read(store)
    found = _folder(path, format, reading.skipped) if path.is_dir() else _file(path, format)
    if not path.is_dir() and not any(d.text.strip() for each in found.values() for d in each):
        return Reading([], [Skipped(str(path), "the file is empty")], [])
    for name, documents in found.items():
        reading.notes.extend(Note(d.at(), d.caveat) for d in documents if d.caveat)
        for item in _READERS[name](documents):
            if isinstance(item, Record):
                item = _finished(item, name, everything, reading.notes)
            if isinstance(item, Lesson):
                reading.lessons.append(item)
            elif isinstance(item, Note):
                reading.notes.append(item)
            else:
                reading.skipped.append(item)
    return _with_distinct_keys(reading)


def _file(path: Path, format: str | None) -> dict[str, list[Document]]:
    check_size(path.stat().st_size, path)
    document = load(path)
    format = format or detect(document) or ("" if document.text.strip() else "kb")
    if not format:
        raise InvalidData(f"{path} is in no format that kb recognises.", _NAME_THE_FORMAT)
    return {format: [document]}


def _folder(folder: Path, format: str | None, skipped: list[Skipped]) -> dict[str, list[Document]]:
    known, others, unreadable = find_files(folder)
    skipped += unreadable
    found = _by_format(folder, known, skipped)
    if format:
        documents = found.get(_family(format))
        if not documents:  # every file that the format's reader could parse
            suffixes = _SUFFIXES.get(_family(format), JSON_SUFFIXES)
            paths = [path for path in known + others if path.suffix.lower() in suffixes]
            documents = list(_loaded(folder, paths, skipped))
        found = {format: documents} if documents else {}
    elif not found and not (folder / ".git").exists():
        # A tool's folder under another name. Any README would pass for free-form lessons.
        found = _by_format(folder, others, skipped)
        for document in found.pop("lessons", []):
            skipped.append(Skipped(document.at(), "free text (--format lessons takes it)"))
    if not found:
        raise KbError(
            f"Found no lessons to import in {folder}.",
            "Give the file itself, or name the format of the folder's files with --format.",
        )
    return found


def _family(format: str) -> str:
    return "lessons" if format.startswith("lessons") else format


def _loaded(folder: Path, paths: list[Path], skipped: list[Skipped]) -> Iterator[Document]:
    check_size(sum(path.stat().st_size for path in paths), folder)
    for path in paths:
        try:
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            yield load(path)._replace(is_named=not is_hidden)
        except InvalidData as error:
            skipped.append(Skipped(str(path), f"{error.message} {error.hint}"))


def _by_format(
    folder: Path, paths: list[Path], skipped: list[Skipped]
) -> dict[str, list[Document]]:
    found: dict[str, list[Document]] = {}
    for document in _loaded(folder, paths, skipped):
        format = detect(document)
        if format is None or (format == "csv" and not spreadsheet.find_header(document.text)[2]):
            skipped.append(Skipped(document.at(), "in no format that kb recognises"))
        else:
            found.setdefault(format, []).append(document)
    return found


def _finished(given: Record, format: str, everything: bool, notes: list[Note]) -> Lesson | Skipped:
    if given.left_out and not everything:
        return Skipped(given.source, given.left_out + UNLESS_EVERYTHING)
    record, problems = finish(given, format)
    if "title" not in record:
        return Skipped(given.source, "it has no text to make a title or a rule from")
    notes += [Note(given.source, problem) for problem in problems]
    identity = given.identity or normalised(record["rule"])
    key = digest(_family(format), identity, normalised(record["title"]))
    return Lesson(record, given.source, format, key)


def _with_distinct_keys(reading: Reading) -> Reading:
    """Drop exact copies, and number different records that would otherwise share an id."""
    first_with_content: dict[str, str] = {}
    times = Counter[str]()
    distinct = []
    for lesson in reading.lessons:
        content = digest(lesson.key, json.dumps(lesson.record, sort_keys=True, default=str))
        if content in first_with_content:
            reason = f"a copy of {first_with_content[content]}"
            reading.skipped.append(Skipped(lesson.source, reason))
            continue
        first_with_content[content] = lesson.source
        times[lesson.key] += 1
        number = times[lesson.key]
        distinct.append(lesson if number == 1 else lesson._replace(key=f"{lesson.key}-{number}"))
    return reading._replace(lessons=distinct)
