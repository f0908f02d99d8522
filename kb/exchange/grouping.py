"""Where one free-form lesson ends and the next begins."""

from __future__ import annotations

import re
from bisect import bisect
from dataclasses import replace
from typing import NamedTuple

from kb.exchange import headings
from kb.exchange.draft import date_in
from kb.exchange.headings import Heading
from kb.exchange.labels import is_story_key, key_of, label_of, labelled_parts, nearest_key
from kb.exchange.outline import Line, Section, blocks, is_bullet, text_of, without_bullet
from kb.text import normalised

Block = list[Line]

_MAXIM = r"(?i)\b(always|never|must|should|do not|don.t|avoid|prefer)\b|必须|不要|禁止|必ず|반드시"
_CONTINUES = r"(?i)(this|that|it|they|these|then|so|instead|also|but|otherwise|or|finally|i|we)\b"
_PART = r"(option|step|method|approach|solution|fix|example|before|after|wrong|right|good|bad)\b"
_CHOICE = rf"{_PART} (\d|[a-d]\b)"
_SUPPORT = r"(recipe|steps|(worked |code )?examples?|verification|diagnosis)( (to|in|of) .*)?$"
_WHOLE_THOUGHT = 8  # words; a step or a note on the heading is usually shorter


class Verdict(NamedTuple):
    is_one: bool
    is_guess: bool = False  # the other reading is possible too


def one_or_many(heading: Heading, body: list[Line], lists_problems: bool) -> Verdict:
    """Whether a heading is one lesson's title, or the subject of lessons that stand alone."""
    found = blocks(body)
    if not found:
        return Verdict(not headings.is_short_topic(heading.title))
    if len(at_repeated_label(found)) > 1:
        return Verdict(False)
    if any(label_of(block[0]) for block in found) and has_story_labels(body):
        return Verdict(True)
    is_statement = headings.is_statement(heading.title)
    is_topic = headings.is_short_topic(headings.without_remark(heading.title)) and not is_statement
    items = [block for block in found if is_bullet(block) or bold_lead(block)]
    prose = [block for block in found if not (is_bullet(block) or bold_lead(block))]
    if not items or len(prose) > 2 or (prose and (len(items) < 2 or not is_bullet(items[0]))):
        return Verdict(True)
    texts = [text_of(without_bullet(item)) for item in items]
    if all(re.match(_CHOICE, normalised(text)) for text in texts):
        return Verdict(True)
    if all(date_in(text[:14]) or date_in(text[-14:]) for text in texts):
        return Verdict(False)
    share = sum(map(_stands_alone, items)) / len(items)
    if is_statement or any(re.match(_CONTINUES, text) for text in texts[1:] if not is_topic):
        return Verdict(True, share > 0.5 and len(items) > 1)
    is_numbered = re.match(r"\s*+1[.)]", items[0][0].text)
    if is_numbered or headings.names_steps(heading.title):  # steps, unless worded as rules
        are_rules = sum(bool(re.search(_MAXIM, t)) for t in texts) * 2 > len(texts)
        is_many = are_rules or (share == 1 and not lists_problems and not prose)
    elif prose or lists_problems or heading.is_listed:
        is_many = len(items) > 1 and (share == 1 or (share > 0.5 and is_topic and len(items) > 2))
    else:
        is_many = is_topic or (share > 0.5 and len(items) > 1)
    return Verdict(not is_many, len(items) > 1)


def _stands_alone(item: Block) -> bool:
    text = text_of(without_bullet(item))
    if re.match(_CONTINUES, text):
        return False
    return bool(bold_lead(item) or re.search(_MAXIM, text)) or len(text.split()) >= _WHOLE_THOUGHT


def bold_lead(block: Block) -> re.Match[str] | None:
    """The `**Title**:` that opens a bullet or a paragraph."""
    text = headings.without_date(without_bullet(block)[0].text)
    lead = re.match(r"\*\*([^*]{1,200}+)\*\*(?:(?<=[:.]\*\*)|[:：.]| [-—–]|$) *+", text)
    return lead if lead and not nearest_key(lead[1]) else None


def has_story_labels(lines: list[Line]) -> bool:
    return any(story_key(line) for line in lines)


def story_key(line: Line) -> str | None:
    labelled = label_of(line)
    key = nearest_key(labelled[0]) if labelled else None
    return key if is_story_key(key) else None


def has_part_headings(section: Section, least: int = 1) -> bool:
    """Whether the subheadings are the parts of one lesson: Problem, Cause, Fix."""
    titles = [child.title for child in section.children]
    if titles and all(re.match(_CHOICE, normalised(t)) for t in titles):
        return least == 1
    keys = [key for key in map(nearest_key, titles) if is_story_key(key)]
    is_exact = any(is_story_key(key_of(title)) for title in titles)
    is_varied = len(set(keys)) >= max(min(2, len(titles)), least)
    return is_exact and is_varied and 3 * len(keys) >= len(titles)


def at_repeated_label(found: list[Block]) -> list[list[Line]]:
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
        has_story = has_story or has_story_labels(block)
    return lessons


def between_rulers(section: Section) -> list[list[Line]]:
    """Stories that only a `---` sets apart. Nothing, if headings, bullets or titles do that."""
    stories: dict[int, list[Line]] = {}
    for line in section.body:
        stories.setdefault(bisect(section.rulers, line.number), []).append(line)
    found = [lines for lines in stories.values() if text_of(lines)]
    later = [blocks(lines)[0] for lines in found[1:]]
    is_marked = section.children or any(is_bullet(b) or bold_lead(b) for b in later)
    return [] if is_marked or len(found) < 2 else found


def with_parts_folded(section: Section) -> Section:
    """A lesson's Steps or Example become part of its text, beside subsections that are lessons."""
    parts = [c for c in section.children if re.match(_SUPPORT, normalised(c.title))]
    if not parts or not text_of(section.body):
        return section
    folded = Section("", 0, 0, section.body, parts).whole()
    lines = {part.line for part in parts}
    others = [child for child in section.children if child.line not in lines]
    return replace(section, body=folded, children=others)


def with_bold_headings(section: Section) -> Section:
    """The section with a subsection for each bold line that does a heading's job."""
    body: list[Line] = []
    children: list[Section] = []
    lines = section.body
    for before, line in zip([Line(0, ""), *lines], lines, strict=False):
        if not before.text.strip() and (title := _as_heading(line)):
            children.append(Section(title, max(section.level, 1) + 1, line.number))
        else:
            (children[-1].body if children else body).append(line)
    is_regular = children and all(text_of(child.body) for child in children)
    if not is_regular or has_story_labels(body) or (section.level > 1 and len(children) < 2):
        return section
    return replace(section, body=body, children=children + section.children)


def _as_heading(line: Line) -> str:
    if line.is_code:
        return ""
    bold = re.fullmatch(r"[^\w*\s-]{0,3} ?\*\*([^*]++)(?<![:：])\*\*", line.text)
    if bold and not key_of(bold[1]) and not re.match(_PART, normalised(bold[1])):
        return bold[1]
    severity, title = headings.without_mark(line.text)
    is_title = severity and len(title) < 100 and not title.endswith(".") and line.text[0] != "-"
    return line.text if is_title and not is_bullet([line]) else ""
