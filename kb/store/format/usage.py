"""Usage: which entries were shown, and how tasks ended. Graduation and the statistics rest on it.

Reading must change no tracked file, so a read only appends to a queue in local state. A later write
commits the queue as a "batch", a file under usage/, at most once a day.
"""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from kb.core.errors import InvalidData
from kb.core.files import (
    flush_folder,
    list_folder,
    read_store_file,
    remove_if_present,
    write_atomic,
)
from kb.error_log import swallowing
from kb.model.entry import Entry
from kb.model.events import latest_plausible
from kb.model.ids import random_id
from kb.model.values import to_count, to_date, to_text
from kb.store.counts import OUTCOMES, QUEUE_FILE, append_usage, entry_of, finding_key
from kb.store.format.events import parse_json
from kb.store.places import Store, read_note

TASK_CHARACTERS = 300

_BY_ID = ("shown", "told")
_OUTCOME_FILES = ("tasks.jsonl", "older-tasks.jsonl")
_OUTCOME_FILE_BYTES = 40_000
MAX_BATCH_BYTES = 16 * 1024 * 1024


# Records


class Outcome(NamedTuple):
    """How a task ended. `mistake` is an entry's id, or empty if it went well."""

    id: str
    day: str
    task: str
    mistake: str = ""


class Counts(NamedTuple):
    """All that a store's usage has counted."""

    by_day: Mapping[str, Counter[str]]  # for each key, its count on each day
    first_told: Mapping[str, str]  # for each id, the time of its first showing ahead of a task

    def total(self, key: str, since: str = "") -> int:
        """A key's count on and after a day."""
        return sum(times for day, times in self.by_day.get(key, {}).items() if day >= since)

    def last_used(self, key: str) -> str:
        """The last day on which a key was counted, or "" if it never was."""
        return max((day for day, times in self.by_day.get(key, {}).items() if times), default="")


def finding_keys(entry: Entry) -> list[str]:
    """The keys under which the findings of an entry's lints are counted."""
    return [finding_key(entry.id, lint, outcome) for lint in entry.lint for outcome in OUTCOMES]


def brief_key(id_: str) -> str:
    """The key to count under, in place of the id, when an entry is shown though no task called.

    A place in the brief is such a use, and so is an agent's `kb show`. It keeps the rule from
    graduating, but is no sign that a task needed it.
    """
    return f"brief:{id_}"


def clean_usage_record(record: object) -> dict[str, Any]:
    """A record from any clone's batch, with its values checked. Raises InvalidData.

    It is `{"day": ..., "shown": {id: times}, "told": {id: time}}`, or has the fields of an Outcome.
    `told` tells a showing that came before a mistake from one that came after it on the same day.
    """
    if not isinstance(record, dict) or not all(
        isinstance(record.get(key, {}), dict) for key in _BY_ID
    ):
        raise InvalidData("A usage record must be an object.", "Restore the file from git.")
    day = to_date(record.get("day"))
    if "task" in record:
        return {key: to_text(record.get(key)) for key in Outcome._fields} | {"day": day}
    shown = {to_text(id_): _times(times) for id_, times in record.get("shown", {}).items()}
    told = {to_text(id_): to_text(time) for id_, time in record.get("told", {}).items()}
    return {"day": day, "shown": shown, "told": told}


def condense(records: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The same usage in fewer records: one of showings for each day, then the outcomes."""
    by_day: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(dict))
    outcomes = []
    for record in records:
        if "task" in record:
            outcomes.append(record)
        for id_, times in record.get("shown", {}).items():
            shown = by_day[record["day"]]["shown"]
            shown[id_] = shown.get(id_, 0) + times
        for id_, time in record.get("told", {}).items():
            told = by_day[record["day"]]["told"]
            told[id_] = min(time, told.get(id_, time))
    return [{"day": day, **counted} for day, counted in sorted(by_day.items())] + outcomes


def _times(value: object) -> int:
    """A checked count. A plain number skips the full check, since a year has half a million."""
    return value if type(value) is int and 0 <= value < 10**9 else to_count(value)


# The local queue, and the committed batches


def queue_usage(store: Store, record: Mapping[str, Any]) -> None:
    """Add a record to this clone's queue, and condense the queue now and then as it grows."""
    # `kb done` acknowledges an outcome, so that must survive a power cut.
    has_grown = append_usage(store, [record], flush="task" in record)
    if "task" in record:
        flush_folder(store.usage_dir)
    if has_grown:
        condense_queue(store)


def condense_queue(store: Store) -> None:
    """Rewrite the queue in fewer records, or it would grow for ever in a clone that only reads."""
    with suppress(FileNotFoundError, PermissionError):  # Windows moves no file that is open
        claimed = _claim(store)
        records = _read_lines(claimed)
        append_usage(store, condense(records), flush=any("task" in each for each in records))
        os.unlink(claimed)


def forget_usage(store: Store, ids: Iterable[str]) -> None:
    """Take these entries out of the queue, since the id of a purged entry gives its title away."""
    gone = set(ids)
    if not gone:
        return
    with suppress(FileNotFoundError):
        _claim(store)
    for path in (path for path in _queue_files(store) if not path.endswith(QUEUE_FILE)):
        records = [record for record in _read_lines(path) if record.get("mistake") not in gone]
        for by_id in (record.get(part, {}) for record in records for part in _BY_ID):
            for key in [key for key in by_id if entry_of(key) in gone]:
                del by_id[key]
        write_atomic(path, "\n".join(map(json.dumps, records)))


def all_counts(
    store: Store,
    survivors: Mapping[str, str],
    *,
    days: int | None = None,
    about: Collection[str] | None = None,
) -> Counts:
    """What every clone has counted. A merged entry's counts go to the one in `survivors`.

    With `days`, only the batches of so many days are read, so an old store costs no more than a new
    one. With `about`, only those that name one of these entries are, so other counts may be low.
    """
    words = ['"shown"']
    if about is not None:
        words = [*about, *(old for old, new in survivors.items() if new in about)]
    by_day: dict[str, Counter[str]] = defaultdict(Counter)
    first_told: dict[str, str] = {}
    for record in _records(store, words, days):
        for key, times in record.get("shown", {}).items():
            id_ = entry_of(key)
            by_day[key.removesuffix(id_) + survivors.get(id_, id_)][record["day"]] += times
        for id_, time in record.get("told", {}).items():
            id_ = survivors.get(id_, id_)
            first_told[id_] = min(time, first_told.get(id_, time))
    return Counts(dict(by_day), first_told)


def shared_outcomes(store: Store) -> list[Outcome]:
    """How the tasks ended that were recorded for the whole team."""
    return [Outcome(**record) for record in _records(store, ['"task"']) if "task" in record]


def clones(store: Store) -> set[str]:
    """The names of the clones whose usage this one can see, its own included."""
    names = {name.removesuffix(".json").rpartition("-")[2] for name in _batch_names(store)}
    return names | {known_clone_id(store)} if _queue_files(store) else names


def keep_outcome(store: Store, outcome: Outcome) -> None:
    """Record how a task ended, on this machine only.

    There are two files. Once the newer is full it replaces the older, so that both stay small.
    """
    os.makedirs(store.state_dir, exist_ok=True)
    newer, older = (os.path.join(store.state_dir, name) for name in _OUTCOME_FILES)
    with open(newer, "ab", buffering=0) as file:
        file.write(f"\n{json.dumps(outcome._asdict())}".encode())
        is_full = file.tell() > _OUTCOME_FILE_BYTES
    if is_full:
        os.replace(newer, older)


def kept_outcomes(store: Store) -> list[Outcome]:
    """How the tasks ended that `keep_outcome` recorded on this machine."""
    paths = (os.path.join(store.state_dir, name) for name in _OUTCOME_FILES)
    return [Outcome(**record) for path in paths for record in _read_lines(path)]


def take_batch(store: Store, day: str, *, again: bool) -> tuple[str, str, list[str]] | None:
    """The queued usage as a batch: its path, its text, and the queue's files that it replaces.

    None if nothing is queued or, unless `again`, if this clone has already made a batch today. Call
    `batch_written` once the file is safe.
    """
    if not _queue_files(store):
        return None
    path = f"usage/{day}-{clone_id(store)}.json"
    last = read_note(os.path.join(store.state_dir, "last-batch"))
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
    """Delete the queue's files that a batch has replaced, and remember the batch's name."""
    # Remembered, since another branch lacks the file and must not add a different one by its name.
    write_atomic(os.path.join(store.state_dir, "last-batch"), path)
    for source in sources:
        remove_if_present(source)


def parse_batch(data: bytes) -> list[dict[str, Any]]:
    records = parse_json(data)
    if not isinstance(records, list):
        raise InvalidData("A usage batch must be a list.", "Restore it from git.")
    return [clean_usage_record(record) for record in records]


def known_clone_id(store: Store) -> str:
    """This clone's random name, or "" if it has not needed one yet."""
    return read_note(os.path.join(store.state_dir, "clone"))


def clone_id(store: Store) -> str:
    """This clone's random name, made on first use under the store's lock."""
    if not known_clone_id(store):
        write_atomic(os.path.join(store.state_dir, "clone"), random_id())
    return known_clone_id(store)


def _records(
    store: Store, words: Iterable[str], days: int | None = None
) -> Iterator[dict[str, Any]]:
    """The records of this clone's queue, and of each batch that has one of the words."""
    wanted = [word.encode(errors="replace") for word in words]
    for name in _batch_names(store, days) if wanted else ():
        with suppress(InvalidData, OSError):  # `kb check` names a broken batch
            data = read_store_file(store.file("usage", name), MAX_BATCH_BYTES)
            if any(word in data for word in wanted):
                yield from parse_batch(data)
    last_day = _last_plausible_day(store)
    with swallowing(store.env, "read queued usage", OSError):
        for path in _queue_files(store):
            yield from (record for record in _read_lines(path) if record["day"] <= last_day)


def _batch_names(store: Store, days: int | None = None) -> list[str]:
    """The names of the batches under usage/, or of those that were made in the last `days`.

    A name starts with its day. One from the future was made by a wrong clock, and is left out.
    """
    today, last_day = store.env.now().date(), _last_plausible_day(store)
    first_day = "" if days is None else str(date.fromordinal(max(today.toordinal() - days, 1)))
    names = (name for name in list_folder(store.file("usage")) if name.endswith(".json"))
    return [name for name in names if name >= first_day and not last_day < name[:10] < "9999"]


def _last_plausible_day(store: Store) -> str:
    return latest_plausible(store.env.now())[:10]


def _queue_files(store: Store) -> list[str]:
    folder = store.usage_dir
    return [os.path.join(folder, name) for name in list_folder(folder)]


def _claim(store: Store) -> str:
    """Rename the queue's file, so that others append to a new one. Returns its new path."""
    folder = store.usage_dir
    claimed = os.path.join(folder, f"{random_id()}.jsonl")
    os.rename(os.path.join(folder, QUEUE_FILE), claimed)
    return claimed


def _read_lines(path: str) -> list[dict[str, Any]]:
    records = []
    with suppress(FileNotFoundError), open(path, "rb") as file:
        for line in filter(bytes.strip, file):
            with suppress(ValueError):
                record = json.loads(line)
                records += [record] if isinstance(record, dict) and "day" in record else []
    return records
