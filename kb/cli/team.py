"""The commands about a store's history in git: kb log, undo, check and merge-driver."""

import os
from typing import Annotated, Literal

import typer

from kb.actions.publish.keeping import agree_on_blocks
from kb.actions.review import check, log
from kb.actions.undo import undo
from kb.cli.lint import annotation
from kb.cli.options import (
    DryRun,
    Json,
    Store,
    Texts,
    argument,
    open_workspace,
    option,
    paint,
    print_ids,
    print_json,
    say,
    warn_if_overruled,
)
from kb.core.text import one_line, plural
from kb.store.git.committing import reconcile_files


def log_command(
    id_: Annotated[str, argument("Only this entry's commits.", "ID")] = "",
    agent: Annotated[str, option(help="Only by this agent or person.")] = "",
    action: Annotated[str, option(help="Only this action, such as capture or manual.")] = "",
    since: Annotated[str, option(help="From this date.", metavar="DATE")] = "",
    until: Annotated[str, option(help="Up to this date.", metavar="DATE")] = "",
    limit: Annotated[int | None, option("--limit", "-n", help="At most this many.", min=1)] = None,
    store: Store = None,
    json: Json = False,
) -> None:
    """Show who changed what and when, from git. Commits made by hand are there too.

    Example: kb log --action capture --since 2026-11-01
    """
    with open_workspace(store) as workspace:
        rows = log(
            workspace, id_, agent=agent, action=action, since=since, until=until, limit=limit
        )
    if json:
        print_json(rows)
        return
    for row in rows:
        what = row.subject.removeprefix("kb: ")
        if row.action == "manual":
            what = f"by hand: {what}" + (f" ({', '.join(row.entries[:3])})" if row.entries else "")
        time, who = row.time[:16].replace("T", " "), paint(one_line(row.agent), "bold")
        print(paint(row.commit[:7], "warning"), paint(time, "dim"), who, one_line(what))


def undo_command(
    commit: Annotated[str, argument("From `kb log`. By default, this clone's last change.")] = "",
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Reverse one of kb's changes, as a new commit. Later changes stay.

    Example: kb undo
    """
    with open_workspace(store) as workspace:
        result = undo(workspace, commit, dry_run=dry_run)
    if json:
        print_json(result)
        return
    say(result.note)
    print_ids(result.ids)


def check_command(
    paths: Annotated[Texts, argument("Stores or files. By default, the nearest store.")] = None,
    base_: Annotated[str, option("--base", help="Judge lost History against this branch.")] = "",
    format_: Annotated[
        Literal["text", "github"], option("--format", help="github gives annotations.")
    ] = "text",
    strict: Annotated[bool, option("--strict", help="Fail on warnings too.")] = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Check a store, for CI and pre-commit. Exits 1 if there is an error.

    Example: kb check --base main --format github
    """
    warn_if_overruled("--format", format_ != "text", by="--json", when=json)
    with open_workspace(store) as workspace:
        problems = check(workspace, *paths or (), base=base_)
    errors = sum(problem.level == "error" for problem in problems)
    if json:
        print_json({"problems": problems})
    else:
        for problem in problems:
            if format_ == "github":
                where = {"file": problem.file, "line": problem.line or 1}
                title = f"kb {problem.kind}"
                print(annotation(problem.level, problem.message, **where, title=title))
            else:
                place = paint(f"{one_line(problem.file)}:{problem.line or 1}:", "bold")
                print(place, paint(f"{problem.level}:", problem.level), one_line(problem.message))
        counts = f"{plural(errors, 'error')}, {plural(len(problems) - errors, 'warning')}."
        say(counts if problems else "No problems.")
    raise typer.Exit(int(bool(problems if strict else errors)))


def merge_driver_command(ancestor: str, ours: str, theirs: str, path: str) -> None:
    """Merge two versions of an entry, or of a block of published rules. Only git runs this.

    Example: kb merge-driver %O %A %B %P
    """
    if os.path.basename(os.path.dirname(path)) != "mistakes":
        agree_on_blocks(ancestor, ours, theirs)
        raise typer.Exit(1)  # the driver's command then has git merge the rest of the text
    reconcile_files(ancestor, ours, theirs, path)
