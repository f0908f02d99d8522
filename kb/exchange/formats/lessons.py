"""Free-form Markdown. A lesson is a heading with its text, a bullet, or a table's row."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kb.exchange import grouping, headings
from kb.exchange.document import Document
from kb.exchange.draft import Draft, date_in
from kb.exchange.front_matter import split_note
from kb.exchange.grouping import Block, bold_lead, has_story_labels, story_key
from kb.exchange.guides import is_guide
from kb.exchange.headings import SEPARATORS, Heading
from kb.exchange.labels import (
    Part,
    column_label,
    fields_of,
    heading_parts,
    is_story_key,
    key_of,
    label_of,
    labelled_parts,
    nearest_key,
)
from kb.exchange.one_liners import action_after_story, is_advice, plain
from kb.exchange.outline import Line, Section, blocks, is_bullet, outline, text_of, without_bullet
from kb.exchange.quoted_errors import error_in
from kb.exchange.result import Note
from kb.exchange.tables import Table, split_tables
from kb.model.marked_block import END, START
from kb.model.values import to_text
from kb.text import normalised, plural

_OUTSIDE = "outside the sections about mistakes"
_ADVICE_KEYS = {"rule", "fix", "prevention"}
_ONLY_A_LINK = r"[^\w\[]*+\[[^\]]++\]\([^)]++\)\W*+|<?https?://\S++"
_READINGS = {
    True: "one lesson; --format lessons-bullets makes a lesson of each item",
    False: "separate lessons; --format lessons-headings makes one lesson of a heading",
}


class Context(NamedTuple):
    """What a lesson inherits from its file and the headings above it."""

    document: Document
    guesses: dict[int, bool]  # by a heading's line, whether its list was taken for one lesson
    unit: str = ""  # "bullets" or "headings" overrules the guess at what one lesson is
    has_preamble: bool = False  # the format puts a description under the file's title
    lists_problems: bool = False
    is_outside: bool = False  # in a guide, and not yet under a heading such as Gotchas
    date: str = ""
    severity: str = ""
    topic: str = ""
    under: str = ""
    is_archived: bool = False
    left_out: str = ""


def read(documents: list[Document], unit: str = "") -> Iterator[Draft | Note]:
    for document in documents:
        keys, body = split_note(_without_own_block(document.text))
        root = outline(body)
        context = Context(
            document,
            {},
            unit,
            lists_problems=headings.is_about_trouble(document.path.stem),
            is_outside=is_guide(document, root),
        )
        drafts = list(lessons_in(root, context))
        yield from [_with_front_matter(drafts[0], keys)] if len(drafts) == 1 else drafts
        yield from _how_it_was_read(context)


def lessons_in(section: Section, context: Context) -> Iterator[Draft]:
    heading = headings.read_heading(section.title)
    context = _at(section, heading, context)
    is_file_title = section.level < 2 and headings.could_name_a_file(heading.title)
    if is_file_title and _is_one_story(section):
        is_file_title = False  # a file for each lesson
    is_group = is_file_title or headings.is_generic(heading.title)
    is_group |= _names_lessons(heading) and not _is_one_story(section)
    title = "" if is_group else heading.title

    if not is_file_title and context.unit != "bullets" and grouping.has_part_headings(section):
        yield _draft(context, section.line, fields_of(heading_parts(section)), title)
        return
    if not title or not (heading.is_listed or headings.is_statement(title)):
        section = grouping.with_bold_headings(section)
    whole = grouping.with_parts_folded(section) if title else section
    section, is_told_here = whole, whole is not section or has_story_labels(section.body)
    if title and (is_told_here if section.children else _is_one_lesson(section, heading, context)):
        yield _draft(context, section.line, _titled_fields(section.body, context), title)
        section = Section(section.title, section.level, section.line, [], section.children)
    undated = headings.without_date(plain(section.title))
    is_topic = headings.is_short_topic(title) and not heading.is_listed
    context = context._replace(
        topic=title if is_topic else context.topic,
        under=" / ".join(filter(None, (context.under, "" if section.level < 2 else undated))),
        is_archived=context.is_archived or bool(re.match(r"archiv(e|ed)?\b", normalised(undated))),
    )
    is_preamble = section.level < 2 and (bool(section.children) or context.has_preamble)
    yield from _loose_lessons(section, context, is_preamble)
    for child in section.children:
        yield from lessons_in(child, context)


def _without_own_block(text: str) -> str:
    """What `kb brief --write` put in a file came from a store. The line numbers are kept."""
    before, _, rest = text.partition(START)
    block, end, after = rest.partition(END)
    return before + "\n" * block.count("\n") + after if end else text


def _at(section: Section, heading: Heading, context: Context) -> Context:
    left_out = context.left_out
    if headings.is_template(section.title):
        left_out = "a template or a table of contents"
    elif headings.points_elsewhere(heading.title) and not has_story_labels(section.body):
        left_out = "a pointer to help elsewhere"
    return context._replace(
        date=heading.date or context.date,
        severity=heading.severity or context.severity,
        lists_problems=context.lists_problems or headings.is_about_trouble(heading.title),
        is_outside=context.is_outside and not headings.is_about_lessons(section.title),
        left_out=left_out,
    )


def _names_lessons(heading: Heading) -> bool:
    """Whether it is a heading such as "Deployment gotchas" or "What not to do"."""
    is_short = len(heading.title.split()) <= 5 and not heading.is_listed
    return is_short and headings.is_about_lessons(heading.title) and not is_advice(heading.title)


def _is_one_story(section: Section) -> bool:
    if section.children:
        keys = {key_of(child.title) for child in section.children}
        is_filed_by_kind = any(headings.is_about_lessons(c.title) for c in section.children[:1])
        is_told = "what" in keys or "error" in keys or "cause" in keys
        return is_told and not is_filed_by_kind and grouping.has_part_headings(section, least=2)
    found = blocks(section.body)
    is_labelled = any(story_key(block[0]) for block in found)
    is_one = len(grouping.at_repeated_label(found)) == 1 and not grouping.between_rulers(section)
    return is_labelled and is_one and grouping.with_bold_headings(section) is section


def _is_one_lesson(section: Section, heading: Heading, context: Context) -> bool:
    found = blocks(section.body)
    if headings.says_none_yet(plain(text_of(section.body))):
        return False
    if context.unit and found:
        return context.unit == "headings" or not any(map(is_bullet, found))
    if context.is_outside and any(map(_is_warning, found)) and not heading.is_listed:
        return False
    tables, others = split_tables(section.body)
    if tables and not has_story_labels(others):
        is_all = not text_of(others) and not headings.is_statement(heading.title)
        if is_all or any(map(_holds_lessons, tables)):
            return False
    verdict = grouping.one_or_many(heading, section.body, context.lists_problems)
    if verdict.is_guess and not (context.left_out or context.is_outside):
        context.guesses[section.line] = verdict.is_one
    return verdict.is_one


def _titled_fields(body: list[Line], context: Context) -> dict[str, Any]:
    """Under a problem, a list or commands with no label are what to do about it."""
    fields = fields_of(labelled_parts(body))
    if has_story_labels(body) or "what" not in fields:
        return fields
    starts = (index for index, line in enumerate(body) if _starts_steps(line, context))
    if (start := next(starts, None)) is None or any(map(label_of, body)):
        return fields
    lead_in = next(reversed(blocks(body[:start])), [])
    if text_of(lead_in).endswith((":", "：")):
        start = body.index(lead_in[0])
    return fields | {"what": text_of(body[:start]), "fix": text_of(body[start:])}


def _starts_steps(line: Line, context: Context) -> bool:
    if not context.lists_problems:
        return not line.is_code and bool(re.match(r"1[.)] ", line.text))
    return is_bullet([line]) or bool(re.match(r"```((ba|z)?sh|(power)?shell|cmd)$", line.text))


def _loose_lessons(section: Section, context: Context, is_preamble: bool) -> Iterator[Draft]:
    """The lessons in text that no heading names."""
    tables, others = split_tables(section.body)
    if not (tables or context.unit) and (stories := grouping.between_rulers(section)):
        yield from _stories(stories, section, context)
        return
    found = blocks(others)
    if context.unit != "bullets" and sum(bool(story_key(block[0])) for block in found) > 1:
        tables, found = [], blocks(section.body)  # a table among labels is part of a lesson
        start = next((index for index, block in enumerate(found) if label_of(block[0])), 0)
        for lines in grouping.at_repeated_label(found[start:]):
            own = context._replace(is_outside=context.is_outside and not _is_warning(lines))
            yield _draft(own, lines[0].number, fields_of(labelled_parts(lines)))
        found = found[:start]
    for table in tables:
        yield from _rows(table, context)
    has_lessons = any(map(is_bullet, found)) or section.children or tables or is_preamble
    for block in found:
        opening = block[0].text.lstrip()
        is_aside = opening.startswith((">", "_", "(", "|", "```", "<", "**Statuses"))
        is_prose = not (is_bullet(block) or bold_lead(block) or _is_warning(block))
        draft = _bullet(context, block)
        if is_prose and (is_aside or has_lessons):
            if section.level < 2 and (is_aside or block is found[0]):
                continue  # what the file says about itself
            draft = draft._replace(left_out=draft.left_out or "text between lessons")
        elif is_preamble and label_of(block[0]) and not story_key(block[0]):
            continue  # a legend, such as **Categories**: a | b
        yield draft


def _stories(stories: list[list[Line]], section: Section, context: Context) -> Iterator[Draft]:
    for story in stories:
        is_opening = section.level < 2 and story is stories[0] and not has_story_labels(story)
        is_preamble = is_opening and story[0].number < section.rulers[0] and len(blocks(story)) == 1
        own = context._replace(left_out="text between lessons") if is_preamble else context
        for lines in grouping.at_repeated_label(blocks(story)):
            yield _draft(own, lines[0].number, fields_of(labelled_parts(lines)))


def _is_warning(block: Block) -> bool:
    return headings.is_marked_as_a_warning(without_bullet(block)[0].text)


def _holds_lessons(table: Table) -> bool:
    keys = {key for cell in table.header if is_story_key(key := key_of(column_label(cell)))}
    return bool(keys & _ADVICE_KEYS) or len(keys) > 1


def _rows(table: Table, context: Context) -> Iterator[Draft]:
    labels = [column_label(cell) for cell in table.header]
    if not _holds_lessons(table):
        reason = "a row of a table with no column for a mistake or a fix"
        context = context._replace(left_out=context.left_out or reason)
        labels = ["title" if not key_of(labels[0]) else labels[0], *labels[1:]]
    for number, cells in table.rows:
        padded = labels + [""] * len(cells)
        parts = [Part(label, cell) for label, cell in zip(padded, cells, strict=False)]
        parts = [part for part in parts if part.text.strip("-—– ")]
        if parts and cells != table.header:
            is_example = headings.is_placeholder(cells[0])
            row = context._replace(left_out="a placeholder") if is_example else context
            yield _draft(row, number, fields_of(parts))


def _bullet(context: Context, block: Block) -> Draft:
    first, *others = without_bullet(block)
    line = first.text
    if date := date_in(line[:14]):
        line = headings.without_date(line.replace(f"**{date}**", date, 1))
    elif stamp := re.search(r" [(\[]([\d./-]{8,10})[)\]]\.?$", line):
        date = date_in(stamp[1])
    severity, unmarked = headings.without_mark(line)
    context = context._replace(
        date=date or context.date,
        severity=severity or context.severity,
        is_outside=context.is_outside and not _is_warning(block),
    )
    title, first = "", first._replace(text=unmarked)
    if lead := bold_lead([first]):
        title = lead[1].strip(SEPARATORS + ".")
        first = first._replace(text=lead.string[lead.end() :])
    parts = labelled_parts([first, *others])
    fields = fields_of(parts)
    text = fields.get("what", "")
    is_labelled = any(is_story_key(nearest_key(part.label)) for part in parts)
    if not is_labelled and not (is_advice(title) and " " in title):  # the text itself is the rule
        if text and len(title.split()) == 1:  # a lead such as **Docker**: is no title
            text, title = f"{title}: {text}", ""
        fields |= {"rule": text, "what": ""}
    has_advice = any(nearest_key(part.label) in _ADVICE_KEYS for part in parts)
    if not has_advice and (action := action_after_story(text_of([first, *others]))):
        fields |= {"rule": action, "what": text}
    if headings.is_placeholder(plain(text_of(without_bullet(block)))[:80].removeprefix(date)):
        context = context._replace(left_out="a placeholder")
    elif not text_of(others) and re.fullmatch(_ONLY_A_LINK, line):
        context = context._replace(left_out=context.left_out or "a link")
    return _draft(context, first.number, fields, title)


def _draft(context: Context, line: int, fields: dict[str, Any], title: str = "") -> Draft:
    if title and "title" in fields:  # a Summary under a heading
        fields["what"] = f"{fields['title']}\n\n{fields.get('what', '')}"
    has_remedy = bool(fields.get("fix"))
    if has_remedy or context.lists_problems:
        fields.setdefault("error", error_in(title, fields.get("what", "")))
    inherited = {
        "first_seen": context.date,
        "severity": context.severity,
        "category": context.topic.lower(),
        "status": "archived" if context.is_archived else "",
    }
    fields = inherited | fields | ({"title": title} if title else {})
    rest = {"under": context.under} if context.under else {}
    is_story = has_remedy and any(fields.get(key) for key in ("cause", "error"))
    left_out = _OUTSIDE if context.is_outside and not is_story else context.left_out
    return Draft(context.document.at(line), fields, rest, left_out=left_out)


def _with_front_matter(draft: Draft, keys: dict[str, Any]) -> Draft:
    """The front matter of a file with one lesson is about that lesson."""
    fields, rest = dict(draft.fields), dict(draft.rest)
    for name, value in keys.items():
        key = key_of(name)
        if key and not fields.get(key):
            fields[key] = to_text(value) if is_story_key(key) else value
        else:
            rest[name] = value
    return draft._replace(fields=fields, rest=rest)


def _how_it_was_read(context: Context) -> Iterator[Note]:
    for is_one, reading in _READINGS.items():
        if lines := [line for line, guess in context.guesses.items() if guess == is_one]:
            others = f" and {plural(len(lines) - 1, 'other')}" if lines[1:] else ""
            message = f"Read the list under this heading{others} as {reading}."
            yield Note(context.document.at(lines[0]), message)
