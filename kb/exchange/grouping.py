"""Where one lesson ends and the next begins in free-form Markdown.

Only labels and layout decide, never what the text means. Lines that labels such as `Problem:` and
`Fix:` tie together are one lesson. Otherwise each bullet is one, and so is a run of paragraphs.

A `Block` is a top-level bullet or a paragraph, with the nested lines and code that belong to it.
"""

from __future__ import annotations

import re
from bisect import bisect
from dataclasses import replace
from typing import NamedTuple

from kb.core.text import normalised
from kb.exchange.headings import is_warning, warns, without_date, without_mark
from kb.exchange.labels import (
    ADVICE_KEYS,
    is_story_key,
    key_of,
    label_of,
    labelled_parts,
    nearest_key,
)
from kb.exchange.outline import Line, Section, blocks, is_bullet, text_of, without_bullet
from kb.exchange.quoting import TITLE_LENGTH, plain, sentences

Block = list[Line]

# Titles of a lesson's parts that kb has no key for. None of them starts a new lesson.
_PART = (
    r"(option|step|method|approach|solution|fix|example) (\d++|[a-d])\b.*|before|after|wrong|right"
    r"|good|bad|(in)?correct|recipe|steps|(worked |code )?examples?|verification|diagnosis"
)


class Item(NamedTuple):
    """The lines of one lesson that has no heading of its own."""

    lines: Block
    lead: str = ""  # the words that introduce its list, such as "Never do these:"

    @property
    def is_listed(self) -> bool:
        """Whether it is one of a list: a bullet, or a paragraph with a bold title."""
        return is_bullet(self.lines) or bool(bold_lead(self.lines))


def items_of(found: list[Block], is_top: bool = False) -> list[Item]:
    """Each bullet with the words that introduce its list, and each run of other paragraphs.

    A paragraph with a bold title starts an item that lasts until the next such title. `is_top`
    says that the blocks stand directly under the file's title.
    """
    items: list[Item] = []
    lead = ""
    for block, after in zip(found, [*found[1:], []], strict=False):
        last = items[-1].lines if items else []
        if last and _has_own_title(last) and not _has_own_title(block):
            items[-1] = Item(last + block)
        elif is_bullet(block):
            items.append(Item(block, lead))
        else:
            lead = _lead_in(block, is_top) if after and is_bullet(after) else ""
            if lead == plain(text_of(block)):  # each bullet quotes all of it
                continue
            if last and _is_plain_prose(last) and _is_plain_prose(block):
                block = items.pop().lines + block
            items.append(Item(block))
    return items


def bold_lead(block: Block) -> re.Match[str] | None:
    """The match of the `**Title**:` that opens a block, or None. A label is no title."""
    text = without_date(without_bullet(block)[0].text)
    lead = re.match(r"\*\*([^*]{1,200}+)\*\*(?:(?<=[:.]\*\*)|[:：.]| [-—–]|$) *+", text)
    is_part = lead and (nearest_key(lead[1]) or re.fullmatch(_PART, normalised(lead[1])))
    return None if is_part else lead


def has_story_labels(lines: list[Line]) -> bool:
    """Whether any line opens with a label for a part of a lesson, such as `Cause:`."""
    return any(_story_key(line) for line in lines)


def is_labelled(found: list[Block]) -> bool:
    """Whether labels such as `Problem:` and `Fix:` tie these blocks together."""
    lines = (line for block in found for line in (block[:1] if is_bullet(block) else block))
    keys = set(filter(None, map(_story_key, lines)))
    return len(keys) > 1 or bool(keys & ADVICE_KEYS)


def has_part_headings(section: Section, least: int = 1) -> bool:
    """Whether the subheadings are the parts of one lesson: Problem, Cause, Fix.

    They must name at least `least` different parts.
    """
    titles = [child.title for child in section.children]
    keys = [key for key in map(nearest_key, titles) if is_story_key(key)]
    is_exact = any(is_story_key(key_of(title)) for title in titles)
    is_varied = len(set(keys)) >= max(min(2, len(titles)), least)
    return is_exact and is_varied and 3 * len(keys) >= len(titles)


def at_repeated_label(found: list[Block]) -> list[list[Line]]:
    """Split `Mistake, Rule, Mistake, Rule` into lessons, wherever the first label returns.

    If that label is the advice, as in `story, Rule, story, Rule`, each story starts a lesson.
    """
    labels = [normalised(pair[0]) if (pair := label_of(block[0])) else "" for block in found]
    first = next(filter(None, labels), "")
    ends_each = labels.count(first) > 1 and not labels[0] and key_of(first) in ADVICE_KEYS
    lessons: list[list[Line]] = []
    has_story = False
    for label, block in zip(labels, found, strict=True):
        if label:
            is_whole = is_bullet(block) and len(labelled_parts(block[:1])) > 1
            starts_anew = label == first or is_whole
        else:
            starts_anew = ends_each and is_bullet(block) == is_bullet(found[0])
        if not lessons or (starts_anew and has_story):
            lessons.append([])
            has_story = False
        lessons[-1] += block
        has_story = has_story or has_story_labels(block)
    return lessons


def labelled_items(found: list[Block], is_top: bool) -> list[Item]:
    """The labelled lessons, and the plain bullets that stand among them.

    Prose before a label is that lesson's story. Directly under the file's title (`is_top`) it is an
    item of its own, unless the label is a rule: a fix would quote that prose as its problem.
    """
    items: list[Item] = []
    for lesson in map(blocks, at_repeated_label(found)):
        marked = [n for n, block in enumerate(lesson) if label_of(block[0])] or [0]
        is_rule = _story_key(lesson[marked[0]][0]) in ("rule", "prevention")
        start = marked[0] if is_bullet(lesson[0]) or (is_top and not items and not is_rule) else 0
        end = marked[-1] + 1 if is_bullet(lesson[marked[-1]]) else len(lesson)
        whole = Item([line for block in lesson[start:end] for line in block])
        items += [*items_of(lesson[:start]), whole, *items_of(lesson[end:])]
    return items


def between_rulers(section: Section) -> list[list[Line]]:
    """The runs of lines between a section's `---` lines, each of which is a lesson.

    The list is empty if subheadings, bullets or bold titles already set the lessons apart.
    """
    stories: dict[int, list[Line]] = {}
    for line in section.body:
        stories.setdefault(bisect(section.rulers, line.number), []).append(line)
    found = [lines for lines in stories.values() if text_of(lines)]
    later = [blocks(lines)[0] for lines in found[1:]]
    is_marked = section.children or any(is_bullet(b) or bold_lead(b) for b in later)
    return [] if is_marked or len(found) < 2 else found


def with_parts_folded(section: Section) -> Section:
    """The section with subsections such as "Steps" or "Example" moved into its own text.

    Its other subsections stay, since each may be a lesson.
    """
    parts = [c for c in section.children if re.fullmatch(_PART, normalised(c.title))]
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


def _lead_in(paragraph: Block, is_top: bool) -> str:
    """The words with which a paragraph introduces the list after it, or "" if it does not.

    Those are a bold line, a last sentence that ends in a colon or warns of something, or the only
    sentence. Under the file's title, a lone sentence is about the file and not about the list.
    """
    words = plain(text_of(line for line in paragraph if not line.is_code))
    end = sentences(words)[-1]
    if title := bold_lead(paragraph):
        return end if words == plain(title[0]) else ""
    is_alone = words == end and len(end) < TITLE_LENGTH and not is_top
    return end if is_alone or end.endswith((":", "：")) or warns(end) else ""


def _is_plain_prose(block: Block) -> bool:
    return not (Item(block).is_listed or is_warning(block))


def _has_own_title(block: Block) -> bool:
    return not is_bullet(block) and bool(bold_lead(block))


def _story_key(line: Line) -> str | None:
    labelled = label_of(line)
    key = nearest_key(labelled[0]) if labelled else None
    return key if is_story_key(key) else None


def _as_heading(line: Line) -> str:
    """The title, if the line is bold or marked with a severity and says no more; or else "".

    Such a line does a heading's job.
    """
    if line.is_code:
        return ""
    bold = re.fullmatch(r"([^\w*\s-]{0,3} ?)\*\*([^*]++)(?<![:：])\*\*", line.text)
    if bold and not key_of(bold[2]) and not re.fullmatch(_PART, normalised(bold[2])):
        return bold[1] + bold[2]  # a ❌ before it is part of what it says
    severity, title = without_mark(line.text)
    is_title = severity and len(title) < 100 and not title.endswith(".") and line.text[0] != "-"
    return line.text if is_title and not is_bullet([line]) else ""
