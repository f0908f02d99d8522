"""The table of an entry's fields, FIELDS, and the conversions between entries and records.

A record is a plain mapping, as front matter, JSON or an import gives it. The table says how each
field is read, merged and exported. A new field needs a line at the end of `Entry`, a row here, and
a place in `_LATER_KEYS`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

from kb.core import lints
from kb.core.errors import InvalidData
from kb.core.guard_format import clean_guard
from kb.model import values
from kb.model.entry import OUTCOMES, SERVICE_KINDS, STATUSES, VISIBILITIES, DeadEnd, Entry
from kb.model.events import MAX_IMPORTANCE, MIN_CONFIDENCE, Event, replay, union
from kb.model.history import event_from_record, event_to_record
from kb.model.ids import check_id
from kb.model.prevention import to_references
from kb.redact import redact_all

KEYS = tuple(key for key in Entry._fields if key != "extra")
_KEY_SET = frozenset(KEYS)
SCOPE_FLAGS = ("standing", "project_only")
# Older stores may use these names for something of their own, which must go on being kept.
_LATER_KEYS = (*SCOPE_FLAGS, "prevented_by", "draft", "source", "lint", "proved_lints")
_SPELLINGS = {key.lower(): key for key in KEYS} | {
    "command": "commands",
    "tag": "tags",
    "root_cause": "cause",
    "what_happened": "what",
    "alternative_fixes": "alternatives",
}


class Kind(Enum):
    """What a field holds. It decides how two values merge, and how a spreadsheet shows one."""

    PROSE = "a text, whose other wordings a merge keeps"
    LABEL = "a short text, of which a merge keeps one"
    TEXT = "a text that has a rule of its own for merging"
    FIXED = "an id, a date, a number or one of a few words, which has no room for a secret"
    FLAG = "true or false"
    WORDS = "a list that may be written on one line, with commas"
    LINES = "a list whose items may hold commas"
    RECORDS = "a list of mappings"
    NESTED = "the events, or texts by heading"


class Field(NamedTuple):
    kind: Kind
    read: Callable[[Any], Any] = values.to_text  # gives a written value its type, or raises
    is_published: bool = False  # by `--public`; a new field stays in until someone decides


def keys_of_kind(*kinds: Kind) -> tuple[str, ...]:
    """The keys of the fields of these kinds, in the order of the file.

    `keys_of_kind(Kind.RECORDS)` is `("guards", "failed_approaches", "lint")`.
    """
    return tuple(key for key in KEYS if FIELDS[key].kind in kinds)


def known_key(written: object) -> str | None:
    """The field that a written key names, or None for a key of the user's own.

    `Root cause`, `root-cause` and `cause` all give `cause`.
    """
    return _SPELLINGS.get(str(written).strip().lower().replace("-", "_").replace(" ", "_"))


def entry_from_record(record: Mapping[str, Any]) -> Entry:
    """The entry that a record describes. Raises InvalidData for a bad value or a missing title.

    If the record gives no count, confidence or importance, they are worked out from its history.
    """
    given = typed_fields(record)
    if not (given.get("title", "").strip() or given.get("rule", "").strip()):
        raise InvalidData("An entry needs a title or a rule.", "Give one of them.", key="title")
    tally = replay(given.get("history", ()))
    recurrences = max(given.get("xN", 0) - tally.xN, 0)
    importance = min(tally.importance + recurrences, MAX_IMPORTANCE)
    return Entry(**{**tally._asdict(), "importance": importance, **given})


def typed_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that a record gives, with their types. Unknown keys go under `extra`."""
    given: dict[str, Any] = {}
    for written, value in record.items():
        key = known_key(written)
        if key is None or key in given or (key in _LATER_KEYS and not _fits(key, value)):
            given.setdefault("extra", {})[str(written)] = value
        elif value is not None and value != "":
            try:
                given[key] = FIELDS[key].read(value)
            except InvalidData as error:
                cause = error.message if key in error.message else f"{key}: {error.message}"
                raise InvalidData(cause, error.hint, key=str(written)) from None
    return given


def entry_to_record(entry: Entry) -> dict[str, Any]:
    """The JSON object of `kb show --json` and `kb export`."""
    record = {key: plain(getattr(entry, key)) for key in KEYS}
    is_free = {key: not record[key] for key in _LATER_KEYS}
    return record | {k: v for k, v in entry.extra.items() if is_free.get(k, k not in record)}


def entry_from_cache(record: Mapping[str, Any]) -> Entry:
    """The entry that `entry_to_record` was given, rebuilt quickly and without checks."""
    given: dict[str, Any] = {
        k: tuple(v) if type(v) is list else v for k, v in record.items() if k in _KEY_SET
    }
    given["extra"] = {key: value for key, value in record.items() if key not in _KEY_SET}
    for key in _LATER_KEYS:
        if key in given and not _fits(key, record[key]):
            given["extra"][key] = record[key]
            del given[key]
    given["failed_approaches"] = tuple(DeadEnd(**d) for d in record.get("failed_approaches", ()))
    given["history"] = tuple(
        Event(e.pop("time"), e.pop("id"), e.pop("kind"), e.pop("actor"), e.pop("project"), e)
        for e in record.get("history", ())
    )
    return Entry(**given)


def plain(value: Any) -> Any:
    """A field's value as JSON or YAML holds it."""
    if not isinstance(value, tuple):
        return value
    if isinstance(value, Event):
        return event_to_record(value)
    if isinstance(value, DeadEnd):
        return value._asdict()
    return [plain(item) for item in value]


def changed_fields(before: Entry, after: Entry) -> dict[str, Any]:
    """The fields in which two entries differ, each with its value in `after`."""
    fields = zip(Entry._fields, before, after, strict=True)
    return {key: value for key, old, value in fields if old != value}


def without_secrets(entry: Entry) -> Entry:
    """The entry with each secret in its texts and events replaced by a mark."""
    free = [plain(getattr(entry, key)) for key in _FREE_TEXT_KEYS if getattr(entry, key)]
    of_events = ([event.actor, event.project, dict(event.details)] for event in entry.history)
    free += {repr(texts): texts for texts in of_events}.values()  # most events repeat another's
    if redact_all(free) == free and redact_all(entry.extra) == entry.extra:
        return entry
    said = {key: plain(value) for key in KEYS if key != "id" and (value := getattr(entry, key))}
    redacted = {key: redact_all(value) for key, value in said.items()}
    return entry_from_record({"id": entry.id, **redacted, **redact_all(entry.extra)})


def _fits(key: str, value: object) -> bool:
    with suppress(InvalidData):
        FIELDS[key].read(value)
        return True
    return False


def _dead_ends(value: object) -> tuple[DeadEnd, ...]:
    found = []
    for item in values.to_items(value):
        parts = {str(k).lower(): v for k, v in item.items()} if isinstance(item, Mapping) else {}
        if "tried" not in parts:
            found.append(DeadEnd(values.to_text(item)))
            continue
        tried, result = parts.pop("tried"), parts.pop("result", "")
        result = "; ".join(filter(None, map(values.to_text, (result, parts))))
        found.append(DeadEnd(values.to_text(tried), result))
    return tuple(dict.fromkeys(dead_end for dead_end in found if dead_end.tried.strip()))


def _guards(value: object) -> tuple[dict[str, Any], ...]:
    return tuple(clean_guard(item) for item in values.to_items(value))


def _lints(value: object) -> tuple[dict[str, Any], ...]:
    """A written value as a list of lints, faulty ones included, so that the entry still opens.

    A stray value among lints becomes a `match` with no `files`, which `kb check` reports.
    """
    items = [item for item in values.to_items(value) if item is not None]
    keys = {key for item in items if isinstance(item, Mapping) for key in lints.spelt_out(item)}
    if items and keys.isdisjoint((*lints.KEYS, "pattern")):
        raise InvalidData("These are not lints.", "Give each `files`, and `match` or `regex`.")
    return tuple(
        lints.spelt_out(item if isinstance(item, Mapping) else {"match": item}) for item in items
    )


def _sections(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise InvalidData("Expected texts by heading.", "Rename this key.")
    return {" ".join(str(name).split()): values.to_text(text) for name, text in value.items()}


def _source(value: object) -> str:
    if not isinstance(value, str):
        raise InvalidData("Expected a text.", "Give PATH or PATH:LINE.")
    return value


def _importance(value: object) -> int:
    importance = values.to_count(value)
    if not 1 <= importance <= MAX_IMPORTANCE:
        raise InvalidData(f"{importance} is out of range.", "Give a number from 1 to 10.")
    return importance


def _whole_items(value: object) -> tuple[str, ...]:
    return values.to_list(value, commas=False)


def _confidence(value: object) -> float:
    return round(max(values.to_fraction(value), MIN_CONFIDENCE), 2)


def _one_of(choices: tuple[str, ...], key: str) -> Callable[[object], str]:
    return lambda value: values.to_choice(value, choices, key)


# A row for each field of Entry but `extra`, which holds the keys that are not here.
FIELDS = {
    "id": Field(Kind.FIXED, lambda value: check_id(values.to_text(value)), is_published=True),
    "title": Field(Kind.PROSE, is_published=True),
    "rule": Field(Kind.PROSE, is_published=True),
    "severity": Field(Kind.FIXED, values.to_severity, is_published=True),
    "category": Field(Kind.LABEL, is_published=True),
    "tags": Field(Kind.WORDS, values.to_list, is_published=True),
    "topic": Field(Kind.LABEL, is_published=True),
    "when": Field(Kind.LINES, _whole_items, is_published=True),
    "outcome": Field(Kind.FIXED, _one_of(OUTCOMES, "outcome"), is_published=True),
    "project": Field(Kind.LABEL),
    "author": Field(Kind.LABEL),
    "tech": Field(Kind.LABEL, is_published=True),
    "domain": Field(Kind.LABEL, is_published=True),
    "service": Field(Kind.LABEL, is_published=True),
    "service_kind": Field(Kind.LABEL, _one_of(SERVICE_KINDS, "service_kind"), is_published=True),
    "files": Field(Kind.WORDS, values.to_list, is_published=True),
    "commands": Field(Kind.LINES, _whole_items, is_published=True),
    "depends_on": Field(Kind.WORDS, values.to_list, is_published=True),
    "group": Field(Kind.TEXT, lambda value: values.to_text(value).strip().casefold()),
    "visibility": Field(Kind.FIXED, _one_of(VISIBILITIES, "visibility"), is_published=True),
    "guards": Field(Kind.RECORDS, _guards, is_published=True),
    "failed_approaches": Field(Kind.RECORDS, _dead_ends, is_published=True),
    "distinct_from": Field(Kind.WORDS, values.to_list),
    "needs_review": Field(Kind.FLAG, values.to_flag, is_published=True),
    "merged_into": Field(Kind.TEXT),
    "status": Field(Kind.FIXED, _one_of(STATUSES, "status"), is_published=True),
    "archive_reason": Field(Kind.TEXT),
    "xN": Field(Kind.FIXED, lambda value: max(values.to_count(value), 1), is_published=True),
    "confidence": Field(Kind.FIXED, _confidence, is_published=True),
    "importance": Field(Kind.FIXED, _importance, is_published=True),
    "first_seen": Field(Kind.FIXED, values.to_date, is_published=True),
    "last_seen": Field(Kind.FIXED, values.to_date, is_published=True),
    "what": Field(Kind.PROSE, is_published=True),
    "cause": Field(Kind.PROSE, is_published=True),
    "fix": Field(Kind.TEXT, is_published=True),
    "alternatives": Field(Kind.LINES, _whole_items, is_published=True),
    "prevention": Field(Kind.PROSE, is_published=True),
    "error": Field(Kind.TEXT, is_published=True),
    "other_versions": Field(Kind.LINES, _whole_items),
    "history": Field(
        Kind.NESTED, lambda value: union(map(event_from_record, values.to_items(value)))
    ),
    "sections": Field(Kind.NESTED, _sections),
    "applies": Field(Kind.PROSE, is_published=True),
    "example_tasks": Field(Kind.LINES, _whole_items, is_published=True),
    "code": Field(Kind.LINES, _whole_items, is_published=True),
    "standing": Field(Kind.FLAG, values.to_flag, is_published=True),
    "project_only": Field(Kind.FLAG, values.to_flag, is_published=True),
    "prevented_by": Field(Kind.LINES, to_references),
    "draft": Field(Kind.FLAG, values.to_flag),
    "source": Field(Kind.TEXT, _source),
    "lint": Field(Kind.RECORDS, _lints, is_published=True),
    "proved_lints": Field(Kind.WORDS, values.to_list),
}
PROSE = keys_of_kind(Kind.PROSE)
LABELS = keys_of_kind(Kind.LABEL)
LISTS = keys_of_kind(Kind.WORDS, Kind.LINES, Kind.RECORDS)
FLAGS = keys_of_kind(Kind.FLAG)
_FREE_TEXT_KEYS = (*PROSE, *LABELS, *LISTS, *keys_of_kind(Kind.TEXT), "sections")
