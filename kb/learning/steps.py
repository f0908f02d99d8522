"""The steps of a fix: what a tool call changed, kept short and without secrets."""

from __future__ import annotations

import re
from collections import namedtuple

from kb.clients.messages import Step
from kb.core.text import one_line, printable
from kb.learning import commands

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

RAN, RAN_INSTEAD, WROTE, EDITED = "ran", "ran instead", "wrote", "edited"
_SNIPPET = 100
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


def describe(step: Step, earlier: str = "") -> list[FixStep]:
    """The call as steps of a fix; none if it changed nothing. `earlier` is what had failed."""
    call = step.call
    if call.command:
        if commands.only_reads(call.command):
            return []
        return [ran(call.command)._replace(silences=commands.silences(call.command, earlier))]
    names = [_short(commands.relative(path, step.cwd), 200) for path in call.paths]
    if call.tool == "Write":  # what the file held before is not known
        return [FixStep(WROTE, file=name) for name in names]
    removed, added = _change(step) if len(names) == 1 and ".env" not in names[0] else ("", "")
    silences = commands.is_silencing_edit(call.text, step.replaced)
    return [FixStep(EDITED, "", name, removed, added, silences) for name in names]


def ran(line: str, kind: str = RAN) -> FixStep:
    return FixStep(kind, command=_short(line, 200))


def command_line(step: Step) -> str:
    """The call's command as the inbox keeps it."""
    return printable(_redacted(step.call.command.strip()))[: commands.MAX_LINE]


def error_text(key_lines: Sequence[str], output: str) -> str:
    return "\n".join(key_lines or output.strip().splitlines()[-1:])[:600]


def follow(taken: Iterable[FixStep], fix: str, *, share: float) -> bool:
    """Whether a step does what a stored fix says: the fix has this share of the step's words."""
    advised = _words(fix)
    for step in taken:
        if step.command:
            parts = [_words(" ".join(work.words)) for work in commands.work_of(step.command)]
        else:  # the fix names the file, or what was written
            parts = [_words(step.file.rpartition("/")[2]), _words(step.added or step.removed)]
        if any(part and len(part & advised) >= share * len(part) for part in parts):
            return True
    return False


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
    from kb.redact import redact  # only while a failure is open

    if len(text) > _MAX_REDACTED:  # a line that is cut short may end in a part of a secret
        start = text[:_MAX_REDACTED]
        text = start.rpartition("\n")[0] or start
    return redact(text)


def _short(text: str, limit: int) -> str:
    return one_line(_redacted(text), limit)
