"""Pure rules about one tool call: what its command line is for, and what the call changed.

In `cd app && pytest -q | tail`, the work is `pytest`, and the pipe may hide its failure. A call
that changes something is described as a `FixStep`, which is short and holds no secrets.
"""

from __future__ import annotations

import os
import re
from collections import namedtuple
from collections.abc import Iterable, Sequence

from kb.clients.messages import Step
from kb.core import shell
from kb.core.project import repository_root
from kb.core.text import one_line, printable
from kb.redact import redact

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

# The kinds of a FixStep.
RAN, RAN_INSTEAD, WROTE, EDITED = "ran", "ran instead", "wrote", "edited"
CHANGED = "changed argument"  # of an MCP call; the step's `file` is the argument's name
_SNIPPET = 100  # characters of an edit that a step quotes
_MAX_REDACTED = 50_000


# Not typing.NamedTuple: a hook loads this module after every call, and `typing` is slow to load.
class FixStep(
    namedtuple(
        "FixStep", "kind command file removed added silences", defaults=("", "", "", "", False)
    )
):
    """One thing that an agent did while a failure was open. It prints as "Ran `make db`".

    A step has a `command`, or else a `file`, with the text `removed` and `added` where that is
    known. RAN_INSTEAD marks a workaround. `silences` says that it only turned a check off.
    """

    __slots__ = ()

    def __str__(self) -> str:
        if self.command:
            text = f"Ran `{self.command}`" + (" instead" if self.kind == RAN_INSTEAD else "")
        else:
            text = f"{self.kind.capitalize()} {self.file}{self._change_in_words()}"
        return text + " (this only silences a check)" * bool(self.silences)

    def _change_in_words(self) -> str:
        if self.removed and self.added:
            return f": `{self.removed}` became `{self.added}`"
        if self.added:
            return f": added `{self.added}`"
        return f": removed `{self.removed}`" if self.removed else ""


def work_of(line: str) -> list[shell.Command]:
    """The commands that the line is run for, without wrappers, preparation or output filters.

    For `cd app && uv run pytest | tail`, that is `pytest`.
    """
    heads = [command for command in _pipeline_heads(line) if command.words]
    work = [command for command in heads if command.program not in _PREPARATION]
    return [command for command in work if not _is_aside(command)] or work or heads


def goal_of(line: str, cwd: str) -> list[str]:
    """What must pass for a failure of this line to count as fixed: a text for each command.

    Each text has the command's folder and words, and so stays the same however the command is
    wrapped next time.
    """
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
    """The names of all the programs that the line runs."""
    return {command.program for command in shell.commands_run_by(line)}


def only_reads(line: str) -> bool:
    """Whether the line only looks at things, as `git log | head` does, and changes nothing."""
    if _changes_files(line):
        return False
    harmless = _READERS | {"cd", "echo", "printf", "sleep", "true"}
    return all(_is_one_of(command, harmless) for command in _pipeline_heads(line))


def only_asks(line: str) -> bool:
    """Whether exit code 1 is this line's way to answer "no", as it is for `grep`."""
    return all(_is_one_of(command, _QUESTIONS) for command in work_of(line))


def adds_to(line: str, earlier: str) -> bool:
    """Whether the line does more than the earlier one, as `pip install x && pytest` does."""
    return not _words_before_pipes(line) <= _words_before_pipes(earlier)


def words_of(line: str) -> set[str]:
    """Every word of every command in the line, without quotes."""
    return {word for command in shell.split(line) for word in command.words}


def telling(words: list[str]) -> list[str]:
    """A command's words without options such as `-q`, which only change how much is printed."""
    return [word for word in words if word.partition("=")[0] not in _VERBOSITY]


def portable(line: str, cwd: str) -> str:
    """The line as any clone could run it: without this checkout's path or a final `| tail`."""
    line = re.sub(_FILTERS, "", line.strip()[:MAX_LINE], count=1)
    if cwd and (root := repository_root(cwd)) and root in line:
        line = line.replace(f"{root}/", "")
        line = re.sub(rf"(?<= ){re.escape(root)}(?![^\s;])", lambda _: _ROOT, line)
    return line


def silences(line: str, earlier: str) -> bool:
    """Whether the line, unlike the earlier one, gets past a check by turning it off."""
    return _gains(_SILENCING_COMMAND, line, earlier)


def is_silencing_edit(written: str, replaced: str) -> bool:
    """Whether an edit adds a mark that turns a check off, such as a skip on a test."""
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


def describe(step: Step, earlier: str = "") -> list[FixStep]:
    """A tool call as steps of a fix: one for a command, or one for each file that it changed.

    A command that only reads gives none. `earlier` is the command that had failed, against which a
    new `--no-verify` or the like is noticed.
    """
    call = step.call
    if call.command:
        if only_reads(call.command):
            return []
        return [ran(call.command)._replace(silences=silences(call.command, earlier))]
    names = [_short(relative(path, step.cwd), 200) for path in call.paths]
    if call.tool == "Write":  # what the file held before is not known
        return [FixStep(WROTE, file=name) for name in names]
    removed, added = _change(step) if len(names) == 1 and ".env" not in names[0] else ("", "")
    is_silencing = is_silencing_edit(call.text, step.replaced)
    return [FixStep(EDITED, "", name, removed, added, is_silencing) for name in names]


def ran(line: str, kind: str = RAN) -> FixStep:
    """The step for running a command line, shortened and without secrets."""
    return FixStep(kind, command=_short(line, 200))


def command_line(step: Step) -> str:
    """The call's command as the inbox keeps it: without secrets, and at most MAX_LINE long."""
    return printable(_redacted(step.call.command.strip()))[:MAX_LINE]


def error_text(key_lines: Sequence[str], output: str) -> str:
    """An error in a few lines: its key lines, or else the last line of the output."""
    return "\n".join(key_lines or output.strip().splitlines()[-1:])[:600]


def still_in_effect(tried: Sequence[FixStep], fix: Sequence[FixStep], failed: str) -> list[FixStep]:
    """The steps after which the error came back, but whose effect stood when it was fixed.

    Any of them may be a part of the fix: a schema is edited, the error returns, a migration is run.
    The others are true dead ends. They were another try of the `failed` command, or a later step
    undid them.
    """
    steps = [*tried, *fix]
    return [
        step
        for at, step in enumerate(tried if fix else ())
        if step in fix
        or not (
            step.silences
            or _is_another_try(step.command, failed)
            or any(_undoes(later, step) for later in steps[at + 1 :])
        )
    ]


def is_built_on(step: FixStep, fix: Sequence[FixStep]) -> bool:
    """Whether a step that was still in effect is likely to have been needed by the fix.

    An edit is. So is a command that the fix repeats, or that installs what the fix runs, as
    `python -m mypy` does after `pip install mypy`.
    """
    run = {work.program for each in fix for work in work_of(each.command)}
    is_installed = {"install", "add"} & words_of(step.command) and step.command.split()[-1] in run
    return not step.command or step in fix or bool(is_installed)


def follow(taken: Iterable[FixStep], fix: str, *, share: float) -> bool:
    """Whether any of the steps that were taken does what a stored fix says.

    A step does if the text of the fix holds at least this `share` of the step's words.
    """
    advised = _words(fix)
    for step in taken:
        if step.command:
            parts = [_words(" ".join(work.words)) for work in work_of(step.command)]
        else:  # the fix names the file, or what was written
            parts = [_words(step.file.rpartition("/")[2]), _words(step.added or step.removed)]
        if any(part and len(part & advised) >= share * len(part) for part in parts):
            return True
    return False


def _is_another_try(line: str, failed: str) -> bool:
    """Whether the line does the work of the one that failed, with something added."""
    ours, theirs = ({w for c in work_of(each) for w in telling(c.words)} for each in (line, failed))
    return bool(theirs) and theirs <= ours


def _undoes(later: FixStep, step: FixStep) -> bool:
    """Whether a later step takes an edit back. What a command did is taken to last."""
    if step.command:
        return False
    is_rewritten = later.kind == WROTE or bool(step.added and step.added in later.removed)
    is_put_back = bool(step.removed and step.removed == later.added)
    return later.file == step.file and (is_rewritten or is_put_back)


def _changes_files(line: str) -> bool:
    changed = (path for command in shell.split(line) for path in shell.files_changed_by(command))
    return any(not path.startswith("/dev/") for path in changed)


def _gains(pattern: str, text: str, earlier: str) -> bool:
    """Whether the pattern matches more often in the text than in the earlier one."""
    return len(re.findall(pattern, text)) > len(re.findall(pattern, earlier))


def _pipeline_heads(line: str, depth: int = 0) -> list[shell.Command]:
    """The line's commands without their wrappers, and without filters such as `| tail`."""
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
    """Whether a command only looks at a file or changes one, as in `sed -i ... && pytest`."""
    without_redirection = shell.Command(command.words, [])
    return _is_one_of(command, _READERS) or bool(shell.files_changed_by(without_redirection))


def _is_one_of(command: shell.Command, names: frozenset[str]) -> bool:
    return command.program in names or " ".join([command.program, *command.words[1:2]]) in names


def _words(text: str) -> set[str]:
    return {word.rstrip(".") for word in re.findall(r"\w[\w.]+", text.lower())}


def _change(step: Step) -> tuple[str, str]:
    """The lines that an edit removed, and those that it added."""
    old, new = (_redacted(text).splitlines() for text in (step.replaced, step.call.text))
    kept = set(old) & set(new)
    removed, added = (
        _short(" ".join(line for line in lines if line not in kept), _SNIPPET)
        for lines in (old, new)
    )
    return removed, added


def _redacted(text: str) -> str:
    if len(text) > _MAX_REDACTED:  # a line that is cut short may end in a part of a secret
        start = text[:_MAX_REDACTED]
        text = start.rpartition("\n")[0] or start
    return redact(text)


def _short(text: str, limit: int) -> str:
    return one_line(_redacted(text), limit)
