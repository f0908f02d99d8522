"""Whether the `files` of an entry, paths or globs, cover a file."""

from fnmatch import fnmatchcase

_ANY = "*"


def covers(pattern: str, path: str) -> bool:
    """As in .gitignore, a folder covers what is in it and a bare name matches at any depth.

    A pattern with several parts may start at any depth too, since the path may be absolute.
    """
    wanted, parts = _parts(pattern), _parts(path)
    reached = set(range(len(parts)))  # the positions from which the rest of the pattern may match
    for piece in wanted:
        if piece == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(parts) and _matches(piece, parts[i])}
    return bool(wanted and reached)


def pattern_key(pattern: str) -> str:
    """The index key of a pattern: one of the `path_keys` of every path that it covers."""
    literal = [part for part in _parts(pattern) if not any(sign in part for sign in "*?[")]
    return literal[-1] if literal else _ANY


def path_keys(path: str) -> list[str]:
    return [*_parts(path), _ANY]


def _matches(piece: str, name: str) -> bool:
    return piece == name or fnmatchcase(name, piece)  # app/[id]/ is a real folder in some projects


def _parts(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
