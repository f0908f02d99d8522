"""kb sync: commit what is waiting, and exchange commits with each store's remote."""

from collections.abc import Sequence
from typing import Annotated

import typer

from kb.cli.options import (
    Json,
    Store,
    open_workspace,
    option,
    paint,
    print_json,
    say,
    warn,
)
from kb.core.text import one_line
from kb.learning.unattended import sync_and_learn
from kb.store.sync.sync import Synced

_ARRIVALS_SHOWN = 20


def sync_command(
    review: Annotated[bool, option("--review", help="Propose changes on a branch.")] = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Commit what is waiting, take in the team's changes, and push yours.

    In a project store (.kb/) it only commits: `git pull` and `git push` share that with the code.

    Example: kb sync
    """
    with open_workspace(store) as workspace:
        results = sync_and_learn(workspace, warn, review=review)
    if json:
        print_json({"stores": results})
    elif not results:
        say("There is no store to sync. `kb store add NAME URL` adds a team's.")
    print_syncs(results, only_failures=json)
    raise typer.Exit(int(any(result.status == "failed" for result in results)))


def print_syncs(results: Sequence[Synced], *, only_failures: bool = False) -> None:
    for result in results:
        if result.status == "failed":
            warn(f"{result.store}: {result.message}", "error")
        elif not only_failures:
            _print_synced(result)


def _print_synced(result: Synced) -> None:
    print(paint(f"{result.store}:", "bold"), one_line(result.message))
    for found in result.arrived[:_ARRIVALS_SHOWN]:
        lead = "new" if found.kind == "new" else "changed"
        print(" ", paint(f"{lead:<7}", "good"), one_line(f"{found.id}: {found.message}", 200))
    if (more := len(result.arrived) - _ARRIVALS_SHOWN) > 0:
        say(f"  and {more} more; see `kb log`")
