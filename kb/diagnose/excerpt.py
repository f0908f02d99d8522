"""The part of a long output that is worth storing."""

from __future__ import annotations

import re


def excerpt(text: str, limit: int = 8192) -> str:
    """Return at most `limit` characters of the text, without colour codes."""
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text[-4 * limit :])
    return text if len(text) <= limit else text[-limit:].partition("\n")[2]
