"""Tell two programs' errors apart by their commands, where the message does not.

`error: unknown option '--watch'` is the same text from every program, with another fix for each.
"""

from __future__ import annotations

from collections.abc import Sequence

from kb.core import shell
from kb.core.launchers import launched_by
from kb.diagnose.result import Diagnosis
from kb.diagnose.statement import any_program_may_say

_PREPARING = ("cd", "echo", "export", "set", "source", ".")
# These run programs that the command line does not name.
_RUNNERS = ("npm", "pnpm", "yarn", "bun", "make", "just", "task", "tox", "nox", "docker")


def is_from_another_program(diagnosis: Diagnosis, command: str, stored: Sequence[str]) -> bool:
    """Whether the message is any program's, and no stored command runs this command's program."""
    if not (command and stored and diagnosis.statements):
        return False
    error = diagnosis.statements[0]
    if error.speaker or not any_program_may_say(error):
        return False
    ours, *theirs = map(_programs, (command, *stored))
    return bool(ours) and all(programs and programs.isdisjoint(ours) for programs in theirs)


def _programs(line: str) -> set[str]:
    """The programs that a line runs, such as `vite` for `npx vite | tail`; none if it hides any."""
    commands = shell.split(line)
    programs = set()
    for before, command in zip([None, *commands], commands, strict=False):
        if command.program in ("", *_PREPARING) or (before and before.then.startswith("|")):
            continue
        inner = shell.layers(command)[-1]
        last = (launched_by([inner]) or [inner])[-1]
        is_script = inner.program in _RUNNERS and len(last.words) < 2  # as in `pnpm build`
        if is_script or last.program in _RUNNERS or last.program.endswith(".sh"):
            return set()
        programs.add(last.program)
    return programs
