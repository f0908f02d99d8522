"""The reader for free-form Markdown, such as a team's lessons.md or CLAUDE.md.

A lesson is a heading with its text, a bullet, or a row of a table. One with a label such as `Rule:`
or `Fix:` has that for its rule, unless it stands under a heading such as "What not to do". Any
other becomes a draft, which only quotes its text. kb does not judge whether prose is worth keeping,
since `kb refine` can drop a draft.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kb.core.text import normalised
from kb.exchange import grouping, headings
from kb.exchange.document import Document
from kb.exchange.finder import is_guide, is_rule_file
from kb.exchange.grouping import Item, bold_lead, has_story_labels
from kb.exchange.headings import SEPARATORS, Heading, is_warning
from kb.exchange.labels import (
    ADVICE_KEYS,
    VERDICT,
    Part,
    column_label,
    fields_of,
    heading_parts,
    is_story_key,
    key_of,
    labelled_parts,
)
from kb.exchange.outline import (
    Section,
    Table,
    blocks,
    is_bullet,
    outline,
    split_note,
    split_tables,
    text_of,
    without_bullet,
)
from kb.exchange.own_markdown import exported_fields
from kb.exchange.quoting import error_in, opening, plain, sentences
from kb.exchange.record import Prose, Record, date_in
from kb.model.values import to_text

_OUTSIDE = "outside the sections about mistakes"
_ONLY_A_LINK = r"[^\w\[]*+\[[^\]]++\]\([^)]++\)\W*+|<?https?://\S++"
_SCOPE_KEYS = ("paths", "globs", "apply_to")
# A sentence that leans on an earlier one: "Never do this", "Only on weekdays", "On CI too".
_LEANS_BACK = (
    r"^(\w+ ){0,3}(this|that|these|those|it|they|them|so|same|also)\b|\b(too|either|above)$"
    r"|^(only|except|unless|even|but|and|not)\b"
)


class Context(NamedTuple):
    """What a lesson inherits from its file and the headings above it."""

    document: Document
    unit: str = ""  # "bullets" or "headings" says what one lesson is
    is_outside: bool = False  # in a guide, and not yet under a heading such as Gotchas
    file_title: str = ""
    above: tuple[str, ...] = ()  # the other headings, outermost first
    lead: str = ""  # the words that introduce its list, such as "Never do these:"
    date: str = ""
    severity: str = ""
    topic: str = ""
    is_archived: bool = False
    left_out: str = ""

    @property
    def heading(self) -> str:
        """The headings that a draft's rule starts with, such as "What not to do / Data".

        All are quoted, since an outer one may forbid what an inner one lists. The file's title is
        among them only if it warns of something, or if there is no other.
        """
        name = self.document.path.stem
        outer = [title for title in (self.file_title, name) if headings.warns(title)][:1]
        return " / ".join([*outer, *self.above]) or self.file_title


def read(documents: list[Document], unit: str = "") -> Iterator[Record]:
    """A record for each lesson in the documents.

    `unit` is "bullets" or "headings" if the user has said what one lesson is, and otherwise "".
    """
    for document in documents:
        keys, body = split_note(document.text)
        root = outline(body)
        has_no_title = sum(section.level == 1 for section in root.children) > 1
        title = document.path.stem if has_no_title else ""
        records = list(lessons_in(root, Context(document, unit, is_guide(document, root), title)))
        globs = next((keys.pop(key) for key in _SCOPE_KEYS if keys.get(key)), None)
        for record in records:
            if globs and to_text(keys.get("always_apply")).lower() != "true":
                record.fields["files"] = globs
            yield _with_front_matter(record, keys) if len(records) == 1 else record


def lessons_in(section: Section, context: Context) -> Iterator[Record]:
    """The records in a section and its subsections, in the order of the file."""
    if fields := exported_fields(section):
        yield Record(context.document.at(section.line), fields, is_escaped=True)
        return
    heading = headings.read_heading(section.title)
    is_first = section.level < 2 and not context.file_title
    is_file_title = is_first and headings.could_name_a_file(heading.title)
    is_group = is_file_title or headings.names_lessons(heading)
    is_own = not is_group or (bool(heading.title) and _is_one_story(section))
    title = heading.title if is_own and not headings.is_generic(heading.title) else ""
    context = _at(section, heading, context, is_first)

    if (is_own or not is_first) and context.unit != "bullets":
        if grouping.has_part_headings(section):
            fields = fields_of(heading_parts(section))
            yield _record(context, section.line, text_of(section.whole()), fields, title)
            return
        section = grouping.with_parts_folded(section) if title else section
    if not heading.is_listed:
        section = grouping.with_bold_headings(section)
    is_topic = headings.is_short_topic(title) and not heading.is_listed
    within = context._replace(topic=title if is_topic else context.topic)
    if title and _is_one_lesson(section, heading, context):
        fields = fields_of(labelled_parts(section.body))
        yield _record(context, section.line, text_of(section.body), fields, title)
    else:
        yield from _loose_lessons(section, within, is_top=is_first and not title)
    for child in section.children:
        yield from lessons_in(child, within)


def _at(section: Section, heading: Heading, context: Context, is_first: bool) -> Context:
    """The context inside a section. `is_first` says that its heading is the file's title."""
    # In a client's rule file, a heading such as "Format" stands over real rules.
    if headings.is_template(section.title) and not is_rule_file(context.document.path):
        context = context._replace(left_out="a template or a table of contents")
    written = headings.as_quoted(section.title)
    if is_first:
        context = context._replace(file_title=written)
    elif written:
        context = context._replace(above=(*context.above, written))
    return context._replace(
        date=heading.date or context.date,
        severity=heading.severity or context.severity,
        is_outside=context.is_outside and not headings.is_about_lessons(section.title),
        is_archived=context.is_archived or normalised(written) in ("archive", "archived"),
    )


def _is_one_story(section: Section) -> bool:
    """Whether a section is one labelled lesson, although its heading suggests a list."""
    if section.children:
        keys = {key_of(child.title) for child in section.children}
        is_filed_by_kind = any(headings.is_about_lessons(c.title) for c in section.children[:1])
        is_told = "what" in keys or "error" in keys or "cause" in keys
        return is_told and not is_filed_by_kind and grouping.has_part_headings(section, least=2)
    found = blocks(section.body)
    is_one = len(grouping.at_repeated_label(found)) == 1 and not grouping.between_rulers(section)
    is_plain = grouping.with_bold_headings(section) is section
    return is_one and is_plain and grouping.is_labelled(found) and not is_bullet(found[0])


def _is_one_lesson(section: Section, heading: Heading, context: Context) -> bool:
    """Whether the text under a heading is one lesson, and not a list or a table of them."""
    found = blocks(section.body)
    if not found:  # a heading may say it all
        return not section.children and not headings.is_short_topic(heading.title)
    if headings.says_none_yet(plain(text_of(section.body))):
        return False
    if context.unit:
        return context.unit == "headings" or not any(map(is_bullet, found))
    if grouping.is_labelled(found):
        return len(grouping.at_repeated_label(found)) == 1
    tables, others = split_tables(section.body)
    if tables and (not text_of(others) or any(map(_holds_lessons, tables))):
        return False
    if context.is_outside and any(map(is_warning, found)):
        return False
    items = grouping.items_of(found)
    if sum(has_story_labels(item.lines) for item in items if item.is_listed) > 1:
        return False
    if is_rule_file(context.document.path) and any(is_bullet(item.lines) for item in items):
        items = [item for item in items if item.is_listed]  # there, each bullet is a rule
    return not all(_is_plain_item(item, heading) for item in items)


def _is_plain_item(item: Item, heading: Heading) -> bool:
    """Whether an item can be a lesson by itself.

    Numbered steps belong together, and so do the bold paragraphs under a dated heading.
    """
    if not is_bullet(item.lines):
        return item.is_listed and not heading.is_listed
    return bool(bold_lead(item.lines)) or not item.lines[0].text.lstrip()[0].isdigit()


def _loose_lessons(section: Section, context: Context, is_top: bool) -> Iterator[Record]:
    """The lessons in text that no heading names. `is_top` is directly under the file's title."""
    tables, others = split_tables(section.body)
    found = blocks(others)
    stories = [] if tables or context.unit else grouping.between_rulers(section)
    if stories:
        items = [Item(s) for story in stories for s in grouping.at_repeated_label(blocks(story))]
    elif context.unit != "bullets" and grouping.is_labelled(found):
        tables, items = [], grouping.labelled_items(blocks(section.body), is_top)
    else:
        items = grouping.items_of(found, is_top)
    yield from (_item(item, context) for item in items)
    for table in tables:
        yield from _rows(table, context)


def _holds_lessons(table: Table) -> bool:
    """Whether a table's columns are parts of a lesson, such as Mistake and Fix."""
    keys = {key for cell in table.header if is_story_key(key := key_of(column_label(cell)))}
    return bool(keys & ADVICE_KEYS) or len(keys) > 1


def _rows(table: Table, context: Context) -> Iterator[Record]:
    """A record for each row of a table, with the columns' names as its labels."""
    for number, cells in table.rows:
        names = table.header + [""] * len(cells)
        filled = [Part(*pair) for pair in zip(names, cells, strict=False) if pair[1].strip("-—– ")]
        if filled and cells != table.header:
            text = "\n".join(f"- {name}: {cell}" if name else f"- {cell}" for name, cell in filled)
            # Under "Don't", a cell says the opposite without the name of its column.
            parts = (
                Part(column_label(name), f"{name}: {cell}" if headings.forbids(name) else cell)
                for name, cell in filled
            )
            is_example = headings.is_placeholder(cells[0])
            row = context._replace(left_out="a placeholder") if is_example else context
            yield _record(row, number, text, fields_of(parts))


def _item(item: Item, context: Context) -> Record:
    """The record for a bullet or for paragraphs, whose first line may give a date or a title."""
    lines = blocks(item.lines)
    first, *others = without_bullet(lines[0]) if len(lines) == 1 else [x for b in lines for x in b]
    if date := date_in(first.text[:14]):
        undated = headings.without_date(first.text.replace(f"**{date}**", date, 1))
        first = first._replace(text=undated)
    elif stamp := re.search(r" [(\[]([\d./-]{8,10})[)\]]\.?$", first.text):
        date = date_in(stamp[1])
    text = text_of([first, *others])
    severity, unmarked = headings.without_mark(first.text)
    context = context._replace(
        lead=item.lead,
        date=date or context.date,
        severity=severity or context.severity,
        is_outside=context.is_outside and not is_warning(lines[0]),
    )
    if headings.is_placeholder(plain(text)[:80]):
        context = context._replace(left_out="a placeholder")
    elif re.fullmatch(_ONLY_A_LINK, text):
        context = context._replace(left_out=context.left_out or "a link")
    title, first = "", first._replace(text=unmarked)
    if lead := bold_lead([first]):
        title = lead[1].strip(SEPARATORS + ".")
        first = first._replace(text=lead.string[lead.end() :])
    parts = [Part("", item.lead)] * bool(item.lead) + labelled_parts([first, *others])
    parts = [Part("", p.text) if title and key_of(p.label) == "title" else p for p in parts]
    fields = fields_of(parts) | ({"title": title} if title else {})
    return _record(context, first.number, "\n".join(filter(None, (item.lead, text))), fields)


def _record(
    context: Context, line: int, text: str, fields: dict[str, Any], title: str = ""
) -> Record:
    """A record with these fields, and what it inherits from the headings above it.

    `text` is the lesson as it is written, and `title` that of its own heading, if it has one.
    """
    if title and "title" in fields:  # a Summary under a heading
        fields["what"] = f"{fields['title']}\n\n{fields.get('what', '')}"
    fields |= {"title": title} if title else {}
    fields.setdefault("error", error_in(fields.get("title", ""), fields.get("what", "")))
    inherited = {
        "first_seen": context.date,
        "severity": context.severity,
        "category": context.topic.lower(),
        "status": "archived" if context.is_archived else "",
    }
    under = " / ".join(context.above[:-1] if title else context.above)
    is_story = fields.get("fix") and any(fields.get(key) for key in ("cause", "error"))
    left_out = _OUTSIDE if context.is_outside and not is_story else context.left_out
    return Record(
        context.document.at(line),
        inherited | fields,
        {"under": under} if under else {},
        left_out=left_out,
        prose=_prose(context, text, fields, title),
    )


def _prose(context: Context, text: str, fields: dict[str, Any], title: str) -> Prose:
    """The lesson as it is written, with what its headings and its result say of its labels.

    A label alone does not show that its text is advice. Under "What not to do", or before "Result:
    Made it worse", the lesson is rejected. Where there is only doubt, its rule quotes the headings.
    """
    above = context.above[:-1] if title else context.above
    outer = [context.file_title or context.document.path.stem, *above, context.lead]
    own = fields.get("title", "")
    advice = next(filter(None, map(fields.get, ("rule", "prevention"))), "")
    verdicts = re.findall(rf"(?im)\b(?:{VERDICT})\W{{0,2}}:\s*(.*)", fields.get("fix", ""))
    has_failed = any(map(headings.says_it_failed, [*verdicts, fields.get("status", "")]))
    is_a_ban = headings.names_lessons(headings.read_heading(own)) and headings.rejects(own)
    is_rejected = any(map(headings.rejects, outer)) or is_a_ban or (has_failed and not advice)

    subject = [heading for heading in outer if heading != own and headings.casts_doubt(heading)]
    leans_back = re.search(_LEANS_BACK, normalised(sentences(opening(advice))[0]))
    is_an_order = headings.forbids(own) or normalised(own).startswith(("always ", "only "))
    if advice and (leans_back or is_an_order):  # a fix is quoted after its title in any case
        subject.append(own or opening(fields.get("what", "")) or context.heading)
    return Prose(context.heading, text, bool(title), is_rejected, " / ".join(subject))


def _with_front_matter(record: Record, keys: dict[str, Any]) -> Record:
    """The only record of a file, with the file's front matter filling its gaps."""
    fields, rest = dict(record.fields), dict(record.rest)
    for name, value in keys.items():
        key = key_of(name)
        if key and not fields.get(key) and name != "description":
            fields[key] = to_text(value) if is_story_key(key) else value
        else:
            rest[name] = value
    return record._replace(fields=fields, rest=rest)
