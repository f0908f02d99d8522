"""A title and a one-line rule, drawn from longer text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from kb.exchange.code_spans import as_spans
from kb.exchange.outline import BULLET, Line, items, lines_of, text_of
from kb.exchange.tables import split_tables
from kb.redact import redact
from kb.text import one_line

RULE_LENGTH = 240
TITLE_LENGTH = 120
_SAYS_ENOUGH = 40  # a fix shorter than this means little without its problem
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) (?=[^a-z])|(?<=[。！？])")
_ARROW_AFTER_A_SENTENCE = re.compile(r"(?<=[.!?。])\s++(?:→|->|=>)\s++")
_POINTS_AT_CODE = (
    r"(?i)\b(the following( \w+){0,2}|as follows|below|like (this|so)"
    r"|(this|these)( \w+)?(?=:)|(run|use|with|add|try|to|example)(?=:))[:.]?$"
)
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


def action_after_story(text: str) -> str:
    """The end of "It broke. → Do this", if the whole is too long to be the rule."""
    story, *action = _ARROW_AFTER_A_SENTENCE.split(text, maxsplit=1)
    is_cut = len(plain(text)) > RULE_LENGTH
    return action[0] if action and is_cut and not is_advice(story) else ""


def advice_in(text: str) -> str:
    """The first sentence of a story that tells the reader what to do, if one does."""
    return shorten(next(filter(is_advice, _sentences(text)), ""), RULE_LENGTH).rstrip(":")


def rule_from_fix(title: str, fix: str) -> str:
    rule = rule_from(fix)
    says_little = 0 < len(rule) < _SAYS_ENOUGH or (rule.startswith("`") and rule.endswith("`"))
    if re.match(r"1[.)、]", fix):  # the first step alone may solve nothing
        steps = (step.rstrip(".。:") for step in islice(_passages(fix), 9))
        rule = shorten("; ".join(steps), RULE_LENGTH)
    if title and says_little and not rule.startswith(title):
        problem = shorten(title.partition(" → ")[0], TITLE_LENGTH)
        return shorten(f"{problem} → {rule}", RULE_LENGTH)
    return rule


def rule_from_title(title: str, story: str) -> str:
    """The title, unless it is a few words that only name the subject."""
    passage = rule_from(story)
    if len(title.split()) > 4 or is_advice(title) or not passage or passage.startswith(title):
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
    _, outside_tables = split_tables(lines_of(redact(text)[:20_000]))
    for item in items(text_of(outside_tables), whole_lists=True):
        lines = lines_of(item)
        passage = _words_of([line for line in lines if not line.is_code])
        leads_on = passage.endswith((":", "：")) or not passage
        if leads_on or re.search(_POINTS_AT_CODE, passage):
            code = as_spans(lines, RULE_LENGTH - len(passage) - 1)
            if not code and (len(passage.split()) < 4 or re.search(_POINTS_AT_CODE, passage)):
                continue  # it says nothing without what it leads to
            passage = f"{passage} {code}".strip()
        if re.fullmatch(r"\*\*[^*]++\*\*|#++ .*", item):
            subheadings.append(passage)
        elif passage:
            yield passage
    yield from subheadings


def _words_of(lines: list[Line]) -> str:
    """The first paragraph, with the list that it introduces."""
    passage, is_listing = "", False
    for line in lines:
        is_item, leads_on = bool(BULLET.match(line.text)), passage.endswith((":", "："))
        if passage and not leads_on and (not line.text or (is_item and not is_listing)):
            break
        if is_item and is_listing and not leads_on:
            passage = passage.rstrip(".。;,") + ";"
        is_listing |= is_item and leads_on
        words = BULLET.sub("", line.text, count=1) if is_item else line.text
        passage = plain(f"{passage} {words.lstrip('> ')}")
    return passage


def _sentences(text: str) -> Iterator[str]:
    return (part for passage in _passages(text) for part in _SENTENCE_END.split(passage) if part)
