"""The objects in a JSON file: one a line, an array of them, or pretty-printed one after another."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kb.exchange.document import Document
from kb.exchange.result import Skipped

_DECODER = json.JSONDecoder(strict=False)  # people paste real tabs and line breaks into strings
_WRAPPERS = ("mistakes", "lessons", "entries", "records", "memories", "items", "data")
_FILLER = re.compile(r"(?:[\s,\]\x1e]++|(?:#|//|```)[^\n]*+)*+")
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[{}]')
_TRAILING_COMMA = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|,(?=\s*+[}\]])')
_FLAT_LINE = re.compile(r"""\{(?:[^{}"\n]++|"(?:[^"\\\n]++|\\.)*+")*+\}""")  # the usual, fast case


class Row(NamedTuple):
    source: str
    values: dict[str, Any]


def looks_like_json(text: str) -> bool:
    start = _skip(text, 0)
    return bool(re.match(r"""\[\s*+[{\]]|\{\s*+["'}]""", text[start : start + 1000]))


def json_rows(document: Document) -> Iterator[Row | Skipped]:
    """Each object, with the line where it starts. A damaged one does not spoil the others."""
    text, line, counted = document.text, 1, 0
    for start, end in _spans(text):
        line, counted = line + text.count("\n", counted, start), start
        source = document.at(line)
        try:
            value = _parse(text[start:end])
        except RecursionError:
            yield Skipped(source, "the JSON is nested too deeply")
        except ValueError as error:
            yield Skipped(source, f"not valid JSON: {getattr(error, 'msg', error)}")
        else:
            for item in _unwrapped(value):
                is_object = isinstance(item, dict)
                yield Row(source, item) if is_object else Skipped(source, "not a JSON object")


def foreign_rows(documents: Iterable[Document]) -> Iterator[Row | Skipped]:
    """The rows of another tool's files, with keys in snake_case and empty values left out."""
    for document in documents:
        for row in json_rows(document):
            yield Row(row.source, snake_keys(row.values)) if isinstance(row, Row) else row


def snake_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {
        re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", str(key).strip()).lower(): value
        for key, value in values.items()
        if value not in (None, "", [], {})
    }


def _skip(text: str, position: int) -> int:
    match = _FILLER.match(text, position)
    return match.end() if match else position


def _spans(text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while (position := _skip(text, position)) < len(text):
        if text[position] == "[":
            position += 1
        elif text[position] == "{":
            yield position, (position := _object_end(text, position))
        else:
            yield position, (position := text.find("\n", position) + 1 or len(text))


def _object_end(text: str, start: int) -> int:
    """Where the braces balance or, in a damaged object, where the next one starts its line."""
    if flat := _FLAT_LINE.match(text, start):
        return flat.end()
    depth, margin = 0, max(_indent(text, start), 0)
    for token in _TOKEN.finditer(text, start):
        if token[0] == "{":
            if depth and 0 <= _indent(text, token.start()) <= margin:
                return token.start()
            depth += 1
        elif token[0] == "}":
            depth -= 1
            if not depth:
                return token.end()
    return len(text)


def _indent(text: str, position: int) -> int:
    """The white space before `position` on its line, or -1 after other text."""
    before = text[max(position - 40, 0) : position].rpartition("\n")[2]
    return -1 if before.strip() else len(before)


def _parse(chunk: str) -> Any:
    chunk = chunk.rstrip().removesuffix(",")
    try:
        return _DECODER.decode(chunk)
    except ValueError:
        return _DECODER.decode(_TRAILING_COMMA.sub(lambda match: match[1] or "", chunk))


def _unwrapped(value: Any) -> list[Any]:
    """The records in `{"mistakes": [...]}`, else the value itself."""
    if isinstance(value, dict) and not {"title", "rule", "type", "topic"} & set(
        map(str.lower, value)
    ):
        for key, items in value.items():
            if key.lower() in _WRAPPERS and isinstance(items, list):
                return items
    return [value]
