"""Files that were written for something else: guides such as CLAUDE.md, and clients' rule files."""

from __future__ import annotations

import re
from pathlib import Path

from kb.exchange import headings
from kb.exchange.document import Document
from kb.exchange.outline import Section, walk

RULE_FILE = r"(?:\.\w++/rules|\.clinerules)/.*\.md|.*\.instructions\.md|.*\.mdc"
_GUIDE = re.compile(
    r"/((claude|agents?|gemini|copilot-instructions|readme|contributing|conventions|skill)"
    r"(\.\w++)?\.md|\.(cursor|windsurf|cline)rules)$"
)


def is_rule_file(path: Path) -> bool:
    return bool(re.search(f"/(?:{RULE_FILE})$", path.absolute().as_posix().lower()))


def is_guide(document: Document, root: Section) -> bool:
    """Whether only the file's sections on mistakes are lessons.

    A guide is known by its name or, since files get renamed, by headings such as Commands and
    Architecture. A client's rule file counts as one unless the user named it.
    """
    titles = [section.title for section in root.children if section.level == 1]
    if any(map(headings.is_about_lessons, [document.path.stem, *titles[:1]])):
        return False
    if is_rule_file(document.path):
        return not document.is_named
    if _GUIDE.search(document.path.absolute().as_posix().lower()):
        return True
    names = {section.title for section in walk(root) if section.level <= 2}
    is_with_lessons = headings.is_about_lessons(document.folders[-1])
    return not is_with_lessons and sum(map(headings.describes_a_project, names)) >= 2
