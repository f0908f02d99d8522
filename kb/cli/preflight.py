"""kb preflight: the known mistakes that bear on a task."""

from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from kb.actions.preflight import Preflight, preflight
from kb.cli.options import (
    Json,
    Limit,
    Store,
    Texts,
    argument,
    badge,
    markdown_text,
    open_workspace,
    option,
    paint,
    print_json,
    read_input,
    warn_if_overruled,
)
from kb.core.errors import as_usage_error
from kb.core.text import one_line
from kb.model.entry import SEVERITIES
from kb.model.values import to_severity
from kb.search.corpus import Hit

_RULE_MATCHED = 3


def preflight_command(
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
    with as_usage_error():
        failing = SEVERITIES[: SEVERITIES.index(to_severity(fail_on)) + 1] if fail_on else ()
    text = read_input() if task == ["-"] else " ".join(task or ())
    warn_if_overruled("--format", format_ != "text", by="--json", when=json)
    with open_workspace(store) as workspace:
        result = preflight(
            workspace,
            text,
            command=command,
            files=file or (),
            diff=diff,
            limit=limit,
            always=failing,
        )
    if json:
        print_json(result)
    elif format_ == "markdown":
        print(_hits_markdown(result.hits))
    else:
        _print_preflight(result)
    if any(hit.severity in failing for hit in result.hits):
        raise typer.Exit(_RULE_MATCHED)


def _print_preflight(result: Preflight) -> None:
    for hit in result.hits:
        print(badge(hit.severity, hit.xN), paint(one_line(hit.rule, 400), "bold"))
        print(" " * 13, paint(one_line(f"{hit.store}:{hit.id} ({hit.why})"), "dim"))
    lead = "Track record:" if result.hits else "No known mistakes. Track record:"
    print(paint(f"{lead} {result.track_record}.", "dim"))


def _hits_markdown(hits: Sequence[Hit]) -> str:
    rows = [
        f"- **{h.severity}**, x{h.xN}: {markdown_text(h.rule)} "
        f"({markdown_text(h.id)}; {markdown_text(h.why)})"
        for h in hits
    ]
    return "\n".join(["## Known mistakes that bear on this change", "", *(rows or ["None."])])
