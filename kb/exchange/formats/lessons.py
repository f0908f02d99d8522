"""A free-form lessons.md. A lesson is a heading with its text, a bullet, or a table's row."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kb.exchange.document import Document
from kb.exchange.draft import Draft, date_in
from kb.exchange.front_matter import split_note
from kb.exchange.labels import (
    Part,
    fields_of,
    heading_parts,
    is_story_key,
    key_of,
    label_of,
    labelled_parts,
    nearest_key,
)
from kb.exchange.one_liners import is_advice, plain
from kb.exchange.outline import (
    Line,
    Section,
    blocks,
    is_bullet,
    is_table_line,
    outline,
    table_rows,
    text_of,
    without_bullet,
)
from kb.text import normalised

# Headings that say nothing of their own, in the words that are left after these are removed.
_GENERIC = (
    r"\b(lessons?|learned|learnt|learnings?|mistakes?|errors?|rules?|notes|log|entries|md|current"
    r"|active|archived?|general|session|gotchas|patterns|key|and|to|avoid|corrections)\b"
)
_TEMPLATE = (
    r"(entry )?(format|template|example( entry)?)|how to (use|write|add).*|(table of )?contents"
)
_PLACEHOLDER = r"(?i)yyyy-mm-dd|\[(date|datum|title)\]|^\W*+(none|nothing|no \w++)( \w++)? yet\W*+$"
_NUMBER = r"(?i)^(?:(?:lesson|rule|mistake|l)[ -]?)?#?\d{1,4}(?:[.):](?!\d)| [-—–|]) *+"
_SEPARATORS = " -—–:|·,_"


class Context(NamedTuple):
    """What a lesson inherits from the headings above it."""

    document: Document
    unit: str = ""  # "bullets" or "headings" overrules the guess at what one lesson is
    has_preamble: bool = False  # the format puts a description under the file's title
    date: str = ""
    topic: str = ""
    under: str = ""
    is_archived: bool = False
    left_out: str = ""


def read(documents: list[Document], unit: str = "") -> Iterator[Draft]:
    for document in documents:
        yield from lessons_in(outline(split_note(document.text)[1]), Context(document, unit))


def without_date(title: str) -> str:
    if date := date_in(title):
        title = re.sub(
            rf"[(\[]?{re.escape(date)}(?:[T ]\d\d?:\d\d[\d:Z]*+)?[)\]]?", "", title, count=1
        )
    return title.strip(_SEPARATORS)


def lessons_in(section: Section, context: Context) -> Iterator[Draft]:
    heading = plain(section.title)
    undated = without_date(heading)
    title = re.sub(_NUMBER, "", undated).strip(_SEPARATORS)
    is_generic = not re.sub(_GENERIC, "", normalised(title)).strip()
    is_file_title = section.level < 2 and (
        is_generic or bool(re.search(_GENERIC, normalised(title)))
    )
    context = context._replace(date=date_in(heading) or context.date)
    if re.fullmatch(_TEMPLATE, normalised(title)) or re.search(_PLACEHOLDER, heading):
        context = context._replace(left_out="a template or a table of contents")
    if is_generic or is_file_title:
        title = ""

    if not is_file_title and context.unit != "bullets" and _has_part_headings(section):
        yield _draft(context, section.line, fields_of(heading_parts(section)), title)
        return
    is_numbered_or_dated = bool(title) and title != heading
    if title and not section.children and _is_one_lesson(section, is_numbered_or_dated, context):
        yield _draft(context, section.line, fields_of(labelled_parts(section.body)), title)
        return
    if title and _has_story_labels(section.body) and section.children:
        yield _draft(context, section.line, fields_of(labelled_parts(section.body)), title)
        section = Section(section.title, section.level, section.line, [], section.children)
    context = context._replace(
        topic=title if _is_topic(title) and not is_numbered_or_dated else context.topic,
        under=" / ".join(filter(None, (context.under, "" if section.level < 2 else undated))),
        is_archived=context.is_archived or bool(re.match(r"archiv(e|ed)?\b", normalised(undated))),
    )
    is_preamble = section.level < 2 and (bool(section.children) or context.has_preamble)
    yield from _loose_lessons(section, context, is_preamble)
    for child in section.children:
        yield from lessons_in(child, context)


def _has_part_headings(section: Section) -> bool:
    """Whether the subheadings are the parts of one lesson: Problem, Cause, Fix."""
    titles = [child.title for child in section.children]
    keys = [key for key in map(nearest_key, titles) if is_story_key(key)]
    is_exact = any(is_story_key(key_of(title)) for title in titles)
    return is_exact and len(set(keys)) >= min(2, len(titles)) and 3 * len(keys) >= len(titles)


def _is_one_lesson(section: Section, is_numbered_or_dated: bool, context: Context) -> bool:
    """Whether a heading is a lesson's title, or a topic over bullets that stand alone."""
    found = blocks(section.body)
    if not found:
        return not _is_topic(section.title)
    if context.unit:
        return context.unit == "headings" or not any(map(is_bullet, found))
    if _table(section.body) or len(_at_repeated_label(found)) > 1:
        return False
    if any(label_of(block[0]) for block in found) and _has_story_labels(section.body):
        return True
    is_list = all(map(is_bullet, found[1:])) and is_bullet(found[-1])
    if (is_list or _is_topic(section.title)) and len(found) > 1 and all(map(_bold_lead, found[:2])):
        return False
    is_introduced = not is_bullet(found[0]) and len(found) < 4
    return not is_list or is_introduced or is_numbered_or_dated or not _is_topic(section.title)


def _is_topic(title: str) -> bool:
    return 0 < len(normalised(title).split()) <= 4 and len(title) <= 40 and not is_advice(title)


def _has_story_labels(lines: list[Line]) -> bool:
    return any(_story_key(line) for line in lines)


def _story_key(line: Line) -> str | None:
    labelled = label_of(line)
    key = nearest_key(labelled[0]) if labelled else None
    return key if is_story_key(key) else None


def _at_repeated_label(found: list[list[Line]]) -> list[list[Line]]:
    """Split `Mistake, Rule, Mistake, Rule` into lessons, wherever the first label returns."""
    labels = [normalised(pair[0]) if (pair := label_of(block[0])) else "" for block in found]
    first = next(filter(None, labels), "")
    lessons: list[list[Line]] = []
    has_story = False
    for label, block in zip(labels, found, strict=True):
        starts_anew = label == first or (is_bullet(block) and len(labelled_parts(block[:1])) > 1)
        if not lessons or (label and starts_anew and has_story):
            lessons.append([])
            has_story = False
        lessons[-1] += block
        has_story = has_story or _has_story_labels(block)
    return lessons


def _loose_lessons(section: Section, context: Context, is_preamble: bool) -> Iterator[Draft]:
    """The lessons in text that no heading names."""
    body = section.body
    if table := _table(body):
        (_, header), *rows = table
        for number, cells in (row for row in rows if row[1] != header):
            labels = header + [""] * len(cells)
            parts = [Part(label, cell) for label, cell in zip(labels, cells, strict=False) if cell]
            yield _draft(context, number, fields_of(parts))
        body = [line for line in body if not is_table_line(line)]
    found = blocks(body)
    if context.unit != "bullets" and sum(bool(_story_key(block[0])) for block in found) > 1:
        start = next(index for index, block in enumerate(found) if label_of(block[0]))
        for lines in _at_repeated_label(found[start:]):
            yield _draft(context, lines[0].number, fields_of(labelled_parts(lines)))
        found = found[:start]
    has_bullets = any(map(is_bullet, found))
    for block in found:
        is_aside = block[0].text.lstrip().startswith((">", "_", "(", "|", "```", "**Statuses"))
        is_prose = not is_bullet(block) and not _bold_lead(block)
        draft = _bullet(context, block)
        if is_prose and (is_aside or has_bullets or section.children or table or is_preamble):
            if section.level < 2 and (is_aside or block is found[0]):
                continue  # what the file says about itself
            draft = draft._replace(left_out="text between lessons")
        elif is_preamble and label_of(block[0]) and not _story_key(block[0]):
            continue  # a legend, such as **Categories**: a | b
        yield draft


def _table(lines: list[Line]) -> list[tuple[int, list[str]]]:
    rows = table_rows(lines)
    keys = {key_of(cell) for cell in rows[0][1]} if rows else set()
    return rows if keys & {"rule", "fix", "prevention"} and not _has_story_labels(lines) else []


def _bold_lead(block: list[Line]) -> re.Match[str] | None:
    """The `**Title**:` that opens a bullet."""
    text = without_date(without_bullet(block)[0].text)
    lead = re.match(r"\*\*([^*]{1,200}+)\*\*(?:(?<=[:.]\*\*)|[:：.]| [-—–]|$) *+", text)
    return lead if lead and not nearest_key(lead[1]) else None


def _bullet(context: Context, block: list[Line]) -> Draft:
    first, *others = without_bullet(block)
    if date := date_in(first.text[:14]):
        context = context._replace(date=date)
        first = first._replace(text=without_date(first.text.replace(f"**{date}**", date, 1)))
    title = ""
    if lead := _bold_lead([first]):
        title = lead[1].strip(_SEPARATORS + ".")
        first = first._replace(text=lead.string[lead.end() :])
    parts = labelled_parts([first, *others])
    fields = fields_of(parts)
    text = fields.get("what", "")
    is_labelled = any(is_story_key(nearest_key(part.label)) for part in parts)
    if not is_labelled and not (is_advice(title) and " " in title):  # the text itself is the rule
        if text and len(title.split()) == 1:  # a lead such as **Docker**: is no title
            text, title = f"{title}: {text}", ""
        fields |= {"rule": text, "what": ""}
    if re.search(_PLACEHOLDER, text_of(block)[:80]):
        context = context._replace(left_out="a placeholder")
    return _draft(context, first.number, fields, title)


def _draft(context: Context, line: int, fields: dict[str, Any], title: str = "") -> Draft:
    if title and "title" in fields:  # a Summary under a heading
        fields["what"] = f"{fields['title']}\n\n{fields.get('what', '')}"
    inherited = {
        "first_seen": context.date,
        "category": context.topic.lower(),
        "status": "archived" if context.is_archived else "",
    }
    fields = inherited | fields | ({"title": title} if title else {})
    rest = {"under": context.under} if context.under else {}
    return Draft(context.document.at(line), fields, rest, left_out=context.left_out)
