"""Changing one entry by an edit or by feedback, and recording how a task ended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kb.actions.observations import queue
from kb.actions.proof import project_paths, prove, refuse_claims, unrefused
from kb.actions.transactions import (
    EMPTY,
    Changed,
    Updated,
    archive_reason,
    by_field,
    given_fields,
    save_change,
    scope_paths,
    transaction_in,
    transaction_on,
    with_status,
    writable,
)
from kb.actions.workspace import Located, Workspace
from kb.core.errors import KbError, UsageError, as_usage_error, check_task
from kb.core.lints import key_of
from kb.core.project import project_root
from kb.core.text import kb_command, one_line
from kb.lint.edits import given_lints, with_lints, without_lints
from kb.lint.examples import complaints_about
from kb.lint.proof import Proof, proved_keys
from kb.model.advice import with_confidence_for_its_fix, with_wording
from kb.model.entry import Entry
from kb.model.events import Tally
from kb.model.fields import LISTS, changed_fields
from kb.model.guard_edits import as_stored, edited_guards, refuse_faulty
from kb.model.ids import random_id
from kb.model.lifecycle import is_regression
from kb.model.merge import distinct, versions_of
from kb.model.pointers import without_other_ids
from kb.model.reconcile import reconcile_content
from kb.model.values import to_items, to_text
from kb.redact import redact, redact_all
from kb.store.format.entry import parse_entry
from kb.store.format.loading import Loader
from kb.store.format.usage import TASK_CHARACTERS, queue_usage
from kb.store.places import Store
from kb.store.project_files import is_machine_path
from kb.store.write.transaction import Transaction


def edit(
    workspace: Workspace,
    /,
    reference: str,
    *,
    add: Mapping[str, Sequence[Any]] | None = None,
    remove: Mapping[str, Sequence[Any]] | None = None,
    fixed_in: str = "",
    **fields: Any,
) -> Updated:
    """Change an entry and commit it. `fields` are set, and "" clears one.

    `add` and `remove` change lists item by item, as in `add={"tags": ["fly"]}`.
    A new lint is proved against the commit `fixed_in`, or else the uncommitted change. Given no
    lint, `fixed_in` proves those that the entry has.
    """
    if not isinstance(reference, str):
        raise UsageError("The id must be a string.", "`kb list` shows the ids.")
    fields, add, remove = by_field(fields), _lists(add, "add"), _lists(remove, "remove")
    refuse_claims([*fields, *add])
    # A lint must reach its proof before any secret in it is masked. A guard or lint to remove is
    # named by any one of its texts, and so must not be read as a new one would be.
    is_setting_lints = "lint" in fields
    lints = [lint for given in (fields, add) for lint in given_lints(given.pop("lint", ()))]
    removed_lints, removed_guards = (to_items(remove.pop(key, ())) for key in ("lint", "guards"))
    changes, added, removed = _changes(fields), given_fields(add), given_fields(remove)
    added_guards = added.pop("guards", ())
    for lists in (each for each in (changes, added) if "files" in each):
        lists["files"] = scope_paths(lists["files"], workspace.env.cwd)
    if files := removed.get("files"):  # an earlier kb stored them as they were given
        removed["files"] = (*files, *scope_paths(files, workspace.env.cwd))
    if others := added.get("distinct_from"):
        added["distinct_from"] = [workspace.locate(other).entry.id for other in others]
    # Before the store is locked, since a proof may take seconds.
    proofs = _proofs(workspace, reference, lints, fixed_in)
    with transaction_on(workspace, reference) as (transaction, id_):
        edited = transaction.get(id_)
        if edited.is_by_name_only and fields.get("visibility") == "":
            raise UsageError("The visibility is empty.", "To share the entry, give team or public.")
        kept = () if is_setting_lints else without_lints(edited.lint, removed_lints)
        new = (proof.lint for proof in proofs)
        edited = with_lints(edited._replace(lint=kept), new, proved_keys(proofs))
        if changes.get("rule") in versions_of(edited, "rule"):  # the two change places
            edited = with_wording(edited, "rule", changes["rule"])
        edited = edited._replace(**changes)
        edited = _with_items(edited, added, removed)
        with as_usage_error():
            guards = edited_guards(edited.guards, added_guards, removed_guards)
        return _save(workspace, transaction, edited._replace(guards=guards))._replace(lints=proofs)


def source_of(workspace: Workspace, reference: str) -> str:
    """The text of an entry's file, to be changed and handed to `edit_source`."""
    entry, store = workspace.locate(reference)
    return Loader(store).load(entry.id).text


def edit_source(workspace: Workspace, reference: str, original: str, edited: str) -> Updated:
    """Save the `edited` text of an entry's file, which was `original` when the editor opened it.

    Changes that others made to the entry in the meantime are kept.
    """
    with transaction_on(workspace, reference) as (transaction, id_):
        before, after = parse_entry(id_, original), parse_entry(id_, edited)
        if after.history != before.history:
            raise KbError("History cannot be edited.", "Put it back; `kb undo` reverses events.")
        if after.rule != before.rule and before.draft:
            after = after._replace(draft=False)
        new = redact_all([lint for lint in after.lint if lint not in before.lint])
        if new and (faults := complaints_about(new, project_paths(workspace))):
            raise UsageError(" ".join(faults.values()))
        after = with_lints(after._replace(proved_lints=before.proved_lints))
        changed = changed_fields(before, after)
        figures = {key: changed[key] for key in Tally._fields if key in changed}
        entry = reconcile_content(before, transaction.get(id_), after)._replace(**figures)
        return _save(workspace, transaction, entry, layout=edited)


def feedback(
    workspace: Workspace,
    reference: str,
    *,
    worked: bool = False,
    failed: str | None = None,
    better: str | None = None,
    seen: bool = False,
    irrelevant: bool = False,
    wrong: bool = False,
    context: str = "",
) -> Updated:
    """Record how an entry served. Its confidence and its count follow.

    `worked` says that its fix did. `failed` is something that was tried in vain, and `better` is a
    better fix. `seen` says that the mistake happened again, and `irrelevant` that the entry had no
    bearing. `wrong` withdraws its advice, with `context` as the reason.
    """
    events = _events_for(seen, failed, better, worked, irrelevant)
    if wrong and (worked or better):
        raise UsageError("Advice that is wrong is withdrawn whole.", "Leave out worked and better.")
    if not events and not wrong:
        options = "--worked, --failed TEXT, --better FIX, --seen, --irrelevant or --wrong"
        raise UsageError("There is no feedback.", f"Give {options}.")
    located = workspace.locate(reference)
    # Another worktree's branch is not ours to commit on.
    if not wrong and (workspace.env.is_automatic or located.store.is_borrowed):
        return _queue_feedback(workspace, located, events, to_text(context))
    with transaction_on(workspace, reference) as (transaction, id_):
        regression = seen and is_regression(transaction.get(id_))
        if regression:
            events["seen"]["regression"] = True
        for kind, details in events.items():
            transaction.record(id_, kind, context=to_text(context), **details)
        entry = transaction.get(id_)
        if wrong and not entry.is_withdrawn:
            reason = archive_reason(context, wrong=True)
            before, entry = entry, with_status(transaction, entry, "archived", reason)
            save_change(workspace, transaction, before, entry)
        kinds = ", ".join([*events, "wrong"] if wrong else events)
        changed = transaction.has_changes
        commit = transaction.commit("feedback", summary=f"feedback {id_} ({kinds})")
    if entry.is_withdrawn and not wrong:
        restore = kb_command("restore", id_)
        workspace.notify(f"{id_} stays withdrawn. If its advice is right: {restore}")
    return Updated.of(entry, transaction.store, commit, changed, regression)


def done(workspace: Workspace, task: str, *, mistake: str = "") -> Changed:
    """Record that a task ended, and the mistake if it went wrong, for the track record."""
    check_task(task)
    if not task.strip():
        raise UsageError("The task is empty.", 'Describe it: kb done "deploy to fly".')
    store, id_ = workspace.stores.destination(), ""
    if mistake:
        entry, holder = workspace.locate(mistake)
        # The outcome names the entry, so it goes only where the entry may be seen.
        store, id_ = writable(workspace, holder), entry.id
    task = one_line(redact(to_text(task)), TASK_CHARACTERS)
    outcome = {"id": random_id(), "day": workspace.env.today(), "task": task, "mistake": id_}
    commit = None
    is_among_code = store.lives_with_code or store.is_borrowed
    if is_among_code or (workspace.env.is_automatic and store.exists):
        queue_usage(store, outcome)  # it rides along with the next change
    else:
        with transaction_in(workspace, store) as transaction:
            queue_usage(store, outcome)
            commit = transaction.commit("done", summary="record usage", flush=True)
    return Changed([id_] if id_ else [], [commit] if commit else [])


def _queue_feedback(
    workspace: Workspace, located: Located, events: dict[str, dict[str, Any]], context: str
) -> Updated:
    """Leave the feedback for the store's next commit, where this request may not make one."""
    entry, store = located
    if store.is_built_in:  # only someone who means to should copy it into their store
        return Updated.of(entry, store, None, changed=False)
    regression = "seen" in events and is_regression(entry)
    for kind, details in events.items():
        details |= {"context": context, "auto": workspace.env.is_automatic}
        details["regression"] = regression and kind == "seen"
        entry = queue(workspace, Located(entry, store), kind, details)
    if not workspace.env.is_automatic:
        workspace.notify(f"It counts now, and is committed with the next change in {store.name}.")
    return Updated.of(entry, store, None, True, regression)


def _lists(given: Mapping[str, Any] | None, argument: str) -> dict[str, Any]:
    """The items of `add` or `remove`, by field. Raises UsageError for a field that is no list."""
    if not isinstance(given, Mapping | None):
        raise UsageError(f"`{argument}` must be a mapping.", 'Give one such as {"tags": ["fly"]}.')
    lists = by_field(given or {})
    for key in (key for key in lists if key not in LISTS):
        cause = f"`{argument}` takes only lists, and {key} is not one."
        raise UsageError(cause, f"Set it with {key}=VALUE.")
    return lists


def _changes(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The values that an edit sets. An empty one puts its field back to the default."""
    cleared = {key: getattr(Entry(), key) for key, value in fields.items() if value in EMPTY}
    changes = cleared | given_fields(fields)
    if changes.get("rule"):
        changes.setdefault("draft", False)
    if reason := changes.get("archive_reason"):
        changes["archive_reason"] = archive_reason(reason, wrong=False)
    return changes


def _with_items(entry: Entry, added: Mapping[str, Any], removed: Mapping[str, Any]) -> Entry:
    """The entry with items added to its lists, and then others removed."""
    lists: dict[str, Any] = {}
    for key in added.keys() | removed.keys():
        items = distinct((*getattr(entry, key), *added.get(key, ())))
        lists[key] = tuple(item for item in items if item not in removed.get(key, ()))
    return entry._replace(**lists)


def _proofs(
    workspace: Workspace, reference: str, lints: Sequence[Any], fixed_in: str
) -> tuple[Proof, ...]:
    """The verdicts on an edit's lints or, given only a fix, on the entry's unproved ones."""
    if not (lints or fixed_in):
        return ()
    entry = workspace.locate(reference).entry
    if lints:
        return unrefused(prove(workspace, lints, fixed_in, entry.lint))
    unproved = [lint for lint in entry.lint if key_of(lint) not in entry.proved_lints]
    if not unproved:
        raise UsageError(f"{entry.id} has no unproved lint.", "Give one with --lint JSON.")
    proofs = prove(workspace, unproved, fixed_in)
    return tuple(proof for proof in proofs if not proof.refusal) or unrefused(proofs)


def _events_for(
    seen: bool, failed: str | None, better: str | None, worked: bool, irrelevant: bool
) -> dict[str, dict[str, Any]]:
    """The details of each event to record, by its kind."""
    if any(text is not None and not text.strip() for text in (failed, better)):
        raise UsageError("The feedback's text is empty.", "Say what was tried.")
    possible: list[tuple[object, str, dict[str, Any]]] = [
        (seen, "seen", {}),
        (failed, "failed", {"tried": to_text(failed).strip()}),
        (better, "bettered", {"fix": to_text(better).strip()}),
        (worked, "worked", {}),
        (irrelevant, "irrelevant", {}),
    ]
    return {kind: details for is_given, kind, details in possible if is_given}


def _save(
    workspace: Workspace, transaction: Transaction, edited: Entry, layout: str = ""
) -> Updated:
    """Check an edited entry against the stored one, and commit it."""
    current, store = transaction.get(edited.id), transaction.store
    if not edited.name.strip():
        raise UsageError("An entry needs a title or a rule.", "Keep one of them.")
    if edited.xN < current.xN:
        raise UsageError("A count cannot be lowered by hand.", "`kb undo` reverses events.")
    edited = edited._replace(guards=as_stored(edited.guards, current.guards))
    changed_guards = [guard for guard in edited.guards if guard not in current.guards]
    refuse_faulty(changed_guards, partial(is_machine_path, project_root(workspace.env.cwd)))
    edited = with_confidence_for_its_fix(edited, current)
    _refuse_private_ids(workspace, store, set(edited.distinct_from) - set(current.distinct_from))
    if edited.status != current.status:
        unchanged = edited._replace(status=current.status)
        edited = with_status(transaction, unchanged, edited.status, edited.archive_reason)
    if not store.is_shared and edited.visibility != "private":
        return _publish(workspace, transaction, edited)
    routed = workspace.stores.destination(edited.visibility, edited.group)
    has_own_store = bool(edited.group) and routed.group == edited.group
    if edited.group != current.group and has_own_store and routed is not store:
        raise KbError(
            f"The group {edited.group} has its own store, and an entry never moves.",
            f"Use `{kb_command('capture', (), '--group', edited.group)}`, and archive this one.",
        )
    save_change(workspace, transaction, current, edited, layout)
    workspace.warn_of_lapses(edited, store)
    changed = transaction.has_changes
    return Updated.of(transaction.get(edited.id), store, transaction.commit("edit"), changed)


def _refuse_private_ids(workspace: Workspace, store: Store, ids: set[str]) -> None:
    """Raise if a store that others read would name an entry that only the user can see.

    An id is made from a title, so it gives the title away.
    """
    personal, private = workspace.stores.personal, workspace.stores.private
    unshared = [
        each for each in (personal, private) if store not in (each, private) and each.exists
    ]
    for id_ in ids:
        is_unshared = any(workspace.catalog(each).has_file(id_) for each in unshared)
        if is_unshared and not workspace.catalog(store).has_file(id_):
            raise KbError(
                f"{id_} is not shared, and its id would show in {store.name}.",
                "Give --distinct-from to that entry instead: a mark on either one is enough.",
            )


def _publish(workspace: Workspace, private: Transaction, entry: Entry) -> Updated:
    """Move a private entry to the store where a capture would go."""
    store = workspace.stores.destination(entry.visibility, entry.group)
    if not store.is_shared:
        raise UsageError("The private store holds only private entries.", "Leave out --store.")
    with transaction_in(workspace, store) as shared:
        if shared.has(entry.id):
            raise KbError(f"{store.name} already has {entry.id}.", "Edit that entry instead.")
        shared.save(without_other_ids(entry))
        commit = shared.commit("publish")
    private.move_out(entry.id)
    return Updated.of(entry, store, commit, True)
