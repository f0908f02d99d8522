"""Judge one line by its shape: how firmly it claims to state an error, and what its message is."""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

from kb.diagnose.lines import CHATTER, ERROR, GAP, WARNING, Line
from kb.diagnose.tokens import is_common, is_type
from kb.diagnose.words import ADVICE, TRAILERS, TROUBLE, WELL_KNOWN, word_set

WRAP_WIDTH = 50  # a shorter line was not broken for lack of room

# `re` compiles each of these when it is first used, so a command pays only for those that it needs.

# A line of a stack trace.
_FRAME = r"""(?x)
      at\ (?!least).*(?:\)|:\d+|:line\ \d+)(?:\ ~?\[[^][]*\]|\ \{)?$ | File\ ".*",\ line\ \d
    | from\ \S+:\d+:in\  | \S+:\d+:in\ [`'][^']*'$ | \#\d+\ +\S+[(\ ] | \S+:\d+:\ in\ \S+$
    | \S+\ \(\S+:\d+:\d+\)$ | \S+:\d+(?::\d+)?(?:\ \+0x\w+)?$ | -->\  | ❯\ .*:\d+$
    | \.\.\.\ \d+\ (?:more|common) | goroutine\ \d+\ \[
    | [Ss]tack\ ?(?:trace|traceback|backtrace): | Traceback\ \(most"""
# Source code, a command as it was typed, or a test that passed.
_ECHO = r"""(?x)
      (?:>\ *)?(?:\d+\ +)?\d+\ *[|│:](?:\ |$) | [$+%]+\ | >\s\s | PS\ \S+> | [^\s@]+@\S+[$#%]\
    | [✓✔√ℹ] | ok\b | // | Failure/Error: | [Cc]hecking\ .*\.\.\. |
     (?:raise|throw|return|def|if|elif|except|catch|try|import|from|const|let|var|echo|class
        |await|with|print|printf|func|fn|public|private)[\ (:](?!.*\b(?:not\ found|failed)\b)
    | [\w.\[\]]+\ [+:]?=\  | (?!\w+Exception\()[\w.]+\(.*\)[;,]?$
    | .*\ (?:PASSED|\.\.\.\ ok)\b"""
# The heading of a failed test's report.
_TEST_HEADING = r"""(?x)
      [●✖✕✘]\ (?!\d+\ problem|Console|Test\ suite)
    | not\ ok\b | (?:---\ )?FAIL\b | (?:ERROR|FAIL):\ \w+\ \( | _{3,}\ .*\ _{3,}$
    | \d+\)\ \S | ----\ .*\ ----$ | (?:FAILED|ERROR)?\ ?[^\s:]+::\S+(?:\ +[A-Z].*)?$ | Subtest:
    | Failed\ test\ ' | \(fail\)\  | .*\ >\ .*\ FAILED$
    | .*\ \.\.\.\ (?:ERROR|FAIL|FAILED)$ | (?!Tests\ run).*<<<\ (?:ERROR|FAILURE)!"""
# The next command of a script, or a report of success.
_MOVED_ON = r"""(?x)
      [$+]+\ [\w./\[] | Step\ \d | Running\ \S | ===\ RUN | (?:---\ )?PASS | OK\b | ok\s | [✓✔]
    | Success | .*(?:exited\ with|Failures:)\ 0\b(?!.*Errors:\ [1-9])"""
_STEP = r"\d+\) "  # several in a row are a list, and not failed tests
_TOLERATED = r"(?i)\b(?:retrying|ignoring|continuing|falling back)\b|\(ignored\)"
# An exit status that is not 0, or a count of failures.
_EXIT = r"""(?ix)
      \bexit(?:ed|ing)?(?:\ with)?(?:\ exit|\ error)?\ (?:code|status|\d)(?!\W*0\b)(?<!\ 0)
    | non-zero | \*\*\*\ \[ | (?:not|n't)\ \w+\ successfully | process[\ -]exited
    | (?:returned|failed\ with)\ (?:(?:error\ )?(?:status|code)\ )?\(?[1-9]\b
    | (?:^|[,;(]\ ?|^(?:test[\w ]*|found):?\ +)
      [1-9]\d*\ (?:fail\w*|errors?)(?:$|[,;.)]|\ in\ |\ [(|])
    | (?:failures|errors)[:=]\ ?[1-9]\d*(?:$|[,.)])"""
# A place in a file, as a compiler puts it first: `src/app.c:12:5: `.
_POSITION = r"""(?x)
      (?:[ew]:\ |[\w.]+:\ ?)??(?:[A-Za-z]:|<internal:|file:)?(?=[^\s:]*[./\\])[^\s:]+
        (?::\d+(?::\d+)?(?::in\ [`'][^']*')?(?::|\ -)?
          |:?\ ?\(\d+[,:]\ ?\d+\):|:\[\d+,\d+\]|:\(\S+\):)\s+
    | \d+:\d+:?\s+ | [Mm]akefile:\d+:\s"""
# What a shell or make puts before its own message: `bash: line 3: `.
_SHELL = (
    r"(?:\S*/)?-?(?:(?:ba|z|da|k|a)?sh|\(eval\)|g?make(?:\[\d+\])?)(?::\d+)?: "
    r"(?:(?:-c: )?(?:line )?\d+: )?|\S+: (?:line )?\d+: "
)
# A program's name before its message: `/bin/tar: `.
_SIGNED = r"(?:[./][^\s:]*/|/)?([a-z][a-z+_-]*[a-z+])[\d.]*(?:\.exe|\.py)?(?: [a-z-]+)?: "
# `error:`, `warning[W12]:`, `note:` and the like.
_LABEL = r"""(?ix)
    (?<![\w/.'"`-])(?:(?:fatal|parse|syntax|runtime)\ )?
    (?:(?P<error>error|fatal|panic|exception|failure|failed|thrown|^e|^err|caused\ by|cause\]?)
      |(?P<warning>warning|warn|^w|deprecated|notice)|(?P<note>note|info|help|hint))
    (?:\[\w+\]|\ [A-Z]{0,6}\d{1,5}(?:\ \(\w+\))?|\ \(\w+\))?
    (?P<where>\ (?:at|near|in|on)\ [^:]{1,80}(?::\d+[^:]{0,30})?)?
    (?::(?:\s|$)|\s\s)"""
# What may be the name of an exception: `sqlite3.OperationalError: `.
_TYPED = r"(?<![^\s(\[`'\"“‘])([\w.\\$]+(?:::[\w.\\$]+)*)(?:(?: \[\w+\])?:\s|:?$|\)(?:$| ))"
# Signs that a person wrote the line.
_PERSONAL = (
    r"(?<!\S)(?:I|I['’]\w+|[Mm]y|me|[Ww]e|[Oo]ur|[Aa]nyone|[Tt]hanks|i|[Hh]ow (?:to|do|can))(?= )"
    r"|[a-z:] `[\w.]*[Ee](?:rror|xception): "
)
_LABELLED_START = r"(?:\S+ )?\S+: "
_QUOTATION = r'`+([^`]+)`+|"([^"]+)"|“([^”]+)”'
_NO_ERRORS = r"(?i)(?<![\w.])(?:0|no|without) (?:errors?|fail\w+|problems?)\b|errors?[:=] ?0\b"
_WORDS = r"(?<![^\s(\[])[A-Za-z']+(?![^\s:,.;!)\]])(?!\.\w)"
_FUNCTION_WORDS = word_set("a an the this that it is are be to of you your if may can should")
_LEAD_INS = ("caused by", "uncaught", "unhandled", "exception in thread", "[cause]")


class Claim(IntEnum):
    """How firmly a line says that it states an error."""

    PLAIN = 0
    WARNED = 2
    TROUBLED = 3  # it has a word such as "cannot"
    PROGRAM = 4  # the same, after a program's name
    LOGGED = 5  # at a logger's error level
    LOCATED = 6  # after a position in a file
    LABELLED = 7  # after "error:"
    EXCEPTION = 8


class Shape(NamedTuple):
    """What a line's form shows, before its words are weighed."""

    claim: Claim = Claim.PLAIN
    message: str = ""  # empty if the line cannot be the error
    located: bool = False  # it starts with a position in a file, as a compiler's lines do
    test: bool = False  # the message is the name of a failed test
    prose: bool = False  # a person wrote it
    frame: bool = False  # a line of a stack trace


def shapes_of(lines: list[Line]) -> list[Shape]:
    """The shape of each line, judged together with the lines around it.

    A line of source code, as a stack trace or an underline shows it, gets no message.
    """
    shapes = []
    traceback_indent = warning_indent = None  # of the frame or the warning that a line may be under
    for above, line, below in zip([None, *lines], lines, [*lines[1:], None], strict=False):
        if re.match(_FRAME, line.text):
            shapes.append(Shape(frame=True))
            traceback_indent = line.indent if line.text.startswith('File "') else traceback_indent
            continue
        is_source = traceback_indent is not None and line.indent > traceback_indent
        if is_source or not any(map(str.isalpha, line.text)):
            shapes.append(Shape())
            continue
        shape = _shape_of(line)
        is_rest = above and continues(above, line) and is_sentence(above.text)
        is_underlined = below and "^" in below.text and not below.text.strip("^~ ")
        is_step = shape.test and any(
            other and re.match(_STEP, other.text) for other in (above, below)
        )
        if (is_underlined and shape.claim < Claim.LOCATED) or (
            is_step and re.match(_STEP, line.text)
        ):
            shape = Shape()
        elif (is_rest and shape.claim == Claim.TROUBLED) or _only_shares_level(above, line, shape):
            shape = shape._replace(claim=Claim.PLAIN)
        elif traceback_indent and line.text.partition(":")[0].replace(".", "").isidentifier():
            shape = shape._replace(claim=Claim.EXCEPTION)  # in Python it may have any name
        if warning_indent is None or line.indent <= warning_indent or shape.claim > Claim.PROGRAM:
            warning_indent = line.indent if shape.claim == Claim.WARNED else None
        else:
            shape = shape._replace(claim=min(shape.claim, Claim.WARNED))
        traceback_indent = None
        shapes.append(shape)
    return shapes


def _only_shares_level(above: Line | None, line: Line, shape: Shape) -> bool:
    """Some tools log their whole report as errors: versions, arguments and all."""
    in_report = above is not None and above.level == line.level == ERROR
    return in_report and shape.claim == Claim.LOGGED and not trouble_words(shape.message)


def moves_on(text: str) -> bool:
    """Whether a line starts a script's next command, or reports a success."""
    return bool(re.match(_MOVED_ON, text))


def is_progress(line: Line, shape: Shape) -> bool:
    """Whether a line that states no error shows that the run is going on."""
    explains = line.indent or line.level == ERROR or shape.prose or is_sentence(line.text)
    return line.text == GAP or (bool(shape.message) and not explains)


def is_sentence(text: str) -> bool:
    """Whether a line reads as a sentence.

    Tools explain an error in sentences, and report their progress in fragments.
    """
    return sum(word in _FUNCTION_WORDS for word in text.lower().split()) > 1


def continues(above: Line, line: Line) -> bool:
    """Whether a line is the rest of a sentence that a tool wrapped to fit the terminal."""
    unfinished = len(above.text) >= WRAP_WIDTH and above.text[-1] not in ".:!?)"
    goes_on = line.text[:1].islower() or line.text.startswith(("'", '"'))
    return unfinished and goes_on and line.indent == above.indent


def is_wrapper(text: str) -> bool:
    """Whether a program is only reporting that another, or some tests, have failed."""
    lower = text.lower()
    return any(phrase in lower for phrase in TRAILERS) or is_exit(text)


def is_exit(text: str) -> bool:
    """Whether the line gives a failed program's exit status, or a count of failures."""
    return bool(re.search(_EXIT, text))


def names_failed_test(text: str) -> bool:
    """Whether a line is the heading of a failed test, such as `FAILED test_pay.py::test_refund`.

    False for a summary line that goes on to the error after a dash, which is read as that error.
    """
    return bool(re.match(_TEST_HEADING, text)) and " - " not in text.removeprefix("not ok")[8:]


def is_tolerated(text: str) -> bool:
    """Whether the line itself says that the run goes on."""
    return bool(re.search(_TOLERATED, text))


def speaker_of(text: str) -> str:
    """The program that signs a line, as `tar` does in `/bin/tar: invalid option`; else ""."""
    signed = re.match(_SIGNED, text)
    is_program = signed and not (is_common(signed[1]) and signed[1] not in WELL_KNOWN)
    return signed[1] if signed and is_program and not re.match(_SHELL, text) else ""


def is_advice(text: str) -> bool:
    """Whether a line starts as advice does, with "hint:", "try" or the like."""
    return text.lstrip("(*- ").lower().startswith(ADVICE)


def _shape_of(line: Line) -> Shape:
    text = _without_goal(line.text)
    if not text:
        return Shape()
    if names_failed_test(text):
        return Shape(Claim.LOGGED, text, test=True)
    is_echo = re.match(_ECHO, text) and not (line.level == ERROR and text[0].isdigit())
    if is_echo or is_advice(text) or (re.search(_NO_ERRORS, text) and not is_exit(text)):
        return Shape()
    shape = _by_marks(text, line.level)
    if line.indent and shape.claim == Claim.LOCATED:  # a test's log, not a compiler's finding
        shape = shape._replace(located=False)
    if shape.claim == Claim.PLAIN and is_exit(text):
        shape = shape._replace(claim=Claim.TROUBLED)
    if _is_prose(text, shape):
        return _quoted_in_prose(text, shape)
    if shape.claim and is_tolerated(text):
        return shape._replace(claim=Claim.WARNED)
    if line.level in (WARNING, CHATTER):
        firm = shape.claim >= Claim.LABELLED  # a logger may relay another program's error
        mild = Claim.WARNED if line.level == WARNING else Claim.PLAIN
        return shape._replace(claim=Claim.PROGRAM if firm else mild)
    return shape


def trouble_words(text: str) -> set[str]:
    """The words of a line that say that something went wrong, such as "cannot" or "denied"."""
    plain = text.lower().replace("could not", "cannot").replace("unable", "cannot")
    plain = plain.replace("can't", "cannot").replace("couldn't", "cannot").replace("n't", " not")
    return set(re.findall(_WORDS, plain)) & TROUBLE


def _without_goal(text: str) -> str:
    """Maven wraps each failure in its goal, its project and a pointer to help."""
    _, goal, rest = text.partition("Failed to execute goal ")
    message = rest.partition(" on project ")[2].partition(": ")[2] if goal else ""
    return (message or text).partition("-> [Help")[0].rstrip()


def _by_marks(text: str, level: str) -> Shape:
    position = re.match(_POSITION, text)
    located = bool(position)
    if position:
        text = text[position.end() :]
    elif shell := re.match(_SHELL, text):
        claim = Claim.LOCATED if trouble_words(text) or "*** " in text else Claim.PLAIN
        return Shape(claim, f"sh: {text[shell.end() :]}")
    label = re.search(_LABEL, text)
    typed = next((m for m in re.finditer(_TYPED, text) if _names_exception(m, text)), None)
    if typed and not (label and label.start() < typed.start() and not label["error"]):
        start = min(typed.start(), label.start()) if label else typed.start()
        if typed[1].endswith("Warning"):
            return Shape(Claim.WARNED, text[start:], located)
        if typed[0].endswith(")") and typed.end() == len(text):  # Ruby names the type last
            return Shape(Claim.EXCEPTION, text, located)
        leads = not typed.start() or text.lower().startswith(_LEAD_INS) or typed.start() < 12
        return Shape(Claim.EXCEPTION if leads else Claim.LABELLED, _from(text, start), located)
    if label and not label["error"] and _is_lead_in(text[: label.start()]):
        return Shape(Claim.WARNED, text[label.end() :], located) if label["warning"] else Shape()
    if label and label["error"]:
        if _is_lead_in(text[: label.start()]) and label["error"] != "failed":
            return Shape(Claim.LABELLED, _without_where(label), located)
        return Shape(Claim.LOCATED, text, located)
    return Shape(_unlabelled_claim(text, level, located), text, located)


def _without_where(label: re.Match[str]) -> str:
    """The text from a label on, less the "at line 3" or "in f(x)" between it and the message."""
    start, end = label.span("where") if label["where"] else (label.end(), label.end())
    return label.string[label.start() : start] + label.string[end:]


def _unlabelled_claim(text: str, level: str, located: bool) -> Claim:
    if located:
        return Claim.LOCATED
    if level == ERROR or text.startswith(("! ", "error ", "Error ", "CONFLICT ")):
        return Claim.LOGGED
    if not trouble_words(text):
        return Claim.PLAIN
    return Claim.PROGRAM if text.partition(" ")[0].endswith(":") else Claim.TROUBLED


def _names_exception(match: re.Match[str], text: str) -> bool:
    """A type counts before its message or on its own, not as the last word of a sentence."""
    before = text[: match.start()].rstrip()
    stated = ":" in match[0][-2:] or not before or before.endswith((":", "(", '"'))
    return stated and is_type(match[1])


def _is_lead_in(text: str) -> bool:
    """Whether the text before a label is only the name of a program, a logger or a test."""
    words = re.findall(_WORDS, text)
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
    if shape.located or (shape.claim > Claim.LOCATED and re.match(_LABELLED_START, text)):
        return False
    return bool(re.search(_PERSONAL, text))


def _quoted_in_prose(text: str, shape: Shape) -> Shape:
    """A person's sentence counts for the error that it quotes, and for little on its own."""
    for quotation in re.finditer(_QUOTATION, text):
        inner = _by_marks(quotation[quotation.lastindex or 0], "")
        if inner.claim and " " in inner.message:
            return inner._replace(claim=min(inner.claim, Claim.LOCATED))
    _, colon, rest = text.partition(": ")
    inner = _by_marks(rest, "")
    if colon and inner.claim and not re.search(_PERSONAL, rest):
        return inner._replace(claim=min(inner.claim, Claim.LOCATED))
    return shape._replace(claim=min(shape.claim, Claim.WARNED), prose=True)
