"""kb import, export and publish: the commands that read and write other tools' files."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from kb.actions.browse import unrefined
from kb.actions.exchange import Imported, export, import_from
from kb.actions.publish.command import Published, publish
from kb.actions.publish.targets import TARGETS
from kb.cli.options import (
    AuthorFilter,
    CategoryFilter,
    DryRun,
    Json,
    Private,
    ProjectFilter,
    SeverityFilter,
    Starter,
    StatusFilter,
    Store,
    TagFilter,
    Texts,
    argument,
    open_workspace,
    option,
    paint,
    point_to_refine,
    print_ids,
    print_json,
    say,
    warn,
    warn_if_overruled,
    write_output,
)
from kb.core.text import plural
from kb.exchange.document import UNLESS_EVERYTHING

Item = Mapping[str, str]  # a skipped record or a note, as `kb import --json` prints it

_MOST_REASONS = 4
_MOST_NOTES = 6
# What differs between messages of one kind: places, and quoted values.
_PARTICULARS = r"""\S+:\d+|'[^']*+'|"[^"]*+"|(?<=copy of ).*"""


def import_command(
    path: Annotated[str, argument("A file, or a folder or repository to search.")],
    format_: Annotated[str | None, option("--format", help="Name it if detection errs.")] = None,
    everything: Annotated[
        bool, option("--everything", help="Also take records that are not lessons.")
    ] = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Bring in lessons from kb, a spreadsheet or another tool. A second run adds nothing.

    Example: kb import tasks/lessons.md --dry-run
    """
    with open_workspace(store) as workspace:
        result = import_from(
            workspace, path, format=format_, everything=everything, dry_run=dry_run
        )
        print_json(result) if json else _print_import(result)
        if json or not result.imported:
            return
        if dry_run:
            say("Next: run it again without --dry-run.")
        elif any(counts["drafts"] for counts in result.files):
            say("Drafts are searched, but are in no brief. Next: `kb refine` makes rules of them.")
        else:
            point_to_refine(unrefined(workspace))


def export_command(
    format_: Annotated[str, option("--format", help="jsonl (default), csv or markdown.")] = "jsonl",
    output: Annotated[str, option("--output", "-o", help="Write to this file.")] = "-",
    public: Annotated[bool, option("--public", help="Only public entries.")] = False,
    _all: Annotated[bool, option("--all", help="Every status, as by default.")] = False,
    status: StatusFilter = None,
    severity: SeverityFilter = None,
    tag: TagFilter = None,
    category: CategoryFilter = "",
    project: ProjectFilter = "",
    author: AuthorFilter = "",
    starter: Starter = False,
    private: Private = False,
    store: Store = None,
    json: Annotated[bool, option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write entries of every status as JSON Lines, CSV or Markdown.

    Example: kb export --format csv --output mistakes.csv
    """
    warn_if_overruled("--format", format_ != "jsonl", by="--json", when=json)
    with open_workspace(store) as workspace:
        text = export(
            workspace,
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
    write_output(output, text)


def publish_command(
    targets: Annotated[
        Texts, argument(f"{', '.join(TARGETS)}. By default, those published before.", "[TARGET]...")
    ] = None,
    remove: Annotated[
        bool, option("--remove", help="Take kb's rules out of these targets, and stop.")
    ] = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Write the rules, with their scopes, for agents and review bots that have no hooks.

    Example: kb publish copilot agents
    """
    with open_workspace(store) as workspace:
        result = publish(workspace, *targets or (), remove=remove, dry_run=dry_run)
    if json:
        print_json(result)
        return
    for target in result.targets:
        _print_target(target, result)
    if dry_run:
        say("Nothing was changed.")


def _print_target(target: str, result: Published) -> None:
    files = [file for file in result.files if file.target == target]
    rules = plural(sum(len(file.ids) for file in files), "rule")
    place = f" in {TARGETS[target].path}" if target in TARGETS else ""
    changes = Counter(file.change for file in files if file.change != "unchanged")
    done = ", ".join(f"{plural(count, 'file')} {change}" for change, count in changes.items())
    say(f"{target}: {rules}{place} ({done or 'up to date'})")
    if result.dry_run:
        print_ids([f"{file.path} {file.change}" for file in files if file.change != "unchanged"])
    print_ids([f"Left out: {r.id} {r.reason}." for r in result.left_out if r.target == target])


def _print_import(result: Imported) -> None:
    for line in (*_notes_in_brief(result.notes), *_skips_in_brief(result.skipped)):
        warn(line)
    for made in result.files:
        say(f"{made['file']}: {plural(made['rules'], 'rule')}, {plural(made['drafts'], 'draft')}")
    counts = [
        plural(len(result.imported), "entry", "entries"),
        f"{len(result.existing)} already here" if result.existing else "",
        f"{len(result.skipped)} skipped" if result.skipped else "",
    ]
    verb = "Would import" if result.dry_run else "Imported"
    print(paint(verb, "good"), "; ".join(filter(None, counts)) + ".")
    if result.dry_run:
        print_ids(result.imported)


def _skips_in_brief(skipped: Sequence[Item]) -> Iterator[str]:
    """One line on the records that were skipped, by reason; or no line if none were.

    Damaged records come first, since the others were no lessons anyway.
    """
    if len(skipped) == 1:
        yield f"Skipped {skipped[0]['source']}: {skipped[0]['reason']}"
    elif skipped:
        kinds = _alike(skipped, "reason")
        kinds.sort(key=lambda kind: (kind[0]["reason"].endswith(UNLESS_EVERYTHING), -len(kind)))
        parts = [
            f"{kind[0]['reason'].removesuffix(UNLESS_EVERYTHING).rstrip('.')} ({_places(kind)})"
            for kind in kinds[:_MOST_REASONS]
        ]
        if others := sum(map(len, kinds[_MOST_REASONS:])):
            parts.append(f"{others} for other reasons")
        optional = sum(item["reason"].endswith(UNLESS_EVERYTHING) for item in skipped)
        takes = f"--everything takes {optional} of them, and " if optional else ""
        yield f"Skipped {len(skipped)}: {'; '.join(parts)}. {takes}--json lists each."


def _notes_in_brief(notes: Sequence[Item]) -> Iterator[str]:
    """A line for each kind of note, with the places that it applies to."""
    kinds = _alike(notes, "message")
    for first, *others in kinds[:_MOST_NOTES]:
        alike = f" (Likewise at {_places(others)}.)" if others else ""
        yield f"{first['source']}: {first['message']}{alike}"
    if unsaid := sum(map(len, kinds[_MOST_NOTES:])):
        yield f"--json lists {plural(unsaid, 'more note')}."


def _alike(items: Sequence[Item], key: str) -> list[list[Item]]:
    """The items grouped by what they say under `key`, so that a long input gives few lines."""
    kinds: dict[str, list[Item]] = {}
    for item in items:
        kinds.setdefault(re.sub(_PARTICULARS, "", item[key]), []).append(item)
    return list(kinds.values())


def _places(items: Sequence[Item]) -> str:
    if len(items) <= 3:
        return ", ".join(item["source"] for item in items)
    return f"{items[0]['source']} and {len(items) - 1} more"
