"""self-healing's errors.jsonl and fixes.jsonl, and the copies under project-contexts/."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from kb.core.text import printable
from kb.diagnose.diagnosis import diagnose
from kb.exchange.document import Document
from kb.exchange.json_rows import Row, foreign_rows
from kb.exchange.one_liners import title_from
from kb.exchange.record import Record, take
from kb.exchange.result import Skipped
from kb.model.values import to_list, to_text

_NO_FIX = ("(intermediate operations not recorded)", "(aradaki islemler kaydedilmedi)")
_LOCATION = r"^\S++(?<=[\d):]) (?:- )?(?=error)"
# Bookkeeping that only joins rows, and the path of one person's checkout.
_SPENT = {"session", "project", "project_hash", "original_error_ts", "ts", "type"}
_SPENT |= {"fixed", "fix_command", "fix_description"}


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    failures: dict[tuple[str, ...], list[Row]] = {}
    for row in foreign_rows(documents):
        if isinstance(row, Skipped):
            yield row
        else:
            failures.setdefault(_failure_of(row.values), []).append(row)
    recurrences: dict[tuple[str, ...], list[Record]] = {}
    for rows in failures.values():
        record = _record(rows)
        error, project = record.fields["error"], record.fields["project"]
        recurrences.setdefault((error, project, record.left_out), []).append(record)
    yield from map(_counted, recurrences.values())


def _failure_of(values: dict[str, Any]) -> tuple[str, ...]:
    """Rows have no id. Canned ones all share a time and a command, so the snippet counts too."""
    time = values.get("original_error_ts") or values.get("ts")
    canned = values.get("error_snippet") if values.get("session") == "preloaded" else ""
    return tuple(map(to_text, (values.get("project_hash"), values.get("command"), time, canned)))


def _record(rows: list[Row]) -> Record:
    source = rows[0].source
    rows = sorted(rows, key=lambda row: "original_error_ts" not in row.values)
    rest = {key: value for row in rows for key, value in row.values.items()}  # the error row wins
    root = to_text(rest.get("project")).rstrip("/\\")

    def relative(value: object) -> str:
        text = printable(to_text(value))
        return text.replace(f"{root}/", "") if "/" in root else text

    fixes = (relative(row.values.get("fix_description")).strip(" ;") for row in rows)
    fix = next((fix for fix in fixes if fix and fix not in _NO_FIX), "")
    error, command = relative(rest.pop("error_snippet", "")), relative(rest.pop("command", ""))
    files = (*to_list(rest.pop("context_files", ())), *to_list(rest.pop("fix_files", ())))
    stated = next(iter(diagnose(error).key_lines), error or command)
    title = title_from(re.sub(_LOCATION, "", stated))
    fields = take(rest, severity="severity", category="error_category", tech="framework") | {
        "title": title,
        "error": error,
        "fix": fix,
        "commands": [] if rest.get("tool") in ("Edit", "Write") else [command],
        "files": [relative(file) for file in files],
        "project": re.split(r"[/\\]", root)[-1],
        "first_seen": rest.get("original_error_ts") or rest.get("ts"),
    }
    left_out = "" if fix else "no fix was recorded"
    if "preloaded" in (rest.get("session"), rest.get("type")):
        left_out = "a canned example that every install has"
    rest = {key: relative(value) for key, value in rest.items() if key not in _SPENT}
    return Record(source, fields, rest, error, left_out)


def _counted(records: list[Record]) -> Record:
    """One error that came back: the latest fix stands, and the others become alternatives."""
    records = sorted(records, key=lambda record: to_text(record.fields["first_seen"]))
    first, last = records[0].fields, records[-1].fields
    others = [record.fields["fix"] for record in records if record.fields["fix"] != last["fix"]]
    span = {"first_seen": first["first_seen"], "last_seen": last["first_seen"]}
    return records[-1]._replace(fields=last | span | {"xN": len(records), "alternatives": others})
