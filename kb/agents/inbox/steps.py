"""A tool call as a line of a fix, such as "Ran `make db`", and what such a line says."""

from __future__ import annotations

import re

from kb.agents.inbox import commands
from kb.agents.messages import Step
from kb.text import one_line, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

_RAN = "Ran `"
_INSTEAD = "` instead"
_SILENCING = " (this only silences a check)"
_SNIPPET = 100
_MAX_REDACTED = 50_000


def describe(step: Step, earlier: str = "") -> list[str]:
    """The call as lines of a fix; none if it changed nothing. `earlier` is what had failed."""
    call = step.call
    if call.command:
        if commands.only_reads(call.command):
            return []
        return [ran(call.command) + _SILENCING * commands.silences(call.command, earlier)]
    names = [_short(commands.relative(path, step.cwd), 200) for path in call.paths]
    if call.tool == "Write":  # what the file held before is not known
        return [f"Wrote {name}" for name in names]
    change = _change(step) if len(names) == 1 and ".env" not in names[0] else ""
    change += _SILENCING * commands.is_silencing_edit(call.text, step.replaced)
    return [f"Edited {name}{change}" for name in names]


def ran(line: str) -> str:
    return f"{_RAN}{_short(line, 200)}`"


def instead(step: Step) -> str:
    return ran(step.call.command).removesuffix("`") + _INSTEAD


def command_of(text: str) -> str:
    """The command in a line of a fix; "" for an edit."""
    return text.removeprefix(_RAN).rpartition("`")[0] if text.startswith(_RAN) else ""


def is_detour(text: str) -> bool:
    """Whether the step is a workaround, which is told for as long as that stands."""
    return text.endswith(_INSTEAD)


def is_silencing(text: str) -> bool:
    return text.endswith(_SILENCING)


def command_line(step: Step) -> str:
    """The call's command as the inbox keeps it."""
    return printable(_redacted(step.call.command.strip()))[: commands.MAX_LINE]


def error_text(key_lines: Sequence[str], output: str) -> str:
    return "\n".join(key_lines or output.strip().splitlines()[-1:])[:600]


def follow(texts: Iterable[str], fix: str, *, share: float) -> bool:
    """Whether a step does what a stored fix says: the fix has this share of the step's words."""
    advised = _words(fix)
    for text in texts:
        line = command_of(text)
        if not line:  # an edit: the file is named, or what was written is
            name, _, change = text.partition(" ")[2].partition(": ")
            parts = [_words(name.rpartition("/")[2]), *map(_words, change.split("`")[1::2][-1:])]
        else:
            parts = [_words(" ".join(work.words)) for work in commands.work_of(line)]
        if any(part and len(part & advised) >= share * len(part) for part in parts):
            return True
    return False


def _words(text: str) -> set[str]:
    return {word.rstrip(".") for word in re.findall(r"\w[\w.]+", text.lower())}


def _change(step: Step) -> str:
    old, new = (_redacted(text).splitlines() for text in (step.replaced, step.call.text))
    kept = set(old) & set(new)
    removed, added = (
        _short(" ".join(line for line in lines if line not in kept), _SNIPPET)
        for lines in (old, new)
    )
    if removed and added:
        return f": `{removed}` became `{added}`"
    if added:
        return f": added `{added}`"
    return f": removed `{removed}`" if removed else ""


def _redacted(text: str) -> str:
    from kb.redact import redact  # only while a failure is open

    if len(text) > _MAX_REDACTED:  # a line that is cut short may end in a part of a secret
        start = text[:_MAX_REDACTED]
        text = start.rpartition("\n")[0] or start
    return redact(text)


def _short(text: str, limit: int) -> str:
    return one_line(_redacted(text), limit)
