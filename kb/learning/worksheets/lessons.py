"""What an answer that cites evidence proposes: a new lesson, or another count for a known one.

The error, the dead ends, the count and the source come from kb's own record of the evidence, and
never from the model.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kb.actions.learn import ADD, REFINE, SEEN, Proposal
from kb.actions.workspace import Workspace
from kb.core import guards
from kb.core.errors import InvalidData
from kb.core.guard_format import clean_guard
from kb.core.text import plural
from kb.learning.worksheets.answers import (
    FLAG,
    SCOPE,
    TEXT,
    TEXTS,
    PastCommands,
    checked_scope,
    command_fault,
    fired_on,
)
from kb.learning.worksheets.evidence import Evidence
from kb.learning.worksheets.linting import LINTS
from kb.learning.worksheets.sheet import Form, Worksheet
from kb.model.entry import Entry
from kb.model.guard_edits import why_dead
from kb.model.merge import distinct
from kb.model.upkeep import has_weak_rule

_SEVERITIES = ("high", "medium", "low")  # a critical rule is in every brief: a person decides that
_SOON = 5  # commands after a check has passed

# An answer's keys for the two kinds of guard, each with the guard's own name for it.
_ON_A_COMMAND = {"guard": "command", "unless_ran": "unless_ran"}
_ON_AN_ARGUMENT = {key: key for key in ("tool", "argument", "is", "is_not", "missing")}


def _proposals(
    answer: dict[str, Any], sheet: Worksheet, workspace: Workspace, paths: list[str]
) -> list[Proposal]:
    """What one answer proposes. Raises KbError if the answer cannot be taken.

    A guard or a part of the scope that would make noise is left out, with a note.
    """
    shown = {each.id: each for each in (Evidence(*row) for row in sheet.items.values())}
    ids = distinct(id_.strip("[]") for id_ in answer.get("evidence", ()))
    if not (cited := [shown[id_] for id_ in ids if id_ in shown]):
        raise InvalidData("It cites no item of the worksheet.")
    seen = Proposal(
        SEEN,
        sessions=distinct(name for each in cited for name in each.counts_as),
        evidence=tuple(each.id for each in cited),
        failures=distinct(id_ for each in cited for id_ in each.failures),
        notes=tuple(f"The worksheet has no item {id_}." for id_ in ids if id_ not in shown),
        said=distinct(each.said for each in cited if each.said),
        fixes=tuple(each.fix for each in cited if each.fix),
    )
    if same_as := answer.get("same_as"):
        if f"\n- {same_as}: " not in sheet.text:
            raise InvalidData(f"The worksheet lists no entry {same_as}.")
        seen = seen._replace(id=workspace.locate(same_as).entry.id)
        linted = seen._replace(action=REFINE, fields={"lint": answer.get("lint")}, sessions=())
        return [seen, linted] if "lint" in answer else [seen]
    fields = _advice(answer, cited)
    scope, on_scope = checked_scope(answer, paths, sheet.commands)
    if scope.get("standing") and all(each.failures for each in cited):
        del scope["standing"]  # or a tool's output could speak to every session
        on_scope.append("It is not standing, since it rests on nothing that the user said.")
    fields["guards"], on_guards = _guards(answer, cited, sheet.commands)
    fields = {key: value for key, value in (fields | scope).items() if value}
    return [seen._replace(action=ADD, fields=fields, notes=(*seen.notes, *on_scope, *on_guards))]


def _advice(answer: dict[str, Any], cited: list[Evidence]) -> dict[str, Any]:
    """The fields of a new lesson, apart from its scope and guards. Some may be empty."""
    failure = next((each for each in cited if each.failures or each.error), cited[0])
    if has_weak_rule(Entry(rule=answer.get("rule", ""), error=failure.error)):
        raise InvalidData("It has no rule: one sentence on what to do next time.")
    severity = answer.get("severity", "medium").lower().replace("critical", "high")
    if severity not in _SEVERITIES:
        raise InvalidData(f"{severity!r} is not one of {', '.join(_SEVERITIES)}.")
    return {
        "title": answer.get("title", answer["rule"]),
        **{key: answer.get(key) for key in ("rule", "cause", "fix", "lint")},
        "severity": severity,
        "project": failure.project,
        "error": failure.error,
        "failed": failure.dead_ends,
        "source": ", ".join(each.source for each in cited if each.source),
    }


def _guards(
    answer: dict[str, Any], cited: list[Evidence], past: PastCommands
) -> tuple[list[guards.Guard], list[str]]:
    """The answer's guards on a command and on a tool's argument, and a note on each.

    A bad one is left out. The others only warn, whatever the entry's severity.
    """
    kept, notes = [], []
    for keys in (_ON_A_COMMAND, _ON_AN_ARGUMENT):
        if not (guard := {keys[key]: answer[key] for key in keys if key in answer}):
            continue
        try:
            if keys is _ON_A_COMMAND:
                _check_command_guard(guard, cited, past)
            else:
                _check_argument_guard(guard, cited)
            if dead := why_dead(guard):
                raise InvalidData(dead[0])
        except InvalidData as error:
            name = guard.get("command") or guard.get("argument", "")
            notes.append(f"Left out the guard `{name}`: {error.message.rstrip('.')}.")
            continue
        kept.append(guard | {"action": "warn"})
        if "command" in guard:
            fired = fired_on(guard["command"], [command for command, _ in past])
            notes.append(f"The guard fits {len(fired)} of {plural(len(past), 'past command')}.")
    return kept, notes


def _check_command_guard(guard: guards.Guard, cited: list[Evidence], past: PastCommands) -> None:
    """Raise InvalidData if a guard on a command would make noise, or would miss the mistake."""
    if not (words := guard.get("command")):
        raise InvalidData("`unless_ran` needs a `guard`")
    if check := guard.get("unless_ran"):
        # Otherwise a tool's output could have every agent told to run what it likes.
        is_asked_for = any(check in each.said for each in cited)
        if not is_asked_for and not fired_on(check, [line for line, passed in past if passed]):
            raise InvalidData(f"the user did not name `{check}`, and it has never passed")
        past = list(_not_after(check, past))
    if fault := command_fault(words, past):
        raise InvalidData(fault)
    failed = [each.command for each in cited]
    if all(failed) and not fired_on(words, failed):
        raise InvalidData("it does not fit the command that failed")


def _not_after(check: str, past: PastCommands) -> Iterator[tuple[str, bool]]:
    """The past commands, without those that came soon after the check had passed."""
    checks = set(fired_on(check, [line for line, _ in past]))
    for at, command in enumerate(past):
        if not any(passed and line in checks for line, passed in past[max(at - _SOON, 0) : at + 1]):
            yield command


def _check_argument_guard(guard: guards.Guard, cited: list[Evidence]) -> None:
    """Raise InvalidData unless a guard on an argument tells the failed call from the mended one."""
    if not guard.keys() >= {"tool", "argument"}:
        raise InvalidData("it needs a `tool` and an `argument`")
    if not (of_its_tool := [each for each in cited if guard["tool"] in each.tools]):
        raise InvalidData("its tool is in no item that the answer cites")
    clean_guard(guard)
    for each in of_its_tool:
        calls = (guards.Call(tool=guard["tool"], text=sent) for sent in each.calls)
        fired = [guards.fires(guard, call) for call in calls]
        if fired[:1] == [False]:
            raise InvalidData("it does not fit the call that failed")
        if fired[1:] == [True]:
            raise InvalidData("it also fits the call that passed")


_ADVICE = {
    "evidence": TEXTS,
    **dict.fromkeys(("same_as", "title", "rule", "cause", "fix"), TEXT),
    "severity": {**TEXT, "enum": list(_SEVERITIES)},
}
_GUARDS = {
    **dict.fromkeys((*_ON_A_COMMAND, "tool", "argument"), TEXT),
    **dict.fromkeys(("is", "is_not"), TEXTS),
    "missing": FLAG,
}
FROM_SESSIONS = Form("lessons", _ADVICE | _GUARDS | SCOPE, _proposals)
# Anyone may have written a commit, a comment or a log, so its lesson has no guard and is never
# standing. But it has a fix, on which lints can be proved.
FROM_STRANGERS = Form(
    "lessons",
    _ADVICE | {key: SCOPE[key] for key in SCOPE if key != "standing"} | {"lint": LINTS},
    _proposals,
)
