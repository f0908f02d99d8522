"""Files such as CLAUDE.md, which describe a project and hold lessons only here and there."""

from __future__ import annotations

import re

from kb.exchange import headings
from kb.exchange.document import Document
from kb.exchange.outline import Section, walk

_GUIDE = re.compile(
    r"/((claude|agents?|gemini|copilot-instructions|readme|contributing|conventions|skill)"
    r"(\.\w++)?\.md|\.(cursor|windsurf|cline)rules(/.*)?|\.\w++/(rules|instructions)/.*)$"
)


def is_guide(document: Document, root: Section) -> bool:
    """By its name or, since files get renamed, by headings such as Commands and Architecture."""
    titles = [section.title for section in root.children if section.level == 1]
    if any(map(headings.is_about_lessons, [document.path.stem, *titles[:1]])):
        return False
    if _GUIDE.search(document.path.absolute().as_posix().lower()):
        return True
    names = {s.title for s in walk(root) if s.level <= 2 and not headings.is_statement(s.title)}
    is_with_lessons = headings.is_about_lessons(document.folders[-1])
    return not is_with_lessons and sum(map(headings.describes_a_project, names)) >= 2
