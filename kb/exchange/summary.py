"""What an import skipped or had to interpret, in a few lines however large it was."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from kb.core.text import plural
from kb.exchange.result import UNLESS_EVERYTHING

Item = Mapping[str, str]

_MOST_REASONS = 4
_MOST_NOTES = 6
_PARTICULARS = r"""\S+:\d+|'[^']*+'|"[^"]*+"|(?<=copy of ).*|(?<=this heading)( and \d+ others?)?"""


def skips_in_brief(skipped: Sequence[Item]) -> Iterator[str]:
    """One line, or none. Damaged records come first: the others were no lessons anyway."""
    if len(skipped) == 1:
        yield f"Skipped {skipped[0]['source']}: {skipped[0]['reason']}"
    elif skipped:
        kinds = _alike(skipped, "reason")
        kinds.sort(key=lambda kind: (kind[0]["reason"].endswith(UNLESS_EVERYTHING), -len(kind)))
        parts = [
            f"{kind[0]['reason'].removesuffix(UNLESS_EVERYTHING).rstrip('.')} ({_places(kind)})"
            for kind in kinds[:_MOST_REASONS]
        ]
        if others := sum(map(len, kinds[_MOST_REASONS:])):
            parts.append(f"{others} for other reasons")
        optional = sum(item["reason"].endswith(UNLESS_EVERYTHING) for item in skipped)
        takes = f"--everything takes {optional} of them, and " if optional else ""
        yield f"Skipped {len(skipped)}: {'; '.join(parts)}. {takes}--json lists each."


def notes_in_brief(notes: Sequence[Item]) -> Iterator[str]:
    kinds = _alike(notes, "message")
    for first, *others in kinds[:_MOST_NOTES]:
        alike = f" (Likewise at {_places(others)}.)" if others else ""
        yield f"{first['source']}: {first['message']}{alike}"
    if unsaid := sum(map(len, kinds[_MOST_NOTES:])):
        yield f"--json lists {plural(unsaid, 'more note')}."


def _alike(items: Sequence[Item], key: str) -> list[list[Item]]:
    kinds: dict[str, list[Item]] = {}
    for item in items:
        kinds.setdefault(re.sub(_PARTICULARS, "", item[key]), []).append(item)
    return list(kinds.values())


def _places(items: Sequence[Item]) -> str:
    if len(items) <= 3:
        return ", ".join(item["source"] for item in items)
    return f"{items[0]['source']} and {len(items) - 1} more"
