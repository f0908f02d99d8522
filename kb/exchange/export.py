"""Entries as JSON Lines, CSV or Markdown.

Stored text may be anybody's, so each format keeps it harmless: no cell runs as a formula, and no
text opens an HTML tag or steers a terminal. `read_cell` undoes that for the import of a CSV file.
"""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from kb.core.errors import UsageError
from kb.core.guard_format import as_written
from kb.core.text import INVISIBLE
from kb.exchange.own_markdown import as_markdown, json_line
from kb.model.entry import Entry
from kb.model.fields import Kind, entry_to_record, keys_of_kind
from kb.model.values import to_list, to_text

_COMMA_LISTS = keys_of_kind(Kind.WORDS)
_LINE_LISTS = keys_of_kind(Kind.LINES)
_STRUCTURED = (*keys_of_kind(Kind.RECORDS, Kind.NESTED), "extra")
# A spreadsheet runs a cell that starts like this. Apostrophes count, so that escaping reverses.
_FORMULA = r"'*+(?:[\t\r\n]|\s*+[-=+@＝＋－＠])"

_FIRST_COLUMNS = ("id", "title", "rule", "severity", "status", "xN", "category", "tags", "fix")
_COLUMNS = (*_FIRST_COLUMNS, *(key for key in Entry._fields if key not in _FIRST_COLUMNS))


def read_cell(key: str, cell: str) -> Any:
    """The value in a CSV cell of the column `key`: a text, a list or a mapping.

    This reverses what an export does to a value. For example, `'=A1` is read as `=A1`, and a cell
    with several lines in the column `commands` as a list.
    """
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


def export_entries(entries: Iterable[Entry], format: str) -> str:
    """The entries as one text, in the format `jsonl`, `csv` or `markdown`."""
    name = format.strip().lower()
    writer = _WRITERS.get({"md": "markdown", "kb": "jsonl"}.get(name, name))
    if writer is None:
        raise UsageError(f"Unknown format {format!r}.", f"Use one of: {', '.join(_WRITERS)}.")
    return writer(entries)


def _write_cell(key: str, value: Any) -> str:
    """A value as a CSV cell that no spreadsheet will run, and that `read_cell` can read back."""
    text = _as_text(key, value)
    if _needs_escaping(text):
        text = _as_json_string(text)
    return "'" + text if re.match(_FORMULA, text) else text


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


def _record(entry: Entry) -> dict[str, Any]:
    """The entry in a form that an earlier kb can import safely too."""
    return entry_to_record(entry) | {"guards": [as_written(guard) for guard in entry.guards]}


def _json_lines(entries: Iterable[Entry]) -> str:
    return "".join(json_line(_record(entry)) + "\n" for entry in entries)


def _csv(entries: Iterable[Entry]) -> str:
    out = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits at semicolons could start a cell mid-text.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for entry in entries:
        record = _record(entry) | {"extra": dict(entry.extra)}
        writer.writerow(_write_cell(key, record[key]) for key in _COLUMNS)
    text = out.getvalue()
    return text if text.isascii() else "\ufeff" + text  # without the mark, Excel garbles UTF-8


_WRITERS: dict[str, Callable[[Iterable[Entry]], str]] = {
    "jsonl": _json_lines,
    "csv": _csv,
    "markdown": as_markdown,
}
