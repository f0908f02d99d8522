"""Printing. Stored text may come from a stranger, so none of it reaches the terminal as a code."""

from __future__ import annotations

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import Annotated, Any, TextIO

import typer

from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.core.errors import MAX_OUTPUT_BYTES, UsageError, as_usage_error, check_output
from kb.core.guards import clean_guard
from kb.core.text import decode, one_line, plural, printable
from kb.model.guard_edits import with_settings
from kb.model.values import as_json

_STYLES = {
    "bold": "1",
    "dim": "2",
    "good": "32",
    "link": "36",
    "warning": "33",
    "error": "1;31",
    "critical": "1;31",
    "high": "31",
    "medium": "33",
    "low": "2",
}
_LONG_WORK = 200  # steps; shorter work ends before a bar could be read


def paint(text: str, style: str, stream: TextIO | None = None) -> str:
    """Text made safe, and coloured if it is going to a terminal that wants colour."""
    return painter(style, stream)(printable(text))


def painter(style: str, stream: TextIO | None = None) -> Callable[[str], str]:
    """For many texts that are safe already. It asks about the terminal once."""
    env = Environment()
    is_terminal = (stream or sys.stdout).isatty() and env.get("TERM") != "dumb"
    if env.get("NO_COLOR") or not (is_terminal or env.get("FORCE_COLOR")):
        return str
    return f"\x1b[{_STYLES[style]}m{{}}\x1b[0m".format


def say(text: str) -> None:
    print(printable(text))


def warn(message: str, style: str = "warning") -> None:
    print(paint("kb:", style, sys.stderr), printable(message), file=sys.stderr)


def warn_if_overruled(option: str, is_given: bool, *, by: str, when: bool) -> None:
    """Say that an option has no effect beside another, so that it is not dropped in silence."""
    if is_given and when:
        warn(f"{option} has no effect with {by}.")


def print_json(result: object) -> None:
    print(json.dumps(as_json(result), indent=2))


def badge(severity: str, count: int) -> str:
    """A rule's severity and count, at one width so that rules line up."""
    return f"{paint(f'{severity:<8}', severity)} {paint(f'x{count:<3}', 'dim')}"


def print_field(label: str, text: str, indent: int = 2) -> None:
    """A labelled text whose later lines hang under its first."""
    if text:
        hanging = printable(text).replace("\n", "\n" + " " * (indent + 10))
        print(f"{' ' * indent}{paint(f'{label:<9}', 'dim')} {hanging}")


def print_ids(ids: list[str]) -> None:
    for id_ in ids:
        print(f"  {one_line(id_)}")


def point_to_refine(entries: Sized) -> None:
    if len(entries):
        count = plural(len(entries), "entry has", "entries have")
        say(f"{count} a weak rule or no scope. `kb refine` has a model write those.")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """A progress bar on standard error, for long work on a terminal."""
    if total < _LONG_WORK or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(one_line(label)), total=total)
        yield lambda: bar.advance(task)


def markdown_text(text: str, limit: int = 400) -> str:
    """No markup, link or HTML, and no @mention or #reference that would notify someone."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", one_line(text, limit))
    return re.sub(r"[@#](?=\w)", r"\g<0>&#8203;", escaped)


# Options that several commands share, and reading what they name.


def option(*names: str, help: str, panel: str | None = None, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **settings)


def argument(help: str, metavar: str | None = None) -> Any:
    return typer.Argument(help=help, metavar=metavar, show_default=False)


Json = Annotated[bool, option("--json", help="Print JSON.")]
Store = Annotated[str | None, option("--store", help="Use this one store: a name or a path.")]
DryRun = Annotated[bool, option("--dry-run", help="Show what would change, and change nothing.")]
Id = Annotated[str, argument("An id, a unique prefix, a topic or STORE:ID.", "ID")]
Limit = Annotated[int, option(help="Show at most this many (5).", min=1)]
Texts = list[str] | None

_FILTERS = "Filters"
StatusFilter = Annotated[Texts, option("--status", help="Only these statuses.", panel=_FILTERS)]
SeverityFilter = Annotated[
    Texts, option("--severity", help="Only these severities.", panel=_FILTERS)
]
TagFilter = Annotated[Texts, option("--tag", help="Only with every such tag.", panel=_FILTERS)]
CategoryFilter = Annotated[str, option("--category", help="Only this category.", panel=_FILTERS)]
ProjectFilter = Annotated[str, option("--project", help="Only from this project.", panel=_FILTERS)]
AuthorFilter = Annotated[str, option("--author", help="Only by this author.", panel=_FILTERS)]
Starter = Annotated[bool, option("--starter", help="Add the starter pack.", panel=_FILTERS)]
Private = Annotated[bool, option("--private", help="Add your private entries.", panel=_FILTERS)]


Text = str | None
_LESSON, _SCOPE, _LABELS, _WHO = "The lesson", "Where it applies", "Labels", "Who sees it"
_GUARDS = "Guards"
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
    "fires_on": Annotated[Texts, option(help="An example that must fire a guard.", panel=_GUARDS)],
    "quiet_on": Annotated[Texts, option(help="An example that must fire none.", panel=_GUARDS)],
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
_GUARD_SETTINGS = ("guard_action", "guard_tool", "fires_on", "quiet_on")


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


def fields_from(
    options: Mapping[str, Any], stored_guards: Callable[[], Sequence[Any]] = tuple
) -> dict[str, Any]:
    """The fields that options give, with the error read and the guards put together.

    If no guard is named, options such as --guard-action are for the `stored_guards`.
    """
    fields = dict(options)
    fields["error"] = _error_text(fields["error"], fields.pop("error_file"))
    guards: Sequence[Any] = [
        *map(guard_or_text, fields.pop("guard") or ()),
        *({"path": path} for path in fields.pop("guard_path") or ()),
        *({"regex": regex} for regex in fields.pop("guard_regex") or ()),
    ]
    settings = [fields.pop(name) for name in _GUARD_SETTINGS]
    if any(settings) and not guards:
        guards = stored_guards()
    fields["guards"] = _whole_guards(guards, *settings)
    return {key: value for key, value in fields.items() if value is not None}


def open_workspace(store: str | None) -> Workspace:
    return Workspace(Environment(), store, notify=warn, progress=progress)


def is_interactive() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stdout.isatty()


def read_input(path: str = "-") -> str:
    """A file's text, or standard input's for `-`. Output need not be valid UTF-8."""
    if path == "-":
        data = sys.stdin.buffer.read(MAX_OUTPUT_BYTES + 1) if sys.stdin else b""
    else:
        with open(path, "rb") as file:
            data = file.read(MAX_OUTPUT_BYTES + 1)
    check_output(len(data))
    return decode(data, errors="replace")


def _error_text(error: str | None, error_file: str | None) -> str | None:
    if error and error_file:
        raise UsageError("Both --error and --error-file are given.", "Keep one.")
    return read_input(error_file or "-") if error_file or error == "-" else error


def guard_or_text(text: str) -> Any:
    """A guard with several conditions is given as a JSON object."""
    if not text.replace(" ", "").startswith('{"'):
        return text
    try:
        return json.loads(text)
    except ValueError as error:
        example = '{"path": "*.js", "regex": "eval"}'
        raise UsageError(f"The guard is not valid JSON: {error}.", f"Write {example}.") from None


def _whole_guards(
    guards: Sequence[Any], action: Text, tool: Text, fires_on: Texts, quiet_on: Texts
) -> list[dict[str, Any]] | None:
    settings = {key: value for key, value in (("action", action), ("tool", tool)) if value}
    with as_usage_error():
        cleaned = [clean_guard(guard) for guard in guards if guard != ""]
        return with_settings(cleaned, settings, fires_on or (), quiet_on or ()) or None
