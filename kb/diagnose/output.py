"""A first look at output: removing colour codes, and telling whether it shows a failure.

A command may fail and still exit 0, as it does behind `| tail`. So the hook after every piped
command runs this. To stay quick, it imports none of the rules of a diagnosis, and compiles a
pattern only when it is needed.
"""

from __future__ import annotations

import re
from collections.abc import Collection

# Escape sequences also arrive spelt out, from JSON logs and from pastes that lost the escape byte.
_UNSEEN = (
    r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\^\[|␛|\ufffd)\[[0-9;?]{0,40}[A-Za-z]"
    r"|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b[()][A-Z0-9]"
    r"|\[\d{1,2}(?:;\d{1,3}){0,4}m(?!s?\])"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ud800-\udfff]"
)

TAIL = 16_000  # characters: a failed run ends with its failure
SHORT = 1_500  # characters: a program that refuses to start says little

# Every pattern below needs one of these. Most output has none, and is spared their compiling.
_CUES = (
    *("fail", "err", "fatal", "panic", "exception", "traceback", "issue", "exit", "fault", "stop"),
    *("not found", "no match", "bad ", "denied", "unknown", "unrecognized", "invalid", "illegal"),
    *("unexpected", "elifecycle", "e: ", "**", ": (", ":in ", "✘", "✕"),
    *(f"{digit}: " for digit in range(10)),
)

# The patterns are shapes that tools share, from the start of a line. grep puts a file name or a
# line number there, a diff puts a sign, and source code does not read like this.
_REFUSAL = r"""(?mx)^(?:
      (?:\S*sh|\(eval\)|\S+(?=:\ line))(?::\w+)?(?::\ ?(?:line\ )?\d+)?:\ .*
        (?:not\ found|no\ matches|(?:syntax|parse)\ error|bad\ (?:sub|pattern)|ermission\ denied)
    | (?:[\w./-]+:\ ){0,2}(?i:unknown|unrecognized|invalid|illegal|unexpected)\ (?:\w+\ )?
        (?:option|flag|argument|command)
)"""
_VERDICT = r"""(?mx)^[ ]{0,8}(?:
    # A tally: "2 failed, 4 passed", "Tests: 1 failed", "Found 3 errors", "# fail 1".
      [=✖\[ ]*(?:[A-Z][A-Za-z ]{2,12}:?\ +)?(?:\d+\ [a-z]+(?:,\ |\ \|\ |\ \())*[1-9]\d*
        \ (?:tests?\ )?(?:fail(?:ed|ing|ures?)?|errors?|issues?(?=:))(?:$|[,.:)]|\ [(|\d]|\ in\ )
    | [\#ℹ]\ fail\ [1-9]
    # The mark of a failed test or build, or a runner's last word.
    | (?:---\ |\[INFO\]\ |BUILD\ |test\ result:\ )*FAIL(?:ED|URE)?(?:$|[\s:.!]) | \(fail\)\ | [✘✕]\s
    | error:?\ .*\ exit(?:ed\ with)?\ code\ [1-9]
    # A compiler's finding: a position with the word "error", or with a column.
    | [^\s:]+\.\w+(?::\d+(?::\d+)?:|\(\d+,\d+\):|:\d+:\d+\ -)\ (?:fatal\ )?error\b
    | (?:\w+:\ )?[^\s:]+\.\w+:\d+:\d+:\ (?!warning|note|info)\S
)"""
# A passing test may log any of these, so they count only if no report of success follows.
_ERROR = r"""(?mx)^(?:
      Traceback\ \(most\ recent\ call\ last\):$ | Exception\ in\ thread\ " | thread\ '.*\ panicked
    | (?:(?:[\w$]+\.)*\w*(?:Error|Exception)(?:\ \[\w+\])?
        |(?:[\w.-]+:\ |PHP\ )?(?:fatal|error|panic|ERROR|FATAL|E|(?:Fatal|Parse)\ error)(?:\[\w+\])?
      ):\ +\S+\ \S.*(?<![,;{(])$
    | \s?(?:npm\ (?:ERR!|error)|ERR_[A-Z_]+|ELIFECYCLE|\w+\ Error\ at|Error\ response|Failed\ to)\s
    | [\w\[\]]+:\ \*\*\*\ (?!.*\(ignored\)) | \*\*\ \(\w[\w.]*\)\ \w | \w+:\ \(\d+\)\s
    | \S+:\d+:in\ .*\(\w[\w:]*\)$ | Segmentation\ fault | \w+:\ build\ stopped
    | (?:\w+\ ){0,4}[Ee]xit(?:ed\ with)?\ (?:status|code)\ [1-9]\d*\.?$
)"""
_TROUBLE = r"(?i)\b(?:no|not|can\S*t|unable|invalid|illegal|unknown|denied|error|failed|bad)\b"
_SUCCESS = r"""(?mx)^[ ]{0,8}(?:
      [=\ ]*(?:Tests:?\ +)?\d+\ pass(?:ed|ing)?\b | 0\ fail | [\#ℹ]\ fail\ 0 | test\ result:\ ok
    | OK\b | ok\s | (?:---\ )?PASS\b | \(pass\) | ✓\s | (?:\[INFO\]\ )?BUILD\ SUCCESS | Successfully
)"""


def clean(text: str) -> str:
    """The text without colour codes and control characters, and with line feeds as line ends."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    is_plain = "[" not in text and text.replace("\n", "").isprintable()
    return text if is_plain else re.sub(_UNSEEN, "", text)


def states_failure(output: str) -> bool:
    """Whether output shows that its command failed, whatever the exit status was.

    It does if it has a tool's verdict, such as "2 failed", or an error with no report of success
    after it.
    """
    lines = clean(output[-TAIL:]).split("\n")
    if len(output) > TAIL:
        del lines[0]  # it was cut
    text = "\n".join(line[:400] for line in lines)
    if not _has_cue(text):
        return False
    if re.search(_VERDICT, text) or re.search(_REFUSAL, text):
        return True
    errors = list(re.finditer(_ERROR, text))
    return bool(errors) and not re.search(_SUCCESS, text[errors[-1].end() :])


def has_verdict(output: str) -> bool:
    """Whether a test runner, a compiler or a linter reports findings."""
    lines = clean(output[-TAIL:]).split("\n")
    # A runner's last word follows any failure of its script.
    found = re.finditer(_VERDICT, "\n".join(line[:400] for line in lines))
    return any(" code " not in verdict[0] for verdict in found)


def complains(output: str, programs: Collection[str]) -> bool:
    """Whether the output is little more than one of these programs, or the shell, giving up.

    That is all that can be told of `cat` or `grep`, whose output may quote any old failure.
    """
    if len(output) > SHORT or ":" not in output:
        return False
    lines = clean(output).strip().split("\n")
    for line in (lines[0], lines[-1]):
        speaker, _, message = line.partition(": ")
        if speaker in programs and re.search(_TROUBLE, message):
            return True
    is_git = "git" in programs and "grep" not in programs  # it signs its complaints "fatal"
    if is_git and lines[0].startswith("fatal: "):
        return True
    return _has_cue(lines[0]) and bool(re.match(_REFUSAL, lines[0]))


def _has_cue(text: str) -> bool:
    lower = text.lower()
    return any(cue in lower for cue in _CUES)
