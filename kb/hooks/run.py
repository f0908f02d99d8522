"""`kb run`: the hooks' loop around one command, for people, CI and agents without hooks."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence

from kb.clients.messages import FAILED, Step
from kb.core.environment import Environment
from kb.core.guards import Call
from kb.core.project import repository_root
from kb.error_log import swallowing
from kb.hooks import process
from kb.hooks.after_tool import after_tool
from kb.hooks.before_tool import guards_on
from kb.hooks.failure import report_failure
from kb.hooks.guard_reply import decide
from kb.hooks.workaround_reply import before_command
from kb.learning import fixes
from kb.learning.database import Database, Kind, Notes
from kb.model.ids import random_id
from kb.store.config import Stores
from kb.store.git.repository import Git

HELD_BACK = 1
_MAX_CHANGED_FILES = 10
_GUARD_ADVICE = {
    "pause": "A guard held this command back. If the rule does not apply, run it again.",
    "block": "A guard blocks this command. Follow the rule, or change the guard.",
}


def run(
    argv: Sequence[str], env: Environment, say: Callable[[str], None], *, pause: bool = True
) -> int:
    """Run the command and return its exit code, which is negative if a signal ended it."""
    step = Step(Call(command=shlex.join(argv)))
    step.cwd = env.cwd
    step.session = env.get("KB_SESSION") or _todays_session(env)
    # A fault in kb must change neither whether the command runs nor its exit code.
    with swallowing(env, "run", Exception):
        action, rules = decide(guards_on([step], env), step, env, may_pause=pause)
        if rules or (rules := before_command(step, Stores(env))):
            say(rules)
        if action in _GUARD_ADVICE:
            say(_GUARD_ADVICE[action])
            return HELD_BACK
    started = env.seconds()
    exit_code, output = process.execute(argv)
    step.time = env.seconds()
    step.exited(exit_code, output)
    with swallowing(env, "run", Exception):
        if not process.was_stopped(exit_code) and (advice := _learn_from(step, env, started)):
            say(advice)
    return exit_code


def _todays_session(env: Environment) -> str:
    """Not the date alone, or all machines would be one session, and count once between them."""
    with Database.open_or_forget(env) as database:
        notes, day = Notes(database, ""), env.today()
        notes.add(Kind.RUN_SESSION, day, f"-{random_id()}" if database.durable else "")
        return f"run-{day}{notes.get(Kind.RUN_SESSION, day)}"


def _learn_from(step: Step, env: Environment, started: float) -> str:
    if fixes.outcome_of(step) == FAILED:
        return report_failure(step, env, repeat=True)
    with Database.open_or_forget(env) as database:
        since = fixes.oldest_open_failure(database, step.session)
        root = repository_root(step.cwd)
        # No hook saw the edits, so take them from the files' times.
        edits = _changed_files(Git(root, env), since, started) if since and root else []
        for changed, path in edits:
            edit = Step(Call(paths=[path]))
            edit.session, edit.time = step.session, changed
            fixes.note_step(database, edit)
    return after_tool(step, env)


def _changed_files(git: Git, since: float, until: float) -> list[tuple[float, str]]:
    """The files that differ from the last commit and were written in this span, oldest first."""
    found = []
    for path in git.uncommitted():
        with contextlib.suppress(OSError):
            found.append((os.lstat(os.path.join(git.root, path)).st_mtime, path))
    return sorted(item for item in found if since <= item[0] <= until)[-_MAX_CHANGED_FILES:]
