"""The Markdown body of an entry: sections under `## ` headings that can hold any text."""

from __future__ import annotations

import re
from typing import NamedTuple

_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,}+)")
# Lines that would end a section, open a fence or pass for a conflict get a leading backslash.
_STRUCTURE = re.compile(r"\\*+(?:##[ \t]| {0,3}(?:```|~~~)|<{7}|>{7})")
_BULLET = re.compile(r"(?:[-*+]|\d{1,3}[.)]) ")


class Section(NamedTuple):
    heading: str  # empty for the text before the first heading
    raw: str  # as in the file, with its heading line

    @property
    def text(self) -> str:
        text = self.raw.partition("\n")[2] if self.heading else self.raw
        if "\\" in text:
            lines = text.split("\n")
            text = "\n".join(
                line.removeprefix("\\") if outside and _STRUCTURE.match(line) else line
                for line, outside in zip(lines, outside_fences(lines), strict=True)
            )
        first_line = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1  # that is not blank
        return text[first_line:].rstrip()


def split_sections(body: str) -> list[Section]:
    lines = body.split("\n")
    found: list[tuple[str, list[str]]] = [("", [])]
    for line, outside in zip(lines, outside_fences(lines), strict=True):
        if outside and line.startswith(("## ", "##\t")) and line[3:].strip():
            found.append((" ".join(line[3:].split()), []))
        found[-1][1].append(line)
    sections = (Section(heading, "\n".join(part).strip("\n")) for heading, part in found)
    return [section for section in sections if section.raw.strip()]


def make_section(heading: str, text: str) -> Section:
    lines = text.split("\n")
    escaped = "\n".join(
        "\\" + line if outside and _STRUCTURE.match(line) else line
        for line, outside in zip(lines, outside_fences(lines), strict=True)
    )
    return Section(heading, f"## {heading}\n\n{escaped}".rstrip("\n") if heading else escaped)


def join_sections(sections: list[Section]) -> str:
    return "".join(f"\n{section.raw}\n" for section in sections)


def outside_fences(lines: list[str]) -> list[bool]:
    """For each line, whether it is outside code. A fence that never closes hides nothing."""
    outside = [True] * len(lines)
    never_closes: dict[str, int] = {}  # spares a second search, which keeps this linear
    at = 0
    while at < len(lines):
        match = _FENCE.match(lines[at])
        if match and len(fence := match[1]) < never_closes.get(fence[0], len(fence) + 1):
            end = next((n for n in range(at + 1, len(lines)) if _closes(lines[n], fence)), None)
            if end is None:
                never_closes[fence[0]] = len(fence)
            else:
                outside[at : end + 1] = [False] * (end + 1 - at)
                at = end
        at += 1
    return outside


def _closes(line: str, fence: str) -> bool:
    mark = line.strip()
    return mark.startswith(fence) and not mark.strip(fence[0]) and not line.startswith("    ")


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}text\n{text}\n{fence}"


def unfenced(text: str) -> str:
    """The inside of a text that is one code block; any other text as it is."""
    first, *rest = text.split("\n")
    match = _FENCE.match(first)
    closers = [at for at, line in enumerate(rest) if match and _closes(line, match[1])]
    return "\n".join(rest[:-1]) if closers == [len(rest) - 1] else text


def bulleted(items: tuple[str, ...]) -> str:
    lines = (line for item in items for line in ("- " + item.replace("\n", "\n  ")).split("\n"))
    return "\n".join("" if line == "  " else line for line in lines)


def unbulleted(text: str) -> tuple[str, ...]:
    items: list[list[str]] = []
    for line in text.split("\n"):
        if bullet := _BULLET.match(line):
            items.append([line[bullet.end() :]])
        elif items:
            items[-1].append(line.removeprefix("  "))
        else:
            items.append([line])
    return tuple(filter(None, ("\n".join(item).rstrip() for item in items)))
