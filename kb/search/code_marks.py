"""The code that a rule quotes, such as `pickle.loads` or `shell=True`, and where it occurs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kb.model.entry import Entry

_MARK = r"""(?x)
    `(?P<quoted>[^`\n]{3,80})`
  | (?<![\w.-])(?:
        [A-Z]{2,12}(?:\ [A-Z]{2,12}){1,3}\b       # DROP COLUMN
      | [a-z]{2,20}\ --[a-z][a-z-]{1,30}          # push --force
      | [A-Za-z_][\w.]{1,60}(?:=\w{1,30}|\()?     # a name; is_code decides
    )"""
# Dotted names that end like this are files, hosts and products.
_NOT_CODE = r"\.(?:js|jsx|ts|tsx|py|json|ya?ml|toml|lock|md|txt|io|com|org|net|sh|[a-z])$"
_PROSE_FILES = (".md", ".rst", ".txt", ".adoc", ".lock", "-lock.json", "-lock.yaml", ".svg", ".csv")
_COMMENT_STARTS = ("# ", "//", "/*", "* ", "-- ", "<!--")
_LONGEST_RULE = 1000
_LONGEST_LINE = 500  # longer ones are generated
_MOST_LINES = 5000  # of one file


def marks_of(entry: Entry) -> list[str]:
    text = f"{entry.advice[:_LONGEST_RULE]}\n{entry.name[:_LONGEST_RULE]}"
    found = ((m["quoted"] or m[0]).rstrip(".").removesuffix(")") for m in re.finditer(_MARK, text))
    return [mark for mark in dict.fromkeys(found) if _is_code(mark)]


def mark_key(mark: str) -> str:
    """The index key of a mark: one of the `code_keys` of all code in which it occurs."""
    return max(sorted(code_keys(mark)), key=len, default="")


def code_keys(code: str) -> set[str]:
    return set(re.findall(r"\w+", code.lower()))


def code_of(path: str, lines: Sequence[str]) -> str:
    """The lines that are code. Prose and comments may name a mistake without making it."""
    if path.lower().endswith(_PROSE_FILES):
        return ""
    stripped = (line.strip() for line in lines[:_MOST_LINES] if len(line) <= _LONGEST_LINE)
    return "\n".join(line for line in stripped if not line.startswith(_COMMENT_STARTS))


def occurs(mark: str, code: str) -> bool:
    start = r"(?<!\w)" if mark[0].isalnum() else ""
    end = r"(?![\w-])" if mark[-1].isalnum() else ""
    return bool(re.search(start + re.escape(mark) + end, code))


def _is_code(mark: str) -> bool:
    if mark.isalnum():
        # camelCase, but not macOS or iPhone. A bare word is too common in code even in backticks.
        return not mark.islower() and bool(re.match(r"[a-z]{2,}[A-Z](?!S$)", mark))
    return bool(mark_key(mark)) and not re.search(_NOT_CODE, mark)
