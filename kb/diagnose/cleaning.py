"""Turn what a program wrote to a terminal into what a person saw there.

Apart from `lines.py`, whose patterns the hook after a successful command has no time to compile.
"""

from __future__ import annotations

import re

# Escape sequences also arrive spelt out, from JSON logs and from pastes that lost the escape byte.
_UNSEEN = (
    r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\^\[|␛|\ufffd)\[[0-9;?]{0,40}[A-Za-z]"
    r"|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b[()][A-Z0-9]"
    r"|\[\d{1,2}(?:;\d{1,3}){0,4}m(?!s?\])"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ud800-\udfff]"
)


def clean(text: str) -> str:
    """Remove colour codes and control characters, and end every line with a line feed."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    is_plain = "[" not in text and text.replace("\n", "").isprintable()
    return text if is_plain else re.sub(_UNSEEN, "", text)
