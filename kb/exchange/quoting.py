"""Quoting from a lesson's Markdown: its opening words for a title or a rule, and its error.

Nothing here paraphrases. Text is only cut, joined into one line, and freed of bold marks.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby

from kb.core.text import one_line
from kb.exchange.outline import BULLET, lines_of, split_tables, text_of, unfenced
from kb.redact import redact

RULE_LENGTH = 240
TITLE_LENGTH = 120
_SHORT_CODE = 120  # characters: longer code is not quoted in a rule
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.) (?=[^a-z])|(?<=[。！？])")
_COLONS = (":", "：")

# How an error message is told from other quoted text.
_ERROR = re.compile(
    r"\w(Error|Exception)\b|\b(?i:error|fatal|panic)(\[\w++\]| [A-Z]{1,4}\d++)?: ?\S|\bERR[_!]"
    r"|\bE(ACCES|PERM|NOENT|CONN[A-Z]++|ADDRINUSE|RESOLVE|MFILE|NOSPC|TIMEDOUT)\b|^Traceback "
)
_COMPLAINT = re.compile(
    r"(?i)\b(error|failed|cannot|can't|could not|couldn't|unable to|not found|no such|denied"
    r"|refused|invalid|missing|not defined|timed out|already in use|no module named)\b"
)
_QUOTED = re.compile(r'`([^`\n]++)`|"([^"\n]++)"|“([^“”\n]++)”')
_OUTPUT = ("", "text", "txt", "plaintext", "log", "console", "output")
_LEAST_WORDS = 3  # fewer, such as `KeyError`, are common to many causes


def plain(text: str) -> str:
    """The text as one line without bold marks. Those in code, as in `**kwargs`, stay."""
    pieces = one_line(text).split("`")
    outside = "\0".join(pieces[::2])
    pieces[::2] = re.sub(r"\*\*(?=[^\s/*])([^*]++)\*\*", r"\1", outside).split("\0")
    return "`".join(pieces)


def sentences(line: str) -> list[str]:
    """The sentences of a line. An empty line gives one empty sentence."""
    return list(filter(None, _SENTENCE_END.split(line))) or [""]


def title_from(text: str) -> str:
    """The text's first sentence, cut to the length of a title."""
    first = next(_passages(text), "")
    first = opening(text) if first.endswith(_COLONS) else first
    return shortened(sentences(first)[0], TITLE_LENGTH).rstrip(".。:")


def opening(text: str, limit: int = RULE_LENGTH) -> str:
    """As much of the text's start as fits in one line: "Before a release: run the tests; tag"."""
    line = ""
    for passage in _passages(text):
        is_closed = not line or line.endswith((*".!?;,。！？", *_COLONS))
        line += f" {passage}" if is_closed else f"; {passage}"
        if len(line) > limit + 1:
            break
    return shortened(line.strip(), limit).rstrip(":")


def error_in(title: str, symptom: str) -> str:
    """The error message that a lesson quotes, by which `kb recall` will find it; or "".

    That is a block of output in the symptom, else a message in quotes or backticks, else a title
    that is itself a message.
    """
    for is_code, group in groupby(lines_of(symptom[:20_000]), lambda line: line.is_code):
        if is_code and (lines := list(group))[0].text.strip("`~ -") in _OUTPUT:
            output = unfenced(text_of(lines))
            if _is_message(output) and "```" not in output:
                return output
    prose = "\n".join(line.text for line in lines_of(symptom[:20_000]) if not line.is_code)
    for quote in _QUOTED.finditer(f"{title}\n{prose}"):
        if _is_message(quote[0][1:-1]):
            return quote[0][1:-1]
    return title if re.match(r"\S*(Error|Exception|ERROR|error|fatal): \S+ \S", title) else ""


def quoted_under(heading: str, text: str, joint: str = ": ") -> str:
    """The text's opening words after what they are about: "What not to do: Run the script"."""
    heading = shortened(heading, TITLE_LENGTH).rstrip(".。:： ")
    if not heading or plain(text).startswith(heading):
        return opening(text)
    return joint.join(filter(None, (heading, opening(text, RULE_LENGTH - len(heading + joint)))))


def shortened(line: str, limit: int) -> str:
    """The line cut to `limit` characters: after a sentence if one ends in time, or else a word."""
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


def as_printed(written: str) -> str:
    """An error without the fence, backticks or quotes around it."""
    text = unfenced(written)
    lines = [line.removeprefix("- ") for line in text.split("\n")]
    quotes = [_QUOTED.fullmatch(line) for line in lines]
    return "\n".join(quote[0][1:-1] for quote in quotes if quote) if all(quotes) else text


def _is_message(text: str) -> bool:
    is_code = re.search(r"\b(raise|throw|except|catch|return|new)\b|[{;]$|=>", text.split("\n")[0])
    is_complaint = _ERROR.search(text) or _COMPLAINT.search(text)
    return bool(is_complaint) and not is_code and len(text.split()) >= _LEAST_WORDS
