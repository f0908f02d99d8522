"""The page of `kb report`: one HTML file of figures and entries, which needs no network."""

from __future__ import annotations

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date
from html import escape
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from kb.core import lints
from kb.core.files import read_template, template_path
from kb.core.guards import action_of, describe
from kb.core.text import kb_command, one_line, plural, printable
from kb.insight.cases import Case, View
from kb.insight.markup import as_blocks, as_line
from kb.insight.stats import category_of, statistics
from kb.lint.record import record_of
from kb.model.advice import standing_fixes
from kb.model.entry import NOT_WITHDRAWN, Entry
from kb.model.events import OCCURRENCES
from kb.model.upkeep import TO_AUTOMATE, Finding, stopped_by

_LATEST_EVENTS = 8
_TEXTS = ("id", "severity", "status", "service", "author", "error")

# The most pressing first. A kind that is not here goes by its own name, before the last of these.
_LABELS = {
    "contradiction": "contradiction",
    "needs_review": "needs review",
    "failing_fix": "failing fix",
    "noisy": "noisy",
    "lint_ignored": "ignored lint",
    "lint_idle": "idle lint",
    "low_recurring": "low, yet recurring",
    "low_stale": "stale",
    "medium_quiet": "stale",
    "draft": "draft",
    TO_AUTOMATE: "not prevented",
}


class Concern(NamedTuple):
    """One of the sweep's findings, as the report shows it under "Needs attention"."""

    label: str  # its kind, in words
    entries: list[Entry]
    reason: str
    texts: list[tuple[str, str]]  # those to choose between, each after what it is
    command: str


def render_report(
    cases: Sequence[Case],
    view: View,
    title: str,
    *,
    merged: Mapping[str, str],
    findings: Sequence[Finding],
    public: bool,
) -> str:
    """The whole page, as HTML.

    `merged` maps the id of each merged entry to the id that now stands for it, so that old links
    work. `findings` are the sweep's; only those about nothing but these cases are shown.
    """
    environment = Environment(
        loader=FileSystemLoader(template_path("report")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"plural": plural, "short_date": _short_date}
    environment.filters |= {"as_line": as_line, "as_blocks": as_blocks}
    script = read_template("report", "report.js")
    # The list is data, drawn a page at a time: 10,000 entries as markup would stall a phone.
    listed = view.narrowed(cases)
    ids = {case.entry.id for case in listed}
    environment.globals["listed"] = ids
    attention = _concerns(findings, {case.entry.id: case.entry for case in cases}, ids)
    by_label: dict[str, list[Concern]] = defaultdict(list)
    by_id: dict[str, list[int]] = defaultdict(list)
    for number, concern in enumerate(attention):
        by_label[concern.label].append(concern)
        for entry in concern.entries:
            by_id[entry.id].append(number)
    draw = vars(environment.get_template("attention.html").module)["concern"]
    data = {
        "entries": [_row(case, view, by_id[case.entry.id], public) for case in listed],
        "concerns": [
            {"label": each.label, "html": draw(each, named=False), "shared": len(each.entries) > 1}
            for each in attention
        ],
        "merged": [pair for pair in merged.items() if pair[1] in ids],
    }
    days = (o.day for case in view._replace(since="").narrowed(cases) for o in case.occurrences)
    page = environment.get_template("report.html").render(
        title=title,
        public=public,
        stats=statistics(cases, view),
        attention=by_label,
        has_cases=any(case.occurrences for case in cases),
        has_entries=bool(listed),
        last_day=max(days, default=""),
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
        style=read_template("report", "report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _row(case: Case, view: View, concerns: list[int], public: bool) -> dict[str, Any]:
    """An entry as the page's script takes it.

    The values under `html` are rendered Markdown. The script treats all others as text. `concerns`
    are places in the page's list of those.
    """
    entry = case.entry
    html = {
        "title": as_line(entry.name),
        "rule": as_line(entry.rule) if entry.rule != entry.name else "",
        "reason": as_line(_why_archived(entry)),
        "what": as_blocks(entry.what),
        "cause": as_blocks(entry.cause),
        "fix": as_blocks(next(iter(standing_fixes(entry)), "")),
        "alternatives": [as_blocks(fix) for fix in standing_fixes(entry)[1:]],
        "dead_ends": [as_blocks(str(dead_end)) for dead_end in entry.failed_approaches],
        "prevention": as_blocks(entry.prevention),
        "guards": [
            _described(each, f"{action_of(each, entry.severity)} on {describe(each)}")
            for each in entry.guards
        ],
        "lints": [_lint(case, lint, view, public) for lint in entry.lint],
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
        "withdrawn": entry.is_withdrawn,
        "stopped_by": stopped_by(entry),
        "times": case.times,
        "xN": entry.xN,
        "last": _last_time(case, view),
        "confidence": entry.confidence,
        "needs_review": entry.needs_review and entry.status != "archived",
        "concerns": concerns,
        "events": [
            [event.time[:10], event.kind, event.actor, event.project]
            for event in case.events[-_LATEST_EVENTS:]
            if event.kind != "baseline"
        ],
    }
    if not public:  # they are paths in the team's code
        row["prevented_by"] = entry.prevented_by
        row["lapses"] = [f"{reference} has gone: {why}" for reference, why in case.lapses.items()]
    return _without_blanks(row)


def _why_archived(entry: Entry) -> str:
    """A line such as "Withdrawn: it drops the data", or "" if no reason is on record."""
    if entry.status != "archived" or not entry.archive_reason:
        return ""
    reason = entry.archive_reason.removeprefix("wrong: ").removeprefix(NOT_WITHDRAWN)
    reason = "its advice was wrong" if reason == "wrong" else reason
    return f"{'Withdrawn' if entry.is_withdrawn else 'Archived'}: {reason}"


def _lint(case: Case, lint: dict[str, Any], view: View, public: bool) -> list[str]:
    """A lint in words, and a note on its proof and on what became of its findings."""
    notes = ["proved" if lints.key_of(lint) in case.entry.proved_lints else "not proved"]
    record = record_of(case.entry.id, lint, case.counts, view.since)
    if record.findings and not (view.projects or public):  # the record names no project
        notes.append(record.summary)
    return [_described(lint, lints.in_full(lint)), " · ".join(notes)]


def _described(check: Mapping[str, Any], words: str) -> str:
    """The words for a guard or a lint as HTML, with its patterns as code unless that alters one."""
    is_plain = "`" not in str(check) and one_line(words) == words
    return as_line(words) if is_plain else escape(printable(words), quote=False)


def _last_time(case: Case, view: View) -> str:
    """When the mistake last happened, within the view, as a timestamp or a day; or "".

    History decides. `last_seen` counts only for an entry whose History has no occurrence.
    """
    times = [event.time for event in case.events if event.kind in OCCURRENCES]
    if not (times or view.since or view.projects):
        times.append(case.entry.last_seen)
    return max([*times, *(occurrence.day for occurrence in case.occurrences)], default="")


def _without_blanks(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value}


def _short_date(day: str) -> str:
    parsed = date.fromisoformat(day)
    return f"{parsed.day} {parsed:%b}"


# "Needs attention"


def _concerns(
    findings: Iterable[Finding], entries: Mapping[str, Entry], listed: Set[str]
) -> list[Concern]:
    """The findings about the `listed` ids, and one for each draft, the most pressing kind first.

    `entries` are all that the report's readers may see. A finding that involves any other entry is
    left out whole, since its message and its command may quote that entry.
    """
    drafts = [_draft(each) for each in entries.values() if each.draft and each.status == "active"]
    order = {kind: place for place, kind in enumerate(_LABELS)}
    return [
        _concern(finding, [entries[id_] for id_ in finding.ids])
        for finding in sorted(
            (*findings, *drafts), key=lambda each: order.get(each.kind, len(order) - 1.5)
        )
        if all(id_ in entries for id_ in finding.ids) and not listed.isdisjoint(finding.ids)
    ]


def _draft(entry: Entry) -> Finding:
    """A finding for a draft. The sweep only counts those, since one import can bring hundreds."""
    message = "Its rule only quotes imported prose. A model can word one, or use `kb edit --rule`."
    return Finding("draft", [entry.id], message, kb_command("refine", entry.id))


def _concern(finding: Finding, entries: list[Entry]) -> Concern:
    label = _LABELS.get(finding.kind, finding.kind.replace("_", " "))
    first, texts = entries[0], []
    if finding.kind == "needs_review":
        texts = _versions(first)
    elif finding.kind == "failing_fix":
        tried = (str(each) for each in first.failed_approaches)
        texts = [("Fix", first.fix), *(("Tried", text) for text in tried if text != first.fix)]
    elif len(entries) <= 2:
        said = " ".join([finding.message, *(one_line(entry.name) for entry in entries)])
        texts = [("Rule", each.rule) for each in entries if one_line(each.rule) not in said]
    return Concern(label, entries, finding.message, texts, finding.command)


def _versions(entry: Entry) -> list[tuple[str, str]]:
    """Each text of the entry that has rivals under "Other versions", followed by those."""
    rivals: dict[str, list[str]] = {}
    for version in entry.other_versions:
        key, colon, text = version.partition(": ")
        rivals.setdefault(key if colon else "version", []).append(text if colon else version)
    texts = []
    for key, others in (rivals or {"rule": []}).items():
        if key in Entry._fields and isinstance(own := getattr(entry, key), str) and own:
            texts.append((key.capitalize(), own))
        texts += [(f"Other {key}", text) for text in others]
    return texts
