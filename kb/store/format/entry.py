"""An entry as a Markdown file: YAML front matter, then sections under `## ` headings.

A section can hold any text. Rewriting a file changes only the keys and sections whose values
changed, so a person's layout and comments stay.
"""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from kb.core.errors import InvalidData
from kb.core.files import MAX_ENTRY_FILE_BYTES, MAX_FILE_BYTES, check_size
from kb.core.guard_format import as_written
from kb.core.text import printable
from kb.model.entry import Entry
from kb.model.events import DEFAULT_IMPORTANCE, MAX_IMPORTANCE, Event
from kb.model.fields import KEYS, changed_fields, entry_from_record, known_key, plain
from kb.model.history import event_from_line, event_to_line
from kb.model.lifecycle import settle, with_lost_history
from kb.model.reconcile import reconcile_entries, reconcile_list
from kb.model.sealing import aligned
from kb.store.format import yaml_io

HEADINGS = {
    "what": "What happened",
    "cause": "Root cause",
    "fix": "Fix",
    "alternatives": "Alternative fixes",
    "prevention": "Prevention",
    "error": "Error",
    "other_versions": "Other versions",
    "history": "History",
}
_KEY_OF_HEADING = {heading.lower(): key for key, heading in HEADINGS.items()} | {"cause": "cause"}
_BULLETED = ("alternatives", "other_versions")
_ALWAYS_WRITTEN = ("severity", "status", "xN", "confidence")
_BLANK = Entry()

_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,}+)")
# Lines that would end a section, open a fence or pass for a conflict get a leading backslash.
_STRUCTURE = re.compile(r"\\*+(?:##[ \t]| {0,3}(?:```|~~~)|<{7}|>{7})")
_BULLET = re.compile(r"(?:[-*+]|\d{1,3}[.)]) ")


# Entries


def parse_entry(id_: str, text: str) -> Entry:
    """The entry that a file's text states, without any events that are kept outside the file.

    Raises InvalidData, with the line at fault.
    """
    _check_size(text)
    if line := conflict_line(text):
        raise InvalidData(
            "There is a merge conflict.", "Resolve it, keeping both sides' History.", line=line
        )
    front, body = yaml_io.split_front_matter(text)
    try:
        keys = yaml_io.load_mapping(front)
        record = {"id": id_, **_read_body(split_sections(body))}
        record |= {key: value for key, value in keys.items() if known_key(key) not in record}
        return entry_from_record(record)
    except InvalidData as error:
        if error.key and not error.line:
            error.line = yaml_io.key_lines(front).get(error.key, -1) + 1
        error.line += front_matter_offset(text)
        raise


def render_entry(entry: Entry, original: str = "", comments: Sequence[str] = ()) -> str:
    """The text of an entry's file, changed as little as possible from its `original`, if any.

    `comments` are YAML comments to keep besides the original's. Raises InvalidData if the text
    would not read back as the same entry.
    """
    front, body = yaml_io.split_front_matter(original) if original else ("", "")
    comments = [*yaml_io.comments(front), *comments]
    stated = parse_entry(entry.id, original) if original else None
    # Each attempt is read back: a layout too odd to patch is written afresh, never garbled.
    for attempt in ((stated, front, body, True), (None, "", "", True), (None, "", "", False)):
        try:
            new_front, new_body = _patch(entry, *attempt)
            text = f"---\n{yaml_io.with_comments(new_front, comments)}---\n{new_body}"
        except InvalidData:
            continue
        _check_size(text)
        with suppress(InvalidData):
            if parse_entry(entry.id, text) == entry:
                return text
    raise InvalidData(
        f"{entry.id} would not read back as it was given.",
        f"Look for a repeated key, an impossible date, or nesting over {yaml_io.MAX_DEPTH} deep.",
    )


def reconcile_texts(id_: str, base: str, ours: str, theirs: str) -> str:
    """One text with the changes that two versions of an entry's file have made since `base`.

    `base` is empty when both sides added the file.
    """
    versions = (base, ours, theirs) if base.strip() else (ours, theirs)
    stated = {text: parse_entry(id_, text) for text in versions}
    entries = {
        text: settle(entry if entry.history else with_lost_history(entry, stated.get(base, entry)))
        for text, entry in stated.items()
    }
    sides = aligned(entries.get(base), entries[ours], entries[theirs])
    merged = reconcile_entries(entries.get(base), *sides)
    notes = {text: _comments(text) for text in entries}
    comments = reconcile_list(notes.get(base, ()), notes[ours], notes[theirs])

    def closeness(text: str) -> tuple[bool, bool, str]:
        return set(notes[text]) == set(comments), entries[text] == merged, text

    return render_entry(merged, max(ours, theirs, key=closeness), comments)


def front_matter_offset(text: str) -> int:
    """How many lines come before the first line of YAML."""
    return len(text) - len(text.lstrip("\n")) + 1


def conflict_line(text: str) -> int:
    """The number of the first line with one of git's conflict markers, outside code. 0 if none."""
    lines = text.split("\n")
    for number, outside in enumerate(outside_fences(lines)):
        if outside and lines[number].startswith(("<<<<<<< ", ">>>>>>> ")):
            return number + 1
    return 0


def _check_size(text: str) -> None:
    """Raise InvalidData if an entry's text is too long.

    History has a limit of its own, so that no number of events can stop a write or a merge.
    """
    size = len(text.encode())
    if size > MAX_FILE_BYTES:
        check_size(size, MAX_ENTRY_FILE_BYTES)
        prose, _, history = text.partition(f"\n## {HEADINGS['history']}\n")
        notes = re.sub(r"(?m)^- \d{4}-\d\d-\d\dT.*\n", "", history)
        check_size(len(prose.encode()) + len(notes.encode()))


def _key_of(heading: str) -> str | None:
    return _KEY_OF_HEADING.get(heading.rstrip(":").lower())


def _read_body(sections: list[Section]) -> dict[str, Any]:
    known: dict[str, list[str]] = {}
    unknown: dict[str, list[str]] = {}
    for section in sections:
        key = _key_of(section.heading)
        (known if key else unknown).setdefault(key or section.heading, []).append(section.text)
    record = {
        key: _read_section(key, "\n\n".join(texts).strip("\n")) for key, texts in known.items()
    }
    others = {heading: "\n\n".join(texts).strip("\n") for heading, texts in unknown.items()}
    if "history" in record:
        record["history"], notes = record["history"]
        others |= {"History": notes} if notes else {}
    return {key: value for key, value in (record | {"sections": others}).items() if value}


def _read_section(key: str, text: str) -> Any:
    if key == "history":
        return _read_history(text)
    if key in _BULLETED:
        return unbulleted(text)
    return unfenced(text) if key == "error" else text


def _read_history(text: str) -> tuple[list[Event], str]:
    """The events, and whatever else somebody wrote among them."""
    lines = [(line, event_from_line(line)) for line in text.split("\n")]
    notes = "\n".join(line for line, event in lines if not event)
    return [event for _, event in lines if event], notes.strip("\n")


def _patch(
    entry: Entry, stated: Entry | None, front: str, body: str, use_markdown: bool
) -> tuple[str, str]:
    """A file's front matter and body, changed from holding the `stated` entry to holding `entry`.

    Without `use_markdown`, every field but History goes in the front matter.
    """
    before = stated or _BLANK
    spelled = {known_key(key): key for key in reversed(yaml_io.key_lines(front))}
    sections = split_sections(body)
    changes: dict[str, Any] = {}
    for key in _keys_to_write(entry, stated, spelled):
        value = getattr(entry, key)
        in_body = use_markdown and key not in spelled and _suits_markdown(key, value)
        if key == "sections":
            sections = _with_own_sections(sections, before, entry if in_body else _BLANK)
        elif key in HEADINGS:
            sections = _with_section(sections, key, _section_text(key, value) if in_body else "")
        if not in_body:
            is_optional = key not in (*_ALWAYS_WRITTEN, "importance")
            is_default = is_optional and value == getattr(_BLANK, key)
            changes[spelled.get(key, key)] = yaml_io.REMOVE if is_default else _yaml(key, value)
    notes = entry.sections.get("History", "") if use_markdown and "sections" not in changes else ""
    if (entry.history, notes) != (before.history, before.sections.get("History", "")):
        lines = "\n".join(map(event_to_line, entry.history))
        sections = _with_section(sections, "history", f"{notes}\n\n{lines}".strip("\n"))
    changes |= dict.fromkeys(before.extra.keys() - entry.extra.keys(), yaml_io.REMOVE)
    changes |= {k: v for k, v in entry.extra.items() if before.extra.get(k, yaml_io.REMOVE) != v}
    return yaml_io.update_yaml(front, changes), join_sections(sections)


def _keys_to_write(entry: Entry, stated: Entry | None, written: Container[str | None]) -> list[str]:
    keys = {*changed_fields(stated or _BLANK, entry), *(() if stated else _ALWAYS_WRITTEN)}
    if "importance" not in written:  # left out while it follows from the count
        keys.discard("importance")
        if entry.importance != min(DEFAULT_IMPORTANCE + entry.xN - 1, MAX_IMPORTANCE):
            keys.add("importance")
    return [key for key in KEYS if key in keys and key not in ("id", "history")]


def _suits_markdown(key: str, value: Any) -> bool:
    """Whether a value can be written as a section, and read back the same.

    One that cannot, such as a text with a carriage return, goes in the front matter.
    """
    if key == "sections":
        return all(printable(text) == text for text in value.values())
    if key not in HEADINGS:
        return False
    text = _section_text(key, value)
    reread = _read_section(key, make_section(HEADINGS[key], text).text)
    return printable(text) == text and reread == value


def _section_text(key: str, value: Any) -> str:
    if key in _BULLETED:
        return bulleted(value)
    return fenced(value) if key == "error" and value else str(value)


def _with_section(sections: list[Section], key: str, text: str) -> list[Section]:
    """Replace a section where it stands, or add it where kb would have put it."""
    keys = [_key_of(section.heading) for section in sections]
    later = list(HEADINGS)[list(HEADINGS).index(key) :]
    if key in keys:
        at, heading = keys.index(key), sections[keys.index(key)].heading
    else:
        at, heading = next((n for n, k in enumerate(keys) if k in later), len(keys)), HEADINGS[key]
    rest = [section for section in sections[at:] if _key_of(section.heading) != key]
    return sections[:at] + ([make_section(heading, text)] if text else []) + rest


def _with_own_sections(sections: list[Section], before: Entry, after: Entry) -> list[Section]:
    """Bring the sections that are not kb's from their state in `before` to that in `after`."""
    for heading in {**before.sections, **after.sections}:
        text = after.sections.get(heading)
        if heading == "History" or text == before.sections.get(heading):
            continue
        places = [n for n, s in enumerate(sections) if s.heading in (heading, "History")]
        at = min(places, default=len(sections)) if heading else 0
        new = [] if text is None else [make_section(heading, text)]
        sections = sections[:at] + new + [s for s in sections[at:] if s.heading != heading]
    return sections


def _yaml(key: str, value: Any) -> Any:
    if key in ("first_seen", "last_seen"):
        return date.fromisoformat(value)
    if key == "failed_approaches":
        return [{part: text for part, text in plain(item).items() if text} for item in value]
    return [as_written(guard) for guard in value] if key == "guards" else plain(value)


def _comments(text: str) -> tuple[str, ...]:
    return tuple(yaml_io.comments(yaml_io.split_front_matter(text)[0]))


# The Markdown of the body


class Section(NamedTuple):
    """A part of an entry's body, from one `## ` heading to the next."""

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
    """A body's sections, in order. A `## ` line inside a block of code starts none."""
    lines = body.split("\n")
    found: list[tuple[str, list[str]]] = [("", [])]
    for line, outside in zip(lines, outside_fences(lines), strict=True):
        if outside and line.startswith(("## ", "##\t")) and line[3:].strip():
            found.append((" ".join(line[3:].split()), []))
        found[-1][1].append(line)
    sections = (Section(heading, "\n".join(part).strip("\n")) for heading, part in found)
    return [section for section in sections if section.raw.strip()]


def make_section(heading: str, text: str) -> Section:
    """A section that holds this text, with any line that would end it early escaped."""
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


def fenced(text: str) -> str:
    """The text as a code block, whose fence is longer than any run of backticks in it."""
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
    """The items of a Markdown list. A line with no bullet belongs to the item before it."""
    items: list[list[str]] = []
    for line in text.split("\n"):
        if bullet := _BULLET.match(line):
            items.append([line[bullet.end() :]])
        elif items:
            items[-1].append(line.removeprefix("  "))
        else:
            items.append([line])
    return tuple(filter(None, ("\n".join(item).rstrip() for item in items)))


def _closes(line: str, fence: str) -> bool:
    mark = line.strip()
    return mark.startswith(fence) and not mark.strip(fence[0]) and not line.startswith("    ")
