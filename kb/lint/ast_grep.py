"""The one place that runs ast-grep, which parses code and matches its structure.

It runs as a program, which unlike its Python binding suits every Python, uses all cores and can be
stopped. It reads copies in a temporary folder. So it treats a file on disk, one in a commit and an
example alike, and never sees a project's own ast-grep settings, which can load native code.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from kb.core.errors import KbError
from kb.core.text import one_line
from kb.lint import patterns
from kb.lint.languages import FILES_OF

if TYPE_CHECKING:
    from kb.core.lints import Lint
    from kb.lint.patterns import Rule

    Rules = dict[tuple[int, str], Rule]  # by a lint's number and a language

SYNTAX_ERROR = -1  # in place of a lint's number, for a part of a file that could not be parsed
_OWN_IGNORE = "ast-grep-ignore"  # a comment that is meant for the project's own ast-grep rules
_RULE_FILE = r"rules[/\\](\d+)-(\w+)\.yml"
_LETTER_FOR_DOLLAR = "\N{MICRO SIGN}"  # as in ast-grep, which also has to make names of variables
_readings: dict[tuple[str, str], list[Rule]] = {}  # of each pattern met so far, in each language


class BadRule(Exception):
    """ast-grep refuses the lint of this `number` in this `language`, for this `reason`."""

    def __init__(self, number: int, language: str, reason: str) -> None:
        super().__init__(reason)
        self.number, self.language, self.reason = number, language, reason


class Job(NamedTuple):
    """A text to parse as a `language`, and the `numbers` (from 0) of the lints to try on it."""

    text: str
    language: str
    numbers: tuple[int, ...]


class Match(NamedTuple):
    """Where the lint of this `number` matches in the text of the job with the index `job`."""

    job: int
    number: int
    line: int
    end_line: int
    text: str


def scan(lints: Sequence[Lint], jobs: Sequence[Job], seconds: float) -> list[Match]:
    """Every match of the lints in the jobs' texts, and every syntax error.

    Raises BadRule, TimeoutError after `seconds`, or ChildProcessError if ast-grep crashes.
    """
    deadline = time.monotonic() + seconds
    rules: Rules = {}
    met: set[tuple[str, str]] = set()

    def note(pattern: str, language: str) -> list[Rule]:
        met.add((pattern, language))
        return []

    for number, language in {(number, job.language) for job in jobs for number in job.numbers}:
        lint = lints[number]
        rule = {key: lint[key] for key in ("constraints", "utils") if key in lint}
        forms = partial(patterns.forms_of, language=language)
        rules[number, language] = patterns.with_each_pattern(rule | {"rule": lint["match"]}, forms)
        patterns.with_each_pattern(rules[number, language], partial(note, language=language))
    _readings.update(_readings_of(met - _readings.keys(), seconds))
    placed = {
        key: patterns.with_each_pattern(rule, partial(_known_readings, language=key[1]))
        for key, rule in rules.items()
    }
    return _matches(placed, jobs, deadline - time.monotonic())


def program() -> str:
    """The path of the ast-grep that was installed with kb, or else of one on the PATH.

    pipx and uv leave kb's own off the PATH. Raises KbError if there is none.
    """
    schemes = [sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")]
    schemes.sort(key=lambda scheme: not __file__.startswith(sysconfig.get_path("purelib", scheme)))
    folders = [sysconfig.get_path("scripts", scheme) for scheme in schemes] + os.get_exec_path()
    # Not `shutil.which`, which on Windows would take a project's own from the working folder.
    for folder in filter(os.path.isabs, folders):
        path = os.path.join(folder, "ast-grep.exe" if os.name == "nt" else "ast-grep")
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    raise KbError("ast-grep is missing, so no `match` can be checked.", "Install kb again.")


def _known_readings(pattern: str, language: str) -> list[Rule]:
    return _readings[pattern, language]


def _readings_of(
    wanted: Iterable[tuple[str, str]], seconds: float
) -> dict[tuple[str, str], list[Rule]]:
    """For each pattern and language, a rule for every place where the pattern is valid code.

    One run parses them all, in all their places. A pattern that fits none stays as it is.
    """
    readings: dict[tuple[str, str], list[Rule]] = {key: [] for key in wanted}
    numbers: dict[tuple[str, str], int] = {}
    rules: Rules = {}
    trials, jobs = [], []
    for pattern, language in readings:
        places = list(patterns.places_for(pattern, language))
        for context, kinds in [*places, (pattern, [""])] if places else ():
            for kind in kinds:
                rule = {"kind": kind} if kind else patterns.rule_for_several_nodes(language)
                number = numbers.setdefault((kind, language), len(numbers))
                rules[number, language] = {"rule": rule}
                trials.append((pattern, language, context, kind))
                jobs.append(Job(context.replace("$", _LETTER_FOR_DOLLAR), language, (number,)))
    found = _matches(rules, jobs, seconds) if jobs else []
    broken = {each.job for each in found if each.number == SYNTAX_ERROR}
    texts = {(each.job, each.text.strip()) for each in found}
    for index, (pattern, language, context, kind) in enumerate(trials):
        is_whole = (index, pattern.replace("$", _LETTER_FOR_DOLLAR)) in texts
        if index not in broken and is_whole == bool(kind):
            placed = {"context": context, "selector": kind} if kind else pattern
            readings[pattern, language].append({"pattern": placed})
    return {key: rules or [{"pattern": key[0]}] for key, rules in readings.items()}


def _matches(rules: Rules, jobs: Sequence[Job], seconds: float) -> list[Match]:
    """Run ast-grep once, on copies of the rules and the texts."""
    with tempfile.TemporaryDirectory(prefix="kb-lint-", ignore_cleanup_errors=True) as folder:
        for name, text in _files_for(rules, jobs):
            os.makedirs(os.path.dirname(path := os.path.join(folder, name)), exist_ok=True)
            with open(path, "wb") as file:
                file.write(text.encode(errors="replace"))
        output = _run(folder, seconds)
    return [_match_in(json.loads(line)) for line in output.splitlines()]


def _files_for(rules: Rules, jobs: Sequence[Job]) -> Iterator[tuple[str, str]]:
    """The names and texts of ast-grep's settings, its rules and the code.

    Texts that get the same lints share a folder, and each rule lists the folders that it is for.
    """
    yield "sgconfig.yml", "ruleDirs: [rules]"
    folders: dict[tuple[str, tuple[int, ...]], str] = {}
    for index, job in enumerate(jobs):
        folder = folders.setdefault((job.language, job.numbers), f"code/{len(folders)}")
        name = f"{folder}/{index}.{FILES_OF[job.language].split()[0]}"
        yield name, job.text.replace(_OWN_IGNORE, _OWN_IGNORE.replace("-", "_"))
    places: dict[tuple[int, str], list[str]] = {}
    for (language, numbers), folder in folders.items():
        for number in (SYNTAX_ERROR, *numbers):
            places.setdefault((number, language), []).append(f"{folder}/*")
    for (number, language), globs in places.items():
        rule = {"rule": {"kind": "ERROR"}} if number == SYNTAX_ERROR else rules[number, language]
        rule = {"id": f"{number} {language}", "language": language, "files": globs, **rule}
        yield f"rules/{number}-{language}.yml", json.dumps(rule, ensure_ascii=False, default=str)


def _run(folder: str, seconds: float) -> bytes:
    """What ast-grep prints for a folder: a line of JSON for each match. Raises as `scan` does."""
    ignoring_nothing = (f"--no-ignore={kind}" for kind in ("hidden", "parent", "global", "vcs"))
    command = [program(), "scan", "--json=stream", "--color=never", *ignoring_nothing, "code"]
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    said = done.stderr.decode(errors="replace")
    if done.returncode and (named := re.search(_RULE_FILE, said)):
        raise BadRule(int(named[1]), named[2], _reason_in(said))
    if done.returncode:
        raise ChildProcessError(one_line(said, 200) or f"it ended with {done.returncode}")
    return done.stdout


def _reason_in(complaint: str) -> str:
    """The last and most exact of the causes that ast-grep lists, without its drawing."""
    cause = complaint.rpartition("╰▻")[2].partition("\n -->")[0]
    cause = cause.replace(_LETTER_FOR_DOLLAR, "$")
    return one_line(re.sub(r"^\s*error: line \d+ column \d+:", "", cause), 300).rstrip(".")


def _match_in(found: Mapping[str, Any]) -> Match:
    index = os.path.basename(found["file"]).partition(".")[0]
    number, text = found["ruleId"].split()[0], found["text"]
    first = found["range"]["start"]["line"] + 1
    return Match(int(index), int(number), first, first + text.rstrip("\n").count("\n"), text)
