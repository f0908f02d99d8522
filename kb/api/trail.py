"""The audit trail: who changed what and when, and taking a change back."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kb.api.core import Core
from kb.api.editing import with_status
from kb.api.results import Changed
from kb.errors import InvalidData, KbError, UsageError
from kb.model.entry import Entry
from kb.model.values import to_date
from kb.store.places import Store

if TYPE_CHECKING:
    from kb.store.audit import Commit
    from kb.store.transaction import Transaction

_CREATING = ("capture", "import", "publish", "changes")


class LogRow(NamedTuple):
    commit: str
    time: str
    agent: str
    author: str
    action: str
    entries: list[str]
    subject: str
    store: str


class Trail(Core):
    def log(
        self,
        reference: str = "",
        *,
        agent: str = "",
        action: str = "",
        since: str = "",
        until: str = "",
        limit: int | None = None,
    ) -> list[LogRow]:
        """The commits of the stores, or of one entry, newest first. The dates are inclusive."""
        from kb.store.audit import Past

        try:
            since, until = to_date(since), to_date(until) or "9999"
        except InvalidData as error:
            raise UsageError(error.message, error.hint) from None
        if reference:
            entry, store = self.locate(reference)
            merged = [i for i, kept in self._catalog(store).survivors().items() if kept == entry.id]
            commits = (
                [] if store.kind == "starter" else Past(store).commits(ids=[entry.id, *merged])
            )
        else:
            stores = [catalog.store for catalog in self._own_catalogs() if catalog.store.root]
            commits = [commit for store in stores for commit in Past(store).commits()]
            if len(stores) > 1:
                commits.sort(key=lambda commit: commit.time, reverse=True)
        return [
            LogRow(*commit[:-1])
            for commit in commits
            if agent.casefold() in ("", commit.agent.casefold())
            and action.casefold() in ("", commit.action)
            and since <= commit.time[:10] <= until
        ][:limit]

    def undo(self, commit: str = "", *, dry_run: bool = False) -> Changed:
        """Reverse one of kb's commits as a new one: by default, the last made in this clone."""
        from kb.store.audit import Past

        store, target, is_undone = self._commit_to_undo(commit)
        assert target.message is not None
        name = f"{target.commit[:7]} ({target.subject})"
        if is_undone:
            return Changed([], [], dry_run, f"{name} is already undone.")
        past, ids = Past(store), target.message.entries
        if target.commit in past.shallow_boundary():
            raise KbError(
                f"This shallow clone lacks what came before {name}.", "Fetch with --unshallow."
            )
        before, after = (past.entries_at(at, ids) for at in (f"{target.commit}^", target.commit))
        with self._changing(store) as change:
            undone = [
                id_
                for id_ in ids
                if id_ in after and self._reverse(change, target, before.get(id_), after[id_])
            ]
            summary = f"undo {target.subject.removeprefix('kb: ')}"
            made = None if dry_run else change.commit("undo", summary=summary, undoes=target.commit)
        note = (
            f"{'Would undo' if dry_run else 'Undid'} {name}."
            if undone
            else f"Nothing of {name} is left to undo."
        )
        return Changed(undone, [made] if made else [], dry_run, note)

    def _commit_to_undo(self, revision: str) -> tuple[Store, Commit, bool]:
        """The store, the commit, and whether it stands undone."""
        from kb.store.audit import Past

        latest: list[tuple[Store, Commit, bool]] = []
        for store in [c.store for c in self._own_catalogs(private=True) if c.store.root]:
            past = Past(store)
            commits = past.commits()
            undone = _undone(commits)
            if not revision:
                open_ = [
                    c
                    for c in commits
                    if _can_undo(c) and c.action != "undo" and c.commit not in undone
                ]
                here = past.made_here()
                latest += [(store, c, False) for c in open_ if c.commit in here or not here][:1]
            elif wanted := past.git.commit_id(revision):
                found = next((commit for commit in commits if commit.commit == wanted), None)
                if found is None or not _can_undo(found):
                    cause = f"{revision} is not a change that kb made to entries on this branch."
                    raise KbError(cause, "Pick one from `kb log`, or use `git revert`.")
                return store, found, wanted in undone
        if revision:
            raise KbError(f"No store has a commit {revision!r}.", "Pick one from `kb log`.")
        if not latest:
            raise KbError("There is no change of this clone's to undo.", "Name one from `kb log`.")
        return max(latest, key=lambda found: found[1].time)

    def _reverse(
        self, change: Transaction, target: Commit, before: Entry | None, after: Entry
    ) -> bool:
        from kb.model.events import in_force
        from kb.model.lifecycle import apply
        from kb.model.undo import reverse

        assert target.message is not None
        own = set(target.message.events)
        now = change.get_alone(after.id)
        is_creation = before is None and target.action in _CREATING
        if is_creation:
            own |= {event.id for event in after.history}
        elif before is None:  # the commit copied a starter entry in order to change it
            before = self._catalog(self.stores.starter).get(after.id) or after
        entry = now
        if before is not None:
            # Queued events that the commit took along are not part of the change.
            others = [e for e in after.history if e.id not in own and "via" not in e.details]
            entry, overtaken = reverse(apply(before, others), after, now)
            for key in overtaken:
                self._notify(f"Left the {key} of {now.id} alone: it has been changed since.")
        events = [event.id for event in in_force(now.history) if event.id in own]
        if not is_creation and change.are_pending(now.id, events):
            for id_ in events:  # replay skips all that they say, so the file need not change
                change.record(now.id, "undone", event=id_)
            return True
        for id_ in events:
            entry = apply(entry, [change.event(entry, "undone", event=id_)])
        if is_creation and entry.status != "archived":
            entry = with_status(change, entry, "archived", "undone")
        if entry != now:
            change.save(entry)
        return entry != now


def _can_undo(commit: Commit) -> bool:
    return bool(commit.message and commit.message.entries)


def _undone(commits: list[Commit]) -> set[str]:
    """The commits that stand undone, given commits newest first. An undo can itself be undone."""
    undone: set[str] = set()
    for commit in commits:
        if commit.message and commit.message.undoes and commit.commit not in undone:
            undone.add(commit.message.undoes)
    return undone
