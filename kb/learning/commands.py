"""What a command line is for: which parts do the work, and whether its exit code can be trusted."""

from __future__ import annotations

import os
import re

from kb.core import shell
from kb.core.project import repository_root

MAX_LINE = 2000  # characters of a command that are kept
_MAX_PATH = 1000
_PIPES = ("|", "|&")
_VERBOSITY = ("-q", "-v", "-vv", "--quiet", "--verbose", "--tb", "--color", "--no-color")
_PREPARATION = frozenset(
    {"cd", "pushd", "popd", "export", "unset", "set", "source", ".", "echo", "printf", "true", ":"}
    | {"sleep", "mkdir", "chmod", "for", "exit"}
)
# These exit 1 to answer "no".
_QUESTIONS = frozenset(
    {"grep", "egrep", "rg", "diff", "cmp", "test", "[", "[[", "which", "command", "type", "pgrep"}
    | {"git diff", "git grep"}
)
# These change nothing, and may print an old error without having failed.
_READERS = _QUESTIONS | frozenset(
    {"cat", "head", "tail", "less", "sed", "awk", "jq", "ls", "find", "tree", "wc", "nl", "sort"}
    | {"pwd", "ps", "stat", "kb", "journalctl", "dmesg", "zcat", "man", "whereis"}
    | {"gh run", "gh issue", "gh api"}
    | {"git log", "git show", "git status", "git blame", "docker logs", "kubectl logs", "fly logs"}
)
_ROOT = '"$(git rev-parse --show-toplevel)"'
_FILTERS = r"(?: +2>&1)?(?: *\| *(?:head|tail)\b[^|;&]*)*\s*$"
# Ways to make a check pass without mending what it found.
_SILENCING_COMMAND = (
    r"--(?:no-verify|no-gpg-sign|deselect|ignore|skip|exit-zero|insecure|no-check-certificate)"
    r"|--passWithNoTests|--testPathIgnore|-DskipTests|\b(?:SKIP\w*=|HUSKY=0)|-k\W+not\b"
    r"|\|\| *(?:true|:|exit 0)(?!\S)|(?i:ssl_?(?:no_)?verify|reject_unauthorized)"
    r"|\b(?:rm|mv) [^;&|]*(?:\btest_|[._](?:test|spec)\.)"
)
_SILENCING_CODE = (
    r"\b(?:mark|unittest|pytest|it|test|describe)\.(?:skip|xfail|fixme)|\bx(?:it|describe|test)\("
    r"|\bt\.Skip|#\[(?:ignore|allow\()|@(?:Disabled|Ignore|SuppressWarnings)|\bno(?:qa|lint|sec)\b"
    r"|type: ignore|@ts-(?:ignore|nocheck|expect-error)|(?:eslint-|pylint: |rubocop:)disable"
    r"|biome-ignore|continue-on-error: true"
)
# Fair once, perhaps, but not to be passed on to every agent that meets a refusal.
_FORCING = (
    r"\b(?:sudo|doas)\b|--(?:force|hard|admin|break-system-packages)|\bgit [^;&|]* -[fD]\b"
    r"|\| *(?:ba|z)?sh\b|\bchmod [^;&|]*777|\b(?:curl|wget)\b"
)


def work_of(line: str) -> list[shell.Command]:
    """The commands that the line is run for, without wrappers, preparation or output filters."""
    heads = [command for command in _pipeline_heads(line) if command.words]
    work = [command for command in heads if command.program not in _PREPARATION]
    return [command for command in work if not _is_aside(command)] or work or heads


def goal_of(line: str, cwd: str) -> list[str]:
    """What must pass for a failure of this line to be fixed, however it is wrapped next time."""
    for command in shell.split(line):
        if command.program == "cd" and len(command.words) == 2 and len(cwd) < _MAX_PATH:
            folder = os.path.normpath(command.words[1])
            if not cwd.endswith(os.sep + folder):  # some clients report the folder after the `cd`
                cwd = os.path.normpath(os.path.join(cwd, folder))
    return [
        " ".join([cwd[:_MAX_PATH], *telling(command.words), command.document])
        for command in work_of(line)
    ]


def may_hide_failure(line: str) -> bool:
    """Whether a command could fail and the line still exit 0, as in `pytest | tail`."""
    commands = shell.commands_run_by(line)
    return any(command.then in (*_PIPES, "||", ";", "\n") for command in commands[:-1])


def programs_of(line: str) -> set[str]:
    return {command.program for command in shell.commands_run_by(line)}


def only_reads(line: str) -> bool:
    if _changes_files(line):
        return False
    harmless = _READERS | {"cd", "echo", "printf", "sleep", "true"}
    return all(_is_one_of(command, harmless) for command in _pipeline_heads(line))


def only_asks(line: str) -> bool:
    """Whether exit code 1 is this line's answer, rather than a failure."""
    return all(_is_one_of(command, _QUESTIONS) for command in work_of(line))


def adds_to(line: str, earlier: str) -> bool:
    """Whether the line does more than the earlier one, as `pip install x && pytest` does."""
    return not _words_before_pipes(line) <= _words_before_pipes(earlier)


def words_of(line: str) -> set[str]:
    return {word for command in shell.split(line) for word in command.words}


def telling(words: list[str]) -> list[str]:
    """Without the options that only change how much is printed."""
    return [word for word in words if word.partition("=")[0] not in _VERBOSITY]


def portable(line: str, cwd: str) -> str:
    """The line as any clone could run it, and without a final `2>&1 | tail`."""
    line = re.sub(_FILTERS, "", line.strip()[:MAX_LINE], count=1)
    if cwd and (root := repository_root(cwd)) and root in line:
        line = line.replace(f"{root}/", "")
        line = re.sub(rf"(?<= ){re.escape(root)}(?![^\s;])", lambda _: _ROOT, line)
    return line


def _changes_files(line: str) -> bool:
    changed = (path for command in shell.split(line) for path in shell.files_changed_by(command))
    return any(not path.startswith("/dev/") for path in changed)


def silences(line: str, earlier: str = "") -> bool:
    """Whether the line, unlike the earlier one, gets past a check by turning it off."""
    return _gains(_SILENCING_COMMAND, line, earlier)


def is_silencing_edit(written: str, replaced: str) -> bool:
    return _gains(_SILENCING_CODE, written, replaced)


def overrides(line: str, earlier: str) -> bool:
    """Whether the line, unlike the earlier one, silences a check or forces its way."""
    return silences(line, earlier) or _gains(_FORCING, line, earlier)


def proves_a_pass(line: str) -> bool:
    """Whether the line's success shows that its commands can do their work."""
    only_asks_about = bool({"--help", "--version"} & words_of(line))
    return not (only_asks_about or "||" in line or "2>/dev/null" in line)


def relative(path: str, folder: str) -> str:
    """The path as seen from the folder, if it lies inside."""
    return path.removeprefix(folder.rstrip(os.sep) + os.sep) if folder else path


def kb_commands(line: str) -> list[str]:
    """The kb commands in the line: `capture` for `kb capture ...`."""
    return [c.words[1] for c in shell.commands_run_by(line) if c.program == "kb" and c.words[1:]]


def _gains(pattern: str, text: str, earlier: str) -> bool:
    return len(re.findall(pattern, text)) > len(re.findall(pattern, earlier))


def _pipeline_heads(line: str, depth: int = 0) -> list[shell.Command]:
    heads = []
    is_filter = False
    for command in shell.split(line):
        inner = shell.layers(command, shell.MAX_DEPTH)[-1]
        script = shell.script_of(inner) if depth < 2 else ""
        if script:
            heads += _pipeline_heads(script, depth + 1)
        elif not (is_filter and _is_one_of(inner, _READERS | {"tee", "cut", "uniq", "tr"})):
            command.words = inner.words
            heads.append(command)
        is_filter = command.then in _PIPES
    return heads


def _words_before_pipes(line: str) -> set[str]:
    commands = shell.commands_run_by(line)
    before = ["", *(command.then for command in commands)]
    return {
        word
        for operator, command in zip(before, commands, strict=False)
        if operator not in _PIPES and command.program != "cd"
        for word in telling(command.words)
    }


def _is_aside(command: shell.Command) -> bool:
    """A look at a file, or a change to one, beside the real work: `sed -i ... && pytest`."""
    without_redirection = shell.Command(command.words, [])
    return _is_one_of(command, _READERS) or bool(shell.files_changed_by(without_redirection))


def _is_one_of(command: shell.Command, names: frozenset[str]) -> bool:
    return command.program in names or " ".join([command.program, *command.words[1:2]]) in names
