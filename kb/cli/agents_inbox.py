"""kb inbox and its subcommands."""

from typing import Annotated

import typer

from kb.agents.inbox import OLD_DAYS, opened, vetted
from kb.agents.records import Pattern, Record, as_timestamp, patterns_in
from kb.cli.options import Json, argument, is_interactive, open_base, option
from kb.cli.output import paint, print_field, print_json, say, warn
from kb.errors import UsageError
from kb.model.text import one_line, plural

inbox = typer.Typer()

RecordId = Annotated[str, argument("A record's id, or a unique prefix.", "ID")]
All = Annotated[bool, option("--all", help="Add dismissed and captured records.")]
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
    records = _records(all_, project)
    if json:
        print_json(records)
        return
    for record in records:
        status = paint(f"{record.status:<9}", _STYLES.get(record.status, "dim"))
        print(paint(record.id, "bold"), status, one_line(record.summary))
        _print_details(record, f"{as_timestamp(record.last_time)[:10]} {record.project}")
    if not records:
        warn("The inbox is empty. Hooks, `kb run` and `kb scan` fill it.", "dim")


@inbox.command()
def patterns(all_: All = False, project: Project = "", json: Json = False) -> None:
    """Group the records by error, the most frequent first.

    Example: kb inbox patterns
    """
    found = patterns_in(_records(all_, project))
    print_json(found) if json else print_patterns(found)


@inbox.command()
def show(id_: RecordId, json: Json = False) -> None:
    """Show one record with its output.

    Example: kb inbox show 3f2a
    """
    with opened() as box, open_base(None) as base:
        record = vetted(box.get(id_), base)
    if json:
        print_json(record)
        return
    print(paint(record.id, "bold"), one_line(record.summary))
    diagnosis = record.diagnosis
    kind = (record.severity, diagnosis.category, diagnosis.technology)
    print_field("Status", f"{record.status} {record.entry}".strip())
    print_field("When", f"{as_timestamp(record.time)}, {plural(record.attempts, 'attempt')}")
    print_field("Project", record.project)
    print_field("Command", record.command)
    print_field("Exit", str(record.exit_code or ""))
    print_field("Kind", ", ".join(filter(None, kind)))
    print_field("At", "\n".join(diagnosis.locations))
    print_field("Fix", "\n".join(record.steps))
    print_field("Output", record.output)


@inbox.command()
def dismiss(
    ids: Annotated[list[str], argument("Ids, or unique prefixes.", "ID...")], json: Json = False
) -> None:
    """Hide records that teach nothing.

    Example: kb inbox dismiss 3f2a
    """
    with opened() as box:
        records = [box.get(id_) for id_ in ids]
        for record in records:
            box.update(record, status="dismissed")
    _report("Dismissed", len(records), json)


@inbox.command()
def prune(
    old: Annotated[bool, option("--old", help=f"Also all older than {OLD_DAYS} days.")] = False,
    json: Json = False,
) -> None:
    """Delete the records that were dismissed or captured.

    Example: kb inbox prune --old
    """
    with opened() as box:
        _report("Deleted", box.prune(old=old), json)


@inbox.command()
def reset(
    yes: Annotated[bool, option("--yes", "-y", help="Do not ask first.")] = False,
    json: Json = False,
) -> None:
    """Delete every record, of every project. Entries are not touched.

    Example: kb inbox reset --yes
    """
    with opened() as box:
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
        _print_details(example, f"{plural(len(pattern.records), 'session')}, {pattern.fixed} fixed")


def _print_details(record: Record, about: str) -> None:
    print(" " * 8, paint(f"{about.strip()}: {one_line(record.command, 70) or record.tool}", "dim"))
    if record.steps:
        say(f"{' ' * 8} Fix: {one_line(record.fix, 160)}")


def _records(everything: bool, project: str) -> list[Record]:
    with opened() as box, open_base(None) as base, base.one_look():
        return [
            vetted(record, base)
            for record in box.records()
            if (everything or record.status in _STYLES) and project in ("", record.project)
        ]


def _report(verb: str, count: int, json: bool) -> None:
    print_json({verb.lower(): count}) if json else say(f"{verb} {plural(count, 'record')}.")
