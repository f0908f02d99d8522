"""JSON with comments, changed in place so that the comments stay."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_SPACE = re.compile(r"\s*")


class _Member(NamedTuple):
    key: str | None  # None in a list
    value: Any
    start: int
    value_start: int
    end: int


def without_comments(text: str) -> str:
    """Spaces take their place, so positions and line numbers hold."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0][0] == '"' else re.sub(r"\S", " ", found[0]), text
    )


def changed_to(text: str, wanted: dict[str, Any], indent: str) -> str:
    while json.loads(plain := without_comments(text)) != wanted:
        text = _one_change(text, plain, plain.index("{"), wanted, indent, depth=1)
    return text


def _one_change(text: str, plain: str, start: int, wanted: Any, indent: str, depth: int) -> str:
    """One step that brings the object or list at `start` nearer to what is wanted."""
    members, is_list = list(_members(plain, start)), isinstance(wanted, list)
    for at, member in enumerate(members):
        if not is_list and any(later.key == member.key for later in members[at + 1 :]):
            return _without(text, plain, members, at)  # only the last of a repeated key counts
        if member.value not in wanted[at : at + 1] if is_list else member.key not in wanted:
            return _without(text, plain, members, at)
        if not is_list and (value := wanted[member.key]) != member.value:
            if type(value) is type(member.value) and isinstance(value, dict | list):
                return _one_change(text, plain, member.value_start, value, indent, depth + 1)
            return text[: member.value_start] + _dump(value, indent, depth) + text[member.end :]
    if is_list:
        added = _dump(wanted[len(members)], indent, depth)
    else:
        key = next(key for key in wanted if all(member.key != key for member in members))
        added = f"{json.dumps(key)}: {_dump(wanted[key], indent, depth)}"
    last = members[-1].end if members else start + 1
    after_comments = len(text[: _skip(plain, last)].rstrip())
    before = text[:last] + "," * bool(members) + text[last:after_comments]
    return f"{before}\n{indent * depth}{added}{text[after_comments:]}"


def _without(text: str, plain: str, members: list[_Member], at: int) -> str:
    member = members[at]
    start = len(text[: member.start].rstrip())
    if not plain[start - 1].strip() and plain[member.end] not in "\r\n":
        start = member.start  # what follows must not join a comment on the line before
    cuts = [(start, member.end)]
    if len(members) > 1:
        comma = _skip(plain, members[min(at, len(members) - 2)].end)
        cuts.append((comma, comma + 1))
    for begin, end in sorted(cuts, reverse=True):
        text = text[:begin] + text[end:]
    return text


def _members(plain: str, start: int) -> Iterator[_Member]:
    decode, at = json.JSONDecoder().raw_decode, _skip(plain, start + 1)
    while plain[at] not in "}]":
        key, value_start = None, at
        if plain[start] == "{":
            key, after_key = decode(plain, at)
            value_start = _skip(plain, _skip(plain, after_key) + 1)
        value, end = decode(plain, value_start)
        yield _Member(key, value, at, value_start, end)
        at = _skip(plain, end)
        at = _skip(plain, at + 1) if plain[at] == "," else at


def _skip(plain: str, at: int) -> int:
    return next(_SPACE.finditer(plain, at)).end()


def _dump(value: Any, indent: str, depth: int) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", "\n" + indent * depth)
