"""Front matter as agents write it, which is often not quite YAML."""

from __future__ import annotations

import re
from typing import Any

from kb.core.errors import InvalidData
from kb.exchange.json_rows import snake_keys
from kb.exchange.outline import BULLET, Line, lines_of
from kb.store.format.yaml_io import load_yaml

# Under these keys, an unquoted " #" is a pull request's number and not a comment.
_PROSE_KEYS = ("title", "name", "description", "symptoms", "symptom", "rule")


def split_note(text: str) -> tuple[dict[str, Any], list[Line]]:
    """A note's keys, in snake_case, and the lines of its body."""
    lines = text.split("\n")
    marks = (index for index, line in enumerate(lines) if line.strip())
    start = next(marks, 0)
    if lines[start].strip() == "---":
        end = next((index for index in marks if lines[index].rstrip() in ("---", "...")), 0)
        if keys := _keys(lines[start + 1 : end]):
            return snake_keys(keys), lines_of("\n".join(lines[end + 1 :]), end + 2)
    return {}, lines_of(text)


def _keys(lines: list[str]) -> dict[str, Any]:
    """Each key is read by itself, so that one bad value does not cost the others."""
    chunks: dict[str, list[str]] = {}
    chunk: list[str] = []
    for line in lines:
        if match := re.match(r"""["']?(\w[\w -]{0,60}?)["']? ?:""", line):
            chunk = chunks.setdefault(match[1], [])
            line = line[match.end() :]
        chunk.append(line.replace("\t", "  "))
    return {key: _value(key, "\n".join(chunk)) for key, chunk in chunks.items()}


def _value(key: str, written: str) -> Any:
    has_hash = re.search(r"""^[ -]*+[^"'|>#\s-][^\n#]*+(?<= )#""", written, re.MULTILINE)
    if not (has_hash and key.lower() in _PROSE_KEYS):
        try:
            return load_yaml(f"value: {written}")["value"]
        except InvalidData:
            pass  # taken word for word below
    first, *rest = written.split("\n")
    if not first.strip() and any(BULLET.match(line) for line in rest):
        return [_unquoted(BULLET.sub("", line, count=1)) for line in rest if line.strip()]
    return _unquoted(" ".join(written.split()))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
