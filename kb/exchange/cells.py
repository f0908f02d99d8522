"""An entry's values as spreadsheet cells, and back."""

from __future__ import annotations

import json
import re
from typing import Any

from kb.core.text import INVISIBLE
from kb.model.fields import Kind, keys_of_kind
from kb.model.values import to_list, to_text

_COMMA_LISTS = keys_of_kind(Kind.WORDS)
_LINE_LISTS = keys_of_kind(Kind.LINES)
_STRUCTURED = (*keys_of_kind(Kind.RECORDS, Kind.NESTED), "extra")
# A spreadsheet runs a cell that starts like this. Apostrophes count, so that escaping reverses.
_FORMULA = r"'*+(?:[\t\r\n]|\s*+[-=+@＝＋－＠])"


def write_cell(key: str, value: Any) -> str:
    text = _as_text(key, value)
    if _needs_escaping(text):
        text = _as_json_string(text)
    return "'" + text if re.match(_FORMULA, text) else text


def read_cell(key: str, cell: str) -> Any:
    if cell.startswith("'") and re.match(_FORMULA, cell):
        cell = cell[1:]
    if _needs_escaping(unescaped := _from_json_string(cell)):
        cell = unescaped
    if key in (*_COMMA_LISTS, *_LINE_LISTS, *_STRUCTURED) and cell.startswith(("[", "{")):
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            pass  # text that merely starts with a bracket
    return cell.split("\n") if key in _LINE_LISTS else cell


def _as_text(key: str, value: Any) -> str:
    if not isinstance(value, list | dict):
        return to_text(value)
    if not value:
        return ""
    if key not in _STRUCTURED:
        text = (", " if key in _COMMA_LISTS else "\n").join(value)
        if not text.startswith(("[", "{")) and list(to_list(read_cell(key, text))) == value:
            return text
    return json.dumps(value, ensure_ascii=False, default=str)


def _needs_escaping(text: str) -> bool:
    """Whether text could steer a terminal, or would be read back as the escaped form of such."""
    while text and not re.search(INVISIBLE, text):
        text = _from_json_string(text)
    return bool(text)


def _as_json_string(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub(INVISIBLE, lambda hidden: json.dumps(hidden[0]).strip('"'), quoted)


def _from_json_string(cell: str) -> str:
    """The text in a cell that is one JSON string, and nothing for any other cell."""
    try:
        return to_text(json.loads(cell)) if cell.startswith('"') else ""
    except ValueError:
        return ""
