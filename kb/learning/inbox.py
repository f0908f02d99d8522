"""The inbox: failures that hooks saw, kept on this machine until someone captures them.

A failure starts as `open`, and is `fixed` when its work passes. A person or an agent then makes it
`captured`, as an entry, or `dismissed`. The inbox has a fixed size, so old failures drop out.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from kb.clients.messages import FAILED, PASSED, Step, mcp_name
from kb.core.environment import Environment, can_write
from kb.core.errors import KbError
from kb.core.text import encodable, one_line, plural, printable
from kb.diagnose.diagnosis import diagnose, pattern_of
from kb.diagnose.excerpt import safe_excerpt
from kb.diagnose.result import VERSION, Diagnosis
from kb.learning import arguments, commands, fixes
from kb.learning.database import Database, checksum, database_path
from kb.learning.failures import DAY, Failure, is_in_the_code, is_routine, read_failures
from kb.learning.waiting import Waiting
from kb.learning.workarounds import DISMISSED, Workarounds
from kb.model.merge import distinct

if TYPE_CHECKING:
    from kb.learning.workarounds import Sighting

MAX_FAILURES = 500
MAX_PER_PROJECT = 200
OLD_DAYS = 30
_MOST_CALLS = 50_000  # whose session is remembered
_MOST_FAILED_CALLS = 5  # of one MCP tool, with one error
_DIAGNOSED_AT_ONCE = 100  # more would hold up a hook
_WORTH_KEEPING = "ORDER BY routine AND watch = '', status != 'open', last_time DESC"
_COLUMNS = ", ".join(Failure._fields)
_MARKS = ", ".join(f":{key}" for key in Failure._fields)


class Inbox:
    """The failures in a database, and the workarounds that were learnt from them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._db = database.connection
        self._has_hooks = database.durable  # one in memory only ever replays a transcript
        self.workarounds = Workarounds(database)

    def add_failure(self, step: Step, project: str, *, live: bool = True) -> Failure:
        """Record a failed call, and return its failure. Calls with one error in a session share it.

        A call that is read from a transcript, and so is not `live`, may have been recorded already.
        """
        self.diagnose_again(step.session)
        is_mcp = bool(mcp_name(step.call.tool))
        output = arguments.without_echoes(step.output, step) if is_mcp else step.output
        output = printable(safe_excerpt(encodable(output)))
        command, tool = commands.command_line(step), one_line(step.call.tool, 100)
        session, project = encodable(step.session), encodable(project)
        diagnosis = diagnose(output, command)
        pattern = _pattern(diagnosis, command, tool)
        same = "WHERE session = ? AND project = ? AND pattern = ?"
        earlier = next(iter(read_failures(self._database, same, session, project, pattern)), None)
        if earlier and not live and step.time <= max(earlier.last_time, earlier.fixed_time):
            return earlier
        goal = " ".join(sorted(fixes.goal_of(step))) or "none"
        if earlier:
            failure = self._again(earlier, step, goal)
            failure = failure._replace(attempts=earlier.attempts + (live or not self._has_hooks))
        else:
            failure = Failure(
                id=checksum(session, project, pattern),
                session=session,
                project=project,
                pattern=pattern,
                goal=goal,
                time=step.time,
                last_time=step.time,
                tool=tool,
                command=command,
                exit_code=step.exit_code,
                diagnosis=diagnosis,
                output=output,
                routine=is_routine(tool, command, diagnosis, output),
            )
        if is_mcp:
            calls = (*failure.failed_calls, arguments.kept_of(step))[-_MOST_FAILED_CALLS:]
            failure = failure._replace(failed_calls=calls, mending_call={})
        self._save(failure, watch=self._watch(failure, command) if command else "")
        return failure

    def _again(self, failure: Failure, step: Step, goal: str) -> Failure:
        """The failure, reopened because its error has come back.

        What was done since the error was last seen did not help, and joins its failed steps.
        """
        tried = fixes.steps_since_error(self._database, failure.id, step.time)
        # Those steps did help if it had been fixed, and between MCP calls they are other work.
        if failure.fixed_time or failure.failed_calls:
            tried = []
        elif commands.adds_to(line := commands.command_line(step), failure.command):
            tried += [] if failure.routine else [commands.ran(line)]
        lines = [commands.portable(each.command, step.cwd) for each in tried]
        self.workarounds.note_return(failure.project, failure.pattern, lines, step.time)
        return failure._replace(
            status="open" if failure.status == "fixed" else failure.status,
            goal=",".join(distinct([*failure.goal.split(","), goal])),
            last_time=step.time,
            fixed_time=0,
            fix_steps=(),
            failed_steps=tuple(dict.fromkeys([*failure.failed_steps, *tried]))[-fixes.MAX_STEPS :],
        )

    def _watch(self, failure: Failure, command: str) -> str:
        """What `fixes` needs in order to spot a workaround in the next few commands, as JSON."""
        query = "SELECT watch FROM records WHERE id = ? AND watch != '' AND NOT fixed_time"
        row = self._db.execute(query, (failure.id,)).fetchone()
        watch: fixes.Watch = {
            "tried": list(distinct([*(json.loads(row[0])["tried"] if row else ()), command]))[-3:],
            "error": commands.error_text(failure.diagnosis.key_lines, failure.output),
            "in_the_code": is_in_the_code(failure),
            "left": fixes.TRIES,
        }
        return json.dumps(watch)

    def _save(self, failure: Failure, watch: str) -> None:
        """Write a failure, with the last step so far: only later ones can be a part of its fix."""
        before = "WHERE session = :session AND time <= :last_time"
        with self._db:
            self._db.execute(
                f"""REPLACE INTO records ({_COLUMNS}, watch, last_step)
                VALUES ({_MARKS}, :watch,
                (SELECT coalesce(max(rowid), 0) FROM fix_steps {before}))""",
                _row(failure) | {"watch": watch},
            )

    def diagnose_again(self, session: str = "") -> None:
        """Diagnose afresh what another version of kb recorded, so that equal errors match.

        Only so many are done in one call, and those of `session` come first.
        """
        for workaround in self.workarounds.not_of_version(VERSION)[:_DIAGNOSED_AT_ONCE]:
            self.workarounds.refile(workaround, self._pattern_of_sighting)
        outdated = self._db.execute(
            """SELECT id, output, command, tool FROM records WHERE pattern NOT LIKE ?
            ORDER BY session != ?, fix_steps = '[]', last_time DESC LIMIT ?""",
            (f"{VERSION}-%", encodable(session), _DIAGNOSED_AT_ONCE),
        ).fetchall()
        if not outdated:
            return
        rows = []
        for failure_id, output, command, tool in outdated:
            found = diagnose(output, command)
            routine = is_routine(tool, command, found, output)
            rows.append((_pattern(found, command, tool), _as_json(found), routine, failure_id))
        with self._db:
            update = "UPDATE records SET pattern = ?, diagnosis = ?, routine = ? WHERE id = ?"
            self._db.executemany(update, rows)

    def _pattern_of_sighting(self, sighting: Sighting) -> str:
        """Today's pattern for the error of a workaround's sighting.

        It comes from the whole output, or from the key lines if the failure has left the inbox.
        """
        query = "SELECT output, command, tool FROM records WHERE id = ?"
        row = self._db.execute(query, (sighting["failure"],)).fetchone()
        output, command, tool = row or (sighting["error"], sighting["failed"], "Bash")
        return _pattern(diagnose(output, command), command, tool)

    def replay(self, step: Step, project: str) -> Failure | None:
        """Take in a call from a transcript. Returns its failure if it failed."""
        outcome = fixes.outcome_of(step)
        if outcome == PASSED:
            fixes.note_pass(self._database, step, lambda: project)
        return self.add_failure(step, project, live=False) if outcome == FAILED else None

    def trace_to_origin(self, read: Iterable[Step]) -> None:
        """Set each call's session to the one in whose transcript it was first read.

        A forked session's transcript starts with a copy of its parent's, which must count once.
        """
        with self._db:
            for step in (step for step in read if step.id):
                id_ = f"{encodable(step.id)} {checksum(step.call.command)}"
                row = (id_, encodable(step.session))
                if not self._db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?)", row).rowcount:
                    query = "SELECT session FROM calls WHERE id = ?"
                    (step.session,) = self._db.execute(query, (id_,)).fetchone()
            oldest = f"(SELECT max(rowid) FROM calls) - {_MOST_CALLS}"
            self._db.execute(f"DELETE FROM calls WHERE rowid < {oldest}")

    def adopt(self, failures: Iterable[Failure]) -> None:
        """Take in failures from another inbox. Those already here stay as they are."""
        with self._db:
            self._db.executemany(
                f"INSERT OR IGNORE INTO records ({_COLUMNS}) VALUES ({_MARKS})", map(_row, failures)
            )

    def rotate(self) -> None:
        """Delete the failures beyond the limits: routine ones first, then resolved, then old."""
        with self._db:
            for partition, limit in (("PARTITION BY project", MAX_PER_PROJECT), ("", MAX_FAILURES)):
                self._db.execute(
                    f"""DELETE FROM records WHERE id IN (SELECT id FROM (
                        SELECT id, row_number() OVER ({partition} {_WORTH_KEEPING}) AS place
                        FROM records
                    ) WHERE place > ?)""",
                    (limit,),
                )

    def failures(self) -> list[Failure]:
        """All the failures, the most recently seen first."""
        return read_failures(self._database, "ORDER BY last_time DESC")

    def ids(self) -> set[str]:
        """The ids of all the failures."""
        return {failure_id for (failure_id,) in self._db.execute("SELECT id FROM records")}

    def get(self, prefix: str) -> Failure:
        """The failure whose id starts with `prefix`. Raises KbError unless there is just one."""
        found = read_failures(
            self._database, "WHERE substr(id, 1, length(?1)) = ?1", encodable(prefix)
        )
        if not prefix or not found:
            raise KbError(f"The inbox has no record {prefix!r}.", "`kb inbox --all` lists them.")
        if len(found) > 1:
            ids = ", ".join(failure.id for failure in found[:5])
            raise KbError(
                f"{plural(len(found), 'record')} start with {prefix!r}: {ids}.",
                "Give more of the id.",
            )
        return found[0]

    def recurrences(self, failure: Failure) -> list[Failure]:
        """The project's failures with this error, itself among them, oldest first."""
        where = "WHERE pattern = ? AND project = ? AND (status != 'dismissed' OR id = ?)"
        return read_failures(
            self._database, f"{where} ORDER BY time", failure.pattern, failure.project, failure.id
        )

    def earlier_fix(self, failure: Failure) -> Failure | None:
        """The latest other failure of this error whose fix would help again, or None."""
        where = "WHERE pattern = ? AND id != ? AND fix_steps != '[]' AND status != 'dismissed'"
        found = read_failures(
            self._database, f"{where} ORDER BY fixed_time DESC", failure.pattern, failure.id
        )
        for earlier in found if failure.diagnosis.fingerprint else ():
            # A workaround is told as one, and only for as long as it stands.
            is_a_workaround = earlier.fix_steps[0].kind in (commands.RAN_INSTEAD, commands.CHANGED)
            if not earlier.is_a_routine_edit and not is_a_workaround:
                return earlier
        return None

    def update(self, failure: Failure, **columns: str) -> None:
        """Set some of a failure's columns, as in `update(failure, known="an-id")`."""
        settings = ", ".join(f"{name} = ?" for name in columns)
        with self._db:
            self._db.execute(
                f"UPDATE records SET {settings} WHERE id = ?", (*columns.values(), failure.id)
            )

    def close(self, failure: Failure, entry: str = "") -> None:
        """Mark a failure and its workaround as captured in `entry`, or else as dismissed."""
        status = {"status": "captured", "entry": entry} if entry else {"status": "dismissed"}
        self.update(failure, **status)
        if workaround := self.workarounds.for_pattern(failure.project, failure.pattern):
            self.workarounds.settle(workaround, entry or workaround.entry or DISMISSED)

    def answered(self) -> dict[str, str]:
        """What earlier worksheets have asked about: each transcript, item or entry.

        Each has a mark of the state that it was in, so that it is asked about again only if it
        changes.
        """
        return dict(self._db.execute("SELECT key, mark FROM answered"))

    def note_answered(self, covered: Mapping[str, str]) -> None:
        """Remember what a worksheet asked about, in the form that `answered` returns."""
        rows = [(encodable(key), encodable(mark)) for key, mark in covered.items()]
        with self._db:
            self._db.executemany("REPLACE INTO answered VALUES (?, ?)", rows)

    def waiting(self, project: str) -> Waiting:
        """The counts of a project's evidence that no worksheet has asked about."""
        return Waiting(self._database, project)

    def prune(self, *, old: bool = False) -> int:
        """Delete the dismissed and captured failures, and return how many were deleted.

        With `old`, all that were last seen over OLD_DAYS ago go too.
        """
        oldest = self._database.env.seconds() - OLD_DAYS * DAY if old else float("-inf")
        with self._db:
            return self._db.execute(
                "DELETE FROM records WHERE status IN ('dismissed', 'captured') OR last_time < ?",
                (oldest,),
            ).rowcount

    def reset(self) -> int:
        """Delete every failure and workaround, and return how many failures there were."""
        with self._db:
            self._db.execute("DELETE FROM fix_steps")
            self._db.execute("DELETE FROM calls")
            self._db.execute("DELETE FROM workarounds")
            count = self._db.execute("DELETE FROM records").rowcount
        self._db.execute("VACUUM")  # so that the output is gone from the file too
        return count


@contextmanager
def opened(env: Environment, *, in_memory: bool = False) -> Iterator[Inbox]:
    """Open the user's inbox for a command. Unlike a hook, it raises KbError if that fails.

    With `in_memory` it is an empty inbox that is not kept.
    """
    path, hint = database_path(env), "Try again; if it lasts, check the free space."
    start = Database if in_memory else Database.open
    if not in_memory and not can_write(os.path.dirname(path)):
        start, hint = Database.open_to_read, "Its folder cannot be written, as in a sandbox."
    try:
        with start(env) as database:
            yield Inbox(database)
    except sqlite3.Error as error:
        raise KbError(f"Cannot use the inbox in {path}: {error}.", hint) from None


def _pattern(diagnosis: Diagnosis, command: str, tool: str) -> str:
    """The key that all failures of one error share, after the version of the diagnosis."""
    work = commands.work_of(command)
    pattern = pattern_of(diagnosis)
    if not pattern:
        pattern = checksum(diagnosis.key_line, tool, *(" ".join(each.words) for each in work))
    elif name := mcp_name(tool):  # "422 Unprocessable Entity" has another cause in each tool
        pattern = checksum(pattern, name)
    elif diagnosis.sub_category == "unknown_option" and not diagnosis.statements[0].speaker:
        pattern = checksum(pattern, *(each.program for each in work))  # any program may say it
    return f"{VERSION}-{pattern}"


def _as_json(diagnosis: Diagnosis) -> str:
    # The matcher's working form may change between versions, so it is not kept.
    return json.dumps(diagnosis._replace(statements=()).as_dict())


def _row(failure: Failure) -> dict[str, Any]:
    as_json = ("fix_steps", "failed_steps", "failed_calls", "mending_call")
    lists = {key: json.dumps(getattr(failure, key)) for key in as_json}
    return failure._asdict() | lists | {"diagnosis": _as_json(failure.diagnosis)}
