"""A Whoosh index of some entries. This is the only module that imports Whoosh.

A segment is written once, in memory, and never changed; `catalog_index` strings segments together.
kb reads postings and scores them itself, because Whoosh's own `Or` search of a long prompt takes
over a second in 10,000 entries.
"""

from __future__ import annotations

import marshal
import warnings
from collections.abc import Iterable, Mapping
from functools import lru_cache
from io import BytesIO
from typing import Any

from kb.search.deferred_import import deferred
from kb.search.document import FIELDS, Document, Profile

# Whoosh warns when a new Python compiles it, and spends a third of its import time on two functions
# that kb never has it call.
with (
    warnings.catch_warnings(action="ignore"),
    deferred("urllib.request", "urlretrieve"),
    deferred("html", "escape"),
):
    import whoosh
    from whoosh.codec.whoosh3 import W3Codec
    from whoosh.fields import STORED, FieldType, Schema
    from whoosh.filedb.filestore import RamStorage
    from whoosh.filedb.structfile import StructFile
    from whoosh.formats import Existence
    from whoosh.index import FileIndex

WHOOSH_VERSION: str = whoosh.versionstring()
_ID = "id"
_REMEMBERED_TERMS = 2048
_NEVER_SPILL_MB = 1 << 20


class Segment:
    """Documents numbered from 0, and the files of the Whoosh index that holds them."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        self._reader = FileIndex(_Memory(files), schema=_schema()).reader()
        self.size: int = self._reader.doc_count_all()
        # The same common words come back in query after query.
        self.postings = lru_cache(_REMEMBERED_TERMS)(self._read_postings)

    @classmethod
    def build(cls, documents: Iterable[Document]) -> Segment:
        storage = _Memory({})
        codec = W3Codec(blocklimit=1024, compression=0)
        codec.length_stats = False  # only Whoosh's own scorers need them
        with warnings.catch_warnings(action="ignore"):  # the writer imports more of Whoosh
            writer = FileIndex.create(storage, _schema()).writer(
                codec=codec,
                compound=False,
                limitmb=_NEVER_SPILL_MB,
            )
        for profile, fields in documents:
            writer.add_document(id={profile.id: 1}, profile=marshal.dumps(tuple(profile)), **fields)
        writer.commit()
        return cls(storage.files)

    def frequency(self, field: str, term: str) -> int:
        """How many documents hold the term."""
        return int(self._reader.doc_frequency(field, _encode(term)))

    def _read_postings(self, field: str, term: str) -> list[tuple[int, float]]:
        """The number of each document that holds the term, with the term's weight there."""
        found = []
        if (field, _encode(term)) in self._reader:
            matcher = self._reader.postings(field, _encode(term))
            while matcher.is_active():
                found.append((matcher.id(), matcher.weight()))
                matcher.next()
        return found

    def terms(self, field: str, prefix: str) -> list[str]:
        if field not in self._reader.indexed_field_names():
            return []
        return [_decode(term) for term in self._reader.expand_prefix(field, _encode(prefix))]

    def profile(self, number: int) -> Profile:
        return Profile(*marshal.loads(self._reader.stored_fields(number)["profile"]))

    def number(self, entry_id: str) -> int | None:
        return next((number for number, _ in self.postings(_ID, entry_id)), None)


class _Terms(FieldType):  # type: ignore[misc]
    """A field that is given its terms and their weights, in place of text to analyse."""

    def __init__(self) -> None:
        super().__init__(Existence(), analyzer=None)

    def index(self, value: Mapping[str, float]) -> list[tuple[bytes, int, float, bytes]]:
        return [(_encode(term), 1, weight, b"") for term, weight in value.items()]


class _Memory(RamStorage):  # type: ignore[misc]
    """Whoosh's own memory storage copies files to read them, and shares one temporary folder."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__()
        self.files = dict(files)

    def open_file(self, name: str, **options: Any) -> Any:
        return StructFile(BytesIO(self.files[name]), name=name, **options)

    def temp_storage(self, name: str | None = None) -> _Memory:
        return _Memory({})


def _schema() -> Any:
    return Schema(profile=STORED(), **{field: _Terms() for field in (_ID, *FIELDS)})


def _encode(term: str) -> bytes:
    return term.encode("utf-8", "surrogatepass")


def _decode(term: bytes) -> str:
    return term.decode("utf-8", "surrogatepass")
