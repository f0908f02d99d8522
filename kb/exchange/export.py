"""Entries as JSON Lines, CSV or Markdown, and what of an entry may be published.

Stored text may be anybody's, so each format keeps it harmless: no cell runs as a formula, and no
text opens an HTML tag or steers a terminal. `read_cell` and `as_typed` undo that for an import.
"""

from __future__ import annotations

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kb.core.errors import UsageError
from kb.core.guards import EXAMPLES, as_written
from kb.core.project import short_name
from kb.core.text import BOLD, INVISIBLE, WEB_LINK, one_line, printable
from kb.exchange.outline import lines_of
from kb.model.entry import DeadEnd, Entry
from kb.model.fields import FIELDS, Kind, entry_to_record, keys_of_kind
from kb.model.ids import entry_id
from kb.model.values import to_items, to_list, to_text
from kb.redact.known import without_personal_data
from kb.redact.values import MARK

_MADE_ID = r"(.*)-[0-9a-f]{8}"  # as `entry_id` makes one from a title

_COMMA_LISTS = keys_of_kind(Kind.WORDS)
_LINE_LISTS = keys_of_kind(Kind.LINES)
_STRUCTURED = (*keys_of_kind(Kind.RECORDS, Kind.NESTED), "extra")
# A spreadsheet runs a cell that starts like this. Apostrophes count, so that escaping reverses.
_FORMULA = r"'*+(?:[\t\r\n]|\s*+[-=+@＝＋－＠])"
# What a Markdown reader would take for markup and drop. It leaves `a * b` and `snake_case` alone.
_DROPPED = r"\\(?![^\W_])|~|(?<=\S)\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|(?<=\])\("
_ESCAPE = r"\\([\W_])|&(?:amp|lt|gt|#91|#96);"

_FIRST_COLUMNS = ("id", "title", "rule", "severity", "status", "xN", "category", "tags", "fix")
_COLUMNS = (*_FIRST_COLUMNS, *(key for key in Entry._fields if key not in _FIRST_COLUMNS))


def read_cell(key: str, cell: str) -> Any:
    """The value in a CSV cell of the column `key`: a text, a list or a mapping.

    This reverses what an export does to a value. For example, `'=A1` is read as `=A1`, and a cell
    with several lines in the column `commands` as a list.
    """
    if cell.startswith("'") and re.match(_FORMULA, cell):
        cell = cell[1:]
    if _needs_escaping(unescaped := _from_json_string(cell)):
        cell = unescaped
    if key in (*_COMMA_LISTS, *_LINE_LISTS, *_STRUCTURED) and cell.startswith(("[", "{")):
        try:
            return json.loads(cell)
        except (ValueError, RecursionError):
            pass  # text that merely starts with a bracket
    return cell.split("\n") if key in _LINE_LISTS else cell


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


def for_the_public(entry: Entry) -> Entry:
    """The entry as it may leave the team: its lesson, without who met the mistake or where."""
    projects = {entry.project, *(event.project for event in entry.history)} - {""}
    published = {key: getattr(entry, key) for key, field in FIELDS.items() if field.is_published}
    published["sections"] = {
        name: text for name, text in entry.sections.items() if name != "History"
    }
    public = Entry(**_without_names_in(published, projects), archive_reason=_bare_reason(entry))
    return public._replace(
        id=_public_id(entry.id, public.name, projects),
        guards=tuple(_public_checks(entry.guards, projects)),
        lint=tuple(_public_checks(entry.lint, projects)),
    )


def _public_id(id_: str, title: str, projects: set[str]) -> str:
    """The id, or a new one made from the published `title` if the id would tell more than that.

    kb makes an id from the first title, which may since have been masked or rewritten. An id that
    somebody chose stays, unless it names a project and the title does not.
    """
    from_title = entry_id(title, id_)
    if made := re.fullmatch(_MADE_ID, id_):
        return id_ if from_title.startswith(f"{made[1]}-") else from_title
    names = (name.casefold() for project in projects for name in project.split("/"))
    tells_more = any(name in id_.casefold() and name not in title.casefold() for name in names)
    return from_title if tells_more else id_


def _public_checks(
    checks: Iterable[dict[str, Any]], projects: set[str]
) -> Iterator[dict[str, Any]]:
    """Guards or lints with their names masked, and with only the examples that must still hold.

    One that looks for somebody's address is left out, since masked it would match something else.
    """
    for check in checks:
        masked = _without_names_in(check, projects)
        conditions = check.keys() - {*EXAMPLES, "ask"}
        changed = [key for key in conditions if masked.get(key) != check[key]]
        for key in check.keys() & EXAMPLES:
            unmasked = [text for text in to_items(check[key]) if text in to_items(masked[key])]
            masked[key] = [] if changed else unmasked
        if not any(MARK in str(masked.get(key)) for key in changed):
            yield {key: value for key, value in masked.items() if value != []}


def _without_names_in(value: Any, projects: set[str]) -> Any:
    """A field's value, with `_without_names` applied to each text in it, and to headings."""
    if isinstance(value, dict):
        return dict(_without_names_in(pair, projects) for pair in value.items())
    if isinstance(value, list | tuple):
        items = [_without_names_in(item, projects) for item in value]
        return DeadEnd(*items) if isinstance(value, DeadEnd) else type(value)(items)
    return _without_names(value, projects) if isinstance(value, str) else value


def _without_names(text: str, projects: set[str]) -> str:
    """The text without personal data, and with `project` where a path or URL names one of these.

    `/home/ann/shop/app.py` becomes `~/project/app.py`. The plain word "shop" stays.
    """
    for name in sorted(projects, key=len, reverse=True):
        whole, last = re.escape(name), re.escape(short_name(name))
        named = rf"(?<=[/\\]){last}" + (f"|{whole}" if "/" in name else "")
        text = re.sub(rf"(?i)(?:{named})(?![\w-])", "project", text)
    return without_personal_data(text)


def export_entries(entries: Iterable[Entry], format: str) -> str:
    """The entries as one text, in the format `jsonl`, `csv` or `markdown`."""
    name = format.strip().lower()
    writer = _WRITERS.get({"md": "markdown", "kb": "jsonl"}.get(name, name))
    if writer is None:
        raise UsageError(f"Unknown format {format!r}.", f"Use one of: {', '.join(_WRITERS)}.")
    return writer(entries)


def _write_cell(key: str, value: Any) -> str:
    """A value as a CSV cell that no spreadsheet will run, and that `read_cell` can read back."""
    text = _as_text(key, value)
    if _needs_escaping(text):
        text = _as_json_string(text)
    return "'" + text if re.match(_FORMULA, text) else text


def _as_text(key: str, value: Any) -> str:
    if not isinstance(value, list | dict):
        return to_text(value)
    if not value:
        return ""
    if key not in _STRUCTURED:
        text = (", " if key in _COMMA_LISTS else "\n").join(value)
        if not text.startswith(("[", "{")) and list(to_list(read_cell(key, text))) == value:
            return text
    return json.dumps(value, ensure_ascii=False, default=str)


def _needs_escaping(text: str) -> bool:
    """Whether text could steer a terminal, or would be read back as the escaped form of such."""
    while text and not re.search(INVISIBLE, text):
        text = _from_json_string(text)
    return bool(text)


def _as_json_string(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub(INVISIBLE, lambda hidden: json.dumps(hidden[0]).strip('"'), quoted)


def _from_json_string(cell: str) -> str:
    """The text in a cell that is one JSON string, and nothing for any other cell."""
    try:
        return to_text(json.loads(cell)) if cell.startswith('"') else ""
    except ValueError:
        return ""


def _bare_reason(entry: Entry) -> str:
    """Why the entry was archived, as "wrong", "fixed" or "".

    Only those words change what kb does. The rest of a reason may be private.
    """
    if entry.is_withdrawn:
        return "wrong"
    return "fixed" if entry.archive_reason.lower().startswith("fixed") else ""


def _record(entry: Entry) -> dict[str, Any]:
    """The entry in a form that an earlier kb can import safely too."""
    return entry_to_record(entry) | {"guards": [as_written(guard) for guard in entry.guards]}


def _json_lines(entries: Iterable[Entry]) -> str:
    return "".join(_json_line(_record(entry)) + "\n" for entry in entries)


def _json_line(record: dict[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False, default=str)
    # Some readers end a line at U+2028, and a terminal obeys C1 controls.
    return line if line.isprintable() else json.dumps(record, default=str)


def _csv(entries: Iterable[Entry]) -> str:
    out = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits at semicolons could start a cell mid-text.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for entry in entries:
        record = _record(entry) | {"extra": dict(entry.extra)}
        writer.writerow(_write_cell(key, record[key]) for key in _COLUMNS)
    text = out.getvalue()
    return text if text.isascii() else "\ufeff" + text  # without the mark, Excel garbles UTF-8


def _markdown(entries: Iterable[Entry]) -> str:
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
        lines = ",\n".join(f"  {_json_line(lint)}" for lint in entry.lint)
        blocks += ["**Lint:**", _fenced(f"[\n{lines}\n]", "json")]
    return "\n\n".join(blocks)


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


_WRITERS: dict[str, Callable[[Iterable[Entry]], str]] = {
    "jsonl": _json_lines,
    "csv": _csv,
    "markdown": _markdown,
}
