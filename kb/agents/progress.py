"""Fix detection: what an agent does between a failure and the same command passing.

It runs after every successful tool call, so with no failure open it is a single query. Every
comparison is by time, which makes replaying a transcript over what live hooks saw harmless.
"""

from __future__ import annotations

import json
import os

from kb.agents import commands
from kb.agents.messages import FAILED, PASSED, UNKNOWN, Step
from kb.agents.state import State, digest, storable

MAX_STEPS = 12
_SNIPPET = 100
_MAX_REDACTED = 50_000


def outcome_of(step: Step) -> str:
    """How the call really ended, which the exit code does not always say."""
    line = step.call.command
    if not line:
        return step.outcome
    if "kb" in line and "run" in commands.kb_commands(line):
        return UNKNOWN  # `kb run` keeps its own record
    if step.exit_code == 1 and commands.only_asks(line):
        return UNKNOWN
    if step.outcome == PASSED and step.output and commands.may_hide_failure(line):
        from kb.diagnose.failure import states_failure

        return FAILED if states_failure(step.output) else PASSED
    return step.outcome


def goal_of(step: Step) -> set[str]:
    """A failure is fixed by a later call whose goal includes all of its own."""
    call = step.call
    if call.command:
        return set(map(digest, commands.goal_of(call.command, step.cwd)))
    return {digest(os.path.join(step.cwd, name)) for name in call.paths or [call.tool]}


def note_pass(state: State, step: Step) -> list[str]:
    """Take in a successful call. Returns the ids of the inbox records that it fixes."""
    session = storable(step.session)
    waiting = state.db.execute(
        "SELECT id, session, goal, last_time FROM records WHERE status = 'open' AND time <= ?",
        (step.time,),
    ).fetchall()
    if not waiting:
        return []
    reached = goal_of(step)
    fixed = [
        record_id
        for record_id, _, goals, last_time in waiting
        if last_time <= step.time and any(goal <= reached for goal in _split(goals))
    ]
    for record_id in fixed:
        _mark_fixed(state, record_id, step)
    if any(owner == session and record_id not in fixed for record_id, owner, *_ in waiting):
        note_step(state, step)
    return fixed


def note_step(state: State, step: Step) -> None:
    """Keep a call that may turn out to be part of a fix."""
    rows = [(storable(step.session), step.time, text) for text in _describe(step)]
    with state.db:
        state.db.executemany("INSERT INTO steps VALUES (?, ?, ?)", rows)


def oldest_open_failure(state: State, session: str) -> float | None:
    query = "SELECT min(time) FROM records WHERE status = 'open' AND session = ?"
    oldest: float | None = state.db.execute(query, (storable(session),)).fetchone()[0]
    return oldest


def _mark_fixed(state: State, record_id: str, step: Step) -> None:
    session, since, command, goals = state.db.execute(
        "SELECT session, time, command, goal FROM records WHERE id = ?", (record_id,)
    ).fetchone()
    texts = []
    # What fixed another session's failure was not seen, and a retried edit teaches nothing.
    if command and session == storable(step.session):
        between = "SELECT text FROM steps WHERE session = ? AND time BETWEEN ? AND ? ORDER BY time"
        texts = [text for (text,) in state.db.execute(between, (session, since, step.time))]
        is_other_command = goal_of(step) in _split(goals)[1:]  # only the first one's text is kept
        if not is_other_command and commands.adds_to(_redacted(step.call.command), command):
            texts += _describe(step)
    steps = list(dict.fromkeys(texts))[-MAX_STEPS:]
    with state.db:
        state.db.execute(
            "UPDATE records SET status = 'fixed', fixed_time = ?, steps = ? WHERE id = ?",
            (step.time, json.dumps(steps), record_id),
        )


def _split(goals: str) -> list[set[str]]:
    return [set(goal.split()) for goal in goals.split(",")]


def _describe(step: Step) -> list[str]:
    """The call as lines of a fix; none if it changed nothing."""
    call = step.call
    if call.command:
        return [] if commands.only_reads(call.command) else [f"Ran `{_short(call.command, 200)}`"]
    names = [_short(commands.relative(path, step.cwd), 200) for path in call.paths]
    if call.tool == "Write":
        return [f"Wrote {name}" for name in names]
    shows_change = len(names) == 1 and ".env" not in names[0]
    return [f"Edited {name}{_change(step) if shows_change else ''}" for name in names]


def _change(step: Step) -> str:
    old, new = (_redacted(text).splitlines() for text in (step.replaced, step.call.text))
    kept = set(old) & set(new)
    removed, added = (
        _short(" ".join(line for line in lines if line not in kept), _SNIPPET)
        for lines in (old, new)
    )
    if removed and added:
        return f": `{removed}` became `{added}`"
    return f": added `{added}`" if added else f": removed `{removed}`" if removed else ""


def _redacted(text: str) -> str:
    from kb.model.redact import redact

    if len(text) > _MAX_REDACTED:  # a line that is cut short may end in a part of a secret
        start = text[:_MAX_REDACTED]
        text = start.rpartition("\n")[0] or start
    return redact(text)


def _short(text: str, limit: int) -> str:
    from kb.model.text import one_line

    return one_line(_redacted(text), limit)
