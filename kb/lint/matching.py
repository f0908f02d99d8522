"""Trying lints on texts, so that one that is broken or slow cannot silence the others."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from kb.core import lints
from kb.core.errors import KbError
from kb.core.lints import Check
from kb.lint import ast_grep, patterns
from kb.lint.findings import File, Finding
from kb.lint.languages import WIDER, is_a_gap_in_the_parser, languages_named_by, ruby_in

# A file, the language to parse it as, and the `match` lints to try on it.
Parse = tuple[File, str, list[Check]]

_LEAST_SECONDS_FOR_A_RUN = 5.0
_CHARACTERS_A_SECOND = 100_000  # a twentieth of what ast-grep can do on one core
# Every regex gets a short try before any gets a long one, so slow ones use up only their own time.
_REGEX_TRIES = (0.02, 2.0)
_TOO_SLOW = "It took too long on {}, and was stopped. Simplify it, or narrow its `files`."
_UNPARSED = "Line {} cannot be parsed, so a `match` near it may be missed."
OUT_OF_TIME = "It took too long, or the machine is busy. `kb lint` gives it more time."


class Matcher:
    """Finds matches until the `deadline`, a moment of `time.monotonic`.

    `problems` says why each lint that failed could not run, and `skipped` why each file was not
    fully checked.
    """

    def __init__(self, deadline: float = float("inf")) -> None:
        self.problems: dict[Check, str] = {}
        self.skipped: dict[str, str] = {}
        self._deadline = deadline
        self._refusals: dict[tuple[Check, str], str] = {}  # why a language cannot read a lint

    def by_structure(self, work: Sequence[Parse]) -> list[Finding]:
        """The findings of `match` lints.

        All are tried in one run of ast-grep. If that hangs or crashes, each half of the lints is
        tried alone, and so on, until the one at fault is known.
        """
        size = sum(len(file.text) for file, _, _ in work)
        limit = _LEAST_SECONDS_FOR_A_RUN + size / _CHARACTERS_A_SECOND
        groups = [list(dict.fromkeys(check for _, _, some in work for check in some))]
        found: list[Finding] = []
        share = 0.5  # of the time that is left, so that the later tries still fit
        while groups:
            group = [check for check in groups.pop() if check not in self.problems]
            seconds = min(limit, self._seconds_left * share)
            try:
                found += self._scan(work, group, seconds)
            except ast_grep.BadRule as error:
                self._note_refusal(group[error.number], error, work)
                groups.append(group)
            except KbError as missing:  # the lints that need no ast-grep still run
                self.problems.update(dict.fromkeys(group, str(missing)))
            except (TimeoutError, ChildProcessError) as error:
                share, half = 0.15, len(group) // 2
                if half and time.monotonic() < self._deadline:
                    groups += [group[:half], group[half:]]
                elif half or (isinstance(error, TimeoutError) and seconds < limit):
                    self.problems.update(dict.fromkeys(group, OUT_OF_TIME))
                elif isinstance(error, TimeoutError):
                    path = next(file.path for file, _, some in work if group[0] in some)
                    self.problems[group[0]] = _TOO_SLOW.format(path)
                else:
                    self.problems[group[0]] = f"ast-grep failed on it: {error}. Simplify it."
        return found

    def by_regex(self, work: Sequence[tuple[File, Check]]) -> list[Finding]:
        """The findings of `regex` lints."""
        found: list[Finding] = []
        for limit in _REGEX_TRIES:
            slow: dict[Check, list[File]] = {}
            for file, check in work:
                spans = None if check in slow else self._spans(file, check, limit)
                if spans is None:
                    slow.setdefault(check, []).append(file)
                else:
                    found += _at_spans(check, file, spans)
            work = [(file, check) for check, files in slow.items() for file in files]
        was_hurried = self._seconds_for_a_regex < _REGEX_TRIES[0]
        for file, check in work:
            why = OUT_OF_TIME if was_hurried else _TOO_SLOW.format(file.path)
            self.problems.setdefault(check, why)
        return found

    @property
    def _seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    @property
    def _seconds_for_a_regex(self) -> float:
        """A small part of the time that is left, so that several slow ones still fit."""
        return self._seconds_left / 8

    def _note_refusal(self, check: Check, error: ast_grep.BadRule, work: Sequence[Parse]) -> None:
        """Note that a language cannot read a lint. The lint is broken if none of its own can."""
        self._refusals[check, error.language] = (
            f"cannot be read as {error.language}: {error.reason}."
        )
        met = [language for _, language, some in work if check in some]
        if not any(self._parser_for(check, each) for each in met + languages_named_by(check.lint)):
            why = self._refusals[check, met[0]]
            self.problems[check] = f"Its `match` {why} Mend it, or narrow its `files`."

    def _parser_for(self, check: Check, language: str) -> str:
        """The language itself, or a wider one if only that can read the lint, or else ""."""
        choices = (language, WIDER.get(language, language))
        return next((each for each in choices if (check, each) not in self._refusals), "")

    def _scan(self, work: Sequence[Parse], checks: list[Check], seconds: float) -> list[Finding]:
        """The findings of these lints, from one run of ast-grep. Raises as `ast_grep.scan` does."""
        number_of = {check: number for number, check in enumerate(checks)}
        jobs = [job for parse in work for job in self._jobs_for(*parse, number_of)]
        some_lints, to_run = [check.lint for check in checks], [job for _, job, _ in jobs]
        matches = ast_grep.scan(some_lints, to_run, seconds) if jobs else []
        found: dict[tuple[File, int, int], Finding] = {}
        for index, number, line, end_line, text in sorted(matches):
            file, job, is_as_written = jobs[index]
            if number != ast_grep.SYNTAX_ERROR:
                text = text.replace(patterns.LETTER_FOR_BANG, "!")
                # Of several on one line, such as the links of a chain, one speaks for all.
                finding = Finding(checks[number], file, line, end_line, text)
                found.setdefault((file, number, line), finding)
            elif is_as_written and file.path not in self.skipped:
                unparsed = "\n".join(file.lines[line - 1 : end_line]).lower()
                may_hide_one = any(checks[each].could_match(unparsed) for each in job.numbers)
                if may_hide_one or not is_a_gap_in_the_parser(file.text, job.language):
                    self.skipped[file.path] = _UNPARSED.format(line)
        return list(found.values())

    def _jobs_for(
        self, file: File, language: str, wanted: list[Check], number_of: dict[Check, int]
    ) -> Iterator[tuple[File, ast_grep.Job, bool]]:
        """The parses of one file that the numbered lints need.

        Each comes with whether it reads the file as it is, so that a syntax error is the file's.
        """
        by_parser: dict[str, list[Check]] = {}
        for check in filter(number_of.__contains__, wanted):
            if parser := self._parser_for(check, language):
                by_parser.setdefault(parser, []).append(check)
            elif file.text and check.could_match(file.text.lower()):
                why = self._refusals[check, language]
                self.skipped[file.path] = f"{check.id} left it out, since its `match` {why}"
        text = ruby_in(file.text) if file.path.endswith(".erb") else file.text
        for parser, checks in by_parser.items():
            numbers = tuple(number_of[check] for check in checks)
            yield file, ast_grep.Job(text, parser, numbers), parser == language
        # Not every macro holds valid code, so this copy could mislead a rule that looks around.
        rust = by_parser.get("rust", ())
        plain = tuple(number_of[check] for check in rust if [*check.lint["match"]] == ["pattern"])
        if plain and (opened := patterns.macros_as_calls(text)) != text:
            yield file, ast_grep.Job(opened, "rust", plain), False

    def _spans(self, file: File, check: Check, limit: float) -> list[tuple[int, int]] | None:
        """Where a regex matches in a file, or None if it ran out of time."""
        try:
            return lints.spans_of(check.lint, file.text, min(limit, self._seconds_for_a_regex))
        except TimeoutError:
            return None


def _at_spans(check: Check, file: File, spans: Sequence[tuple[int, int]]) -> list[Finding]:
    """A finding for each line on which one of these spans of the file's text starts."""
    ends = list(accumulate(len(line) + 1 for line in file.lines)) if spans else []
    found: dict[int, Finding] = {}
    for start, end in spans:
        text = file.text[start:end]
        # `^\s*print` also takes in the empty lines above, which are no part of the mistake.
        blanks = len(text) - len(text.lstrip()) if text.strip() else 0
        line = bisect_right(ends, start + blanks) + 1
        if line not in found:
            found[line] = Finding(check, file, line, line + text.strip().count("\n"), text)
    return list(found.values())
