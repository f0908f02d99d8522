"""Claude Code's memory folder: a note in each file, and MEMORY.md as their index."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kb.core.text import normalised
from kb.exchange.document import Document
from kb.exchange.formats import lessons
from kb.exchange.front_matter import split_note
from kb.exchange.labels import fields_of, labelled_parts
from kb.exchange.outline import outline, text_of
from kb.exchange.record import Record
from kb.exchange.result import Skipped
from kb.model.values import to_text

NOTE_TYPES = ("feedback", "project", "user", "reference")
_ABOUT_LESSONS = r"(?i)lesson|learning|mistake|gotcha|pitfall|feedback"
_LINK_TO_NOTE = r"(?m)^ {0,3}[-*] \**+\[[^\]\n]*+\]\([^)\n]*+(?<=\.md)\).*"


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    for document in documents:
        if note_type(document):
            yield _note(document)
            continue
        found = list(lessons.read([document._replace(text=_without_index(document.text))]))
        yield from (_loose_note(document, record) for record in found)
        if not found and len(documents) == 1:
            yield Skipped(document.at(), "only an index; import the folder that holds it")


def _without_index(text: str) -> str:
    """Blank the links to notes and the tables of them, keeping the line numbers."""

    def blanked(table: re.Match[str]) -> str:
        return "\n" * table[0].count("\n") if ".md" in table[0] else table[0]

    return re.sub(r"(?m)^(?:\|.*\n?)++", blanked, re.sub(_LINK_TO_NOTE, "", text))


def note_type(document: Document) -> str:
    keys, _ = split_note(document.text)
    nested = keys.get("metadata")
    written = keys.get("type") or (nested.get("type") if isinstance(nested, dict) else "")
    prefix = re.split("[-_]", document.path.name)[0]
    return normalised(to_text(written)) or (prefix if prefix in NOTE_TYPES else "")


def _note(document: Document) -> Record:
    rest, body = split_note(document.text)
    root = outline(body)
    titled = len(root.children) == 1 and not text_of(root.body)
    parts = labelled_parts((root.children[0] if titled else root).whole())
    fields = fields_of(part for part in parts if part.label)
    name, description = (to_text(rest.pop(key, "")) for key in ("name", "description"))
    is_slug = " " not in name
    fields["title"] = (description or re.sub("[-_]", " ", name)) if is_slug else name
    advice = "\n\n".join(part.text for part in parts if not part.label)
    story = ["" if is_slug else description, fields.get("what")]
    story += [advice] if "rule" in fields else []
    fields["what"] = "\n\n".join(filter(None, story))
    fields.setdefault("rule", advice or description)
    kind = note_type(document)
    if kind == "user":  # it describes a person, and so stays on this machine
        fields["visibility"] = "private"
    left_out = "" if kind == "feedback" else f"a {kind} note, not feedback"
    return Record(document.at(1), fields, rest, name or document.path.stem, left_out)


def _loose_note(document: Document, record: Record) -> Record:
    """Memory kept as free text holds mostly facts about the project, with some lessons."""
    about = f"{document.path.stem} {record.rest.get('under', '')} {record.fields.get('title', '')}"
    if re.search(_ABOUT_LESSONS, about) or record.fields.get("fix"):
        return record
    return record._replace(left_out=record.left_out or "a memory that is not marked as a lesson")
