"""Rules that compare two command lines: one that failed, and a later one that passed.

They decide whether the second is a workaround for the first, and what guard would have caught it:

    failed   sed -r s/a/b/ a.txt
    error    sed: illegal option -- r
    worked   sed -E s/a/b/ a.txt

Here the `culprit` is the sed command, and the error blames its `-r`. The line that worked
`stands_in` for it, `key_of` files the pair under "sed -r", and `guard_for` warns of `sed -r`.

A line may hold several commands, and each command is a list of words. Hooks load this module around
every tool call, so it imports nothing that they do not load anyway.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from kb.core import guards, shell
from kb.learning import commands

Words = list[str]  # one command, its program first

_QUOTES = "'\"`‘’“”"
_SHORTEST_STEM = 4  # `test` is a part of `pytest`, but `go` is none of `cargo`
_RUNNING = frozenset(("run", "exec", "x"))
_FORMATTING = frozenset(("fix", "fmt", "format", "--fix", "--write", "--autocorrect"))
_FORMATTERS = frozenset(("black", "isort", "gofmt", "goimports", "rustfmt", "clang-format"))
_NOT_ANOTHER_TRY = frozenset(
    ("--help", "-h", "help", "--version", "install", "which", "for", "sleep")
)


# Not a NamedTuple: hooks load this module around every call, and `typing` is slow to load.
class Culprit:
    """The command that an error is about. It has no words if the line has no command."""

    def __init__(self, words: Words, blamed: list[str]) -> None:
        self.words = words
        self.blamed = blamed  # those of its arguments that the error names

    def is_still_in(self, other: Words) -> bool:
        """Whether another command runs the same program with every argument that was blamed."""
        return other[0] == self.words[0] and set(self.blamed) <= set(other)


def culprit(line: str, error: str) -> Culprit:
    """The command in a line that an error is about.

    That is one whose argument the error names, else one whose program it names, else the first that
    does real work. For `make && sed -r x` and "sed: illegal option -- r", it is `sed -r x`.
    """
    named, error_words = _names_in(error), error.replace(":", " ").split()
    suspects = [
        Culprit(words, [word for word in words[1:] if named & {word, word.partition("=")[0]}])
        for words in (*(command.words for command in commands.work_of(line)), *_commands_in(line))
    ]
    return max(
        suspects,
        key=lambda suspect: (bool(suspect.blamed), suspect.words[0] in error_words),
        default=Culprit([], []),
    )


def stands_in(worked: str, failed: str, error: str, *, after_a_change: bool = False) -> bool:
    """Whether `worked` is another way to do what `failed` was for. There are two such ways:

    - the same command, run differently: `mypy src`, then `uv run mypy src`;
    - another command for the same job: `sed -r`, then `sed -E`; or `pytest`, then `make test`.

    `after_a_change` says that the agent did something else between the two. The same command might
    then pass because of that, so only the second way counts.
    """
    wrong = culprit(failed, error)
    if not _is_surely_at_fault(wrong, failed, error) or _is_a_side_step(worked, failed):
        return False
    tries = [words for words in _commands_in(worked) if not _only_names(words, wrong.words[0])]
    if repeat := next((words for words in tries if _repeats(words, wrong.words)), None):
        return (
            not after_a_change
            and not _does_only_a_part(repeat, wrong.words)
            and _is_run_differently(worked, failed, wrong)
        )
    # If nothing was blamed, any use of the program may still hold the fault. That matters only
    # when something else could have mended it.
    keeps_the_fault = (wrong.blamed or after_a_change) and any(map(wrong.is_still_in, tries))
    return not keeps_the_fault and _does_the_same_job(tries, wrong)


def is_formatter(line: str) -> bool:
    """Whether the line rewrites code to pass a check: `black .` does, and `black --check .` not."""
    return any(
        command.program not in ("git", "gh")
        and not {"--check", "--dry-run"} & set(command.words)
        and not any(word.endswith((":check", "-check")) for word in command.words)
        and (
            command.program in _FORMATTERS
            or any(_FORMATTING & {word, *_name_parts(word)} for word in command.words[1:])
        )
        for command in commands.work_of(line)
    )


def is_fixing_form(worked: str, failed: str) -> bool:
    """Whether it is the same check, told to mend what it finds: `lint`, then `lint:fix`."""
    extends = set(_tokens(shape(failed).split())) <= set(_tokens(shape(worked).split()))
    return extends and is_formatter(worked) and not is_formatter(failed)


def concerns(line: str, failed: str, error: str) -> bool:
    """Whether `line` was aimed at a failure: it names a part of the command or of the error.

    After "mypy: command not found", `pip install mypy` was, and `git stash` was not.
    """
    arguments = (word for words in _commands_in(line) for word in commands.telling(words[1:]))
    subjects = {*_tokens(culprit(failed, error).words), *_names_in(error)}
    return any(word in subjects for word in _tokens(arguments) if word[:1] not in "-")


def shape(line: str) -> str:
    """The line without its files, which vary by session: "ruff check" for `ruff check a.py`."""
    work = (command.words for command in commands.work_of(line))
    return " ".join(
        word
        for program, *arguments in work
        for word in (program, *filter(_is_plain, commands.telling(arguments)))
    )


def key_of(failed: str, worked: str, error: str) -> str:
    """The program and the option or subcommand that was wrong, such as "sed -r"; or else "".

    Pairs with one key are one workaround, however their errors were worded.
    """
    wrong = culprit(failed, error)
    is_named = wrong.blamed and all(map(_is_plain, wrong.blamed))
    if not is_named or any(map(wrong.is_still_in, _commands_in(worked))):
        return ""
    return " ".join([shell.program_name(wrong.words[0]), *wrong.blamed])


def change(failed: str, worked: str) -> set[str]:
    """The words left out and added, such as {"- -r", "+ -E"}. Empty if only the quoting differs."""
    before, after = (commands.words_of(line) for line in (failed, worked))
    return {f"- {word}" for word in before - after} | {f"+ {word}" for word in after - before}


def guard_for(sightings: Sequence[tuple[str, str, str]]) -> guards.Guard:
    """A guard that fires on all these failed commands and on none that worked, or else {}.

    Each sighting is a command that failed, one that worked, and the error.
    """
    suspects = [_suspects(*sighting) for sighting in sightings]
    words = [word for word in suspects[0] if all(word in other for other in suspects)]
    if not words or words[0] != suspects[0][0]:
        return {}
    plain = {"command": " ".join(words)}
    if not guards.is_one_command(plain["command"]):
        return {}
    # `uv run pytest` runs `pytest` too, so only the place on the line tells the two apart.
    unwrapped = {**plain, "regex": rf"(?:^|[;&|(])\s*{re.escape(words[0])}(?:\s|$)"}
    fires_on, quiet_on, _ = zip(*sightings, strict=True)
    for guard in (plain, unwrapped):
        if not guards.failed_examples({**guard, "fires_on": fires_on, "quiet_on": quiet_on}):
            return {**guard, "action": "warn", "quiet_on": [min(quiet_on, key=len)]}
    return {}


def _is_surely_at_fault(wrong: Culprit, failed: str, error: str) -> bool:
    """False if the line has several commands, and the error points at none of them."""
    is_alone = len(commands.work_of(failed)) == 1
    return bool(wrong.words) and (is_alone or bool(wrong.blamed) or wrong.words[0] in error)


def _repeats(words: Words, earlier: Words) -> bool:
    """Whether a command has the earlier one's program, and each of its words that matters."""
    return words[0] == earlier[0] and set(commands.telling(earlier)) <= set(words)


def _does_only_a_part(repeat: Words, earlier: Words) -> bool:
    """Whether it adds arguments but no option, as `pytest tests/test_cart.py` does to `pytest`."""
    added = [word for word in commands.telling(repeat) if word not in earlier]
    return bool(added) and not any(word.startswith("-") for word in added)


def _is_run_differently(worked: str, failed: str, wrong: Culprit) -> bool:
    """Whether the same work has gained quotes, a wrapper, a variable, an option or a folder."""
    if wrong.blamed and _quote_marks(worked) > _quote_marks(failed):
        return True
    has_more_work = len(commands.work_of(worked)) > len(commands.work_of(failed))
    has_moved = "cd" in commands.programs_of(worked) - commands.programs_of(failed)
    return not has_more_work and (has_moved or commands.adds_to(worked, failed))


def _does_the_same_job(tries: list[Words], wrong: Culprit) -> bool:
    """Whether one of the commands resembles the culprit, leaving aside what was blamed.

    The same program must keep its subcommands: `npm run lint` does not do the job of `npm test`.
    """
    needed = set(_subcommands(wrong.words)) - set(wrong.blamed)
    by_the_same_program = [words for words in tries if words[0] == wrong.words[0]]
    if by_the_same_program and not any(needed <= set(words) for words in by_the_same_program):
        return False
    blameless = [word for word in wrong.words if word not in wrong.blamed]
    return any(_are_alike(blameless, words) for words in tries)


def _suspects(failed: str, worked: str, error: str) -> list[str]:
    """The failed command's program, and the words that may be why: ["git", "push", "--all"].

    Those are the words that the error blames, or else those that the line that worked left out.
    """
    wrong = culprit(failed, error)
    words, blamed = wrong.words, wrong.blamed
    dropped = set(words) - commands.words_of(worked)
    # A blamed option belongs to the subcommands before it.
    subcommands = takewhile(_subcommands(words).__contains__, words[1:])
    suspected = {*blamed, *subcommands} if blamed else {*dropped, *_subcommands(words)}
    if suspected & dropped and not blamed:  # the tool that a launcher was to run belongs to it
        suspected |= {other[0] for other in _commands_in(worked)}
    # A guard would read these as globs, or as several words.
    usable = (word for word in words[1:] if not re.search(r"[^\w@%+=:,./-]", word))
    return [*words[:1], *(word for word in usable if word in suspected)]


def _names_in(error: str) -> set[str]:
    """The words that stand out from an error's prose: quoted, last on a line, or not a word."""
    names = set()
    for line in error.replace(" -- ", " -").splitlines():
        words = line.split()
        for word in words:
            name = word.strip(_QUOTES + ":,;()").removesuffix(".").strip(_QUOTES)
            if word[0] in _QUOTES or word is words[-1] or not name.isalpha():
                names |= {name, word}
    return names


def _commands_in(line: str) -> list[Words]:
    """Each command but `cd`, without its wrappers: [["make"]] for `cd app && sudo make`."""
    inner = (shell.layers(command)[-1] for command in shell.split(line))
    return [command.words for command in inner if command.words and command.program != "cd"]


def _is_a_side_step(worked: str, failed: str) -> bool:
    """Whether `worked` looks around, installs, formats or skips a check, and so is no new try."""
    added = commands.words_of(worked) - commands.words_of(failed)
    return (
        bool(added & _NOT_ANOTHER_TRY)
        or (commands.only_reads(worked) and not commands.only_reads(failed))
        or (is_formatter(worked) and not is_formatter(failed))
        or commands.overrides(worked, failed)
    )


def _only_names(words: Words, program: str) -> bool:
    """Whether a command installs or looks up a program, as `uv add pytest` does, and runs none."""
    if words[0] == program or program not in words:
        return False
    subcommands = {word for word in words[1 : words.index(program)] if word[:1] != "-"}
    return not subcommands & _RUNNING if subcommands else commands.only_reads(words[0])


def _quote_marks(line: str) -> int:
    return sum(map(line.count, "'\"\\"))


def _subcommands(words: Words) -> list[str]:
    """The plain words that follow the program: `run` and `build` in `npm run build -- --watch`."""
    return [word for word in words[1:3] if word[:1].isalpha() and _is_plain(word)]


def _are_alike(words: Words, other: Words) -> bool:
    """Whether two commands name one tool, or have at least half the words of one in common.

    The program alone is not enough: `git push` is not like `git status`.
    """
    ours, theirs = set(_tokens(words)), set(_tokens(other))
    if words[0] != other[0] and any(_is_part(words[0], token) for token in theirs):
        return True  # the same tool by another way in: `pytest`, then `make test`
    shared = len(ours & theirs)
    if ours & theirs == {shell.program_name(words[0])}:
        return False
    return 2 * shared >= len(ours) or (shared > 1 and 2 * shared > len(theirs))


def _is_part(one: str, other: str) -> bool:
    """Whether one name is the other, or starts or ends it, as `test` ends `pytest`."""
    short, long = sorted((one, other), key=len)
    is_end = long.startswith(short) or long.endswith(short)
    return one == other or (len(short) >= _SHORTEST_STEM and is_end)


def _tokens(words: Iterable[str]) -> list[str]:
    """The words split at `=` and `:`, and each path cut to its last name, since all start alike."""
    parts = (part for word in words for part in word.replace("=", " ").replace(":", " ").split())
    return [part.rstrip("/").rpartition("/")[2] for part in parts]


def _name_parts(word: str) -> list[str]:
    """The parts of a script's name, such as "lint" and "fix" in `lint:fix`."""
    return word.replace(":", "-").split("-") if _is_plain(word) and word[:1] != "-" else []


def _is_plain(word: str) -> bool:
    """Whether the word is no path, glob or phrase."""
    return not any(mark in word for mark in "/. \n*")
