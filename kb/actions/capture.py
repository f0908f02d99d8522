"""Recording a mistake: as a new entry, or as a recurrence of a known one.

`report_of` checks what the caller gave and masks its secrets. `stage` looks for an entry about the
same mistake, and adds to that or makes a new one. `capture` does both, commits, and then names the
entries that are similar or say the opposite.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from kb.actions.observations import queue
from kb.actions.proof import prove, refuse_claims, unrefused
from kb.actions.repeats import alike, has_error, plain_repeat_in_a_sibling, repeated_ids
from kb.actions.transactions import by_field, given_fields, scope_paths, transaction_in, with_status
from kb.actions.workspace import Located, Workspace
from kb.core.errors import KbError, UsageError, check_output
from kb.core.lints import ERROR, key_of, level_of
from kb.core.project import project_root
from kb.core.text import kb_command
from kb.diagnose.diagnosis import diagnose
from kb.diagnose.excerpt import pointed_lines
from kb.diagnose.result import Diagnosis
from kb.error_log import swallowing
from kb.lint.edits import given_lints, with_lints
from kb.lint.proof import Proof, proved_keys
from kb.model.advice import (
    contradict,
    renews,
    rule_differs,
    with_confidence_for_its_fix,
    with_wording,
    without_advice,
)
from kb.model.entry import Entry
from kb.model.events import DEFAULT_IMPORTANCE, MAX_IMPORTANCE
from kb.model.fields import plain
from kb.model.guard_edits import as_stored, effects_of, refuse_faulty
from kb.model.ids import entry_id, random_id, session_event_id
from kb.model.lifecycle import apply, is_regression, with_additions
from kb.model.merge import (
    distinct,
    id_seed,
    keys_of,
    may_be_one,
    merged_with,
    outcomes_conflict,
    versions_of,
)
from kb.model.undo import marks_of
from kb.model.values import to_text
from kb.search.similar import opposite_entries
from kb.store.project_files import is_machine_path
from kb.store.write.transaction import Transaction

_FROM_HISTORY = ("status", "xN", "confidence", "first_seen", "last_seen")
_OF_LINTS = ("lint", "proved_lints")
_LONG_MINUTES = 30


class Captured(NamedTuple):
    """The entry that a capture made or counted, and how the given advice stands beside it."""

    id: str
    created: bool
    xN: int
    similar: list[str]
    regression: bool
    needs_review: bool
    store: str
    commit: str | None
    title: str  # the entry's, which for a recurrence may not be the one given
    rule: str = ""  # the entry's, unless it is withdrawn
    differing_rule: str = ""  # the one given, if the entry has kept another
    contradicts: tuple[str, ...] = ()  # the ids of entries that advise the opposite
    withdrawn: bool = False
    next: str = ""  # the command that makes the given advice stand, if it does not
    key_lines: tuple[str, ...] = ()  # those of the given error that kb knows it by
    guards: tuple[dict[str, Any], ...] = ()  # the entry's, each with its `action` and `effect`
    lints: tuple[Proof, ...] = ()  # the verdict on each lint that was given


class Report(NamedTuple):
    """One capture, checked and ready to store.

    Its `draft` is the entry that it would make. It is unrelated to the field `Entry.draft`.
    """

    draft: Entry
    given: tuple[str, ...]  # the fields of the draft that the caller set
    details: dict[str, Any]  # of its event
    diagnosis: Diagnosis
    sessions: Sequence[str]

    @property
    def keys(self) -> dict[str, str]:
        """The title, error fingerprint and so on by which the same mistake is looked up."""
        return keys_of(self.draft, self.diagnosis.fingerprint)

    @property
    def addition(self) -> Entry:
        """The draft to merge into a known entry. A severity that nobody gave raises nothing."""
        return self.draft if "severity" in self.given else self.draft._replace(severity="low")


class _Recurrence(NamedTuple):
    """A capture of a mistake that has an entry already."""

    known: Entry
    draft: Entry
    said: dict[str, Any]  # the fields that the caller set, but for a title that is the entry's
    details: dict[str, Any]  # of its `seen` event
    is_counted: bool  # a hook has counted it in this session, so it needs no event


def capture(
    workspace: Workspace,
    /,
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
    fixed_in: str = "",
    **fields: Any,
) -> Captured:
    """Record a mistake. `fields` are an entry's keys, such as rule, fix, error and tags.

    With `replace`, the rule and the fix take the place of those of a known entry.
    `key_lines` says which lines of `error` to keep: numbers, ranges such as "12-14", or text.
    `sessions` names the agent sessions that made the mistake; each counts once.
    Each `lint` is proved against the commit `fixed_in`, or else the uncommitted change.
    """
    refuse_claims(fields)
    fields = by_field({"title": title, **fields})
    lints = given_lints(fields.pop("lint", ()))  # they must reach their proof unmasked
    if key_lines:
        fields["error"] = _lines_of(to_text(fields.get("error")), key_lines)
    effort = sum((minutes > _LONG_MINUTES, non_obvious, gotcha))
    report = report_of(fields, sessions, context=context, effort=effort)
    root = project_root(workspace.env.cwd)
    refuse_faulty(as_stored(report.draft.guards), partial(is_machine_path, root))
    if replace and (new or not (report.draft.rule or report.draft.fix)):
        raise UsageError("There is nothing to replace.", "Give --rule or --fix, without --new.")
    store = workspace.stores.destination(report.draft.visibility, report.draft.group)
    if fixed_in and not lints:
        workspace.notify("--fixed-in proves lints, and no --lint was given.")
    proofs = unrefused(prove(workspace, lints, fixed_in))
    draft = with_lints(report.draft, (proof.lint for proof in proofs), proved_keys(proofs))
    draft = draft._replace(files=scope_paths(draft.files, workspace.env.cwd))
    draft = draft if store.is_shared else draft._replace(visibility="private")
    report, keys = report._replace(draft=draft), report.keys
    is_plain = not (new or replace)
    if is_plain and (known := plain_repeat_in_a_sibling(workspace, store, report.addition, keys)):
        return _count_in_a_sibling(workspace, known, report)._replace(lints=proofs)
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
    if not entry.gives_a_rule:
        adding = kb_command("edit", entry.id, "--rule", "WHAT TO DO")
        workspace.notify(f"It has no rule, so only recall shows it. Add one: {adding}")
    result = _result_for(Located(entry, store))._replace(
        created=created,
        similar=[id_ for id_ in distinct(similar) if id_ not in (entry.id, *opposite)],
        regression=regression,
        commit=commit,
        contradicts=tuple(opposite),
        key_lines=report.diagnosis.key_lines,
        lints=proofs,
    )
    return _with_verdict(workspace, result, Located(entry, store), draft)


def stage(
    workspace: Workspace,
    transaction: Transaction,
    report: Report,
    new: bool = False,
    replace: bool = False,
    near: Sequence[str] = (),
) -> tuple[Entry, bool, bool]:
    """Add a capture to a transaction, as a recurrence of a known entry or else as a new one.

    Returns the entry, whether it is new, and whether a mistake that was thought solved is back.
    With `new` the entry is always a new one, marked as distinct from those that are `near`.
    """
    ids = _usual_ids(workspace, transaction, report)
    matches = repeated_ids(workspace, transaction.catalog, report.draft, report.keys, *ids)
    known = transaction.get(matches[0]) if matches and not new else None
    guards = as_stored(report.draft.guards, known.guards if known else ())
    report = report._replace(draft=report.draft._replace(guards=guards))
    if known:
        return _recur(workspace, transaction, known, report, replace), False, is_regression(known)
    id_ = free_id(transaction, report.draft.title, "" if new else ids[0])
    others = distinct([*matches, *near, *_namesakes(transaction, report)])
    report = report._replace(draft=report.draft._replace(id=id_, distinct_from=others))
    return create(workspace, transaction, report, event_ids_for(id_, report.sessions)), True, False


def event_ids_for(id_: str, sessions: Sequence[str]) -> list[str]:
    """The id of the event that counts this entry's mistake, for each of these sessions.

    A hook that sees the mistake in a session makes the same id, so it is never counted twice.
    """
    return [session_event_id(id_, session) for session in sessions]


def free_id(transaction: Transaction, title: str, usual_id: str) -> str:
    """The id for a new entry: `usual_id` if it may be used, or else a random one.

    On the default branch, clones that meet the same mistake give it the same id, and git merges
    them. On another branch, or if that id is taken or "", the entry gets an id of its own.
    """
    is_free = usual_id and transaction.checkout.on_default_branch and not transaction.has(usual_id)
    return usual_id if is_free else entry_id(title, random_id())


def count_once(transaction: Transaction, id_: str, event_ids: Sequence[str]) -> Entry:
    """Add a `seen` event for each of these ids that the entry lacks, and return the entry."""
    for event_id in _uncounted(transaction, id_, event_ids):
        transaction.record(id_, "seen", event_id=event_id)
    return transaction.get(id_)


def report_of(
    fields: Mapping[str, Any], sessions: Sequence[str], *, context: str = "", effort: int = 0
) -> Report:
    """Check a capture's fields, mask their secrets and diagnose the error. Raises UsageError.

    `effort` counts the signs that the lesson was hard won, such as time lost. Each adds one to the
    importance, as does naming several files, unless the caller gave an importance.
    """
    given = given_fields(fields)
    if not given.get("title"):
        raise UsageError("The title is empty.", 'Say what went wrong: kb capture "TITLE".')
    if derived := sorted(given.keys() & _FROM_HISTORY):
        raise UsageError(f"A capture cannot set {derived[0]}.", "Use `kb import` or `kb edit`.")
    effort += len(given.get("files", ())) > 1
    earned = min(DEFAULT_IMPORTANCE + effort, MAX_IMPORTANCE) if effort else None
    details = {"context": context, "importance": given.pop("importance", earned)}
    draft = Entry(**given)
    failed_command = draft.commands[0] if draft.commands else ""
    diagnosis = diagnose(draft.error, failed_command) if draft.error else Diagnosis()
    return Report(draft, tuple(given), details, diagnosis, sessions)


def create(
    workspace: Workspace, transaction: Transaction, report: Report, event_ids: Sequence[str]
) -> Entry:
    """Add a new entry to the transaction, and return it.

    The author, project, category and technology are filled in if the caller gave none. The first of
    `event_ids` names the capture, and each further one counts the mistake again.
    """
    draft = report.draft
    entry = draft._replace(
        author=draft.author or transaction.checkout.actor,
        project=draft.project or workspace.project,
        category=draft.category or report.diagnosis.category,
        tech=draft.tech or report.diagnosis.technology,
    )
    first = "".join(event_ids[:1])
    captured = transaction.event(entry, "captured", event_id=first, **report.details)
    entry = apply(entry, [captured._replace(project=entry.project)])
    for event_id in distinct(event_ids)[1:]:
        entry = apply(entry, [transaction.event(entry, "seen", event_id=event_id)])
    transaction.save(entry)
    return transaction.get(entry.id)


def _usual_ids(workspace: Workspace, transaction: Transaction, report: Report) -> Sequence[str]:
    """The id that any clone would give this mistake, and then that id without the project.

    Two clones that give two lessons one id would merge them, so a shared store adds the project.
    """
    draft, key_line = report.draft, report.diagnosis.key_line
    project = "" if transaction.store.lives_with_code else draft.project or workspace.project
    return distinct(entry_id(draft.title, id_seed(draft, key_line, name)) for name in (project, ""))


def _namesakes(transaction: Transaction, report: Report) -> list[str]:
    """The ids of entries with this title or error, which a sweep would merge with the new one."""
    return [
        other.id
        for kind, value in report.keys.items()
        if kind in ("title", "error")
        for other in transaction.catalog.with_key(kind, value)
        if may_be_one(report.draft, other)
    ]


def _uncounted(transaction: Transaction, id_: str, event_ids: Sequence[str]) -> list[str]:
    """Those of the events' ids that the entry's history does not have yet."""
    history = transaction.with_all_events(transaction.get(id_)).history if event_ids else ()
    counted = {event.id for event in history}
    return [event_id for event_id in distinct(event_ids) if event_id not in counted]


def _lines_of(error: str, key_lines: Sequence[str | int] | str) -> str:
    """Only those lines of the error that `key_lines` points at."""
    if not error:
        raise UsageError("There is no error to point into.", "Give --error-file or --from.")
    check_output(len(error))
    return pointed_lines(error, [key_lines] if isinstance(key_lines, str | int) else key_lines)


def _count_in_a_sibling(workspace: Workspace, located: Located, report: Report) -> Captured:
    """Count the capture in another worktree's entry, so that two branches do not each add one."""
    entry, store = located
    counted = {event.id for event in entry.history}
    for event_id in event_ids_for(entry.id, report.sessions) or [""]:
        if event_id not in counted:
            entry = queue(workspace, Located(entry, store), "seen", report.details, event_id)
    workspace.notify(f"Counted in {store.name}. `--new` makes an entry on this branch too.")
    return _result_for(Located(entry, store))


def _recur(
    workspace: Workspace, transaction: Transaction, known: Entry, report: Report, replace: bool
) -> Entry:
    """Count a known mistake again, once for each session, and return its entry.

    What the capture says is added to the entry. It takes the place of the entry's advice only with
    `replace`, or if that advice was withdrawn and this is different.
    """
    event_ids = event_ids_for(known.id, report.sessions)
    first = "".join(_uncounted(transaction, known.id, event_ids[:1]))
    given = ((key, getattr(report.draft, key)) for key in (*report.given, *_OF_LINTS))
    said = {key: value for key, value in given if (key, value) != ("title", known.title)}
    details = {"regression": is_regression(known), "event_id": first, "gave": marks_of(said)}
    is_counted = bool(event_ids) and not first
    again = _Recurrence(known, report.addition, said, report.details | details, is_counted)
    if replace or (known.is_withdrawn and renews(known, report.draft)):
        _replace_advice(workspace, transaction, again)
    else:
        _add_to_advice(workspace, transaction, again)
    return count_once(transaction, known.id, event_ids[1:])


def _add_to_advice(workspace: Workspace, transaction: Transaction, again: _Recurrence) -> None:
    """Record a sighting that carries what is new, such as a tag or a dead end.

    The stored rule stands. A capture that gives another rule still counts, but it marks the entry
    for review, and is no evidence for the stored rule.
    """
    known, draft, said, details, is_counted = again
    if outcomes_conflict(known, draft):
        workspace.notify(
            f"The outcome {draft.outcome} contradicts what {known.id} says. Both are kept, and it "
            f"is marked for review: {kb_command('show', known.id)}"
        )
    if draft.error and has_error(known, draft.error):  # the same, but for paths and times
        said = said | {"error": known.error}
    if (linted := _with_lints_of(known, draft)) != known:
        # Not in the event: a kb that knows no lints would drop them as it folds that.
        transaction.save(known := linted)
    said = {key: value for key, value in said.items() if key not in _OF_LINTS}
    news = _news(said, known, transaction.get_folded(known.id))
    if known.is_withdrawn or rule_differs(known, draft):
        dispute = {"rule": draft.advice, "needs_review": True}
        news |= dispute
        details = {"differs": "rule", **details, "gave": marks_of(again.said | said | dispute)}
    if is_counted:  # by a hook, which knew nothing of what this capture adds
        transaction.save(with_additions(known, news))
    else:
        transaction.record(known.id, "seen", adds=news, **details)


def _with_lints_of(entry: Entry, draft: Entry) -> Entry:
    """The entry with a recurrence's lints, except a question that would replace an error."""
    errors = {key_of(lint) for lint in entry.lint if level_of(lint) == ERROR}
    added = [lint for lint in draft.lint if level_of(lint) == ERROR or key_of(lint) not in errors]
    return with_lints(entry, added, draft.proved_lints) if added else entry


def _news(said: Mapping[str, Any], known: Entry, in_file: Entry) -> dict[str, Any]:
    """The fields that tell the entry something new, as JSON values. An outcome always does.

    What only a pending event has added is not yet `in_file`, and may be undone, so it is news too.
    """
    return {
        key: plain(value)
        for key, value in said.items()
        if key == "outcome" or value != getattr(known, key) or value != getattr(in_file, key)
    }


def _replace_advice(workspace: Workspace, transaction: Transaction, again: _Recurrence) -> None:
    """Make the capture's rule and fix those of the entry, which is active again if withdrawn.

    This edits the entry's file on any branch, so that every reader finds the new advice.
    """
    entry = known = again.known
    draft = again.draft
    if known.is_withdrawn:
        workspace.notify(f"{known.id} was withdrawn. It is active again, with only this advice.")
        entry = with_wording(without_advice(known), "title", draft.title)
        entry = with_status(transaction, entry, "active")
    for key in ("rule", "fix"):
        if text := getattr(draft, key):
            entry = with_wording(entry, key, text)
    entry = _with_lints_of(entry._replace(needs_review=False), draft)
    entry = merged_with(entry, draft._replace(lint=(), proved_lints=()))
    # Someone who was told that their rule differs, and now insists, has been counted already.
    is_insisting = known.needs_review and draft.rule in versions_of(known, "rule")[1:]
    if known.is_withdrawn or not (again.is_counted or is_insisting):
        entry = apply(entry, [transaction.event(entry, "seen", differs="rule", **again.details)])
    transaction.save(with_confidence_for_its_fix(entry, known))


def _result_for(located: Located) -> Captured:
    """The result of a plain recurrence that made no commit."""
    entry, store = located
    return Captured(
        id=entry.id,
        created=False,
        xN=entry.xN,
        similar=[],
        regression=False,
        needs_review=entry.needs_review,
        store=store.name,
        commit=None,
        title=entry.name,
        rule=entry.advice,
        guards=effects_of(entry),
    )


def _with_verdict(
    workspace: Workspace, result: Captured, located: Located, draft: Entry
) -> Captured:
    """The result, saying whether the given advice stands and, if not, which command makes it."""
    entry, store = located
    is_selected = workspace.stores.selected is not None
    name = entry.id if is_selected else f"{store.name}:{entry.id}"
    where = ("--store", store.path) if is_selected else ()
    if entry.is_withdrawn:
        return result._replace(rule="", withdrawn=True, next=kb_command("restore", name, *where))
    if contradict(entry, draft):
        result = result._replace(contradicts=(entry.id, *result.contradicts))
    if not rule_differs(entry, draft):
        return result
    replacing = kb_command("edit", name, *where, "--rule", draft.advice, "--reviewed")
    return result._replace(differing_rule=draft.advice, next=replacing)
