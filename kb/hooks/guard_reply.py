"""What the agent is told when guards fire, and whether its call goes ahead."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kb.actions.observations import observe
from kb.actions.workspace import Workspace
from kb.clients import reference
from kb.clients.messages import Reply, Step
from kb.core.guards import ACTIONS, action_of
from kb.core.text import one_line
from kb.hooks import news
from kb.hooks.session import Session
from kb.hooks.unless_ran import still_firing
from kb.learning.database import Kind, checksum
from kb.model.ids import digest, handle_of

if TYPE_CHECKING:
    from kb.store.catalog.reader import GuardRow

MAX_SHOWN = 5
_ADVICE = {
    "warn": "A kb guard matched this call. It was not stopped; check it against the rule.",
    "pause": "Follow the rule instead. If the rule does not apply here, make the same call again "
    "and it will go through.",
    "block": "It did not run, and a repeat will not either. Follow the rule, or ask the user.",
}
# A client may show the person only the first line of a denial. It is outside the wrapper, so it
# names the lesson only by its handle.
_DENIALS = {
    "pause": "A kb guard held this call back, so it did not run (kb show {}).",
    "block": "A kb guard blocks this call (kb show {}).",
}
_HOW_TO_RUN = (
    "A run counts if it exits 0 in the foreground, with no pipe or `;` after it, and is not "
    "limited to some files or tests. You can also put it before this command, joined by `&&`."
)
_UNTIL_IT_PASSES = "It did not run, and will not until what it names has passed."


def reply_to_guards(
    rows: list[GuardRow], step: Step, session: Session
) -> tuple[list[GuardRow], Reply]:
    """The guards that still fire once `unless_ran` is judged, and their rules with what to do next.

    A pause or a block denies the call.
    """
    rows = still_firing(rows, step, session)
    action, rules, lessons = decide(rows, step, session)
    if not rules:
        return rows, Reply()
    advice = _ADVICE[action]
    if action == "block" and all("to_run" in row for row in rows if _action(row) == "block"):
        advice = _UNTIL_IT_PASSES
    if any("to_run" in row for row in rows):
        advice += f" {_HOW_TO_RUN}"
    if action == "warn":
        return rows, Reply(reference.wrap(rules, advice))
    heading = _DENIALS[action].format(handle_of(next(iter(lessons))))
    text = reference.wrap(rules, advice, heading)
    return rows, Reply(text, deny=True, notice=news.line("held a call", lessons))


def decide(
    rows: list[GuardRow], step: Step, session: Session, *, may_pause: bool = True
) -> tuple[str, str, dict[str, str]]:
    """Count the guards that fired, and return the strongest action and the text of their rules.

    For example, "pause" and "- (high) Never force-push [team:no-force]". With them come the rules
    that hold the call back, by id. All are empty if the guards have had their say, as when a paused
    call is made again. Without `may_pause`, a pause only warns.
    """
    strongest: dict[str, GuardRow] = {}
    for row in sorted(rows, key=lambda row: -ACTIONS.index(_action(row))):
        strongest.setdefault(f"{row['store']}:{row['id']}", row)
    call = step.call
    target = checksum(step.subagent, call.command.strip(), *call.paths)
    very_call = digest(target, call.tool, call.text, step.replaced, step.manner, step.cwd)
    actions = {}
    for name, row in strongest.items():
        action = _action(row)
        # With no memory of this attempt, a pause would hold every repeat too.
        needs_memory = action == "pause" or "to_run" in row
        if needs_memory and not (may_pause and session.database.durable):
            action = "warn"
        # A pause lets only the very same call through. A warning is given once for a file.
        # One that asks for a command speaks again after each edit, or failure of that command.
        occasion = (very_call if action == "pause" else target) + row.get("since", "")
        is_first = session.notes.add(Kind.GUARD_FIRED, f"{name} {occasion}")
        if is_first or action == "block" or (action == "warn" and step.call.command):
            actions[name] = action
    session.note_mistakes(strongest[name]["id"] for name in actions)
    if not actions:
        return "", "", {}
    regressed = {
        name
        for name, action in actions.items()
        if (may_pause or "to_run" not in strongest[name])  # CI may have run it in another step
        and count_fired(strongest[name], session, action=action)
    }
    lines = [
        reference.rule_line(strongest[name])
        + (reference.REGRESSION if name in regressed else "")
        + _what_to_run([row for row in rows if f"{row['store']}:{row['id']}" == name])
        for name in list(actions)[:MAX_SHOWN]
    ]
    holding = [strongest[name] for name, action in actions.items() if action != "warn"]
    lessons = {row["id"]: row["rule"] for row in holding}
    return max(actions.values(), key=ACTIONS.index), "\n".join(lines), lessons


def _what_to_run(rows: list[GuardRow]) -> str:
    """A line with the commands that an entry's guards still ask for, or ""."""
    if not (wanted := dict.fromkeys(text for row in rows for text in row.get("to_run", ()))):
        return ""
    folder = next((f" in {row['run_in']}" for row in rows if row.get("run_in")), "")
    line = f"Not seen to pass since the last edit. First run{folder}: `{' && '.join(wanted)}`"
    return f"\n  {one_line(line, 2000)}"


def _action(row: GuardRow) -> str:
    return action_of(row["guard"], row["severity"])


def count_fired(row: GuardRow, session: Session, **details: str) -> bool:
    """Count a guard's entry as fired, and return whether that is a regression."""
    with (
        session.despite_errors("guards"),  # the rule matters more than the count
        Workspace(session.env.at(row["folder"])) as workspace,  # perhaps another project's
    ):
        return observe(
            workspace, f"{row['store']}:{row['id']}", "fired", session=session.id, **details
        )
    return False
