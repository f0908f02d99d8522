"""Globs and regular expressions as guards use them, and the plain text that each one needs."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REGEX_SECONDS = 0.05


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def glob_matches(pattern: str, text: str) -> bool:
    return pattern == text or (is_glob(pattern) and fnmatchcase(text, pattern))


def glob_literals(pattern: str) -> list[str]:
    """Runs of plain text that every match of the glob holds."""
    return pattern.partition("[")[0].replace("?", "*").split("*")


def segments(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def path_matches(pattern: str, path: str) -> bool:
    """Whether the path, or a folder above it, matches at any depth. A leading `/` pins the top."""
    parts = segments(path)
    reached = {0} if pattern.startswith("/") else set(range(len(parts)))
    for wanted in segments(pattern):
        if wanted == "**":
            reached = set(range(min(reached), len(parts)))
        else:
            reached = {
                at + 1 for at in reached if at < len(parts) and glob_matches(wanted, parts[at])
            }
        if not reached:
            return False
    return True


def regex_matches(pattern: str, text: str) -> bool:
    """Search within a time limit. A search that runs out of time has found nothing."""
    folded = text.casefold()
    if not any(literal in folded for literal in regex_literals(pattern)):
        return False
    import regex  # slow to import, but `re` cannot be interrupted

    try:
        return regex.search(pattern, text, timeout=REGEX_SECONDS) is not None
    except (TimeoutError, regex.error):
        return False


def regex_literals(pattern: str) -> list[str]:
    """Lower-case texts of which every match holds at least one; [""] if nothing is certain."""
    return _needed_by(_parse(pattern))


def regex_size(pattern: str) -> int:
    """The pattern's length with each `{n}` written out, which is what compiling it costs."""
    return _size(_parse(pattern))


def _parse(pattern: str) -> Any:
    return re._parser.parse(pattern)  # type: ignore[attr-defined]


def _needed_by(sequence: Any) -> list[str]:
    choices = []
    run = ""
    for operator, value in sequence:
        if operator.name == "LITERAL" and value < 128:
            run += chr(value).lower()
            continue
        choices.append([run])
        run = ""
        if operator.name == "SUBPATTERN":
            choices.append(_needed_by(value[-1]))
        elif operator.name == "BRANCH":
            choices.append([literal for branch in value[1] for literal in _needed_by(branch)])
        elif operator.name.endswith("_REPEAT") and value[0]:
            choices.append(_needed_by(value[-1]))
    return max([*choices, [run]], key=lambda literals: min(map(len, literals)))


def _size(node: Any) -> int:
    if isinstance(node, tuple) and node and getattr(node[0], "name", "").endswith("_REPEAT"):
        least, _, body = node[1]
        return int(max(least, 1) * _size(body))
    if isinstance(node, tuple | list) or hasattr(node, "getwidth"):
        return max(1, sum(_size(child) for child in node))
    return 1
