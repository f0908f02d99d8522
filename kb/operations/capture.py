"""Recording a mistake: as a new entry, or as a recurrence of a known one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Unpack

from kb.diagnose.diagnosis import diagnose
from kb.diagnose.pointing import pointed_lines
from kb.diagnose.result import Diagnosis
from kb.error_log import swallowing
from kb.errors import KbError, UsageError
from kb.limits import check_output
from kb.model.advice import (
    renews,
    rule_differs,
    with_confidence_for_its_fix,
    with_wording,
    without_advice,
)
from kb.model.contradiction import contradict
from kb.model.entry import Entry
from kb.model.events import DEFAULT_IMPORTANCE, MAX_IMPORTANCE
from kb.model.fields import plain, typed_fields
from kb.model.guard_edits import as_stored, effects_of, refuse_faulty
from kb.model.ids import entry_id, random_id, session_event_id
from kb.model.lifecycle import apply, is_regression
from kb.model.merge import (
    distinct,
    id_seed,
    keys_of,
    may_be_one,
    merged_with,
    outcomes_conflict,
    versions_of,
)
from kb.model.reversal import marks_of
from kb.model.values import to_text
from kb.operations.fields import EntryFields, given_fields
from kb.operations.guards import queue
from kb.operations.repeats import alike, has_error, plain_repeat_in_a_sibling, repeated_ids
from kb.operations.results import Captured, Standing
from kb.operations.transactions import transaction_in, with_status
from kb.project import project_root
from kb.project_files import is_machine_path
from kb.search.similar import opposite_entries
from kb.store.write.transaction import Transaction
from kb.text import kb_command
from kb.workspace import Located, Workspace

_FROM_HISTORY = ("status", "xN", "confidence", "first_seen", "last_seen")
_LONG_MINUTES = 30


class Circumstances(NamedTuple):
    """What a capture says about the occasion, as opposed to the entry."""

    context: str = ""
    minutes: int = 0
    non_obvious: bool = False
    gotcha: bool = False
    sessions: Sequence[str] = ()  # of agents; each counts once, whoever else has counted it


class Report(NamedTuple):
    """One capture, checked and ready to store."""

    draft: Entry
    given: dict[str, Any]  # the fields that the caller set
    details: dict[str, Any]  # of its event
    diagnosis: Diagnosis
    sessions: Sequence[str]

    @property
    def keys(self) -> dict[str, str]:
        return keys_of(self.draft, self.diagnosis.fingerprint)


def capture(
    workspace: Workspace,
    title: str,
    *,
    new: bool = False,
    replace: bool = False,
    key_lines: Sequence[str | int] | str | None = None,
    context: str = "",
    minutes: int = 0,
    non_obvious: bool = False,
    gotcha: bool = False,
    sessions: Sequence[str] = (),
    **fields: Unpack[EntryFields],
) -> Captured:
    """Record a mistake. `fields` are an entry's keys, such as rule, fix, error and tags.

    With `replace`, the rule and the fix take the place of those of a known entry.
    `key_lines` says which lines of `error` to keep: numbers, ranges such as "12-14", or text.
    `sessions` names the agent sessions that made the mistake; each counts once.
    """
    circumstances = Circumstances(context, minutes, non_obvious, gotcha, sessions)
    report = report_of(_pointed_at({"title": title, **fields}, key_lines), circumstances)
    root = project_root(workspace.env.cwd)
    refuse_faulty(as_stored(report.draft.guards), partial(is_machine_path, root))
    if replace and (new or not report.given.keys() & {"rule", "fix"}):
        raise UsageError("There is nothing to replace.", "Give --rule or --fix, without --new.")
    store = workspace.stores.destination(report.draft.visibility, report.draft.group)
    if store.kind == "private":
        report = report._replace(draft=report.draft._replace(visibility="private"))
    draft, keys = report.draft, report.keys
    said = draft._replace(severity=report.given.get("severity", "low"))
    if not (new or replace) and (known := plain_repeat_in_a_sibling(workspace, store, said, keys)):
        return _count_in_a_sibling(workspace, known, report)
    found = alike(workspace.corpus(), draft, keys) if new else []
    near = [id_ for id_, where in found if where is store]

    with transaction_in(workspace, store, then_refresh=False) as transaction:
        entry, created, regression = stage(workspace, transaction, report, new, replace, near)
        commit = transaction.commit("capture")

    similar, opposite = near, []
    # The capture is safe by now, and must not be reported as failed.
    with swallowing(workspace.env, "find similar entries", KbError, OSError):
        corpus = workspace.corpus()
        similar = near + [id_ for id_, _ in alike(corpus, draft, keys)]
        stored = draft._replace(id=entry.id, distinct_from=entry.distinct_from)
        opposite = [other.id for other in opposite_entries(corpus, stored)]
    if not workspace.stores.may_see(store, entry.id, entry.group):
        joining = kb_command("config", ["groups", entry.group])
        workspace.notify(f"You will see it after `{joining}`.")
    workspace.warn_of_lapses(entry, store)
    captured = Captured(
        id=entry.id,
        created=created,
        xN=entry.xN,
        similar=[id_ for id_ in distinct(similar) if id_ not in (entry.id, *opposite)],
        regression=regression,
        needs_review=entry.needs_review,
        store=store.name,
        commit=commit,
        title=entry.name,
    )
    captured.standing = _standing(workspace, Located(entry, store), draft, opposite)
    captured.key_lines = report.diagnosis.key_lines
    captured.gives_a_rule = entry.gives_a_rule
    captured.guards = effects_of(entry)
    return captured


def stage(
    workspace: Workspace,
    transaction: Transaction,
    report: Report,
    new: bool = False,
    replace: bool = False,
    near: Sequence[str] = (),
) -> tuple[Entry, bool, bool]:
    """Add a capture to a transaction: the entry, whether it is new, and whether it regressed."""
    draft, catalog, key_line = report.draft, transaction.catalog, report.diagnosis.key_line
    # Two clones that give two lessons one id would merge them, so a shared store adds the project.
    project = "" if transaction.store.kind == "project" else draft.project or workspace.project
    usual_id, bare_id = (entry_id(draft.title, id_seed(draft, key_line, p)) for p in (project, ""))
    repeated = repeated_ids(workspace, catalog, draft, report.keys, distinct([usual_id, bare_id]))
    known = () if new or not repeated else transaction.get(repeated[0]).guards
    if guards := as_stored(report.draft.guards, known):
        given = {**report.given, "guards": guards}
        report = report._replace(draft=report.draft._replace(guards=guards), given=given)
    if new or not repeated:
        id_ = free_id(transaction, report.draft.title, "" if new else usual_id)
        # These were judged to be other mistakes, and a sweep would merge them by their keys.
        keyed_alike = (
            other
            for kind, value in report.keys.items()
            for other in catalog.with_key(kind, value)
            if kind in ("title", "error")
        )
        namesakes = [other.id for other in keyed_alike if may_be_one(draft, other)]
        draft = report.draft._replace(
            id=id_, distinct_from=distinct([*repeated, *near, *namesakes])
        )
        event_ids = [session_event_id(id_, session) for session in report.sessions]
        return create(workspace, transaction, report._replace(draft=draft), event_ids), True, False
    id_ = repeated[0]
    report.details["regression"] = regression = is_regression(transaction.get(id_))
    event_ids = [session_event_id(id_, session) for session in report.sessions]
    _recur(workspace, transaction, id_, report, replace, event_ids)
    return count_once(transaction, id_, event_ids[1:]), False, regression


def free_id(transaction: Transaction, title: str, usual_id: str) -> str:
    """On the default branch, clones that meet one mistake give it one id."""
    is_free = usual_id and transaction.checkout.on_default_branch and not transaction.has(usual_id)
    return usual_id if is_free else entry_id(title, random_id())


def count_once(transaction: Transaction, id_: str, event_ids: Sequence[str]) -> Entry:
    """Record those of these sightings that the entry does not have."""
    for event_id in _uncounted(transaction, id_, event_ids):
        transaction.record(id_, "seen", event_id=event_id)
    return transaction.get(id_)


def _uncounted(transaction: Transaction, id_: str, event_ids: Sequence[str]) -> list[str]:
    history = transaction.with_all_events(transaction.get(id_)).history if event_ids else ()
    counted = {event.id for event in history}
    return [event_id for event_id in distinct(event_ids) if event_id not in counted]


def _pointed_at(
    fields: Mapping[str, Any], key_lines: Sequence[str | int] | str | None
) -> Mapping[str, Any]:
    """The fields, with only these lines of the error."""
    if not key_lines:
        return fields
    if not (error := to_text(fields.get("error") or "")):
        raise UsageError("There is no error to point into.", "Give --error-file or --from.")
    check_output(len(error))
    pointers = [key_lines] if isinstance(key_lines, str | int) else key_lines
    return {**fields, "error": pointed_lines(error, pointers)}


def report_of(fields: Mapping[str, Any], circumstances: Circumstances) -> Report:
    given = given_fields(fields)
    if not given.get("title"):
        raise UsageError("The title is empty.", 'Say what went wrong: kb capture "TITLE".')
    if derived := sorted(given.keys() & _FROM_HISTORY):
        raise UsageError(f"A capture cannot set {derived[0]}.", "Use `kb import` or `kb edit`.")
    context, minutes, non_obvious, gotcha, sessions = circumstances
    effort = sum((minutes > _LONG_MINUTES, len(given.get("files", ())) > 1, non_obvious, gotcha))
    earned = min(DEFAULT_IMPORTANCE + effort, MAX_IMPORTANCE) if effort else None
    details = {"context": context, "importance": given.pop("importance", earned)}
    draft = Entry(**given)
    failed_command = draft.commands[0] if draft.commands else ""
    diagnosis = diagnose(draft.error, failed_command) if draft.error else Diagnosis()
    return Report(draft, given, details, diagnosis, sessions)


def _count_in_a_sibling(workspace: Workspace, located: Located, report: Report) -> Captured:
    """Lest both branches bring an entry for one mistake."""
    entry, store = located
    counted = {event.id for event in entry.history}
    for event_id in [session_event_id(entry.id, session) for session in report.sessions] or [""]:
        if event_id not in counted:
            entry = queue(workspace, Located(entry, store), "seen", report.details, event_id)
    workspace.notify(f"Counted in {store.name}. `--new` makes an entry on this branch too.")
    captured = Captured(
        id=entry.id,
        created=False,
        xN=entry.xN,
        similar=[],
        regression=False,
        needs_review=entry.needs_review,
        store=store.name,
        commit=None,
        title=entry.name,
    )
    captured.standing, captured.guards = Standing(entry.advice), effects_of(entry)
    return captured


def create(
    workspace: Workspace, transaction: Transaction, report: Report, event_ids: Sequence[str]
) -> Entry:
    draft = report.draft
    entry = draft._replace(
        author=draft.author or transaction.checkout.actor,
        project=draft.project or workspace.project,
        category=draft.category or report.diagnosis.category,
        tech=draft.tech or report.diagnosis.technology,
    )
    details = {"event_id": "".join(event_ids[:1]), **report.details}
    entry = apply(
        entry, [transaction.event(entry, "captured", **details)._replace(project=entry.project)]
    )
    for event_id in distinct(event_ids)[1:]:
        entry = apply(entry, [transaction.event(entry, "seen", event_id=event_id)])
    transaction.save(entry)
    return transaction.get(entry.id)


def _recur(
    workspace: Workspace,
    transaction: Transaction,
    id_: str,
    report: Report,
    replace: bool,
    event_ids: Sequence[str],
) -> None:
    known, draft = transaction.get(id_), report.draft
    is_counted = bool(event_ids) and not _uncounted(transaction, id_, event_ids[:1])
    report.details["event_id"] = "" if is_counted else "".join(event_ids[:1])
    gave = {k: v for k, v in report.given.items() if (k, v) != ("title", known.title)}
    report.details["gave"] = marks_of(gave)
    if replace or (known.is_withdrawn and renews(known, draft)):
        if known.is_withdrawn:
            workspace.notify(f"{id_} was withdrawn. It is active again, with only this advice.")
        _replace_advice(transaction, known, report, is_counted and not known.is_withdrawn)
        return
    if outcomes_conflict(known, draft):
        workspace.notify(
            f"The outcome {draft.outcome} contradicts what {id_} says. Both are kept, and it "
            f"is marked for review: {kb_command('show', id_)}"
        )
    # What only a pending event has added is said again, since that event may yet be undone.
    folded = transaction.get_folded(known.id)
    if draft.error and has_error(known, draft.error):
        gave["error"] = known.error
    adds = {
        k: plain(v) for k, v in gave.items() if not v == getattr(known, k) == getattr(folded, k)
    }
    if draft.outcome:
        adds["outcome"] = draft.outcome
    differs = known.is_withdrawn or rule_differs(known, draft)
    if differs:  # it counts, but is no evidence for the stored rule
        adds |= {"rule": draft.advice, "needs_review": True}
        report.details["gave"] = marks_of(gave | {"rule": draft.advice, "needs_review": True})
    if is_counted:  # by a hook, which knew nothing of what this capture adds
        added = Entry(**{"severity": "low", **typed_fields(adds)})
        transaction.save(merged_with(known, added))
    else:
        transaction.record(id_, "seen", adds=adds, differs=differs and "rule", **report.details)


def _replace_advice(
    transaction: Transaction, known: Entry, report: Report, is_counted: bool
) -> None:
    """This edits the entry's file on any branch, so that every reader finds the new advice."""
    entry = known
    draft = report.draft._replace(severity=report.given.get("severity", known.severity))
    if known.is_withdrawn:
        entry = with_wording(without_advice(known), "title", draft.title)
        entry = with_status(transaction, entry, "active")
    for key in ("rule", "fix"):
        if text := getattr(draft, key):
            entry = with_wording(entry, key, text)
    entry = merged_with(entry._replace(needs_review=False), draft)
    # A capture that was told that its rule differs has been counted already.
    is_counted |= known.needs_review and draft.rule in versions_of(known, "rule")[1:]
    if known.is_withdrawn or not is_counted:
        entry = apply(entry, [transaction.event(entry, "seen", differs="rule", **report.details)])
    transaction.save(with_confidence_for_its_fix(entry, known))


def _standing(
    workspace: Workspace, located: Located, draft: Entry, opposite: list[str]
) -> Standing:
    entry, store = located
    is_selected = workspace.stores.selected is not None
    name = entry.id if is_selected else f"{store.name}:{entry.id}"
    where = ("--store", store.path) if is_selected else ()
    if entry.is_withdrawn:
        restoring = kb_command("restore", name, *where)
        return Standing(contradicts=tuple(opposite), withdrawn=True, next=restoring)
    contradicted = (entry.id, *opposite) if contradict(entry, draft) else tuple(opposite)
    if not rule_differs(entry, draft):
        return Standing(entry.advice, contradicts=contradicted)
    replacing = kb_command("edit", name, *where, "--rule", draft.advice, "--reviewed")
    return Standing(entry.advice, draft.advice, contradicted, next=replacing)
