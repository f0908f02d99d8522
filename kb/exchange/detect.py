"""Which format a file is in: by its content first, since files get renamed and moved."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice

from kb.exchange.document import CSV_SUFFIXES, JSON_SUFFIXES, MARKDOWN_SUFFIXES, Document
from kb.exchange.formats import claude_memory, mistake_learning, self_improving_agent
from kb.exchange.formats.spreadsheet import find_header
from kb.exchange.front_matter import split_note
from kb.exchange.guides import is_rule_file
from kb.exchange.json_rows import Row, foreign_rows, looks_like_json
from kb.exchange.outline import BULLET

_SOLUTION_KEYS = {"problem_type", "symptoms", "root_cause", "module", "severity", "rule"}


def detect(document: Document) -> str | None:
    head = document._replace(text=document.text[:2_000_000])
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
    rows = [row for row in islice(foreign_rows([document]), 50) if isinstance(row, Row)]
    votes = Counter(filter(None, (_format_with_keys(set(row.values)) for row in rows)))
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
    entries = filter(None, map(mistake_learning.ENTRY.match, bullets))
    if re.match(r"mistakes-(index|detail|archive)\.", name) or any(e["id"] for e in entries):
        return "mistake-learning"
    headings = (line.lstrip("# ") for line in lines if line.startswith("#"))
    if ".learnings" in folders or any(map(self_improving_agent.ENTRY.match, headings)):
        return "self-improving-agent"
    if keys and claude_memory.note_type(document) in claude_memory.NOTE_TYPES:
        return "claude-memory"
    if name != "lessons.md" and ("solutions" in folders[-3:] or _SOLUTION_KEYS & set(keys)):
        return "compound-engineering"
    is_memory = name == "memory.md" or folders[-1] == "memory" or "agent-memory" in folders
    return "claude-memory" if is_memory else "lessons"
