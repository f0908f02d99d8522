"""kb sync, log, undo, check, diff and merge-driver."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kb.cli import pull_request
from kb.cli.options import DryRun, Json, Store, Texts, argument, open_base, option
from kb.cli.output import paint, painter, print_ids, print_json, say, warn, warn_if_overruled
from kb.model.differences import HEADINGS, Difference
from kb.store.git.driver import reconcile_files
from kb.text import one_line, plural

if TYPE_CHECKING:
    from kb.store.sync.sync import Synced

_ARRIVALS_SHOWN = 20


def sync(
    review: Annotated[bool, option("--review", help="Propose changes on a branch.")] = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Commit what is waiting, take in the team's changes, and push yours.

    Example: kb sync
    """
    from kb.agents.learning.learner import sync_and_learn  # git's merge driver must not pay for it

    with open_base(store) as base:
        results = sync_and_learn(base, warn, review=review)
    if json:
        print_json({"stores": results})
    elif not results:
        say("There is no store to sync. `kb store add NAME URL` adds a team's.")
    print_synced(results, only_failures=json)
    raise typer.Exit(int(any(result.status == "failed" for result in results)))


def print_synced(results: Sequence["Synced"], *, only_failures: bool = False) -> None:
    for result in results:
        if result.status == "failed":
            warn(f"{result.store}: {result.message}", "error")
        elif not only_failures:
            _print_synced(result)


def log(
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
    with open_base(store) as base:
        rows = base.log(id_, agent=agent, action=action, since=since, until=until, limit=limit)
    if json:
        print_json(rows)
        return
    commit, when, who = (painter(style) for style in ("warning", "dim", "bold"))
    lines = []
    for row in rows:
        what = row.subject.removeprefix("kb: ")
        if row.action == "manual":
            what = f"by hand: {what}" + (f" ({', '.join(row.entries[:3])})" if row.entries else "")
        start = f"{commit(row.commit[:7])} {when(row.time[:16].replace('T', ' '))}"
        lines.append(f"{start} {who(one_line(row.agent))} {one_line(what)}\n")
    print(end="".join(lines))


def undo(
    commit: Annotated[str, argument("From `kb log`. By default, this clone's last change.")] = "",
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Reverse one of kb's changes, as a new commit. Later changes stay.

    Example: kb undo
    """
    with open_base(store) as base:
        result = base.undo(commit, dry_run=dry_run)
    if json:
        print_json(result)
        return
    say(result.note)
    print_ids(result.ids)


def check(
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
    with open_base(store) as base:
        problems = base.check(*paths or (), base=base_)
    errors = sum(problem.level == "error" for problem in problems)
    if json:
        print_json({"problems": problems})
    else:
        for problem in problems:
            if format_ == "github":
                print(pull_request.annotation(problem))
            else:
                place = paint(f"{one_line(problem.file)}:{problem.line or 1}:", "bold")
                print(place, paint(f"{problem.level}:", problem.level), one_line(problem.message))
        counts = f"{plural(errors, 'error')}, {plural(len(problems) - errors, 'warning')}."
        say(counts if problems else "No problems.")
    raise typer.Exit(int(bool(problems if strict else errors)))


def diff(
    base_: Annotated[str, argument("The branch or commit to compare with.", "BASE")],
    format_: Annotated[
        Literal["text", "markdown"], option("--format", help="markdown suits a pull request.")
    ] = "text",
    store: Store = None,
    json: Json = False,
) -> None:
    """Say what this branch changes in the store, in a reviewer's words.

    Example: kb diff main --format markdown
    """
    warn_if_overruled("--format", format_ != "text", by="--json", when=json)
    with open_base(store) as base:
        differences = base.diff(base_)
    if json:
        print_json({"changes": differences})
    elif format_ == "markdown":
        print(pull_request.differences_markdown(differences))
    else:
        _print_differences(differences)


def merge_driver(base: str, ours: str, theirs: str, path: str) -> None:
    """Merge two versions of an entry. Only git runs this.

    Example: kb merge-driver %O %A %B %P
    """
    reconcile_files(base, ours, theirs, path)


def _print_synced(result: "Synced") -> None:
    print(paint(f"{result.store}:", "bold"), one_line(result.message))
    for found in result.arrived[:_ARRIVALS_SHOWN]:
        lead = "new" if found.kind == "new" else "changed"
        print(" ", paint(f"{lead:<7}", "good"), one_line(f"{found.id}: {found.message}", 200))
    if (more := len(result.arrived) - _ARRIVALS_SHOWN) > 0:
        say(f"  and {more} more; see `kb log`")


def _print_differences(differences: Sequence["Difference"]) -> None:
    for kind, group in groupby(differences, key=lambda difference: difference.kind):
        print(paint(HEADINGS[kind], "bold"))
        for found in group:
            print(" ", paint(f"{one_line(found.id)}:", "dim"), one_line(found.message))
    if not differences:
        say("No entry changes.")
