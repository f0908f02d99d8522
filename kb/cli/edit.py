"""kb edit, kb feedback and kb done."""

import os
import shlex
import subprocess
import sys
import tempfile
from typing import Annotated, Any

import typer

from kb.cli import options as o
from kb.cli.options import Id, Json, Store, Texts, argument, is_interactive, open_workspace, option
from kb.cli.output import paint, print_json, say, warn
from kb.errors import KbError, UsageError
from kb.files import read_store_file
from kb.model.guard_edits import edited_guards
from kb.operations.edit import done, edit, edit_source, feedback, source_of
from kb.operations.results import Updated
from kb.store.problem import Problem
from kb.text import decode
from kb.workspace import Workspace

_REMOVE = "Removing"


def edit_command(
    id_: Id,
    title: Annotated[o.Text, option(help="A new title. The id stays.")] = None,
    status: Annotated[o.Text, option(help="active, fixed, graduated or archived.")] = None,
    review: Annotated[
        bool | None, option("--needs-review/--reviewed", help="Mark or clear.")
    ] = None,
    first_seen: Annotated[o.Text, option(help="A date.")] = None,
    last_seen: Annotated[o.Text, option(help="A date.")] = None,
    distinct_from: Annotated[Texts, option(help="An id that is no duplicate of this.")] = None,
    rule: o.Rule = None,
    what: o.What = None,
    cause: o.Cause = None,
    fix: o.Fix = None,
    prevention: o.Prevention = None,
    prevented_by: o.PreventedBy = None,
    error: o.Error = None,
    error_file: o.ErrorFile = None,
    failed: o.Failed = None,
    alternative: o.Alternative = None,
    severity: o.Severity = None,
    outcome: o.Outcome = None,
    importance: o.Importance = None,
    category: o.Category = None,
    tag: o.Tag = None,
    topic: o.Topic = None,
    applies: o.Applies = None,
    example_task: o.ExampleTask = None,
    code: o.Code = None,
    standing: o.Standing = None,
    project_only: o.ProjectOnly = None,
    when: o.When = None,
    command: o.Command = None,
    guard: o.Guard = None,
    guard_path: o.GuardPath = None,
    guard_regex: o.GuardRegex = None,
    guard_action: o.GuardAction = None,
    guard_tool: o.GuardTool = None,
    fires_on: o.FiresOn = None,
    quiet_on: o.QuietOn = None,
    file: o.File = None,
    depends_on: o.DependsOn = None,
    project: o.Project = None,
    tech: o.Tech = None,
    domain: o.Domain = None,
    service: o.Service = None,
    service_kind: o.ServiceKind = None,
    author: o.Author = None,
    visibility: o.Visibility = None,
    group: o.Group = None,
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
    store: Store = None,
    json: Json = False,
) -> None:
    """Change an entry with options or, given none, in $EDITOR. Repeatable options add to a list.

    Example: kb edit deploy:web --severity high --tag fly
    """
    texts = _given(
        title=title,
        status=status,
        needs_review=review,
        rule=rule,
        what=what,
        first_seen=first_seen,
        last_seen=last_seen,
        cause=cause,
        fix=fix,
        prevention=prevention,
        error=o.error_text(error, error_file),
        topic=topic,
        severity=severity,
        outcome=outcome,
        importance=importance,
        tech=tech,
        category=category,
        project=project,
        domain=domain,
        service=service,
        service_kind=service_kind,
        author=author,
        visibility=visibility,
        group=group,
        applies=applies,
        standing=standing,
        project_only=project_only,
    )
    add = _given(
        failed=failed,
        alternatives=alternative,
        tags=tag,
        example_tasks=example_task,
        code=code,
        when=when,
        files=file,
        commands=command,
        depends_on=depends_on,
        distinct_from=distinct_from,
        prevented_by=prevented_by,
    )
    remove = _given(
        tags=remove_tag,
        when=remove_when,
        files=remove_file,
        commands=remove_command,
        code=remove_code,
        example_tasks=remove_example_task,
        prevented_by=remove_prevented_by,
        guards=remove_guard and [o.guard_or_text(text) for text in remove_guard],
    )
    guards = o.named_guards(guard, guard_path, guard_regex)
    settings = (guard_action, guard_tool, fires_on, quiet_on)
    with open_workspace(store) as workspace:
        if any(settings) and not guards:  # they are for the guards that it has
            guards = list(
                edited_guards(workspace.locate(id_).entry.guards, (), remove.get("guards", ()))
            )
        add |= _given(guards=o.whole_guards(guards, *settings))
        if texts or add or remove:
            result = edit(workspace, id_, add=add, remove=remove, **texts)
        else:
            result = _edit_in_editor(workspace, id_)
    print_json(result) if json else print_update("Edited", result)


def feedback_command(
    id_: Id,
    worked: Annotated[bool, option("--worked", help="The fix worked.")] = False,
    failed: Annotated[o.Text, option(help="What was tried and did not work.")] = None,
    better: Annotated[o.Text, option(help="A better fix. The old one is kept.")] = None,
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
    print_json(result) if json else print_update("Noted for", result)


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


def print_update(verb: str, result: Updated) -> None:
    facts = f": {result.status}, x{result.xN}, confidence {result.confidence:g}"
    lead = paint(verb, "good") if result.changed else "Nothing to change in"
    print(lead, paint(result.id, "bold") + paint(facts, "dim"))
    if result.regression:
        print(paint("Regression:", "error"), "this was thought solved. It is active again.")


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
