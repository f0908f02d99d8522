"""What the actions that write have in common.

They check the caller's fields with `given_fields`, lock a store with `transaction_in`, make their
changes, commit them as one, and return an `Updated` or a `Changed`.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from kb.actions.publish.keeping import follow_writes
from kb.actions.workspace import Located, Workspace
from kb.core.errors import KbError, UsageError, as_usage_error
from kb.core.project import from_project_root, project_root
from kb.core.text import one_line
from kb.diagnose.excerpt import safe_excerpt
from kb.error_log import swallowing
from kb.lint.proof import Proof
from kb.model.entry import NOT_WITHDRAWN, Entry, is_withdrawal
from kb.model.events import STATUS_AFTER
from kb.model.fields import SCOPE_FLAGS, known_key, typed_fields
from kb.model.lifecycle import apply, settle
from kb.model.merge import distinct, merged_with
from kb.model.pointers import merge_details, with_pointer
from kb.model.prevention import to_references
from kb.model.values import to_flag, to_items, to_list, to_text
from kb.redact import redact, redact_all
from kb.redact.known import without_personal_data
from kb.store.places import Store
from kb.store.project_files import is_machine_path
from kb.store.write.checkout import Checkout
from kb.store.write.create import ensure_exists
from kb.store.write.transaction import Transaction
from kb.store.write.writer import writing

_EVENT_FOR_STATUS = {status: kind for kind, status in STATUS_AFTER.items()}

_SPELLINGS = {
    "failed": "failed_approaches",
    "guard": "guards",
    "lints": "lint",
    "file": "files",
    "example_task": "example_tasks",
}
EMPTY: tuple[object, ...] = ("", (), [])  # in an edit, such a value clears its field
_COMMA_SEPARATED = ("tags", "depends_on")
_KEPT_BY_KB = ("id", "history", "merged_into")


class Updated(NamedTuple):
    """One entry after a change. `changed` is false when there was nothing to do."""

    id: str
    changed: bool
    status: str
    xN: int
    confidence: float
    importance: int
    regression: bool
    store: str
    commit: str | None
    lints: tuple[Proof, ...] = ()  # the verdict on each lint that an edit gave

    @classmethod
    def of(
        cls, entry: Entry, store: Store, commit: str | None, changed: bool, regression: bool = False
    ) -> Updated:
        figures = (entry.status, entry.xN, entry.confidence, entry.importance)
        return cls(entry.id, changed, *figures, regression, store.name, commit)


class Changed(NamedTuple):
    """The entries that a command changed, or with `dry_run` would change. One commit a store."""

    ids: list[str]
    commits: list[str]
    dry_run: bool = False
    note: str = ""


@contextmanager
def transaction_in(
    workspace: Workspace, store: Store, *, dry_run: bool = False, then_refresh: bool = True
) -> Iterator[Transaction]:
    """Lock a store, making it if need be, and yield a transaction for the caller to commit.

    A dry run takes no lock and writes nothing. Afterwards the catalog reads what was written, to
    spare the next request that work. A caller that goes on to read anyway can turn `then_refresh`
    off.
    """
    if store.is_borrowed:
        raise _belongs_elsewhere(store)
    is_usual_store = store.is_shared and store is workspace.stores.destination()
    if is_usual_store and workspace.hidden_store:
        raise workspace.hidden_store  # else it would go to a store that nobody meant
    if dry_run:
        yield Transaction(Checkout(store), workspace.catalog(store, wait=True), workspace.project)
        return
    ensure_exists(store)
    project = workspace.project_to_record()
    with writing(store, workspace.notify) as writer:
        follow_writes(workspace, writer)
        # Whatever reads may skip, a write must know every entry, or it could overwrite one.
        yield Transaction(writer, workspace.catalog(store, wait=True), project)
    if then_refresh:  # this only spares the next read the work
        with swallowing(workspace.env, "refresh the catalog", KbError, OSError):
            workspace.catalog(store)


@contextmanager
def transaction_on(workspace: Workspace, reference: str) -> Iterator[tuple[Transaction, str]]:
    """Lock the store that has an entry, and yield a transaction and the entry's full id.

    The starter pack cannot be changed, so one of its entries is first copied to the user's store.
    """
    entry, store = workspace.locate(reference)
    with transaction_in(workspace, writable(workspace, store)) as transaction:
        if store.is_built_in and not transaction.has(entry.id):
            transaction.save(entry)
        yield transaction, transaction.get(entry.id).id


def save_change(
    workspace: Workspace, transaction: Transaction, before: Entry, after: Entry, layout: str = ""
) -> None:
    """Add a changed entry to the transaction. `layout` is its file's text, if edited by hand.

    If only the status of a starter entry changes, the events are recorded and the copy of its file
    stays as it came. Another branch may add the same file, and git merges two only if they are
    equal.
    """
    events = [event for event in after.history if event.kind in STATUS_AFTER]
    events = [event for event in events if event not in before.history]
    is_only_events = events and not layout and apply(before, events) == after
    if is_only_events and os.path.isfile(Located(before, workspace.stores.starter).path):
        if not transaction.has(before.id):
            transaction.save(before)
        transaction.record_events(before.id, events)
    else:
        transaction.save(after, layout=layout)


def writable(workspace: Workspace, store: Store) -> Store:
    """The store where a change to one of this store's entries goes.

    That is the store itself, except for the starter pack, whose entries are copied to the user's.
    """
    return workspace.stores.destination() if store.is_built_in else store


def with_status(transaction: Transaction, entry: Entry, status: str, reason: str = "") -> Entry:
    """The entry with a new status, and the event that records it. Nothing is saved.

    A count or a confidence that was set by hand is kept.
    """
    is_explained = reason.lower().startswith("fixed") or is_withdrawal(reason)
    if status != "archived":
        reason = ""
    elif entry.status == "fixed" and not is_explained:
        reason = f"fixed: {reason}" if reason else "fixed"  # so that its return is a regression
    entry = settle(entry)
    return apply(entry, [transaction.event(entry, _EVENT_FOR_STATUS[status], reason=reason)])


def archive_reason(given: str, wrong: bool) -> str:
    """The reason for archiving as it is stored, such as "wrong: it hides the error".

    Only `wrong` withdraws the advice. A reason that merely starts like that is marked as not doing
    so.
    """
    reason = one_line(redact(to_text(given)))
    if wrong:
        return f"wrong: {reason}".removesuffix(": ")
    return NOT_WITHDRAWN + reason if is_withdrawal(reason) else reason


def merge_into(transaction: Transaction, keep: str, other: str) -> bool:
    """Add the merge of two entries to the transaction. Returns False if they are one already.

    `keep` gains all that `other` says, and `other` becomes a pointer to it.
    """
    kept, merged = transaction.get(keep), transaction.get(other)
    if kept.id == merged.id:
        return False
    latest = max(kept, merged, key=lambda entry: entry.history[-1].time)
    event = transaction.event(latest, "merged", **merge_details(merged))
    whole = apply(merged_with(kept, merged), [event])
    whole = with_pointer(whole, transaction.with_all_events(merged))
    apart = tuple(id_ for id_ in whole.distinct_from if id_ not in (kept.id, merged.id))
    transaction.save(whole._replace(distinct_from=apart))
    transaction.save(merged._replace(merged_into=kept.id))
    return True


def given_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A caller's fields as an entry holds them: typed, and with secrets masked.

    Empty ones are dropped, and a bad one raises UsageError. For example, {"tags": "fly, ssh",
    "fix": ""} gives {"tags": ("fly", "ssh")}.
    """
    given = {key: value for key, value in by_field(fields).items() if value not in EMPTY}
    with as_usage_error():
        record = {key: _tidy(_as_stored(key, value)) for key, value in given.items()}
        return typed_fields(redact_all(record))


def scope_paths(files: Iterable[str], cwd: str) -> tuple[str, ...]:
    """A scope's `files`, with each that leads into the project written from its root.

    Agents give `/home/ann/shop/src/pay.py`, which would match in no clone, and name its owner. That
    becomes `src/pay.py`, and so does `../src/pay.py` when it is given in `docs/`.
    """
    paths = []
    for given in files:
        is_from_here = given.startswith("../") or is_machine_path(project_root(cwd), given)
        from_root = from_project_root(given, cwd) if is_from_here else given
        paths.append(given if os.path.isabs(from_root) else from_root)
    return distinct(paths)


def by_field(given: Mapping[str, Any]) -> dict[str, Any]:
    """A caller's values, as given, under the names of an entry's fields. Raises UsageError.

    `{"file": "a.py", "fix": None}` gives `{"files": "a.py"}`.
    """
    named = ((_field_name(name), value) for name, value in given.items())
    return {key: value for key, value in named if value is not None}


def _field_name(name: str) -> str:
    key = known_key(_SPELLINGS.get(name, name))
    if key is None or key in _KEPT_BY_KB:
        raise UsageError(f"{name!r} is not a field that can be given.", "See `kb capture --help`.")
    return key


def _belongs_elsewhere(store: Store) -> KbError:
    return KbError(
        f"That entry is only in {store.name}, on another worktree's branch.",
        f"Run the command in {store.root}, or merge its branch first.",
    )


def _as_stored(key: str, value: Any) -> Any:
    """A given value, made ready for `typed_fields`, which is more lenient since it reads files."""
    if key == "error":
        return without_personal_data(safe_excerpt(to_text(value)))
    if key in _COMMA_SEPARATED:
        return [part for item in to_items(redact_all(value)) for part in to_list(item)]
    if key in ("draft", *SCOPE_FLAGS):
        return to_flag(value)
    return to_references(value) if key == "prevented_by" else value


def _tidy(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if hasattr(value, "_asdict"):
        return value._asdict()
    return [_tidy(item) for item in value] if isinstance(value, list | tuple) else value
