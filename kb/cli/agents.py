"""kb brief, run, scan, mcp and hook."""

import sys
from typing import Annotated

import typer

from kb.actions.brief import write_brief
from kb.cli.inbox import print_patterns
from kb.cli.options import DryRun, Json, Store, Texts, argument, open_workspace, option
from kb.cli.output import paint, print_json, say, warn, warn_if_overruled
from kb.core.environment import Environment
from kb.core.text import plural, printable
from kb.hooks import process
from kb.hooks.brief import compose
from kb.hooks.dispatch import main
from kb.hooks.run import run
from kb.learning.database import Database
from kb.learning.inbox import Inbox
from kb.learning.scan import Findings, Trial, find_transcripts, mine, try_guard
from kb.mcp.server import serve

_PATTERNS = 20


def brief_command(
    write: Annotated[
        str, option(help="Keep the hot list in a block of this file instead.", metavar="FILE")
    ] = "",
    store: Store = None,
    json: Json = False,
) -> None:
    """Print the hot list and this project's recent errors.

    Example: kb brief --write AGENTS.md
    """
    with open_workspace(store) as workspace:
        if write:
            changed = write_brief(workspace, write)
            message = f"Wrote the hot list to {write}." if changed else f"{write} is up to date."
            print_json({"file": write, "changed": changed}) if json else say(message)
            return
        with Database.open_or_forget(workspace.env) as database, workspace.one_look():
            result = compose(workspace, Inbox(database))
    if json:
        print_json(result)
    else:
        say(result.text) if result.text else warn("There is nothing to brief an agent on.", "dim")


def run_command(
    command: Annotated[list[str], argument("The command and its arguments.", "-- COMMAND")],
    no_pause: Annotated[
        bool, option("--no-pause", help="Only warn where a guard would pause, as CI needs.")
    ] = False,
) -> None:
    """Run a command with its guards checked, and show the known fix if it fails.

    Example: kb run -- npm test
    """

    def tell(text: str) -> None:
        warn(printable(text).removeprefix("kb: "))

    raise typer.Exit(process.exit_like(run(command, Environment(), tell, pause=not no_pause)))


run_command.context_settings = {"allow_interspersed_args": False}  # type: ignore[attr-defined]


def scan_command(
    transcripts: Annotated[
        Texts, argument("Files or folders. By default, your clients' own.", "[TRANSCRIPT]...")
    ] = None,
    guard: Annotated[
        str, option(help="Show the past commands that this guard would stop.", metavar="WORDS")
    ] = "",
    limit: Annotated[int, option(help="The most patterns to report (20).", min=1)] = _PATTERNS,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Find recurring failures and their fixes in past agent sessions, and put them in the inbox.

    Example: kb scan --guard "git push --force"
    """
    warn_if_overruled("--limit", limit != _PATTERNS, by="--guard", when=bool(guard))
    env = Environment()
    paths = find_transcripts(transcripts or (), env)
    if not paths:
        warn("Found no transcripts. Name a .jsonl file or a folder: kb scan PATH")
    if guard:
        trial = try_guard(paths, guard, env, warn)
        print_json(trial) if json else _print_trial(trial)
    else:
        findings = mine(paths, env, warn, limit=limit, keep=not dry_run)
        print_json(findings) if json else _print_findings(findings, dry_run)


def mcp_command(
    store: Store = None,
    folder: Annotated[
        str, option("--folder", help="The project, if the server is started elsewhere.")
    ] = "",
) -> None:
    """Serve preflight, recall, capture and more to an MCP client, over stdio.

    Example: claude mcp add kb -- kb mcp
    """
    if sys.stdin.isatty():
        warn("Waiting for an MCP client on standard input. `kb setup CLIENT` connects one.")
    serve(store, folder)


def hook_command(
    client: Annotated[str, argument("The client that sends the payload.", "CLIENT")],
    event: Annotated[str, argument("The event, if the payload does not name it.", "[EVENT]")] = "",
    sync: Annotated[bool, option("--sync", help="Sync as a session starts or ends.")] = False,
    plugin: Annotated[
        bool, option("--plugin", help="The plugin runs it, not the settings.")
    ] = False,
    user: Annotated[bool, option("--user", help="The user's settings run it.")] = False,
) -> None:
    """Answer an agent client's hook, given its payload on standard input. Always exits 0.

    Example: kb hook claude-code < payload.json
    """
    main([client, event, *["--sync"] * sync, *["--plugin"] * plugin, *["--user"] * user])


def _print_trial(trial: "Trial") -> None:
    for match in trial.matches:
        print(paint(f"{match['time'][:10]} {match['project']}", "dim"), end=" ")
        say(match["command"])
    past = f"{plural(trial.commands, 'command')} in {plural(trial.transcripts, 'transcript')}"
    say(f"It would have stopped {len(trial.matches)} of {past}.")


def _print_findings(findings: "Findings", dry_run: bool) -> None:
    print_patterns(findings.patterns)
    for workaround in findings.workarounds:
        sessions = plural(workaround.agreeing, "session")
        say(f"Workaround ({workaround.project or 'no project'}, {sessions}): {workaround.rule}")
    read = f"{plural(findings.transcripts, 'transcript')}, {plural(findings.calls, 'tool call')}"
    say(f"Read {read} and {plural(findings.failures, 'failure')}.")
    if findings.patterns and not dry_run:
        say('These are in the inbox. Keep one with: kb capture --from ID --rule "..."')
        say("`kb learn` turns past sessions into entries.")
