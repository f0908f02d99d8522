"""Whether the argument of a tool call has a value that a guard is about.

The guard `{"tool": "mail_send", "argument": "to", "is_not": "*@acme.com"}` is about every `to` but
the company's own.
"""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Iterator

from kb.core import globs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Guard = dict[str, Any]

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
COMPARISON = rf"([<>]=?|) *({NUMBER})"
_COMPARE = {
    "": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_BETWEEN_ADDRESSES = r"""[\s,;<>"()]+"""


def values_met(guard: Guard, sent: str) -> list[str | None]:
    """The values of the guard's `argument` that meet its `is`, `is_not` and `missing`.

    `sent` is all the call's arguments, as JSON. None stands for a value that is missing.
    """
    try:
        found = list(_values_at(guard["argument"], json.loads(sent)))
    except (ValueError, RecursionError):
        return []
    missing: list[str | None] = [None] if guard.get("missing") and None in found else []
    if guard.get("missing") and not guard.keys() & {"is", "is_not", "regex"}:
        return missing
    wanted, allowed = patterns(guard, "is"), patterns(guard, "is_not")
    values = [value for value in found if value is not None]
    if any("@" in pattern for pattern in (*wanted, *allowed)):
        values = [address for value in values for address in _addresses_in(value)]
    return missing + [
        value
        for value in values
        if (not wanted or _is_one_of(wanted, value)) and not _is_one_of(allowed, value)
    ]


def patterns(guard: Guard, key: str) -> list[str]:
    """The alternatives under `is` or `is_not`, in lower case: `Prod, stag*` gives two."""
    given = guard.get(key, [])
    items = globs.alternatives(given) if isinstance(given, str) else given
    return [pattern.casefold() for item in items for pattern in globs.expand_braces(item)]


def sent_in(example: str, argument: str) -> str:
    """The arguments, as JSON, that an example stands for: it is all of them, or just the value."""
    try:
        value = json.loads(example)
    except (ValueError, RecursionError):
        value = example
    return json.dumps(value if isinstance(value, dict) else {argument: value})


def _values_at(path: str, value: object) -> Iterator[str | None]:
    """The text of each value at a path such as `items.price`. A list gives each of its items."""
    if isinstance(value, list) and value:
        for item in value:
            yield from _values_at(path, item)
    elif path and isinstance(value, dict):
        name, _, rest = (path, "", "") if path in value else path.partition(".")
        yield from _values_at(rest, value.get(name))
    elif path or value in (None, "", [], {}):
        yield None
    else:
        yield value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _addresses_in(value: str) -> list[str]:
    """`Sales <a@x.com>, b@y.com` has two. Text with no address is taken as it is."""
    return [word for word in re.split(_BETWEEN_ADDRESSES, value) if "@" in word] or [value]


def _is_one_of(alternatives: list[str], value: str) -> bool:
    value = value.strip().casefold()
    for pattern in alternatives:
        comparison = re.fullmatch(COMPARISON, pattern)
        # Two long ids may be the same as floats, so whole numbers are equal only as text.
        if comparison and re.fullmatch(NUMBER, value) and not (pattern + value).isdigit():
            if _COMPARE[comparison[1]](float(value), float(comparison[2])):
                return True
        elif globs.glob_matches(pattern, value):
            return True
    return False
