"""Cuts a very long task into passages, each about as long as an ordinary prompt.

Taken whole, a pasted log or document would drown the request, and share words with every entry.
"""

import re

_WHOLE = 1000  # characters; a task up to this long is one passage
_PASSAGE = 600


def passages(text: str) -> list[str]:
    if len(text) <= _WHOLE:
        return [text]
    return [part for paragraph in re.split(r"\n[ \t\r]*\n", text) for part in _cut(paragraph)]


def _cut(paragraph: str) -> list[str]:
    """Cut at the last line break in reach, or else the last full stop or space."""
    parts, start = [], 0
    while len(paragraph) - start > _PASSAGE:
        reach = (start + _PASSAGE // 2, start + _PASSAGE)
        breaks = (paragraph.rfind(sign, *reach) for sign in ("\n", ". ", " "))
        end = next((at + 1 for at in breaks if at >= 0), reach[1])
        parts.append(paragraph[start:end])
        start = end
    return [part for part in (*parts, paragraph[start:]) if part.strip()]
