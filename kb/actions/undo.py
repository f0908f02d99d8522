"""Taking one of kb's commits back, as a new commit.

Unlike `git revert`, this works field by field and event by event, so later changes to the same
entry stay. An entry that the commit made is archived, and never deleted.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from kb.actions.transactions import Changed, transaction_in, with_status
from kb.actions.workspace import Workspace
from kb.core.errors import KbError
from kb.core.text import kb_command
from kb.model.entry import Entry
from kb.model.events import in_force
from kb.model.lifecycle import apply
from kb.model.sealing import SUMMARY_ID
from kb.model.undo import reverse
from kb.store.git.log import Commit, Log, Message
from kb.store.git.repository import Git
from kb.store.places import Store
from kb.store.write.transaction import Transaction
from kb.store.write.writer import Writer

_CREATING = ("capture", "import", "learn", "refine", "changes")
_ON_ONE_ENTRY = ("capture", "feedback")  # several share a commit if git refused the first
_PICK = "Pick one from `kb log`"


class _Target(NamedTuple):
    """A commit that could be undone, and what its message says that it did."""

    store: Store
    change: Commit
    message: Message
    is_undone: bool


def undo(workspace: Workspace, commit: str = "", *, dry_run: bool = False) -> Changed:
    """Reverse one of kb's commits as a new one: by default, the last made in this clone."""
    target = _named(workspace, commit) if commit else _last(workspace, dry_run)
    commit, message = target.change.commit, target.message
    name, ids, log = f"{commit[:7]} ({target.change.subject})", message.entries, Log(target.store)
    if target.is_undone:
        return Changed([], [], dry_run, f"{name} is already undone.")
    if message.action == "publish":
        raise KbError(
            f"{name} is in the shared store's history, where undo cannot make it private.",
            "If it was not pushed, drop that commit with git; else use `kb archive`.",
        )
    if commit in log.shallow_boundary():
        raise KbError(f"This shallow clone lacks what came before {name}.", "Fetch it all.")
    before = log.entries_at(f"{commit}^", ids, all_events=True)
    after = log.entries_at(commit, ids, all_events=True)
    with transaction_in(workspace, target.store, dry_run=dry_run) as transaction:
        undone = [
            entry.id
            for entry in filter(None, map(after.get, ids))
            if _reverse(workspace, transaction, message, before.get(entry.id), entry)
        ]
        summary = f"undo {message.change}"
        made = transaction.commit("undo", summary=summary, undoes=commit)
    if not undone:
        return Changed([], [], dry_run, f"Nothing is left to undo of {name}.")
    verb = "Would undo" if dry_run else "Undid"
    return Changed(undone, [made] if made else [], dry_run, f"{verb} {name}.")


def _stores_with_a_log(workspace: Workspace) -> list[Store]:
    return [each.store for each in workspace.own_catalogs(private=True) if each.store.root]


def _named(workspace: Workspace, revision: str) -> _Target:
    """The change that a revision names, in the first store that has such a commit."""
    for store in _stores_with_a_log(workspace):
        if wanted := Git.of(store).commit_id(revision):
            for target in _targets(store):
                if target.change.commit == wanted:
                    return target
            cause = f"{revision} is not a change that kb made to entries on this branch."
            raise KbError(cause, f"{_PICK}, or use `git revert`.")
    raise KbError(f"No store has a commit {revision!r}.", f"{_PICK}.")


def _last(workspace: Workspace, dry_run: bool) -> _Target:
    """The newest change that this clone made and has not undone, in any of its stores."""
    latest: list[_Target] = []
    for store in _stores_with_a_log(workspace):
        # If the last change has no commit, an older one must not be taken for it.
        if not _is_committed(workspace, store, dry_run):
            cause = f"The last change in {store.name} may not be committed."
            raise KbError(cause, f"{_PICK}, or use `kb archive` or `kb edit`.")
        log = Log(store)
        if not (made_here := log.made_here()):
            continue
        for target in _targets(store):
            change = target.change
            is_own = change.fingerprint in made_here and target.message.action != "undo"
            if is_own and not target.is_undone:
                _refuse_if_a_later_commit_is_gone(change, log, made_here)
                latest.append(target)
                break
    if not latest:
        raise KbError("There is no change of this clone's to undo.", f"{_PICK}.")
    last = max(latest, key=lambda target: target.change.time)
    if len(last.message.entries) > 1 and last.message.action in (*_ON_ONE_ENTRY, "changes"):
        all_of_it = kb_command("undo", last.change.commit[:7])
        raise KbError(
            f"The last commit ({last.change.subject}) holds several changes.",
            f"`{all_of_it}` reverses them all. For one, use `kb archive` or `kb edit`.",
        )
    return last


def _refuse_if_a_later_commit_is_gone(
    last: Commit, log: Log, made_here: Mapping[str, Message | None]
) -> None:
    """Raise if this clone made a later change whose commit is no longer on the branch.

    A squash takes commits away and leaves their changes. `last` is then not what the user means.
    """
    changed_since = set(log.changed_ids(last.commit))
    undone = set[str]()
    for later in takewhile(last.fingerprint.__ne__, made_here):
        if not (message := made_here[later]):
            continue
        if message.undoes:
            undone.add(log.fingerprint_of(message.undoes))
        elif later in undone or changed_since.isdisjoint(message.entries):
            continue
        elif not any(change.fingerprint == later for change in log.commits()):
            fate = "was squashed, rewritten or made on another branch"
            cause = f"The last change, to {message.entries[0]}, {fate}."
            raise KbError(cause, f"{_PICK}, or use `kb archive` or `kb edit`.")


def _is_committed(workspace: Workspace, store: Store, dry_run: bool) -> bool:
    """Whether all of kb's changes to the store are in commits, after committing any leftovers."""
    with transaction_in(workspace, store, dry_run=dry_run) as transaction:
        checkout = transaction.checkout
        if not checkout.settings.commit and store is workspace.stores.destination():
            return False
        if isinstance(checkout, Writer):
            return checkout.commit_leftovers() is None
        return not checkout.has_leftovers


def _reverse(
    workspace: Workspace,
    transaction: Transaction,
    message: Message,
    before: Entry | None,
    after: Entry,
) -> bool:
    """Stage the undoing of what a commit did to one entry. Returns whether anything changes."""
    own = {*message.events, *_baselines_by_hand(message, before, after)}
    now = transaction.with_all_events(transaction.get_alone(after.id))
    events = [event for event in in_force(now.history) if event.id in own]
    if now.merged_into != after.merged_into and any(event.kind == "merged" for event in events):
        raise KbError(f"{now.id} has since been merged into another.", "Undo that merge first.")
    if before is None and message.action in _CREATING:
        entry = now if now.is_withdrawn else with_status(transaction, now, "archived", "undone")
        if now.xN > after.xN:
            restoring = kb_command("restore", now.id)
            workspace.notify(f"{now.id} has been seen since. `{restoring}` brings it back.")
    elif transaction.are_pending(now.id, [event.id for event in events]):
        if before and (before.lint, before.proved_lints) != (after.lint, after.proved_lints):
            # A recurrence puts its lints in the file, and all else in its event.
            before = after._replace(lint=before.lint, proved_lints=before.proved_lints)
            transaction.save(reverse(before, after, transaction.get(now.id), is_recurrence=True)[0])
        for event in events:  # replay skips all that they say
            transaction.record(now.id, "undone", event=event.id)
        return True
    else:
        # With nothing before it, the commit copied a starter entry in order to change it.
        before = before or workspace.catalog(workspace.stores.starter).get(after.id) or after
        # Queued events that the commit took along are not part of the change.
        others = [e for e in after.history if e.id not in own and "via" not in e.details]
        is_recurrence = any(event.kind == "seen" for event in events)
        entry, left = reverse(apply(before, others), after, now, is_recurrence=is_recurrence)
        for key in left:
            workspace.notify(f"Left the {key} of {now.id} as given again or changed since.")
    for event in events:
        entry = apply(entry, [transaction.event(entry, "undone", event=event.id)])
    if entry != now:
        transaction.save(entry)
    return entry != now


def _baselines_by_hand(message: Message, before: Entry | None, after: Entry) -> set[str]:
    """The ids of the baselines that an edit added. The commit of a hand edit lists no events."""
    if not before or message.action != "edit":
        return set()
    known = {SUMMARY_ID, *(event.id for event in before.history)}
    return {event.id for event in after.history if event.kind == "baseline"} - known


def _targets(store: Store) -> Iterator[_Target]:
    """The commits in which kb changed entries, newest first."""
    log, undone = Log(store), set[str]()
    for change in log.commits():
        if (message := change.message) and message.entries:
            is_undone = change.fingerprint in undone
            yield _Target(store, change, message, is_undone)
            if message.undoes and not is_undone:  # an undo can itself be undone
                undone.add(log.fingerprint_of(message.undoes))
