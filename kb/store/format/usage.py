"""Usage on disk: a local queue that reads append to, and the batches that writes commit."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from kb.errors import InvalidData
from kb.files import flush_folder, list_folder, read_store_file, remove_if_present, write_atomic
from kb.model.ids import random_id
from kb.model.usage import Outcome, brief_key, clean_usage_record, condense
from kb.store.format.events import parse_json
from kb.store.format.usage_queue import QUEUE_FILE, append_usage
from kb.store.places import Store

_CONDENSE_EVERY_BYTES = 2048
_OUTCOME_FILES = ("tasks.jsonl", "older-tasks.jsonl")
_OUTCOME_FILE_BYTES = 40_000
MAX_BATCH_BYTES = 16 * 1024 * 1024


def queue_usage(store: Store, record: Mapping[str, Any]) -> None:
    # `kb done` acknowledges an outcome, so that must survive a power cut.
    start, end = append_usage(store, [record], flush="task" in record)
    if "task" in record:
        flush_folder(store.usage_dir)
    if start // _CONDENSE_EVERY_BYTES != end // _CONDENSE_EVERY_BYTES:
        # A clone that only reads never empties its queue, so the queue must stay small.
        with suppress(FileNotFoundError, PermissionError):  # Windows moves no file that is open
            claimed = _claim(store)
            records = _read_lines(claimed)
            append_usage(store, condense(records), flush=any("task" in each for each in records))
            os.unlink(claimed)


def forget_usage(store: Store, ids: Iterable[str]) -> None:
    """Take these entries out of the queue. An id is made of a title, which may have been purged."""
    gone = {key for id_ in ids for key in (id_, brief_key(id_))}
    if not gone:
        return
    with suppress(FileNotFoundError):
        _claim(store)
    for path in (path for path in _queue_files(store) if not path.endswith(QUEUE_FILE)):
        records = [record for record in _read_lines(path) if record.get("mistake") not in gone]
        for record in records:
            for key in gone & record.get("shown", {}).keys():
                del record["shown"][key]
        write_atomic(path, "\n".join(map(json.dumps, records)))


def queued_usage(store: Store, containing: bytes = b"") -> list[dict[str, Any]]:
    return [record for path in _queue_files(store) for record in _read_lines(path, containing)]


def keep_outcome(store: Store, outcome: Outcome) -> None:
    """On this machine only. A full file replaces the one before, so that both stay small."""
    os.makedirs(store.state_dir, exist_ok=True)
    newer, older = (os.path.join(store.state_dir, name) for name in _OUTCOME_FILES)
    with open(newer, "ab", buffering=0) as file:
        file.write(f"\n{json.dumps(outcome._asdict())}".encode())
        is_full = file.tell() > _OUTCOME_FILE_BYTES
    if is_full:
        os.replace(newer, older)


def kept_outcomes(store: Store) -> list[Outcome]:
    paths = (os.path.join(store.state_dir, name) for name in _OUTCOME_FILES)
    return [Outcome(**record) for path in paths for record in _read_lines(path)]


def take_batch(store: Store, day: str, *, again: bool) -> tuple[str, str, list[str]] | None:
    """A batch's path and text, and the files that it replaces. One a day, unless `again`."""
    if not _queue_files(store):
        return None
    path = f"usage/{day}-{clone_id(store)}.json"
    last = _read_state(store, "last-batch")
    if os.path.lexists(store.file(path)) or last.startswith(f"usage/{day}-"):
        if not again:
            return None
        path = f"usage/{day}-{random_id()}-{clone_id(store)}.json"
    with suppress(FileNotFoundError):
        _claim(store)  # from here on, readers append to a new file
    sources = [source for source in _queue_files(store) if not source.endswith(QUEUE_FILE)]
    records = condense(record for source in sources for record in _read_lines(source))
    lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    return (path, f"[\n{lines}\n]\n", sources) if records else None


def batch_written(store: Store, path: str, sources: Iterable[str]) -> None:
    # Remembered, since another branch lacks the file and must not add a different one by its name.
    write_atomic(os.path.join(store.state_dir, "last-batch"), path)
    for source in sources:
        remove_if_present(source)


def read_batch(store: Store, name: str) -> list[dict[str, Any]]:
    return parse_batch(read_store_file(store.file("usage", name), MAX_BATCH_BYTES))


def parse_batch(data: bytes) -> list[dict[str, Any]]:
    records = parse_json(data)
    if not isinstance(records, list):
        raise InvalidData("A usage batch must be a list.", "Restore it from git.")
    return [clean_usage_record(record) for record in records]


def clone_of_batch(name: str) -> str:
    return name.removesuffix(".json").rpartition("-")[2]


def known_clone_id(store: Store) -> str:
    return _read_state(store, "clone")


def clone_id(store: Store) -> str:
    """This clone's random name, made on first use under the store's lock."""
    if not known_clone_id(store):
        write_atomic(os.path.join(store.state_dir, "clone"), random_id())
    return known_clone_id(store)


def _read_state(store: Store, name: str) -> str:
    with suppress(OSError), open(os.path.join(store.state_dir, name), encoding="utf-8") as file:
        return file.read().strip()
    return ""


def _queue_files(store: Store) -> list[str]:
    folder = store.usage_dir
    return [os.path.join(folder, name) for name in list_folder(folder)]


def _claim(store: Store) -> str:
    folder = store.usage_dir
    claimed = os.path.join(folder, f"{random_id()}.jsonl")
    os.rename(os.path.join(folder, QUEUE_FILE), claimed)
    return claimed


def _read_lines(path: str, containing: bytes = b"") -> list[dict[str, Any]]:
    records = []
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for line in (line for line in file if containing in line and line.strip()):
            with suppress(ValueError):
                record = json.loads(line)
                records += [record] if isinstance(record, dict) and "day" in record else []
    return records
