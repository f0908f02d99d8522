"""The commands that change stored entries.

kb edit, feedback and done are for every day. kb sweep, graduate, archive, restore, merge and stale
are for upkeep.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from kb.actions.browse import unrefined
from kb.actions.edit import done, edit, edit_source, feedback, source_of
from kb.actions.sweep.report import Sweep, sweep
from kb.actions.transactions import Changed, Updated
from kb.actions.upkeep import archive, graduate, merge, restore, stale
from kb.actions.workspace import Workspace
from kb.cli.capture import (
    ARGUMENT_OPTIONS,
    are_for_stored_guards,
    fields_from,
    guard_or_text,
    with_field_options,
)
from kb.cli.options import (
    DryRun,
    Id,
    Json,
    Store,
    Text,
    Texts,
    argument,
    is_interactive,
    open_workspace,
    option,
    paint,
    point_to_refine,
    print_ids,
    print_json,
    say,
    warn,
    warn_if_overruled,
)
from kb.core.errors import KbError, UsageError
from kb.core.files import read_store_file
from kb.core.text import decode, plural
from kb.lint.proof import account_of
from kb.model.guard_edits import edited_guards
from kb.model.upkeep import TO_AUTOMATE
from kb.model.values import Problem

_REMOVE = "Removing"

Ids = Annotated[list[str], argument("Ids, unique prefixes, topics or STORE:ID.", "ID")]


@with_field_options
def edit_command(
    id_: Id,
    *,
    title: Annotated[Text, option(help="A new title. The id stays.")] = None,
    status: Annotated[Text, option(help="active, fixed, graduated or archived.")] = None,
    review: Annotated[
        bool | None, option("--needs-review/--reviewed", help="Mark or clear.")
    ] = None,
    first_seen: Annotated[Text, option(help="A date.")] = None,
    last_seen: Annotated[Text, option(help="A date.")] = None,
    distinct_from: Annotated[Texts, option(help="An id that is no duplicate of this.")] = None,
    remove_tag: Annotated[Texts, option(help="Remove a tag.", panel=_REMOVE)] = None,
    remove_when: Annotated[Texts, option(help="Remove a phrase.", panel=_REMOVE)] = None,
    remove_file: Annotated[Texts, option(help="Remove a file.", panel=_REMOVE)] = None,
    remove_command: Annotated[Texts, option(help="Remove a command.", panel=_REMOVE)] = None,
    remove_code: Annotated[Texts, option(help="Remove a piece of code.", panel=_REMOVE)] = None,
    remove_example_task: Annotated[Texts, option(help="Remove a request.", panel=_REMOVE)] = None,
    remove_prevented_by: Annotated[Texts, option(help="Remove one.", panel=_REMOVE)] = None,
    remove_guard: Annotated[
        Texts, option(help="Remove a guard, by its text.", panel=_REMOVE)
    ] = None,
    remove_lint: Annotated[
        Texts, option(help="Remove a lint, by its key or its pattern.", panel=_REMOVE)
    ] = None,
    store: Store = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Change an entry with options or, given none, in $EDITOR. Repeatable options add to a list.

    Example: kb edit deploy:web --severity high --tag fly
    """
    options |= {
        "title": title,
        "status": status,
        "needs_review": review,
        "first_seen": first_seen,
        "last_seen": last_seen,
        "distinct_from": distinct_from,
    }
    remove = _given(
        tags=remove_tag,
        when=remove_when,
        files=remove_file,
        commands=remove_command,
        code=remove_code,
        example_tasks=remove_example_task,
        prevented_by=remove_prevented_by,
        guards=remove_guard and [guard_or_text(text) for text in remove_guard],
        lint=remove_lint,
    )
    with open_workspace(store) as workspace:
        stored: Sequence[Any] = ()
        if are_for_stored_guards(options):
            stored = edited_guards(workspace.locate(id_).entry.guards, (), remove.get("guards", ()))
        if stored and any(options[name] for name in ARGUMENT_OPTIONS):
            if len(stored) > 1:
                cause = f"{id_} has {len(stored)} guards, and this would change the test of each."
                raise UsageError(cause, "Run `kb edit` with no option to change one in its file.")
            remove["guards"] = [*remove.get("guards", ()), *stored]  # or both versions would stay
        fields = fields_from(options, stored)
        add = {key: value for key, value in fields.items() if isinstance(value, list)}
        texts = {key: value for key, value in fields.items() if key not in add}
        if fields or remove:
            result = edit(workspace, id_, add=add, remove=remove, **texts)
        else:
            result = _edit_in_editor(workspace, id_)
    print_json(result) if json else _print_update("Edited", result)


def feedback_command(
    id_: Id,
    worked: Annotated[bool, option("--worked", help="The fix worked.")] = False,
    failed: Annotated[Text, option(help="What was tried and did not work.")] = None,
    better: Annotated[Text, option(help="A better fix. The old one is kept.")] = None,
    seen: Annotated[bool, option("--seen", help="The mistake happened again.")] = False,
    irrelevant: Annotated[bool, option("--irrelevant", help="It had no bearing.")] = False,
    wrong: Annotated[bool, option("--wrong", help="Withdraw the advice: never serve it.")] = False,
    context: Annotated[str, option(help="What you were doing, for the History line.")] = "",
    store: Store = None,
    json: Json = False,
) -> None:
    """Say how an entry served you. Its confidence and count follow.

    Example: kb feedback deploy:web --worked
    """
    with open_workspace(store) as workspace:
        result = feedback(
            workspace,
            id_,
            worked=worked,
            failed=failed,
            better=better,
            seen=seen,
            irrelevant=irrelevant,
            wrong=wrong,
            context=context,
        )
    print_json(result) if json else _print_update("Noted for", result)


def done_command(
    task: Annotated[list[str], argument("The task that ended.")],
    mistake: Annotated[str, option(help="The entry, if it went wrong.", metavar="ID")] = "",
    store: Store = None,
    json: Json = False,
) -> None:
    """Record that a task ended, for preflight's track record.

    Example: kb done "deploy to fly"
    """
    with open_workspace(store) as workspace:
        result = done(workspace, " ".join(task), mistake=mistake)
    verdict = f"with the mistake {result.ids[0]}" if result.ids else "with no mistake"
    print_json(result) if json else say(f"Recorded, {verdict}.")


def sweep_command(
    fix_safe: Annotated[
        bool,
        option("--fix-safe", help="Archive fixed entries, fold events, merge exact duplicates."),
    ] = False,
    quiet: Annotated[bool, option("--quiet", help="Print only when something is wrong.")] = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Report what needs tending, each with the command that mends it.

    Example: kb sweep --fix-safe
    """
    with open_workspace(store) as workspace:
        result = sweep(workspace, fix_safe=fix_safe, dry_run=dry_run)
        print_json(result) if json else _print_sweep(result, quiet, dry_run)
        if not (json or quiet):
            point_to_refine(unrefined(workspace))


def graduate_command(
    ids: Annotated[Texts, argument("Graduate these, whatever their age.", "ID")] = None,
    days: Annotated[int | None, option(help="Days unseen and unshown (30).", min=0)] = None,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Retire the rules that nobody has needed lately. Their guards stay on.

    Example: kb graduate --dry-run
    """
    warn_if_overruled("--days", days is not None, by="ids", when=bool(ids))
    with open_workspace(store) as workspace:
        result = graduate(workspace, *ids or (), days=days, dry_run=dry_run)
    print_json(result) if json else _print_changed("graduate", "Graduated", result)


def archive_command(
    ids: Annotated[Texts, argument("Ids, unique prefixes, topics or STORE:ID.", "ID")] = None,
    source: Annotated[str, option(help="All that was imported from this file or folder.")] = "",
    reason: Annotated[str, option(help="Why. After `fixed`, its return is a regression.")] = "",
    wrong: Annotated[bool, option("--wrong", help="Withdraw the advice: never serve it.")] = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Move entries to the archive, which only recall searches, or withdraw wrong advice.

    Example: kb archive deploy:web --reason "we left Fly"
    """
    if not (ids or source):
        raise UsageError("There is nothing to archive.", "Give an ID, or --source PATH.")
    with open_workspace(store) as workspace:
        result = archive(
            workspace, *ids or (), source=source, reason=reason, wrong=wrong, dry_run=dry_run
        )
    verbs = ("withdraw", "Withdrew") if wrong else ("archive", "Archived")
    print_json(result) if json else _print_changed(*verbs, result)


def restore_command(
    ids: Ids, dry_run: DryRun = False, store: Store = None, json: Json = False
) -> None:
    """Make entries active again.

    Example: kb restore deploy:web
    """
    with open_workspace(store) as workspace:
        result = restore(workspace, *ids, dry_run=dry_run)
    print_json(result) if json else _print_changed("restore", "Restored", result)


def merge_command(
    keep: Annotated[str, argument("The entry that stays.", "KEEP")],
    other: Annotated[str, argument("The entry that becomes a pointer to it.", "OTHER")],
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Merge two entries: their history, counts, fixes and dead ends.

    Example: kb merge deploy:web deploy:api
    """
    with open_workspace(store) as workspace:
        result = merge(workspace, keep, other, dry_run=dry_run)
    verb = "Would merge into" if dry_run else "Merged into"
    print_json(result) if json else _print_update(verb, result)


def stale_command(
    dependency: Annotated[str, argument("A name from `depends_on`, with or without its version.")],
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Mark for review all that depends on something that has changed.

    Example: kb stale node
    """
    with open_workspace(store) as workspace:
        result = stale(workspace, dependency, dry_run=dry_run)
    print_json(result) if json else _print_changed("mark", "Marked for review", result)


def _print_update(verb: str, result: Updated) -> None:
    facts = f": {result.status}, x{result.xN}, confidence {result.confidence:g}"
    lead = paint(verb, "good") if result.changed else "Nothing to change in"
    print(lead, paint(result.id, "bold") + paint(facts, "dim"))
    if result.regression:
        print(paint("Regression:", "error"), "this was thought solved. It is active again.")
    for proof in result.lints:
        say(account_of(proof))


def _given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _edit_in_editor(workspace: Workspace, reference: str) -> Updated:
    """Let the user edit the entry's file. The store sees only a version that is valid."""
    env = workspace.env
    editor = env.get("VISUAL") or env.get("EDITOR")
    if not editor and not is_interactive():
        raise UsageError("There is nothing to change.", "Give an option, or set EDITOR.")
    original = source_of(workspace, reference)
    descriptor, path = tempfile.mkstemp(prefix="kb-", suffix=".md")
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(original)
    while True:
        if subprocess.call(_editor_command(editor, path), shell=True):
            raise KbError("The editor failed, so nothing was changed.", f"Its file is {path}.")
        try:
            result = edit_source(workspace, reference, original, decode(read_store_file(path)))
        except KbError as error:
            problem = str(Problem.of(path, error))
            if is_interactive():
                warn(problem)
                if typer.confirm("Edit it again?", default=True):
                    continue
            raise KbError(
                problem, "The entry is unchanged, and your text is in that file."
            ) from None
        os.unlink(path)
        return result


def _editor_command(editor: str, path: str) -> str:
    """EDITOR is a shell command, as it is for git: it may have arguments."""
    if sys.platform == "win32":  # cmd.exe knows no single quotes, and no path has a double one
        return f'{editor or "notepad"} "{path}"'
    return f"{editor or 'vi'} {shlex.quote(path)}"


def _print_changed(verb: str, past: str, result: Changed) -> None:
    count = plural(len(result.ids), "entry", "entries")
    if not result.ids:
        say(f"Nothing to {verb}.")
    else:
        print(paint(f"Would {verb}" if result.dry_run else past, "good"), f"{count}:")
    print_ids(result.ids)
    if result.note:
        print(paint(result.note, "dim"))


def _print_sweep(result: Sweep, quiet: bool, dry_run: bool) -> None:
    mended = {
        ("fold events into", "Folded events into"): result.folded,
        ("join", "Joined"): [f"{id_} into {survivor}" for id_, survivor in result.joined],
        ("archive", "Archived"): result.archived,
    }
    for (verb, past), ids in mended.items():
        if ids and not quiet:
            _print_changed(verb, past, Changed(ids, [], dry_run))
    for finding in result.findings:
        if quiet and finding.kind == TO_AUTOMATE:  # work to plan, and nothing wrong
            continue
        print(paint(finding.kind, "warning"), end=" ")
        say(finding.message)
        print_ids(finding.ids)
        print(" ", paint(f"$ {finding.command}", "link"))
    if not quiet:
        count = len(result.findings)
        say(f"{plural(count, 'finding')}." if count else "Nothing needs tending.")
