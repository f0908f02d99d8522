"""The inbox: failures that hooks saw, kept on this machine until someone captures them."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kb.agents.inbox import commands, fixes
from kb.agents.inbox.database import Database, checksum, database_path
from kb.agents.inbox.failures import DAY, Failure
from kb.agents.messages import FAILED, PASSED, Step
from kb.api import KnowledgeBase
from kb.diagnose.diagnosis import diagnose, pattern_of
from kb.diagnose.excerpt import safe_excerpt
from kb.diagnose.result import VERSION, Diagnosis
from kb.environment import Environment
from kb.errors import KbError
from kb.model.advice import standing_fixes
from kb.model.merge import versions_of
from kb.operations.results import Captured
from kb.redact import redact
from kb.text import encodable, one_line, plural, printable

MAX_FAILURES = 500
MAX_PER_PROJECT = 200
OLD_DAYS = 30
_MAX_COMMAND = 2000
_DIAGNOSED_AT_ONCE = 100  # more would hold up a hook
_RESOLVED_LAST = "ORDER BY status != 'open', last_time DESC"


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._db = database.connection

    def add_failure(self, step: Step, project: str, *, live: bool = True) -> Failure:
        """Record a failure, once per error and session.

        One that is read from a transcript (not `live`) may have been recorded already.
        """
        self._diagnose_again(step.session)
        output = printable(safe_excerpt(encodable(step.output)))
        command = printable(redact(step.call.command[:50_000]))[:_MAX_COMMAND]
        tool, session = one_line(step.call.tool, 100), encodable(step.session)
        pattern, diagnosis = _diagnosed(output, command, tool)
        same = "SELECT id FROM records WHERE session = ? AND project = ? AND pattern = ?"
        earlier = self._db.execute(same, (session, encodable(project), pattern)).fetchone()
        row = {
            "id": earlier[0] if earlier else checksum(step.session, project, pattern),
            "session": session,
            "goal": " ".join(sorted(fixes.goal_of(step))) or "none",
            "time": step.time,
            "project": encodable(project),
            "pattern": pattern,
            "tool": tool,
            "command": command,
            "exit_code": step.exit_code,
            "diagnosis": diagnosis,
            "output": output,
        }
        with self._db:
            self._db.execute(
                f"""INSERT INTO records (status, last_time, {", ".join(row)})
                VALUES ('open', :time, {", ".join(f":{key}" for key in row)})
                ON CONFLICT (id) DO UPDATE SET
                    attempts = attempts + :live, last_time = :time, fixed_time = 0, steps = '[]',
                    goal = CASE
                        WHEN instr(',' || goal || ',', ',' || :goal || ',') THEN goal
                        ELSE goal || ',' || :goal
                    END,
                    status = CASE status WHEN 'fixed' THEN 'open' ELSE status END
                WHERE :live OR :time > max(last_time, fixed_time)""",
                {**row, "live": live},
            )
        return self._select("WHERE id = ?", row["id"])[0]

    def _diagnose_again(self, session: str) -> None:
        """Give failures that another version of kb diagnosed the patterns of this one."""
        outdated = self._db.execute(
            """SELECT id, output, command, tool FROM records WHERE pattern NOT LIKE ?
            ORDER BY session != ?, steps = '[]', last_time DESC LIMIT ?""",
            (f"{VERSION}-%", encodable(session), _DIAGNOSED_AT_ONCE),
        ).fetchall()
        if not outdated:
            return
        rows = [(*_diagnosed(*fields), failure_id) for failure_id, *fields in outdated]
        with self._db:
            self._db.executemany("UPDATE records SET pattern = ?, diagnosis = ? WHERE id = ?", rows)

    def replay(self, step: Step, project: str) -> Failure | None:
        """Take in a call from a transcript. Returns its failure if it failed."""
        outcome = fixes.outcome_of(step)
        if outcome == PASSED:
            fixes.note_pass(self._database, step)
        return self.add_failure(step, project, live=False) if outcome == FAILED else None

    def adopt(self, failures: Iterable[Failure]) -> None:
        """Take in failures from another inbox. Those already here stay as they are."""
        columns, marks = ", ".join(Failure._fields), ", ".join(f":{key}" for key in Failure._fields)
        with self._db:
            self._db.executemany(
                f"INSERT OR IGNORE INTO records ({columns}) VALUES ({marks})", map(_row, failures)
            )

    def rotate(self) -> None:
        """Keep within the limits. Resolved failures go first, then the oldest."""
        with self._db:
            for partition, limit in (("PARTITION BY project", MAX_PER_PROJECT), ("", MAX_FAILURES)):
                self._db.execute(
                    f"""DELETE FROM records WHERE id IN (SELECT id FROM (
                        SELECT id, row_number() OVER ({partition} {_RESOLVED_LAST}) AS place
                        FROM records
                    ) WHERE place > ?)""",
                    (limit,),
                )

    def failures(self) -> list[Failure]:
        """Newest first."""
        return self._select("ORDER BY last_time DESC")

    def ids(self) -> set[str]:
        return {failure_id for (failure_id,) in self._db.execute("SELECT id FROM records")}

    def get(self, prefix: str) -> Failure:
        found = self._select("WHERE substr(id, 1, length(?1)) = ?1", encodable(prefix))
        if not prefix or not found:
            raise KbError(f"The inbox has no record {prefix!r}.", "`kb inbox --all` lists them.")
        if len(found) > 1:
            ids = ", ".join(failure.id for failure in found[:5])
            raise KbError(
                f"{plural(len(found), 'record')} start with {prefix!r}: {ids}.",
                "Give more of the id.",
            )
        return found[0]

    def earlier_fix(self, failure: Failure) -> Failure | None:
        """The last time that the same error was fixed by steps that kb saw."""
        where = "WHERE pattern = ? AND id != ? AND steps != '[]' AND status != 'dismissed'"
        found = self._select(
            f"{where} ORDER BY fixed_time DESC LIMIT 1", failure.pattern, failure.id
        )
        return found[0] if found and failure.diagnosis.fingerprint else None

    def update(self, failure: Failure, **columns: str) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        with self._db:
            self._db.execute(
                f"UPDATE records SET {settings} WHERE id = ?", (*columns.values(), failure.id)
            )

    def prune(self, *, old: bool = False, days: int = OLD_DAYS) -> int:
        """Drop what was dismissed or captured, and with `old` all that is older than `days`."""
        oldest = self._database.env.seconds() - days * DAY if old else float("-inf")
        with self._db:
            return self._db.execute(
                "DELETE FROM records WHERE status IN ('dismissed', 'captured') OR last_time < ?",
                (oldest,),
            ).rowcount

    def reset(self) -> int:
        with self._db:
            self._db.execute("DELETE FROM steps")
            count = self._db.execute("DELETE FROM records").rowcount
        self._db.execute("VACUUM")  # so that the output is gone from the file too
        return count

    def _select(self, clauses: str, *values: object) -> list[Failure]:
        rows = self._db.execute(
            f"SELECT {', '.join(Failure._fields)} FROM records {clauses}", values
        )
        return [_failure(dict(zip(Failure._fields, row, strict=True))) for row in rows]


@contextmanager
def opened(env: Environment) -> Iterator[Inbox]:
    """The user's inbox, for commands: unlike a hook, they report a failure to open it."""
    try:
        with Database.open(env) as database:
            yield Inbox(database)
    except sqlite3.Error as error:
        raise KbError(
            f"Cannot use the inbox in {database_path(env)}: {error}.",
            "Try again; if it lasts, check the folder's permissions and free space.",
        ) from None


def promote(
    base: KnowledgeBase, failure_id: str, title: str | None = None, **fields: Any
) -> Captured:
    """Capture a failure as an entry. The fields that are given win over the failure's."""
    with opened(base.stores.env) as inbox:
        failure = inbox.get(failure_id)
        given = {key: value for key, value in fields.items() if value not in (None, "", (), [])}
        result = base.capture(title or failure.summary, **{**_fields_of(failure), **given})
        inbox.update(failure, status="captured", entry=result.id)
    return result


def vetted(failure: Failure, base: KnowledgeBase) -> Failure:
    """The record without its steps, if they became or followed advice that no longer stands."""
    for id_ in filter(None, (failure.entry, failure.known) if failure.steps else ()):
        with suppress(KbError):  # the entry may be in another project's store
            entry, fix = base.show(id_), _fields_of(failure)["fix"]
            is_dropped = fix in versions_of(entry, "fix") and fix not in standing_fixes(entry)
            if entry.is_withdrawn or is_dropped:
                return failure._replace(steps=())
    return failure


def _fields_of(failure: Failure) -> dict[str, Any]:
    steps = failure.steps
    fields = {
        "error": failure.output,
        "fix": steps[0] if len(steps) == 1 else "\n".join(f"- {step}" for step in steps),
        "commands": [failure.command] if failure.command else [],
        "severity": failure.diagnosis.severity,
        "category": failure.diagnosis.category,
        "tech": failure.diagnosis.technology,
        "project": failure.project,
    }
    return {key: value for key, value in fields.items() if value}


def _diagnosed(output: str, command: str, tool: str) -> tuple[str, str]:
    """A failure's pattern, and its diagnosis as JSON."""
    diagnosis = diagnose(output, command)
    work = [" ".join(work.words) for work in commands.work_of(command)]
    pattern = pattern_of(diagnosis) or checksum(diagnosis.key_line, tool, *work)
    # The matcher's working form may change between versions, so it is not kept.
    return f"{VERSION}-{pattern}", json.dumps(diagnosis._replace(statements=()).as_dict())


def _failure(row: dict[str, Any]) -> Failure:
    row["steps"] = tuple(json.loads(row["steps"]))
    row["diagnosis"] = Diagnosis.from_dict(json.loads(row["diagnosis"]))
    return Failure(**row)


def _row(failure: Failure) -> dict[str, Any]:
    encoded = {"steps": failure.steps, "diagnosis": failure.diagnosis.as_dict()}
    return failure._asdict() | {key: json.dumps(value) for key, value in encoded.items()}
