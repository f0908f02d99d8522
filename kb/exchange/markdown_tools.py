"""Readers for the four tools that keep lessons in Markdown of a fixed layout.

They are Claude Code's memory, compound-engineering, mistake-learning and self-improving-agent.
Markdown in no tool's layout is read by `lessons`. docs/reference/import.md describes each format.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from kb.core.text import normalised, one_line
from kb.exchange import lessons
from kb.exchange.document import Document, Skipped
from kb.exchange.headings import without_date
from kb.exchange.labels import Part, fields_of, heading_parts, key_of, labelled_parts
from kb.exchange.outline import (
    Section,
    blocks,
    is_bullet,
    items,
    lines_of,
    outline,
    split_note,
    text_of,
    walk,
    without_bullet,
)
from kb.exchange.quoting import plain
from kb.exchange.record import Prose, Record, date_in, take
from kb.model.values import to_items, to_text

NOTE_TYPES = ("feedback", "project", "user", "reference")
_ABOUT_LESSONS = r"(?i)lesson|learning|mistake|gotcha|pitfall|feedback"
_LINK_TO_NOTE = r"(?m)^ {0,3}[-*] \**+\[[^\]\n]*+\]\([^)\n]*+(?<=\.md)\).*"

_NOT_SOLUTIONS = ("critical-patterns", "readme", "index", "template", "_template")

# A line of mistake-learning: `- [HIGH][FIXED] [id] trigger → fix (x3, 2026-05-02) →detail`
INDEX_LINE = re.compile(
    r"\**+\[(?P<severity>high|med|medium|low|critical)\]\**+ *+(?P<fixed>\[fixed[^\]]*+\])? *+"
    r"(?:\[(?P<id>[\w.-]++)\](?!\())?(?P<text>.*)",
    re.IGNORECASE,
)
_COUNT_AND_DATE = r"\([x×] ?(\d{1,9})(?:, ?([^()]{1,40}+))?\)"
_SHIPPED_EXAMPLES = ("py-command", "ps-null-coalesce", "bash-wsl")

# A heading of self-improving-agent: `## [ERR-20260501-002] name`
LEARNING_HEADING = re.compile(r"\[?((ERR|LRN|FEAT)-\d[\d-]{5,9}-\w++)\]?[ :]*+(.*)", re.IGNORECASE)
_DATES = ("first_seen", "last_seen")
_RESOLUTION_FACTS = ("resolved", "commit pr")
_SUGGESTIONS = ("suggested fix", "suggested action")
_PREAMBLE = (
    r"(status|category|priority) (definitions|guidelines|values)|categories|areas"
    r"|(entry )?(format|template)|skill extraction.*|how to (write|add) an entry"
)


def read_claude_memory(documents: list[Document]) -> Iterator[Record | Skipped]:
    """Read Claude Code's memory folder: a note in each file, and MEMORY.md as the index.

    A file with no type, such as an index that has text of its own, is read as free-form lessons.
    """
    for document in documents:
        if note_type(document):
            yield _memory_note(document)
            continue
        found = list(lessons.read([document._replace(text=_without_index(document.text))]))
        yield from (_loose_note(document, record) for record in found)
        if not found and len(documents) == 1:
            yield Skipped(document.at(), "only an index; import the folder that holds it")


def note_type(document: Document) -> str:
    """The type of a memory note, such as "feedback", from its front matter or its name; or "".

    It is in lower case, and need not be one of NOTE_TYPES.
    """
    keys, _ = split_note(document.text)
    nested = keys.get("metadata")
    written = keys.get("type") or (nested.get("type") if isinstance(nested, dict) else "")
    prefix = re.split("[-_]", document.path.name)[0]
    return normalised(to_text(written)) or (prefix if prefix in NOTE_TYPES else "")


def read_compound_engineering(documents: list[Document]) -> Iterator[Record | Skipped]:
    """Read compound-engineering's docs/solutions/, where each file is a lesson."""
    for document in documents:
        if document.text.strip():
            yield _compound_engineering_record(document)
        else:
            yield Skipped(document.at(), "the file is empty")


def read_mistake_learning(documents: list[Document]) -> Iterator[Record | Skipped]:
    """Read mistake-learning's index, detail and archive files.

    Each entry is one line that matches INDEX_LINE. The prose under a heading that names its `[id]`
    says what happened.
    """
    records: dict[tuple[str, str], Record] = {}
    details: dict[str, tuple[str, str]] = {}
    sections = ((d, section) for d in documents for section in walk(outline(lines_of(d.text))))
    for document, section in sections:
        named = re.search(r"\[([\w.-]++)\]", re.sub(r"\[[A-Z]++\]", "", section.title))
        prose = []
        for block in blocks(section.body):
            source, text = document.at(block[0].number), text_of(without_bullet(block))
            if entry := INDEX_LINE.fullmatch(one_line(text)):
                _add_or_join(records, _mistake_learning_record(entry, source, document, section))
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


def read_self_improving_agent(documents: list[Document]) -> Iterator[Record]:
    """Read self-improving-agent's `.learnings/ERRORS.md` and `LEARNINGS.md`."""
    for document in documents:
        root = outline(lines_of(document.text))
        entries = _take_entries(root)
        for top in (root, *(child for child in root.children if child.level == 1)):
            top.body = [line for block in blocks(top.body) if is_bullet(block) for line in block]
        yield from (_self_improving_agent_record(document, section) for section in entries)
        # Agents drift from the template, and go on in free form below its preamble.
        yield from lessons.lessons_in(root, lessons.Context(document))


def _without_index(text: str) -> str:
    """Blank the links to notes and the tables of them, keeping the line numbers."""

    def blanked(table: re.Match[str]) -> str:
        return "\n" * table[0].count("\n") if ".md" in table[0] else table[0]

    return re.sub(r"(?m)^(?:\|.*\n?)++", blanked, re.sub(_LINK_TO_NOTE, "", text))


def _memory_note(document: Document) -> Record:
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
    """The record, marked to be left out unless it has a fix or is filed as a lesson.

    Memory that is kept as free text holds mostly facts about the project.
    """
    about = f"{document.path.stem} {record.rest.get('under', '')} {record.fields.get('title', '')}"
    if re.search(_ABOUT_LESSONS, about) or record.fields.get("fix"):
        return record
    return record._replace(left_out=record.left_out or "a memory that is not marked as a lesson")


def _compound_engineering_record(document: Document) -> Record:
    rest, body = split_note(document.text)
    heading, note = _under_title(outline(body))
    fields = fields_of(heading_parts(note))
    name, folder = document.path.stem, document.folders[-1]

    if summary := fields.pop("title", ""):
        fields["what"] = f"{summary}\n\n{fields.get('what', '')}"
    title = rest.pop("title", "") or heading or without_date(name).replace("-", " ").capitalize()
    date = next((rest.pop(key) for key in ("date", "created", "created_date") if key in rest), "")
    category = to_text(rest.pop("category", "") or rest.get("problem_type", ""))
    category = category.strip("/").rpartition("/")[2] or ("" if folder == "solutions" else folder)
    fields |= take(rest, severity="severity", tags="tags", rule="rule", domain="module")
    fields |= take(rest, last_seen="last_updated", failed_approaches="failed_approaches")
    fields["first_seen"] = date or fields.get("first_seen") or date_in(name)
    fields |= {"title": title, "category": category.replace("_", "-")}

    symptoms = [to_text(item) for item in to_items(rest.pop("symptoms", ()))]
    if unsaid := [f"- {symptom}" for symptom in symptoms if symptom not in fields.get("what", "")]:
        fields["what"] = "\n".join([fields.get("what", ""), "", *unsaid])
    if "cause" not in fields:  # the template explains the cause under "Why This Works"
        why = [label for label in fields["sections"] if label.lower().startswith("why this works")]
        cause = to_text(rest.get("root_cause")).replace("_", " ")
        fields["cause"] = fields["sections"].pop(why[0]) if why else cause
    left_out = "a digest or an index, not one lesson" if name.lower() in _NOT_SOLUTIONS else ""
    text = "\n\n".join(filter(None, (text_of(note.whole()), "\n".join(unsaid))))
    prose = Prose(to_text(title), text, is_section=True)
    return Record(document.at(1), fields, rest, name, left_out, prose)


def _under_title(root: Section) -> tuple[str, Section]:
    """The `#` heading, and the note as if that heading were not there."""
    if not root.children or root.children[0].level > 1:
        return "", root
    top, *others = root.children
    body = root.body + top.body if text_of(root.body) else top.body
    return top.title, Section("", 0, 1, body, top.children + others)


def _add_or_join(records: dict[tuple[str, str], Record], record: Record) -> None:
    """Add a record, or join it to the same entry from another file.

    The archive knows an entry's status, and the index its category.
    """
    known = records.setdefault((record.identity, normalised(record.fields["title"])), record)
    known.fields["xN"] = max(known.fields["xN"], record.fields["xN"])
    known.fields["last_seen"] = max(known.fields["last_seen"], record.fields["last_seen"])
    known.fields["category"] = known.fields["category"] or record.fields["category"]
    if record.fields["fix"] != known.fields["fix"]:
        known.fields.setdefault("alternatives", []).append(record.fields["fix"])
    if record.fields["status"] == "archived":
        known.fields.update(status="archived", archive_reason=record.fields["archive_reason"])


def _mistake_learning_record(
    entry: re.Match[str], source: str, document: Document, section: Section
) -> Record:
    stamps = re.findall(_COUNT_AND_DATE, entry["text"])
    count, date = stamps[-1] if stamps else ("1", "")
    text = re.sub(r"(?:→|->) ?detail\b", "", re.sub(_COUNT_AND_DATE, "", entry["text"]))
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
    is_shipped = id_ in _SHIPPED_EXAMPLES and (count, date) == ("1", "2026-01-01")
    left_out = "an example that the skill ships with" if is_shipped else ""
    return Record(source, fields, {"id": id_} if id_ else {}, id_, left_out)


def _take_entries(section: Section) -> list[Section]:
    """Remove the entries, and the preamble's tables, from an outline."""
    entries, others = [], []
    for child in section.children:
        if LEARNING_HEADING.match(plain(child.title)):
            entries += [child, *_take_entries_below(child)]
        elif entries and child.level > 1 and _is_part(child.title):  # a part, one level too high
            entries[-1].children.append(child)
        else:
            entries += _take_entries(child)
            others += [] if re.fullmatch(_PREAMBLE, normalised(child.title)) else [child]
    section.children = others
    return entries


def _take_entries_below(entry: Section) -> list[Section]:
    nested = [child for child in entry.children if LEARNING_HEADING.match(plain(child.title))]
    entry.children = [child for child in entry.children if child not in nested]
    return nested


def _is_part(title: str) -> bool:
    return bool(key_of(title)) or normalised(title) in ("metadata", *_SUGGESTIONS)


def _self_improving_agent_record(document: Document, section: Section) -> Record:
    heading = LEARNING_HEADING.match(plain(section.title))
    assert heading
    id_, kind, name = heading[1], heading[2].upper(), heading[3]
    parts, rest = [], {"id": id_, "name": name}
    suggestion = resolution = error = ""
    for part in heading_parts(section):
        label = normalised(part.label)
        if label in _SUGGESTIONS:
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
            rest |= {
                fact.label: fact.text
                for fact in facts
                if normalised(fact.label) in _RESOLUTION_FACTS
            }
            resolution = "\n\n".join(
                _as_text(f) for f in facts if normalised(f.label) not in _RESOLUTION_FACTS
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
    fields |= _learning_advice(kind, fields, suggestion, resolution) | _learning_status(
        kind, fields
    )
    left_out = "a feature request" if kind == "FEAT" else ""
    if re.search("XXX$", id_):
        left_out = "a template"
    return Record(document.at(section.line), fields, rest, id_, left_out)


def _facts(text: str) -> list[Part]:
    """The bullets of a text such as `- Tags: a, b`, each as a label and its text."""
    matches = (
        (re.match(r"\**+([\w /-]{1,30}+)\**+:\**+\s*+(.*)", i, re.S), i) for i in items(text)
    )
    return [Part(match[1], match[2]) if match else Part("", item) for match, item in matches]


def _as_text(note: Part) -> str:
    return note.text if normalised(note.label) in ("", "notes") else f"{note.label}: {note.text}"


def _learning_advice(
    kind: str, fields: dict[str, Any], suggestion: str, resolution: str
) -> dict[str, Any]:
    fix = "\n\n".join(filter(None, (fields.get("fix"), resolution)))
    if kind == "LRN":
        prevention = "\n\n".join(filter(None, (suggestion, fields.get("prevention"))))
        return {"fix": fix, "prevention": prevention}
    # A suggested fix is a guess, made before the resolution.
    return {"fix": fix or suggestion, "alternatives": [suggestion] if fix and suggestion else []}


def _learning_status(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    status = normalised(fields.get("status", "pending"))
    if status.startswith(("pending", "in progress", "open")):
        return {"status": "active", "needs_review": True}
    if kind == "LRN" and not status.startswith(("wont", "archived", "superseded", "deprecated")):
        return {"status": "active"}  # a learning that was acted on still holds
    if status == "fixed":  # this tool's users mean "resolved" by it
        return {"status": "resolved"}
    return {}
