"""Remove secrets, known by their value, their shape, or the name or command that is beside them.

Any module may import this one. Most runs of a hook mask nothing, so the code that finds secrets,
which starts in spans.py, is loaded at its first use.
"""

from __future__ import annotations

from kb.redact.values import MARK, NAME_CUES, has_cue, marked

TYPE_CHECKING = False  # hooks cannot afford `typing`
if TYPE_CHECKING:
    from typing import Any

_MAX_PASSES = 5


def redact(text: str) -> str:
    """The text with each secret replaced by a mark. Redacting twice changes nothing."""
    from kb.redact.spans import secret_spans

    # A mark can change how its neighbours read, so look again until nothing is found.
    for _ in range(_MAX_PASSES):
        spans = secret_spans(text)
        if not spans:
            break
        text = marked(text, spans)
    return text


def redact_all(value: Any) -> Any:
    """Redact every string in a JSON-like value, and values that sit under a secret's name."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        label = value.get("name") or value.get("key")  # {"name": "DB_PASSWORD", "value": "..."}
        return {
            redact(str(key)): _redact_under(str(label if key == "value" else key), item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_all(item) for item in value]
    return value


def _redact_under(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_redact_under(name, item) for item in value]
    if isinstance(value, str) and "\n" not in value and has_cue(name.lower(), NAME_CUES):
        from kb.redact.names import STATED, is_assigned_secret, kind_of_name

        kind = kind_of_name(name)
        if kind and is_assigned_secret(name, kind, value, STATED, is_quoted=True):
            return MARK
    return redact_all(value)
