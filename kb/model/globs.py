"""Globs, as guards and an entry's `files` use them, and the plain text that each one needs."""

from __future__ import annotations

from fnmatch import fnmatchcase

_ANY = "*"


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def glob_matches(pattern: str, text: str) -> bool:
    # Equal texts first: app/[id]/ is a real folder in some projects.
    return pattern == text or (is_glob(pattern) and fnmatchcase(text, pattern))


def glob_literals(pattern: str) -> list[str]:
    """Runs of plain text that every match of the glob holds."""
    return pattern.partition("[")[0].replace("?", "*").split("*")


def segments(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def covers(pattern: str, path: str) -> bool:
    """Whether the path, or a folder above it, matches at any depth. A leading `/` pins the top."""
    wanted, parts = segments(pattern), segments(path)
    # The positions in the path from which the rest of the pattern may match.
    reached = {0} if pattern.startswith("/") else set(range(len(parts)))
    for piece in wanted:
        if not reached:
            break
        if piece == "**":
            reached = set(range(min(reached), len(parts)))
        else:
            reached = {
                at + 1 for at in reached if at < len(parts) and glob_matches(piece, parts[at])
            }
    return bool(wanted and reached)


def pattern_key(pattern: str) -> str:
    """The key to file a pattern under: one of the `path_keys` of every path that it covers."""
    plain = [part for part in segments(pattern) if not is_glob(part)]
    return plain[-1] if plain else _ANY


def path_keys(path: str) -> list[str]:
    return [*segments(path), _ANY]
