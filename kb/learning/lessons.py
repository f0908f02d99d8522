"""The worksheet of `kb learn`, and what its answers propose."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from kb.actions.learn import nearest
from kb.actions.workspace import Workspace
from kb.clients import transcripts
from kb.core.errors import InvalidData, KbError
from kb.core.progress import Notify
from kb.core.project import project_root
from kb.core.text import one_line, plural
from kb.learning import answers, evidence, scan
from kb.learning.evidence import Item
from kb.learning.inbox import Inbox
from kb.learning.paths import listing, project_paths
from kb.learning.worksheet import BATCH_CHARACTERS, TEXT, TEXTS, Worksheet, compose
from kb.model.entry import Entry
from kb.model.merge import distinct
from kb.model.proposal import ADD, SEEN, Proposal, has_weak_rule

ANSWERS = "lessons"
_SEVERITIES = ("high", "medium", "low")  # a critical rule is in every brief: a person decides that
KEYS = {
    "evidence": TEXTS,
    **dict.fromkeys(("same_as", "title", "rule", "cause", "fix", "guard"), TEXT),
    "severity": {**TEXT, "enum": list(_SEVERITIES)},
    **answers.SCOPE,
}
_MOST_KNOWN = 60
_ROOM_FOR_PATHS = 2500


def worksheet(
    workspace: Workspace, inbox: Inbox, named: Sequence[str], notify: Notify
) -> Worksheet:
    """For the transcripts that are named, or else a batch of this project's new ones."""
    env, answered = workspace.env, inbox.answered()
    paths = scan.find_transcripts(named, env) if named else _unanswered(workspace, answered)
    marks = {path: _mark_of(path) for path in paths}  # first, since a live session's file grows
    sessions, size = [], 0
    for session in scan.sessions_in(paths, env, notify, records=True):
        sessions.append(session)
        found = [*evidence.said_in([session]), *evidence.failed_in(session.failures, [session])]
        size += sum(len(item.line) for item in found if item.id not in answered)
        if not named and size > BATCH_CHARACTERS * 0.75:  # the inbox and known entries need room
            break
    scan.learn_workarounds(sessions, inbox)
    failures = {each.id: each for session in sessions for each in session.failures}
    for each in inbox.failures():
        if each.status in ("captured", "dismissed"):
            failures.pop(each.id, None)
        elif not named and each.project == workspace.project:
            failures.setdefault(each.id, each)
    items = [*evidence.said_in(sessions), *evidence.failed_in(failures.values(), sessions)]
    items = [item for item in items if named or answered.get(item.id) != _state_of(item)]
    items = items if named else list(_within_a_batch(items))
    known = distinct(entry for item in items for entry in nearest(workspace, item.text, limit=2))
    root = os.path.join(project_root(env.cwd), "")
    lines = [item.line.replace(root, "") if root != os.sep else item.line for item in items]
    if known:
        lines += ["", "Known entries that may already say it:"]
        lines += [f"- {entry.id}: {one_line(entry.advice, 200)}" for entry in known[:_MOST_KNOWN]]
    text = "\n".join(lines) or "There is none."
    return compose(
        "learn",
        f"{text}\n\n{listing(project_paths(env), text, _ROOM_FOR_PATHS)}",
        (ANSWERS, KEYS),
        items={item.id: item for item in items},
        commands=evidence.commands_in(sessions),
        covers={each.path: marks[each.path] for each in sessions}
        | {item.id: _state_of(item) for item in items},
        left=0 if named or not sessions else len(paths) - 1 - paths.index(sessions[-1].path),
    )


def proposal(
    raw: object, sheet: Worksheet, workspace: Workspace, paths: list[str]
) -> list[Proposal]:
    """Raises KbError if the answer cannot be taken."""
    answer = answers.typed(raw, KEYS)
    cited = [id_.strip("[]") for id_ in answer.get("evidence", ())]
    items = [Item(*sheet.items[id_]) for id_ in cited if id_ in sheet.items]
    if not items:
        raise InvalidData("It cites no item of the worksheet.")
    notes = [f"The worksheet has no item {id_}." for id_ in cited if id_ not in sheet.items]
    sessions = distinct(session for item in items for session in item.sessions)
    draft = Proposal(SEEN, sessions=sessions, evidence=tuple(item.id for item in items))
    if same_as := answer.get("same_as"):
        if f"\n- {same_as}: " not in sheet.text:
            raise InvalidData(f"The worksheet lists no entry {same_as}.")
        return [draft._replace(id=workspace.locate(same_as).entry.id, notes=tuple(notes))]
    fields = _advice(answer, items)
    scope, left_out = answers.checked_scope(answer, paths, sheet.commands)
    if scope.get("standing") and all(item.failures for item in items):
        del scope["standing"]  # or a tool's output could speak to every session
        left_out.append("It is not standing, since it rests on nothing that the user said.")
    if words := answer.get("guard"):
        guards, note = _guard(words, items, sheet)
        fields["guards"], left_out = guards, [*left_out, note]
    return [draft._replace(action=ADD, fields=fields | scope, notes=(*notes, *left_out))]


def failures_behind(accepted: Proposal, sheet: Worksheet) -> list[str]:
    return [id_ for cited in accepted.evidence for id_ in Item(*sheet.items[cited]).failures]


def _advice(answer: dict[str, Any], items: list[Item]) -> dict[str, Any]:
    """The error and the dead ends are kb's own record, not the model's word."""
    failure = next((item for item in items if item.failures), items[0])
    fields: dict[str, Any] = {key: answer.get(key, "") for key in ("title", "rule", "cause", "fix")}
    if has_weak_rule(Entry(rule=fields["rule"], error=failure.error)):
        raise InvalidData("It has no rule: one sentence on what to do next time.")
    severity = answer.get("severity", "medium").lower().replace("critical", "high")
    if severity not in _SEVERITIES:
        raise InvalidData(f"{severity!r} is not one of {', '.join(_SEVERITIES)}.")
    fields |= {"title": fields["title"] or fields["rule"], "severity": severity}
    fields |= {"project": failure.project, "error": failure.error, "failed": failure.dead_ends}
    return {key: value for key, value in fields.items() if value}


def _guard(words: str, items: list[Item], sheet: Worksheet) -> tuple[list[dict[str, str]], str]:
    """Whatever the severity, it only warns."""
    failed = [item.command for item in items if item.command]
    fault = answers.guard_fault(words, sheet.commands)
    if not fault and len(failed) == len(items) and not answers.fired_on(words, failed):
        fault = "it does not fit the command that failed"
    if fault:
        return [], f"Left out the guard `{words}`: {fault}."
    fired = answers.fired_on(words, [command for command, _ in sheet.commands])
    past = plural(len(sheet.commands), "past command")
    return [{"command": words, "action": "warn"}], f"The guard fits {len(fired)} of {past}."


def _unanswered(workspace: Workspace, answered: dict[str, str]) -> list[str]:
    """This project's transcripts that are new or have grown, the latest first."""
    env = workspace.env
    paths = [p for p in transcripts.on_this_machine(env) if answered.get(p) != _mark_of(p)]
    own = [p for p in paths if scan.is_of_project(p, env, workspace.project)]
    return sorted(own, key=os.path.getmtime, reverse=True)


def _within_a_batch(items: list[Item]) -> Iterator[Item]:
    room = BATCH_CHARACTERS
    for item in items:
        if item.failures and room < 0:  # it stays in the inbox, for the next batch
            return
        room -= len(item.line)
        yield item


def _mark_of(path: str) -> str:
    try:
        return str(os.path.getsize(path))
    except OSError as error:
        raise KbError(f"{path}: {error.strerror}.", "Check the path and its permissions.") from None


def _state_of(item: Item) -> str:
    """An item is asked about again only when another session has shown it."""
    return ",".join(sorted(item.sessions))[:2000]
