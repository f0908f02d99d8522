"""self-healing's errors.jsonl and fixes.jsonl, and the copies under project-contexts/."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from kb.diagnose.diagnosis import diagnose
from kb.exchange.document import Document
from kb.exchange.draft import Draft, take
from kb.exchange.json_rows import Row, foreign_rows
from kb.exchange.one_liners import rule_from, title_from
from kb.exchange.result import Skipped
from kb.model.values import to_list, to_text
from kb.text import printable

_NO_FIX = ("(intermediate operations not recorded)", "(aradaki islemler kaydedilmedi)")
_LOCATION = r"^\S++(?<=[\d):]) (?:- )?(?=error)"
# Bookkeeping that only joins rows, and the path of one person's checkout.
_SPENT = {"session", "project", "project_hash", "original_error_ts", "ts", "type"}
_SPENT |= {"fixed", "fix_command", "fix_description"}


def read(documents: list[Document]) -> Iterator[Draft | Skipped]:
    failures: dict[tuple[str, ...], list[Row]] = {}
    for row in foreign_rows(documents):
        if isinstance(row, Skipped):
            yield row
        else:
            failures.setdefault(_failure_of(row.values), []).append(row)
    recurrences: dict[tuple[str, ...], list[Draft]] = {}
    for rows in failures.values():
        draft = _draft(rows)
        error, project = draft.fields["error"], draft.fields["project"]
        recurrences.setdefault((error, project, draft.left_out), []).append(draft)
    yield from map(_counted, recurrences.values())


def _failure_of(values: dict[str, Any]) -> tuple[str, ...]:
    """Rows have no id. Canned ones all share a time and a command, so the snippet counts too."""
    time = values.get("original_error_ts") or values.get("ts")
    canned = values.get("error_snippet") if values.get("session") == "preloaded" else ""
    return tuple(map(to_text, (values.get("project_hash"), values.get("command"), time, canned)))


def _draft(rows: list[Row]) -> Draft:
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
        "rule": f"{title} → {rule_from(fix)}" if fix else "",  # an edit alone explains nothing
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
    return Draft(source, fields, rest, error, left_out)


def _counted(drafts: list[Draft]) -> Draft:
    """One error that came back: the latest fix stands, and the others become alternatives."""
    drafts = sorted(drafts, key=lambda draft: to_text(draft.fields["first_seen"]))
    first, last = drafts[0].fields, drafts[-1].fields
    others = [draft.fields["fix"] for draft in drafts if draft.fields["fix"] != last["fix"]]
    span = {"first_seen": first["first_seen"], "last_seen": last["first_seen"]}
    return drafts[-1]._replace(fields=last | span | {"xN": len(drafts), "alternatives": others})
