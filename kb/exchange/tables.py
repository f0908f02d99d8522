"""Markdown tables, with or without their outer pipes."""

from __future__ import annotations

import re
from typing import NamedTuple

from kb.exchange.outline import Line

_RULER = re.compile(r"(?=.*\|)(?=.*-)[|:\- \t]++")
_CELL = re.compile(r"((?:\\.|`[^`]*+`|[^|])*+)(?:\||$)")


class Table(NamedTuple):
    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line's number
    line: int


def split_tables(lines: list[Line]) -> tuple[list[Table], list[Line]]:
    """The tables, and the lines that are in none."""
    tables: list[Table] = []
    others: list[Line] = []
    is_open = False
    for line, after in zip(lines, [*lines[1:], Line(0, "")], strict=False):
        has_cells = not line.is_code and "|" in line.text
        is_piped = has_cells and line.text.lstrip().startswith("|")
        if has_cells and _RULER.fullmatch(line.text):
            continue
        if has_cells and (_RULER.fullmatch(after.text) or (is_piped and not tables)):
            tables.append(Table(_cells(line.text), [], line.number))
            is_open = True
        elif is_piped or (has_cells and is_open):  # a row may be appended after a blank line
            tables[-1].rows.append((line.number, _cells(line.text, len(tables[-1].header))))
        else:
            others.append(line)
            is_open = False
    return tables, others


def _cells(text: str, expected: int = 0) -> list[str]:
    row = text.strip().removeprefix("|").removesuffix("|")
    cells = re.split(r"(?<!\\)\|", row)
    if len(cells) > expected > 0:  # people seldom escape the pipe in a command
        cells = _CELL.findall(row)[:-1]
    return [re.sub(r"<br ?/?>", "\n", cell.strip().replace("\\|", "|")) for cell in cells]
