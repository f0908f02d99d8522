"""kb's own Markdown: written by `kb export --format markdown`, and read back by an import.

Stored text is escaped so that it renders as it was typed, and opens no heading or HTML tag.
"""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterable
from typing import Any

from kb.core.text import BOLD, WEB_LINK, one_line, printable
from kb.exchange.labels import Part, fields_of
from kb.exchange.outline import Line, Section, lines_of, text_of
from kb.model.entry import Entry

# What a Markdown reader would take for markup and drop. It leaves `a * b` and `snake_case` alone.
_DROPPED = r"\\(?![^\W_])|~|(?<=\S)\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|(?<=\])\("
_ESCAPE = r"\\([\W_])|&(?:amp|lt|gt|#91|#96);"

_OPENING = r"- \*\*Severity:\*\* \w+\n- \*\*Status:\*\* \w+\n- \*\*Count:\*\* \d"
_FACT = r"- \*\*([\w ]+):\*\* (.*)"
_LABEL = r"\*\*([^*]+):\*\*"
_LISTS = {"Alternative fixes": "alternatives", "Failed approaches": "failed_approaches"}


def as_markdown(entries: Iterable[Entry]) -> str:
    """One document, with a section for each entry."""
    return "\n\n".join(["# Mistakes", *map(_markdown_entry, entries)]) + "\n"


def _markdown_entry(entry: Entry) -> str:
    facts = {
        "Severity": entry.severity,
        "Status": entry.status,
        "Count": str(entry.xN),
        "Category": entry.category,
        "Tags": ", ".join(entry.tags),
        "Last seen": entry.last_seen,
    }
    texts = {
        "Rule": entry.rule,
        "Applies to": entry.applies,
        "What happened": entry.what,
        "Root cause": entry.cause,
        "Fix": entry.fix,
        "Alternative fixes": _bullets(entry.alternatives),
        "Failed approaches": _bullets(map(str, entry.failed_approaches)),
        "Prevention": entry.prevention,
        **entry.sections,
    }
    blocks = [f"## {_inert(one_line(entry.name))}"]
    blocks += [_bullets(f"**{name}:** {_inert(fact)}" for name, fact in facts.items() if fact)]
    for name, text in texts.items():
        if text.strip():
            label = f"**{_inert(one_line(name))}:**"
            blocks += [f"{label}\n\n{_prose(text)}"]
    if entry.error:
        blocks += [f"**Error:**\n\n{_fenced(entry.error, 'text')}"]
    if entry.lint:
        lines = ",\n".join(f"  {json_line(lint)}" for lint in entry.lint)
        blocks += ["**Lint:**", _fenced(f"[\n{lines}\n]", "json")]
    return "\n\n".join(blocks)


def json_line(record: dict[str, Any]) -> str:
    """The record as JSON that is one line for any reader, and cannot steer a terminal."""
    line = json.dumps(record, ensure_ascii=False, default=str)
    # Some readers end a line at U+2028, and a terminal obeys C1 controls.
    return line if line.isprintable() else json.dumps(record, default=str)


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {one_line(item)}" for item in items)


def _prose(text: str) -> str:
    """Markdown whose code stays code, and which cannot open a heading, a fence or an HTML tag."""
    parts = re.split(r"^ {0,3}(?:```|~~~)[`~]*+([\w+-]*+) *+$", printable(text), flags=re.M)
    blocks = []
    for index in range(0, len(parts), 2):
        is_code = index % 4 == 2
        block = parts[index].strip("\n")
        blocks.append(_fenced(block, parts[index - 1]) if is_code else _in_lines(_inert(block)))
    return "\n\n".join(filter(None, blocks))


def _in_lines(markdown: str) -> str:
    """The Markdown with two spaces where a line ends, so that two commands do not become one."""
    return re.sub(r"(?<=\S)\n(?! *(?:\n|[-*] |\d+\. ))", "  \n", markdown)


def _inert(text: str) -> str:
    """The text as Markdown that shows as it was typed. Code, bold words and web links stay."""
    # Only plain spans are trusted to be code, since a renderer may pair odd backticks otherwise.
    is_plain = "``" not in text and "\\`" not in text
    lines = []
    for line in text.split("\n"):
        pieces = line.split("`")
        if is_plain and len(pieces) % 2:
            line = "`".join(p if i % 2 else _escape(p) for i, p in enumerate(pieces))
        else:
            line = _escape(line).replace("`", "&#96;")
        lines.append(re.sub(r"^( {0,3})(?=#|\+ |[-*] [-*] |\[.*\]:|[-=]++ *+$)", r"\1\\", line))
    return "\n".join(lines)


def _escape(text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        if found["bold"]:
            return "**" + re.sub(_DROPPED, r"\\\g<0>", found["bold"]) + "**"
        return found[0] if found["url"] else f"\\{found[0]}"

    text = html.escape(text, quote=False).replace("![", "!&#91;")
    return re.sub(f"{BOLD}|{WEB_LINK}|{_DROPPED}", escaped, text)


def _fenced(code: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{printable(code)}\n{fence}"


# Reading it back


def exported_fields(section: Section) -> dict[str, Any]:
    """The fields of an entry that kb exported, still escaped. Empty for any other section."""
    if section.children or not re.match(_OPENING, text_of(section.body[:5])):
        return {}
    parts: list[tuple[str, list[Line]]] = []
    is_in_facts = True
    for line in section.body:
        if is_in_facts and (fact := re.fullmatch(_FACT, line.text)):
            parts.append((fact[1], [line._replace(text=fact[2])]))
        elif not line.is_code and (label := re.fullmatch(_LABEL, line.text)):
            parts.append((label[1], []))
            is_in_facts = False
        elif parts:
            parts[-1][1].append(line)
    fields = fields_of(Part(name, text_of(lines)) for name, lines in parts if name not in _LISTS)
    for name, lines in parts:
        if name in _LISTS:
            fields[_LISTS[name]] = [re.sub(r"^\\?- ", "", each.text) for each in lines if each.text]
    return fields | {"title": section.title, "applies": fields["sections"].pop("Applies to", "")}


def as_typed(value: Any) -> Any:
    """A text of a Markdown export without its escapes, or a list or mapping of such texts.

    For example, `Vec&lt;T&gt;` is read as `Vec<T>`. Code was never escaped, and stays.
    """
    if isinstance(value, dict):
        return {as_typed(key): as_typed(item) for key, item in value.items()}
    if not isinstance(value, str):
        return [*map(as_typed, value)] if isinstance(value, list) else value

    def unescaped(found: re.Match[str]) -> str:
        return found[0] if found[0].startswith("`") else found[1] or html.unescape(found[0])

    return "\n".join(
        line.text if line.is_code else re.sub(f"`[^`]*+`|{_ESCAPE}", unescaped, line.text)
        for line in lines_of(value)
    )
