"""The JSON Lines of `cachly export`."""

from __future__ import annotations

from collections.abc import Iterator

from kb.core.text import normalised
from kb.exchange.document import Document
from kb.exchange.json_rows import Row, foreign_rows
from kb.exchange.one_liners import title_from
from kb.exchange.record import Record, take
from kb.exchange.result import Skipped
from kb.model.values import to_items, to_text

_SAME_KEYS = ("topic", "outcome", "severity", "commands", "tags", "depends_on", "author", "service")


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    for row in foreign_rows(documents):
        yield _record(row) if isinstance(row, Row) else row


def _record(row: Row) -> Record:
    # `confidence` and `recall_count` stay in the rest: cachly raises both on a mere read.
    rest = row.values
    fields = take(rest, **{key: key for key in _SAME_KEYS})
    fields |= take(rest, files="file_paths", what="context", group="group", last_seen="ts")
    topic = to_text(fields.get("topic"))
    category, colon, slug = topic.partition(":")
    worked, failed = (to_text(rest.pop(key, "")) for key in ("what_worked", "what_failed"))
    if (
        normalised(to_text(fields.get("outcome"))) == "failure"
    ):  # `what_worked` then holds the attempt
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
