"""kb sweep, graduate, archive, restore, merge and stale."""

from typing import Annotated

from kb.actions.browse import unrefined
from kb.actions.sweep import Sweep, sweep
from kb.actions.transactions import Changed
from kb.actions.upkeep import archive, graduate, merge, restore, stale
from kb.cli.edit import print_update
from kb.cli.options import DryRun, Json, Store, Texts, argument, open_workspace, option
from kb.cli.output import paint, point_to_refine, print_ids, print_json, say, warn_if_overruled
from kb.core.errors import UsageError
from kb.core.text import plural
from kb.model.upkeep import TO_AUTOMATE

Ids = Annotated[list[str], argument("Ids, unique prefixes, topics or STORE:ID.", "ID")]


def sweep_command(
    fix_safe: Annotated[
        bool,
        option("--fix-safe", help="Archive fixed entries, fold events, merge exact duplicates."),
    ] = False,
    quiet: Annotated[bool, option("--quiet", help="Print only when something is wrong.")] = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Report what needs tending, each with the command that mends it.

    Example: kb sweep --fix-safe
    """
    with open_workspace(store) as workspace:
        result = sweep(workspace, fix_safe=fix_safe, dry_run=dry_run)
        print_json(result) if json else _print_sweep(result, quiet, dry_run)
        if not (json or quiet):
            point_to_refine(unrefined(workspace))


def graduate_command(
    ids: Annotated[Texts, argument("Graduate these, whatever their age.", "ID")] = None,
    days: Annotated[int | None, option(help="Days unseen and unshown (30).", min=0)] = None,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Retire the rules that nobody has needed lately. Their guards stay on.

    Example: kb graduate --dry-run
    """
    warn_if_overruled("--days", days is not None, by="ids", when=bool(ids))
    with open_workspace(store) as workspace:
        result = graduate(workspace, *ids or (), days=days, dry_run=dry_run)
    print_json(result) if json else _print_changed("graduate", "Graduated", result)


def archive_command(
    ids: Annotated[Texts, argument("Ids, unique prefixes, topics or STORE:ID.", "ID")] = None,
    source: Annotated[str, option(help="All that was imported from this file or folder.")] = "",
    reason: Annotated[str, option(help="Why. After `fixed`, its return is a regression.")] = "",
    wrong: Annotated[bool, option("--wrong", help="Withdraw the advice: never serve it.")] = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Move entries to the archive, which only recall searches, or withdraw wrong advice.

    Example: kb archive deploy:web --reason "we left Fly"
    """
    if not (ids or source):
        raise UsageError("There is nothing to archive.", "Give an ID, or --source PATH.")
    with open_workspace(store) as workspace:
        result = archive(
            workspace, *ids or (), source=source, reason=reason, wrong=wrong, dry_run=dry_run
        )
    print_json(result) if json else _print_changed("archive", "Archived", result)


def restore_command(
    ids: Ids, dry_run: DryRun = False, store: Store = None, json: Json = False
) -> None:
    """Make entries active again.

    Example: kb restore deploy:web
    """
    with open_workspace(store) as workspace:
        result = restore(workspace, *ids, dry_run=dry_run)
    print_json(result) if json else _print_changed("restore", "Restored", result)


def merge_command(
    keep: Annotated[str, argument("The entry that stays.", "KEEP")],
    other: Annotated[str, argument("The entry that becomes a pointer to it.", "OTHER")],
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Merge two entries: their history, counts, fixes and dead ends.

    Example: kb merge deploy:web deploy:api
    """
    with open_workspace(store) as workspace:
        result = merge(workspace, keep, other, dry_run=dry_run)
    verb = "Would merge into" if dry_run else "Merged into"
    print_json(result) if json else print_update(verb, result)


def stale_command(
    dependency: Annotated[str, argument("A name from `depends_on`, with or without its version.")],
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Mark for review all that depends on something that has changed.

    Example: kb stale node
    """
    with open_workspace(store) as workspace:
        result = stale(workspace, dependency, dry_run=dry_run)
    print_json(result) if json else _print_changed("mark", "Marked for review", result)


def _print_changed(verb: str, past: str, result: Changed) -> None:
    count = plural(len(result.ids), "entry", "entries")
    if not result.ids:
        say(f"Nothing to {verb}.")
    else:
        print(paint(f"Would {verb}" if result.dry_run else past, "good"), f"{count}:")
    print_ids(result.ids)
    if result.note:
        print(paint(result.note, "dim"))


def _print_sweep(result: Sweep, quiet: bool, dry_run: bool) -> None:
    mended = {
        ("fold events into", "Folded events into"): result.folded,
        ("join", "Joined"): [f"{id_} into {survivor}" for id_, survivor in result.joined],
        ("archive", "Archived"): result.archived,
    }
    for (verb, past), ids in mended.items():
        if ids and not quiet:
            _print_changed(verb, past, Changed(ids, [], dry_run))
    for finding in result.findings:
        if quiet and finding.kind == TO_AUTOMATE:  # work to plan, and nothing wrong
            continue
        print(paint(finding.kind, "warning"), end=" ")
        say(finding.message)
        print_ids(finding.ids)
        print(" ", paint(f"$ {finding.command}", "link"))
    if not quiet:
        count = len(result.findings)
        say(f"{plural(count, 'finding')}." if count else "Nothing needs tending.")
