"""A block of code, quoted within a one-line rule."""

from __future__ import annotations

import re
from itertools import dropwhile, takewhile

from kb.exchange.outline import Line

_SHELLS = ("", "sh", "bash", "zsh", "shell", "console", "powershell", "pwsh", "cmd", "bat", "fish")
_NESTS = r"<<|[{(\[:,]$|\b(then|do)$"  # so its lines are no commands of their own
_SHORT_CODE = 120
_COMMENT = r"^(?:#|//|--)(?: .*|$)|(?<=\s)(?:#|//) .*"
_WRONG = r"(?i)\W*?(❌|✗|(wrong|bad|before|don.t|never|avoid|broken|incorrect|instead of)\b)"
_RIGHT = r"(?i)\W*?(✅|✓|(right|good|after|do|use|correct|fixed|better)\b)"


def as_spans(lines: list[Line], room: int) -> str:
    """The first block of code in backticks, if it is commands or short enough to be read so."""
    block = list(takewhile(lambda line: line.is_code, dropwhile(lambda x: not x.is_code, lines)))
    if not block:
        return ""
    opening, *rest = (line.text.strip() for line in block)
    code = list(takewhile(lambda line: not line.startswith(("```", "~~~")), rest))
    statements = _statements(_advised(code))
    if opening.strip("`~ ").lower() not in _SHELLS or any(re.search(_NESTS, s) for s in statements):
        whole = " ".join(statements)
        return f"`{whole}`" if whole and len(whole) + 2 <= min(room, _SHORT_CODE) else ""
    spans = [f"`{statement}`" for statement in statements]
    while len(spans) > 1 and len(", ".join(spans)) > room - 2:
        spans[-2:] = [f"{spans[-2]} …"]
    return ", ".join(spans)


def _advised(code: list[str]) -> list[str]:
    """The lines that are not marked as the wrong way, above them or at their end."""
    kept, is_wrong = [], False
    for line in code:
        comment = re.search(_COMMENT, line)
        says = comment[0] if comment else ""
        verdict = bool(re.match(_WRONG, says)) or (is_wrong and not re.match(_RIGHT, says))
        if says == line:
            is_wrong = verdict
        elif not verdict:
            kept.append(line.removesuffix(says).strip())
    return kept


def _statements(code: list[str]) -> list[str]:
    """Continued lines are joined. Where some have a prompt, the others are output."""
    lines = list(filter(None, "\n".join(code).replace("\\\n", "").split("\n")))
    return [line[2:] for line in lines if line.startswith("$ ")] or lines
