"""Edits the text of a client's settings, leaving all that is not kb's as it was.

Each function takes a file's text ("" if there is none) and returns the new text ("" if nothing
is left in it). The text comes back untouched when it already says the right thing.
"""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from kb.clients import serving
from kb.clients.payloads import Json
from kb.core.errors import InvalidData
from kb.setup import jsonc

SERVER = "kb"
# tomlkit takes the comments above a table for the end of the one before. A fence keeps them apart.
_TABLE_BEFORE_COMMENTS = r"(?m)^(\[mcp_servers\.kb\].*\n(?:[^\[\n].*\n|\n)*?)(?=(?:\s*#.*\n)+\s*\[)"
_FENCE = "[kb-fence]\n"


def with_hooks(
    text: str, client: str, wanted: Mapping[str, Json], preamble: Json, comments: bool = False
) -> str:
    """Make kb's hooks exactly those `wanted`, one setting for each event."""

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
    def change(settings: Json) -> None:
        servers = _part(settings, "mcpServers", dict)
        _set_server(servers, server)
        if servers != settings.get("mcpServers", {}):
            _put(settings, "mcpServers", servers)

    return _edit_json(text, change, comments)


def with_toml_server(text: str, server: Json | None) -> str:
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


def load_json(text: str) -> Json:
    try:
        settings = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InvalidData(f"It is not plain JSON: {error}.") from None
    if not isinstance(settings, dict):
        raise InvalidData("It does not hold a JSON object.")
    return settings


def _edit_json(text: str, change: Callable[[Json], None], comments: bool) -> str:
    plain = jsonc.without_comments(text) if comments else text
    before = load_json(plain)
    settings = copy.deepcopy(before)
    change(settings)
    if settings == before:
        return text
    indent = next(iter(re.findall(r'\n([ \t]{1,8})"', text)), "  ")
    if plain != text:
        start = text.replace("\r\n", "\n") + ("" if plain.strip() else "\n{\n}\n")
        changed = jsonc.changed_to(start, settings, indent)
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
    """A line that runs something else before kb is the user's own."""
    program = r"""(?:\S*[/\\]|['"].*[/\\])?kb(?:\.exe|\.EXE)?['"]?"""
    pattern = rf"^(?:echo `# <#` .*|\{{ )?{program} hook {client}\b"
    commands = (handler.get("command") or handler.get("bash") for handler in _handlers(setting))
    return [text for text in commands if isinstance(text, str) and re.search(pattern, text)]


def _is_kbs(setting: object, client: str) -> bool:
    called = [(handler.get("server"), handler.get("tool")) for handler in _handlers(setting)]
    return (SERVER, serving.HOOK_TOOL) in called or bool(_commands_in(setting, client))


def _handlers(setting: object) -> Iterator[Json]:
    """A setting is one handler, or a matcher with a list of them."""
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
