"""kb publish: the rules in the files that agents and review bots read by themselves."""

from collections import Counter
from typing import Annotated

from kb.actions.publish.command import Published, publish
from kb.actions.publish.targets import TARGETS
from kb.cli.options import (
    DryRun,
    Json,
    Store,
    Texts,
    argument,
    open_workspace,
    option,
    print_ids,
    print_json,
    say,
)
from kb.core.text import plural


def publish_command(
    targets: Annotated[
        Texts, argument(f"{', '.join(TARGETS)}. By default, those published before.", "[TARGET]...")
    ] = None,
    remove: Annotated[
        bool, option("--remove", help="Take kb's rules out of these targets, and stop.")
    ] = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Write the rules, with their scopes, for agents and review bots that have no hooks.

    Example: kb publish copilot agents
    """
    with open_workspace(store) as workspace:
        result = publish(workspace, *targets or (), remove=remove, dry_run=dry_run)
    if json:
        print_json(result)
        return
    for target in result.targets:
        _print_target(target, result)
    if dry_run:
        say("Nothing was changed.")


def _print_target(target: str, result: Published) -> None:
    files = [file for file in result.files if file.target == target]
    rules = plural(sum(len(file.ids) for file in files), "rule")
    place = f" in {TARGETS[target].path}" if target in TARGETS else ""
    changes = Counter(file.change for file in files if file.change != "unchanged")
    done = ", ".join(f"{plural(count, 'file')} {change}" for change, count in changes.items())
    say(f"{target}: {rules}{place} ({done or 'up to date'})")
    if result.dry_run:
        print_ids([f"{file.path} {file.change}" for file in files if file.change != "unchanged"])
    print_ids([f"Left out: {r.id} {r.reason}." for r in result.left_out if r.target == target])
