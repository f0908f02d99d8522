"""An entry as a flat record: the one place where keys get their types."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from kb.errors import InvalidData
from kb.model import values
from kb.model.entry import OUTCOMES, SERVICE_KINDS, STATUSES, VISIBILITIES, DeadEnd, Entry
from kb.model.events import MAX_IMPORTANCE, MIN_CONFIDENCE, Event, replay, union
from kb.model.guards import clean_guard
from kb.model.history import event_from_record, event_to_record
from kb.model.ids import check_id
from kb.model.prevention import to_references
from kb.redact import redact_all

KEYS = tuple(key for key in Entry._fields if key != "extra")
_KEY_SET = frozenset(KEYS)
SCOPE_FLAGS = ("standing", "project_only")
# Older stores may use these names for something of their own, which must go on being kept.
_LATER_KEYS = (*SCOPE_FLAGS, "prevented_by", "draft", "source")
_FIXED_FORM = ("id", "severity", "status", "outcome", "visibility", "first_seen", "last_seen")
_FREE_TEXT_KEYS = tuple(key for key in KEYS if key not in (*_FIXED_FORM, "history"))
_SPELLINGS = {key.lower(): key for key in KEYS} | {
    "command": "commands",
    "tag": "tags",
    "root_cause": "cause",
    "what_happened": "what",
    "alternative_fixes": "alternatives",
}


def known_key(written: object) -> str | None:
    """The key that `written` spells, in any letter case, or None for a key of the user's own."""
    if type(written) is str and written in _KEY_SET:
        return written
    return _SPELLINGS.get(str(written).strip().lower().replace("-", "_").replace(" ", "_"))


def entry_from_record(record: Mapping[str, Any]) -> Entry:
    """Read a record. Figures that it does not give are those of its history."""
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
                given[key] = _READERS.get(key, values.to_text)(value)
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
    """Read what `entry_to_record` gave, quickly and without checks."""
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
    """The values of `after` that differ."""
    fields = zip(Entry._fields, before, after, strict=True)
    return {key: value for key, old, value in fields if old != value}


def without_secrets(entry: Entry) -> Entry:
    # A long history says a few things over and over, so each is looked at once.
    distinct_events = {
        repr(said): said for said in ((e.actor, e.project, e.details) for e in entry.history)
    }
    free = [plain(getattr(entry, key)) for key in _FREE_TEXT_KEYS if getattr(entry, key)]
    free += [
        [actor, project, dict(details)] for actor, project, details in distinct_events.values()
    ]
    if redact_all(free) == free and redact_all(entry.extra) == entry.extra:
        return entry
    said = {key: plain(value) for key in KEYS if key != "id" and (value := getattr(entry, key))}
    redacted = {key: redact_all(value) for key, value in said.items()}
    return entry_from_record({"id": entry.id, **redacted, **redact_all(entry.extra)})


def _fits(key: str, value: object) -> bool:
    with suppress(InvalidData):
        _READERS[key](value)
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


_READERS: dict[str, Callable[[Any], Any]] = {
    "id": lambda value: check_id(values.to_text(value)),
    "severity": values.to_severity,
    "status": lambda value: values.to_choice(value, STATUSES, "status"),
    "outcome": lambda value: values.to_choice(value, OUTCOMES, "outcome"),
    "visibility": lambda value: values.to_choice(value, VISIBILITIES, "visibility"),
    "service_kind": lambda value: values.to_choice(value, SERVICE_KINDS, "service_kind"),
    "group": lambda value: values.to_text(value).strip().casefold(),
    **dict.fromkeys(("needs_review", "draft", *SCOPE_FLAGS), values.to_flag),
    "xN": lambda value: max(values.to_count(value), 1),
    "confidence": lambda value: round(max(values.to_fraction(value), MIN_CONFIDENCE), 2),
    "importance": _importance,
    "failed_approaches": _dead_ends,
    "guards": _guards,
    "prevented_by": to_references,
    "source": _source,
    "history": lambda value: union(map(event_from_record, values.to_items(value))),
    "sections": _sections,
    **dict.fromkeys(("first_seen", "last_seen"), values.to_date),
    **dict.fromkeys(("tags", "files", "depends_on", "distinct_from"), values.to_list),
    **dict.fromkeys(("when", "commands", "alternatives", "other_versions"), _whole_items),
    **dict.fromkeys(("example_tasks", "code"), _whole_items),
}
