"""CSV as a spreadsheet saves it: any separator, rows above the header, columns by any name."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice
from typing import Any

from kb.core.errors import InvalidData
from kb.core.text import normalised
from kb.exchange.document import Document, Lesson, Skipped
from kb.exchange.export import read_cell
from kb.exchange.json_tools import own_lesson
from kb.exchange.labels import Part, column_label, is_story_key, key_of, keys_for
from kb.exchange.record import Prose, Record
from kb.model.fields import known_key
from kb.model.values import to_date

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20
_OWN_COLUMNS = {"id", "xN", "history"}  # together, the mark of kb's own export
_TOLD = ("what", "cause", "fix", "prevention")
_TOTALS = ("total", "totals", "sum", "grand total")
_DATES = ("first_seen", "last_seen")
_NUMBERS = ("xN", "confidence", "importance")
_SLASHED_DATE = r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)"
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)

NumberedRow = tuple[int, list[str]]


def read(documents: list[Document]) -> Iterator[Record | Lesson | Skipped]:
    """A record for each row below the header. A CSV that `kb export` wrote keeps its ids.

    Raises InvalidData if a file has no header. A row that cannot be read is skipped.
    """
    for document in documents:
        separator, header_line, header = find_header(document.text)
        if not header:
            raise InvalidData(
                f"{document.path} has no row of column names in its first {_HEADER_WITHIN} rows.",
                "Name at least one column title, rule, mistake or lesson.",
            )
        keys = [_column_key(name) for name in header]
        rows = [
            (line, cells)
            for line, cells in _rows(document.text, separator)
            if line > header_line and "".join(cells).strip("` \t\n") and cells != header
        ]
        day_first = _is_day_first(keys, rows)
        for line, cells in rows:
            try:
                yield _record(document.at(line), header, keys, cells, day_first)
            except InvalidData as error:
                yield Skipped(document.at(line), f"{error.message} {error.hint}")


def find_header(text: str) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the row that names the most columns that kb knows.

    There are no cells if no row near the top names a part of a lesson.
    """
    best: tuple[str, int, list[str]] = (",", 0, [])
    best_count = 0
    for separator in _SEPARATORS:
        for line, cells in islice(_rows(text[:100_000], separator), _HEADER_WITHIN):
            keys = set(map(_column_key, cells)) - {None}
            if len(keys) > best_count and any(map(is_story_key, keys)):
                best, best_count = (separator, line, cells), len(keys)
    return best


def _rows(text: str, separator: str) -> Iterator[NumberedRow]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def _column_key(name: str) -> str | None:
    return known_key(name) or key_of(column_label(name))


def _keys_in_row(header: list[str], keys: list[str | None], cells: list[str]) -> list[str | None]:
    """The columns' keys for one row: Learning is the rule only if the row has no Action."""
    filled = [
        index
        for index, (key, cell) in enumerate(zip(keys, cells, strict=False))
        if key in ("rule", "fix", "prevention") and cell.strip()
    ]
    settled = keys_for([Part(column_label(header[index]), cells[index]) for index in filled])
    by_index = dict(zip(filled, settled, strict=True))
    return [by_index.get(index) or key for index, key in enumerate(keys)]


def _record(
    source: str, header: list[str], keys: list[str | None], cells: list[str], day_first: bool | None
) -> Record | Lesson:
    if "".join(cells[len(header) :]).strip():
        raise InvalidData("The row has more cells than the header.", "Quote cells with commas.")
    if len(cells) < len(header) and cells[-1].endswith("\n"):
        raise InvalidData("A quote is never closed, and took the rows below with it.", "Close it.")
    is_own = set(keys) >= _OWN_COLUMNS
    keys = keys if is_own else _keys_in_row(header, keys, cells)
    fields: dict[str, Any] = {}
    rest: dict[str, Any] = {}
    for index, (name, key, cell) in enumerate(zip(header, keys, cells, strict=False)):
        name = name.strip() or f"column {index + 1}"
        if not cell.strip():
            continue
        if key in (*_DATES, *_NUMBERS):
            cell = unicodedata.normalize("NFKC", cell).strip()  # full-width digits
            cell = _date(cell, day_first) if key in _DATES else _number(key, cell)
        value = read_cell(key or name.lower(), cell if is_own else cell.strip())
        if key in fields and is_story_key(key) and isinstance(value, str) and key != "title":
            fields[key] += f"\n\n{value}"
        elif key is None or key in fields or (key in ("id", "source") and not is_own):
            rest[name] = value
        else:
            fields[key] = value
    if is_own:
        extra = rest.pop("extra") if isinstance(rest.get("extra"), dict) else {}
        return own_lesson(source, extra | rest | fields)
    is_total = normalised(next(filter(str.strip, cells))) in _TOTALS
    # A cell under "Mistake" is no advice. If the row has none, a draft quotes the column's name.
    told = zip(header, keys, cells, strict=False)
    text = "\n".join(
        f"- {name}: {cell}" for name, key, cell in told if key in _TOLD and cell.strip()
    )
    prose = Prose("", text, is_section=False) if text and "title" not in fields else None
    return Record(source, fields, rest, left_out="a row of totals" if is_total else "", prose=prose)


def _is_day_first(keys: list[str | None], rows: list[NumberedRow]) -> bool | None:
    """Whether the sheet writes the day before the month, or None if its dates do not say.

    A sheet writes all its dates one way, so a single 13/02 settles what 01/02 means.
    """
    verdicts = set()
    for _, cells in rows:
        for key, cell in zip(keys, cells, strict=False):
            if key in _DATES and (match := re.match(_SLASHED_DATE, cell.strip())):
                verdicts |= {True} if int(match[1]) > 12 or match[2] == "." else set()
                verdicts |= {False} if int(match[3]) > 12 else set()
    return verdicts.pop() if len(verdicts) == 1 else None


def _number(key: str, cell: str) -> str:
    """The cell as a plain number, whatever its locale: a count of "1.200" gives "1200".

    A count is whole, so a mark before three digits can only separate thousands.
    """
    if re.fullmatch(r"\d([.,]\d++)?[eE][-+]?\d\d?", cell):  # a cell in scientific format
        return f"{float(cell.replace(',', '.')):.12g}"
    is_grouped = key == "xN" and re.fullmatch(r"\d{1,3}([,. ']\d{3})+", cell)
    return re.sub(r"\D", "", cell) if is_grouped else cell.replace(",", ".")


def _date(cell: str, day_first: bool | None) -> str:
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", cell):  # a date cell that lost its format
        return (_SPREADSHEET_DAY_ZERO + timedelta(int(cell[:5]))).isoformat()
    if not (match := re.match(_SLASHED_DATE, cell)):
        return cell
    first, _, second, year = match.groups()
    year = year if len(year) == 4 else f"20{year}"
    if day_first is None:
        return to_date(f"{first}/{second}/{year}")  # refuses one that has two readings
    return f"{year}-{second}-{first}" if day_first else f"{year}-{first}-{second}"
