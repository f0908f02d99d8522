"""kb edit, kb feedback and kb done."""

from typing import Annotated, Any

from kb.cli import fields as f
from kb.cli.editor import edit_in_editor
from kb.cli.options import Id, Json, Store, Texts, argument, open_base, option
from kb.cli.output import paint, print_json, say
from kb.model.guard_edits import edited_guards
from kb.operations.results import Updated

_REMOVE = "Removing"


def edit(
    id_: Id,
    title: Annotated[f.Text, option(help="A new title. The id stays.")] = None,
    status: Annotated[f.Text, option(help="active, fixed, graduated or archived.")] = None,
    review: Annotated[
        bool | None, option("--needs-review/--reviewed", help="Mark or clear.")
    ] = None,
    first_seen: Annotated[f.Text, option(help="A date.")] = None,
    last_seen: Annotated[f.Text, option(help="A date.")] = None,
    distinct_from: Annotated[Texts, option(help="An id that is no duplicate of this.")] = None,
    rule: f.Rule = None,
    what: f.What = None,
    cause: f.Cause = None,
    fix: f.Fix = None,
    prevention: f.Prevention = None,
    prevented_by: f.PreventedBy = None,
    error: f.Error = None,
    error_file: f.ErrorFile = None,
    failed: f.Failed = None,
    alternative: f.Alternative = None,
    severity: f.Severity = None,
    outcome: f.Outcome = None,
    importance: f.Importance = None,
    category: f.Category = None,
    tag: f.Tag = None,
    topic: f.Topic = None,
    applies: f.Applies = None,
    example_task: f.ExampleTask = None,
    code: f.Code = None,
    standing: f.Standing = None,
    project_only: f.ProjectOnly = None,
    when: f.When = None,
    command: f.Command = None,
    guard: f.Guard = None,
    guard_path: f.GuardPath = None,
    guard_regex: f.GuardRegex = None,
    guard_action: f.GuardAction = None,
    guard_tool: f.GuardTool = None,
    fires_on: f.FiresOn = None,
    quiet_on: f.QuietOn = None,
    file: f.File = None,
    depends_on: f.DependsOn = None,
    project: f.Project = None,
    tech: f.Tech = None,
    domain: f.Domain = None,
    service: f.Service = None,
    service_kind: f.ServiceKind = None,
    author: f.Author = None,
    visibility: f.Visibility = None,
    group: f.Group = None,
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
        error=f.error_text(error, error_file),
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
        guards=remove_guard and [f.guard_or_text(text) for text in remove_guard],
    )
    guards = f.named_guards(guard, guard_path, guard_regex)
    settings = (guard_action, guard_tool, fires_on, quiet_on)
    with open_base(store) as base:
        if any(settings) and not guards:  # they are for the guards that it has
            guards = list(
                edited_guards(base.locate(id_).entry.guards, (), remove.get("guards", ()))
            )
        add |= _given(guards=f.whole_guards(guards, *settings))
        if texts or add or remove:
            result = base.edit(id_, add=add, remove=remove, **texts)
        else:
            result = edit_in_editor(base, id_)
    print_json(result) if json else print_update("Edited", result)


def feedback(
    id_: Id,
    worked: Annotated[bool, option("--worked", help="The fix worked.")] = False,
    failed: Annotated[f.Text, option(help="What was tried and did not work.")] = None,
    better: Annotated[f.Text, option(help="A better fix. The old one is kept.")] = None,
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
    with open_base(store) as base:
        result = base.feedback(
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


def done(
    task: Annotated[list[str], argument("The task that ended.")],
    mistake: Annotated[str, option(help="The entry, if it went wrong.", metavar="ID")] = "",
    store: Store = None,
    json: Json = False,
) -> None:
    """Record that a task ended, for preflight's track record.

    Example: kb done "deploy to fly"
    """
    with open_base(store) as base:
        result = base.done(" ".join(task), mistake=mistake)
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
