"""kb inbox and its subcommands."""

from typing import Annotated

import typer

from kb.cli.options import Json, argument, is_interactive, open_workspace, option
from kb.cli.output import paint, print_field, print_json, say, warn
from kb.core.environment import Environment
from kb.core.errors import UsageError
from kb.core.text import one_line, plural
from kb.learning.failures import Failure, Pattern, as_timestamp, patterns_in, without_routine
from kb.learning.inbox import OLD_DAYS, opened
from kb.learning.vetting import vetted

inbox = typer.Typer()

FailureId = Annotated[str, argument("A record's id, or a unique prefix.", "ID")]
All = Annotated[
    bool, option("--all", help="Add red tests, missed edits, and dismissed and captured records.")
]
Project = Annotated[str, option("--project", help="Only this project's.")]
_STYLES = {"open": "warning", "fixed": "good"}


@inbox.callback(invoke_without_command=True)
def _inbox(
    context: typer.Context, all_: All = False, project: Project = "", json: Json = False
) -> None:
    """List the failures that hooks saw. They stay on this machine until you capture them.

    Example: kb inbox patterns
    """
    if context.invoked_subcommand is None:
        list_(all_, project, json)
    elif all_ or project or json:
        warn(f"Options have no effect before `{context.invoked_subcommand}`. Put them after it.")


@inbox.command("list")
def list_(all_: All = False, project: Project = "", json: Json = False) -> None:
    """List the records, newest first.

    Example: kb inbox list --project shop
    """
    failures = _failures(all_, project)
    if json:
        print_json(failures)
        return
    for failure in failures:
        status = paint(f"{failure.status:<9}", _STYLES.get(failure.status, "dim"))
        print(paint(failure.id, "bold"), status, one_line(failure.summary))
        _print_details(failure, f"{as_timestamp(failure.last_time)[:10]} {failure.project}")
    if not failures:
        warn("The inbox is empty. Hooks, `kb run` and `kb scan` fill it.", "dim")


@inbox.command()
def patterns(all_: All = False, project: Project = "", json: Json = False) -> None:
    """Group the records by error, the most frequent first.

    Example: kb inbox patterns
    """
    found = patterns_in(_failures(all_, project))
    print_json(found) if json else print_patterns(found)


@inbox.command()
def show(id_: FailureId, json: Json = False) -> None:
    """Show one record with its output.

    Example: kb inbox show 3f2a
    """
    with opened(Environment()) as box, open_workspace(None) as workspace:
        failure = vetted(box.get(id_), workspace)
    if json:
        print_json(failure)
        return
    print(paint(failure.id, "bold"), one_line(failure.summary))
    diagnosis = failure.diagnosis
    kind = (failure.severity, diagnosis.category, diagnosis.technology)
    print_field("Status", f"{failure.status} {failure.entry}".strip())
    print_field("When", f"{as_timestamp(failure.time)}, {plural(failure.attempts, 'attempt')}")
    print_field("Project", failure.project)
    print_field("Command", failure.command)
    print_field("Exit", str(failure.exit_code or ""))
    print_field("Kind", ", ".join(filter(None, kind)))
    print_field("At", "\n".join(diagnosis.locations))
    print_field("Fix", "\n".join(failure.steps))
    print_field("Dead ends", "\n".join(failure.dead_ends))
    print_field("Output", failure.output)


@inbox.command()
def dismiss(
    ids: Annotated[list[str], argument("Ids, or unique prefixes.", "ID...")], json: Json = False
) -> None:
    """Hide records that teach nothing.

    Example: kb inbox dismiss 3f2a
    """
    with opened(Environment()) as box:
        failures = [box.get(id_) for id_ in ids]
        for failure in failures:
            box.close(failure)
    _report("Dismissed", len(failures), json)


@inbox.command()
def prune(
    old: Annotated[bool, option("--old", help=f"Also all older than {OLD_DAYS} days.")] = False,
    json: Json = False,
) -> None:
    """Delete the records that were dismissed or captured.

    Example: kb inbox prune --old
    """
    with opened(Environment()) as box:
        _report("Deleted", box.prune(old=old), json)


@inbox.command()
def reset(
    yes: Annotated[bool, option("--yes", "-y", help="Do not ask first.")] = False,
    json: Json = False,
) -> None:
    """Delete every record, of every project. Entries are not touched.

    Example: kb inbox reset --yes
    """
    with opened(Environment()) as box:
        if not yes:
            question = f"Delete {plural(len(box.ids()), 'inbox record')} for good?"
            if not is_interactive():
                raise UsageError(question, "Confirm it with --yes.")
            typer.confirm(question, abort=True, err=True)
        _report("Deleted", box.reset(), json)


def print_patterns(found: list[Pattern]) -> None:
    for pattern in found:
        example = pattern.example
        print(paint(example.id, "bold"), one_line(example.summary))
        _print_details(
            example, f"{plural(len(pattern.failures), 'session')}, {pattern.fixed} fixed"
        )


def _print_details(failure: Failure, about: str) -> None:
    print(
        " " * 8, paint(f"{about.strip()}: {one_line(failure.command, 70) or failure.tool}", "dim")
    )
    if failure.steps:
        say(f"{' ' * 8} Fix: {one_line(failure.fix, 160)}")


def _failures(everything: bool, project: str) -> list[Failure]:
    with opened(Environment()) as box, open_workspace(None) as workspace, workspace.one_look():
        return [
            vetted(failure, workspace)
            for failure in (box.failures() if everything else without_routine(box.failures()))
            if (everything or failure.status in _STYLES)
            and (not project or workspace.stores.project.passes(failure.project, project))
        ]


def _report(verb: str, count: int, json: bool) -> None:
    print_json({verb.lower(): count}) if json else say(f"{verb} {plural(count, 'record')}.")
