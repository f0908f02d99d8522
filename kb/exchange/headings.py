"""What a heading, or a file's name, says about the text under it."""

from __future__ import annotations

import re
from bisect import bisect
from dataclasses import replace
from typing import NamedTuple

from kb.core.text import normalised
from kb.exchange.labels import (
    ADVICE_KEYS,
    is_story_key,
    key_of,
    label_of,
    labelled_parts,
    nearest_key,
)
from kb.exchange.outline import Line, Section, blocks, is_bullet, text_of, without_bullet
from kb.exchange.record import TITLE_LENGTH, date_in, plain, sentences, severity_named

SEPARATORS = " -—–:：|·,_"

_TROUBLE = (
    r"\b(troubleshoot\w*|(known|common|frequent) (issues|problems|errors|bugs|failures)"
    r"|fehlerbehebung|dépannage|solución de problemas)\b"
    r"|故障|排查|排错|常见问题|已知问题|トラブル|문제 ?해결|트러블"
)
_LESSONS = (
    r"\b(lessons?|learnings|learned|learnt|mistakes|gotchas?|pitfalls?|footguns?|traps|caveats"
    r"|quirks|warnings|corrections|post ?mortems?|anti ?patterns|sharp edges|workarounds"
    r"|donts|to avoid|not to do|watch out|lecciones|lições|leçons|pièges|fallstricke)\b"
    r"|^(never|do not|dont|avoid)( do)?( this| these)?$"
    rf"|уроки|грабли|教训|教訓|踩坑|陷阱|注意事项|注意点|落とし穴|교훈|주의|실수|{_TROUBLE}"
)
# A heading says nothing of its own if only these words are in it.
_GENERIC = (
    r"\b(lessons?|learned|learnt|learnings?|mistakes?|errors?|rules?|notes|log|entries|md|current"
    r"|active|archived?|general|session|gotchas|patterns|key|and|to|avoid|corrections|pitfalls"
    r"|troubleshooting|known|common|issues|problems|solutions|fixes|guide|faq|caveats|things)\b"
)
_TEMPLATE = (
    r"(entry )?(format|template|example( entry)?)|template for .*|how to (use|write|add).*"
    r"|(table of )?contents"
)
_DESCRIPTION = (
    r"\b(overview|commands|layout|stack|architecture|structure|installation|getting started"
    r"|quick start|usage|conventions|code style|license)$"
)
_FORBIDS = (
    r"\b(never|not|no|donts?|avoid\w*|forbidden|prohibited|banned|wrong|bad|incorrect"
    r"|anti ?patterns?|nicht|nie|nunca|evitar|jamais|éviter)\b|нельзя|禁止|不要|금지"
)
_BLANK = r"(?i)(^\W*|[\[(])yyyy-mm-dd|\[(date|datum|title)\]|\(template\)"
_NONE_YET = r"(?i:(none|nothing|no \w++)( \w++)? yet)"
_NOUN = "lesson|rule|mistake|gotcha|pitfall|issue|problem|question|q"
_NUMBER = (
    rf"(?i)^(?:(?:(?:{_NOUN}|l|问题)[ -]?)?#?\d{{1,4}}(?:[.):：、](?!\d)| [-—–|])"
    rf"|(?:{_NOUN}|问题)[:：]) *+"
)
_MARK = re.compile(
    r"[^\w*\[(`]{0,4}(?:\*\*)?[\[(]?(?P<word>[^\W_]++(?: priority)?)"
    r"(?:[\])](?:\*\*)?[:：]?|[:：](?:\*\*)?|(?:\*\*)?(?:[:：]| [-—–])|(?P<bold>\*\*)) ++(?=\S)",
    re.IGNORECASE,
)
_WARNINGS = ("warning", "caution", "gotcha", "pitfall", "caveat")


class Heading(NamedTuple):
    title: str  # without its number, date or priority
    date: str
    severity: str
    is_listed: bool  # it had a number, a date or a priority, as one lesson among others has


def read_heading(written: str) -> Heading:
    whole = plain(written)
    title = re.sub(_NUMBER, "", without_date(whole)).strip(SEPARATORS)
    severity, title = without_mark(title)
    if re.fullmatch(r"\[[^\[\]]++\]", title):  # the brackets of the template that it was made from
        title = title[1:-1]
    if named := severity_named(re.sub(r"(?i) (priority|severity)$", "", title)):
        severity, title = named, ""
    return Heading(title, date_in(whole), severity, bool(title) and title != whole)


def without_date(title: str) -> str:
    if date := date_in(title):
        title = re.sub(
            rf"[(\[]?{re.escape(date)}(?:[T ]\d\d?:\d\d[\d:Z]*+)?[)\]]?", "", title, count=1
        )
    return title.strip(SEPARATORS)


def without_mark(line: str) -> tuple[str, str]:
    """The severity that a leading `**Critical**:` or `[P1]` gives, and the line without it."""
    mark = _MARK.match(line)
    if not mark or (mark["bold"] and not line[mark.end()].isupper()):  # "**High** load breaks it"
        return "", line
    word = mark["word"].lower().removesuffix(" priority")
    if not (severity := severity_named(word)) and word not in (*_WARNINGS, "note", "tip"):
        return "", line
    is_still_bold = mark[0].count("**") == 1
    return severity, "**" * is_still_bold + line[mark.end() :]


def is_warning(block: list[Line]) -> bool:
    mark = _MARK.match(without_bullet(block)[0].text)
    return bool(mark and mark["word"].lower() in _WARNINGS)


def is_about_lessons(name: str) -> bool:
    return bool(re.search(_LESSONS, normalised(name)))


def names_lessons(heading: Heading) -> bool:
    """Whether it is a heading such as "Deployment gotchas", "Notes" or "What not to do"."""
    is_short = len(heading.title.split()) <= 5 and not heading.is_listed
    return is_generic(heading.title) or (is_short and is_about_lessons(heading.title))


def forbids(words: str) -> bool:
    return bool(re.search(_FORBIDS, normalised(words)) or re.search("[❌🚫⛔✗]", words))


def warns(words: str) -> bool:
    """Whether a list under these words may be of things not to do."""
    return forbids(words) or bool(re.search(r"(?i)mistake|pitfall|trap|footgun|fehler", words))


def as_quoted(written: str) -> str:
    """A heading without its date and bare number. "Pitfall 3:" stays, since it says something."""
    return re.sub(r"^\d[\d.]*+[.):、]? ", "", without_date(plain(written))).strip(SEPARATORS)


def is_generic(title: str) -> bool:
    return not re.sub(_GENERIC, "", normalised(title)).strip()


def could_name_a_file(title: str) -> bool:
    return is_generic(title) or bool(re.search(f"{_GENERIC}|{_LESSONS}", normalised(title)))


def is_template(heading: str) -> bool:
    title = normalised(read_heading(heading).title)
    return bool(re.fullmatch(_TEMPLATE, title)) or is_placeholder(plain(heading))


def is_placeholder(text: str) -> bool:
    return bool(re.search(_BLANK, text)) or says_none_yet(text)


def says_none_yet(text: str) -> bool:
    """Those words alone, or at the start of an aside that is wholly in italics or brackets."""
    alone, aside = rf"\W*+{_NONE_YET}\W*+", rf"[_*(]++{_NONE_YET}[^_*)]*+[_*).]*+"
    return bool(re.fullmatch(f"{alone}|{aside}", text))


def describes_a_project(title: str) -> bool:
    return bool(re.search(_DESCRIPTION, normalised(title)))


def is_short_topic(title: str) -> bool:
    return 0 < len(normalised(title).split()) <= 4 and len(title) <= 40


# Where one free-form lesson ends and the next begins, going by labels and layout alone.

Block = list[Line]

_PART = (
    r"(option|step|method|approach|solution|fix|example) (\d++|[a-d])\b.*|before|after|wrong|right"
    r"|good|bad|(in)?correct|recipe|steps|(worked |code )?examples?|verification|diagnosis"
)


class Item(NamedTuple):
    """A bullet or a paragraph, with all that belongs to it."""

    lines: Block
    lead: str = ""  # the words that introduce its list, such as "Never do these:"

    @property
    def is_listed(self) -> bool:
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


def bold_lead(block: Block) -> re.Match[str] | None:
    """The `**Title**:` that opens a bullet or a paragraph."""
    text = without_date(without_bullet(block)[0].text)
    lead = re.match(r"\*\*([^*]{1,200}+)\*\*(?:(?<=[:.]\*\*)|[:：.]| [-—–]|$) *+", text)
    is_part = lead and (nearest_key(lead[1]) or re.fullmatch(_PART, normalised(lead[1])))
    return None if is_part else lead


def has_story_labels(lines: list[Line]) -> bool:
    return any(story_key(line) for line in lines)


def story_key(line: Line) -> str | None:
    labelled = label_of(line)
    key = nearest_key(labelled[0]) if labelled else None
    return key if is_story_key(key) else None


def is_labelled(found: list[Block]) -> bool:
    """Whether labels such as `Problem:` and `Fix:` tie these blocks together."""
    lines = (line for block in found for line in (block[:1] if is_bullet(block) else block))
    keys = set(filter(None, map(story_key, lines)))
    return len(keys) > 1 or bool(keys & ADVICE_KEYS)


def has_part_headings(section: Section, least: int = 1) -> bool:
    """Whether the subheadings are the parts of one lesson: Problem, Cause, Fix."""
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
        is_rule = story_key(lesson[marked[0]][0]) in ("rule", "prevention")
        start = marked[0] if is_bullet(lesson[0]) or (is_top and not items and not is_rule) else 0
        end = marked[-1] + 1 if is_bullet(lesson[marked[-1]]) else len(lesson)
        whole = Item([line for block in lesson[start:end] for line in block])
        items += [*items_of(lesson[:start]), whole, *items_of(lesson[end:])]
    return items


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


def _as_heading(line: Line) -> str:
    if line.is_code:
        return ""
    bold = re.fullmatch(r"([^\w*\s-]{0,3} ?)\*\*([^*]++)(?<![:：])\*\*", line.text)
    if bold and not key_of(bold[2]) and not re.fullmatch(_PART, normalised(bold[2])):
        return bold[1] + bold[2]  # a ❌ before it is part of what it says
    severity, title = without_mark(line.text)
    is_title = severity and len(title) < 100 and not title.endswith(".") and line.text[0] != "-"
    return line.text if is_title and not is_bullet([line]) else ""
