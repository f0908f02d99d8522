"""Stored Markdown as HTML that is safe to publish: no raw HTML, no images, only web links.

Much of that text was never meant as Markdown. A command must read as it was typed, so line
breaks, backslashes, entities, globs and `#` comments all stay.
"""

from __future__ import annotations

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from kb.core.text import one_line, printable

_WEB_LINK = r"(?i)https?://|mailto:"
_DEEPEST_EMPHASIS = 2
_MARKUP = r"[`*_~<>&\"]"


def as_blocks(text: str) -> str:
    return str(_BLOCKS.render(printable(text))).strip()


def as_line(text: str) -> str:
    """For a title or a rule, which may itself stand in a link."""
    line = one_line(text)
    return str(_LINE.renderInline(line)) if re.search(_MARKUP, line) else line


def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False, "breaks": True, "maxNesting": 20})
    parser.disable(["escape", "entity", "reference", "lheading"])
    parser.core.ruler.push("kb", _tame)
    return parser


def _tame(state: StateCore) -> None:
    for token, following in zip(state.tokens, [*state.tokens[1:], None], strict=False):
        if token.type.startswith("heading"):  # they rank below the page's own
            token.tag = "p" if token.markup == "#" else "h4"
            if token.markup == "#" and following and following.children:
                following.children.insert(0, Token("text", "", 0, content="# "))
        if token.children:
            _keep_globs(token.children)
            token.children = _with_only_web_links(token.children)


def _keep_globs(tokens: list[Token]) -> None:
    opened = []
    for at, token in enumerate(tokens):
        if token.type in ("em_open", "strong_open"):
            opened.append(at)
        elif token.type in ("em_close", "strong_close"):
            start = opened.pop()
            if len(opened) >= _DEEPEST_EMPHASIS:  # a long run of asterisks would take minutes
                tokens[start] = tokens[at] = Token("text", "", 0, content=token.markup)
                continue
            before = tokens[start - 1].content[-1:] if start else ""
            inside = "".join(each.content for each in tokens[start + 1 : at])
            if not _is_emphasis(before, token.markup, inside):
                tokens[start] = tokens[at] = Token("text", "", 0, content=token.markup)


def _is_emphasis(before: str, mark: str, inside: str) -> bool:
    """Not `src/*/a dst/*/b`, `a*b*c`, `**/*.py **/x`, `rm *draft*` or `__init__`."""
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
