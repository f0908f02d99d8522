"""One change to a store's entries: gathered in memory, then written as one commit.

To change a field, `get` the entry and `save` a copy. To note that something happened to it, such as
a recurrence, `record` an event. An event is in one of four places:

    queued   in this machine's local state, not yet committed
    pending  in a file of its own under `events/`, where it cannot conflict
    folded   in the History of the entry's file
    sealed   in a file under `history/`, once that History has grown long
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from kb.core.errors import InvalidData, KbError
from kb.core.files import list_folder, read_entry_text, remove_with_folder
from kb.core.text import decode
from kb.error_log import swallowing
from kb.model.entry import Entry
from kb.model.events import Event, latest_plausible, timestamp
from kb.model.fields import changed_fields, without_secrets
from kb.model.lifecycle import apply, settle, with_lost_history, with_plausible_dates
from kb.model.sealing import expanded, seal, summarised
from kb.model.values import Problem
from kb.redact import redact
from kb.store.catalog.catalog import Catalog
from kb.store.format import usage as usage_files
from kb.store.format import yaml_io
from kb.store.format.entry import parse_entry, render_entry
from kb.store.format.events import event_name, new_event, queue_dir, queue_event, render_event
from kb.store.format.loading import Loaded, Loader, with_pointers
from kb.store.git.log import Message
from kb.store.write.checkout import Checkout
from kb.store.write.writer import Writer

_MOST_LINES_ON_A_BRANCH = 2000  # of History; sealing there could conflict, so it waits if it can


class Transaction:
    """Gathers changes to one store's entries, which its own reads see at once.

    Nothing is written before `commit`, and nothing at all unless `checkout` is a Writer.
    """

    def __init__(self, checkout: Checkout, catalog: Catalog, project: str) -> None:
        self.checkout = checkout
        self.catalog = catalog
        self.store = checkout.store
        self._project = project
        # Whether events go into the entry now, rather than wait under events/.
        self._folds = checkout.on_default_branch and checkout.settings.fold == "write"
        self._loader = Loader(self.store)
        self._loaded: dict[str, Loaded] = {}
        self._files: dict[str, str] = {}
        self._removed: list[str] = []
        self._entries: dict[str, None] = {}  # what was asked for, not what the queue adds
        self._events: list[str] = []
        self._survivors = catalog.survivors()
        self._merged: dict[str, list[str]] = {}
        for id_, survivor in self._survivors.items():
            self._merged.setdefault(survivor, []).append(id_)

    @property
    def has_changes(self) -> bool:
        return bool(self._files)

    def fold_all(self) -> None:
        """Write events into entries' files whatever the branch and settings, as a sweep does."""
        self._folds = True

    def has(self, id_: str) -> bool:
        return id_ in self._loaded or self.catalog.has_file(id_)

    def get(self, id_: str) -> Entry:
        """An entry with all its events and merges. A merged entry's id gives its survivor."""
        id_ = self._survivors.get(id_, id_)
        return with_pointers(self._load(id_), map(self._load, self._merged.get(id_, ())))

    def get_alone(self, id_: str) -> Entry:
        """An entry with all its events, but without following or applying any merge."""
        return self._load(id_).entry

    def get_folded(self, id_: str) -> Entry:
        """An entry as its file has it, without what pending and queued events add."""
        return self._load(id_).folded

    def with_all_events(self, entry: Entry) -> Entry:
        """An entry whose History also has the events that were sealed."""
        return expanded(entry, self._load(entry.id).sealed)

    def are_pending(self, id_: str, events: Sequence[str]) -> bool:
        """Whether these events, of which there are some, are all still outside the entry's file."""
        folded = {event.id for event in self.with_all_events(self._load(id_).folded).history}
        return bool(events) and folded.isdisjoint(events)

    def event(self, entry: Entry, kind: str, *, event_id: str = "", **details: Any) -> Event:
        """A new event for an entry, which the commit will list as its own. It is not added yet."""
        event = new_event(self.store.env, entry, kind, self.checkout.actor, self._project, details)
        event = event._replace(id=event_id or event.id)
        self._events.append(event.id)
        return event

    def record(self, id_: str, kind: str, **details: Any) -> Entry:
        """Add a new event to an entry, and return the entry as it then is.

        On the default branch the event goes into the entry's file. Elsewhere it gets a file of its
        own, which cannot conflict.
        """
        return self.record_events(id_, [self.event(self.get(id_), kind, **details)])

    def record_events(self, id_: str, events: Sequence[Event]) -> Entry:
        """`record`, for events that are already made. In a project's store, a hook queues them."""
        entry = self.get(id_)
        if self.checkout.is_automatic_in_project and entry.id not in self._entries:
            for event in events:
                self._queue(entry.id, event)
        else:
            self._add_events(entry, events)
            self._entries[entry.id] = None
        return self.get(entry.id)

    def save(self, entry: Entry, *, layout: str = "") -> None:
        """Write an entry's own file, on any branch.

        `layout` is the text of a file whose comments and order to keep, in place of the present
        one.
        """
        entry = settle(entry)
        if self.has(entry.id):  # a new baseline is this change's own too, and undone with it
            entry = summarised(entry, self._load(entry.id).sealed)
            known = {event.id for event in self.get_alone(entry.id).history}
            new = (e for e in entry.history if e.id not in known and "via" not in e.details)
            self._events += [event.id for event in new if event.kind == "baseline"]
            entry = entry if self._folds else self._leaving_pending(entry)
        if self._put(entry, layout):
            self._entries[entry.id] = None

    def put_file(self, path: str, text: str) -> None:
        """Write a file of the store that is no entry."""
        self._files[path] = text

    def remove_file(self, path: str) -> None:
        self._removed.append(path)

    def move_out(self, id_: str) -> None:
        """Commit the removal of a private entry, and its pointers, that now lives elsewhere."""
        ids = (id_, *self._merged.get(id_, ()))
        paths = [f"mistakes/{each}.md" for each in ids]
        paths += [
            f"history/{each}/{name}" for each in ids for name in self._load(each).sealed.names
        ]
        assert isinstance(self.checkout, Writer)
        self.checkout.write({}, Message("publish", self.checkout.actor, [id_]), remove=paths)

    def commit(
        self,
        action: str,
        *,
        summary: str = "",
        undoes: str = "",
        flush: bool = False,
    ) -> str | None:
        """Write the change with whatever is queued, and return its commit, if one was made.

        With `flush`, what is queued is committed even if nothing else has changed.
        """
        flush = flush and not self.checkout.is_automatic_in_project
        if not (self._files or flush) or not isinstance(self.checkout, Writer):
            return None
        taken = self._take_queue(flush) if self.checkout.writes_are_final else []
        batch = None
        if self.checkout.git and self.checkout.writes_are_final:
            with swallowing(self.store.env, "take the queued usage", OSError):
                # Among code a sync may be the last commit for a long time, so it leaves nothing.
                again = flush and self.store.lives_with_code
                batch = usage_files.take_batch(self.store, self.store.env.today(), again=again)
        if batch:
            self._files[batch[0]] = batch[1]
        if not self._files:
            _discard(taken)
            return None

        def written() -> None:
            _discard(taken)
            if batch:
                usage_files.batch_written(self.store, batch[0], batch[2])

        actor, entries = self.checkout.actor, list(self._entries)
        message = Message(action, actor, entries, self._events, undoes, summary)
        return self.checkout.write(self._files, message, remove=self._removed, written=written)

    def _load(self, id_: str) -> Loaded:
        if id_ not in self._loaded:
            try:
                loaded = self._loader.load(id_)
            except (InvalidData, OSError) as error:
                raise KbError(
                    str(Problem.of(self.store.file("mistakes", f"{id_}.md"), error))
                ) from None
            # Hooks cannot afford to ask git who the user is.
            queued = tuple(e._replace(actor=e.actor or self.checkout.actor) for e in loaded.queued)
            folded = self._with_committed_history(loaded)
            self._loaded[id_] = loaded._replace(queued=queued, folded=folded)
        return self._loaded[id_]

    def _with_committed_history(self, loaded: Loaded) -> Entry:
        """The entry with any History that an uncommitted hand edit took out."""
        id_, git = loaded.folded.id, self.checkout.git
        path = self.store.in_repository(f"mistakes/{id_}.md") if git else ""
        if git and path in self._uncommitted:
            with suppress(InvalidData, KeyError):
                committed = parse_entry(id_, decode(git.files_at("HEAD", [path])[path]))
                mended = settle(with_lost_history(parse_entry(id_, loaded.text), committed))
                return summarised(mended, loaded.sealed)
        return loaded.folded

    @cached_property
    def _uncommitted(self) -> dict[str, str]:
        return self.checkout.require_git().uncommitted(self.store.in_repository("mistakes"))

    def _queue(self, id_: str, event: Event) -> None:
        if isinstance(self.checkout, Writer):
            queue_event(self.store, id_, event)
        loaded = self._load(id_)
        self._loaded[id_] = loaded._replace(
            queued=(*loaded.queued, event),
            queued_files=(*loaded.queued_files, event_name(id_, event)),
        )

    def _add_events(self, entry: Entry, events: Sequence[Event]) -> None:
        """Stage events: in the entry's file if they may go there, or else each in its own."""
        if self._folds:
            self._put(apply(entry, events))
            return
        self._refuse_private(entry)
        loaded = self._load(entry.id)
        for event in events:
            path = f"events/{event_name(entry.id, event)}"
            if not os.path.lexists(self.store.file(path)):
                self._files[path] = render_event(event)
        self._loaded[entry.id] = loaded._replace(pending=(*loaded.pending, *events))

    def _leaving_pending(self, entry: Entry) -> Entry:
        """An edited entry without its pending events, so that its file conflicts less on a branch.

        If those events would undo the edit, the entry is returned with them.
        """
        loaded = self._load(entry.id)
        edited = loaded.folded._replace(**changed_fields(loaded.entry, entry))
        return edited if loaded._replace(folded=edited).entry == entry else entry

    def _put(self, entry: Entry, layout: str = "") -> bool:
        """Stage an entry's file. Returns whether that changes anything."""
        self._refuse_private(entry)
        loaded = self._load(entry.id) if self.has(entry.id) else Loaded()
        entry = without_secrets(summarised(entry, loaded.sealed))
        entry = with_plausible_dates(entry, latest_plausible(self.store.env.now()))
        if entry == loaded.folded and layout in ("", loaded.text):
            return False
        sealed_files: dict[str, str] = {}
        if self.checkout.writes_are_final and (
            self._folds or len(entry.history) > _MOST_LINES_ON_A_BRANCH
        ):
            spare = _newest_with_a_file(entry, loaded)
            entry, sealed_files = seal(entry, loaded.sealed, timestamp(self.store.env.now()), spare)
        text = render_entry(entry, _without_secret_comments(layout or loaded.text))
        # The sealed files come first, so that a crash in between leaves no event in neither place.
        self._files |= {f"history/{entry.id}/{name}": part for name, part in sealed_files.items()}
        path = f"mistakes/{entry.id}.md"
        self._files.pop(path, None)
        self._files[path] = text
        loaded = loaded._replace(text=text, folded=entry)
        self._loaded[entry.id] = (
            self._after_sealing(loaded, sealed_files) if sealed_files else loaded
        )
        return True

    def _after_sealing(self, loaded: Loaded, files: dict[str, str]) -> Loaded:
        """The entry without the events that these new files seal. Their own files are removed."""
        sealed = loaded.sealed.with_files(files)
        pending = tuple(event for event in loaded.pending if not sealed.holds(event))
        queued = tuple(event for event in loaded.queued if not sealed.holds(event))
        id_ = loaded.folded.id
        unsealed = {event_name(id_, event) for event in (*loaded.folded.history, *pending, *queued)}
        self._removed += [f"events/{name}" for name in loaded.pending_files if name not in unsealed]
        return loaded._replace(sealed=sealed, pending=pending, queued=queued)

    def _refuse_private(self, entry: Entry) -> None:
        if entry.visibility == "private" and self.store.is_shared:
            raise KbError(
                f"{entry.id} cannot be private in {self.store.name}, a store that is shared.",
                "Record it with `kb capture --visibility private`, and archive or delete this one.",
            )

    def _take_queue(self, flush: bool) -> list[str]:
        """Stage the queued events. Returns the files to discard.

        Without `flush`, those that are also in git's stash wait, unless their entry is changing.
        """
        taken = []
        for id_ in list_folder(queue_dir(self.store)):
            with suppress(KbError):  # an unreadable entry keeps its queue until it is mended
                loaded = self._load(id_)
                stashed = (self.checkout.is_stashed(f"events/{n}") for n in loaded.queued_files)
                if not flush and id_ not in self._entries and any(stashed):
                    continue
                # An event's file that came back with the stash has yet to be committed.
                for name in set(loaded.queued_files).intersection(loaded.pending_files):
                    self._files[f"events/{name}"] = read_entry_text(self.store.file("events", name))
                if loaded.queued:
                    self._add_events(loaded.entry, loaded.queued)
                taken += [os.path.join(queue_dir(self.store), name) for name in loaded.queued_files]
        return taken


def _newest_with_a_file(entry: Entry, loaded: Loaded) -> list[str]:
    """The id of the newest event that has a file of its own, which sealing must spare.

    Without it the entry's folder of events would vanish, and git would take that for a rename.
    """
    files = set(loaded.pending_files)
    return [event.id for event in entry.history if event_name(entry.id, event) in files][-1:]


def _without_secret_comments(text: str) -> str:
    for comment in yaml_io.comments(yaml_io.split_front_matter(text)[0]) if text else ():
        text = text.replace(comment, redact(comment))
    return text


def _discard(paths: Sequence[str]) -> None:
    for path in paths:
        remove_with_folder(path)
