"""mistake-learning's mistakes-index.md, mistakes-detail.md and mistakes-archive.md.

- [HIGH][FIXED] [id] trigger → fix (x3, 2026-05-02) →detail
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kb.core.text import normalised, one_line
from kb.exchange.document import Document
from kb.exchange.outline import (
    Section,
    blocks,
    is_bullet,
    lines_of,
    outline,
    text_of,
    walk,
    without_bullet,
)
from kb.exchange.record import Record
from kb.exchange.result import Skipped

ENTRY = re.compile(
    r"\**+\[(?P<severity>high|med|medium|low|critical)\]\**+ *+(?P<fixed>\[fixed[^\]]*+\])? *+"
    r"(?:\[(?P<id>[\w.-]++)\](?!\())?(?P<text>.*)",
    re.IGNORECASE,
)
_STAMP = r"\([x×] ?(\d{1,9})(?:, ?([^()]{1,40}+))?\)"
_SHIPPED = ("py-command", "ps-null-coalesce", "bash-wsl")


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    records: dict[tuple[str, str], Record] = {}
    details: dict[str, tuple[str, str]] = {}
    for document in documents:
        for section in walk(outline(lines_of(document.text))):
            named = re.search(r"\[([\w.-]++)\]", re.sub(r"\[[A-Z]++\]", "", section.title))
            prose = []
            for block in blocks(section.body):
                source, text = document.at(block[0].number), text_of(without_bullet(block))
                if entry := ENTRY.fullmatch(one_line(text)):
                    _add(records, _record(entry, source, document, section))
                elif named:
                    prose += block
                elif is_bullet(block) and normalised(text) != "none yet":
                    yield Skipped(source, "not in the form `[SEVERITY] [id] trigger → fix`")
            if named and prose:
                details[named[1]] = (document.at(section.line), text_of(prose))
    for record in records.values():
        if record.identity in details:
            record.fields["what"] = details.pop(record.identity)[1]
        yield record
    for id_, (source, _) in details.items():
        yield Skipped(source, f"details of [{id_}], whose entry is in none of these files")


def _add(records: dict[tuple[str, str], Record], record: Record) -> None:
    """An entry can be in two files. The archive knows its status, and the index its category."""
    known = records.setdefault((record.identity, normalised(record.fields["title"])), record)
    known.fields["xN"] = max(known.fields["xN"], record.fields["xN"])
    known.fields["last_seen"] = max(known.fields["last_seen"], record.fields["last_seen"])
    known.fields["category"] = known.fields["category"] or record.fields["category"]
    if record.fields["fix"] != known.fields["fix"]:
        known.fields.setdefault("alternatives", []).append(record.fields["fix"])
    if record.fields["status"] == "archived":
        known.fields.update(status="archived", archive_reason=record.fields["archive_reason"])


def _record(entry: re.Match[str], source: str, document: Document, section: Section) -> Record:
    stamps = re.findall(_STAMP, entry["text"])
    count, date = stamps[-1] if stamps else ("1", "")
    text = re.sub(r"(?:→|->) ?detail\b", "", re.sub(_STAMP, "", entry["text"]))
    trigger, arrow, fix = text.rpartition("→" if "→" in text else " -> ")
    is_archived = "archive" in f"{document.path.name} {section.title}".lower()
    is_category = section.level > 1 and not is_archived and "[" not in section.title
    fields = {
        "title": (trigger if arrow else text).strip(),
        "fix": fix.strip() if arrow else "",
        "severity": entry["severity"],
        "category": section.title.lower() if is_category else "",
        "status": "archived" if is_archived else "fixed" if entry["fixed"] else "active",
        "archive_reason": "fixed" if is_archived and entry["fixed"] else "",
        "xN": int(count),
        "last_seen": date,
    }
    id_ = entry["id"] or ""
    is_shipped = id_ in _SHIPPED and (count, date) == ("1", "2026-01-01")
    left_out = "an example that the skill ships with" if is_shipped else ""
    return Record(source, fields, {"id": id_} if id_ else {}, id_, left_out)
