"""kb lint: the places where the code repeats a known mistake."""

from typing import Annotated, Literal

import typer

from kb.actions.lint import Found, Linted, lint, lint_for_pre_commit
from kb.cli.formats import SHOWN_OF_A_LEVEL, annotation, sarif_log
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
from kb.core.environment import Environment
from kb.core.lints import ERROR
from kb.core.switch import off_project
from kb.core.text import one_line, plural

_ERROR_FOUND = 3
_LINT_BROKEN = 1
_SKIPPED_NAMED = 8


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
            print_json(result if json else sarif_log(result))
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
    if max(errors + len(result.problems), len(result.findings) - errors) > SHOWN_OF_A_LEVEL:
        notes.append(f"{_summary(result)} GitHub shows {SHOWN_OF_A_LEVEL} of each; see the log.")
    for note in notes:
        print(annotation("notice", one_line(note), title="kb lint"))
    print(_summary(result))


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
