"""Readers for the formats that are JSON: kb's own, and those of five other tools.

Each reader moves the values that it knows under kb's keys, and leaves the others in the record's
`rest`, which the entry keeps under `imported`. docs/reference/import.md describes each format.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from kb.core.errors import InvalidData
from kb.core.text import normalised, printable
from kb.diagnose.diagnosis import diagnose
from kb.exchange.document import Lesson, Note, Row, Skipped
from kb.exchange.outline import items
from kb.exchange.quoting import opening, title_from
from kb.exchange.record import (
    READ_AS_ACTIVE,
    Record,
    date_in,
    files_key,
    is_resolved,
    take,
)
from kb.model.fields import known_key
from kb.model.ids import digest
from kb.model.values import to_count, to_items, to_list, to_text

# cachly's keys that mean the same in kb.
_CACHLY_KEYS = (
    "topic",
    "outcome",
    "severity",
    "commands",
    "tags",
    "depends_on",
    "author",
    "service",
)

_SELF_HEALING_NO_FIX = ("(intermediate operations not recorded)", "(aradaki islemler kaydedilmedi)")
_PLACE_BEFORE_ERROR = r"^\S++(?<=[\d):]) (?:- )?(?=error)"
# Bookkeeping that only joins rows, and the path of one person's checkout.
_SELF_HEALING_BOOKKEEPING = {
    "session",
    "project",
    "project_hash",
    "original_error_ts",
    "ts",
    "type",
    "fixed",
    "fix_command",
    "fix_description",
}

_ULTRATHINK_LABEL = (
    r"(?im)^(error|context|symptom|root cause|failed attempts|solution|prevention"
    r"|failed approach for|attempted|result|lesson)(?::|(?<=for) )"
)
_ULTRATHINK_LESSON_TAGS = {"bugfix", "failed approach"}


def kb_lessons(rows: Iterable[Row]) -> Iterator[Lesson | Note]:
    """The lessons in the JSON Lines of `kb export`, whose records pass through as they are.

    A record with no `history` was not written by kb, and may use other tools' words for its files
    and its status.
    """
    for source, _, record in rows:
        if "history" not in record:
            if "files" not in map(known_key, record) and (name := files_key(record)):
                record["files"] = record.pop(name)
            if is_resolved(record.get("status")):
                record["status"] = "active"
                yield Note(source, READ_AS_ACTIVE)
        yield own_lesson(source, record)


def own_lesson(source: str, record: dict[str, Any]) -> Lesson:
    """A lesson for a record that is already under kb's keys."""
    given = {known_key(key): value for key, value in record.items()}
    names = [given.get(key) or "" for key in ("id", "title", "rule", "topic", "error")]
    return Lesson(record, source, "kb", digest(json.dumps(names)))


def mulch_records(all_rows: Iterable[Row]) -> Iterator[Record | Skipped]:
    """The records of mulch's `.mulch/expertise/DOMAIN.jsonl` and `.mulch/archive/DOMAIN.jsonl`.

    Of several rows with one id the latest stands, and earlier resolutions become alternative fixes.
    """
    versions: dict[tuple[str, object], list[Row]] = {}
    for row in all_rows:
        id_ = to_text(row.values.get("id")) or len(versions)
        versions.setdefault((row.path.stem, id_), []).append(row)
    for rows in versions.values():
        # A union merge leaves several versions of a record, in any order.
        *older, latest = sorted(rows, key=_written_at)
        story = normalised(to_text(latest.values.get("description")))
        earlier_fixes = []
        for row in older:
            if normalised(to_text(row.values.get("description"))) != story:
                yield Skipped(row.source, f"replaced by the newer version at {latest.source}")
            elif row.values.get("resolution") != latest.values.get("resolution"):
                earlier_fixes.append(row.values.get("resolution"))
        yield _mulch_record(latest, earlier_fixes)


def self_healing_records(all_rows: Iterable[Row]) -> Iterator[Record]:
    """The records of self-healing's errors.jsonl and fixes.jsonl, and their copies for projects.

    A failure's error and its fix are separate rows, which are joined. The same error in one project
    is one record with a count.
    """
    failures: dict[tuple[str, ...], list[Row]] = {}
    for row in all_rows:
        failures.setdefault(_failure_of(row.values), []).append(row)
    recurrences: dict[tuple[str, ...], list[Record]] = {}
    for rows in failures.values():
        record = _self_healing_record(rows)
        error, project = record.fields["error"], record.fields["project"]
        recurrences.setdefault((error, project, record.left_out), []).append(record)
    yield from map(_counted, recurrences.values())


def ultrathink_records(rows: Iterable[Row]) -> list[Record]:
    """The records of ultrathink's memories: a JSON object each, whose `content` is labelled text.

    A memory of a failed approach joins the one that solves the same error, if there is one.
    """
    records = list(map(_ultrathink_record, rows))
    solved = {record.identity: record for record in records if record.fields.get("fix")}
    kept = []
    for record in records:
        solution = solved.get(record.identity)
        if solution and record.identity and record.fields.get("outcome") == "failure":
            (dead_end,) = record.fields["failed_approaches"]
            result = ". ".join(filter(None, (dead_end["result"], record.fields["prevention"])))
            solution.fields["failed_approaches"].append(dead_end | {"result": result})
        else:
            kept.append(record)
    return kept


def cachly_record(row: Row) -> Record:
    """The record for a line of `cachly export`."""
    # `confidence` and `recall_count` stay in the rest: cachly raises both on a mere read.
    rest = row.values
    fields = take(rest, **{key: key for key in _CACHLY_KEYS})
    fields |= take(rest, files="file_paths", what="context", group="group", last_seen="ts")
    topic = to_text(fields.get("topic"))
    category, colon, slug = topic.partition(":")
    worked, failed = (to_text(rest.pop(key, "")) for key in ("what_worked", "what_failed"))
    if normalised(to_text(fields.get("outcome"))) == "failure":
        # In a failed lesson, `what_worked` holds the attempt.
        attempts = list(dict.fromkeys(filter(None, (failed, worked))))
        fields |= {"failed_approaches": attempts}
        fields |= {"rule": f"Did not work: {attempts[0]}"} if attempts else {}
    else:
        fields |= {"fix": worked, "failed_approaches": [failed] if failed else []}
    fields["title"] = title_from(failed) or (slug or topic).replace("-", " ").capitalize()
    fields["category"] = category if colon and category != "auto" else ""
    trail = [step.get("ts") for step in to_items(rest.get("audit_trail")) if isinstance(step, dict)]
    fields["first_seen"] = min(filter(None, map(to_text, trail)), default="")

    visibility = normalised(to_text(rest.pop("visibility", "team")))
    fields["visibility"] = visibility if visibility in ("team", "public") else "private"
    left_out = "limited to a group" if "group" in fields else ""
    if fields["visibility"] == "private":
        left_out = "private"
    return Record(row.source, fields, rest, topic, left_out)


def _written_at(row: Row) -> list[str]:
    return [to_text(row.values.get(key)) for key in ("recorded_at", "archived_at")]


def _mulch_record(row: Row, earlier_fixes: list[Any]) -> Record:
    rest = row.values
    if row.path.absolute().parent.name == "archive":
        rest.setdefault("status", "archived")
    kind = normalised(to_text(rest.get("type", "failure")))
    fields = take(rest, title="name") | take(rest, title="title")
    fields |= take(rest, what="description", fix="resolution", rule="content", cause="rationale")
    fields |= take(rest, tags="tags", files="files", author="owner", first_seen="recorded_at")
    fields |= take(rest, status="status", archive_reason="archive_reason")
    fields |= {"category": row.path.stem, "alternatives": list(to_list(earlier_fixes))}
    if normalised(to_text(fields.get("status"))) == "draft":
        fields |= {"status": "active", "needs_review": True}
    outcomes = to_items(rest.get("outcomes") or rest.get("outcome"))
    if outcomes and isinstance(outcomes[-1], dict):
        fields["outcome"] = outcomes[-1].get("status")

    left_out = "" if kind == "failure" else f"a {kind} record, not a failure"
    if "auto-recorded" in to_list(fields.get("tags")) and "fix" not in fields:
        left_out = "an automatic notice with no resolution"
    return Record(row.source, fields, rest, to_text(rest.get("id")), left_out)


def _failure_of(values: dict[str, Any]) -> tuple[str, ...]:
    """A key that is the same for all the rows about one failure, since rows have no id.

    The examples that the tool ships all share a time and a command, so their snippet counts too.
    """
    time = values.get("original_error_ts") or values.get("ts")
    canned = values.get("error_snippet") if values.get("session") == "preloaded" else ""
    return tuple(map(to_text, (values.get("project_hash"), values.get("command"), time, canned)))


def _self_healing_record(rows: list[Row]) -> Record:
    source = rows[0].source
    rows = sorted(rows, key=lambda row: "original_error_ts" not in row.values)
    rest = {key: value for row in rows for key, value in row.values.items()}  # the error row wins
    root = to_text(rest.get("project")).rstrip("/\\")

    def relative(value: object) -> str:
        text = printable(to_text(value))
        return text.replace(f"{root}/", "") if "/" in root else text

    fixes = (relative(row.values.get("fix_description")).strip(" ;") for row in rows)
    fix = next((fix for fix in fixes if fix and fix not in _SELF_HEALING_NO_FIX), "")
    error, command = relative(rest.pop("error_snippet", "")), relative(rest.pop("command", ""))
    files = (*to_list(rest.pop("context_files", ())), *to_list(rest.pop("fix_files", ())))
    stated = next(iter(diagnose(error).key_lines), error or command)
    title = title_from(re.sub(_PLACE_BEFORE_ERROR, "", stated))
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
    rest = {
        key: relative(value) for key, value in rest.items() if key not in _SELF_HEALING_BOOKKEEPING
    }
    return Record(source, fields, rest, error, left_out)


def _counted(records: list[Record]) -> Record:
    """One error that came back: the latest fix stands, and the others become alternatives."""
    records = sorted(records, key=lambda record: to_text(record.fields["first_seen"]))
    first, last = records[0].fields, records[-1].fields
    others = [record.fields["fix"] for record in records if record.fields["fix"] != last["fix"]]
    span = {"first_seen": first["first_seen"], "last_seen": last["first_seen"]}
    return records[-1]._replace(fields=last | span | {"xN": len(records), "alternatives": others})


def shieldcortex_record(row: Row) -> Record:
    """The record for an item of ShieldCortex's mistakes.json, whose ids can repeat."""
    rest = row.values
    fields = take(rest, title="what", cause="why", rule="rule", what="task_context", tags="tags")
    fields |= take(rest, severity="severity", category="category", status="status")
    fields |= take(rest, author="agent", first_seen="timestamp", xN="recurrences")
    with suppress(InvalidData):  # a count that cannot be read is reported with the others
        fields["xN"] = to_count(fields.get("xN", 0)) + 1
    return Record(row.source, fields, rest)


def _ultrathink_record(row: Row) -> Record:
    rest = row.values
    epoch = re.match(r"\d{13}(?!\d)", row.path.name)
    start, *labelled = re.split(_ULTRATHINK_LABEL, to_text(rest.pop("content", "")))
    parts: dict[str, str] = {}
    for label, text in zip(labelled[::2], labelled[1::2], strict=True):
        known = parts.get(label.lower())
        parts[label.lower()] = f"{known}\n{text.strip()}" if known else text.strip()
    error = parts.get("error") or parts.get("failed approach for", "").removesuffix(":")
    story = (start.strip(), parts.get("symptom"), parts.get("context"))
    attempts = items(parts.get("failed attempts", ""))
    if len(attempts) == 1:
        attempts = [attempt.strip() for attempt in attempts[0].split("; ")]
    prevention = parts.get("prevention") or parts.get("lesson", "")
    scope = to_text(rest.pop("scope", ""))
    fields = take(rest, importance="importance", confidence="confidence", tags="tags") | {
        "title": title_from(error),
        "rule": re.sub(r"^(Convention|Test|Lint rule|Type guard): ", "", opening(prevention)),
        "error": error,
        "what": "\n\n".join(filter(None, story)),
        "cause": parts.get("root cause"),
        "fix": parts.get("solution"),
        "prevention": prevention,
        "failed_approaches": attempts,
        "project": scope.removeprefix("project/") if scope != "global" else "",
        "first_seen": rest.pop("created_at", epoch[0] if epoch else date_in(row.path.name)),
    }
    if "attempted" in parts:
        attempt = {"tried": parts["attempted"], "result": parts.get("result", "")}
        if fields["fix"]:
            fields["failed_approaches"] = [*attempts, attempt]
        else:
            fields |= {"failed_approaches": [attempt], "outcome": "failure"}
    elif not parts:
        fields["rule"] = opening(start)

    category = normalised(to_text(rest.get("category", "insight")))
    tags = set(map(normalised, to_list(fields.get("tags"))))
    is_lesson = error or category == "solution" or tags & _ULTRATHINK_LESSON_TAGS
    left_out = "" if is_lesson else f"filed as {category}, not as an error"
    return Record(row.source, fields, rest, normalised(error), left_out)
