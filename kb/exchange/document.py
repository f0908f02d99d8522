"""An input file as text or as JSON objects, and the types in which an import reports on it.

Files come from other tools and other machines, so the reading is forgiving: any usual encoding will
do, and a damaged JSON object does not spoil its neighbours. Nothing is lost in silence: every
record in the input ends as a `Lesson`, or as a `Skipped` with a reason.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kb.core.errors import InvalidData, KbError
from kb.core.text import decode, is_binary

UNLESS_EVERYTHING = " (--everything takes it)"  # ends the reason for a record that is no lesson

MAX_IMPORT_MB = 200
_MAX_BYTES = MAX_IMPORT_MB * 1024 * 1024

JSON_SUFFIXES: tuple[str, ...] = (".json", ".jsonl", ".ndjson")
CSV_SUFFIXES: tuple[str, ...] = (".csv", ".tsv")
MARKDOWN_SUFFIXES: tuple[str, ...] = (".md", ".markdown", ".mdc", ".mdx")

_DECODER = json.JSONDecoder(strict=False)  # people paste real tabs and line breaks into strings
_WRAPPERS = ("mistakes", "lessons", "entries", "records", "memories", "items", "data")
_RECORD_KEYS = {"title", "rule", "type", "topic"}  # an object with one is no wrapper
_FILLER = re.compile(r"(?:[\s,\]\x1e]++|(?:#|//|```)[^\n]*+)*+")
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[{}]')
_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|,(?=\s*+[}\]])')


class Lesson(NamedTuple):
    """One record of the input, ready to be made into an entry."""

    record: dict[str, Any]  # in the keys of `kb show --json`; not yet validated or redacted
    source: str  # "file" or "file:line"
    format: str
    key: str  # the same on every run and machine, so an id can be derived from it


class Skipped(NamedTuple):
    """A record or a file that is not imported, and why."""

    source: str
    reason: str


class Note(NamedTuple):
    """Something that was imported, but not quite as it was written."""

    source: str
    message: str


class Reading(NamedTuple):
    """All that came of reading a file or a folder."""

    lessons: list[Lesson]
    skipped: list[Skipped]
    notes: list[Note]


class Document(NamedTuple):
    """One input file, decoded."""

    path: Path  # as the user would write it
    text: str
    caveat: str = ""  # how a file that is not valid UTF-8 was read
    is_named: bool = True  # by the user, and not just met in a search of the repository

    def at(self, line: int = 0) -> str:
        """The place to name in a message: `lessons.md:12`, or `lessons.md` if no line is given."""
        return f"{self.path}:{line}" if line else str(self.path)

    @property
    def folders(self) -> tuple[str, ...]:
        """The names of the folders above the file, outermost first."""
        return self.path.absolute().parent.parts


class Row(NamedTuple):
    """One JSON object, and the file and line where it starts."""

    source: str
    path: Path
    values: dict[str, Any]


def check_size(size: int, path: Path) -> None:
    """Raise KbError if `size`, in bytes, is more than one import may read."""
    if size > _MAX_BYTES:
        raise KbError(
            f"{path} is over the limit of {MAX_IMPORT_MB} MB for one import.",
            "Split it, and import the parts one by one.",
        )


def load(path: Path) -> Document:
    """Read a file as text. Raises InvalidData if it is unreadable, binary or wrongly encoded.

    A file that is nearly UTF-8, or is Western text in Windows-1252, is read with a `caveat`.
    """
    try:
        with path.open("rb") as file:
            data = file.read(path.stat().st_size + 1 if path.is_file() else _MAX_BYTES + 1)
    except OSError as error:
        raise InvalidData(f"Cannot read {path}: {error.strerror}.", "Check the file.") from None
    check_size(len(data), path)  # a pipe has no size until it is read
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidData(f"{path} is a workbook or an archive.", "Save it as CSV, or unpack it.")
    if is_binary(data, nuls_allowed=2):
        raise InvalidData(f"{path} is not a text file.", "Give JSON, CSV or Markdown.")
    try:
        text, caveat = decode(data), ""
    except InvalidData as error:
        text, caveat = _salvage(data, path, error.line)
    # Joined files keep their byte order marks, and old DOS tools end a file with Ctrl-Z.
    return Document(path, text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a"), caveat)


def looks_like_json(text: str) -> bool:
    """Whether the text opens with a JSON object or an array of them, after any comments."""
    start = _skip(text, 0)
    return bool(re.match(r"""\[\s*+[{\]]|\{\s*+["'}]""", text[start : start + 1000]))


def json_rows(documents: Iterable[Document]) -> tuple[list[Row], list[Skipped]]:
    """The objects in JSON files, and the places where something else stands.

    A file may hold one object a line, an array of them, or several pretty-printed one after
    another. An object that cannot be parsed is skipped, and the rest are still read.
    """
    rows, damaged = [], []
    for document in documents:
        text, line, counted = document.text, 1, 0
        for start, end in _spans(text):
            line, counted = line + text.count("\n", counted, start), start
            source = document.at(line)
            try:
                for item in _unwrapped(_parse(text[start:end])):
                    if isinstance(item, dict):
                        rows.append(Row(source, document.path, item))
                    else:
                        damaged.append(Skipped(source, "not a JSON object"))
            except RecursionError:
                damaged.append(Skipped(source, "the JSON is nested too deeply"))
            except ValueError as error:
                damaged.append(Skipped(source, f"not valid JSON: {getattr(error, 'msg', error)}"))
    return rows, damaged


def snake_keys(values: dict[str, Any]) -> dict[str, Any]:
    """A copy without empty values, and with keys such as `whatFailed` written `what_failed`."""
    return {
        re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", str(key).strip()).lower(): value
        for key, value in values.items()
        if value not in (None, "", [], {})
    }


def _salvage(data: bytes, path: Path, line: int) -> tuple[str, str]:
    """The text of bytes that are not valid UTF-8, and a message on how they were read."""
    text = decode(data, errors="replace")
    broken = text.count("\ufffd")
    intact = len(text) - len(text.encode("ascii", "ignore")) - broken
    if intact >= 3 * broken:  # as when a tool cut a snippet in the middle of a character
        return text, f"line {line} is not valid UTF-8; its broken bytes became \ufffd"
    # Western text has accents here and there; other scripts fill whole words with high bytes.
    if not re.search(rb"[\x80-\xff]{4}", data):
        text = decode(data.decode("cp1252", "replace").encode())
        return text, "not UTF-8, so it was read as Windows-1252; check its accents"
    raise InvalidData(f"{path} is not UTF-8 (line {line}).", "Save it as UTF-8.")


def _skip(text: str, position: int) -> int:
    """The next position that is not white space, a comment or an array's punctuation."""
    match = _FILLER.match(text, position)
    return match.end() if match else position


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each top-level object, and of each line that holds something else."""
    position = 0
    while (position := _skip(text, position)) < len(text):
        if text[position] == "[":
            position += 1
        elif text[position] == "{":
            yield position, (position := _object_end(text, position))
        else:
            yield position, (position := text.find("\n", position) + 1 or len(text))


def _object_end(text: str, start: int) -> int:
    """Where the braces balance or, in a damaged object, where the next one starts its line."""
    depth, margin = 0, max(_indent(text, start), 0)
    for token in _TOKEN.finditer(text, start):
        if token[0] == "{":
            if depth and 0 <= _indent(text, token.start()) <= margin:
                return token.start()
            depth += 1
        elif token[0] == "}":
            depth -= 1
            if not depth:
                return token.end()
    return len(text)


def _indent(text: str, position: int) -> int:
    """The white space before `position` on its line, or -1 after other text."""
    before = text[max(position - 40, 0) : position].rpartition("\n")[2]
    return -1 if before.strip() else len(before)


def _parse(chunk: str) -> Any:
    chunk = chunk.rstrip().removesuffix(",")
    try:
        return _DECODER.decode(chunk)
    except ValueError:
        return _DECODER.decode(_TRAILING_COMMA.sub(lambda match: match[1] or "", chunk))


def _unwrapped(value: Any) -> list[Any]:
    """The records in `{"mistakes": [...]}`, else the value itself."""
    if isinstance(value, dict) and _RECORD_KEYS.isdisjoint(map(str.lower, value)):
        for key, items in value.items():
            if key.lower() in _WRAPPERS and isinstance(items, list):
                return items
    return [value]
