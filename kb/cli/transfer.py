"""kb import and kb export."""

import sys
from typing import Annotated

from kb.cli import options as o
from kb.cli.output import (
    paint,
    point_to_refine,
    print_ids,
    print_json,
    say,
    warn,
    warn_if_overruled,
)
from kb.exchange.summary import notes_in_brief, skips_in_brief
from kb.operations.results import Imported
from kb.text import plural


def import_(
    path: Annotated[str, o.argument("A file, or a folder or repository to search.")],
    format_: Annotated[str | None, o.option("--format", help="Name it if detection errs.")] = None,
    everything: Annotated[
        bool, o.option("--everything", help="Also take records that are not lessons.")
    ] = False,
    dry_run: o.DryRun = False,
    store: o.Store = None,
    json: o.Json = False,
) -> None:
    """Bring in lessons from kb, a spreadsheet or another tool. A second run adds nothing.

    Example: kb import tasks/lessons.md --dry-run
    """
    with o.open_base(store) as base:
        result = base.import_from(path, format=format_, everything=everything, dry_run=dry_run)
        print_json(result) if json else _print_import(result)
        if json or not result.imported:
            return
        if dry_run:
            say("Next: run it again without --dry-run.")
        elif any(counts["drafts"] for counts in result.files.values()):
            say("Drafts are searched, but are in no brief. Next: `kb refine` makes rules of them.")
        else:
            point_to_refine(base.unrefined())


def export(
    format_: Annotated[
        str, o.option("--format", help="jsonl (default), csv or markdown.")
    ] = "jsonl",
    output: Annotated[str, o.option("--output", "-o", help="Write to this file.")] = "-",
    public: Annotated[bool, o.option("--public", help="Only public entries.")] = False,
    _all: Annotated[bool, o.option("--all", help="Every status, as by default.")] = False,
    status: o.StatusFilter = None,
    severity: o.SeverityFilter = None,
    tag: o.TagFilter = None,
    category: o.CategoryFilter = "",
    project: o.ProjectFilter = "",
    author: o.AuthorFilter = "",
    starter: o.Starter = False,
    private: o.Private = False,
    store: o.Store = None,
    json: Annotated[bool, o.option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write entries of every status as JSON Lines, CSV or Markdown.

    Example: kb export --format csv --output mistakes.csv
    """
    warn_if_overruled("--format", format_ != "jsonl", by="--json", when=json)
    with o.open_base(store) as base:
        text = base.export(
            "jsonl" if json else format_,
            public=public,
            status=status or (),
            severity=severity or (),
            tags=tag or (),
            category=category,
            project=project,
            author=author,
            starter=starter,
            private=private,
        )
    if output != "-":
        with open(output, "wb") as file:
            file.write(text.encode())
    elif hasattr(sys.stdout, "buffer"):  # UTF-8 whatever the locale
        sys.stdout.buffer.write(text.encode())
    else:
        sys.stdout.write(text)


def _print_import(result: Imported) -> None:
    for line in (*notes_in_brief(result.notes), *skips_in_brief(result.skipped)):
        warn(line)
    for file, made in result.files.items():
        say(f"{file}: {plural(made['rules'], 'rule')}, {plural(made['drafts'], 'draft')}")
    counts = [
        plural(len(result.imported), "entry", "entries"),
        f"{len(result.existing)} already here" if result.existing else "",
        f"{len(result.skipped)} skipped" if result.skipped else "",
    ]
    verb = "Would import" if result.dry_run else "Imported"
    print(paint(verb, "good"), "; ".join(filter(None, counts)) + ".")
    if result.dry_run:
        print_ids(result.imported)
