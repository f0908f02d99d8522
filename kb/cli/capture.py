"""kb capture, and the options for an entry's fields, which kb edit shares."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from json import loads
from typing import Annotated, Any

import typer

from kb.actions.capture import Captured, capture
from kb.cli.help import HelpAll
from kb.cli.options import (
    Json,
    Store,
    Text,
    Texts,
    argument,
    is_interactive,
    open_workspace,
    option,
    paint,
    print_field,
    print_json,
    read_input,
    say,
)
from kb.core.errors import UsageError, as_usage_error
from kb.core.guard_format import clean_guard
from kb.core.text import kb_command, normalised, one_line
from kb.learning.promote import promote
from kb.lint.proof import account_of
from kb.model.entry import SEVERITIES
from kb.model.guard_edits import with_settings

_EFFORT = "Importance"
_QUESTIONS = {
    "rule": "The rule for next time",
    "cause": "The root cause",
    "fix": "The fix",
    "failed": "Something that did not work",
    "tags": "Tags, with commas",
}

_LESSON, _SCOPE, _LABELS, _WHO = "The lesson", "Scope", "Labels", "Who sees it"
_GUARDS, _LINTS = "Guards", "Lints"
# The options that `capture` and `edit` share. Most have the name of the field that they set.
_FIELD_OPTIONS = {
    "rule": Annotated[Text, option(help="One line on what to do next time.", panel=_LESSON)],
    "what": Annotated[Text, option(help="What happened.", panel=_LESSON)],
    "cause": Annotated[Text, option(help="The root cause.", panel=_LESSON)],
    "fix": Annotated[Text, option(help="The fix that worked.", panel=_LESSON)],
    "prevention": Annotated[Text, option(help="How to prevent it, in words.", panel=_LESSON)],
    "prevented_by": Annotated[
        Texts,
        option(
            help="The file, or FILE::NAME of the test or lint rule, that stops it.", panel=_LESSON
        ),
    ],
    "error": Annotated[
        Text, option(help="The error's text, or - for standard input.", panel=_LESSON)
    ],
    "error_file": Annotated[Text, option(help="A file with the error, or -.", panel=_LESSON)],
    "failed": Annotated[Texts, option(help="An approach that failed. Repeatable.", panel=_LESSON)],
    "alternatives": Annotated[
        Texts, option("--alternative", help="Another fix. Repeatable.", panel=_LESSON)
    ],
    "severity": Annotated[Text, option(help="critical, high, medium or low.", panel=_LESSON)],
    "outcome": Annotated[Text, option(help="success, failure or partial.", panel=_LESSON)],
    "importance": Annotated[int | None, option(help="From 1 to 10.", panel=_LESSON)],
    "applies": Annotated[
        Text, option(help="The kind of work in which it could recur.", panel=_SCOPE)
    ],
    "example_tasks": Annotated[
        Texts, option("--example-task", help="Such a request, as typed. Repeatable.", panel=_SCOPE)
    ],
    "files": Annotated[
        Texts, option("--file", "--files", help="A file or narrow glob. Repeatable.", panel=_SCOPE)
    ],
    "commands": Annotated[
        Texts,
        option("--command", "--commands", help="A command before which it matters.", panel=_SCOPE),
    ],
    "code": Annotated[Texts, option(help="Code that is a warning sign. Repeatable.", panel=_SCOPE)],
    "when": Annotated[Texts, option(help="A phrase that always brings the rule up.", panel=_SCOPE)],
    "standing": Annotated[
        bool | None, option("--standing/--no-standing", help="It holds for all work.", panel=_SCOPE)
    ],
    "project_only": Annotated[
        bool | None,
        option("--project-only/--no-project-only", help="It is wrong elsewhere.", panel=_SCOPE),
    ],
    "guard": Annotated[Texts, option(help="Guard a command with these words.", panel=_GUARDS)],
    "guard_path": Annotated[
        Texts, option(help="Guard changes to this file or glob.", panel=_GUARDS)
    ],
    "guard_regex": Annotated[
        Texts, option(help="Guard a command line that matches.", panel=_GUARDS)
    ],
    "guard_action": Annotated[Text, option(help="warn, pause or block.", panel=_GUARDS)],
    "guard_tool": Annotated[Text, option(help="Only this tool, such as Edit.", panel=_GUARDS)],
    "guard_argument": Annotated[
        Text, option(help="Only this argument of the tool, such as items.price.", panel=_GUARDS)
    ],
    "guard_is": Annotated[
        Texts, option(help="Only if it is this value, glob or '> 100'.", panel=_GUARDS)
    ],
    "guard_is_not": Annotated[Texts, option(help="Only if it is none of these.", panel=_GUARDS)],
    "guard_missing": Annotated[
        bool | None, option("--guard-missing", help="If it is left out.", panel=_GUARDS)
    ],
    "unless_ran": Annotated[
        Texts,
        option(help="Quiet if this has passed since the last edit. Repeatable.", panel=_GUARDS),
    ],
    "fires_on": Annotated[Texts, option(help="An example that must fire a guard.", panel=_GUARDS)],
    "quiet_on": Annotated[Texts, option(help="An example that must fire none.", panel=_GUARDS)],
    "lint": Annotated[
        Texts, option(help="A check on the code. Repeatable.", metavar="JSON", panel=_LINTS)
    ],
    "fixed_in": Annotated[
        Text, option(help="The fix's commit, if it has one yet.", metavar="REV", panel=_LINTS)
    ],
    "category": Annotated[Text, option(help="Any word, such as deploy.", panel=_LABELS)],
    "tags": Annotated[Texts, option("--tag", "--tags", help="A tag. Repeatable.", panel=_LABELS)],
    "topic": Annotated[Text, option(help="A name to ask by, such as deploy:web.", panel=_LABELS)],
    "depends_on": Annotated[
        Texts, option(help="A prerequisite, such as node:>=20.", panel=_LABELS)
    ],
    "project": Annotated[Text, option(help="By default, this repository's name.", panel=_LABELS)],
    "tech": Annotated[Text, option(help="The technology, such as react.", panel=_LABELS)],
    "domain": Annotated[Text, option(help="The area, such as auth.", panel=_LABELS)],
    "service": Annotated[Text, option(help="The service that failed.", panel=_LABELS)],
    "service_kind": Annotated[
        Text, option(help="service, or system for infrastructure.", panel=_LABELS)
    ],
    "author": Annotated[Text, option(help="By default KB_AGENT, else git's user.", panel=_WHO)],
    "visibility": Annotated[Text, option(help="team, public or private.", panel=_WHO)],
    "group": Annotated[Text, option(help="Show it only to users who list this group.", panel=_WHO)],
}
ARGUMENT_OPTIONS = ("guard_argument", "guard_is", "guard_is_not", "guard_missing")
# Each sets a key of the guards: the one of its name, less `guard_`.
_GUARD_SETTINGS = (
    *("guard_action", "guard_tool", *ARGUMENT_OPTIONS),
    *("unless_ran", "fires_on", "quiet_on"),
)


def with_field_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of an entry. They arrive in its `**options`."""
    *own, _options = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _FIELD_OPTIONS.items()
    ]
    in_order = sorted([*shared, *own], key=lambda parameter: parameter.kind)  # arguments first
    command.__signature__ = inspect.Signature(in_order)  # type: ignore[attr-defined]
    return command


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
    _help_all: HelpAll = False,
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
            result = promote(workspace, from_, title, **given)
        else:
            result = capture(workspace, title or "", **given)
    print_json(result) if json else _print(result, title or "")


def fields_from(options: Mapping[str, Any], stored_guards: Sequence[Any] = ()) -> dict[str, Any]:
    """The fields that options give, with the error read and the guards put together.

    Options such as --guard-action apply to the `stored_guards` too.
    """
    fields = dict(options)
    fields["error"] = _error_text(fields["error"], fields.pop("error_file"))
    guards = [
        *stored_guards,
        *map(guard_or_text, fields.pop("guard") or ()),
        *({"path": path} for path in fields.pop("guard_path") or ()),
        *({"regex": regex} for regex in fields.pop("guard_regex") or ()),
    ]
    settings = {
        name.removeprefix("guard_"): value
        for name in _GUARD_SETTINGS
        if (value := fields.pop(name))
    }
    fields["guards"] = _whole_guards(guards, settings)
    return {key: value for key, value in fields.items() if value is not None}


def are_for_stored_guards(options: Mapping[str, Any]) -> bool:
    """Whether the options change something about guards, and do not say which guard."""
    is_named = any(options[name] for name in ("guard", "guard_path", "guard_regex"))
    is_named |= bool(options["guard_tool"] and options["guard_argument"])
    return not is_named and any(options[name] for name in _GUARD_SETTINGS)


def guard_or_text(text: str) -> Any:
    """A `--guard` value as a dict if it is a JSON object, or else as the command's words.

    JSON is how a guard with several conditions is given.
    """
    if not text.replace(" ", "").startswith('{"'):
        return text
    try:
        return loads(text)
    except ValueError as error:
        example = '{"path": "*.js", "regex": "eval"}'
        raise UsageError(f"The guard is not valid JSON: {error}.", f"Write {example}.") from None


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
    for proof in result.lints:
        say(account_of(proof))


def _error_text(error: str | None, error_file: str | None) -> str | None:
    if error and error_file:
        raise UsageError("Both --error and --error-file are given.", "Keep one.")
    return read_input(error_file or "-") if error_file or error == "-" else error


def _whole_guards(guards: Sequence[Any], settings: dict[str, Any]) -> list[dict[str, Any]] | None:
    fires_on, quiet_on = settings.pop("fires_on", ()), settings.pop("quiet_on", ())
    for key in settings.keys() & {"is", "is_not", "unless_ran"}:
        settings[key] = settings[key] if settings[key][1:] else settings[key][0]
    with as_usage_error():
        cleaned = [clean_guard(guard) for guard in guards if guard != ""]
        return with_settings(cleaned, settings, fires_on, quiet_on) or None
