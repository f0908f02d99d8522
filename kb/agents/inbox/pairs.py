"""Whether a command that passed does what one that failed was meant to do, and how they differ.

These are rules about command lines alone. A hook loads them for a few calls after a failure.
"""

from __future__ import annotations

import re
from itertools import takewhile

from kb.agents.inbox import commands
from kb.errors import InvalidData
from kb.model import guards, shell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from kb.model.guards import Guard

_QUOTES = "'\"`‘’“”"
_SHORTEST_STEM = 4  # `test` is a part of `pytest`, but `go` is none of `cargo`
_RUNNING = frozenset(("run", "exec", "x"))
_FORMATTING = frozenset(("fix", "fmt", "format", "--fix", "--write", "--autocorrect"))
_FORMATTERS = frozenset(("black", "isort", "gofmt", "goimports", "rustfmt", "clang-format"))


def culprit(line: str, error: str) -> tuple[list[str], list[str]]:
    """The words of the command that an error is about, and those of them that it singles out."""
    named, spoken = _names_in(error), error.replace(":", " ").split()
    found = [
        (words, [word for word in words[1:] if named & {word, word.partition("=")[0]}])
        for words in (*(command.words for command in commands.work_of(line)), *_commands_in(line))
    ]
    return max(found, key=lambda one: (bool(one[1]), one[0][0] in spoken), default=([], []))


def stands_in(worked: str, failed: str, error: str, *, after_a_change: bool = False) -> bool:
    """Whether `worked` is another way to do what `failed` was for.

    After some other change, a command may pass for that reason, so it must lack what was blamed.
    """
    words, blamed = culprit(failed, error)
    is_singled_out = (
        bool(blamed) or len(commands.work_of(failed)) == 1 or "".join(words[:1]) in error
    )
    if not words or not is_singled_out or _is_a_side_step(worked, failed):
        return False
    others = [other for other in _commands_in(worked) if not _only_names(other, words[0])]
    namesakes = [other for other in others if other[0] == words[0]]
    if same := [other for other in namesakes if set(commands.telling(words)) <= set(other)]:
        added = [word for word in commands.telling(same[0]) if word not in words]
        if added and not any(word.startswith("-") for word in added):
            return False  # it only does a part of the work, such as one test file
        is_quoted = bool(blamed) and _quoting(worked) > _quoting(failed)
        return not after_a_change and (is_quoted or _is_set_up_otherwise(worked, failed))
    if any(set(blamed) <= set(other) for other in namesakes) and (blamed or after_a_change):
        return False
    if namesakes and not any(set(_purpose(words)) - set(blamed) <= set(o) for o in namesakes):
        return False
    kept = [word for word in words if word not in blamed]
    return any(_are_alike(kept, other) for other in others)


def is_formatter(line: str) -> bool:
    """Whether the line rewrites code so that it passes a check."""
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
    """Whether a command was aimed at a failure: it names a part of the command or the error."""
    arguments = (word for words in _commands_in(line) for word in commands.telling(words[1:]))
    subjects = {*_tokens(culprit(failed, error)[0]), *_names_in(error)}
    return any(word in subjects for word in _tokens(arguments) if word[:1] not in "-")


def shape(line: str) -> str:
    """The line's work without its files, which differ from one session to the next."""
    work = (command.words for command in commands.work_of(line))
    return " ".join(
        word
        for program, *arguments in work
        for word in (program, *filter(_is_plain, commands.telling(arguments)))
    )


def key_of(failed: str, worked: str, error: str) -> str:
    """The mistake, if it is one option or subcommand: then the error's wording does not matter."""
    words, blamed = culprit(failed, error)
    keeps_it = any(o[0] == words[0] and set(blamed) <= set(o) for o in _commands_in(worked))
    is_named = blamed and all(map(_is_plain, blamed)) and not keeps_it
    return " ".join([shell.program_name(words[0]), *blamed]) if is_named else ""


def change(failed: str, worked: str) -> set[str]:
    """What was left out, and what was added. Nothing, if only the quoting differs."""
    before, after = (commands.words_of(line) for line in (failed, worked))
    return {f"- {word}" for word in before - after} | {f"+ {word}" for word in after - before}


def guard_for(sightings: Sequence[tuple[str, str, str]]) -> Guard:
    """A guard for all these failed commands and none that worked; empty if there can be none.

    Each sighting is a command that failed, one that worked, and the error.
    """
    suspects = [_suspects(*sighting) for sighting in sightings]
    words = [word for word in suspects[0] if all(word in other for other in suspects)]
    if not words or words[0] != suspects[0][0]:
        return {}
    plain = {"command": " ".join(words)}
    # `uv run pytest` runs `pytest` too, so only the place on the line tells the two apart.
    unwrapped = {**plain, "regex": rf"(?:^|[;&|(])\s*{re.escape(words[0])}(?:\s|$)"}
    fires_on, quiet_on, _ = zip(*sightings, strict=True)
    for guard in (plain, unwrapped):
        try:
            tried = guards.clean_guard({**guard, "fires_on": fires_on, "quiet_on": quiet_on})
        except InvalidData:
            return {}
        if not guards.failed_examples(tried):
            return {**guard, "action": "warn", "quiet_on": [min(quiet_on, key=len)]}
    return {}


def _suspects(failed: str, worked: str, error: str) -> list[str]:
    """The failed command's program, and the words that may be why it failed."""
    words, blamed = culprit(failed, error)
    dropped = set(words) - commands.words_of(worked)
    subcommands = takewhile(_purpose(words).__contains__, words[1:])  # an option belongs to them
    suspected = {*blamed, *subcommands} if blamed else {*dropped, *_purpose(words)}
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


def _commands_in(line: str) -> list[list[str]]:
    inner = (shell.layers(command)[-1] for command in shell.split(line))
    return [command.words for command in inner if command.words and command.program != "cd"]


def _is_a_side_step(worked: str, failed: str) -> bool:
    """A look around, a repair or a way past a check, rather than another try."""
    added = commands.words_of(worked) - commands.words_of(failed)
    return (
        bool(added & {"--help", "-h", "help", "--version", "install", "which", "for", "sleep"})
        or (commands.only_reads(worked) and not commands.only_reads(failed))
        or (is_formatter(worked) and not is_formatter(failed))
        or commands.overrides(worked, failed)
    )


def _only_names(words: list[str], program: str) -> bool:
    """Whether a command installs or looks up a program, as `uv add pytest` does, and runs none."""
    if words[0] == program or program not in words:
        return False
    subcommands = {word for word in words[1 : words.index(program)] if word[:1] != "-"}
    return not subcommands & _RUNNING if subcommands else commands.only_reads(words[0])


def _is_set_up_otherwise(worked: str, failed: str) -> bool:
    """Whether the same work has gained a wrapper, a variable, an option or a folder."""
    has_more_work = len(commands.work_of(worked)) > len(commands.work_of(failed))
    has_moved = "cd" in commands.programs_of(worked) - commands.programs_of(failed)
    return not has_more_work and (has_moved or commands.adds_to(worked, failed))


def _quoting(line: str) -> int:
    return sum(map(line.count, "'\"\\"))


def _purpose(words: list[str]) -> list[str]:
    """Its subcommands: `run` and `build` in `npm run build -- --watch`."""
    return [word for word in words[1:3] if word[:1].isalpha() and _is_plain(word)]


def _are_alike(words: list[str], other: list[str]) -> bool:
    ours, theirs = set(_tokens(words)), set(_tokens(other))
    if words[0] != other[0] and any(_is_part(words[0], token) for token in theirs):
        return True  # the same tool by another way in: `pytest`, then `make test`
    shared = len(ours & theirs)
    if ours & theirs == {shell.program_name(words[0])}:
        return False
    return 2 * shared >= len(ours) or (shared > 1 and 2 * shared > len(theirs))


def _is_part(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    is_end = long.startswith(short) or long.endswith(short)
    return one == other or (len(short) >= _SHORTEST_STEM and is_end)


def _tokens(words: Iterable[str]) -> list[str]:
    """Of a path only its last name counts, since all of a project's paths start alike."""
    parts = (part for word in words for part in word.replace("=", " ").replace(":", " ").split())
    return [part.rstrip("/").rpartition("/")[2] for part in parts]


def _name_parts(word: str) -> list[str]:
    return word.replace(":", "-").split("-") if _is_plain(word) and word[:1] != "-" else []


def _is_plain(word: str) -> bool:
    return not any(mark in word for mark in "/. \n*")
