"""What the words of a heading, or of a file's name, say about the text under it.

A heading may give a date or a severity, announce a list of lessons ("Gotchas"), forbid what follows
("Never"), or mark a template that nobody has filled in.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from kb.core.text import normalised
from kb.exchange.outline import Line, without_bullet
from kb.exchange.quoting import plain
from kb.exchange.record import date_in, severity_named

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
_BAN_SIGNS = "[❌🚫⛔✗]"
_FAILED = (
    r"\b(fail(ed|s)|unsuccessful|ineffective|rejected|reverted|rolled back|abandoned|discarded"
    r"|obsolete|outdated|deprecated|superseded|worse|harmful|backfired|dead ends?|tried"
    r"|(did|does|do|would) ?no?t (work|help)|wont work|no (effect|change|difference))\b"
)
_REMEDIES = (
    r"\b(fix(es)?|solutions?|workarounds?|approach(es)?|attempts?|ideas?|advice|practices?|rules?"
    r"|experiments?|options?|alternatives?|what|things)\b"
)
_MISTAKES = r"\b(mistakes?|errors|pitfalls?|gotchas?|traps|footguns?|lessons?|learnings)\b"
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
    """A heading, taken apart."""

    title: str  # without its number, date or priority
    date: str
    severity: str
    is_listed: bool  # it had a number, a date or a priority, as one lesson among others has


def read_heading(written: str) -> Heading:
    """Split a heading into its title, date and severity.

    "2026-03-01: [P1] Image drift" has the title "Image drift" and the severity "high".
    """
    whole = plain(written)
    title = re.sub(_NUMBER, "", without_date(whole)).strip(SEPARATORS)
    severity, title = without_mark(title)
    if re.fullmatch(r"\[[^\[\]]++\]", title):  # the brackets of the template that it was made from
        title = title[1:-1]
    if named := severity_named(re.sub(r"(?i) (priority|severity)$", "", title)):
        severity, title = named, ""
    return Heading(title, date_in(whole), severity, bool(title) and title != whole)


def without_date(title: str) -> str:
    """The title without its first date, and without the brackets or dashes around that."""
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
    """Whether a bullet or a paragraph opens with a mark such as `Gotcha:` or `Warning:`."""
    mark = _MARK.match(without_bullet(block)[0].text)
    return bool(mark and mark["word"].lower() in _WARNINGS)


def is_about_lessons(name: str) -> bool:
    """Whether a heading or a file's name has a word such as "lessons" or "pitfalls"."""
    return bool(re.search(_LESSONS, normalised(name)))


def names_lessons(heading: Heading) -> bool:
    """Whether it is a heading such as "Deployment gotchas", "Notes" or "What not to do"."""
    is_short = len(heading.title.split()) <= 5 and not heading.is_listed
    return is_generic(heading.title) or (is_short and is_about_lessons(heading.title))


def forbids(words: str) -> bool:
    """Whether the words hold a negation or a ban, such as "never", "avoid" or ❌."""
    return bool(re.search(_FORBIDS, normalised(words)) or re.search(_BAN_SIGNS, words))


def warns(words: str) -> bool:
    """Whether a list under these words may be of things not to do."""
    names_mistakes = re.search(r"(?i)mistake|pitfall|trap|footgun|fehler", words)
    return forbids(words) or rejects(words) or bool(names_mistakes)


def says_it_failed(words: str) -> bool:
    """Whether the words say that something failed or was given up, as "Made it worse" does."""
    return bool(re.search(_FAILED, normalised(words)))


def casts_doubt(heading: str) -> bool:
    """Whether a `Fix:` under this heading might be something not to do.

    Any word of failure counts. So does a negation, unless it is about the mistakes themselves, as
    in "Mistakes to avoid" or "What went wrong".
    """
    words = normalised(heading).replace("went wrong", "")
    is_about_mistakes = re.search(_MISTAKES, words) and not re.search(_REMEDIES, words)
    is_negated = forbids(words) or re.search(_BAN_SIGNS, heading)
    return says_it_failed(words) or bool(is_negated and not is_about_mistakes)


def rejects(heading: str) -> bool:
    """Whether the heading disowns the advice under it, as "Fixes that did not work" does.

    So do "What not to do" and a bare "Never". "Server does not start" only names a problem.
    """
    words = normalised(heading)
    subject = re.sub(rf"{_FAILED}|{_FORBIDS}|\b(do|to|try|use|this|these|we|and)\b", "", words)
    is_bare = not subject.strip() and not words.startswith("anti")  # those come with real fixes
    return casts_doubt(heading) and (is_bare or bool(re.search(_REMEDIES, words)))


def as_quoted(written: str) -> str:
    """A heading as a draft's rule quotes it: without its date or a bare number.

    "3. Caching" becomes "Caching". "Pitfall 3: Caching" stays whole, since "Pitfall" says
    something.
    """
    return re.sub(r"^\d[\d.]*+[.):、]? ", "", without_date(plain(written))).strip(SEPARATORS)


def is_generic(title: str) -> bool:
    """Whether the title has only words such as "Lessons" or "Notes", and names no subject."""
    return not re.sub(_GENERIC, "", normalised(title)).strip()


def could_name_a_file(title: str) -> bool:
    """Whether the title may be that of a whole file, as "Shop lessons" is."""
    return is_generic(title) or bool(re.search(f"{_GENERIC}|{_LESSONS}", normalised(title)))


def is_template(heading: str) -> bool:
    """Whether the heading stands over a template or a table of contents."""
    title = normalised(read_heading(heading).title)
    return bool(re.fullmatch(_TEMPLATE, title)) or is_placeholder(plain(heading))


def is_placeholder(text: str) -> bool:
    """Whether the text is a blank to be filled in, such as "[YYYY-MM-DD] Title"."""
    return bool(re.search(_BLANK, text)) or says_none_yet(text)


def says_none_yet(text: str) -> bool:
    """Whether all that the text says is "None yet", "No entries yet" or the like.

    More words may follow, if the whole is in italics or brackets.
    """
    alone, aside = rf"\W*+{_NONE_YET}\W*+", rf"[_*(]++{_NONE_YET}[^_*)]*+[_*).]*+"
    return bool(re.fullmatch(f"{alone}|{aside}", text))


def describes_a_project(title: str) -> bool:
    """Whether the title is typical of a guide, as "Commands" and "Architecture" are."""
    return bool(re.search(_DESCRIPTION, normalised(title)))


def is_short_topic(title: str) -> bool:
    """Whether the title is short enough to be a category, as "Docker / CI" is."""
    return 0 < len(normalised(title).split()) <= 4 and len(title) <= 40
