"""Committing the changes that `kb learn` and `kb refine` propose.

kb.learning makes each `Proposal`. Here they become new entries, counts, rules and merges.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from kb.actions import capture
from kb.actions.repeats import repeated_ids
from kb.actions.transactions import given_fields, merge_into, transaction_in, with_status
from kb.actions.workspace import Located, Workspace
from kb.core.errors import KbError
from kb.core.files import list_folder
from kb.core.lints import key_of
from kb.lint.edits import with_lints
from kb.lint.proof import Proof
from kb.model.advice import contradict, with_wording
from kb.model.entry import Entry
from kb.model.fields import LISTS
from kb.model.ids import digest, entry_id, session_event_id
from kb.model.merge import are_kept_apart, distinct, may_be_one, same_wording
from kb.model.upkeep import plan_merges
from kb.model.values import as_json
from kb.redact.values import HIDDEN
from kb.store.places import Store
from kb.store.write.transaction import Transaction

# What a Proposal may ask for.
ADD = "add"  # a new lesson; a sighting if it turns out to be known
WORKAROUND = "workaround"  # the same, but `id` is the name that every clone gives it
SEEN = "seen"  # a known lesson has come up again
REFINE = "refine"  # a better rule, or a scope
RULE = "rule"  # one of the rules that a draft holds
DROP = "drop"  # a draft holds none
MERGE = "merge"  # `id` says what `other` says
CONTRADICTS = "contradicts"  # `id` says the opposite of `other`

STAND_IN_QUESTION = "Does this code break the rule?"  # for a learnt lint that failed its proof
_UNCONFIRMED = "unconfirmed"  # a folder of the store; docs/reference/format.md describes it
_WAITS_FOR_A_WITNESS = timedelta(days=90)
# The fields that each of a draft's further rules takes from it.
_OF_THE_WHOLE_DRAFT = (
    *("source", "files", "severity", "category", "tags", "project", "author", "visibility"),
    *("group", "first_seen", "last_seen", "extra"),
)


class Proposal(NamedTuple):
    """A change to the store that learning suggests, and that a person or a setting may accept."""

    action: str
    id: str = ""
    fields: Mapping[str, Any] = {}  # as `capture` takes them
    other: str = ""
    sessions: tuple[str, ...] = ()  # or commits, comments or runs; each counts the mistake once
    evidence: tuple[str, ...] = ()  # the ids of the worksheet's items or inbox records it rests on
    failures: tuple[str, ...] = ()  # the ids of the inbox's records that accepting it closes
    notes: tuple[str, ...] = ()  # what kb found as it checked, and what it left out
    said: tuple[str, ...] = ()  # the user's words that it cites, for a reader to check it against
    # For a workaround: what other clones' sightings must share, and the sessions that it helped.
    signature: str = ""
    witnesses: tuple[str, ...] = ()
    # For lints: the commits or changes to prove them on, the verdict on each, and the keys of the
    # entry's own lints that they take the place of.
    fixes: tuple[Any, ...] = ()
    proofs: tuple[Proof, ...] = ()
    replaces: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        about = {"action": self.action, "id": self.id, "other": self.other}
        lists = {
            key: as_json(getattr(self, key)) for key in ("evidence", "notes", "said", "proofs")
        }
        return about | {"fields": dict(self.fields), "sessions": len(self.sessions)} | lists


class Accepted(NamedTuple):
    """A proposal that was taken, and the entry that it made or changed."""

    id: str
    created: bool
    xN: int
    proposal: Proposal

    def as_dict(self) -> dict[str, Any]:
        return self.proposal.as_dict() | {"id": self.id, "created": self.created, "xN": self.xN}


class Learnt(NamedTuple):
    """What became of a batch of proposals."""

    accepted: list[Accepted]
    rejected: list[dict[str, str]]  # each with its "answer" and "reason"
    commits: list[str]
    dry_run: bool


def accept(
    workspace: Workspace,
    proposals: Sequence[Proposal],
    *,
    action: str = "learn",
    dry_run: bool = False,
) -> Learnt:
    """Apply proposals, with one commit for each store. `action` names the commit in `kb log`.

    A proposal that cannot be applied is listed as rejected, with the reason, and the others go on.
    """
    result = Learnt([], [], [], dry_run)
    by_store: dict[Store, list[Proposal]] = {}
    for proposal in sorted(proposals, key=lambda each: each.action == MERGE):
        try:
            by_store.setdefault(_store_for(workspace, proposal), []).append(proposal)
        except KbError as error:
            result.rejected.append({"answer": proposal.id, "reason": str(error)})
    for store, own in by_store.items():
        with transaction_in(workspace, store, dry_run=dry_run) as transaction:
            others = len(result.accepted)
            for proposal in own:
                try:
                    if accepted := _stage(workspace, transaction, proposal):
                        result.accepted.append(accepted)
                except KbError as error:
                    name = proposal.fields.get("title") or proposal.id
                    result.rejected.append({"answer": name, "reason": str(error)})
            _merge_same_rules(transaction, result.accepted[others:])
            summary = "" if result.accepted else "note a workaround that awaits a second session"
            result.commits.extend(filter(None, [transaction.commit(action, summary=summary)]))
    return result


def own_entry(workspace: Workspace, reference: str) -> Located:
    """An entry that learning may change, with its store. Raises KbError for a starter entry."""
    found = workspace.locate(reference)
    if found.store.is_built_in:
        raise KbError(f"{found.entry.id} is in the starter pack.", "`kb edit` makes your own copy.")
    return found


def _store_for(workspace: Workspace, proposal: Proposal) -> Store:
    if proposal.action in (ADD, WORKAROUND):
        return workspace.stores.destination()
    return own_entry(workspace, proposal.id).store


def _stage(workspace: Workspace, transaction: Transaction, proposal: Proposal) -> Accepted | None:
    """Add one proposal to the transaction. Returns None for a workaround that has to wait."""
    created = False
    if proposal.action == ADD:
        entry, created, _ = capture.stage(
            workspace, transaction, capture.report_of(proposal.fields, proposal.sessions)
        )
        # A lesson that comes again with a proved lint no longer needs the question that stood in.
        if not created and proposal.fields.get("proved_lints"):
            kept = (lint for lint in entry.lint if lint.get("ask") != STAND_IN_QUESTION)
            transaction.save(entry := entry._replace(lint=tuple(kept)))
    elif proposal.action == WORKAROUND:
        return _stage_workaround(workspace, transaction, proposal)
    elif proposal.action == SEEN:
        id_ = transaction.get(proposal.id).id
        entry = capture.count_once(transaction, id_, capture.event_ids_for(id_, proposal.sessions))
    elif proposal.action in (REFINE, RULE):
        entry = transaction.get(proposal.id)
        if created := proposal.action == RULE and not entry.draft:
            entry = _further_rule(transaction, proposal)
        entry = _refined(entry, proposal)
        if entry.project_only and not entry.project:
            project = workspace.project_to_record()
            entry = entry._replace(project=project, project_only=bool(project))
        transaction.save(entry)
    elif proposal.action == DROP:
        entry = transaction.get(proposal.id)
        if not entry.draft:
            raise KbError(f"{entry.id} has a rule, so it was not dropped.")
        transaction.save(entry := with_status(transaction, entry, "archived", "not a lesson"))
    else:
        entry = _stage_pair(transaction, proposal)
    return Accepted(entry.id, created, entry.xN, proposal)


def _stage_workaround(
    workspace: Workspace, transaction: Transaction, proposal: Proposal
) -> Accepted | None:
    """Make or count the entry for a workaround. Returns None if only one session has met it.

    Until a second session does, a mark in the store lets other clones know of the first. The clone
    that makes the entry words it. The others only count, so there is nothing to reconcile.
    """
    report = capture.report_of(proposal.fields, proposal.sessions)
    keys = report.keys
    if HIDDEN in report.draft.error:  # what is hidden may be all that tells it from another
        keys.pop("error", None)
    known = repeated_ids(workspace, transaction.catalog, report.draft, keys, proposal.id)
    name = digest(proposal.id, proposal.signature)
    marks = list_folder(transaction.store.file(_UNCONFIRMED))
    others = [mark.rpartition("-")[2] for mark in marks if name in mark]
    own = capture.event_ids_for(proposal.id, proposal.witnesses)
    if not known and len({*own, *others}) < 2:
        if new := [event_id for event_id in own if event_id not in others]:
            _leave_mark(workspace, transaction, f"{name}-{new[0]}", marks)
        return None
    id_ = known[0] if known else capture.free_id(transaction, report.draft.title, proposal.id)
    # Events are named after the workaround, so twins from two branches still count a session once.
    sessions = dict(
        zip(capture.event_ids_for(proposal.id, proposal.sessions), proposal.sessions, strict=True)
    )
    event_ids = [*sessions, *others]
    if known:
        by_hooks = {event.id for event in transaction.get(id_).history}
        counted = {
            e for e, session in sessions.items() if session_event_id(id_, session) in by_hooks
        }
        entry = capture.count_once(transaction, id_, [e for e in event_ids if e not in counted])
    else:
        report = report._replace(draft=report.draft._replace(id=id_))
        entry = capture.create(workspace, transaction, report, event_ids)
    return Accepted(entry.id, not known, entry.xN, proposal)


def _leave_mark(
    workspace: Workspace, transaction: Transaction, name: str, marks: list[str]
) -> None:
    """Record that one session met a workaround, and remove marks that have waited too long.

    A mark is an empty file, since git would take two with the same text for a rename.
    """
    transaction.put_file(f"{_UNCONFIRMED}/{workspace.env.today()}-{name}", "")
    oldest = (workspace.env.now() - _WAITS_FOR_A_WITNESS).date().isoformat()
    for mark in marks:
        if mark[:1].isdigit() and mark < oldest:
            transaction.remove_file(f"{_UNCONFIRMED}/{mark}")


def _stage_pair(transaction: Transaction, proposal: Proposal) -> Entry:
    """Merge two entries, or mark both for review if they contradict each other."""
    if not transaction.has(proposal.other):
        raise KbError(f"{proposal.other} is not in the same store as {proposal.id}.")
    one, other = transaction.get(proposal.id), transaction.get(proposal.other)
    if proposal.action == CONTRADICTS:
        for entry in (one, other):
            transaction.save(entry._replace(needs_review=True))
    elif contradict(one, other, loosely=True):
        raise KbError(f"{one.id} and {other.id} may advise the opposite, so they stay apart.")
    elif not may_be_one(one, other) or are_kept_apart(one, other):
        raise KbError(
            f"{one.id} and {other.id} are marked as distinct, or are for different readers."
        )
    else:
        merge_into(transaction, other.id, one.id)
    return transaction.get(one.id)


def _further_rule(transaction: Transaction, proposal: Proposal) -> Entry:
    """A new entry for a draft's second or later rule. The draft's text stays with its first."""
    draft = transaction.catalog.get(proposal.id) or transaction.get(proposal.id)
    if not (rule := given_fields(proposal.fields).get("rule")):
        raise KbError(f"{draft.id} has its first rule, and this answer gives no other.")
    if transaction.has(id_ := entry_id(rule, draft.id)):
        return transaction.get(id_)
    return Entry(id_, rule=rule, **{key: getattr(draft, key) for key in _OF_THE_WHOLE_DRAFT})


def _merge_same_rules(transaction: Transaction, accepted: list[Accepted]) -> None:
    """Merge the entries that have just been given the very same rule: they are one mistake."""
    ids = (each.id for each in accepted if each.proposal.action in (REFINE, RULE))
    refined = {entry.id: entry for entry in map(transaction.get, ids) if not entry.merged_into}
    for entry in refined.values():
        same = [e for e in refined.values() if same_wording("rule", e.advice, entry.advice)]
        same += transaction.catalog.with_key("rule", entry.advice)
        now = (transaction.get(each.id) for each in same)
        # Unlike a title in common, this was said on purpose, so imported entries are merged too.
        twins = {
            each.id: each._replace(source="")
            for each in now
            if not each.merged_into and same_wording("rule", each.advice, entry.advice)
        }
        for id_, survivor in plan_merges([sorted(twins)], twins).items():
            merge_into(transaction, survivor, id_)


def _refined(entry: Entry, proposal: Proposal) -> Entry:
    """The entry with the proposal's fields added.

    Lists only grow, but for the lints that it `replaces`. A text that is replaced stays under
    "Other versions".
    """
    fields = given_fields(proposal.fields)
    kept = tuple(lint for lint in entry.lint if key_of(lint) not in proposal.replaces)
    new = [lint for lint in fields.pop("lint", ()) if key_of(lint) not in map(key_of, kept)]
    entry = with_lints(entry._replace(lint=kept), new, fields.pop("proved_lints", ()))
    if entry.draft and "rule" in fields:  # what it quoted is still in its text
        entry = entry._replace(rule=fields["rule"], draft=False)
    for key, value in fields.items():
        old = getattr(entry, key)
        if key in LISTS:
            entry = entry._replace(**{key: distinct((*old, *value))})  # type: ignore[arg-type]
        elif not isinstance(value, str):
            entry = entry._replace(**{key: old or value})
        elif not same_wording(key, old, value):
            entry = with_wording(entry._replace(title=entry.name), key, value)
    return entry
