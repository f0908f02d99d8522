"""`kb run`: the hooks' loop around one command, for people, CI and agents without hooks."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Callable, Iterator, Sequence

from kb.agents import error_log, process, progress
from kb.agents.after_tool import after_tool
from kb.agents.before_tool import firing
from kb.agents.failure import report_failure
from kb.agents.guard_reply import decide
from kb.agents.messages import FAILED, Step, now
from kb.agents.state import State
from kb.model.guards import Call
from kb.store.clock import today
from kb.store.places import repository_root

HELD_BACK = 1
_MAX_CHANGED_FILES = 10
_GUARD_ADVICE = {
    "pause": "A guard held this command back. If the rule does not apply, run it again.",
    "block": "A guard blocks this command. Follow the rule, or change the guard.",
}


def run(argv: Sequence[str], say: Callable[[str], None], *, pause: bool = True) -> int:
    """Run the command and return its exit code, which is negative if a signal ended it."""
    step = Step(Call(command=shlex.join(argv)))
    step.cwd = os.getcwd()
    step.session = os.environ.get("KB_SESSION") or f"run-{today()}"
    with _never_failing():
        action, rules = decide(firing(step.call, step.cwd), step, may_pause=pause)
        if rules:
            say(rules)
        if action in _GUARD_ADVICE:
            say(_GUARD_ADVICE[action])
            return HELD_BACK
    started = now()
    exit_code, output = process.execute(argv)
    step.time = now()
    step.exited(exit_code, output)
    with _never_failing():
        if not process.was_stopped(exit_code) and (advice := _learn_from(step, started)):
            say(advice)
    return exit_code


def _learn_from(step: Step, started: float) -> str:
    if progress.outcome_of(step) == FAILED:
        return report_failure(step, repeat=True)
    with State.open_or_forget() as state:
        since, root = progress.oldest_open_failure(state, step.session), repository_root(step.cwd)
        # No hook saw the edits, so take them from the files' times.
        for changed, path in _changed_files(root, since, started) if since and root else ():
            edit = Step(Call(paths=[path]))
            edit.session, edit.time = step.session, changed
            progress.note_step(state, edit)
    return after_tool(step)


def _changed_files(root: str, since: float, until: float) -> list[tuple[float, str]]:
    """The files that differ from the last commit and were written in this span, oldest first."""
    from kb.store.git import Git

    found = []
    for path in Git(root).uncommitted():
        with contextlib.suppress(OSError):
            found.append((os.lstat(os.path.join(root, path)).st_mtime, path))
    return sorted(item for item in found if since <= item[0] <= until)[-_MAX_CHANGED_FILES:]


@contextlib.contextmanager
def _never_failing() -> Iterator[None]:
    """A fault in kb must change neither whether the command runs nor its exit code."""
    try:
        yield
    except Exception as error:
        error_log.add("run", error)
