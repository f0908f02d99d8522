"""Options that several commands share, and reading what they name."""

import sys
from typing import Annotated, Any

import typer

from kb.api import KnowledgeBase
from kb.cli.output import progress, warn
from kb.limits import MAX_OUTPUT_BYTES, check_output
from kb.text import decode


def option(*names: str, help: str, panel: str | None = None, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **settings)


def argument(help: str, metavar: str | None = None) -> Any:
    return typer.Argument(help=help, metavar=metavar, show_default=False)


Json = Annotated[bool, option("--json", help="Print JSON.")]
Store = Annotated[str | None, option("--store", help="Use this one store: a name or a path.")]
DryRun = Annotated[bool, option("--dry-run", help="Show what would change, and change nothing.")]
Id = Annotated[str, argument("An id, a unique prefix, a topic or STORE:ID.", "ID")]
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


def open_base(store: str | None) -> KnowledgeBase:
    return KnowledgeBase.open(store, notify=warn, progress=progress)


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
