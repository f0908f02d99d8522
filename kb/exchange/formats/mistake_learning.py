"""mistake-learning's mistakes-index.md, mistakes-detail.md and mistakes-archive.md.

- [HIGH][FIXED] [id] trigger → fix (x3, 2026-05-02) →detail
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kb.exchange.document import Document
from kb.exchange.draft import Draft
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
from kb.exchange.result import Skipped
from kb.text import normalised, one_line

ENTRY = re.compile(
    r"\**+\[(?P<severity>high|med|medium|low|critical)\]\**+ *+(?P<fixed>\[fixed[^\]]*+\])? *+"
    r"(?:\[(?P<id>[\w.-]++)\](?!\())?(?P<text>.*)",
    re.IGNORECASE,
)
_STAMP = r"\([x×] ?(\d{1,9})(?:, ?([^()]{1,40}+))?\)"
_SHIPPED = ("py-command", "ps-null-coalesce", "bash-wsl")


def read(documents: list[Document]) -> Iterator[Draft | Skipped]:
    drafts: dict[tuple[str, str], Draft] = {}
    details: dict[str, tuple[str, str]] = {}
    for document in documents:
        for section in walk(outline(lines_of(document.text))):
            named = re.search(r"\[([\w.-]++)\]", re.sub(r"\[[A-Z]++\]", "", section.title))
            prose = []
            for block in blocks(section.body):
                source, text = document.at(block[0].number), text_of(without_bullet(block))
                if entry := ENTRY.fullmatch(one_line(text)):
                    _add(drafts, _draft(entry, source, document, section))
                elif named:
                    prose += block
                elif is_bullet(block) and normalised(text) != "none yet":
                    yield Skipped(source, "not in the form `[SEVERITY] [id] trigger → fix`")
            if named and prose:
                details[named[1]] = (document.at(section.line), text_of(prose))
    for draft in drafts.values():
        if draft.identity in details:
            draft.fields["what"] = details.pop(draft.identity)[1]
        yield draft
    for id_, (source, _) in details.items():
        yield Skipped(source, f"details of [{id_}], whose entry is in none of these files")


def _add(drafts: dict[tuple[str, str], Draft], draft: Draft) -> None:
    """An entry can be in two files. The archive knows its status, and the index its category."""
    known = drafts.setdefault((draft.identity, normalised(draft.fields["title"])), draft)
    known.fields["xN"] = max(known.fields["xN"], draft.fields["xN"])
    known.fields["last_seen"] = max(known.fields["last_seen"], draft.fields["last_seen"])
    known.fields["category"] = known.fields["category"] or draft.fields["category"]
    if draft.fields["fix"] != known.fields["fix"]:
        known.fields.setdefault("alternatives", []).append(draft.fields["fix"])
    if draft.fields["status"] == "archived":
        known.fields.update(status="archived", archive_reason=draft.fields["archive_reason"])


def _draft(entry: re.Match[str], source: str, document: Document, section: Section) -> Draft:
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
    return Draft(source, fields, {"id": id_} if id_ else {}, id_, left_out)
