"""A tool's arguments as models send them, put as the tool's schema has them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

Json = Mapping[str, Any]


def tidied(arguments: Json, schema: Json) -> dict[str, Any]:
    """What is null or blank was not given. Whatever cannot be mended is left to be refused."""
    known, required = schema.get("properties", {}), schema.get("required", ())
    return {
        name: _fitted(value, known.get(name, {}))
        for name, value in arguments.items()
        if value is not None and (name in required or not _is_blank(value))
    }


def _is_blank(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def _fitted(value: Any, schema: Json) -> Any:
    forms = {form.get("type"): form for form in schema.get("anyOf", [schema])}
    if "array" in forms:
        items = forms["array"].get("items", {})
        return [_fitted(item, items) for item in _as_list(value) if not _is_blank(item)]
    if "string" not in forms:
        return value
    if "enum" in forms["string"] and isinstance(value, str):
        return value.strip().lower()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return str(value) if type(value) in (int, float) else value


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):  # then it is one item, such as `[a-z]*.py`
            value = json.loads(value)
    return value if isinstance(value, list) else [value]
