"""ultrathink's memories: a JSON object each, whose `content` is labelled text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kb.core.text import normalised
from kb.exchange.document import Document
from kb.exchange.json_rows import Row, foreign_rows
from kb.exchange.one_liners import opening, title_from
from kb.exchange.outline import items
from kb.exchange.record import Record, date_in, take
from kb.exchange.result import Skipped
from kb.model.values import to_list, to_text

_LABEL = (
    r"(?im)^(error|context|symptom|root cause|failed attempts|solution|prevention"
    r"|failed approach for|attempted|result|lesson)(?::|(?<=for) )"
)
_LESSON_TAGS = {"bugfix", "failed approach"}


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    records = []
    for document in documents:
        epoch = re.match(r"\d{13}(?!\d)", document.path.name)
        for row in foreign_rows([document]):
            if isinstance(row, Skipped):
                yield row
            else:
                records.append(_record(row, epoch[0] if epoch else date_in(document.path.name)))
    solved = {record.identity: record for record in records if record.fields.get("fix")}
    for record in records:
        solution = solved.get(record.identity)
        if solution and record.identity and record.fields.get("outcome") == "failure":
            (dead_end,) = record.fields["failed_approaches"]
            result = ". ".join(filter(None, (dead_end["result"], record.fields["prevention"])))
            solution.fields["failed_approaches"].append(dead_end | {"result": result})
    for record in records:
        is_dead_end = record.fields.get("outcome") == "failure"
        if not (is_dead_end and record.identity and record.identity in solved):
            yield record


def _record(row: Row, date: str) -> Record:
    rest = row.values
    start, *labelled = re.split(_LABEL, to_text(rest.pop("content", "")))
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
        "first_seen": rest.pop("created_at", date),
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
    is_lesson = error or category == "solution" or tags & _LESSON_TAGS
    left_out = "" if is_lesson else f"filed as {category}, not as an error"
    return Record(row.source, fields, rest, normalised(error), left_out)
