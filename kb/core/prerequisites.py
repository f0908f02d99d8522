"""The commands that a guard's `unless_ran` asks for, and whether a line has run them first.

A command is known by its *marks*: a checksum of each of its words. So a session can remember what
it ran without keeping a password that was typed. A command counts for `make validate` if it has all
of that one's marks, as `make -j4 lint validate` has. A command that asks for only a part of the
work does not count: `pytest tests/test_cart.py` is no pass of `pytest`.
"""

from __future__ import annotations

import posixpath
import re
from itertools import pairwise
from zlib import crc32

from kb.core import exits, launchers, shell, spellings
from kb.core.shell import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

_MOST_WORDS = 100
# With these a command exits 0 although it has not done its work, or has found faults.
_IDLE = ("--help", "--version", "--dry-run", "--collect-only", "--co", "--no-run", "--exit-zero")
_IDLE_IN_MAKE = ("-n", "--just-print", "-t", "--touch", "-i", "--ignore-errors")
# With these a command runs only some of its tests.
_FILTERS = (
    "--filter --grep --lf --last-failed --deselect --ignore --testNamePattern --testPathPattern "
    "--onlyChanged --changed --shard --tests --example --package --lib -run -Dtest TEST"
)
_SHORT_FILTERS = ("-k", "-m", "-t", "-g")
# To these programs, a further operand is one more thing to do.
_TAKE_TARGETS = ("make", "just", "task", "rake", "gradle", "gradlew", "mvn", "mvnw", "sbt", "turbo")
_TEST_RUNNER = r"\w*(?:test|jest|spec|unit|mocha)(?::.*)?"  # its program, or its subcommand
# After a test runner, these choose no part: a subcommand, the project, or the folder of all tests.
_ALL_TESTS = r"run|discover|all|/*\.+|src|(?:.*/)?(?:tests?|testing|__tests__|spec)"
# A source file or a test in one, but no glob and no tool's settings.
_SOURCE_FILE = (
    r"(?:[^*]*/)?[^./*][^/*]*(?<!\.config)"
    r"\.(?:py|[cm]?[jt]sx?|rb|go|rs|php|exs?|java|kt|cs)(?::.*)?"
)
_SUBFOLDER, _SUBFOLDER_OF_TESTS = r"[^/~][^.]*/[^.]+", r"(?:tests?|spec)/[^.]+"
_TEXT_SOURCES = ("cat", "echo", "printf", "sed")  # piped into `tee`, these write a file
_ELSEWHERE = ("ssh", "find")  # what these hand on ran on other files, or its exit code is lost


class Prerequisite:
    """One command that must have passed, such as `make validate`."""

    def __init__(self, command: Command) -> None:
        inner = shell.layers(command)[-1]  # `uv run pytest` asks for pytest, however it is started
        if inner.program in shell.SHELLS:
            inner = (launchers.launched_by([inner]) or [inner])[0]
        self._marks = _marks([f"run:{min(spellings.program_names(inner))}", *_arguments(inner)])
        self._idle = _marks(_IDLE + _IDLE_IN_MAKE * (inner.program == "make")) - self._marks
        self._narrowing = _marks(_narrowing_words(inner)) - self._marks

    def is_run_by(self, marks: Iterable[list[int]]) -> bool:
        """Whether a command with these `marks_of` runs this one, or a part of it."""
        return any(self._marks.issubset(each) and self._idle.isdisjoint(each) for each in marks)

    def is_met_by(self, marks: Iterable[list[int]]) -> bool:
        """Whether a command with these `marks_of` runs the whole of this one."""
        return self.is_run_by(each for each in marks if self._narrowing.isdisjoint(each))


def asked_by(text: str) -> list[Prerequisite]:
    """What one item of `unless_ran` asks for: `cd api && make lint && make test` gives two."""
    commands = exits.commands_of(text)
    filters = [after for before, after in pairwise(commands) if before.then in exits.PIPES]
    asked = (each for each in commands if each.program not in ("", "cd") and each not in filters)
    return [Prerequisite(each) for each in asked]


def marks_of(command: Command) -> list[list[int]]:
    """The marks of a command, and of each that it runs in turn, as `uv run` does."""
    layers = shell.layers(command, shell.MAX_DEPTH)
    launched = launchers.launched_by([each for each in layers if each.program not in _ELSEWHERE])
    return [[*_marks(_words_of_a_run(each))] for each in (*layers, *launched)]


def folder_of(command: Command) -> str:
    """Where a command does its work, from where its line starts: `api`, for `sudo make -C api`."""
    return posixpath.normpath(shell.layers(command, shell.MAX_DEPTH)[-1].works_in)


def edits_by(commands: list[Command], at: int) -> list[str]:
    """The files that one of a line's commands plainly changes, from where the line starts.

    The log in `make validate | tee log` is only that command's output, and no edit after it.
    """
    is_piped = at > 0 and commands[at - 1].then.lstrip(")") in exits.PIPES
    if is_piped and commands[at].program == "tee" and commands[at - 1].program not in _TEXT_SOURCES:
        return []
    layers = shell.layers(commands[at], shell.MAX_DEPTH)
    return [path for each in layers for path in shell.files_changed_by(each) if "$" not in path]


def verdict_of_line(
    wanted: Prerequisite,
    commands: list[Command],
    place: int,
    is_here: Callable[[str], bool],
    is_edit: Callable[[list[str]], object] = bool,
) -> bool | None:
    """What a line has done for a prerequisite by the time that its command at `place` runs.

    True if it has passed, in a folder that `is_here`. False if files were changed, with no pass
    after that. None if neither, so that what the session did before decides.
    """
    passed = exits.passed_before(commands, place)
    for at in reversed(range(place)):
        command = commands[at]
        is_a_pass = command in passed and wanted.is_met_by(marks_of(command))
        if is_a_pass and is_here(folder_of(command)):
            return True
        if is_edit(edits_by(commands, at)):
            return False
    return None


def are_run_first(texts: list[str], commands: list[Command], place: int) -> bool:
    """Whether the line itself has passed all these, in the same folder, before that command."""
    is_here = folder_of(commands[place]).__eq__
    asked = (wanted for text in texts for wanted in asked_by(text))
    return all(verdict_of_line(wanted, commands, place, is_here) for wanted in asked)


def _words_of_a_run(command: Command) -> list[str]:
    """The words to mark: `pytest a.py` gives `run:pytest`, `a.py`, `operand:1` and `file:1`."""
    names = (f"run:{name}" for name in spellings.program_names(command))
    operands = (f"operand:{number}" for number, _ in enumerate(_operands(command), 1))
    files = (f"file:{number}" for number, _ in enumerate(_source_files(command), 1))
    return [*names, *_arguments(command), *operands, *files]


def _narrowing_words(wanted: Command) -> list[str]:
    """Those `_words_of_a_run` which would show that it did only a part of the wanted command.

    Only a test runner takes a further word for a filter. `git fetch origin` is a whole `git fetch`,
    so for other programs nothing but a source file counts, as in `ruff check a.py`.
    """
    arguments = _arguments(wanted)
    if wanted.program in _TAKE_TARGETS:
        return _FILTERS.split()
    if any(re.fullmatch(_TEST_RUNNER, word) for word in (wanted.program, *arguments[:2])):
        filters = [*_FILTERS.split(), *_SHORT_FILTERS, *["-p"] * (wanted.program == "cargo")]
        one_more = f"operand:{len(_operands(wanted)) + 1}"
    else:
        filters, one_more = [], f"file:{len(_source_files(wanted)) + 1}"
    names_a_part = arguments and re.fullmatch(f"{_SOURCE_FILE}|{_SUBFOLDER}", arguments[-1])
    return filters if names_a_part else [*filters, one_more]  # a further path only adds to a part


def _operands(command: Command) -> list[str]:
    """The words that may choose among tests: `tests/unit`, for `pytest -n 4 -q tests/unit`."""
    words = pairwise(["", *map(spellings.plain, _words(command))])
    return [word for before, word in words if _is_an_operand(word, before)]


def _is_an_operand(word: str, before: str) -> bool:
    """Whether a word may choose among tests. After an option it is more likely that one's value.

    Long options often take a folder, as in `--cov src/shop`. Short ones seldom do.
    """
    if re.fullmatch(_ALL_TESTS, word) or re.match(r"[-+]|\w+=", word):
        return False
    if not re.fullmatch(r"--?\w[^=]*", before):
        return True
    folder = _SUBFOLDER if len(before) == len("-x") else _SUBFOLDER_OF_TESTS
    return bool(re.fullmatch(f"{_SOURCE_FILE}|{folder}", word))


def _source_files(command: Command) -> list[str]:
    return [word for word in _operands(command) if re.fullmatch(_SOURCE_FILE, word)]


def _arguments(command: Command) -> list[str]:
    """Its arguments in one spelling: `--dir=./api/` gives `--dir` and `api`."""
    return [spellings.plain(part) for word in _words(command) for part in word.split("=", 1)]


def _words(command: Command) -> list[str]:
    """The words after its program, without the `run` that `npm run test` may leave out."""
    words = command.words[1:_MOST_WORDS]
    if command.program in launchers.PACKAGE_MANAGERS or command.program == "npm":
        return [word for word in words if word not in ("run", "run-script")]
    return words


def _marks(words: Iterable[str]) -> set[int]:
    return {crc32(word.encode(errors="replace")) for word in words}
