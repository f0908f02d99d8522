"""The part of a long output that is worth keeping."""

from __future__ import annotations

from collections.abc import Iterator

from kb.diagnose.cleaning import clean
from kb.diagnose.key_lines import find_key_lines
from kb.diagnose.lines import read_lines
from kb.diagnose.sampling import GAP, sample, short_lines


def excerpt(text: str, limit: int = 8192) -> str:
    """At most `limit` characters of the text, without colour codes, around its key lines.

    Whole lines are kept where they fit, and `[...]` stands for those left out.
    """
    text = clean(sample(text))
    if len(text) <= limit:
        return text
    rows = list(short_lines(text, width=limit // 4))
    lines = read_lines("\n".join(rows))
    centres = [lines[key.at].number for key in find_key_lines(lines)]
    kept: set[int] = set()
    room = limit - len(GAP)
    for number in _by_interest(len(rows), centres):
        if number in kept:
            continue
        apart = number - 1 not in kept and number + 1 not in kept
        room -= len(rows[number]) + 1 + apart * (len(GAP) + 1)
        if room < 0:
            break
        kept.add(number)
    return "\n".join(_with_gaps(rows, kept))


def _by_interest(count: int, centres: list[int]) -> Iterator[int]:
    """Line numbers: the key lines, then ever wider around them and back from the end."""
    for distance in range(count):
        around = centres if distance < 8 else centres[:1]
        numbers = [centre + side * distance for centre in around for side in (1, -1)]
        if distance < 8 or not centres:
            numbers.append(count - 1 - distance)
        yield from (number for number in numbers if 0 <= number < count)


def _with_gaps(rows: list[str], kept: set[int]) -> Iterator[str]:
    for number, row in enumerate(rows):
        if number in kept:
            yield row
        elif not number or number - 1 in kept:
            yield GAP
