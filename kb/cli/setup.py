"""kb setup and doctor."""

import difflib
import os
import shutil
from typing import Annotated

import typer

from kb import error_log
from kb.agents.clients import NAMES, client_named
from kb.agents.setup.doctor import PROBLEM, examine
from kb.agents.setup.install import Change, apply, plan, program_for
from kb.cli.options import DryRun, Json, argument, option
from kb.cli.output import paint, print_json, say, warn
from kb.environment import Environment
from kb.project import project_root
from kb.redact import redact
from kb.text import printable

_STYLES = {"ok": "good", "warning": "warning", "problem": "error"}
_ERRORS_SHOWN = 10


def setup(
    client: Annotated[str, argument(f"One of {', '.join(NAMES)}.", "CLIENT")],
    user: Annotated[bool, option("--user", help="For all your projects, not just this.")] = False,
    sync: Annotated[
        bool, option("--sync", help="Run `kb sync` as sessions start and end.")
    ] = False,
    remove: Annotated[bool, option("--remove", help="Take out what setup added.")] = False,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Connect an agent client: add kb's hooks, MCP server and skill to its settings.

    Example: kb setup claude-code
    """
    env = Environment()
    adapter, project = client_named(client, env), None if user else project_root(env.cwd)
    changes = plan(adapter, project, remove=remove, sync=sync)
    if not dry_run:
        apply(changes)
    if not remove and not shutil.which(program_for(project)):
        warn("`kb` is not on the PATH. The hooks do nothing until it is.")
    if json:
        files = [{"path": change.path, "action": change.action} for change in changes]
        print_json({"client": client, "dry_run": dry_run, "files": files})
        return
    for change in changes:
        _print_change(change, project, dry_run)
    if not remove and not dry_run:
        say(f"{adapter.after_setup} `kb doctor` checks the set-up.")


def doctor(
    clear: Annotated[bool, option("--clear", help="Forget the errors that kb logged.")] = False,
    json: Json = False,
) -> None:
    """Check the stores, try each client's hooks, and show the errors that kb swallowed.

    Example: kb doctor
    """
    env = Environment()
    if clear:
        error_log.clear(env)
    checks = examine(env)
    errors = error_log.read(env)[-_ERRORS_SHOWN:]
    is_well = all(check.status != PROBLEM for check in checks)
    if json:
        print_json({"ok": is_well, "checks": checks, "hook_errors": errors})
    else:
        for name, status, message in checks:
            print(
                paint(f"{status:<8}", _STYLES[status]),
                paint(f"{name}:", "bold"),
                printable(message),
            )
        for error in errors:
            say(f"{'':9}{error['time']} {error['where']}: {error['error']} {error['at']}".rstrip())
    raise typer.Exit(0 if is_well else 1)


def _print_change(change: "Change", project: str | None, dry_run: bool) -> None:
    is_planned = dry_run and change.action != "unchanged"
    verb = f"would be {change.action}" if is_planned else change.action
    name = os.path.relpath(change.path) if project else change.path
    print(paint(name, "bold"), paint(verb, "dim" if change.action == "unchanged" else "good"))
    if is_planned and not change.path.endswith((".md", ".js")):
        difference = difflib.unified_diff(
            change.before.splitlines(), change.after.splitlines(), n=0
        )
        for line in list(difference)[2:]:
            if not line.startswith("@@"):
                say(f"  {redact(line)}")
