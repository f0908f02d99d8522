"""One HTML file that holds the figures and the entries, and asks the network for nothing."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from kb.core.guards import action_of, describe
from kb.core.resources import read_template, template_path
from kb.core.text import plural, printable
from kb.insight.cases import Case
from kb.insight.markdown import as_blocks, as_line
from kb.insight.stats import category_of, statistics
from kb.insight.view import View
from kb.model.advice import standing_fixes

_LATEST_EVENTS = 8
_TEXTS = ("id", "severity", "status", "last_seen", "service", "author", "error")


def render_report(
    cases: Sequence[Case], view: View, title: str, *, merged: Mapping[str, str], public: bool
) -> str:
    """`merged` has the id that now stands for each old one, so that old links still work."""
    environment = Environment(
        loader=FileSystemLoader(template_path("report")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plural": plural, "short_date": _short_date, "as_line": as_line}
    script = read_template("report", "report.js")
    # The list is data, drawn a page at a time: 10,000 entries as markup would stall a phone.
    listed = view.narrowed(cases)
    ids = {case.entry.id for case in listed}
    data = {
        "entries": [_row(case) for case in listed],
        "merged": [pair for pair in merged.items() if pair[1] in ids],
    }
    days = (o.day for case in view._replace(since="").narrowed(cases) for o in case.occurrences)
    page = environment.get_template("report.html").render(
        title=title,
        public=public,
        stats=statistics(cases, view),
        has_cases=any(case.occurrences for case in cases),
        has_entries=bool(listed),
        last_day=max(days, default=""),
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
        style=read_template("report", "report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _row(case: Case) -> dict[str, Any]:
    """What is under `html` is rendered Markdown. The page treats all else as text."""
    entry = case.entry
    html = {
        "title": as_line(entry.name),
        "rule": as_line(entry.rule) if entry.rule != entry.name else "",
        "what": as_blocks(entry.what),
        "cause": as_blocks(entry.cause),
        "fix": as_blocks(next(iter(standing_fixes(entry)), "")),
        "alternatives": [as_blocks(fix) for fix in standing_fixes(entry)[1:]],
        "dead_ends": [as_blocks(str(dead_end)) for dead_end in entry.failed_approaches],
        "prevention": as_blocks(entry.prevention),
        "sections": [
            [as_line(heading or "Notes"), as_blocks(text)]
            for heading, text in entry.sections.items()
        ],
    }
    row = {key: printable(getattr(entry, key)) for key in _TEXTS} | {
        "html": _without_blanks(html),
        "category": category_of(case),
        "tech": case.technology,
        "projects": case.projects,
        "tags": entry.tags,
        "files": entry.files,
        "prevented_by": entry.prevented_by,
        "lapses": [f"{reference} has gone: {why}" for reference, why in case.lapses.items()],
        "guards": [
            f"{action_of(each, entry.severity)} on {describe(each)}" for each in entry.guards
        ],
        "xN": entry.xN,
        "confidence": entry.confidence,
        "needs_review": entry.needs_review,
        "events": [
            [event.time[:10], event.kind, event.actor, event.project]
            for event in case.events[-_LATEST_EVENTS:]
            if event.kind != "baseline"
        ],
    }
    return _without_blanks(row)


def _without_blanks(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value}


def _short_date(day: str) -> str:
    parsed = date.fromisoformat(day)
    return f"{parsed.day} {parsed:%b}"
