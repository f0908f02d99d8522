"""The fields that a caller gives for an entry, made ready to store."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kb.core.errors import UsageError, as_usage_error
from kb.diagnose.excerpt import safe_excerpt
from kb.model.fields import LISTS, SCOPE_FLAGS, known_key, typed_fields
from kb.model.prevention import to_references
from kb.model.values import to_flag, to_items, to_list, to_text
from kb.redact import redact_all
from kb.redact.personal import without_personal_data

_SPELLINGS = {
    "failed": "failed_approaches",
    "guard": "guards",
    "file": "files",
    "example_task": "example_tasks",
}
_COMMA_SEPARATED = ("tags", "depends_on")
_KEPT_BY_KB = ("id", "history", "merged_into")


def given_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Typed and redacted, without those that are empty. Raises UsageError."""
    with as_usage_error():
        return typed_fields(redact_all(_as_stored(fields)))


def given_lists(lists: Mapping[str, Any] | None, argument: str) -> dict[str, Any]:
    """The items to add to, or remove from, an entry's lists. Raises UsageError."""
    if not isinstance(lists, Mapping | None):
        raise UsageError(f"`{argument}` must be a mapping.", 'Give one such as {"tags": ["fly"]}.')
    for name in lists or ():
        if field_name(name) not in LISTS:
            raise UsageError(
                f"`{argument}` takes only lists, and {name} is not one.",
                f"Set it with {name}=VALUE.",
            )
    return given_fields(lists or {})


def _as_stored(fields: Mapping[str, Any]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in fields.items():
        key = field_name(name)
        if value in (None, "", (), []):
            continue
        if key == "error":
            value = without_personal_data(safe_excerpt(to_text(value)))
        elif key in _COMMA_SEPARATED:
            value = [part for item in to_items(redact_all(value)) for part in to_list(item)]
        elif key in ("draft", *SCOPE_FLAGS):
            value = to_flag(value)
        elif key == "prevented_by":
            value = to_references(value)
        record[key] = _tidy(value)
    return record


def field_name(name: str) -> str:
    key = known_key(_SPELLINGS.get(name, name))
    if key is None or key in _KEPT_BY_KB:
        raise UsageError(f"{name!r} is not a field that can be given.", "See `kb capture --help`.")
    return key


def _tidy(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if hasattr(value, "_asdict"):
        return value._asdict()
    return [_tidy(item) for item in value] if isinstance(value, list | tuple) else value
