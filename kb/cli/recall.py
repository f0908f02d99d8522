"""kb recall: the known fix for an error."""

import sys
from typing import Annotated

from kb.actions.recall import recall
from kb.cli.options import (
    Json,
    Limit,
    Store,
    Texts,
    argument,
    open_workspace,
    option,
    paint,
    print_field,
    print_json,
    read_input,
    say,
)
from kb.core.text import one_line
from kb.search.recall import Recall, RecallHit

_BACKGROUND_SHOWN = 3
_ADVICE = {
    "apply": "apply this fix",
    "adapt": "adapt this fix, and test it first",
    "investigate": "a lead to investigate",
}


def recall_command(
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
    with open_workspace(store) as workspace:
        result = recall(workspace, output, command=command, limit=limit)
    print_json(result) if json else _print_recall(result)


def _print_recall(result: Recall) -> None:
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


def _print_fix(hit: RecallHit) -> None:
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
