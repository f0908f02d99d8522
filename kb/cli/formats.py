"""Findings as other programs read them: the annotations of GitHub Actions, and SARIF 2.1.0."""

import hashlib
import os
import re
from collections import Counter
from typing import Any
from urllib.parse import quote

from kb.actions.lint import Found, Linted
from kb.core import __version__
from kb.core.lints import ERROR
from kb.core.text import kb_command, one_line, printable

SHOWN_OF_A_LEVEL = 10  # GitHub leaves a step's further annotations in its log
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MOST_RESULTS = 25_000  # GitHub refuses a run with more
_LONGEST_TEXT = 1000  # and a description of over 1,024 characters

Object = dict[str, Any]


# Annotations, which put a remark beside a pull request's code


def annotation(level: str, message: str, **properties: object) -> str:
    """One annotation, at the level error, warning or notice. No text in it can start another.

    For example, `annotation("error", "100%", file="a,b")` gives `::error file=a%2Cb::100%25`.
    """
    listed = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
    )
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


# SARIF, within what GitHub's code scanning accepts


def sarif_log(result: Linted) -> Object:
    """A log of one run. Each entry is a rule, and what was not checked is in its notifications."""
    kept = sorted(result.findings, key=lambda found: found.level != ERROR)[:_MOST_RESULTS]
    notes: list[Object] = [
        {"level": "error", "message": _message(str(broken))} for broken in result.problems
    ]
    for skipped in result.skipped:
        place = _locations(skipped.file)
        notes.append({"level": "warning", "message": _message(str(skipped)), **place})
    if left_out := len(result.findings) - len(kept):
        notes.append({"level": "warning", "message": _message(f"{left_out} more are left out.")})
    rules = {found.id: _rule(found) for found in kept}
    alike: Counter[str] = Counter()
    run = {
        "tool": {"driver": {"name": "kb", "version": __version__, "rules": [*rules.values()]}},
        "invocations": [
            {"executionSuccessful": not result.problems, "toolExecutionNotifications": notes}
        ],
        "results": [_result(found, alike) for found in kept],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(found: Found) -> Object:
    text = {"text": one_line(found.rule, _LONGEST_TEXT) or found.id}
    showing = kb_command("show", found.id)
    more = {"text": f"{text['text']}\n\n`{showing}` gives the cause and the fix."}
    return {"id": found.id, "shortDescription": text, "fullDescription": text, "help": more}


def _result(found: Found, alike: Counter[str]) -> Object:
    """One finding, with a fingerprint that outlasts a move. `alike` counts equal ones so far."""
    digest = hashlib.sha256(ascii((found.id, found.file, found.code)).encode()).hexdigest()[:16]
    alike[digest] += 1
    return {
        "ruleId": found.id,
        "level": "error" if found.level == ERROR else "warning",
        "message": _message(" ".join((f"{found.rule.rstrip('.')}.", *found.remarks))),
        **_locations(found.file, region={"startLine": found.line, "endLine": found.end_line}),
        "partialFingerprints": {"kbFinding/v1": f"{digest}:{alike[digest]}"},
    }


def _locations(file: str, **region: Object) -> Object:
    artifact = {"uri": quote(os.fsencode(file)), "uriBaseId": "%SRCROOT%"}
    return {"locations": [{"physicalLocation": {"artifactLocation": artifact, **region}}]}


def _message(text: str) -> Object:
    """SARIF reads `[a](b)` in a message as a link, so those brackets are escaped."""
    return {"text": re.sub(r"\[([^][]*)\]\(", r"\\[\1\\](", one_line(text, _LONGEST_TEXT))}
