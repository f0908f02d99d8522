"""Taking one of kb's changes back, as a new commit."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kb.api.core import Core
from kb.api.editing import with_status
from kb.api.results import Changed
from kb.errors import KbError
from kb.model.entry import Entry
from kb.model.events import in_force
from kb.store.places import Store

if TYPE_CHECKING:
    from kb.store.audit import Commit
    from kb.store.message import Message
    from kb.store.transaction import Transaction

_CREATING = ("capture", "import", "changes")
_PICK = "Pick one from `kb log`"


class Target(NamedTuple):
    store: Store
    commit: Commit
    message: Message
    is_undone: bool
    is_from_here: bool


class Undoing(Core):
    def undo(self, commit: str = "", *, dry_run: bool = False) -> Changed:
        """Reverse one of kb's commits as a new one: by default, the last made in this clone."""
        from kb.store.audit import Past

        target = self._named_change(commit) if commit else self._last_change(dry_run)
        id_, subject, ids = target.commit.commit, target.commit.subject, target.message.entries
        name, past = f"{id_[:7]} ({subject})", Past(target.store)
        if target.is_undone:
            return Changed([], [], dry_run, f"{name} is already undone.")
        if target.message.action == "publish":
            raise KbError(
                f"{name} is in the shared store's history, where undo cannot make it private.",
                "If it was not pushed, drop that commit with git; else use `kb archive`.",
            )
        if id_ in past.shallow_boundary():
            raise KbError(f"This shallow clone lacks what came before {name}.", "Fetch it all.")
        before, after = (past.entries_at(at, ids, all_events=True) for at in (f"{id_}^", id_))
        with self._changing(target.store, dry_run=dry_run) as change:
            undone = [
                entry.id
                for entry in filter(None, map(after.get, ids))
                if self._reverse(change, target.message, before.get(entry.id), entry)
            ]
            summary = f"undo {subject.removeprefix('kb: ')}"
            made = None if dry_run else change.commit("undo", summary=summary, undoes=id_)
        verb = "Nothing is left to undo of" if not undone else "Would undo" if dry_run else "Undid"
        return Changed(undone, [made] if made else [], dry_run, f"{verb} {name}.")

    def _stores_with_a_past(self) -> list[Store]:
        return [catalog.store for catalog in self._own_catalogs(private=True) if catalog.store.root]

    def _named_change(self, revision: str) -> Target:
        from kb.store.audit import Past

        for store in self._stores_with_a_past():
            if wanted := Past(store).git.commit_id(revision):
                for target in _changes(store):
                    if target.commit.commit == wanted:
                        return target
                cause = f"{revision} is not a change that kb made to entries on this branch."
                raise KbError(cause, f"{_PICK}, or use `git revert`.")
        raise KbError(f"No store has a commit {revision!r}.", f"{_PICK}.")

    def _last_change(self, dry_run: bool) -> Target:
        latest: list[Target] = []
        for store in self._stores_with_a_past():
            # If the last change has no commit, an older one must not be taken for it.
            with self._changing(store, dry_run=dry_run) as change:
                commits = change.writer.settings.commit or store is not self.stores.destination()
                writer = change.writer
                if not commits or (writer.has_leftovers if dry_run else writer.commit_leftovers()):
                    cause = f"The last change in {store.name} may not be committed."
                    raise KbError(cause, f"{_PICK}, or use `kb archive` or `kb edit`.")
            standing = (t for t in _changes(store) if t.is_from_here and not t.is_undone)
            latest += [target for target in standing if target.message.action != "undo"][:1]
        if not latest:
            raise KbError("There is no change of this clone's to undo.", f"{_PICK}.")
        return max(latest, key=lambda target: target.commit.time)

    def _reverse(
        self, change: Transaction, message: Message, before: Entry | None, after: Entry
    ) -> bool:
        from kb.model.lifecycle import apply
        from kb.model.undo import reverse

        own, now = set(message.events), change.with_all_events(change.get_alone(after.id))
        events = [event for event in in_force(now.history) if event.id in own]
        if now.merged_into != after.merged_into and any(e.kind == "merged" for e in events):
            raise KbError(f"{now.id} has since been merged into another.", "Undo that merge first.")
        if before is None and message.action in _CREATING:
            entry = now if now.is_withdrawn else with_status(change, now, "archived", "undone")
            if now.xN > after.xN:
                self._notify(f"{now.id} has been seen since. `kb restore {now.id}` brings it back.")
        elif change.are_pending(now.id, [event.id for event in events]):
            for event in events:  # replay skips all that they say, so the file need not change
                change.record(now.id, "undone", event=event.id)
            return True
        else:
            # With nothing before it, the commit copied a starter entry in order to change it.
            before = before or self._catalog(self.stores.starter).get(after.id) or after
            # Queued events that the commit took along are not part of the change.
            others = [e for e in after.history if e.id not in own and "via" not in e.details]
            entry, overtaken = reverse(apply(before, others), after, now)
            for key in overtaken:
                self._notify(f"Left the {key} of {now.id} alone: it has been changed since.")
        for event in events:
            entry = apply(entry, [change.event(entry, "undone", event=event.id)])
        if entry != now:
            change.save(entry)
        return entry != now


def _changes(store: Store) -> list[Target]:
    """The changes that kb made to entries, newest first."""
    from kb.store.audit import Past

    past = Past(store)
    here, commits = past.made_here(), past.commits()
    texts = {commit.commit: commit.text for commit in commits}
    undone, found = set[str](), []
    for commit in commits:
        if commit.message and commit.message.entries:
            is_undone = commit.text in undone
            found.append(Target(store, commit, commit.message, is_undone, commit.text in here))
            if (undoes := commit.message.undoes) and not is_undone:  # an undo can itself be undone
                undone.add(texts.get(undoes) or past.text_of(undoes))
    return found
