"""kb init, kb store and kb config."""

import json as json_text
from typing import Annotated

import typer

from kb.api import KnowledgeBase
from kb.cli.options import Json, Store, argument, open_base, option
from kb.cli.output import paint, print_json, say, warn
from kb.operations.results import StoreRow
from kb.store.config import CONFIG_KEYS
from kb.text import plural

Name = Annotated[str, argument("The store's name.")]

store = typer.Typer(
    no_args_is_help=True,
    help="Add, list and remove the stores that kb reads.\n\nExample: kb store list",
)


def init(
    path: Annotated[str | None, argument("A folder for a standalone store.")] = None,
    github: Annotated[bool, option("--github", help="Add workflows for pull requests.")] = False,
    kb_url: Annotated[
        str, option(help="The git URL that the workflows install kb from.", metavar="URL")
    ] = "",
    json: Json = False,
) -> None:
    """Make a store: .kb/ in this code repository, or a repository of its own at PATH.

    Example: kb init ~/team-mistakes
    """
    result = KnowledgeBase.init(path, github_url=kb_url if github or kb_url else None, notify=warn)
    if json:
        print_json(result)
        return
    lead = paint("Made", "good") if result.created else "There is already"
    print(lead, f"a {result.kind} store at", paint(result.path, "bold"))
    for written in result.workflows:
        say(f"Wrote {written}")


@store.command("add")
def add(
    name: Name,
    url: Annotated[str, argument("A git URL to clone, or the path of a store.")],
    group: Annotated[str, option(help="Send this group's captures to it.")] = "",
    default: Annotated[bool, option("--default", help="Make it the default store.")] = False,
    json: Json = False,
) -> None:
    """Read another store too. An empty repository becomes a new store.

    Example: kb store add team git@github.com:acme/mistakes.git --default
    """
    with open_base(None) as base:
        row = base.add_store(name, url, group=group, default=default)
    print_json(row) if json else _print_row(row)


@store.command("list")
def list_(selected: Store = None, json: Json = False) -> None:
    """List the stores in reach. A star marks where a capture made here would go.

    Example: kb store list
    """
    with open_base(selected) as base:
        rows = base.list_stores()
    if json:
        print_json(rows)
        return
    for row in rows:
        _print_row(row)


@store.command("default")
def default_(name: Name, json: Json = False) -> None:
    """Choose where captures go when no store is nearer.

    Example: kb store default personal
    """
    with open_base(None) as base:
        row = base.set_default_store(name)
    print_json(row) if json else say(f"The default store is {row.name}.")


@store.command("remove")
def remove(name: Name, json: Json = False) -> None:
    """Stop reading a store. Work that was never pushed is never deleted.

    Example: kb store remove team
    """
    with open_base(None) as base:
        outcome = base.remove_store(name)
    print_json({"name": name, "message": outcome}) if json else say(f"Removed {name}. {outcome}")


def config(
    key: Annotated[str, argument(f"One of {', '.join(CONFIG_KEYS)}.")] = "",
    value: Annotated[str | None, argument("The new value.")] = None,
    json: Json = False,
) -> None:
    """Show or change your own settings. A team's are in its kb.yaml.

    Example: kb config groups platform,payments
    """
    with open_base(None) as base:
        settings = base.configure(key, value)
    if json:
        print_json(settings)
        return
    for name, setting in settings.items():
        say(f"{name}: {json_text.dumps(setting, ensure_ascii=False)}")


def _print_row(row: StoreRow) -> None:
    facts = (row.kind, plural(row.entries, "entry", "entries"), row.group and f"group {row.group}")
    print("*" if row.default else " ", paint(row.name, "bold"), end=" ")
    say(f"({', '.join(filter(None, facts))})")
    print("   ", paint(" <- ".join(filter(None, (row.path, row.remote))), "dim"))
