"""An index on disk: a folder for each segment, and a manifest that says which of them count.

The manifest is replaced in one step, after the folders that it names are complete, so a reader
needs no lock and a killed writer leaves only rubbish for the next one to remove. Whoosh files are
pickles, so nothing is opened unless its checksum is the one that was written.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from kb.search.index import WHOOSH_VERSION, Segment
from kb.store.files import TEMPORARY_SUFFIX, remove_if_present, write_atomic

SCHEMA_VERSION = 1  # raise it with any change to the terms or profile that an entry gives
_MANIFEST = "manifest"
_PREFIX = "segment-"


class Part(NamedTuple):
    """A segment in use, less the documents that were replaced or removed since it was written."""

    name: str
    segment: Segment
    dead: frozenset[int] = frozenset()

    @classmethod
    def new(cls, segment: Segment) -> Part:
        return cls(_PREFIX + os.urandom(6).hex(), segment)

    @property
    def size(self) -> int:
        return self.segment.size - len(self.dead)


class Snapshot(NamedTuple):
    """A whole index, and the state of the catalog that it reflects."""

    source: str = ""  # generations can be compared only within one source
    generation: int = 0
    parts: tuple[Part, ...] = ()


def index_folder(cache_dir: str) -> str:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return os.path.join(cache_dir, f"index-py{python}-whoosh{WHOOSH_VERSION}-v{SCHEMA_VERSION}")


def load(folder: str, known: Snapshot) -> Snapshot | None:
    """The saved index, or None if it is missing or damaged. Segments of `known` are not reread."""
    for _ in range(2):  # a writer may remove a segment between our reading its name and its files
        with suppress(Exception):  # whatever went wrong, this is only a stale cache
            return _load(folder, {part.name: part.segment for part in known.parts})
    return None


def save(folder: str, snapshot: Snapshot) -> None:
    """Make this the saved index. The caller holds the folder's lock."""
    for part in snapshot.parts:
        _write_segment(os.path.join(folder, part.name), part.segment.files)
    parts = [(p.name, _checksum(p.segment.files), sorted(p.dead)) for p in snapshot.parts]
    body = json.dumps([snapshot.source, snapshot.generation, parts])
    write_atomic(os.path.join(folder, _MANIFEST), f"{zlib.crc32(body.encode())} {body}")
    in_use = {part.name for part in snapshot.parts}
    for name in os.listdir(folder):
        if name.startswith(_PREFIX) and name not in in_use:
            shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
        elif name.startswith(f".{_MANIFEST}") and name.endswith(TEMPORARY_SUFFIX):
            remove_if_present(os.path.join(folder, name))


def _load(folder: str, opened: Mapping[str, Segment]) -> Snapshot:
    checksum, _, body = _read(os.path.join(folder, _MANIFEST)).partition(b" ")
    if int(checksum) != zlib.crc32(body):
        raise ValueError("damaged manifest")
    source, generation, listed = json.loads(body)
    parts = []
    for name, expected, dead in listed:
        segment = opened.get(name) or _read_segment(os.path.join(folder, name), expected)
        parts.append(Part(name, segment, frozenset(dead)))
    return Snapshot(source, generation, tuple(parts))


def _read_segment(path: str, expected: int) -> Segment:
    files = {name: _read(os.path.join(path, name)) for name in os.listdir(path)}
    if _checksum(files) != expected:
        raise ValueError("damaged segment")
    return Segment(files)


def _write_segment(path: str, files: Mapping[str, bytes]) -> None:
    if os.path.isdir(path):
        return
    draft = f"{path}.draft"
    os.makedirs(draft, exist_ok=True)
    try:
        for name, content in files.items():
            with open(os.path.join(draft, name), "wb") as file:
                file.write(content)
        os.rename(draft, path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)  # a full disk gets its space back


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _checksum(files: Mapping[str, bytes]) -> int:
    checksum = 0
    for name in sorted(files):
        checksum = zlib.crc32(files[name], zlib.crc32(name.encode(), checksum))
    return checksum
