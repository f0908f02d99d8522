"""A title and a one-line rule, quoted from the start of a longer text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from kb.core.text import one_line
from kb.exchange.outline import BULLET, lines_of, text_of, unfenced
from kb.exchange.tables import split_tables
from kb.redact import redact

RULE_LENGTH = 240
TITLE_LENGTH = 120
_SHORT_CODE = 120
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) (?=[^a-z])|(?<=[。！？])")
_COLONS = (":", "：")


def plain(text: str) -> str:
    """One line without bold marks. Those in code, as in `**kwargs`, stay."""
    pieces = one_line(text).split("`")
    outside = "\0".join(pieces[::2])
    pieces[::2] = re.sub(r"\*\*(?=[^\s/*])([^*]++)\*\*", r"\1", outside).split("\0")
    return "`".join(pieces)


def sentences(line: str) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(line))) or [""]


def title_from(text: str) -> str:
    """The text's first sentence."""
    first = next(_passages(text), "")
    first = opening(text) if first.endswith(_COLONS) else first
    return shorten(sentences(first)[0], TITLE_LENGTH).rstrip(".。:")


def opening(text: str, limit: int = RULE_LENGTH) -> str:
    """As much of the text's start as fits in one line: "Before a release: run the tests; tag"."""
    line = ""
    for passage in _passages(text):
        is_closed = not line or line.endswith((*".!?;,。！？", *_COLONS))
        line += f" {passage}" if is_closed else f"; {passage}"
        if len(line) > limit + 1:
            break
    return shorten(line.strip(), limit).rstrip(":")


def quote(heading: str, text: str, joint: str = ": ") -> str:
    """The text's opening words after what they are about: "What not to do: Run the script"."""
    heading = shorten(heading, TITLE_LENGTH).rstrip(".。:： ")
    if not heading or plain(text).startswith(heading):
        return opening(text)
    return joint.join(filter(None, (heading, opening(text, RULE_LENGTH - len(heading + joint)))))


def shorten(line: str, limit: int) -> str:
    """Cut after a sentence if one ends in time, else after a word."""
    if len(line) <= limit:
        return line
    ends = [match.start() for match in _SENTENCE_END.finditer(line, 0, limit + 2)]
    if ends and limit // 8 < ends[-1] <= limit:
        return line[: ends[-1]]
    return (line[:limit].rpartition(" ")[0] or line[: limit - 1]).rstrip(",;: ") + "…"


def _passages(text: str) -> Iterator[str]:
    """Each paragraph and bullet as one line, and the code that opens the text or follows a colon.

    Code is quoted whole or not at all, since its first lines may be the example of what not to do.
    """
    # Redacted before anything is cut from it: half a secret would no longer be recognised.
    _, lines = split_tables(lines_of(redact(text)[:20_000]))
    last = ""
    for is_code, group in groupby(lines, lambda line: line.is_code):
        written = text_of(group)
        if not is_code:
            written = re.sub(r"(?m)^ *+>[> ]*+", "", written)
            written = re.sub(
                r"(?m)^(?:#++ (.*?)|(\*\*[^*\n]+?)\*\*)(?<![:：.?!])$", _as_lead, written
            )
            for part in re.split(rf"(?m)\n\s*\n|^{BULLET.pattern}", written):
                if words := plain(part or ""):
                    yield (last := words)
        elif not last or last.endswith(_COLONS):
            code = unfenced(written).replace("\\\n", "").split("\n")
            spans = ", ".join(f"`{one_line(line)}`" for line in code if line.strip())
            if 0 < len(spans) <= _SHORT_CODE or last:
                yield (last := spans if len(spans) <= _SHORT_CODE else "…")


def _as_lead(subheading: re.Match[str]) -> str:
    return f"\n{(subheading[1] or subheading[2] or '').strip('*').rstrip(':：')}:\n"
