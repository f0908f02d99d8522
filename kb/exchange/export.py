"""Entries as JSON Lines, CSV or Markdown."""

from __future__ import annotations

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from kb.core.errors import UsageError
from kb.core.text import one_line, printable
from kb.exchange.cells import write_cell
from kb.model.entry import Entry
from kb.model.fields import entry_to_record

_FIRST_COLUMNS = ("id", "title", "rule", "severity", "status", "xN", "category", "tags", "fix")
_COLUMNS = (*_FIRST_COLUMNS, *(key for key in Entry._fields if key not in _FIRST_COLUMNS))


def export_entries(entries: Iterable[Entry], format: str) -> str:
    name = format.strip().lower()
    writer = _WRITERS.get({"md": "markdown", "kb": "jsonl"}.get(name, name))
    if writer is None:
        raise UsageError(f"Unknown format {format!r}.", f"Use one of: {', '.join(_WRITERS)}.")
    return writer(entries)


def _json_lines(entries: Iterable[Entry]) -> str:
    return "".join(_json_line(entry_to_record(entry)) + "\n" for entry in entries)


def _json_line(record: dict[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False, default=str)
    # Some readers end a line at U+2028, and a terminal obeys C1 controls.
    return line if line.isprintable() else json.dumps(record, default=str)


def _csv(entries: Iterable[Entry]) -> str:
    out = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits at semicolons could start a cell mid-text.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for entry in entries:
        record = entry_to_record(entry) | {"extra": dict(entry.extra)}
        writer.writerow(write_cell(key, record[key]) for key in _COLUMNS)
    text = out.getvalue()
    return text if text.isascii() else "\ufeff" + text  # without the mark, Excel garbles UTF-8


def _markdown(entries: Iterable[Entry]) -> str:
    return "\n\n".join(["# Mistakes", *map(_markdown_entry, entries)]) + "\n"


def _markdown_entry(entry: Entry) -> str:
    facts = {
        "Severity": entry.severity,
        "Status": entry.status,
        "Count": str(entry.xN),
        "Category": entry.category,
        "Tags": ", ".join(entry.tags),
        "Last seen": entry.last_seen,
    }
    texts = {
        "Rule": entry.rule,
        "Applies to": entry.applies,
        "What happened": entry.what,
        "Root cause": entry.cause,
        "Fix": entry.fix,
        "Alternative fixes": _bullets(entry.alternatives),
        "Failed approaches": _bullets(map(str, entry.failed_approaches)),
        "Prevention": entry.prevention,
        **entry.sections,
    }
    blocks = [f"## {_inert(one_line(entry.name))}"]
    blocks += [_bullets(f"**{name}:** {_inert(fact)}" for name, fact in facts.items() if fact)]
    for name, text in texts.items():
        if text.strip():
            label = f"**{_inert(one_line(name))}:**"
            blocks += [f"{label}\n\n{_prose(text)}"]
    if entry.error:
        blocks += [f"**Error:**\n\n{_fenced(entry.error, 'text')}"]
    return "\n\n".join(blocks)


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {one_line(item)}" for item in items)


def _prose(text: str) -> str:
    """Markdown whose code stays code, and which cannot open a heading, a fence or an HTML tag."""
    parts = re.split(r"^ {0,3}(?:```|~~~)[`~]*+([\w+-]*+) *+$", printable(text), flags=re.M)
    blocks = []
    for index in range(0, len(parts), 2):
        is_code = index % 4 == 2
        block = parts[index].strip("\n")
        blocks.append(_fenced(block, parts[index - 1]) if is_code else _inert(block))
    return "\n\n".join(filter(None, blocks))


def _inert(text: str) -> str:
    # Only plain spans are trusted to be code, since a renderer may pair odd backticks otherwise.
    is_plain = "``" not in text and "\\`" not in text
    lines = []
    for line in text.split("\n"):
        pieces = line.split("`")
        if is_plain and len(pieces) % 2:
            line = "`".join(p if i % 2 else _escape(p) for i, p in enumerate(pieces))
        else:
            line = _escape(line).replace("`", "&#96;")
        lines.append(re.sub(r"^( {0,3})(?=#|~~~|[-=]++ *+$)", r"\1\\", line))
    return "\n".join(lines)


def _escape(text: str) -> str:
    return html.escape(text, quote=False).replace("![", "!&#91;")


def _fenced(code: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{printable(code)}\n{fence}"


_WRITERS: dict[str, Callable[[Iterable[Entry]], str]] = {
    "jsonl": _json_lines,
    "csv": _csv,
    "markdown": _markdown,
}
