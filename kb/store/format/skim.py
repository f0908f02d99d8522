"""What can be told of an entry without parsing it, to choose the few that are needed at once.

The filter for guards may pass too many, and must never pass too few.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress

from kb.errors import InvalidData
from kb.model import guards
from kb.model.entry import SEVERITIES
from kb.model.values import to_flag, to_items, to_severity
from kb.store.format import yaml_io

_GUARDS = re.compile(r"guards:.*(?:\n(?!---)(?:[ #-].*)?(?=\n))*")
_GUARDS_KEY = re.compile(r"""guards["']?[ \t]*:""")
_FOR_THE_BRIEF = re.compile(
    r"""\n(severity|standing|status|xn|applies|example_tasks|files|code):[ "']*(\w*)"""
)


def guard_filter(call: guards.Call) -> Callable[[str], bool]:
    """A test of whether an entry's `Loader.source` may hold a guard that fires on the call."""
    probes, said = guards.probes(call), call.all_text

    def may_fire(raw: object) -> bool:
        guard = guards.spelt_out(raw)
        needed = guards.needed_texts(guard)
        return any(text in said for text in needed) and guards.anchor(guard) in probes

    def may_hold_one(source: str) -> bool:
        mentions = len(_GUARDS_KEY.findall(source.lower()))
        start = source.find("\nguards:") if mentions == 1 else -1
        if block := start >= 0 and _GUARDS.match(source, start + 1):
            with suppress(InvalidData, LookupError, ValueError, RecursionError):
                return any(map(may_fire, to_items(yaml_io.load_mapping(block[0])["guards"])))
        return bool(mentions)

    return may_hold_one


def brief_order(source: str) -> tuple[bool, bool, bool, bool, int, int]:
    """Sorts sources about as the brief sorts their entries."""
    keys = dict(_FOR_THE_BRIEF.findall(source[: source.find("\n---", 3)].lower()))
    severity, is_standing = "medium", False
    with suppress(InvalidData):
        severity = to_severity(keys.get("severity") or severity)
        is_standing = to_flag(keys.get("standing") or False)
    count = keys.get("xn", "")[:9]
    return (
        keys.get("status", "active") != "active",
        severity != "critical",
        not is_standing,
        not keys.keys().isdisjoint(("applies", "example_tasks", "files", "code")),
        SEVERITIES.index(severity),
        -int(count) if count.isdecimal() else -1,
    )
