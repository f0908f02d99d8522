"""self-improving-agent's .learnings/ERRORS.md and LEARNINGS.md."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from kb.core.text import normalised
from kb.exchange.document import Document
from kb.exchange.formats.lessons import Context, lessons_in
from kb.exchange.labels import Part, fields_of, heading_parts, key_of
from kb.exchange.one_liners import plain
from kb.exchange.outline import Section, blocks, is_bullet, items, lines_of, outline
from kb.exchange.record import Record, date_in

ENTRY = re.compile(r"\[?((ERR|LRN|FEAT)-\d[\d-]{5,9}-\w++)\]?[ :]*+(.*)", re.IGNORECASE)
_DATES = ("first_seen", "last_seen")
_STAMPS = ("resolved", "commit pr")
_PREAMBLE = (
    r"(status|category|priority) (definitions|guidelines|values)|categories|areas"
    r"|(entry )?(format|template)|skill extraction.*|how to (write|add) an entry"
)


def read(documents: list[Document]) -> Iterator[Record]:
    for document in documents:
        root = outline(lines_of(document.text))
        entries = _take_entries(root)
        for top in (root, *(child for child in root.children if child.level == 1)):
            top.body = [line for block in blocks(top.body) if is_bullet(block) for line in block]
        yield from (_record(document, section) for section in entries)
        # Agents drift from the template, and go on in free form below its preamble.
        yield from lessons_in(root, Context(document))


def _take_entries(section: Section) -> list[Section]:
    """Remove the entries, and the preamble's tables, from an outline."""
    entries, others = [], []
    for child in section.children:
        if ENTRY.match(plain(child.title)):
            entries += [child, *_take_entries_below(child)]
        elif entries and child.level > 1 and _is_part(child.title):  # a part, one level too high
            entries[-1].children.append(child)
        else:
            entries += _take_entries(child)
            others += [] if re.fullmatch(_PREAMBLE, normalised(child.title)) else [child]
    section.children = others
    return entries


def _take_entries_below(entry: Section) -> list[Section]:
    nested = [child for child in entry.children if ENTRY.match(plain(child.title))]
    entry.children = [child for child in entry.children if not ENTRY.match(plain(child.title))]
    return nested


def _is_part(title: str) -> bool:
    return bool(key_of(title)) or normalised(title) in (
        "metadata",
        "suggested fix",
        "suggested action",
    )


def _record(document: Document, section: Section) -> Record:
    heading = ENTRY.match(plain(section.title))
    assert heading
    id_, kind, name = heading[1], heading[2].upper(), heading[3]
    parts, rest = [], {"id": id_, "name": name}
    suggestion = resolution = error = ""
    for part in heading_parts(section):
        label = normalised(part.label)
        if label in ("suggested fix", "suggested action"):
            suggestion = part.text
        elif label == "error":  # always a tool's output, fenced or not
            error = part.text
        elif label == "metadata":
            for fact in _facts(part.text):
                if key_of(fact.label) or not fact.label:
                    parts.append(fact)
                else:
                    rest[fact.label] = fact.text
        elif label == "resolution":
            facts = _facts(part.text)
            rest |= {fact.label: fact.text for fact in facts if normalised(fact.label) in _STAMPS}
            resolution = "\n\n".join(
                _as_text(f) for f in facts if normalised(f.label) not in _STAMPS
            )
        else:
            parts.append(part)
    # Logged comes before the metadata's First-Seen, so a date may be given twice.
    days = [part for part in parts if key_of(part.label) in _DATES]
    fields = fields_of(part for part in parts if key_of(part.label) not in _DATES)
    written = sorted(date_in(day.text) or day.text for day in days) or [date_in(id_)]
    fields |= {"first_seen": written[0], "last_seen": written[-1]}
    fields |= {"error": error} if error else {}
    fields["title"] = fields.get("title") or (name if " " in name or not parts else "")
    fields |= _advice(kind, fields, suggestion, resolution) | _status(kind, fields)
    left_out = "a feature request" if kind == "FEAT" else ""
    if re.search("XXX$", id_):
        left_out = "a template"
    return Record(document.at(section.line), fields, rest, id_, left_out)


def _facts(text: str) -> list[Part]:
    """Bullets such as `- Tags: a, b`. One with no label keeps an empty one."""
    matches = (
        (re.match(r"\**+([\w /-]{1,30}+)\**+:\**+\s*+(.*)", i, re.S), i) for i in items(text)
    )
    return [Part(match[1], match[2]) if match else Part("", item) for match, item in matches]


def _as_text(note: Part) -> str:
    return note.text if normalised(note.label) in ("", "notes") else f"{note.label}: {note.text}"


def _advice(kind: str, fields: dict[str, Any], suggestion: str, resolution: str) -> dict[str, Any]:
    fix = "\n\n".join(filter(None, (fields.get("fix"), resolution)))
    if kind == "LRN":
        prevention = "\n\n".join(filter(None, (suggestion, fields.get("prevention"))))
        return {"fix": fix, "prevention": prevention}
    # A suggested fix is a guess, made before the resolution.
    return {"fix": fix or suggestion, "alternatives": [suggestion] if fix and suggestion else []}


def _status(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    status = normalised(fields.get("status", "pending"))
    if status.startswith(("pending", "in progress", "open")):
        return {"status": "active", "needs_review": True}
    if kind == "LRN" and not status.startswith(("wont", "archived", "superseded", "deprecated")):
        return {"status": "active"}  # a learning that was acted on still holds
    if status == "fixed":  # this tool's users mean "resolved" by it
        return {"status": "resolved"}
    return {}
