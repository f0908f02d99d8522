"""kb capture."""

from typing import Annotated, Any

import typer

from kb.actions.capture import Captured, capture
from kb.cli.options import (
    Json,
    Store,
    Texts,
    argument,
    fields_from,
    is_interactive,
    open_workspace,
    option,
    paint,
    print_field,
    print_json,
    say,
    with_field_options,
)
from kb.core.errors import UsageError
from kb.core.text import kb_command, normalised, one_line
from kb.model.entry import SEVERITIES

_EFFORT = "Importance"
_QUESTIONS = {
    "rule": "The rule for next time",
    "cause": "The root cause",
    "fix": "The fix",
    "failed": "Something that did not work",
    "tags": "Tags, with commas",
}


@with_field_options
def capture_command(
    title: Annotated[str | None, argument("What went wrong, in one line.", "TITLE")] = None,
    *,
    key_line: Annotated[
        Texts,
        option(
            help="Keep only this line of the error: 12, 12-14 or text. Repeatable.",
            panel="The lesson",
        ),
    ] = None,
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
    **options: Any,
) -> None:
    """Record a mistake. Recording it again raises its count.

    Example: kb capture "Patched a Fly machine over SSH" --rule "Change the image and deploy"
    """
    given: dict[str, Any] = fields_from(options) | {
        "key_lines": key_line,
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
            from kb.learning.promote import promote  # dispatched to the inbox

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
        given[key] = given.get(key) or typer.prompt(
            f"{question} (Enter to skip)", "", show_default=False
        )
    while not given.get("severity"):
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
    if result.regression:
        print(paint("Regression:", "error"), "this was thought solved. It is active again.")
    for guard in result.guards:
        say(f"Guard: {one_line(guard['effect'])}")
    if result.withdrawn:
        say(f"Its advice was withdrawn, and stays so. If it is right after all:\n  {result.next}")
    if result.differing_rule:
        verb = "contradicts" if result.id in result.contradicts else "differs from"
        print(paint(f"Your rule {verb} the stored one,", "warning"), "so it is marked for review.")
        say(f"  Stored: {one_line(result.rule)}\n  Yours:  {one_line(result.differing_rule)}")
        say(f"The stored rule stands. To replace it, capture with --replace, or:\n  {result.next}")
    for id_ in result.contradicts:
        if id_ != result.id:
            print(paint("Contradiction:", "warning"), end=" ")
            say(f"{id_} says the opposite. If it is wrong: {kb_command('archive', id_, '--wrong')}")
    for id_ in result.similar:
        say(f"Similar, and left alone: {id_}")
