"""Judge one line by its shape: how firmly it claims to state an error, and what its message is."""

from __future__ import annotations

import re
from typing import NamedTuple

from kb.diagnose.lines import CHATTER, ERROR, WARNING, Line
from kb.diagnose.tables.words import ADVICE, TROUBLE
from kb.diagnose.tokens import is_type

# From the firmest claim to none.
EXCEPTION, LABELLED, LOCATED, LOGGED, PROGRAM, TROUBLED, WARNED, PLAIN = 8, 7, 6, 5, 4, 3, 2, 0

_FRAME = re.compile(
    r"""at\ (?!least).*(?:\)|:\d+|:line\ \d+)(?:\ ~?\[[^][]*\]|\ \{)?$ | File\ ".*",\ line\ \d
    | from\ \S+:\d+:in\  | \#\d+\ +\S+[(\ ] | \S+:\d+:\ in\ \S+$ | \S+\ \(\S+:\d+:\d+\)$
    | \S+:\d+(?::\d+)?(?:\ \+0x\w+)?$ | -->\  | ❯\ .*:\d+$ | \.\.\.\ \d+\ (?:more|common)
    | [Ss]tack\ ?(?:trace|traceback|backtrace): | goroutine\ \d+\ \[ | Traceback\ \(most""",
    re.VERBOSE,
)
_ECHO = re.compile(
    r"""(?:>\ *)?\d+\ *[|│:](?:\ |$) | [$+%]+\ | >\s\s | PS\ \S+> | [^\s@]+@\S+[$#%]\
    | [✓✔√ℹ] | ok\b | // |
     (?:raise|throw|return|def|if|elif|except|catch|try|import|from|const|let|var|echo|class
        |await|with|print|printf|func|fn|public|private)[\ (:](?!.*\b(?:not\ found|failed)\b)
    | [\w.\[\]]+\ [+:]?=\  | [\w.]+\(.*\)[;,]?$ | .*\ (?:PASSED|\.\.\.\ ok)\b""",
    re.VERBOSE,
)
_TEST_HEADING = re.compile(
    r"""[●✖✕]\ | not\ ok\b | (?:---\ )?FAIL\b | (?:ERROR|FAIL):\ \w+\ \( | _{3,}\ .*\ _{3,}$
    | \d+\)\ \S | ----\ .*\ ----$ | (?:FAILED|ERROR)?\ ?[^\s:]+::\S+(?:\ +[A-Z].*)?$ | Subtest:
    | Failure/Error:
    | .*\ \.\.\.\ (?:ERROR|FAIL|FAILED)$ | .*<<<\ (?:ERROR|FAILURE)!""",
    re.VERBOSE,
)
_POSITION = re.compile(
    r"""(?:[ew]:\ |[\w.]+:\ ?)??(?:[A-Za-z]:|<internal:|file:)?(?=[^\s:]*[./\\])[^\s:]+
        (?::\d+(?::\d+)?(?::in\ [`'][^']*')?(?::|\ -)?
          |:?\ ?\(\d+[,:]\ ?\d+\):|:\[\d+,\d+\]|:\(\S+\):)\s+
    | \d+:\d+:?\s+ | [Mm]akefile:\d+:\s""",
    re.VERBOSE,
)
_SHELL = re.compile(
    r"(?:\S*/)?-?(?:(?:ba|z|da|k|a)?sh|g?make(?:\[\d+\])?)(?::\d+)?: (?:(?:-c: )?(?:line )?\d+: )?"
    r"|\S+: (?:line )?\d+: "
)
_LABEL = re.compile(
    r"""(?i)(?<![\w/.'"`-])(?:(?:fatal|parse|syntax|runtime)\ )?
    (?:(?P<error>error|fatal|panic|exception|failure|failed|thrown|^e|^err|caused\ by|cause\]?)
      |(?P<warning>warning|warn|^w|deprecated|notice)|(?P<note>note|info|help|hint))
    (?:\[\w+\]|\ [A-Z]{0,6}\d{1,5}(?:\ \(\w+\))?|\ \(\w+\))?
    (?P<where>\ (?:at|near|in|on)\ [^:]{1,80}(?::\d+[^:]{0,30})?)?
    (?::(?:\s|$)|\s\s)""",
    re.VERBOSE,
)
_TYPED = re.compile(
    r"(?<![^\s(\[`'\"“‘])([\w.\\$]+(?:::[\w.\\$]+)*)(?:(?: \[\w+\])?:\s|:?$|\)(?:$| ))"
)
_PERSONAL = re.compile(
    r"(?<!\S)(?:I|I['’]\w+|[Mm]y|me|[Ww]e|[Oo]ur|[Aa]nyone|[Tt]hanks|i|[Hh]ow (?:to|do|can))(?= )"
    r"|[a-z:] `[\w.]*[Ee](?:rror|xception): "
)
_LABELLED_START = re.compile(r"(?:\S+ )?\S+: ")
_QUOTATION = r'`+([^`]+)`+|"([^"]+)"|“([^”]+)”'
_NO_ERRORS = re.compile(r"(?i)\b(?:0|no|without) (?:errors?|fail\w+|problems?)\b|errors?[:=] ?0\b")
_WORDS = re.compile(r"(?<![^\s(\[])[A-Za-z']+(?![^\s:,.;!)\]])(?!\.\w)")
_LEAD_INS = ("caused by", "uncaught", "unhandled", "exception in thread", "[cause]")


class Shape(NamedTuple):
    claim: int
    message: str = ""
    located: bool = False  # it starts with a position in a file, as a compiler's lines do
    heading: bool = False  # the name of a failed test: the error follows
    prose: bool = False  # a person wrote it


def is_frame(text: str) -> bool:
    return bool(_FRAME.match(text))


def is_echo(text: str) -> bool:
    """Whether the line repeats source code or a command, or reports a success."""
    return bool(_ECHO.match(text))


def is_advice(text: str) -> bool:
    return text.lstrip("(*- ").lower().startswith(ADVICE)


def shape_of(line: Line) -> Shape:
    """The shape of a line that is not a stack frame. With no message, it cannot be the error."""
    text = _without_goal(line.text)
    if _TEST_HEADING.match(text) and " - " not in text.removeprefix("not ok")[6:]:
        return Shape(PLAIN, heading=True)
    if is_echo(text) or is_advice(text) or _NO_ERRORS.search(text):
        return Shape(PLAIN)
    shape = _by_marks(text, line.level)
    if _is_prose(text, shape):
        return _quoted_in_prose(text, shape)
    if line.level in (WARNING, CHATTER):
        firm = shape.claim >= LABELLED  # a logger may relay another program's error
        return shape._replace(claim=PROGRAM if firm else WARNED * (line.level == WARNING))
    return shape


def trouble_words(text: str) -> set[str]:
    plain = text.lower().replace("could not", "cannot").replace("unable", "cannot")
    plain = plain.replace("can't", "cannot").replace("couldn't", "cannot").replace("n't", " not")
    return set(_WORDS.findall(plain)) & TROUBLE


def _without_goal(text: str) -> str:
    """Maven wraps each failure in its goal, its project and a pointer to help."""
    _, goal, rest = text.partition("Failed to execute goal ")
    message = rest.partition(" on project ")[2].partition(": ")[2] if goal else ""
    return message.partition(" -> [Help")[0] or text


def _by_marks(text: str, level: str) -> Shape:
    position = _POSITION.match(text)
    located = bool(position)
    if position:
        text = text[position.end() :]
    elif shell := _SHELL.match(text):
        return Shape(LOCATED if trouble_words(text) else PROGRAM, f"sh: {text[shell.end() :]}")
    label = _LABEL.search(text)
    typed = next((m for m in _TYPED.finditer(text) if _names_exception(m, text)), None)
    if typed and not (label and label.start() < typed.start() and not label["error"]):
        start = min(typed.start(), label.start()) if label else typed.start()
        if typed[1].endswith("Warning"):
            return Shape(WARNED, text[start:], located)
        if typed[0].endswith(")") and typed.end() == len(text):  # Ruby names the type last
            return Shape(EXCEPTION, text, located)
        leads = not typed.start() or text.lower().startswith(_LEAD_INS) or typed.start() < 12
        return Shape(EXCEPTION if leads else LABELLED, _from(text, start), located)
    if label and not label["error"] and _is_lead_in(text[: label.start()]):
        return Shape(WARNED, text[label.end() :], located) if label["warning"] else Shape(PLAIN)
    if label and label["error"]:
        if _is_lead_in(text[: label.start()]) and label["error"] != "failed":
            return Shape(LABELLED, _without_where(label), located)
        return Shape(LOCATED, text, located)
    return Shape(_unlabelled_claim(text, level, located), text, located)


def _without_where(label: re.Match[str]) -> str:
    """The text from a label on, less the "at line 3" or "in f(x)" between it and the message."""
    start, end = label.span("where") if label["where"] else (label.end(), label.end())
    return label.string[label.start() : start] + label.string[end:]


def _unlabelled_claim(text: str, level: str, located: bool) -> int:
    if located:
        return LOCATED
    if level == ERROR or text.startswith(("! ", "error ", "Error ", "CONFLICT ")):
        return LOGGED
    if not trouble_words(text):
        return PLAIN
    return PROGRAM if text.partition(" ")[0].endswith(":") else TROUBLED


def _names_exception(match: re.Match[str], text: str) -> bool:
    """A type counts before its message or on its own, not as the last word of a sentence."""
    before = text[: match.start()].rstrip()
    stated = ":" in match[0][-2:] or not before or before.endswith((":", "(", '"'))
    return stated and is_type(match[1])


def _is_lead_in(text: str) -> bool:
    """Whether the text before a label is only the name of a program, a logger or a test."""
    words = _WORDS.findall(text)
    return len(words) < 3 and not trouble_words(text)


def _from(text: str, start: int) -> str:
    """The message from its label on, unless what comes before the label says something too."""
    before = text[:start]
    wrapper = before.lower().startswith(("failed ", "error ", *_LEAD_INS)) and "::" in before
    if wrapper or before.lower().startswith(_LEAD_INS) or _is_lead_in(before):
        return text[start - text[:start].endswith("(") :]
    return text


def _is_prose(text: str, shape: Shape) -> bool:
    """Whether a person wrote the line. Tools say "I" and "we" too, but only after their label."""
    if shape.located or (shape.claim > LOCATED and _LABELLED_START.match(text)):
        return False
    return bool(_PERSONAL.search(text))


def _quoted_in_prose(text: str, shape: Shape) -> Shape:
    """A person's sentence counts for the error that it quotes, and for little on its own."""
    for quotation in re.finditer(_QUOTATION, text):
        inner = _by_marks(quotation[quotation.lastindex or 0], "")
        if inner.claim and " " in inner.message:
            return inner._replace(claim=min(inner.claim, LOCATED))
    _, colon, rest = text.partition(": ")
    inner = _by_marks(rest, "")
    if colon and inner.claim and not _PERSONAL.search(rest):
        return inner._replace(claim=min(inner.claim, LOCATED))
    return shape._replace(claim=min(shape.claim, WARNED), prose=True)
