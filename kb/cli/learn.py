"""kb learn and kb refine: the commands that put a worksheet to a model, and take its answers."""

import shlex
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from kb.actions import learn
from kb.actions.learn import Proposal
from kb.cli.options import (
    DryRun,
    Json,
    Store,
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
    warn,
)
from kb.cli.transfer import print_syncs
from kb.core.errors import UsageError
from kb.core.guards import describe
from kb.core.text import one_line, plural
from kb.learning.learner import Checked, Learner, Result
from kb.learning.worksheets.sheet import Source, Worksheet
from kb.lint.proof import account_of

ShowSheet = Annotated[bool, option("--worksheet", help="Print the questions for a model.")]
Answers = Annotated[
    str, option("--answers", help="Check and commit its answers; - reads them.", metavar="FILE")
]
With = Annotated[
    str,
    option("--with", help="Do both through claude-code, codex or gemini-cli.", metavar="CLIENT"),
]
Yes = Annotated[bool, option("--yes", "-y", help="Accept every proposal without asking.")]

_HEADINGS = {
    learn.ADD: "New lesson",
    learn.WORKAROUND: "Workaround",
    learn.RULE: "Rule from a draft",
    learn.DROP: "Not a lesson",
    learn.SEEN: "Seen again",
    learn.REFINE: "Refine",
    learn.MERGE: "Merge",
    learn.CONTRADICTS: "Contradiction",
}
_SHOWN = {"title": "Title", "rule": "Rule", "fix": "Fix", "applies": "Applies"}
_LISTS = {"example_tasks": "Tasks", "files": "Files", "code": "Code", "commands": "Commands"}
_PLAIN_GUARD = {"command", "regex", "action", "quiet_on"}  # its command says enough
_CLEAR = "-"


def learn_command(
    transcripts: Annotated[
        Texts, argument("Files or folders. By default, this project's new ones.", "[TRANSCRIPT]...")
    ] = None,
    commits: Annotated[
        bool, option("--commits", help="Read git's fixes: all, or a range such as v1..HEAD.")
    ] = False,
    reviews: Annotated[
        bool, option("--reviews", help="Read GitHub's reviews: all, since a day, or from files.")
    ] = False,
    ci: Annotated[bool, option("--ci", help="Likewise, read failed runs and their fixes.")] = False,
    worksheet: ShowSheet = False,
    answers: Answers = "",
    with_: With = "",
    yes: Yes = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Make entries of confirmed workarounds, or have a model find lessons in sessions or fixes.

    Example: kb learn --with claude-code
    """
    chosen = {"commits": commits, "reviews": reviews, "ci": ci}  # the sources besides sessions
    kind, *others = [kind for kind, is_given in chosen.items() if is_given] or ["learn"]
    if others:
        raise UsageError(f"--{kind} and --{others[0]} do not go together.", "Give one.")
    _run(kind, transcripts or (), worksheet, answers, with_, yes, dry_run, store, json)


def refine_command(
    ids: Annotated[Texts, argument("By default, the entries that need it.", "[ID]...")] = None,
    worksheet: ShowSheet = False,
    answers: Answers = "",
    with_: With = "",
    yes: Yes = False,
    dry_run: DryRun = False,
    store: Store = None,
    json: Json = False,
) -> None:
    """Have a model give entries a usable rule, a scope and lints, and find duplicates.

    Example: kb refine --with claude-code
    """
    _run("refine", ids or (), worksheet, answers, with_, yes, dry_run, store, json)


def _run(
    kind: str,
    named: Sequence[str],
    worksheet: bool,
    answers: str,
    client: str,
    yes: bool,
    dry_run: bool,
    store: str | None,
    json: bool,
) -> None:
    """Do `kb learn` or `kb refine`, which have the same options. `kind` names the source."""
    ways = sum(map(bool, (worksheet, answers, client)))
    if ways > 1:
        raise UsageError("--worksheet, --answers and --with do not go together.", "Give one.")
    with open_workspace(store) as workspace:
        learner = Learner(workspace, kind)
        if worksheet or (kind != "learn" and not ways):
            sheet = learner.worksheet(named)
            print_json(sheet) if json else _print_worksheet(
                sheet, learner, named, in_full=worksheet
            )
            return
        if answers:
            checked = learner.check(read_input(answers))
        elif client:
            checked = learner.ask(client, named, dry_run=dry_run)
        else:
            checked = learner.workarounds(named)
        asks = is_interactive() and not (yes or dry_run or json)
        if asks:
            try:
                checked = _choose(checked, learner.source)
            except typer.Abort:  # Ctrl-C, or the end of the input
                print()
                learner.say_how_to_go_on()
                raise KeyboardInterrupt from None
        # Answers were asked for, but a plain `kb learn` in a script has had nobody's yes.
        result = learner.commit(checked, dry_run=dry_run or not (ways or asks or yes))
    print_json(result) if json else _print_result(result, learner.source, shown=asks)
    if result.follow_up and not json:
        say(f"\n{result.follow_up.text}")
        warn(f"First the model may mend its lints once: `kb {learner.verb} --answers FILE`.", "dim")
    if not ways and not json:
        if result.learnt.dry_run and result.learnt.accepted:
            say("Accept them with `kb learn --yes`; `kb inbox dismiss ID` turns one down.")
        ways_on = _ways_on(learner.source, named)
        say(f"A model can find more in past sessions, such as corrections: {ways_on}")
    has_failed = any(synced.status == "failed" for synced in result.synced)
    raise typer.Exit(int(has_failed or bool(result.learnt.rejected and not result.learnt.accepted)))


def _print_worksheet(
    sheet: Worksheet, learner: Learner, named: Sequence[str], *, in_full: bool
) -> None:
    source, is_learning = learner.source, learner.verb == "learn"
    if not sheet.items:
        warn(f"There is nothing new to {'learn from' if is_learning else 'refine'}.", "dim")
    elif in_full:
        say(sheet.text)
        warn(
            f"Give the answers to `kb {learner.verb} --answers FILE`.{_more(source, sheet.left)}",
            "dim",
        )
    else:
        count = plural(len(sheet.items) + sheet.left, *source.unit)
        job = (
            f"look for lessons in {count}"
            if is_learning
            else f"give {count} a scope, a lint or a better rule"
        )
        say(f"A model can {job}: {_ways_on(source, named)}")


def _choose(checked: Checked, source: Source) -> Checked:
    chosen = []
    for proposal in checked.proposals:
        while True:
            _print_proposal(proposal, source)
            question = "accept, edit or skip" if proposal.fields else "accept or skip"
            answer = typer.prompt(f"Do you {question}", "accept").strip().lower()[:1]
            if answer in ("a", "y", "s", "n"):
                chosen += [proposal] if answer in "ay" else []
                break
            if answer == "e":
                fields = _edited(dict(proposal.fields))
                proofs = proposal.proofs if fields.get("lint") else ()
                proposal = proposal._replace(fields=fields, notes=(), proofs=proofs)
    return checked._replace(proposals=chosen)


def _edited(fields: dict[str, Any]) -> dict[str, Any]:
    say(f"Enter keeps a value, and {_CLEAR} clears it. Put ; between the items of a list.")
    for key, label in (_SHOWN | _LISTS).items():
        if key in fields or key == "rule":
            old = "; ".join(fields[key]) if key in _LISTS else fields.get(key, "")
            new = typer.prompt(label, one_line(old)).strip()
            if new != one_line(old):
                new = "" if new == _CLEAR else new
                fields[key] = (
                    [item.strip() for item in new.split(";") if item.strip()]
                    if key in _LISTS
                    else new
                )
    for key, label in (
        ("error", "the error"),
        ("failed", "the dead ends"),
        ("guards", "the guard"),
    ):
        if fields.get(key) and not typer.confirm(f"Keep {label}?", default=True):
            del fields[key]
    if fields.get("lint") and not typer.confirm("Keep the lints?", default=True):
        fields |= {"lint": [], "proved_lints": []}
    if fields.get("standing"):
        fields["standing"] = typer.confirm("Show it in every session?", default=True)
    return fields


def _print_proposal(proposal: Proposal, source: Source, id_: str = "") -> None:
    is_new = proposal.action in (learn.ADD, learn.WORKAROUND)
    names = " and ".join(filter(None, [id_ or ("" if is_new else proposal.id), proposal.other]))
    count = f" ({plural(len(proposal.sessions), *source.unit)})" * bool(proposal.sessions)
    print(paint(f"{_HEADINGS[proposal.action]}{count}", "good"), paint(names, "bold"))
    fields = proposal.fields
    for key, label in _SHOWN.items():
        print_field(label, fields.get(key, ""))
    print_field("User said", "\n".join(proposal.said))
    for key, label in _LISTS.items():
        print_field(label, "; ".join(fields.get(key, ())))
    print_field("Cause", fields.get("cause", ""))
    print_field("Error", fields.get("error", ""))
    print_field("Dead ends", "\n".join(fields.get("failed", ())))
    for guard in fields.get("guards", ()):
        print_field("Guard", guard["command"] if guard.keys() <= _PLAIN_GUARD else describe(guard))
        print_field("Quiet on", "\n".join(guard.get("quiet_on", ())))
    print_field("Project", fields.get("project", ""))
    flags = [key for key in ("standing", "project_only") if fields.get(key)]
    print_field("Marked", ", ".join(filter(None, [fields.get("severity"), *flags])))
    print_field("Evidence", " ".join(proposal.evidence[:8]) if is_new else "")
    print_field("Source", fields.get("source", ""))
    for proof in proposal.proofs:
        print_field("Lint", account_of(proof))
    print_field("Note", "\n".join(proposal.notes))


def _print_result(result: Result, source: Source, *, shown: bool) -> None:
    learnt = result.learnt
    for accepted in [] if shown else learnt.accepted:
        _print_proposal(accepted.proposal, source, accepted.id)
    for rejected in learnt.rejected:
        warn(f"Rejected answer {rejected['answer']}: {rejected['reason']}")
    count = plural(len({accepted.id for accepted in learnt.accepted}), "entry", "entries")
    if learnt.dry_run and learnt.accepted:
        say(f"That would add or change {count}.")
    elif learnt.commits:
        say(f"Added or changed {count}. `kb undo` takes that back.{_more(source, result.left)}")
    else:
        say(f"Nothing was changed.{_more(source, result.left)}")
    print_syncs(result.synced)


def _more(source: Source, left: int) -> str:
    count = plural(left, *(f"more {name}" for name in source.unit))
    return f" Run it again for {count}." if left else ""


def _ways_on(source: Source, named: Sequence[str]) -> str:
    command = " ".join([source.command, *map(shlex.quote, named)])
    return f"`{command} --with CLIENT`, or `{command} --worksheet` and then `--answers FILE`."
