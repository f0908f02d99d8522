"""The inbox: failures that hooks saw, kept on this machine until someone captures them."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from kb.agents import commands, progress
from kb.agents.messages import FAILED, PASSED, Step, now
from kb.agents.records import DAY, Record
from kb.agents.state import State, database_path, digest, storable
from kb.api.limits import safe_excerpt
from kb.diagnose.result import Diagnosis
from kb.errors import KbError
from kb.model.redact import redact
from kb.model.text import one_line, plural, printable

if TYPE_CHECKING:
    from kb.api.base import KnowledgeBase
    from kb.api.results import Captured

MAX_RECORDS = 500
MAX_PER_PROJECT = 200
OLD_DAYS = 30
_MAX_COMMAND = 2000
_RESOLVED_LAST = "ORDER BY status != 'open', last_time DESC"


class Inbox:
    def __init__(self, state: State) -> None:
        self._state = state
        self._db = state.db

    def add_failure(self, step: Step, project: str, *, live: bool = True) -> Record:
        """Record a failure, once per error and session.

        One that is read from a transcript (not `live`) may have been recorded already.
        """
        output, diagnosis = _diagnosed(step)
        command = printable(redact(step.call.command[:50_000]))[:_MAX_COMMAND]
        work = [" ".join(work.words) for work in commands.work_of(command)]
        pattern = diagnosis.fingerprint or digest(diagnosis.key_line, step.call.tool, *work)
        row = {
            "id": digest(step.session, project, pattern),
            "session": storable(step.session),
            "goal": " ".join(sorted(progress.goal_of(step))) or "none",
            "time": step.time,
            "project": storable(project),
            "pattern": pattern,
            "tool": one_line(step.call.tool, 100),
            "command": command,
            "exit_code": step.exit_code,
            "diagnosis": json.dumps(diagnosis.as_dict()),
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

    def replay(self, step: Step, project: str) -> Record | None:
        """Take in a call from a transcript. Returns its record if it failed."""
        outcome = progress.outcome_of(step)
        if outcome == PASSED:
            progress.note_pass(self._state, step)
        return self.add_failure(step, project, live=False) if outcome == FAILED else None

    def adopt(self, records: Iterable[Record]) -> None:
        """Take in records from another inbox. Those already here stay as they are."""
        columns, marks = ", ".join(Record._fields), ", ".join(f":{key}" for key in Record._fields)
        with self._db:
            self._db.executemany(
                f"INSERT OR IGNORE INTO records ({columns}) VALUES ({marks})", map(_row, records)
            )

    def rotate(self) -> None:
        """Keep within the limits. Resolved records go first, then the oldest."""
        with self._db:
            for partition, limit in (("PARTITION BY project", MAX_PER_PROJECT), ("", MAX_RECORDS)):
                self._db.execute(
                    f"""DELETE FROM records WHERE id IN (SELECT id FROM (
                        SELECT id, row_number() OVER ({partition} {_RESOLVED_LAST}) AS place
                        FROM records
                    ) WHERE place > ?)""",
                    (limit,),
                )

    def records(self) -> list[Record]:
        """Newest first."""
        return self._select("ORDER BY last_time DESC")

    def ids(self) -> set[str]:
        return {record_id for (record_id,) in self._db.execute("SELECT id FROM records")}

    def get(self, prefix: str) -> Record:
        found = self._select("WHERE substr(id, 1, length(?1)) = ?1", storable(prefix))
        if not prefix or not found:
            raise KbError(f"The inbox has no record {prefix!r}.", "`kb inbox --all` lists them.")
        if len(found) > 1:
            ids = ", ".join(record.id for record in found[:5])
            raise KbError(
                f"{plural(len(found), 'record')} start with {prefix!r}: {ids}.",
                "Give more of the id.",
            )
        return found[0]

    def earlier_fix(self, record: Record) -> Record | None:
        """The last time that the same error was fixed by steps that kb saw."""
        where = "WHERE pattern = ? AND id != ? AND steps != '[]' AND status != 'dismissed'"
        found = self._select(f"{where} ORDER BY fixed_time DESC LIMIT 1", record.pattern, record.id)
        return found[0] if found and record.diagnosis.fingerprint else None

    def update(self, record: Record, **columns: str) -> None:
        settings = ", ".join(f"{name} = ?" for name in columns)
        with self._db:
            self._db.execute(
                f"UPDATE records SET {settings} WHERE id = ?", (*columns.values(), record.id)
            )

    def prune(self, *, old: bool = False, days: int = OLD_DAYS) -> int:
        """Drop what was dismissed or captured, and with `old` all that is older than `days`."""
        oldest = now() - days * DAY if old else float("-inf")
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

    def _select(self, clauses: str, *values: object) -> list[Record]:
        rows = self._db.execute(
            f"SELECT {', '.join(Record._fields)} FROM records {clauses}", values
        )
        return [_record(dict(zip(Record._fields, row, strict=True))) for row in rows]


@contextmanager
def opened() -> Iterator[Inbox]:
    """The user's inbox, for commands: unlike a hook, they report a failure to open it."""
    try:
        with State.open() as state:
            yield Inbox(state)
    except sqlite3.Error as error:
        raise KbError(
            f"Cannot use the inbox in {database_path()}: {error}.",
            "Try again; if it lasts, check the folder's permissions and free space.",
        ) from None


def promote(
    base: KnowledgeBase, record_id: str, title: str | None = None, **fields: Any
) -> Captured:
    """Capture a record as an entry. The fields that are given win over the record's."""
    with opened() as inbox:
        record = inbox.get(record_id)
        given = {key: value for key, value in fields.items() if value not in (None, "", (), [])}
        result = base.capture(title or record.summary, **{**_fields_of(record), **given})
        inbox.update(record, status="captured", entry=result.id)
    return result


def vetted(record: Record, base: KnowledgeBase) -> Record:
    """The record without its steps, if they became or followed advice that no longer stands."""
    from kb.model.advice import standing_fixes
    from kb.model.combine import versions_of

    for id_ in filter(None, (record.entry, record.known) if record.steps else ()):
        with suppress(KbError):  # the entry may be in another project's store
            entry, fix = base.show(id_), _fields_of(record)["fix"]
            is_dropped = fix in versions_of(entry, "fix") and fix not in standing_fixes(entry)
            if entry.is_withdrawn or is_dropped:
                return record._replace(steps=())
    return record


def _fields_of(record: Record) -> dict[str, Any]:
    steps = record.steps
    fields = {
        "error": record.output,
        "fix": steps[0] if len(steps) == 1 else "\n".join(f"- {step}" for step in steps),
        "commands": [record.command] if record.command else [],
        "severity": record.diagnosis.severity,
        "category": record.diagnosis.category,
        "tech": record.diagnosis.technology,
        "project": record.project,
    }
    return {key: value for key, value in fields.items() if value}


def _diagnosed(step: Step) -> tuple[str, Diagnosis]:
    from kb.diagnose.diagnosis import diagnose

    output = printable(safe_excerpt(storable(step.output)))
    # The matcher's working form may change between versions, so it is not kept.
    return output, diagnose(output, step.call.command)._replace(statements=())


def _record(row: dict[str, Any]) -> Record:
    row["steps"] = tuple(json.loads(row["steps"]))
    row["diagnosis"] = Diagnosis.from_dict(json.loads(row["diagnosis"]))
    return Record(**row)


def _row(record: Record) -> dict[str, Any]:
    encoded = {"steps": record.steps, "diagnosis": record.diagnosis.as_dict()}
    return record._asdict() | {key: json.dumps(value) for key, value in encoded.items()}
