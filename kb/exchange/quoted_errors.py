"""The error message that a lesson quotes, by which `kb recall` finds it."""

from __future__ import annotations

import re
from itertools import groupby

from kb.exchange.outline import lines_of, text_of, unfenced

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


def looks_like_error(text: str) -> bool:
    return bool(_ERROR.search(text))


def as_printed(written: str) -> str:
    """An error without the fence, backticks or quotes around it."""
    text = unfenced(written)
    lines = [line.removeprefix("- ") for line in text.split("\n")]
    quotes = [_QUOTED.fullmatch(line) for line in lines]
    return "\n".join(quote[0][1:-1] for quote in quotes if quote) if all(quotes) else text


def error_in(title: str, symptom: str) -> str:
    """A block of output, else a quoted message, else a title that is itself a message."""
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


def _is_message(text: str) -> bool:
    is_code = re.search(r"\b(raise|throw|except|catch|return|new)\b|[{;]$|=>", text.split("\n")[0])
    is_complaint = looks_like_error(text) or _COMPLAINT.search(text)
    return bool(is_complaint) and not is_code and len(text.split()) >= _LEAST_WORDS
