"""kb lint: the places where the code repeats a known mistake, as text, annotations or SARIF."""

import hashlib
import os
import re
from collections import Counter
from typing import Annotated, Any, Literal
from urllib.parse import quote

import typer

from kb.actions.lint import Found, Linted, lint, lint_for_pre_commit
from kb.cli.options import (
    Json,
    Store,
    Texts,
    argument,
    open_workspace,
    option,
    paint,
    print_json,
    say,
    warn,
    warn_if_overruled,
)
from kb.core import __version__
from kb.core.environment import Environment
from kb.core.lints import ERROR
from kb.core.switch import off_project
from kb.core.text import kb_command, one_line, plural, printable

_ERROR_FOUND = 3
_LINT_BROKEN = 1
_SKIPPED_NAMED = 8
_SHOWN_OF_A_LEVEL = 10  # GitHub leaves a step's further annotations in its log
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MOST_RESULTS = 25_000  # GitHub refuses a run with more
_LONGEST_TEXT = 1000  # and a description of over 1,024 characters

Object = dict[str, Any]


def lint_command(
    paths: Annotated[Texts, argument("Only these files and folders.", "[PATH]...")] = None,
    diff: Annotated[
        str, option(help="Only what is new since this branch, or in A..B.", metavar="REF")
    ] = "",
    staged: Annotated[bool, option("--staged", help="Only what the next commit brings.")] = False,
    format_: Annotated[
        Literal["text", "github", "sarif"], option("--format", help="github gives annotations.")
    ] = "text",
    pre_commit: Annotated[
        bool, option("--pre-commit", help="Check what the pre-commit framework asks for.")
    ] = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Find where the code repeats a known mistake. Exits 3 on an error.

    Example: kb lint --diff main
    """
    warn_if_overruled("--format", format_ != "text", by="--json", when=json)
    env = Environment()
    # git sets this variable for the hooks of a commit.
    if (pre_commit or (staged and env.get("GIT_INDEX_FILE"))) and off_project(env):
        warn("Not linted, since kb is off here.", "dim")
        return
    with open_workspace(store) as workspace:
        if pre_commit and not (diff or staged):
            result = lint_for_pre_commit(workspace, paths or ())
        else:
            result = lint(workspace, paths or (), diff=diff, staged=staged)
    if format_ == "github" and not json:
        _print_annotations(result)
    else:
        for trouble in (*map(str, result.problems), *_notes_on_skipped(result)):
            warn(one_line(trouble))
        if json or format_ == "sarif":
            print_json(result if json else _sarif_log(result))
        else:
            for found in result.findings:
                _print_finding(found)
            print(paint(_summary(result), "dim"))
    if result.has_errors or result.problems:
        raise typer.Exit(_ERROR_FOUND if result.has_errors else _LINT_BROKEN)


def _print_finding(found: Found) -> None:
    """A finding's place and rule, and below that its line and any question."""
    level = paint(found.level, "error" if found.level == ERROR else "warning")
    rule, name = one_line(found.rule, 400), paint(f"[{one_line(found.id)}]", "dim")
    print(f"{one_line(found.file)}:{found.line}: {level}: {rule} {name}")
    for line in found.remarks if found.needs else (found.code, *found.remarks):
        say(f"    {one_line(line, 400)}")


def _notes_on_skipped(result: Linted) -> list[str]:
    notes = [str(skipped) for skipped in result.skipped[:_SKIPPED_NAMED]]
    if more := len(result.skipped) - len(notes):
        notes.append(f"And {plural(more, 'more file')} not fully checked. --json names them all.")
    return notes


def _summary(result: Linted) -> str:
    """The counts. "No findings" is said only if every lint has run."""
    errors = sum(found.level == ERROR for found in result.findings)
    counts = f"{plural(errors, 'error')} and {plural(len(result.findings) - errors, 'question')}"
    ran = plural(result.lints - sum(bool(broken.lint) for broken in result.problems), "lint")
    said = f"{counts if result.findings or result.problems else 'No findings'} from {ran}."
    if result.problems:
        said += f" {len(result.problems)} could not run."
    if result.skipped:
        said += f" {plural(len(result.skipped), 'file was', 'files were')} not fully checked."
    return said


# Annotations, which put a remark beside a pull request's code


def _print_annotations(result: Linted) -> None:
    """Print the result for GitHub Actions.

    Errors, questions and skipped files each have a level, so that none crowds out another.
    The log shows only an annotation's message, which therefore repeats its place.
    """
    for broken in result.problems:
        print(annotation("error", one_line(str(broken), 1000), title="kb lint"))
    for found in result.findings:
        place = f"{one_line(found.file)}:{found.line}:"
        message = "\n".join(one_line(each, 400) for each in (found.rule, *found.remarks))
        where = {"file": found.file, "line": found.line, "endLine": found.end_line}
        level = "error" if found.level == ERROR else "warning"
        print(annotation(level, f"{place} {message}", **where, title=f"kb {found.id}"))
    notes = _notes_on_skipped(result)
    errors = sum(found.level == ERROR for found in result.findings)
    if max(errors + len(result.problems), len(result.findings) - errors) > _SHOWN_OF_A_LEVEL:
        notes.append(f"{_summary(result)} GitHub shows {_SHOWN_OF_A_LEVEL} of each; see the log.")
    for note in notes:
        print(annotation("notice", one_line(note), title="kb lint"))
    print(_summary(result))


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


def _sarif_log(result: Linted) -> Object:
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
