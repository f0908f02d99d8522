"""mulch's .mulch/expertise/DOMAIN.jsonl and .mulch/archive/DOMAIN.jsonl."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kb.core.text import normalised
from kb.exchange.document import Document
from kb.exchange.json_rows import Row, foreign_rows
from kb.exchange.record import Record, take
from kb.exchange.result import Skipped
from kb.model.values import to_items, to_list, to_text


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    versions: dict[tuple[str, object], list[Row]] = {}
    for document in documents:
        for row in foreign_rows([document]):
            if isinstance(row, Skipped):
                yield row
                continue
            if document.folders[-1] == "archive":
                row.values.setdefault("status", "archived")
            id_ = to_text(row.values.get("id")) or len(versions)
            versions.setdefault((document.path.stem, id_), []).append(row)
    for (domain, _), rows in versions.items():
        # A union merge leaves several versions of a record, in any order.
        *older, latest = sorted(rows, key=_written_at)
        story = normalised(to_text(latest.values.get("description")))
        earlier_fixes = []
        for row in older:
            if normalised(to_text(row.values.get("description"))) != story:
                yield Skipped(row.source, f"replaced by the newer version at {latest.source}")
            elif row.values.get("resolution") != latest.values.get("resolution"):
                earlier_fixes.append(row.values.get("resolution"))
        yield _record(latest, domain, earlier_fixes)


def _written_at(row: Row) -> list[str]:
    return [to_text(row.values.get(key)) for key in ("recorded_at", "archived_at")]


def _record(row: Row, domain: str, earlier_fixes: list[Any]) -> Record:
    rest = row.values
    kind = normalised(to_text(rest.get("type", "failure")))
    fields = take(rest, title="name") | take(rest, title="title")
    fields |= take(rest, what="description", fix="resolution", rule="content", cause="rationale")
    fields |= take(rest, tags="tags", files="files", author="owner", first_seen="recorded_at")
    fields |= take(rest, status="status", archive_reason="archive_reason")
    fields |= {"category": domain, "alternatives": list(to_list(earlier_fixes))}
    if normalised(to_text(fields.get("status"))) == "draft":
        fields |= {"status": "active", "needs_review": True}
    outcomes = to_items(rest.get("outcomes") or rest.get("outcome"))
    if outcomes and isinstance(outcomes[-1], dict):
        fields["outcome"] = outcomes[-1].get("status")

    left_out = "" if kind == "failure" else f"a {kind} record, not a failure"
    if "auto-recorded" in to_list(fields.get("tags")) and "fix" not in fields:
        left_out = "an automatic notice with no resolution"
    return Record(row.source, fields, rest, to_text(rest.get("id")), left_out)
