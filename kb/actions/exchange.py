"""Importing lessons into the stores, and exporting entries. kb.exchange knows the formats."""

from __future__ import annotations

import os
from functools import cache, partial
from typing import Any, NamedTuple

from kb.actions.browse import list_entries
from kb.actions.proof import project_paths
from kb.actions.transactions import transaction_in, with_status
from kb.actions.workspace import Workspace
from kb.core.environment import tracked
from kb.core.errors import InvalidData
from kb.diagnose.excerpt import safe_excerpt
from kb.exchange.document import Lesson
from kb.exchange.earlier import earlier_readings
from kb.exchange.export import export_entries
from kb.exchange.public import for_the_public
from kb.exchange.reader import read_lessons
from kb.exchange.sources import file_of, source_name
from kb.lint.examples import complaints_about
from kb.model.entry import Entry
from kb.model.events import union
from kb.model.fields import entry_from_record, without_secrets
from kb.model.ids import entry_id, windows_objection
from kb.model.lifecycle import with_history
from kb.redact import redact, redact_all
from kb.store.places import Store
from kb.store.write.transaction import Transaction

Sourced = tuple[str, Entry]  # with where in the input it came from


class Imported(NamedTuple):
    """What an import brought in, and what it left out."""

    imported: list[str]
    existing: list[str]  # already in the store, and left as they are
    skipped: list[dict[str, str]]  # each with its "source" and "reason"
    notes: list[dict[str, str]]  # imported, but not quite as written: "source" and "message"
    commits: list[str]
    dry_run: bool
    files: list[dict[str, Any]]  # each "file", with how many "rules" and "drafts" it gave


def import_from(
    workspace: Workspace,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    everything: bool = False,
    dry_run: bool = False,
) -> Imported:
    """Import a file or a folder of lessons, with one commit for each store.

    A second run adds nothing. `format` is detected unless it is given, and `everything` also takes
    records that do not look like lessons.
    """
    # A relative path is kept where it can be, so that messages name files as the user did.
    if os.path.abspath(path) != os.path.normpath(os.path.join(workspace.env.cwd, path)):
        path = os.path.join(workspace.env.cwd, path)
    reading = read_lessons(path, workspace.env, format=format, everything=everything)
    skipped = [_redacted(**each._asdict()) for each in reading.skipped]
    notes = [_redacted(**each._asdict()) for each in reading.notes]
    result = Imported([], [], skipped, notes, [], dry_run, [])
    routed: dict[Store, dict[str, Sourced]] = {}
    paths = cache(partial(project_paths, workspace))
    for lesson in reading.lessons:
        try:
            entry = _entry_for(lesson, workspace.project)
        except InvalidData as error:
            skipped.append(_redacted(source=lesson.source, reason=str(error)))
            continue
        faults = complaints_about(entry.lint, paths()) if entry.lint else {}
        notes += (_redacted(source=lesson.source, message=fault) for fault in faults.values())
        if faults or not entry.history:  # a proof is believed as a count is: with its history
            entry = entry._replace(proved_lints=())
        store = workspace.stores.destination(entry.visibility, entry.group)
        if not store.is_shared:
            entry = entry._replace(visibility="private")
        if "history" not in lesson.record and not entry.source:  # what kb exported stays as it is
            file = file_of(lesson.source)
            name = source_name(file, store, workspace.project) + lesson.source.removeprefix(file)
            entry = entry._replace(source=redact(name))
        # Some file systems cannot keep apart names that differ only in case.
        taken, name = routed.setdefault(store, {}), entry.id.casefold()
        if name in taken:
            reason = f"The same record as {taken[name][0]}, or one with the same id."
            skipped.append(_redacted(source=lesson.source, reason=reason))
        else:
            taken[name] = lesson.source, entry
    for store, entries in routed.items():
        _import_into(workspace, store, list(entries.values()), result)
    return result


def export(
    workspace: Workspace, /, format: str = "jsonl", *, public: bool = False, **filters: Any
) -> str:
    """The entries of every status as "jsonl", "csv" or "markdown" text.

    `filters` are those of a list of entries, such as `tags`. `public` gives only the public ones.
    """
    filters.setdefault("status", ())
    entries = list_entries(workspace, **filters)
    if public:
        entries = [for_the_public(e) for e in entries if e.visibility == "public" and not e.draft]
    elif format.strip().lower() == "jsonl":  # with the pointers, so that old ids still answer
        chosen = {entry.id for entry in entries}
        for catalog in workspace.own_catalogs(private=True):
            survivors = catalog.survivors()
            pointers = (each for each in catalog.merged_entries() if survivors[each.id] in chosen)
            entries += map(catalog.with_all_events, pointers)
    return export_entries(sorted(entries, key=lambda entry: entry.id), format)


def _import_into(
    workspace: Workspace, store: Store, entries: list[Sourced], result: Imported
) -> None:
    catalog = workspace.catalog(store)
    known = {id_.casefold() for id_ in catalog.ids()} if store.exists else set()
    stored = catalog.entries() if known else []
    undone = {entry.id for entry in stored if entry.archive_reason == "undone"}
    known -= {id_.casefold() for id_ in undone}
    existing = {entry.id: entry.id for _, entry in entries if entry.id.casefold() in known}
    standing = (entry for entry in stored if entry.id not in undone and entry.id not in existing)
    existing |= earlier_readings(standing, (e for _, e in entries if e.id not in existing))
    result.existing.extend(existing.values())
    if not (new := [(source, entry) for source, entry in entries if entry.id not in existing]):
        return
    if result.dry_run:
        for source, entry in new:
            _count(result, source, entry)
        return
    with transaction_in(workspace, store) as transaction:
        for source, entry in tracked(new, "Importing", workspace.progress):
            try:
                if entry.id in undone:
                    transaction.save(_imported_again(transaction, entry))
                elif transaction.has(entry.id):  # another import has come in between
                    continue
                else:
                    transaction.save(entry)
                _count(result, source, entry)
            except InvalidData as error:
                result.skipped.append(_redacted(source=source, reason=str(error)))
        if commit := transaction.commit("import"):
            result.commits.append(commit)


def _count(result: Imported, source: str, entry: Entry) -> None:
    result.imported.append(entry.id)
    file = redact(file_of(source))
    counts = next((each for each in reversed(result.files) if each["file"] == file), None)
    if counts is None:
        result.files.append(counts := {"file": file, "rules": 0, "drafts": 0})
    counts["drafts" if entry.draft else "rules"] += 1


def _imported_again(transaction: Transaction, entry: Entry) -> Entry:
    """The entry as its file now has it, with the history of the import that was undone."""
    before = transaction.get(entry.id)
    entry = with_history(entry, union(before.history, entry.history))._replace(xN=entry.xN)
    return with_status(transaction, entry, entry.status, entry.archive_reason)


def _entry_for(lesson: Lesson, project: str) -> Entry:
    """The entry that a lesson becomes, with no secrets, and an id that any system can store."""
    # Redacted before lists are split. An id that holds a secret is replaced below.
    given_id = {"id": lesson.record["id"]} if "id" in lesson.record else {}
    entry = entry_from_record(redact_all(lesson.record) | given_id)
    if not entry.history:  # an entry that kb exported is taken exactly as it is
        # Today's date is never written: two branches that import a lesson must add equal files.
        day = entry.first_seen or entry.last_seen
        entry = entry._replace(
            first_seen=entry.first_seen or day,
            last_seen=entry.last_seen or day,
            error=entry.error and safe_excerpt(entry.error),
            files=tuple(pattern for pattern in entry.files if pattern.strip("*/.")),
            project=entry.project or (project if entry.project_only else ""),
            extra=entry.extra if day else {"imported": {"from": lesson.format}, **entry.extra},
        )
    entry = without_secrets(entry)
    is_portable = entry.id.lower() != "readme" and not windows_objection(entry.id)
    if entry.id and redact(entry.id) == entry.id and is_portable:
        return entry
    return entry._replace(id=entry_id(entry.name, entry.id or lesson.key))


def _redacted(**parts: str) -> dict[str, str]:
    return {key: redact(text) for key, text in parts.items()}
