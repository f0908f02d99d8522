"""kb capture."""

from typing import Annotated, Any

import typer

from kb.cli import options as o
from kb.cli.options import Json, Store, argument, is_interactive, open_workspace, option
from kb.cli.output import paint, print_field, print_json, say
from kb.errors import UsageError
from kb.model.entry import SEVERITIES
from kb.operations.capture import capture
from kb.operations.results import Captured
from kb.text import kb_command, normalised, one_line

_EFFORT = "Importance"
_QUESTIONS = {
    "rule": "The rule for next time",
    "cause": "The root cause",
    "fix": "The fix",
    "failed": "Something that did not work",
    "tags": "Tags, with commas",
}


def capture_command(
    title: Annotated[str | None, argument("What went wrong, in one line.", "TITLE")] = None,
    rule: o.Rule = None,
    what: o.What = None,
    cause: o.Cause = None,
    fix: o.Fix = None,
    prevention: o.Prevention = None,
    prevented_by: o.PreventedBy = None,
    error: o.Error = None,
    error_file: o.ErrorFile = None,
    key_line: o.KeyLine = None,
    failed: o.Failed = None,
    alternative: o.Alternative = None,
    severity: o.Severity = None,
    outcome: o.Outcome = None,
    category: o.Category = None,
    tag: o.Tag = None,
    topic: o.Topic = None,
    applies: o.Applies = None,
    example_task: o.ExampleTask = None,
    code: o.Code = None,
    standing: o.Standing = None,
    project_only: o.ProjectOnly = None,
    when: o.When = None,
    command: o.Command = None,
    guard: o.Guard = None,
    guard_path: o.GuardPath = None,
    guard_regex: o.GuardRegex = None,
    guard_action: o.GuardAction = None,
    guard_tool: o.GuardTool = None,
    fires_on: o.FiresOn = None,
    quiet_on: o.QuietOn = None,
    file: o.File = None,
    depends_on: o.DependsOn = None,
    project: o.Project = None,
    tech: o.Tech = None,
    domain: o.Domain = None,
    service: o.Service = None,
    service_kind: o.ServiceKind = None,
    author: o.Author = None,
    visibility: o.Visibility = None,
    group: o.Group = None,
    importance: o.Importance = None,
    minutes: Annotated[int, option(help="Time lost; over 30 adds one.", panel=_EFFORT, min=0)] = 0,
    non_obvious: Annotated[bool, option("--non-obvious", help="Adds one.", panel=_EFFORT)] = False,
    gotcha: Annotated[bool, option("--gotcha", help="Adds one.", panel=_EFFORT)] = False,
    needs_review: Annotated[bool, option("--needs-review", help="Mark it for review.")] = False,
    context: Annotated[str, option(help="What you were doing, for the History line.")] = "",
    new: Annotated[bool, option("--new", help="A new entry, even if a known one matches.")] = False,
    replace: Annotated[
        bool, option("--replace", help="Replace a known entry's rule and fix.")
    ] = False,
    from_: Annotated[str, option("--from", help="Start from an inbox record.", metavar="ID")] = "",
    store: Store = None,
    json: Json = False,
) -> None:
    """Record a mistake. Recording it again raises its count.

    Example: kb capture "Patched a Fly machine over SSH" --rule "Change the image and deploy"
    """
    guards = o.named_guards(guard, guard_path, guard_regex)
    given: dict[str, Any] = {
        "rule": rule,
        "what": what,
        "cause": cause,
        "fix": fix,
        "prevention": prevention,
        "prevented_by": prevented_by,
        "error": o.error_text(error, error_file),
        "key_lines": key_line,
        "failed": failed,
        "alternatives": alternative,
        "severity": severity,
        "outcome": outcome,
        "category": category,
        "tags": tag,
        "topic": topic,
        "applies": applies,
        "example_tasks": example_task,
        "code": code,
        "standing": standing,
        "project_only": project_only,
        "when": when,
        "commands": command,
        "guards": o.whole_guards(guards, guard_action, guard_tool, fires_on, quiet_on),
        "files": file,
        "depends_on": depends_on,
        "project": project,
        "tech": tech,
        "domain": domain,
        "service": service,
        "service_kind": service_kind,
        "author": author,
        "group": group,
        "visibility": visibility,
        "importance": importance,
        "needs_review": needs_review or None,
        "minutes": minutes,
        "non_obvious": non_obvious,
        "gotcha": gotcha,
        "context": context,
        "new": new,
        "replace": replace,
    }
    if title is None and not from_:
        title = _interview(given)
    with open_workspace(store) as workspace:
        if from_:
            from kb.agents.inbox.promote import promote  # dispatched to the inbox

            result = promote(workspace, from_, title, **given)
        else:
            result = capture(workspace, title or "", **given)
    print_json(result) if json else _print(result, title or "")


def _interview(given: dict[str, Any]) -> str:
    """Ask for the title, and for the main fields that no option gave."""
    if not is_interactive():
        raise UsageError("There is no title.", 'Say what went wrong: kb capture "TITLE".')
    title: str = typer.prompt("What went wrong")
    for key, question in _QUESTIONS.items():
        given[key] = given[key] or typer.prompt(
            f"{question} (Enter to skip)", "", show_default=False
        )
    while not given["severity"]:
        answer = typer.prompt(f"Severity ({', '.join(SEVERITIES)})", "medium").strip().lower()
        given["severity"] = next((s for s in SEVERITIES if answer and s.startswith(answer)), None)
    return title


def _print(result: Captured, title: str) -> None:
    verb = "Captured" if result.created else "Seen again:"
    count = "" if result.created else f", now x{result.xN}"
    print(
        paint(verb, "good"), paint(result.id, "bold") + paint(f" in {result.store}{count}", "dim")
    )
    if not result.created and normalised(title) != normalised(result.title):
        say(f'That is "{one_line(result.title, 200)}".')
        print(paint("If yours is another mistake: `kb undo`, then capture with --new.", "dim"))
    print_field("Key lines", "\n".join(one_line(line, 200) for line in result.key_lines))
    if not result.gives_a_rule:
        adding = kb_command("edit", result.id, "--rule", "WHAT TO DO")
        say(f"It has no rule, so only recall shows it. Add one: {adding}")
    if result.regression:
        print(paint("Regression:", "error"), "this was thought solved. It is active again.")
    for guard in result.guards:
        say(f"Guard: {one_line(guard['effect'])}")
    standing = result.standing
    if standing.withdrawn:
        say(f"Its advice was withdrawn, and stays so. If it is right after all:\n  {standing.next}")
    if standing.differing_rule:
        verb = "contradicts" if result.id in standing.contradicts else "differs from"
        print(paint(f"Your rule {verb} the stored one,", "warning"), "so it is marked for review.")
        say(f"  Stored: {one_line(standing.rule)}\n  Yours:  {one_line(standing.differing_rule)}")
        say(
            f"The stored rule stands. To replace it, capture with --replace, or:\n  {standing.next}"
        )
    for id_ in standing.contradicts:
        if id_ != result.id:
            print(paint("Contradiction:", "warning"), end=" ")
            say(f"{id_} says the opposite. If it is wrong: {kb_command('archive', id_, '--wrong')}")
    for id_ in result.similar:
        say(f"Similar, and left alone: {id_}")
