"""The structure of a Markdown file: its front matter, headings, bullets and tables.

Nothing inside a code fence counts as structure. This is not CommonMark, since people write
`##Heading`, `•` bullets and front matter that is not quite YAML, and mean the usual thing by them.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kb.core.errors import InvalidData
from kb.core.text import printable
from kb.exchange.document import snake_keys
from kb.store.format.yaml_io import load_yaml

BULLET = re.compile(r"([ \t]*+)(?:(?:[-*+•–]|\d{1,3}[.)])[ \t]++|\d{1,3}、 ?)(?:\[[ xX]\] )?")
_HEADING = re.compile(r" {0,3}(#{1,6}(?=\s)|#{2,6}+)(.*)")
_FENCE = re.compile(r"\s*+(?:[-*] )?(`{3,}+(?![^`]*+`)|~{3,}+)(.*)")
_SUMMARY = re.compile(r"(?:<details>)? *+<summary>(.+)</summary>")
_RULER = re.compile(r" {0,3}(?:[-*_=] ?){3,}+\s*+")

_TABLE_RULER = re.compile(r"(?=.*\|)(?=.*-)[|:\- \t]++")
_CELL = re.compile(r"((?:\\.|`[^`]*+`|[^|])*+)(?:\||$)")

# Under these keys, an unquoted " #" is a pull request's number and not a comment.
_PROSE_KEYS = ("title", "name", "description", "symptoms", "symptom", "rule")


class Line(NamedTuple):
    """A line of a file. `is_code` is true inside a code fence, and for the fence itself."""

    number: int
    text: str
    is_code: bool = False


@dataclass
class Section:
    """A heading, the lines before its first subheading, and its subsections."""

    title: str
    level: int
    line: int
    body: list[Line] = field(default_factory=list)
    children: list[Section] = field(default_factory=list)
    rulers: list[int] = field(default_factory=list)  # the lines with a `---`

    def whole(self) -> list[Line]:
        """The body with that of each subsection, whose heading becomes a bold line."""
        lines = list(self.body)
        for child in self.children:
            lines += [Line(child.line, f"**{child.title}**"), *child.whole()]
        return lines


class Table(NamedTuple):
    """A Markdown table, as the texts of its cells."""

    header: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line's number


def lines_of(text: str, first: int = 1) -> list[Line]:
    """Numbered lines with code marked. HTML comments, which hold templates, are left out."""
    lines: list[Line] = []
    fence, in_comment = "", False
    last_comment_end = first + text.count("\n", 0, max(text.rfind("-->"), 0)) - ("-->" not in text)
    for number, written in enumerate(text.split("\n"), first):
        line = printable(written).rstrip()
        marker = _FENCE.match(line)
        if fence:
            lines.append(Line(number, line, True))
            if marker and marker[1].startswith(fence) and not marker[2].strip():
                fence = ""
        elif in_comment or (line.lstrip().startswith("<!--") and number <= last_comment_end):
            _, end, after = line.partition("-->")
            in_comment = not end
            lines.append(Line(number, after.strip()))
        else:
            fence = marker[1] if marker else ""
            lines.append(Line(number, line.replace("\xa0", " "), bool(fence)))
    return lines


def outline(lines: list[Line]) -> Section:
    """The tree of headings, under a root of level 0."""
    open_sections = [Section("", 0, 1)]
    for line in _with_hash_headings(lines):
        if heading := None if line.is_code else _HEADING.match(line.text):
            title = re.sub(r" #++$", "", heading[2].strip())
            section = Section(title, len(heading[1]), line.number)
            while open_sections[-1].level >= section.level:
                open_sections.pop()
            open_sections[-1].children.append(section)
            open_sections.append(section)
        elif line.is_code or not _RULER.fullmatch(line.text):
            open_sections[-1].body.append(line)
        else:
            open_sections[-1].rulers.append(line.number)
    return open_sections[0]


def walk(section: Section) -> Iterator[Section]:
    """The section and all the sections inside it, in the order of the file."""
    yield section
    for child in section.children:
        yield from walk(child)


def text_of(lines: Iterable[Line]) -> str:
    """The lines as one text, without their common indent or blank lines at either end."""
    return textwrap.dedent("\n".join(line.text for line in lines)).strip("\n").rstrip()


def blocks(lines: Iterable[Line]) -> list[list[Line]]:
    """Top-level bullets and paragraphs, each with the nested lines and code that belong to it."""
    found: list[list[Line]] = []
    margin, after_blank = None, True
    for line in lines:
        bullet = None if line.is_code else BULLET.match(line.text)
        indent = len(line.text.expandtabs(4)) - len(line.text.lstrip().expandtabs(4))
        is_blank = not line.is_code and not line.text.strip()
        if bullet and (margin is None or indent <= margin + 1):
            found.append([line])
            margin = indent
        elif is_blank or (found and (line.is_code or not after_blank or indent > (margin or 0))):
            if found:
                found[-1].append(line)
        else:
            found.append([line])
            margin = None
        after_blank = is_blank
    return found


def is_bullet(block: list[Line]) -> bool:
    """Whether a block opens with a bullet or a list's number."""
    return not block[0].is_code and bool(BULLET.match(block[0].text))


def without_bullet(block: list[Line]) -> list[Line]:
    """A block without its bullet, and with its other lines moved left by as much."""
    if not (bullet := BULLET.match(block[0].text)) or block[0].is_code:
        return block
    width = bullet.end()
    rest = [
        line._replace(text=line.text[:width].lstrip() + line.text[width:]) for line in block[1:]
    ]
    return [block[0]._replace(text=block[0].text[width:]), *rest]


def items(text: str) -> list[str]:
    """The texts of the bullets or paragraphs in a text. One that ends in a colon joins the next."""
    found: list[str] = []
    for block in blocks(lines_of(text)):
        item = text_of(without_bullet(block))
        if found and found[-1].endswith(":") and len(found[-1]) < 200:
            item = f"{found.pop()} {item}"
        found.append(item)
    return found


def unfenced(text: str) -> str:
    """The text with its code taken out of the fences."""
    kept = (line for line in lines_of(text) if not (line.is_code and _FENCE.match(line.text)))
    return text_of(kept)


def split_tables(lines: list[Line]) -> tuple[list[Table], list[Line]]:
    """The tables in the lines, with or without outer pipes, and the lines that are in none."""
    tables: list[Table] = []
    others: list[Line] = []
    is_open = False
    for line, after in zip(lines, [*lines[1:], Line(0, "")], strict=False):
        has_cells = not line.is_code and "|" in line.text
        is_piped = has_cells and line.text.lstrip().startswith("|")
        if has_cells and _TABLE_RULER.fullmatch(line.text):
            continue
        if has_cells and (_TABLE_RULER.fullmatch(after.text) or (is_piped and not tables)):
            tables.append(Table(_cells(line.text), []))
            is_open = True
        elif is_piped or (has_cells and is_open):  # a row may be appended after a blank line
            tables[-1].rows.append((line.number, _cells(line.text, len(tables[-1].header))))
        else:
            others.append(line)
            is_open = False
    return tables, others


def split_note(text: str) -> tuple[dict[str, Any], list[Line]]:
    """The keys of a file's front matter, in snake_case, and the lines that follow it."""
    lines = text.split("\n")
    marks = (index for index, line in enumerate(lines) if line.strip())
    start = next(marks, 0)
    if lines[start].strip() == "---":
        end = next((index for index in marks if lines[index].rstrip() in ("---", "...")), 0)
        if keys := _keys(lines[start + 1 : end]):
            return snake_keys(keys), lines_of("\n".join(lines[end + 1 :]), end + 2)
    return {}, lines_of(text)


def _with_hash_headings(lines: list[Line]) -> Iterator[Line]:
    """Rewrite underlined and folding headings. Three dashes after text are meant as a ruler."""
    blank = Line(0, "")
    for before, line, after in zip([blank, *lines], lines, [*lines[1:], blank], strict=False):
        stands_alone = line.text.strip() and not before.text.strip() and not line.is_code
        if stands_alone and re.fullmatch(r"={3,}+|-{4,}+", after.text) and line.text[0].isalnum():
            line = line._replace(text=("# " if "=" in after.text else "## ") + line.text)
        elif summary := None if line.is_code else _SUMMARY.fullmatch(line.text):
            line = line._replace(text="###### " + re.sub(r"</?(b|strong)>", "", summary[1]))
        if line.is_code or not re.fullmatch(r" *+</?(details|rules?)>", line.text):
            yield line


def _cells(text: str, expected: int = 0) -> list[str]:
    row = text.strip().removeprefix("|").removesuffix("|")
    cells = re.split(r"(?<!\\)\|", row)
    if len(cells) > expected > 0:  # people seldom escape the pipe in a command
        cells = _CELL.findall(row)[:-1]
    return [re.sub(r"<br ?/?>", "\n", cell.strip().replace("\\|", "|")) for cell in cells]


def _keys(lines: list[str]) -> dict[str, Any]:
    """The keys and values of front matter.

    Each key is read by itself, so that one bad value does not cost the others.
    """
    chunks: dict[str, list[str]] = {}
    chunk: list[str] = []
    for line in lines:
        if match := re.match(r"""["']?(\w[\w -]{0,60}?)["']? ?:""", line):
            chunk = chunks.setdefault(match[1], [])
            line = line[match.end() :]
        chunk.append(line.replace("\t", "  "))
    return {key: _value(key, "\n".join(chunk)) for key, chunk in chunks.items()}


def _value(key: str, written: str) -> Any:
    has_hash = re.search(r"""^[ -]*+[^"'|>#\s-][^\n#]*+(?<= )#""", written, re.MULTILINE)
    if not (has_hash and key.lower() in _PROSE_KEYS):
        try:
            return load_yaml(f"value: {written}")["value"]
        except InvalidData:
            pass  # taken word for word below
    first, *rest = written.split("\n")
    if not first.strip() and any(BULLET.match(line) for line in rest):
        return [_unquoted(BULLET.sub("", line, count=1)) for line in rest if line.strip()]
    return _unquoted(" ".join(written.split()))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
