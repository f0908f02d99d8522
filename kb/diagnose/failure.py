"""Whether output shows a failure although the command exited 0, as it does behind `| tail`.

The hook after every piped command runs this, so it imports none of the rules of a diagnosis.
"""

from __future__ import annotations

import re

from kb.diagnose.cleaning import clean

TAIL = 16_000  # characters: a failed run ends with its failure

# Only what a tool prints when it gives up, from the first column. grep puts a file name or a
# line number there, a diff puts a sign, and source code is indented or does not read like this.
_VERDICT = re.compile(
    r"""^(?:
      Traceback\ \(most\ recent\ call\ last\):$
    | (?:[\w$]+\.)*\w*(?:Error|Exception)(?:\ \[\w+\])?:\ .*\n\s+at\ \S
    | Exception\ in\ thread\ " | thread\ '.*'\ (?:\(\d+\)\ )?panicked\ at | panic:\ \S
    | (?:fatal|error(?:\[\w+\])?):\ [a-zA-Z'`]\S*\ \S.*(?<![,;{(])$ | ERROR:\ \ ?[A-Za-z]+\ \w
    | npm\ (?:ERR!|error)\  | \ ?ELIFECYCLE\  | error\ Command\ failed | E:\ [A-Z]\w+\ \w
    | g?make(?:\[\d+\])?:\ \*\*\*\ (?!.*\(ignored\)) | ninja:\ build\ stopped | CMake\ Error\b
    | (?:\[INFO\]\ )?BUILD\ FAIL(?:ED|URE)\b | Failed\ to\ compile\. | error\ during\ build:
    | (?:PHP\ )?(?:Fatal|Parse)\ error:\  | Segmentation\ fault\b | \*\*\ \(\w[\w.]*\)\ \w
    | [^\s:]+(?::\d+(?::\d+)?:|\(\d+,\d+\):|:\d+:\d+\ -)\ (?:fatal\ )?error(?:\ [A-Z]+\d+)?:\ \S
    | \S+:\d+:in\ .*\(\w[\w:]*\)$ | curl:\ \(\d+\)\ | Error\ response\ from\ daemon:
    | (?:\S*sh|\S+:\ line\ \d+)(?::\ (?:line\ )?\d+)?:\ \S+:\ (?:command\ )?not\ found$
    | (?:=+\ )?[1-9]\d*\ (?:failed|errors?)\b.*\ in\ [\d.]+s | FAILED\ (?:\S+::|\(\w+=[1-9])
    | \ *Tests?(?:\ Suites|\ Files)?:?\ +[1-9]\d*\ failed | \ +[1-9]\d*\ failing$
    | (?:---\ FAIL:\ |FAIL\t)\S | test\ result:\ FAILED | [\#ℹ]\ fail\ [1-9]
    | Found\ [1-9]\d*\ errors?(?:\.$|\ in\ ) | ✖\ \d+\ problems?\ \([1-9]
    | \d+\ (?:examples?|runs?|tests?),\ (?:\d+\ assertions,\ )?[1-9]\d*\ failures?
    )""",
    re.VERBOSE | re.MULTILINE,
)
_SUCCESS = re.compile(
    r"(?m)^(?:=+ )?\d+ passed(?!.*(?:failed|error)).* in [\d.]+s|^OK(?: \(.*\))?$"
    r"|^(?:\[INFO\] )?BUILD SUCCESS|^Successfully (?:installed|built) |^ *Tests:? +\d+ passed"
)


def states_failure(output: str) -> bool:
    """True only for a tool's own verdict, with no report of success after it."""
    lines = clean(output[-TAIL:]).split("\n")[len(output) > TAIL :]
    text = "\n".join(line[:400] for line in lines)
    verdicts = list(_VERDICT.finditer(text))
    return bool(verdicts) and not _SUCCESS.search(text, verdicts[-1].end())
