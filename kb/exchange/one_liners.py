"""A title and a one-line rule, drawn from longer text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kb.exchange.outline import BULLET, is_table_line, items, lines_of
from kb.redact import redact
from kb.text import one_line

RULE_LENGTH = 240
TITLE_LENGTH = 120
_SAYS_ENOUGH = 40  # a fix shorter than this means little without its problem
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) (?=[^a-z])|(?<=[。！？])")
_ADVICE = re.compile(
    r"(always|never|do not|don.t|avoid|prefer|use|check|verify|make sure|ensure|keep|run|before"
    r"|when(ever)?|if)\b|.{0,80}?\b(must|should)\b",
    re.IGNORECASE,
)


def plain(text: str) -> str:
    """One line without bold marks. Those in code, as in `**kwargs`, stay."""
    pieces = one_line(text).split("`")
    outside = "\0".join(pieces[::2])
    pieces[::2] = re.sub(r"\*\*(?=[^\s/*])([^*]++)\*\*", r"\1", outside).split("\0")
    return "`".join(pieces)


def is_advice(sentence: str) -> bool:
    return bool(_ADVICE.match(sentence))


def title_from(text: str) -> str:
    first = next(_sentences(text), "")
    return shorten(first, TITLE_LENGTH).rstrip(".。:")


def rule_from(text: str) -> str:
    """The first passage of a text that was written as advice."""
    return shorten(next(_passages(text), ""), RULE_LENGTH).rstrip(":")


def advice_in(text: str) -> str:
    """The first sentence of a story that tells the reader what to do, if one does."""
    return shorten(next(filter(is_advice, _sentences(text)), ""), RULE_LENGTH).rstrip(":")


def rule_from_fix(title: str, fix: str) -> str:
    rule = rule_from(fix)
    if title and 0 < len(rule) < _SAYS_ENOUGH and not rule.startswith(title):
        return f"{shorten(title.partition(' → ')[0], TITLE_LENGTH)} → {rule}"
    return rule


def rule_from_title(title: str, story: str) -> str:
    """The title, unless it is a word or two that only name the subject."""
    passage = rule_from(story)
    if len(title.split()) > 2 or not passage or passage.startswith(title):
        return title
    return shorten(f"{title}: {passage}", RULE_LENGTH)


def shorten(line: str, limit: int) -> str:
    """Cut after a sentence if one ends in time, else after a word."""
    if len(line) <= limit:
        return line
    ends = [match.start() for match in _SENTENCE_END.finditer(line, 0, limit + 2)]
    if ends and limit // 8 < ends[-1] <= limit:
        return line[: ends[-1]]
    return (line[:limit].rpartition(" ")[0] or line[: limit - 1]).rstrip(",;: ") + "…"


def _passages(text: str) -> Iterator[str]:
    """Each bullet or paragraph as one line. Code is used only where it completes the words."""
    subheadings = []
    # Redacted before anything is cut from it: half a secret would no longer be recognised.
    for item in items(redact(text)[:20_000]):
        lines = [line for line in lines_of(item) if not is_table_line(line)]
        code = [line.text.strip() for line in lines if line.is_code and line.text.strip()][1:-1]
        passage = ""
        for line in (line for line in lines if not line.is_code):
            is_nested = bool(BULLET.match(line.text))
            if passage and (is_nested or not line.text) and not passage.endswith(":"):
                break
            words = BULLET.sub("", line.text, count=1) if is_nested else line.text
            passage = plain(f"{passage} {words.lstrip('> ')}")
        if len(code) == 1 and (passage.endswith(":") or not passage):
            passage = f"{passage} `{code[0]}`".strip()
        if passage and not re.fullmatch(r"\*\*[^*]++\*\*|#++ .*", item):  # not a mere subheading
            yield passage
        elif passage:
            subheadings.append(passage)
    yield from subheadings


def _sentences(text: str) -> Iterator[str]:
    return (part for passage in _passages(text) for part in _SENTENCE_END.split(passage) if part)
