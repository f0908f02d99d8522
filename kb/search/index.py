"""The Whoosh index of one store, kept up to date with its catalog. Only this imports Whoosh.

Whoosh writes the index in the store's cache folder. Its files are pickles with no checksums, so kb
puts a seal beside them, and searches a copy in memory that it has checked against the seal. A
reader therefore needs no lock, and can update its own copy when the folder is locked or unwritable.
"""

from __future__ import annotations

import json
import marshal
import os
import shutil
import sys
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from io import BytesIO
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from kb import __version__, error_log
from kb.environment import Environment
from kb.files import Busy, locked, write_atomic
from kb.progress import Progress, tracked
from kb.search.document import COUNTED_FIELDS, FIELDS, Document, Profile, document_of
from kb.search.terms import rules_checksum

with warnings.catch_warnings(action="ignore"):  # Whoosh warns when a new Python compiles it
    # Whoosh imports urlretrieve and never calls it. Sparing it urllib.request, and so ssl and
    # email, takes about 20 ms off every hook, which would otherwise miss its target.
    _stand_in: Any = SimpleNamespace(urlretrieve=None)
    sys.modules.setdefault("urllib.request", _stand_in)
    try:
        import whoosh.compat
    finally:
        if sys.modules["urllib.request"] is _stand_in:
            del sys.modules["urllib.request"]
    from whoosh.codec.whoosh3 import W3Codec
    from whoosh.fields import ID, KEYWORD, STORED, Schema
    from whoosh.filedb.filestore import FileStorage, RamStorage
    from whoosh.filedb.structfile import StructFile
    from whoosh.formats import Existence
    from whoosh.index import FileIndex
    from whoosh.reading import EmptyReader, MultiReader

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.store.catalog.catalog import Catalog

SMALL = 200  # entries that can be indexed without anyone noticing the wait
LOCK_WAIT = 20.0  # seconds; about what another process needs for a very large store
_BRIEF_LOCK_WAIT = 0.05  # enough for another process to seal what it has just committed
_SCHEMA_VERSION = 6  # raise it with any change to the terms or profile that an entry gives
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_FOLDER_NAME = f"index-py{_PYTHON}-whoosh{whoosh.versionstring()}-v{_SCHEMA_VERSION}"
_WHOOSH_FILES = (".toc", ".trm", ".pst", ".col")  # contents, terms, postings and stored fields
_SEAL_FILE = "seal"
_MOST_DELETED = 0.25  # the share of deleted documents at which Whoosh is told to drop them
_COUNT_EXACTLY = 100  # above this, deleted documents make little difference to a frequency
_REMEMBERED = 100_000  # frequencies, and postings

_Posting = tuple[str, bytes, int, float, bytes]  # field, term, document, weight and an unused value


class _Seal(NamedTuple):
    """Which state of the catalog an index reflects, and what its files must hold."""

    source: str  # generations can be compared only within one source
    generation: int
    checksums: dict[str, int]  # by file name


class Index:
    def __init__(self, catalog: Catalog, progress: Progress | None = None) -> None:
        self.catalog = catalog
        self._env = catalog.store.env
        self._progress = progress
        self._files: dict[str, bytes] = {}
        self._seal = _Seal("", 0, {})
        self._known_postings: dict[tuple[str, str], list[tuple[int, float]]] = {}
        self._postings_count = 0
        self._clear()

    def update(self, *, wait: bool) -> bool:
        """Catch up with the catalog. Returns False if work is left that only `wait` allows."""
        if self._is_current():
            return True
        self._open_saved()
        if self._is_current():
            return True
        with ExitStack() as stack:
            # Whoever holds the lock is doing the same work: wait only if that saves much.
            is_worth_waiting = wait and not self._is_small(self._backlog())
            folder = self._lock(stack, LOCK_WAIT if is_worth_waiting else _BRIEF_LOCK_WAIT)
            is_saved = self._open_saved()
            if self._is_current():
                return True
            if not wait and not self._is_small(self._backlog()):
                return False
            if folder and not is_saved and (wait or self._is_small(self.catalog.count())):
                self._clear()  # what is saved is missing or damaged: build it again
                is_saved = True
            self._catch_up(folder if is_saved else None, wait=wait)
        return True

    @property
    def size(self) -> int:
        return int(self._reader.doc_count())

    def frequency(self, field: str, term: str) -> int:
        """How many entries hold the term."""
        if (field, term) not in self._frequencies:
            count = self._reader.doc_frequency(field, _encode(term))
            if 0 < count <= _COUNT_EXACTLY and self._has_deletions:  # Whoosh counts deleted ones
                count = len(list(self._reader.postings(field, _encode(term)).all_ids()))
            if len(self._frequencies) > _REMEMBERED:
                self._frequencies.clear()
            self._frequencies[field, term] = count
        return self._frequencies[field, term]

    def terms(self, field: str, prefix: str) -> list[str]:
        return [
            term.decode("utf-8", "surrogatepass")
            for segment, _ in self._segments()
            if field in segment.indexed_field_names()  # Whoosh fails on a field with no terms
            for term in segment.expand_prefix(field, _encode(prefix))
        ]

    def search(
        self, weights: Mapping[str, float], fields: Sequence[str]
    ) -> Iterator[tuple[float, Profile]]:
        """The entries that hold any of the terms, best first, each with its score.

        A term scores its weight here times its weight in the entry. Profiles are read lazily.

        This is what Whoosh's `Or` query would do. Loading its `query` and `searching` modules
        would add 7% to a read at 10,000 entries, and its union takes time for every entry.
        """
        scores: defaultdict[int, float] = defaultdict(float)  # by document number
        for term, weight in weights.items():
            for field in fields:
                for number, in_entry in self._postings(field, term):
                    scores[number] += weight * in_entry
        for number in sorted(sorted(scores), key=scores.__getitem__, reverse=True):
            stored = self._reader.stored_fields(number)
            yield scores[number], Profile(*marshal.loads(stored["profile"]))

    def _postings(self, field: str, term: str) -> list[tuple[int, float]]:
        """The documents that hold a term, each with the term's weight there."""
        if (field, term) in self._known_postings:
            return self._known_postings[field, term]
        found = []
        for segment, first_number in self._segments() if self.frequency(field, term) else ():
            if (field, _encode(term)) in segment:
                matcher = segment.postings(field, _encode(term))
                while matcher.is_active():
                    found.append((first_number + matcher.id(), matcher.weight()))
                    matcher.next()
        self._postings_count += len(found) + 1
        if self._postings_count > _REMEMBERED:
            self._known_postings, self._postings_count = {}, len(found)
        self._known_postings[field, term] = found
        return found

    def _segments(self) -> list[tuple[Any, int]]:
        """Whoosh's reader for each of its segments, with the number of its first document."""
        return list(self._reader.leaf_readers()) if self.size else []

    def _source(self) -> str:
        return f"{self.catalog.epoch} {__version__} {rules_checksum()}"

    def _folder(self) -> str | None:
        # A catalog can move to memory at any time, and its generations are then its own.
        cache_dir = self.catalog.cache_dir
        return os.path.join(cache_dir, _FOLDER_NAME) if cache_dir else None

    def _is_current(self) -> bool:
        return self._is_built() and self._seal.generation >= self.catalog.generation

    def _is_built(self) -> bool:
        return self._seal.source == self._source()

    def _is_small(self, count: int) -> bool:
        return count <= SMALL or self.catalog.store.kind == "starter"

    def _backlog(self) -> int:
        """How many entries an update has to read."""
        if not self._is_built():
            return self.catalog.count()
        changed, _ = self.catalog.changes_since(self._seal.generation)
        return len(changed)

    def _lock(self, stack: ExitStack, seconds: float) -> str | None:
        """The index's folder, held until the stack closes, or None if it cannot be had."""
        folder = self._folder()
        try:
            if folder:
                os.makedirs(folder, exist_ok=True)
                stack.enter_context(locked(folder, wait=seconds))
        except Busy:
            return None
        except OSError as error:
            error_log.log(self._env, f"lock the index in {folder}", error)
            return None
        return folder

    def _clear(self) -> None:
        self._use({}, _Seal("", 0, {}))

    def _use(self, files: dict[str, bytes], seal: _Seal) -> None:
        if files and seal.checksums == self._seal.checksums:
            self._seal = seal
            return
        schema = _schema()
        reader = FileIndex(_Memory(files), schema).reader() if files else EmptyReader(schema)
        self._reader, self._files, self._seal = reader, files, seal
        self._has_deletions = reader.doc_count() < reader.doc_count_all()
        self._frequencies: dict[tuple[str, str], int] = {}
        self._known_postings, self._postings_count = {}, 0

    def _checksums(self, files: Mapping[str, bytes]) -> dict[str, int]:
        held = self._seal.checksums
        return {
            name: held[name] if content is self._files.get(name) else zlib.crc32(content)
            for name, content in files.items()
        }

    def _open_saved(self) -> bool:
        """Use the saved index, if it is sound and of this catalog. Returns whether it is.

        Files that are already in memory are not read again.
        """
        folder = self._folder()
        if not folder:
            return False
        try:
            seal = _read_seal(folder)
            if seal.source != self._source():
                return False
            held = self._seal.checksums
            files = {
                name: self._files[name] if held.get(name) == checksum else _read(folder, name)
                for name, checksum in seal.checksums.items()
            }
            if self._checksums(files) != seal.checksums:
                raise ValueError("a file differs from its checksum")
            if any(os.path.getsize(os.path.join(folder, n)) != len(files[n]) for n in files):
                raise ValueError("a file has changed since it was read")
            self._use(files, seal)
        except FileNotFoundError:  # not built yet, or a writer is replacing it
            return False
        except Exception as error:  # whatever went wrong, this is only a cache
            error_log.log(self._env, f"read the index in {folder}", error)
            return False
        return True

    def _catch_up(self, folder: str | None, *, wait: bool) -> None:
        """Index what changed: in the folder, which the caller has locked, or else in memory."""
        # The generation is read first: a change that lands meanwhile is then only seen twice.
        source, generation = self._source(), self.catalog.generation
        if self._is_built():
            changed, removed = self.catalog.changes_since(self._seal.generation)
            if self._is_small(len(changed)):  # a new count or date needs no new document
                changed = [entry for entry in changed if not self._is_indexed(entry)]
        else:
            self._clear()
            changed, removed = self.catalog.entries(), []
        if folder:
            try:
                _remove_all_but(
                    self._env, folder, [_SEAL_FILE, *self._files]
                )  # a killed writer's leavings
                files = self._write(FileStorage(folder), changed, removed, wait)
                seal = _Seal(source, generation, self._checksums(files))
                _write_seal(folder, seal)
            except Exception as error:  # a full disk, or files that were damaged meanwhile
                error_log.log(self._env, f"save the index in {folder}", error)
                _remove_all_but(self._env, folder, [_SEAL_FILE, *self._files])
            else:
                return self._use(files, seal)
        files = self._write(_Memory(self._files), changed, removed, wait)
        return self._use(files, _Seal(source, generation, self._checksums(files)))

    def _write(
        self, storage: Any, changed: list[Entry], removed: list[str], wait: bool
    ) -> dict[str, bytes]:
        """Have Whoosh commit the changes to a storage that holds our files. Returns its files."""
        if not changed and not removed:
            return self._files
        index = FileIndex(storage, _schema()) if self._files else storage.create_index(_schema())
        codec = W3Codec(blocklimit=1024, compression=0)
        with warnings.catch_warnings(action="ignore"):  # the writer imports more of Whoosh
            writer = index.writer(codec=codec, compound=False)
        writer.pool = _Postings()
        ids = (*removed, *(entry.id for entry in changed))
        outdated = [entry_id for entry_id in ids if self.frequency("id", entry_id)]
        with writer:
            if outdated:  # `update_document` would open the index anew for each entry
                with writer.searcher() as searcher:
                    for entry_id in outdated:
                        writer.delete_by_term("id", entry_id, searcher)
            progress = None if self._is_small(len(changed)) else self._progress
            for entry in tracked(changed, f"Indexing {self.catalog.store.name}", progress):
                profile, fields = self._document(entry)
                writer.add_document(id=entry.id, profile=marshal.dumps(tuple(profile)), **fields)
            if wait or self._is_small(self.size):
                writer.optimize = writer.deleted_count() > _MOST_DELETED * self.size
        # Whoosh never changes a file that it has written, so only new ones need reading.
        names = [name for name in storage.list() if name.endswith(_WHOOSH_FILES)]
        return {name: self._files.get(name) or _content(storage, name) for name in names}

    def _is_indexed(self, entry: Entry) -> bool:
        indexed = [profile for _, profile in self.search({entry.id: 1.0}, ["id"])]
        return bool(indexed) and indexed == [self._document(entry).profile]

    def _document(self, entry: Entry) -> Document:
        # A cache miss: only indexing needs the tables that read errors, which are slow to load.
        from kb.search.error_terms import error_terms

        diagnosis = self.catalog.diagnosis(entry.id) if entry.error else None
        return document_of(entry, error_terms(entry, diagnosis))


def best_by_bm25f(
    indexes: Sequence[Index], weights: Mapping[str, float]
) -> Iterator[tuple[Index, str]]:
    """The ids of the active entries that hold any of the terms, best first, each with its index.

    Whoosh searches the indexes as one, so that a term is equally rare in a store of any size.
    """
    with warnings.catch_warnings(action="ignore"):  # only a shortlist pays for loading these
        from whoosh.query import Or, Term
        from whoosh.scoring import BM25F
        from whoosh.searching import Searcher

    segments = [(index, segment) for index in indexes for segment, _ in index._segments()]
    if not segments or not weights:
        return
    owners = [index for index, segment in segments for _ in range(segment.doc_count_all())]
    searcher = Searcher(MultiReader([segment for _, segment in segments]), weighting=BM25F())
    wanted = [Term(field, term, weights[term]) for term in weights for field in COUNTED_FIELDS]
    for hit in searcher.search(Or(wanted), limit=None):
        yield owners[hit.docnum], Profile(*marshal.loads(hit["profile"])).id


class _WeightedKeywords(KEYWORD):  # type: ignore[misc]
    """A field that is given its terms and their weights, in place of text to split."""

    def __init__(self, *, scorable: bool) -> None:
        self.format = Existence()
        self.scorable = scorable  # its weights are counts, and Whoosh keeps their sum as its length

    def index(self, value: Mapping[str, float]) -> list[tuple[bytes, int, float, bytes]]:
        return [(_encode(term), int(weight), weight, b"") for term, weight in value.items()]


class _Postings:
    """A writer's postings, filed by term. Whoosh's own pool keeps them apart and sorts them all."""

    def __init__(self) -> None:
        self._weights: defaultdict[tuple[str, bytes], dict[int, float]] = defaultdict(dict)

    def add(self, posting: _Posting) -> None:
        field, term, document, weight, _ = posting
        self._weights[field, term][document] = weight

    def iter_postings(self) -> Iterator[_Posting]:
        for field, term in sorted(self._weights):
            for document, weight in sorted(self._weights[field, term].items()):
                yield field, term, document, weight, b""

    def cleanup(self) -> None:
        self._weights.clear()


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
    keywords = {
        field: _WeightedKeywords(scorable=field in COUNTED_FIELDS)
        for field in (*FIELDS, *COUNTED_FIELDS)
    }
    return Schema(id=ID(unique=True), profile=STORED(), **keywords)


def _encode(term: str) -> bytes:
    return term.encode("utf-8", "surrogatepass")


def _read_seal(folder: str) -> _Seal:
    checksum, _, body = _read(folder, _SEAL_FILE).partition(b" ")
    if int(checksum) != zlib.crc32(body):
        raise ValueError("the seal is damaged")
    return _Seal(*json.loads(body))


def _write_seal(folder: str, seal: _Seal) -> None:
    body = json.dumps(seal)
    write_atomic(os.path.join(folder, _SEAL_FILE), f"{zlib.crc32(body.encode())} {body}")


def _read(folder: str, name: str) -> bytes:
    with open(os.path.join(folder, name), "rb") as file:
        return file.read()


def _content(storage: Any, name: str) -> bytes:
    with storage.open_file(name) as file:
        return bytes(file.read())


def _remove_all_but(env: Environment, folder: str, kept: Sequence[str]) -> None:
    try:
        for name in set(os.listdir(folder)).difference(kept):
            path = os.path.join(folder, name)
            if os.path.isdir(path):
                shutil.rmtree(path)
            elif not name.startswith(".lock"):  # on Windows the folder's lock is a file
                os.remove(path)
    except OSError as error:
        error_log.log(env, f"tidy the index in {folder}", error)
