"""What to call the files of a pattern, once they have moved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from posixpath import splitext

from kb.core.globs import covers, is_glob, segments

_MOST_PROPOSALS = 5


def renamed_patterns(pattern: str, moves: Mapping[str, str]) -> list[str]:
    """Patterns for where the files that it covered are now. A stray file is outvoted."""
    votes = Counter(_renamed(pattern, old, new) for old, new in sorted(moves.items()))
    most = max(votes.values(), default=0)
    pin = "/" if pattern.startswith("/") else ""
    return [pin + new for new, count in votes.most_common(_MOST_PROPOSALS) if count * 2 >= most]


def _renamed(pattern: str, old: str, new: str) -> str:
    """As wide as the pattern was, if some such pattern covers the new path; else that path."""
    wanted, before, after = segments(pattern), segments(old), segments(new)
    if wanted[-1] == before[-1] and not any(map(is_glob, wanted)):
        return new
    old_type, new_type = splitext(old)[1], splitext(new)[1]
    if old_type and wanted[-1].endswith(old_type):
        wanted[-1] = wanted[-1].removesuffix(old_type) + new_type
    ending = "/" if pattern.endswith("/") else ""
    candidates = ("/".join(parts) + ending for parts in _candidates(wanted, before, after))
    return next((candidate for candidate in candidates if covers(candidate, new)), new)


def _candidates(wanted: list[str], before: list[str], after: list[str]) -> Iterator[list[str]]:
    if len(before) == len(after):  # folders changed their names
        names = dict(zip(before, after, strict=True))
        yield [names.get(part, part) for part in wanted]
    plain = next((at for at, part in enumerate(wanted) if is_glob(part)), len(wanted))
    for start in range(len(before)):
        if plain and before[start : start + plain] == wanted[:plain]:  # this folder moved
            below = len(before) - start - plain
            if folder := after[: max(len(after) - below, 0)]:
                yield folder + wanted[plain:]
    yield wanted
