"""kb preflight and kb recall."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kb.cli.options import Json, Store, Texts, argument, open_base, option, read_input
from kb.cli.output import badge, paint, print_field, print_json, say, warn_if_overruled
from kb.errors import InvalidData, UsageError
from kb.model.entry import SEVERITIES
from kb.model.values import to_severity
from kb.operations.results import Preflight
from kb.text import one_line

if TYPE_CHECKING:
    from kb.search.recall.result import Recall, RecallHit

Limit = Annotated[int, option(help="Show at most this many (5).", min=1)]
_RULE_MATCHED = 3
_BACKGROUND_SHOWN = 3
_ADVICE = {
    "apply": "apply this fix",
    "adapt": "adapt this fix, and test it first",
    "investigate": "a lead to investigate",
}


def preflight(
    task: Annotated[Texts, argument("What you are about to do, or - for standard input.")] = None,
    command: Annotated[str, option(help="A command about to run. Also checks the guards.")] = "",
    file: Annotated[Texts, option(help="A file about to change. Also checks the guards.")] = None,
    diff: Annotated[
        str, option(help="Add the code changed since this branch.", metavar="BASE")
    ] = "",
    fail_on: Annotated[str, option(help="Exit 3 on a rule this severe.", metavar="SEVERITY")] = "",
    limit: Limit = 5,
    format_: Annotated[
        Literal["text", "markdown"], option("--format", help="markdown suits a pull request.")
    ] = "text",
    store: Store = None,
    json: Json = False,
) -> None:
    """Show the known mistakes that bear on a task. Usually there are none.

    Example: kb preflight "deploy to fly"
    """
    try:
        failing = SEVERITIES[: SEVERITIES.index(to_severity(fail_on)) + 1] if fail_on else ()
    except InvalidData as error:
        raise UsageError(error.message, error.hint) from None
    text = read_input() if task == ["-"] else " ".join(task or ())
    warn_if_overruled("--format", format_ != "text", by="--json", when=json)
    with open_base(store) as base:
        ask = partial(base.preflight_diff, diff) if diff else base.preflight
        result = ask(text, command=command, files=file or (), limit=limit, always=failing)
    if json:
        print_json(result)
    elif format_ == "markdown":
        from kb.cli.pull_request import hits_markdown

        print(hits_markdown(result.hits))
    else:
        _print_preflight(result)
    if any(hit.severity in failing for hit in result.hits):
        raise typer.Exit(_RULE_MATCHED)


def recall(
    text: Annotated[
        Texts, argument("Output, a description or a topic; - for standard input.")
    ] = None,
    command: Annotated[str, option(help="The command that failed.")] = "",
    limit: Limit = 5,
    store: Store = None,
    json: Json = False,
) -> None:
    """Find the fix and the dead ends for an error.

    Example: npm test 2>&1 | kb recall --command "npm test"
    """
    is_piped = text == ["-"] or (not text and not (sys.stdin and sys.stdin.isatty()))
    output = read_input() if is_piped else " ".join(text or ())
    with open_base(store) as base:
        result = base.recall(output, command=command, limit=limit)
    print_json(result) if json else _print_recall(result)


def _print_preflight(result: Preflight) -> None:
    for hit in result.hits:
        print(badge(hit.severity, hit.xN), paint(one_line(hit.rule, 400), "bold"))
        print(" " * 13, paint(one_line(f"{hit.store}:{hit.id} ({hit.why})"), "dim"))
    lead = "Track record:" if result.hits else "No known mistakes. Track record:"
    print(paint(f"{lead} {result.track_record}.", "dim"))


def _print_recall(result: "Recall") -> None:
    found = result.diagnosis
    if found.key_lines:
        print(paint(one_line(found.key_lines[0], 300), "bold"))
        for line in found.key_lines[1:]:
            print(" ", one_line(line, 200))
        kind = "/".join(filter(None, (found.category, found.sub_category)))
        facts = (kind, found.technology, found.severity, *found.locations[:2])
        print(paint(", ".join(filter(None, facts)), "dim"), end="\n\n")
    claims = [hit for hit in result.hits if hit.match != "pattern"]
    for hit in claims:
        _print_fix(hit)
    if not claims:
        say("No stored fix for this.")
        for hit in result.hits[:_BACKGROUND_SHOWN]:
            print_field("Related", f"{one_line(hit.rule, 200)} ({one_line(hit.id)})")
    if result.next:
        print(paint("Afterwards:", "dim"), paint(result.next, "link"))


def _print_fix(hit: "RecallHit") -> None:
    style = "good" if hit.match == "exact" else "warning"
    print(paint(f"{hit.match.capitalize()}:", style), paint(one_line(hit.title, 300), "bold"))
    facts = f"{hit.store}:{hit.id}, {hit.severity}, x{hit.xN}, confidence {hit.confidence:g}"
    print(paint(one_line(facts), "dim"))
    if hit.regression:
        print(paint("Regression:", "error"), f"this was {hit.status}, and it is back.")
    print_field("Action", f"{_ADVICE[hit.action]} (transferability: {hit.transferability})")
    print_field("Cause", hit.cause)
    print_field("Fix", hit.fix)
    print_field("From", ", ".join(filter(None, (hit.author, hit.fix_date))) if hit.fix else "")
    print_field("Rule", hit.rule if hit.rule != hit.title else "")
    for alternative in hit.alternatives:
        print_field("Or", alternative)
    for dead_end in hit.failed_approaches:
        print_field("Skip", str(dead_end))
    print_field("Same", ", ".join(hit.same))
    print_field("Differs", ", ".join(hit.different))
    if hit.needs_review or hit.freshness < 1:
        reason = "it is marked for review" if hit.needs_review else "it has not been used lately"
        print_field("Re-check", f"{reason} (freshness {hit.freshness:g})")
    print()
