"""Changing one entry: edits, feedback and task outcomes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kb.api.core import Core
from kb.api.limits import check_task
from kb.api.results import Changed, Updated
from kb.errors import KbError, UsageError
from kb.model.entry import Entry, is_withdrawal
from kb.model.events import STATUS_AFTER
from kb.model.ids import random_id
from kb.model.redact import redact
from kb.model.text import one_line
from kb.model.values import to_text
from kb.store import clock
from kb.store.usage_files import queue_usage

if TYPE_CHECKING:
    from kb.store.transaction import Transaction

_EVENT_FOR_STATUS = {status: kind for kind, status in STATUS_AFTER.items()}
_TASK_CHARACTERS = 300


class Editing(Core):
    def edit(
        self,
        reference: str,
        *,
        add: Mapping[str, Sequence[Any]] | None = None,
        remove: Mapping[str, Sequence[Any]] | None = None,
        **fields: Any,
    ) -> Updated:
        """Set fields, where "" clears one; `add` and `remove` change lists item by item."""
        from kb.api.given import field_name, given_fields, given_lists
        from kb.model.advice import with_wording
        from kb.model.combine import distinct, versions_of

        if not isinstance(reference, str):
            raise UsageError("The id must be a string.", "`kb list` shows the ids.")
        cleared = [field_name(name) for name, value in fields.items() if value in ("", (), [])]
        changes = {key: getattr(Entry(), key) for key in cleared} | given_fields(fields)
        added, removed = given_lists(add, "add"), given_lists(remove, "remove")
        if "distinct_from" in added:
            added["distinct_from"] = [self.locate(id_).entry.id for id_ in added["distinct_from"]]
        with self._changing_entry(reference) as (change, id_):
            edited = change.get(id_)
            if changes.get("rule") in versions_of(edited, "rule"):  # the two change places
                edited = with_wording(edited, "rule", changes["rule"])
            edited = edited._replace(**changes)
            lists: dict[str, Any] = {}
            for key in added.keys() | removed.keys():
                items = distinct((*getattr(edited, key), *added.get(key, ())))
                lists[key] = tuple(item for item in items if item not in removed.get(key, ()))
            return self._save_edit(change, edited._replace(**lists))

    def source(self, reference: str) -> str:
        """An entry's file, to be changed and handed to `edit_source`."""
        from kb.store.loading import Loader

        entry, store = self.locate(reference)
        return Loader(store).load(entry.id).text

    def edit_source(self, reference: str, original: str, edited: str) -> Updated:
        """Save an edited file. What happened to the entry since `original` is kept."""
        from kb.model.events import Tally
        from kb.model.merge import merge_content
        from kb.model.record import changed_fields
        from kb.store.entry_file import parse_entry

        with self._changing_entry(reference) as (change, id_):
            before, after = parse_entry(id_, original), parse_entry(id_, edited)
            if after.history != before.history:
                raise KbError(
                    "History cannot be edited.", "Put it back; `kb undo` reverses events."
                )
            changed = changed_fields(before, after)
            figures = {key: changed[key] for key in Tally._fields if key in changed}
            merged = merge_content(before, change.get(id_), after)._replace(**figures)
            return self._save_edit(change, merged, layout=edited)

    def feedback(
        self,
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
        """Say how an entry served: it worked, `failed` did not, there is a `better` fix, ...

        `wrong` withdraws its advice, with `context` as the reason.
        """
        from kb.model.lifecycle import is_regression

        texts = {"failed": ("tried", failed), "bettered": ("fix", better)}
        events: dict[str, dict[str, Any]] = {"seen": {}} if seen else {}
        for kind, (key, text) in texts.items():
            if text is not None and not text.strip():
                raise UsageError("The feedback's text is empty.", "Say what was tried.")
            events |= {kind: {key: to_text(text).strip()}} if text else {}
        events |= {kind: {} for kind, on in (("worked", worked), ("irrelevant", irrelevant)) if on}
        if wrong and (worked or better):
            raise UsageError(
                "Advice that is wrong is withdrawn whole.", "Leave out worked and better."
            )
        if not events and not wrong:
            options = "--worked, --failed TEXT, --better FIX, --seen, --irrelevant or --wrong"
            raise UsageError("There is no feedback.", f"Give {options}.")
        with self._changing_entry(reference) as (change, id_):
            regression = seen and is_regression(change.get(id_))
            for kind, details in events.items():
                details |= {
                    "context": to_text(context),
                    "regression": regression and kind == "seen",
                }
                change.record(id_, kind, **details)
            entry = change.get(id_)
            if wrong and not entry.is_withdrawn:
                entry = with_status(change, entry, "archived", archive_reason(context, wrong))
                change.save(entry)
            kinds = ", ".join([*events, "wrong"] if wrong else events)
            changed = change.has_changes
            commit = change.commit("feedback", summary=f"feedback {id_} ({kinds})")
        if entry.is_withdrawn and not wrong:
            self._notify(f"{id_} stays withdrawn. If its advice is right: kb restore {id_}")
        return Updated.of(entry, change.store, commit, changed, regression)

    def done(self, task: str, *, mistake: str = "") -> Changed:
        """Record that a task ended, and the mistake if it went wrong, for the track record."""
        check_task(task)
        if not task.strip():
            raise UsageError("The task is empty.", 'Describe it: kb done "deploy to fly".')
        store, id_ = self.stores.destination(), ""
        if mistake:
            entry, holder = self.locate(mistake)
            # The outcome names the entry, so it goes only where the entry may be seen.
            store, id_ = store if holder.kind == "starter" else holder, entry.id
        task = one_line(redact(to_text(task)), _TASK_CHARACTERS)
        with self._changing(store) as change:
            outcome = {"id": random_id(), "day": clock.today(), "task": task, "mistake": id_}
            queue_usage(store, outcome)
            commit = change.commit("done", summary="record usage", flush=True)
        return Changed([id_] if id_ else [], [commit] if commit else [])

    def _save_edit(self, change: Transaction, edited: Entry, layout: str = "") -> Updated:
        current = change.get(edited.id)
        if not edited.name.strip():
            raise UsageError("An entry needs a title or a rule.", "Keep one of them.")
        if edited.xN < current.xN:
            raise UsageError("A count cannot be lowered by hand.", "`kb undo` reverses events.")
        if edited.status != current.status:
            reason = edited.archive_reason
            edited = with_status(
                change, edited._replace(status=current.status), edited.status, reason
            )
        if change.store.kind == "private" and edited.visibility != "private":
            return self._publish(change, edited)
        routed = self.stores.destination(edited.visibility, edited.group)
        if (
            edited.group != current.group
            and routed.group == edited.group != ""
            and routed is not change.store
        ):
            raise KbError(
                f"The group {edited.group} has its own store, and an entry never moves.",
                f"Use `kb capture --group {edited.group}`, and archive this one.",
            )
        change.save(edited, layout=layout)
        changed = change.has_changes
        return Updated.of(change.get(edited.id), change.store, change.commit("edit"), changed)

    def _publish(self, private: Transaction, entry: Entry) -> Updated:
        """Move a private entry to the store where a capture would go."""
        store = self.stores.destination(entry.visibility, entry.group)
        if store.kind == "private":
            raise UsageError("The private store holds only private entries.", "Leave out --store.")
        with self._changing(store) as shared:
            if shared.has(entry.id):
                raise KbError(f"{store.name} already has {entry.id}.", "Edit that entry instead.")
            shared.save(entry._replace(distinct_from=()))  # those ids name private entries
            commit = shared.commit("publish")
        private.move_out(entry.id)
        return Updated.of(entry, store, commit, True)


def archive_reason(given: str, wrong: bool) -> str:
    reason = one_line(redact(to_text(given)))
    return f"wrong: {reason}".removesuffix(": ") if wrong else reason


def with_status(change: Transaction, entry: Entry, status: str, reason: str = "") -> Entry:
    """The entry after the event that gives it a status. Figures set by hand are kept."""
    from kb.model.lifecycle import apply, settle

    is_explained = reason.lower().startswith("fixed") or is_withdrawal(reason)
    if status == "archived" and entry.status == "fixed" and not is_explained:
        reason = f"fixed: {reason}" if reason else "fixed"  # so that its return is a regression
    entry = settle(entry)
    kind = _EVENT_FOR_STATUS[status]
    return apply(entry, [change.event(entry, kind, reason=reason if status == "archived" else "")])
