"""Finds what fixed a failure: all that an agent did between it and the same work passing.

If `pytest` fails, the agent runs `make db`, and `pytest` passes, then the fix is "Ran `make db`".
For a few commands after a failure, kb also watches for a workaround: another command that does the
same job. An MCP call's fix is the arguments that changed when it passed.

This runs after every successful tool call, so with no failure open it is a few small queries. Every
comparison is by time, so replaying a transcript over what live hooks saw does no harm.
"""

from __future__ import annotations

import json
import os

from kb.clients.messages import FAILED, PASSED, UNKNOWN, Step, mcp_name
from kb.core.text import encodable
from kb.learning import commands, pairs
from kb.learning.commands import FixStep
from kb.learning.database import Database, checksum
from kb.learning.workarounds import CALL, INSTEAD, REPAIR, Workarounds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypedDict

    from kb.learning.failures import Failure
    from kb.learning.workarounds import Sighting

    class Watch(TypedDict):
        """What is needed, for a few commands after a failure, to recognise its workaround."""

        tried: list[str]  # the commands that have shown the error since the last edit
        error: str
        in_the_code: bool
        left: int  # how many more commands may be the workaround


MAX_STEPS = 12
TRIES = 4  # how many commands after a failure may be its workaround
_MENDED_WITHIN = 600  # seconds; a later call of the same MCP tool is other work
_CLOSED_PIPE = (141, -13)  # SIGPIPE: a reader such as `head` has had enough
_WORKED_AROUND = -1  # as `left`: it counts as fixed, but the command itself may yet pass


def outcome_of(step: Step) -> str:
    """How the call really ended: PASSED, FAILED or UNKNOWN.

    The exit code does not always say. `pytest | tail` exits 0 although its tests failed, and `grep`
    exits 1 when it merely finds nothing.
    """
    line = step.call.command
    if not line:
        return step.outcome
    if "kb" in line and "run" in commands.kb_commands(line):
        return UNKNOWN  # `kb run` keeps its own record
    if step.exit_code == 1 and commands.only_asks(line):
        return UNKNOWN
    is_cut_off = step.exit_code in _CLOSED_PIPE
    if step.output and (is_cut_off or (step.outcome == PASSED and commands.may_hide_failure(line))):
        # Slow to load, and only a command that may hide its failure needs it.
        from kb.diagnose.output import complains, states_failure

        if complains(step.output, commands.programs_of(line)):
            return FAILED
        if not commands.only_reads(line) and states_failure(step.output):
            return FAILED
    return UNKNOWN if is_cut_off else step.outcome


def goal_of(step: Step) -> set[str]:
    """Checksums of what a call tries to do: its commands, or else the files that it edits.

    A failure is fixed by a later call that passes, and whose goal includes all of the failure's.
    """
    call = step.call
    if call.command:
        return set(map(checksum, commands.goal_of(call.command, step.cwd)))
    return {checksum(os.path.join(step.cwd, name)) for name in call.paths or [call.tool]}


def note_pass(database: Database, step: Step, project_of: Callable[[], str]) -> list[str]:
    """Take in a successful call, and return the ids of the inbox failures that it fixes.

    `project_of` names the call's project. That is slow, so it is called only when needed.
    """
    db, session = database.connection, encodable(step.session)
    if step.call.command:
        Workarounds(database).note_pass(step, project_of)
    query = "SELECT id, watch FROM records WHERE session = ? AND watch != '' AND last_time <= ?"
    watches = {id_: json.loads(watch) for id_, watch in db.execute(query, (session, step.time))}
    fixed = [id_ for id_, watch in watches.items() if _is_worked_around(database, id_, watch, step)]
    around = [id_ for id_, watch in watches.items() if watch["left"] == _WORKED_AROUND]
    waiting = db.execute(
        f"""SELECT id, session, goal, last_time FROM records
        WHERE status = 'open' AND time <= ? OR id IN ({", ".join("?" * len(around))})""",
        (step.time, *around),
    ).fetchall()
    reached = goal_of(step) if waiting else set()
    for id_, _, goals, last_time in waiting:
        is_reached = last_time <= step.time and any(goal <= reached for goal in _split(goals))
        if is_reached and id_ not in fixed and _mark_fixed(database, id_, step):
            fixed.append(id_)
    if any(owner == session and (id_ in around or id_ not in fixed) for id_, owner, *_ in waiting):
        note_step(database, step)
    return fixed


def note_step(database: Database, step: Step) -> None:
    """Keep a call that may turn out to be part of a fix, or a dead end."""
    rows = [(encodable(step.session), step.time, *each) for each in commands.describe(step)]
    with database.connection:
        database.connection.executemany("INSERT INTO fix_steps VALUES (?,?,?,?,?,?,?,?)", rows)


def steps_since_error(database: Database, failure_id: str, until: float) -> list[FixStep]:
    """What a failure's session has done since the error was last seen, oldest first."""
    rows = database.connection.execute(
        """SELECT kind, step.command, file, removed, added, silences
        FROM records JOIN fix_steps AS step USING (session)
        WHERE id = ? AND step.rowid > last_step AND step.time BETWEEN last_time AND ?
        ORDER BY step.time, step.rowid""",
        (failure_id, until),
    )
    return list(map(FixStep._make, rows))


def oldest_open_failure(database: Database, session: str) -> float | None:
    """When the session's longest-waiting open failure was last seen, or None."""
    query = "SELECT min(last_time) FROM records WHERE status = 'open' AND session = ?"
    oldest: float | None = database.connection.execute(query, (encodable(session),)).fetchone()[0]
    return oldest


def _is_worked_around(database: Database, failure_id: str, watch: Watch, step: Step) -> bool:
    """Whether the call is a workaround for the failure, which is then closed.

    Any other command uses up one of the tries that are `left`, and an edit ends the search.
    """
    if watch["left"] == _WORKED_AROUND:
        return False
    done = steps_since_error(database, failure_id, step.time)
    kind, failed = "", ""
    if step.call.command and all(each.command for each in done):
        kind, failed = _pair(watch, step, after_a_change=bool(done))
    if kind == REPAIR:
        _close(database, failure_id, step, commands.describe(step))
    elif kind == INSTEAD:
        watch["left"] = _WORKED_AROUND
        instead = commands.ran(step.call.command, commands.RAN_INSTEAD)
        _close(database, failure_id, step, [instead], watch=json.dumps(watch))
    else:
        watch["left"] = 0 if step.call.paths else watch["left"] - 1
        with database.connection as db:
            kept = json.dumps(watch) if watch["left"] else ""
            db.execute("UPDATE records SET watch = ? WHERE id = ?", (kept, failure_id))
        return False
    _learn(database, failure_id, kind, (failed, commands.command_line(step)), step)
    return True


def _pair(watch: Watch, step: Step, *, after_a_change: bool) -> tuple[str, str]:
    """The kind of workaround that the call is, and for which command; or two empty texts."""
    worked = commands.command_line(step)
    for failed in watch["tried"]:
        if pairs.is_fixing_form(worked, failed):
            return REPAIR, failed
        if not watch["in_the_code"] and pairs.stands_in(
            worked, failed, watch["error"], after_a_change=after_a_change
        ):
            return INSTEAD, failed
    return "", ""


def _mark_fixed(database: Database, failure_id: str, step: Step) -> bool:
    """Close a failure whose work has now passed, with the steps that led there.

    Returns False, and leaves it open, if one of those steps only silenced the check.
    """
    if mcp_name(step.call.tool):
        return _mark_mended(database, failure_id, step)
    session, command, goals, routine = database.connection.execute(
        "SELECT session, command, goal, routine FROM records WHERE id = ?", (failure_id,)
    ).fetchone()
    done = []
    # What fixed another session's failure was not seen, and a retried edit teaches nothing.
    if command and session == encodable(step.session):
        done = steps_since_error(database, failure_id, step.time)
        is_other_command = goal_of(step) in _split(goals)[1:]  # only the first one's text is kept
        if not is_other_command and commands.adds_to(commands.command_line(step), command):
            done += commands.describe(step, earlier=command)
    done = list(dict.fromkeys(done))
    if any(each.silences for each in done):
        return False
    _close(database, failure_id, step, done[-MAX_STEPS:])
    if repair := _repair_among(done, command, bool(routine)):
        _learn(database, failure_id, REPAIR, (command, repair), step)
    return True


def _mark_mended(database: Database, failure_id: str, step: Step) -> bool:
    """Close the failure of an MCP tool that has now passed, with the arguments that changed.

    Returns False, and leaves it open for a while, if this call does other work.
    """
    from kb.learning import arguments  # slow to load, and needed only while a failure is open

    failure = _failure(database, failure_id)
    if not failure.failed_calls or step.time - failure.last_time > _MENDED_WITHIN:
        _close(database, failure_id, step, [])
        return True
    worked = arguments.kept_of(step)
    failed = arguments.nearest(failure.failed_calls, worked)
    done = arguments.fix_between(failed, worked, failure.output)
    if failure.session != encodable(step.session) or not (done or failed == worked):
        return False
    _close(database, failure_id, step, done)
    if done:
        with database.connection as db:
            update = "UPDATE records SET failed_calls = ?, mending_call = ? WHERE id = ?"
            db.execute(update, (json.dumps([failed]), json.dumps(worked), failure_id))
        changes = [[each.file, each.removed, each.added] for each in done]
        sighting = _sighting(failure, (failure.tool, arguments.fix_in_words(changes)), step, [])
        sighting["changes"], sighting["values"] = changes, list(failed.values())
        Workarounds(database).learn(failure.project, f"{CALL} {failure.pattern}", CALL, sighting)
    else:
        Workarounds(database).note_retry(failure.project, failure.pattern, step.time)
    return True


def _repair_among(done: list[FixStep], failed: str, routine: bool) -> str:
    """The command that must have mended the failure, or "" if that is not certain.

    That is the only formatter among the steps or, unless the failure is `routine`, the only step.
    """
    lines: list[str] = [each.command for each in done]
    if not lines or not all(lines):
        return ""
    candidates = list(filter(pairs.is_formatter, lines)) or ([] if routine else lines)
    is_sure = len(candidates) == 1 and not candidates[0].endswith("…")
    return candidates[0] if is_sure and not commands.overrides(candidates[0], failed) else ""


def _close(database: Database, id_: str, step: Step, done: list[FixStep], watch: str = "") -> None:
    """Mark a failure as fixed by the steps that were `done`."""
    with database.connection as db:
        db.execute(
            """UPDATE records SET fixed_time = ?, fix_steps = ?, watch = ?,
            status = CASE status WHEN 'open' THEN 'fixed' ELSE status END WHERE id = ?""",
            (step.time, json.dumps(done), watch, id_),
        )


def _learn(database: Database, id_: str, kind: str, pair: tuple[str, str], step: Step) -> None:
    """Record that `pair`, a command that failed and one that worked, was seen in this session."""
    failure = _failure(database, id_)
    failed, worked = (commands.portable(line, step.cwd) for line in pair)
    error = commands.error_text(failure.diagnosis.key_lines, failure.output)
    ends = [end for end in failure.failed_steps if str(end) in failure.dead_ends]
    if kind == INSTEAD:
        key = pairs.key_of(failed, worked, error)
        # The command itself was wrong, so whatever else the agent did meanwhile was other work.
        ends = [end for end in ends if pairs.concerns(end.command, failed, error)]
    else:  # a formatter mends errors of many kinds
        key = pairs.shape(worked) if pairs.is_formatter(worked) else ""
    sighting = _sighting(failure, (failed, worked), step, ends[-3:])
    Workarounds(database).learn(failure.project, f"{kind} {key or failure.pattern}", kind, sighting)


def _sighting(failure: Failure, pair: tuple[str, str], step: Step, ends: list[FixStep]) -> Sighting:
    """What is kept of a workaround in one session. `ends` are the steps that did not help."""
    return {
        "session": failure.session,
        "time": step.time,
        "failure": failure.id,
        "pattern": failure.pattern,
        "error": commands.error_text(failure.diagnosis.key_lines, failure.output),
        "failed": pair[0],
        "worked": pair[1],
        "dead_ends": [str(end) for end in ends],
        "dead_commands": [end.command for end in ends if end.command],
    }


def _failure(database: Database, id_: str) -> Failure:
    from kb.learning.failures import read_failures  # slow to load, and most calls fix nothing

    return read_failures(database, "WHERE id = ?", id_)[0]


def _split(goals: str) -> list[set[str]]:
    """A failure's stored goals, each as `goal_of` gives it."""
    return [set(goal.split()) for goal in goals.split(",")]
