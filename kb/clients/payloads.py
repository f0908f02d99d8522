"""Reading what a client sends or has saved, none of which is trusted to have a shape."""

from __future__ import annotations

import json
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Json = dict[str, "Any"]

_CLIENTS_NOTICES = ("[Request interrupted by user", "This session is being continued from")
_CLIENTS_BLOCKS = (
    r"(?s)<(system-reminder|task-notification|local-command-\w+|command-(?:name|message)|bash-\w+"
    r"|ide_\w+|(?:session|hook|environment)_context|kb-reference)\b[^>]{0,200}>.*?(?:</\1>|\Z)"
    r"|</?command-args>"
)


def users_words(text: str) -> str:
    """A user's turn, less what the client or kb has put there in the user's name."""
    if text.lstrip().startswith(_CLIENTS_NOTICES):
        return ""
    if "<" in text:
        text = re.sub(_CLIENTS_BLOCKS, "", text)
    return text.strip()


def file_holds(path: str, pattern: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            return bool(re.search(pattern, file.read()))
    except OSError:
        return False


def text_at(mapping: object, *keys: str) -> str:
    """The first of these keys that holds text."""
    values = map(mapping.get, keys) if isinstance(mapping, dict) else ()
    return next((value for value in values if value and isinstance(value, str)), "")


def mapping_at(value: object, *path: str) -> Json:
    """The object at this path, which some clients send as a string of JSON; else an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def mappings_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    """A message's content, which is a text or a list of parts."""
    parts = (text_at(part, "text") for part in mappings_in(content))
    return content if isinstance(content, str) else "\n".join(filter(None, parts))


def number_after(prefix: str, line: str) -> int | None:
    """3, for the prefix `Exit code ` and the line `Exit code 3`."""
    digits = line.removeprefix(prefix).strip()
    is_number = len(digits) < 12 and digits.removeprefix("-").isdecimal()
    return int(digits) if line.startswith(prefix) and is_number else None
