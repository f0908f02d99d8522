"""The page of `kb report`: one HTML file of figures and entries, which needs no network.

Stored Markdown becomes HTML that is safe to publish: no raw HTML, no images, and only web links.
Much of that text was never meant as Markdown, and a command must read as it was typed. So line
breaks, backslashes, entities, globs and `#` comments all stay.
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from kb.core.files import read_template, template_path
from kb.core.guards import action_of, describe
from kb.core.text import one_line, plural, printable
from kb.insight.cases import Case, View
from kb.insight.stats import category_of, statistics
from kb.model.advice import standing_fixes

_LATEST_EVENTS = 8
_TEXTS = ("id", "severity", "status", "last_seen", "service", "author", "error")

_WEB_LINK = r"(?i)https?://|mailto:"
_DEEPEST_EMPHASIS = 2  # or a long run of asterisks would take minutes
_MARKUP = r"[`*_~<>&\"]"


def render_report(
    cases: Sequence[Case], view: View, title: str, *, merged: Mapping[str, str], public: bool
) -> str:
    """The whole page, as HTML.

    `merged` maps the id of each merged entry to the id that now stands for it, so that old links
    work.
    """
    environment = Environment(
        loader=FileSystemLoader(template_path("report")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plural": plural, "short_date": _short_date, "as_line": as_line}
    script = read_template("report", "report.js")
    # The list is data, drawn a page at a time: 10,000 entries as markup would stall a phone.
    listed = view.narrowed(cases)
    ids = {case.entry.id for case in listed}
    data = {
        "entries": [_row(case) for case in listed],
        "merged": [pair for pair in merged.items() if pair[1] in ids],
    }
    days = (o.day for case in view._replace(since="").narrowed(cases) for o in case.occurrences)
    page = environment.get_template("report.html").render(
        title=title,
        public=public,
        stats=statistics(cases, view),
        has_cases=any(case.occurrences for case in cases),
        has_entries=bool(listed),
        last_day=max(days, default=""),
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
        style=read_template("report", "report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def as_blocks(text: str) -> str:
    """Stored Markdown as safe HTML, with its paragraphs, lists and code."""
    return str(_BLOCKS.render(printable(text))).strip()


def as_line(text: str) -> str:
    """A title or a rule as one line of safe HTML. It has no links, since it may stand in one."""
    line = one_line(text)
    return str(_LINE.renderInline(line)) if re.search(_MARKUP, line) else line


def _row(case: Case) -> dict[str, Any]:
    """An entry as the page's script takes it.

    The values under `html` are rendered Markdown. The script treats all others as text.
    """
    entry = case.entry
    html = {
        "title": as_line(entry.name),
        "rule": as_line(entry.rule) if entry.rule != entry.name else "",
        "what": as_blocks(entry.what),
        "cause": as_blocks(entry.cause),
        "fix": as_blocks(next(iter(standing_fixes(entry)), "")),
        "alternatives": [as_blocks(fix) for fix in standing_fixes(entry)[1:]],
        "dead_ends": [as_blocks(str(dead_end)) for dead_end in entry.failed_approaches],
        "prevention": as_blocks(entry.prevention),
        "sections": [
            [as_line(heading or "Notes"), as_blocks(text)]
            for heading, text in entry.sections.items()
        ],
    }
    row = {key: printable(getattr(entry, key)) for key in _TEXTS} | {
        "html": _without_blanks(html),
        "category": category_of(case),
        "tech": case.technology,
        "projects": case.projects,
        "tags": entry.tags,
        "files": entry.files,
        "prevented_by": entry.prevented_by,
        "lapses": [f"{reference} has gone: {why}" for reference, why in case.lapses.items()],
        "guards": [
            f"{action_of(each, entry.severity)} on {describe(each)}" for each in entry.guards
        ],
        "xN": entry.xN,
        "confidence": entry.confidence,
        "needs_review": entry.needs_review,
        "events": [
            [event.time[:10], event.kind, event.actor, event.project]
            for event in case.events[-_LATEST_EVENTS:]
            if event.kind != "baseline"
        ],
    }
    return _without_blanks(row)


def _without_blanks(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value}


def _short_date(day: str) -> str:
    parsed = date.fromisoformat(day)
    return f"{parsed.day} {parsed:%b}"


def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "maxNesting": 20})
    parser.disable(["escape", "entity", "reference", "lheading"])
    parser.core.ruler.push("kb", _tame)
    return parser


def _tame(state: StateCore) -> None:
    """Lower the headings, and turn images, globs and local links back into text."""
    for token, following in zip(state.tokens, [*state.tokens[1:], None], strict=False):
        if token.type.startswith("heading"):  # they rank below the page's own
            token.tag = "p" if token.markup == "#" else "h4"
            if token.markup == "#" and following and following.children:
                following.children.insert(0, Token("text", "", 0, content="# "))
        if token.children:
            _keep_globs(token.children)
            token.children = _with_only_web_links(token.children)


def _keep_globs(tokens: list[Token]) -> None:
    """Put back the asterisks and underscores that were taken for emphasis by mistake."""
    opened = []
    for at, token in enumerate(tokens):
        if token.type in ("em_open", "strong_open"):
            opened.append(at)
        elif token.type in ("em_close", "strong_close"):
            start = opened.pop()
            if len(opened) >= _DEEPEST_EMPHASIS or not _is_emphasis(tokens, start, at):
                tokens[start] = tokens[at] = Token("text", "", 0, content=token.markup)


def _is_emphasis(tokens: list[Token], start: int, end: int) -> bool:
    """Whether the marks at `start` and `end` were meant as emphasis.

    They were not in `src/*/a dst/*/b`, `a*b*c`, `**/*.py **/x`, `rm *draft*` or `__init__`.
    """
    before, mark = tokens[start - 1].content[-1:] if start else "", tokens[end].markup
    inside = "".join(each.content for each in tokens[start + 1 : end])
    is_glob = before == "/" or inside.startswith("/") or inside.endswith("/")
    is_name = mark in ("*", "__") and (" " not in inside or before.isalnum() or inside[0] == ".")
    return not is_glob and not is_name


def _with_only_web_links(tokens: list[Token]) -> list[Token]:
    """An image, or a link to a file of some repository, becomes text that says where it is."""
    kept, target = [], None
    for token in tokens:
        if token.type == "image":
            token = Token("text", "", 0, content=f"{token.content} ({token.attrs['src']})".strip())
        elif token.type == "link_open" and not re.match(_WEB_LINK, str(token.attrs["href"])):
            target = token.attrs["href"]
            token = Token("text", "", 0, content="<" if token.markup == "autolink" else "[")
        elif token.type == "link_close" and target is not None:
            end = ">" if token.markup == "autolink" else f"]({target})"
            token, target = Token("text", "", 0, content=end), None
        kept.append(token)
    return kept


_BLOCKS = _parser()
_LINE = _parser().disable(["link", "image", "autolink"])
