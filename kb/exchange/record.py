"""From a record as a reader found it to one that kb accepts, losing nothing on the way.

`finish` tidies each value, and gives the record a title and a one-line rule. Both are quoted from
the author's text and never paraphrased. A record in which nothing is marked as advice becomes a
draft. The other functions here help the readers with other tools' keys, dates and words.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kb.core.errors import InvalidData
from kb.core.text import normalised, printable
from kb.exchange.labels import key_of
from kb.exchange.outline import items, unfenced
from kb.exchange.own_markdown import as_typed
from kb.exchange.quoting import (
    RULE_LENGTH,
    TITLE_LENGTH,
    as_printed,
    opening,
    plain,
    quoted_under,
    shortened,
    title_from,
)
from kb.model import values
from kb.model.fields import FIELDS, typed_fields
from kb.redact import redact, redact_all

# Other tools' values, and what kb makes of them.
_TEXTS = ("title", "rule", "what", "cause", "fix", "prevention", "error", "finding")
_LABELLED = ("cause", "fix", "prevention", "sections")
_SEVERITIES = {
    **dict.fromkeys(("critical", "urgent", "blocker", "highest", "p0"), "critical"),
    **dict.fromkeys(("high", "important", "major", "p1", "高"), "high"),
    **dict.fromkeys(("medium", "moderate", "med", "normal", "p2", "中"), "medium"),
    **dict.fromkeys(("low", "trivial", "minor", "lowest", "p3", "p4", "低"), "low"),
}
# Elsewhere these say that the incident is over. Its lesson holds, and kb's `fixed` would hide it.
_RESOLVED = ("resolved", "closed", "done", "solved")
_OPEN = ("open", "new", "pending", "in progress", "promoted", "promoted to skill")
_STATUSES = {
    **dict.fromkeys((*_OPEN, *_RESOLVED), "active"),
    **dict.fromkeys(("deprecated", "obsolete", "superseded", "wont fix", "wontfix"), "archived"),
}
READ_AS_ACTIVE = (
    "A resolved lesson was read as active, so that it is shown. "
    "If it cannot happen again: kb edit ID --status fixed"
)
_AFTER_A_PATH = r"(:\d[\d:-]{0,20}+|#L\d.*)?( \(.*| [-—–] .*)?$"
_DATE = r"(?<!\d)20\d\d(?:[-/.][01]?\d[-/.][0-3]?\d|[01]\d[0-3]\d)(?!\d)"


class Prose(NamedTuple):
    """A lesson as it is written, for the draft that it becomes if no label marks its advice."""

    heading: str
    text: str
    is_section: bool  # the heading is its own, and is not shared with other bullets
    is_rejected: bool = False  # its labels mark what not to do, so it is a draft in spite of them
    subject: str = ""  # the headings that a rule must quote, since it may mislead without them


class Record(NamedTuple):
    """A record as a format's module reads it. Values may be missing, or of any type."""

    source: str
    fields: dict[str, Any]  # under kb's keys; `rule` may be a long text
    rest: Mapping[str, Any] = {}  # what kb has no key for
    identity: str = ""  # the tool's own name for the record, if it has a lasting one
    left_out: str = ""  # why this is not a lesson, unless everything is asked for
    prose: Prose | None = None
    is_escaped: bool = False  # as in a Markdown export


def take(row: dict[str, Any], **keys: str) -> dict[str, Any]:
    """Move values out of a foreign row: `take(row, cause="why")` gives `{"cause": ...}`."""
    return {key: row.pop(foreign) for key, foreign in keys.items() if foreign in row}


def date_in(text: str) -> str:
    """The first date in a heading or a file's name, as it is written; or else an empty text."""
    match = re.search(_DATE, text)
    return match[0] if match else ""


def severity_named(word: str) -> str:
    """The severity that a label such as `P1` or `🔴 Critical` stands for, if it is one."""
    return _SEVERITIES.get(normalised(word), "")


def files_key(row: Mapping[str, Any]) -> str | None:
    """The name, such as `affected_files`, under which a foreign row has its files."""
    return next((name for name in row if key_of(str(name)) == "files"), None)


def is_resolved(status: Any) -> bool:
    """Whether another tool's status, such as "Closed", says that the incident is over."""
    return _first_word(status) in _RESOLVED


def finish(given: Record, format: str) -> tuple[dict[str, Any], list[str]]:
    """The record under the keys of `kb show --json`, and messages for the user about it.

    There is a message for each value that was not taken as it is written. A value that kb cannot
    read, such as the severity "process", is kept under `imported`.
    """
    record: dict[str, Any] = {}
    kept, problems = {"from": format, **given.rest}, []
    fields = dict(given.fields)
    if not fields.get("files") and (name := files_key(kept)):
        fields["files"] = kept.pop(name)
    _take_lints(fields, kept)
    if is_resolved(fields.get("status")):
        kept["status"] = fields["status"]
        problems.append(READ_AS_ACTIVE)
    elif _first_word(fields.get("status")) == "fixed":
        problems.append("A lesson marked fixed answers only `kb recall`. To show it: kb restore ID")
    for key, written in redact_all(fields).items():  # before any is split or cut
        if written in (None, "", [], {}):
            continue
        try:
            value = _TIDIERS[key](written) if key in _TIDIERS else written
            typed_fields({key: value})
            record[key] = value
        except InvalidData as error:
            kept[key] = written
            problems.append(f"{error.message} It is kept as imported.{key}.")
    if days := sorted(record[key] for key in ("first_seen", "last_seen") if record.get(key)):
        record |= {"first_seen": days[0], "last_seen": days[-1]}
    record = _with_rule(record, given.prose)
    if given.is_escaped:  # only now, or a text such as "* * * * * backup" would pass for a list
        record |= {key: as_typed(record[key]) for key in record.keys() - {"error", "lint"}}
    return {key: value for key, value in record.items() if value} | {"imported": kept}, problems


def _take_lints(fields: dict[str, Any], kept: dict[str, Any]) -> None:
    """Give `fields` the lints of a `lint` key, or those that kb exported as JSON under "Lint"."""
    sections = dict(fields.get("sections") or {})
    with suppress(InvalidData, ValueError, RecursionError):
        if "Lint" in sections:
            fields["lint"] = FIELDS["lint"].read(json.loads(unfenced(sections.pop("Lint"))))
            fields["sections"] = sections
        elif "lint" in kept:
            fields["lint"] = FIELDS["lint"].read(kept["lint"])
            del kept["lint"]


def _with_rule(record: dict[str, Any], prose: Prose | None) -> dict[str, Any]:
    """The record with a title and a one-line rule, both in its author's words.

    The rule quotes the record's own rule, else its prevention, else its problem and fix, as in
    "Cold kiln → Set a cone". With none of those, prose becomes a draft. So does prose whose
    advice its own author rejects.
    """
    title, written, what = (record.get(key, "") for key in ("title", "rule", "what"))
    if len(plain(title)) > RULE_LENGTH:
        title, what = "", _joined(title, what)
    texts = [what, *(record.get(key, "") for key in ("error", "rule", "prevention", "cause"))]
    problem = plain(title) or next(filter(None, map(title_from, texts)), "")
    finding = record.pop("finding", "")
    rule = opening(written) or opening(record.get("prevention", ""))
    fix = "" if record.get("outcome") == "failure" else record.get("fix", "")
    # A fix without its problem would read as an order that always holds.
    if not rule and (finding or problem or not prose) and opening(fix):
        rule = quoted_under(opening(finding) or problem, fix, " → ")
    rule = rule or opening(finding)
    if prose and prose.is_rejected:
        rule = ""
    elif prose and prose.subject and rule:
        rule = quoted_under(redact(prose.subject), rule)
    if not rule and (prose or (problem and not title)):
        if prose:  # its text holds these, with their labels
            record = {key: value for key, value in record.items() if key not in _LABELLED}
        return record | _draft_of(
            prose or Prose("What happened", what or problem, is_section=False)
        )
    if normalised(written) not in normalised(rule) and written not in what:
        record["prevention"] = _joined(written, record.get("prevention", ""))  # it says more
    record |= {"title": problem or title_from(finding or rule), "rule": rule or problem}
    return record | {"what": _joined(what, finding)}


def _draft_of(prose: Prose) -> dict[str, Any]:
    """A draft's fields. Its text stays in one piece, and its rule quotes the start of that."""
    heading, text = (printable(redact(words)) for words in (prose.heading, prose.text))
    rule = quoted_under(heading, text) or plain(text)[:RULE_LENGTH]
    title = shortened(heading if prose.is_section else rule, TITLE_LENGTH)
    return {"title": title or rule, "rule": rule, "what": text, "draft": True}


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _text(value: Any) -> str:
    return printable(values.to_text(value)).strip()


def _own_word(value: Any, synonyms: Mapping[str, str]) -> str:
    """kb's word for another tool's, such as "critical" for "blocker"; or else that word itself."""
    word = _first_word(value)
    return synonyms.get(word) or word or values.to_text(value)


def _first_word(value: Any) -> str:
    """The words before any remark: "high" for "🔴 High - data was lost"."""
    return normalised(re.split(r"[(（,—–]| - |(?<=ed) (?:in|on|by) ", values.to_text(value))[0])


def _paths(value: Any) -> list[str]:
    """The files that a value lists, without the line numbers and remarks that follow them."""
    if isinstance(value, str):
        value = re.sub(r"`([^`\n]++)`[^`,\n]*+", r"\1,", value)
    return [re.sub(_AFTER_A_PATH, "", name, count=1) for name in _names(value)]


def _names(value: Any) -> list[str]:
    if isinstance(value, str):
        value = re.sub(r"(?m)^[-*] | (?=#\w)", ",", value.strip("[]"))
    names = (item.strip("`\"' ") for item in values.to_list(value))
    return [name for name in names if name.lower() not in ("", "-", "n/a", "none")]


def _dead_ends(value: Any) -> Any:
    return [plain(item) for item in items(value)] if isinstance(value, str) else value


_TIDIERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_TEXTS, _text),
    **dict.fromkeys(("first_seen", "last_seen"), values.to_date),
    "error": lambda value: as_printed(_text(value)),
    "severity": lambda value: values.to_severity(_own_word(value, _SEVERITIES)),
    "status": lambda value: _own_word(value, _STATUSES),
    "xN": values.to_count,
    "tags": lambda value: [tag.lstrip("#") for tag in _names(value) if tag.strip("#")],
    "files": _paths,
    "failed_approaches": _dead_ends,
    "alternatives": lambda value: items(value) if isinstance(value, str) else value,
}
