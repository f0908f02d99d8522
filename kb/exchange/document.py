"""An input file as text, whichever way it was saved."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from kb.core.errors import InvalidData, KbError
from kb.core.text import decode, encoding_of

MAX_IMPORT_MB = 200
_MAX_BYTES = MAX_IMPORT_MB * 1024 * 1024

JSON_SUFFIXES: tuple[str, ...] = (".json", ".jsonl", ".ndjson")
CSV_SUFFIXES: tuple[str, ...] = (".csv", ".tsv")
MARKDOWN_SUFFIXES: tuple[str, ...] = (".md", ".markdown", ".mdc", ".mdx")


class Document(NamedTuple):
    path: Path  # as the user would write it
    text: str
    caveat: str = ""  # how a file that is not valid UTF-8 was read
    is_named: bool = True  # by the user, and not just met in a search of the repository

    def at(self, line: int = 0) -> str:
        return f"{self.path}:{line}" if line else str(self.path)

    @property
    def folders(self) -> tuple[str, ...]:
        return self.path.absolute().parent.parts


def check_size(size: int, path: Path) -> None:
    if size > _MAX_BYTES:
        raise KbError(
            f"{path} is over the limit of {MAX_IMPORT_MB} MB for one import.",
            "Split it, and import the parts one by one.",
        )


def load(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(path.stat().st_size + 1 if path.is_file() else _MAX_BYTES + 1)
    except OSError as error:
        raise InvalidData(f"Cannot read {path}: {error.strerror}.", "Check the file.") from None
    check_size(len(data), path)  # a pipe has no size until it is read
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidData(f"{path} is a workbook or an archive.", "Save it as CSV, or unpack it.")
    if data.count(b"\0", 0, 4096) > 2 and encoding_of(data).startswith("utf-8"):
        raise InvalidData(f"{path} is not a text file.", "Give JSON, CSV or Markdown.")
    try:
        text, caveat = decode(data), ""
    except InvalidData as error:
        text, caveat = _salvage(data, path, error.line)
    # Joined files keep their byte order marks, and old DOS tools end a file with Ctrl-Z.
    return Document(path, text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a"), caveat)


def _salvage(data: bytes, path: Path, line: int) -> tuple[str, str]:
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
