"""Where the secrets are in a text, each as a span: its start and its end.

Each finder yields the spans of one kind of secret. Hooks run this module, so a pattern is compiled
only when the text holds one of its cues. Every search reads a bounded stretch or consumes what it
reads, which keeps the time linear.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from kb.core.text import INVISIBLE
from kb.redact.known import known_values, places_of
from kb.redact.names import assigned_secrets
from kb.redact.shapes import (
    cues_in,
    in_fixed_places,
    known_tokens,
    password_arguments,
    private_keys,
    url_passwords,
)
from kb.redact.values import Span, marked


def secret_spans(text: str) -> list[Span]:
    """The start and end of each secret in the text, in order."""
    if len(text) < len("abc123"):
        return []
    hidden = _hidden_spans(text)
    if not hidden:
        return merged_spans(_find_all(text))
    # An escape may sit inside a token, or be all that parts it from the word before.
    tokens = known_tokens(text, cues_in(text.lower()))
    return merged_spans([*_find_all_without(text, hidden), *tokens])


def redact_private_keys(text: str) -> str:
    """The text with only its private keys replaced, which is quick for a text of any size."""
    return marked(text, merged_spans(private_keys(text)))


def _find_all(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "I").lower()  # that one letter would grow, and shift positions
    yield from places_of(known_values(), text)
    yield from private_keys(text)
    yield from url_passwords(text)
    yield from assigned_secrets(text, lowered)
    if present := cues_in(lowered):
        yield from known_tokens(text, present)
        yield from in_fixed_places(text, present)
        yield from password_arguments(text, present)


def merged_spans(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap or touch joined into one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


# Colour codes and invisible characters

# Logs also spell the escape character out, and pastes lose it.
_COLOUR = (
    r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\0?33|\\e|\^\[|␛|\ufffd)\[[0-9;?]{0,40}[A-Za-z]|\x1b\([A-Z0-9]"
    r"|\[\d{1,2}(?:;\d{1,3}){0,4}m(?!s?\])"
)


def _hidden_spans(text: str) -> list[Span]:
    is_printable = text.replace("\n", "").replace("\r", "").replace("\t", "").isprintable()
    if is_printable and not ("[" in text and re.search(r"\[[\d;]{0,40}m", text)):
        return []
    pattern = _COLOUR if is_printable else rf"{_COLOUR}|(?!\r){INVISIBLE}"
    return [match.span() for match in re.finditer(pattern, text)]


def _find_all_without(text: str, hidden: list[Span]) -> Iterator[Span]:
    """The secrets in the text as a terminal shows it, as spans of the text itself."""
    gaps, shifts = [], [0]
    for start, end in hidden:
        gaps.append(start - shifts[-1])
        shifts.append(shifts[-1] + end - start)
    for start, end in _find_all(marked(text, hidden, "")):
        yield start + shifts[bisect_right(gaps, start)], end + shifts[bisect_left(gaps, end)]
