"""Bringing lessons in, and taking entries out."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple

from kb.api.limits import safe_excerpt
from kb.api.reading import Reading
from kb.errors import InvalidData
from kb.model.entry import Entry
from kb.model.ids import entry_id
from kb.model.record import entry_from_record, without_secrets
from kb.model.redact import redact, redact_all
from kb.store import clock
from kb.store.places import Store
from kb.store.progress import tracked

if TYPE_CHECKING:
    from kb.importers.result import Lesson


class Imported(NamedTuple):
    imported: list[str]
    existing: list[str]  # already in the store, and left as they are
    skipped: list[dict[str, str]]  # each with its "source" and "reason"
    notes: list[dict[str, str]]  # imported, but not quite as written: "source" and "message"
    commits: list[str]
    dry_run: bool


class Transfer(Reading):
    def import_from(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        everything: bool = False,
        dry_run: bool = False,
    ) -> Imported:
        """Import a file or folder of lessons. A second run adds nothing."""
        from kb.importers.reader import read_lessons

        # A relative path is kept where it can be, so that messages name files as the user did.
        path = path if self.cwd == os.getcwd() else os.path.join(self.cwd, path)
        reading = read_lessons(path, format=format, everything=everything)
        result = Imported([], [], [], [], [], dry_run)
        result.skipped.extend(_report(**skipped._asdict()) for skipped in reading.skipped)
        result.notes.extend(_report(**note._asdict()) for note in reading.notes)
        routed: dict[Store, dict[str, tuple[str, Entry]]] = {}
        for lesson in reading.lessons:
            try:
                entry = _entry_for(lesson)
            except InvalidData as error:
                result.skipped.append(_report(source=lesson.source, reason=str(error)))
                continue
            store = self.stores.destination(entry.visibility, entry.group)
            entry = entry._replace(visibility="private") if store.kind == "private" else entry
            # Some file systems cannot keep apart names that differ only in case.
            first, _ = routed.setdefault(store, {}).get(entry.id.casefold(), ("", None))
            if first:
                reason = f"The same record as {first}, or one with the same id."
                result.skipped.append(_report(source=lesson.source, reason=reason))
            else:
                routed[store][entry.id.casefold()] = lesson.source, entry
        for store, entries in routed.items():
            self._import_into(store, list(entries.values()), result)
        return result

    def export(self, format: str = "jsonl", *, public: bool = False, **filters: Any) -> str:
        """Entries of every status as text. `filters` are those of `entries`."""
        from kb.importers.export import export_entries

        entries = self.entries(**{"status": (), **filters})
        if public:
            entries = [entry for entry in entries if entry.visibility == "public"]
        elif format.strip().lower() == "jsonl":  # with the pointers, so that old ids still answer
            chosen = {entry.id for entry in entries}
            for catalog in self._own_catalogs(private=True):
                survivors = catalog.survivors()
                entries += [
                    catalog.with_all_events(e)
                    for e in catalog.merged_entries()
                    if survivors[e.id] in chosen
                ]
        return export_entries(sorted(entries, key=lambda entry: entry.id), format)

    def _import_into(
        self, store: Store, entries: list[tuple[str, Entry]], result: Imported
    ) -> None:
        known = {id_.casefold() for id_ in self._catalog(store).ids()} if store.exists else set()
        result.existing.extend(entry.id for _, entry in entries if entry.id.casefold() in known)
        new = [(source, entry) for source, entry in entries if entry.id.casefold() not in known]
        if result.dry_run or not new:
            result.imported.extend(entry.id for _, entry in new)
            return
        with self._changing(store) as change:
            for source, entry in tracked(new, "Importing", self._progress):
                try:
                    if not change.has(entry.id):  # another import may have come in between
                        change.save(entry)
                        result.imported.append(entry.id)
                except InvalidData as error:
                    result.skipped.append(_report(source=source, reason=str(error)))
            result.commits.extend(filter(None, [change.commit("import")]))


def _entry_for(lesson: Lesson) -> Entry:
    # Redacted before lists are split. An id that holds a secret is replaced below.
    given_id = {"id": lesson.record["id"]} if "id" in lesson.record else {}
    entry = entry_from_record(redact_all(lesson.record) | given_id)
    if not entry.history:  # an entry that kb exported is taken exactly as it is
        day = entry.first_seen or entry.last_seen or clock.today()
        entry = entry._replace(
            first_seen=entry.first_seen or day,
            last_seen=entry.last_seen or day,
            error=entry.error and safe_excerpt(entry.error),
        )
    entry = without_secrets(entry)
    if entry.id and redact(entry.id) == entry.id and entry.id.lower() != "readme":
        return entry
    return entry._replace(id=entry_id(entry.name, entry.id or lesson.key))


def _report(**parts: str) -> dict[str, str]:
    return {key: redact(text) for key, text in parts.items()}
