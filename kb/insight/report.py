"""One HTML file that holds the figures and the entries, and asks the network for nothing."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from kb.insight.cases import Case
from kb.insight.stats import category_of, statistics
from kb.insight.view import View
from kb.model.advice import standing_fixes
from kb.resources import read_template, template_path
from kb.text import plural, printable

_LATEST_EVENTS = 8
_TEXTS = (
    *("id", "rule", "severity", "status", "last_seen", "service", "author"),
    *("what", "cause", "prevention", "error"),
)


def render_report(
    cases: Sequence[Case], view: View, title: str, *, merged: Mapping[str, str], public: bool
) -> str:
    environment = Environment(
        loader=FileSystemLoader(template_path("report")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plural": plural, "short_date": _short_date}
    script = read_template("report", "report.js")
    # The list is data, drawn a page at a time: 10,000 entries as markup would stall a phone.
    rows = json.dumps(
        [_row(case) for case in view.narrowed(cases)], ensure_ascii=False, separators=(",", ":")
    )
    page = environment.get_template("report.html").render(
        title=title,
        stats=statistics(cases, view),
        rows=rows.replace("<", "\\u003c"),
        style=read_template("report", "report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _row(case: Case) -> dict[str, Any]:
    entry = case.entry
    row = {key: printable(getattr(entry, key)) for key in _TEXTS} | {
        "title": printable(entry.name),
        "category": category_of(case),
        "tech": case.technology,
        "projects": case.projects,
        "tags": entry.tags,
        "files": entry.files,
        "xN": entry.xN,
        "confidence": entry.confidence,
        "needs_review": entry.needs_review,
        "fix": printable(case.working_fix),
        "alternatives": standing_fixes(entry)[1:],
        "dead_ends": [str(dead_end) for dead_end in entry.failed_approaches],
        "sections": list(entry.sections.items()),
        "events": [
            [event.time[:10], event.kind, event.actor, event.project]
            for event in case.events[-_LATEST_EVENTS:]
            if event.kind != "baseline"
        ],
    }
    return {key: value for key, value in row.items() if value}


def _short_date(day: str) -> str:
    parsed = date.fromisoformat(day)
    return f"{parsed.day} {parsed:%b}"
