"""An entry's values as spreadsheet cells, and back."""

from __future__ import annotations

import json
import re
from typing import Any

from kb.model.values import to_list, to_text

_COMMA_LISTS = ("tags", "files", "depends_on", "distinct_from")
_LINE_LISTS = ("when", "commands", "alternatives", "other_versions")
_STRUCTURED = ("guards", "failed_approaches", "history", "sections", "extra")
# A spreadsheet runs a cell that starts like this. Apostrophes count, so that escaping reverses.
_FORMULA = r"'*+(?:[\t\r\n]|\s*+[-=+@＝＋－＠])"


def write_cell(key: str, value: Any) -> str:
    text = _as_text(key, value)
    return "'" + text if re.match(_FORMULA, text) else text


def read_cell(key: str, cell: str) -> Any:
    if cell.startswith("'") and re.match(_FORMULA, cell):
        cell = cell[1:]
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
