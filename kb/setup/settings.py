"""Edits the text of a client's settings, leaving all that is not kb's as it was.

Each `with_` function takes a file's text ("" if there is none) and returns the new text ("" if
nothing is left in it). The text comes back untouched when it already says the right thing. JSON
that has comments is changed in place, so that the comments stay.
"""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from kb.clients import claude_code
from kb.clients.messages import Json
from kb.core.errors import InvalidData

SERVER = "kb"
# tomlkit takes the comments above a table for the end of the one before. A fence keeps them apart.
_TABLE_BEFORE_COMMENTS = r"(?m)^(\[mcp_servers\.kb\].*\n(?:[^\[\n].*\n|\n)*?)(?=(?:\s*#.*\n)+\s*\[)"
_FENCE = "[kb-fence]\n"

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_SPACE = re.compile(r"\s*")


def with_hooks(
    text: str, client: str, wanted: Mapping[str, Json], preamble: Json, comments: bool = False
) -> str:
    """The settings with kb's hooks made exactly those `wanted`, one for each event.

    `preamble` has other keys that the file needs, and `comments` is whether it may hold comments.
    """

    def change(settings: Json) -> None:
        if wanted:
            settings.update({key: settings.get(key, value) for key, value in preamble.items()})
        hooks = _part(settings, "hooks", dict)
        for event in [*wanted, *(event for event in hooks if event not in wanted)]:
            if event not in wanted and not isinstance(hooks[event], list):
                continue  # some clients keep options among the events
            present = _part(hooks, event, list)
            ours = [setting for setting in present if _is_kbs(setting, client)]
            if ours == ([wanted[event]] if event in wanted else []):
                continue
            others = [rest for setting in present if (rest := _without_kb(setting, client))]
            _put(hooks, event, [*others, wanted[event]] if event in wanted else others)
        if hooks != settings.get("hooks", {}):
            _put(settings, "hooks", hooks)
            if settings.keys() <= preamble.keys():
                settings.clear()

    return _edit_json(text, change, comments)


def with_json_server(text: str, server: Json | None, comments: bool = False) -> str:
    """JSON settings with kb's MCP server added, or removed if `server` is None."""

    def change(settings: Json) -> None:
        servers = _part(settings, "mcpServers", dict)
        _set_server(servers, server)
        if servers != settings.get("mcpServers", {}):
            _put(settings, "mcpServers", servers)

    return _edit_json(text, change, comments)


def with_toml_server(text: str, server: Json | None) -> str:
    """TOML settings with kb's MCP server added, or removed if `server` is None."""
    try:
        document = tomlkit.parse(re.sub(_TABLE_BEFORE_COMMENTS, rf"\1{_FENCE}", text, count=1))
    except TOMLKitError as error:
        raise InvalidData(f"It is not valid TOML: {error}.") from None
    before = document.unwrap()
    _part(before, "mcp_servers", dict)
    servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
    _set_server(servers, server)
    if not servers:
        del document["mcp_servers"]
    if document.unwrap() == before:
        return text
    changed = tomlkit.dumps(document).replace(_FENCE, "").rstrip()
    return changed and changed + ("\r\n" if "\r\n" in text else "\n")


def without_comments(text: str) -> str:
    """JSON with spaces in place of its comments, so that positions and line numbers hold."""
    return _STRING_OR_COMMENT.sub(
        lambda found: found[0] if found[0][0] == '"' else re.sub(r"\S", " ", found[0]), text
    )


def changed_to(text: str, wanted: dict[str, Any], indent: str) -> str:
    """JSON with comments, edited one value at a time until it says what is `wanted`."""
    while json.loads(plain := without_comments(text)) != wanted:
        text = _one_change(text, plain, plain.index("{"), wanted, indent, depth=1)
    return text


def _load_json(text: str) -> Json:
    try:
        settings = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InvalidData(f"It is not plain JSON: {error}.") from None
    if not isinstance(settings, dict):
        raise InvalidData("It does not hold a JSON object.")
    return settings


def _edit_json(text: str, change: Callable[[Json], None], comments: bool) -> str:
    plain = without_comments(text) if comments else text
    before = _load_json(plain)
    settings = copy.deepcopy(before)
    change(settings)
    if settings == before:
        return text
    indent = next(iter(re.findall(r'\n([ \t]{1,8})"', text)), "  ")
    if plain != text:
        start = text.replace("\r\n", "\n") + ("" if plain.strip() else "\n{\n}\n")
        changed = changed_to(start, settings, indent)
    else:
        changed = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n" if settings else ""
    return changed.replace("\n", "\r\n" if "\r\n" in text else "\n")


def _part(parent: Json, key: str, kind: type) -> Any:
    """A copy of the list or object under this key; an empty one if there is none."""
    value = parent.get(key)
    if value is not None and not isinstance(value, kind):
        raise InvalidData(f"Its `{key}` is not {'a list' if kind is list else 'an object'}.")
    return kind(value or ())


def _put(parent: Json, key: str, value: object) -> None:
    if value:
        parent[key] = value
    else:
        parent.pop(key, None)


def _set_server(servers: Any, server: Json | None) -> None:
    """Add kb's server, or with None remove it. One that the user has adjusted is left as it is."""
    present = servers.get(SERVER)
    is_ours = isinstance(present, Mapping) and "mcp" in list(present.get("args") or ())
    if server and present in (None, {"command": server["command"], "args": ["mcp"]}):
        servers[SERVER] = server
    elif is_ours and not server:
        del servers[SERVER]
    elif server and not is_ours:
        raise InvalidData(f"It already has an MCP server called `{SERVER}` that is not kb's.")


def _commands_in(setting: object, client: str) -> list[str]:
    """The lines in a setting that run kb's hook. A line that runs another program first is not."""
    program = r"""(?:\S*[/\\]|['"].*[/\\])?kb(?:\.exe|\.EXE)?['"]?"""
    pattern = rf"^(?:echo `# <#` .*|\{{ )?{program} hook {client}\b"
    commands = (handler.get("command") or handler.get("bash") for handler in _handlers(setting))
    return [text for text in commands if isinstance(text, str) and re.search(pattern, text)]


def _is_kbs(setting: object, client: str) -> bool:
    called = [(handler.get("server"), handler.get("tool")) for handler in _handlers(setting)]
    return (SERVER, claude_code.HOOK_TOOL) in called or bool(_commands_in(setting, client))


def _handlers(setting: object) -> Iterator[Json]:
    """The handlers in a setting, which is one handler or a matcher with a list of them."""
    if isinstance(setting, dict):
        nested = setting.get("hooks")
        yield from (
            h for h in (nested if isinstance(nested, list) else [setting]) if isinstance(h, dict)
        )


def _without_kb(setting: Any, client: str) -> Any:
    if not _is_kbs(setting, client):
        return setting
    others = [handler for handler in setting.get("hooks", ()) if not _is_kbs(handler, client)]
    return {**setting, "hooks": others} if others else None


# Changing JSON in place, so that its comments stay


class _Member(NamedTuple):
    """One item of an object or a list, and where it lies in the text."""

    key: str | None  # None in a list
    value: Any
    start: int
    value_start: int
    end: int


def _one_change(text: str, plain: str, start: int, wanted: Any, indent: str, depth: int) -> str:
    """The text with one member of the object or list at `start` removed, changed or added.

    `plain` is the text `without_comments`, and `wanted` is what that object or list should become.
    """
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
    """The text without the member at this place, and without one comma beside it."""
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
    """The members of the object or list that opens at `start`."""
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
