"""A guard as files, options and imports write it: reading one, checking its form, and writing it.

guards.py says what a guard means. Hooks get theirs from the catalog, already read.
"""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING

from kb.core import globs
from kb.core.errors import InvalidData
from kb.core.guards import (
    ACTIONS,
    CONDITIONS,
    EVERY_CALL,
    EXAMPLES,
    KEYS,
    MAX_CONDITION_LENGTH,
    VALUE_TESTS,
    is_one_command,
)
from kb.core.regexes import MAX_REGEX_SIZE, regex_size

if TYPE_CHECKING:
    from kb.core.guards import Guard

NEEDS_NEWER_KB = "(?!) needs a newer kb"  # a regex that matches nothing: see `as_written`


def clean_guard(raw: object) -> Guard:
    """A written guard in its usual form. Raises InvalidData if it is malformed.

    `"git push -f"` and `{"Command": " git push -f"}` both give `{"command": "git push -f"}`.
    """
    guard = _spelt_out(raw)
    _validate(guard)
    return guard


def as_written(guard: Guard) -> Guard:
    """A guard as files and exports hold it. `clean_guard` reverses this.

    Earlier versions of kb pass over `argument` and `unless_ran`, and would stop every call. So such
    a guard gets a regex that never matches. Its own regex goes under `newer`, and so do the
    examples that their `kb check` would then fail on.
    """
    if "argument" not in guard and "unless_ran" not in guard:
        return guard
    newer = {key: guard[key] for key in ("regex", "fires_on") if key in guard}
    rest = {key: value for key, value in guard.items() if key not in newer}
    return rest | {"regex": NEEDS_NEWER_KB} | ({"newer": newer} if newer else {})


def _spelt_out(raw: object) -> Guard:
    """A guard as a dict with its keys spelt in the usual way, not yet validated.

    A bare string is a guard on that command.
    """
    if isinstance(raw, str):
        raw = {"command": raw}
    if not hasattr(raw, "items"):
        raise _invalid("A guard must be a mapping or a command.", "Write `- command: git push -f`.")
    given = dict(raw.items())
    if given.get("regex") == NEEDS_NEWER_KB and isinstance(given.get("newer", {}), dict):
        del given["regex"]
        given |= given.pop("newer", {})
    guard: Guard = {}
    for given_key, value in given.items():
        key = str(given_key).strip().lower().replace("-", "_")
        if key not in KEYS:
            guard[given_key] = value
        elif value is not None and (read := _read(key, value)):
            guard[key] = read
    if "action" in guard:
        guard["action"] = guard["action"].lower()
    if "tool" in guard and not any(key in guard for key in CONDITIONS):
        guard["regex"] = EVERY_CALL
    if "argument" in guard and "tool" not in guard and len(guard.get("command", "").split()) == 1:
        # In `--guard mail_send --guard-argument to`, the "command" is a tool.
        guard = {"tool": guard.pop("command"), **guard}
    return guard


def _invalid(message: str, hint: str) -> InvalidData:
    return InvalidData(message, hint, key="guards")


def _text(key: str, value: object) -> str:
    if value is not None and not isinstance(value, str | int | float):
        raise _invalid(f"A guard's `{key}` must be text.", "Put it in quotes.")
    return "" if value is None else str(value)


def _read(key: str, value: object) -> object:
    """A key's value in its usual form, which is empty or false if it says nothing."""
    if key in EXAMPLES:
        items = value if isinstance(value, list | tuple) else [value]
        return [text for item in items if (text := _example(key, item))]
    if key in ("is", "is_not", "unless_ran"):
        return _one_or_more(key, value)
    if key == "missing":
        if not isinstance(value, bool):
            raise _invalid("A guard's `missing` is true or false.", "Put the name in `argument`.")
        return value
    text = _text(key, value)
    return text if key == "regex" and text.strip() else text.strip()


def _example(key: str, value: object) -> str:
    """An example as text. A mapping is the arguments of a call."""
    return json.dumps(value, default=str) if isinstance(value, dict) else _text(key, value)


def _one_or_more(key: str, value: object) -> str | list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    texts = [
        str(item).lower() if type(item) is bool else _text(key, item).strip() for item in items
    ]
    if not texts or not all(0 < len(text) <= MAX_CONDITION_LENGTH for text in texts):
        way_out = f"Give from 1 to {MAX_CONDITION_LENGTH:,} characters, or leave the key out."
        raise _invalid(f"A guard's `{key}` is empty or too long.", way_out)
    return texts if isinstance(value, list | tuple) else texts[0]


def _validate(guard: Guard) -> None:
    if guard.keys() & VALUE_TESTS and "argument" not in guard:
        raise _invalid("A guard has a value, but no `argument`.", "Name it (--guard-argument).")
    if not any(key in guard for key in CONDITIONS):
        raise _invalid(
            "A guard has nothing to match.", "Give it a `command`, `path`, `regex` or `tool`."
        )
    if guard.get("action", "warn") not in ACTIONS:
        raise _invalid(f"{guard['action']!r} is not a guard action.", "Use warn, pause or block.")
    for key in CONDITIONS:
        if len(guard.get(key, "")) > MAX_CONDITION_LENGTH:
            limit = f"{MAX_CONDITION_LENGTH:,} characters"
            raise _invalid(f"A guard's `{key}` is longer than {limit}.", "Shorten it.")
    if "command" in guard and not is_one_command(guard["command"]):
        raise _invalid(
            f"The guard `{guard['command']}` is not the words of one command.",
            "Use a `regex` guard for pipes, redirections and several commands.",
        )
    if "path" in guard and not globs.segments(guard["path"]):
        raise _invalid(f"The guard path `{guard['path']}` names no file.", "Use `**` for all.")
    if "regex" in guard:
        _validate_regex(guard["regex"])


def _validate_regex(pattern: str) -> None:
    try:
        re.compile(pattern)
        size = regex_size(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise _invalid(
            f"The guard regex `{pattern}` is not valid: {error}.",
            "Use Python's syntax, in single quotes.",
        ) from None
    if size > MAX_REGEX_SIZE:
        raise _invalid(f"The guard regex `{pattern}` repeats too much.", "Use `+` for `{n}`.")
