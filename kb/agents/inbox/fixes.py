"""Fix detection: what an agent does between a failure and the same command passing.

It runs after every successful tool call, so with no failure open it is a single query. Every
comparison is by time, which makes replaying a transcript over what live hooks saw harmless.
"""

from __future__ import annotations

import json
import os

from kb.agents.inbox import commands
from kb.agents.inbox.database import Database, checksum
from kb.agents.messages import FAILED, PASSED, UNKNOWN, Step
from kb.text import encodable, one_line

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
        from kb.diagnose.failure import complains, states_failure  # too slow for every call

        if complains(step.output, commands.programs_of(line)):
            return FAILED
        if not commands.only_reads(line) and states_failure(step.output):
            return FAILED
    return step.outcome


def goal_of(step: Step) -> set[str]:
    """A failure is fixed by a later call whose goal includes all of its own."""
    call = step.call
    if call.command:
        return set(map(checksum, commands.goal_of(call.command, step.cwd)))
    return {checksum(os.path.join(step.cwd, name)) for name in call.paths or [call.tool]}


def note_pass(database: Database, step: Step) -> list[str]:
    """Take in a successful call. Returns the ids of the inbox failures that it fixes."""
    session = encodable(step.session)
    waiting = database.connection.execute(
        "SELECT id, session, goal, last_time FROM records WHERE status = 'open' AND time <= ?",
        (step.time,),
    ).fetchall()
    if not waiting:
        return []
    reached = goal_of(step)
    fixed = [
        failure_id
        for failure_id, _, goals, last_time in waiting
        if last_time <= step.time and any(goal <= reached for goal in _split(goals))
    ]
    for failure_id in fixed:
        _mark_fixed(database, failure_id, step)
    if any(owner == session and failure_id not in fixed for failure_id, owner, *_ in waiting):
        note_step(database, step)
    return fixed


def note_step(database: Database, step: Step) -> None:
    """Keep a call that may turn out to be part of a fix."""
    rows = [(encodable(step.session), step.time, text) for text in _describe(step)]
    with database.connection:
        database.connection.executemany("INSERT INTO steps VALUES (?, ?, ?)", rows)


def oldest_open_failure(database: Database, session: str) -> float | None:
    query = "SELECT min(time) FROM records WHERE status = 'open' AND session = ?"
    oldest: float | None = database.connection.execute(query, (encodable(session),)).fetchone()[0]
    return oldest


def _mark_fixed(database: Database, failure_id: str, step: Step) -> None:
    session, since, command, goals = database.connection.execute(
        "SELECT session, time, command, goal FROM records WHERE id = ?", (failure_id,)
    ).fetchone()
    texts = []
    # What fixed another session's failure was not seen, and a retried edit teaches nothing.
    if command and session == encodable(step.session):
        between = "SELECT text FROM steps WHERE session = ? AND time BETWEEN ? AND ? ORDER BY time"
        texts = [
            text for (text,) in database.connection.execute(between, (session, since, step.time))
        ]
        is_other_command = goal_of(step) in _split(goals)[1:]  # only the first one's text is kept
        if not is_other_command and commands.adds_to(_redacted(step.call.command), command):
            texts += _describe(step)
    steps = list(dict.fromkeys(texts))[-MAX_STEPS:]
    with database.connection:
        database.connection.execute(
            "UPDATE records SET status = 'fixed', fixed_time = ?, steps = ? WHERE id = ?",
            (step.time, json.dumps(steps), failure_id),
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
