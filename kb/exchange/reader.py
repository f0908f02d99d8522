"""Read the lessons in a file or a folder, in any format that kb knows.

A format is recognised by a file's content first, since files get renamed and moved. To add one,
write a reader, give it a row in `FORMATS`, and teach `_detect` to recognise its files.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kb.core.environment import Environment
from kb.core.errors import InvalidData, KbError, UsageError
from kb.core.project import is_store
from kb.core.text import normalised
from kb.exchange import json_tools, lessons, markdown_tools, spreadsheet
from kb.exchange.block import with_blank_blocks, with_scope
from kb.exchange.document import (
    CSV_SUFFIXES,
    JSON_SUFFIXES,
    MARKDOWN_SUFFIXES,
    UNLESS_EVERYTHING,
    Document,
    Lesson,
    Note,
    Reading,
    Row,
    Skipped,
    check_size,
    json_rows,
    load,
    looks_like_json,
    snake_keys,
)
from kb.exchange.finder import NoLessons, find_files, is_rule_file
from kb.exchange.outline import BULLET, split_note
from kb.exchange.record import Record, finish
from kb.exchange.spreadsheet import find_header
from kb.model.fields import entry_to_record
from kb.model.ids import digest
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store, store_at

# Front matter with any of these is compound-engineering's.
_SOLUTION_KEYS = {"problem_type", "symptoms", "root_cause", "module", "severity", "rule"}

Found = Iterable[Record | Lesson | Skipped | Note]


class _Format(NamedTuple):
    read: Callable[[list[Document]], Found]
    suffixes: tuple[str, ...]  # of the files that it can parse


def _in_json(read: Callable[[list[Row]], Found], *, has_own_keys: bool = False) -> _Format:
    """A format of JSON objects. Another tool's keys reach `read` in snake_case, however spelt."""

    def read_documents(documents: list[Document]) -> Found:
        rows, damaged = json_rows(documents)
        if not has_own_keys:
            rows = [row._replace(values=snake_keys(row.values)) for row in rows]
        return [*damaged, *read(rows)]

    return _Format(read_documents, JSON_SUFFIXES)


FORMATS = {
    "kb": _in_json(json_tools.kb_lessons, has_own_keys=True),
    "csv": _Format(spreadsheet.read, CSV_SUFFIXES),
    "ultrathink": _in_json(json_tools.ultrathink_records),
    "cachly": _in_json(partial(map, json_tools.cachly_record)),
    "self-healing": _in_json(json_tools.self_healing_records),
    "shieldcortex": _in_json(partial(map, json_tools.shieldcortex_record)),
    "mulch": _in_json(json_tools.mulch_records),
    "mistake-learning": _Format(markdown_tools.read_mistake_learning, MARKDOWN_SUFFIXES),
    "compound-engineering": _Format(markdown_tools.read_compound_engineering, MARKDOWN_SUFFIXES),
    "self-improving-agent": _Format(markdown_tools.read_self_improving_agent, MARKDOWN_SUFFIXES),
    "claude-memory": _Format(markdown_tools.read_claude_memory, MARKDOWN_SUFFIXES),
    "lessons": _Format(lessons.read, MARKDOWN_SUFFIXES),
    "lessons-headings": _Format(partial(lessons.read, unit="headings"), MARKDOWN_SUFFIXES),
    "lessons-bullets": _Format(partial(lessons.read, unit="bullets"), MARKDOWN_SUFFIXES),
}
_ALIASES = {"jsonl": "kb", "markdown": "lessons"}  # the names that `kb export` uses
_NAME_THE_FORMAT = f"Name its format with --format: {', '.join(FORMATS)}."


def read_lessons(
    path: str | os.PathLike[str],
    env: Environment,
    *,
    format: str | None = None,
    everything: bool = False,
) -> Reading:
    """The lessons at a path, with what was skipped and what had to be interpreted.

    The path is a file, a folder to search, or another kb store. `format` overrules detection.
    `everything` also takes the records that are left out by default, such as templates. Raises
    KbError if nothing there is in a known format.
    """
    format = format and _ALIASES.get(format.lower(), format.lower())
    if format not in (None, *FORMATS):
        raise UsageError(f"Unknown format {format!r}.", f"Use one of: {', '.join(FORMATS)}.")
    reading = Reading([], [], [])
    path = Path(path)
    if not path.exists():
        raise KbError(f"{path} does not exist.", "Check the path.")
    if format in (None, "kb") and (store := _store_named_by(path, env)):
        return _read_other_store(store)
    found = (
        _documents_in_folder(path, format, reading.skipped)
        if path.is_dir()
        else _documents_in_file(path, format, reading.skipped)
    )
    for name, documents in found.items():
        reading.notes.extend(Note(d.at(), d.caveat) for d in documents if d.caveat)
        for item in FORMATS[name].read(_without_published(documents, reading.skipped)):
            if isinstance(item, Record):
                item = _finished(item, name, everything, reading.notes)
            if isinstance(item, Lesson):
                reading.lessons.append(item)
            elif isinstance(item, Note):
                reading.notes.append(item)
            else:
                reading.skipped.append(item)
    return _with_distinct_keys(reading)


def _without_published(documents: list[Document], skipped: list[Skipped]) -> list[Document]:
    """The documents less the rules that kb published in them, which came from a store."""
    kept = []
    for document in documents:
        text = with_blank_blocks(document.text)
        if text != document.text and not with_scope(text, []).strip():
            skipped.append(Skipped(document.at(), "kb published it from a store"))
        else:
            kept.append(document._replace(text=text))
    return kept


def _detect(document: Document) -> str | None:
    """The name of the format that a document is in, or None."""
    head = document._replace(text=with_blank_blocks(document.text[:2_000_000]))
    suffix = document.path.suffix.lower()
    if suffix in CSV_SUFFIXES:
        return "csv"
    if suffix in JSON_SUFFIXES or looks_like_json(head.text):
        return _json_format(head)
    if suffix not in MARKDOWN_SUFFIXES and len(find_header(head.text)[2]) > 1:
        return "csv"
    is_markdown = suffix in (*MARKDOWN_SUFFIXES, ".txt") or re.search(r"(?m)^(#+|[-*]) ", head.text)
    return _markdown_format(head) if is_markdown else None


def _json_format(document: Document) -> str | None:
    rows = json_rows([document])[0][:50]
    votes = Counter(filter(None, (_format_with_keys(set(snake_keys(row.values))) for row in rows)))
    if not rows:  # empty or damaged: any JSON reader reports that
        return "kb"
    return votes.most_common(1)[0][0] if votes else None


def _format_with_keys(keys: set[str]) -> str | None:
    if keys & {"x_n", "xn", "history"}:
        return "kb"
    if "type" in keys and keys & {"classification", "recorded_at"}:
        return "mulch"
    if "title" in keys:
        return "kb"
    if keys & {"error_snippet", "project_hash"}:
        return "self-healing"
    if "what" in keys and keys & {"why", "recurrences", "timestamp"}:
        return "shieldcortex"
    if "rule" in keys:
        return "kb"
    if "topic" in keys:
        return "cachly"
    return "ultrathink" if "content" in keys and keys & {"category", "tags", "scope"} else None


def _markdown_format(document: Document) -> str:
    if is_rule_file(document.path):
        return "lessons"
    keys, body = split_note(document.text)
    lines = [line.text for line in body if not line.is_code]
    name, folders = document.path.name.lower(), document.folders
    bullets = (line[bullet.end() :] for line in lines if (bullet := BULLET.match(line)))
    entries = filter(None, map(markdown_tools.INDEX_LINE.match, bullets))
    if re.match(r"mistakes-(index|detail|archive)\.", name) or any(e["id"] for e in entries):
        return "mistake-learning"
    headings = (line.lstrip("# ") for line in lines if line.startswith("#"))
    if ".learnings" in folders or any(map(markdown_tools.LEARNING_HEADING.match, headings)):
        return "self-improving-agent"
    if keys and markdown_tools.note_type(document) in markdown_tools.NOTE_TYPES:
        return "claude-memory"
    if name != "lessons.md" and ("solutions" in folders[-3:] or _SOLUTION_KEYS & set(keys)):
        return "compound-engineering"
    is_memory = name == "memory.md" or folders[-1] == "memory" or "agent-memory" in folders
    return "claude-memory" if is_memory else "lessons"


def _documents_in_file(
    path: Path, format: str | None, skipped: list[Skipped]
) -> dict[str, list[Document]]:
    """The file as the only document, under the name of its format. An empty one joins `skipped`."""
    check_size(path.stat().st_size, path)
    document = load(path)
    if not document.text.strip():
        skipped.append(Skipped(str(path), "the file is empty"))
        return {}
    if not (format := format or _detect(document)):
        raise InvalidData(f"{path} is in no format that kb recognises.", _NAME_THE_FORMAT)
    return {format: [document]}


def _documents_in_folder(
    folder: Path, format: str | None, skipped: list[Skipped]
) -> dict[str, list[Document]]:
    """A folder's documents, by format. Files that cannot be used join `skipped`."""
    known, others, unreadable = find_files(folder)
    skipped += unreadable
    found = _by_format(folder, known, skipped)
    if format:
        documents = found.get(_family(format))
        if not documents:  # every file that the format's reader could parse
            paths = [
                path for path in known + others if path.suffix.lower() in FORMATS[format].suffixes
            ]
            documents = list(_loaded(folder, paths, skipped))
        found = {format: documents} if documents else {}
    elif not found and not (folder / ".git").exists():
        # A tool's folder under another name. Any README would pass for free-form lessons.
        found = _by_format(folder, others, skipped)
        for document in found.pop("lessons", []):
            skipped.append(Skipped(document.at(), "free text (--format lessons takes it)"))
    if not found:
        raise NoLessons(
            f"Found no lessons to import in {folder}.",
            "Give the file itself, or name the format of the folder's files with --format.",
        )
    return found


def _family(format: str) -> str:
    """The format without its variant: "lessons" for "lessons-bullets"."""
    return "lessons" if format.startswith("lessons") else format


def _loaded(folder: Path, paths: list[Path], skipped: list[Skipped]) -> Iterator[Document]:
    check_size(sum(path.stat().st_size for path in paths), folder)
    for path in paths:
        try:
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            yield load(path)._replace(is_named=not is_hidden)
        except InvalidData as error:
            skipped.append(Skipped(str(path), f"{error.message} {error.hint}"))


def _by_format(
    folder: Path, paths: list[Path], skipped: list[Skipped]
) -> dict[str, list[Document]]:
    found: dict[str, list[Document]] = {}
    for document in _loaded(folder, paths, skipped):
        format = _detect(document)
        if format is None or (format == "csv" and not find_header(document.text)[2]):
            skipped.append(Skipped(document.at(), "in no format that kb recognises"))
        else:
            found.setdefault(format, []).append(document)
    return found


def _finished(given: Record, format: str, everything: bool, notes: list[Note]) -> Lesson | Skipped:
    """The lesson that a reader's record makes, or why it makes none. Remarks join `notes`."""
    if given.left_out and not everything:
        return Skipped(given.source, given.left_out + UNLESS_EVERYTHING)
    record, problems = finish(given, format)
    if "title" not in record:
        return Skipped(given.source, "it has no text to make a title or a rule from")
    notes += [Note(given.source, problem) for problem in problems]
    identity = given.identity or normalised(record["rule"])
    key = digest(_family(format), identity, normalised(record["title"]))
    return Lesson(record, given.source, format, key)


def _with_distinct_keys(reading: Reading) -> Reading:
    """Drop exact copies, and number different records that would otherwise share an id."""
    sources: dict[str, dict[str, str]] = {}  # for each key, where each content was first met
    distinct = []
    for lesson in reading.lessons:
        met = sources.setdefault(lesson.key, {})
        content = digest(json.dumps(lesson.record, sort_keys=True, default=str))
        if content in met:
            reading.skipped.append(Skipped(lesson.source, f"a copy of {met[content]}"))
        else:
            key = f"{lesson.key}-{len(met) + 1}" if met else lesson.key
            distinct.append(lesson._replace(key=key))
            met[content] = lesson.source
    return reading._replace(lessons=distinct)


def _store_named_by(path: Path, env: Environment) -> Store | None:
    """The store that this folder is, or is the `mistakes` folder of; or None.

    A project that has a store inside it gives None, since its own files are meant.
    """
    folder = path.resolve()
    folder = folder.parent if folder.name == "mistakes" else folder
    return store_at(str(folder), env) if is_store(str(folder)) else None


def _read_other_store(store: Store) -> Reading:
    """Another store's entries, whole: with their ids, histories and merges."""
    with closing(Catalog(store)) as catalog:
        catalog.refresh()
        lessons = [
            Lesson(entry_to_record(entry), store.file("mistakes", f"{entry.id}.md"), "kb", entry.id)
            for entry in (*catalog.entries(), *catalog.merged_entries())
        ]
        skipped = [Skipped(store.file(p.file), p.message) for p in catalog.problems()]
    return Reading(lessons, skipped, [])
