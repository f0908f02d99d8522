"""compound-engineering's docs/solutions/: one Markdown file with front matter for each lesson."""

from __future__ import annotations

from collections.abc import Iterator

from kb.exchange.document import Document
from kb.exchange.front_matter import split_note
from kb.exchange.headings import without_date
from kb.exchange.labels import fields_of, heading_parts
from kb.exchange.outline import Section, outline, text_of
from kb.exchange.record import Prose, Record, date_in, take
from kb.exchange.result import Skipped
from kb.model.values import to_items, to_text

_DIGESTS = ("critical-patterns", "readme", "index", "template", "_template")


def read(documents: list[Document]) -> Iterator[Record | Skipped]:
    for document in documents:
        if document.text.strip():
            yield _record(document)
        else:
            yield Skipped(document.at(), "the file is empty")


def _record(document: Document) -> Record:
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
    left_out = "a digest or an index, not one lesson" if name.lower() in _DIGESTS else ""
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
