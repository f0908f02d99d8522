"""A store's commits: kb's own messages, and the entries as they were at each commit."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import chain
from typing import NamedTuple

from kb.core.errors import InvalidData
from kb.core.text import decode, one_line, plural
from kb.model.entry import Entry
from kb.model.events import Event, timestamp
from kb.model.ids import digest
from kb.model.lifecycle import settle
from kb.model.pointers import links_of
from kb.model.sealing import Sealed, expanded, summarised
from kb.model.settings import DEFAULT_SUBJECT, shortened_change, subject_for
from kb.redact import redact
from kb.store.format.entry import parse_entry
from kb.store.format.events import parse_event
from kb.store.format.loading import Loaded, with_pointers
from kb.store.git import changes
from kb.store.git.repository import Git, literal
from kb.store.places import Store, entry_id_of, read_note

_WHOLE_BRANCH = ("--full-history", "--no-merges")


class Message(NamedTuple):
    """What one of kb's commits did. It is written as a subject and `Kb-...` trailers."""

    action: str
    agent: str = ""
    entries: Sequence[str] = ()
    events: Sequence[str] = ()  # those that this change made, as opposed to queued ones
    undoes: str = ""  # a commit
    summary: str = ""  # in place of the action and the entries

    @property
    def change(self) -> str:
        count = len(self.entries)
        what = " ".join(self.entries) if count <= 2 else plural(count, "entry", "entries")
        return one_line(self.summary or f"{self.action} {what}")

    def text(self, template: str) -> str:
        """The whole commit message, with a subject made by the store's `commit_subject`."""
        change = shortened_change(self.change, template)
        trailers = [("Action", self.action), ("Agent", self.agent), ("Undoes", self.undoes)]
        # This marks the subject as kb's own, whatever the setting is by the time it is read.
        trailers += [] if template == DEFAULT_SUBJECT else [("Change", change)]
        trailers += [("Entry", id_) for id_ in self.entries]
        trailers += [("Event", id_) for id_ in self.events]
        lines = (f"Kb-{key}: {one_line(value)}\n" for key, value in trailers if value)
        return f"{subject_for(template, change)}\n\n{''.join(lines)}"

    def along_with(self, later: Message) -> Message:
        """One message for two changes that have to share a commit."""
        action = self.action if self.action == later.action else "changes"
        entries = list(dict.fromkeys((*self.entries, *later.entries)))
        return Message(action, later.agent, entries, [*self.events, *later.events])


def parse_message(text: str) -> Message | None:
    """The Message in the text of a commit that kb made, or None for anyone else's commit."""
    trailers: dict[str, list[str]] = {}
    for line in text.split("\n"):
        key, _, value = line.partition(": ")
        if key.startswith("Kb-"):
            trailers.setdefault(key[3:], []).append(value.strip())
    action, agent, undoes, change = (
        trailers.get(key, [""])[0] for key in ("Action", "Agent", "Undoes", "Change")
    )
    subject = text.partition("\n")[0]
    # A hook may have put a ticket's number before it.
    change = change or "".join(re.findall(r"(?:^| )kb: (.*)", subject))
    # A squashed pull request has a subject of its own, and quotes the trailers of all its commits.
    is_ours = bool(change) and change.casefold() in subject.casefold()
    if not is_ours or len(trailers.get("Action", ())) != 1:
        return None
    entries, events = trailers.get("Entry", []), trailers.get("Event", [])
    return Message(action, agent, entries, events, undoes, redact(change))


class Commit(NamedTuple):
    """A commit that touched the store, as `kb log` and `kb undo` need it."""

    commit: str
    time: str
    agent: str
    author: str  # git's
    action: str  # "manual" for a commit that kb did not make
    subject: str
    message: Message | None
    fingerprint: str  # of its date and message, so it survives a rebase


class Log:
    """Questions about a store's past. Paths, given and returned, are relative to the store."""

    def __init__(self, store: Store) -> None:
        self.git = Git.of(store)
        self._folder = store.in_repository(".")
        self._prefix = "" if self._folder == "." else f"{self._folder}/"

    def commits(self) -> Iterator[Commit]:
        """The commits of this branch that touched the store, newest first, without merges."""
        return self._read_commits("HEAD", "--date-order", *_WHOLE_BRANCH, paths=[self._folder])

    def entries_by_commit(self) -> dict[str, list[str]]:
        """The ids of the entries whose file or events each commit touched, by the commit."""
        if not self.git.commit_id("HEAD"):
            return {}
        # Git would take most of its time to name the files under usage/, so those are left out.
        folders = (literal(self._prefix + name) for name in ("mistakes", "events", "history"))
        found = changes.read_commits(self.git, *_WHOLE_BRANCH, "--", *folders)
        return {each.id: self._ids(edit.path for edit in each.edits) for each in found}

    def arrivals(self) -> dict[str, str]:
        """The day on which each committed entry's file last came onto this branch."""
        if not self.git.commit_id("HEAD"):
            return {}
        folder = literal(f"{self._prefix}mistakes")
        walk = ("--diff-filter=A", "--first-parent", "-m", "--reverse", "--", folder)
        return {
            id_: timestamp(datetime.fromisoformat(each.date))[:10]
            for each in changes.read_commits(self.git, *walk)
            for id_ in self._ids(edit.path for edit in each.edits)
        }

    def made_here(self) -> dict[str, Message | None]:
        """What each commit made in this clone did, by its fingerprint, newest first."""
        options = ("--walk-reflogs", "--basic-regexp", "--grep-reflog=^commit")
        return {each.fingerprint: each.message for each in self._read_commits("HEAD", *options)}

    def fingerprint_of(self, commit: str) -> str:
        """A digest of a commit's date and message, which survives a rebase. "" if it is unknown."""
        return next((each.fingerprint for each in self._read_commits(commit, "-1")), "")

    def shallow_boundary(self) -> list[str]:
        """The commits whose parents a shallow clone does not have."""
        return read_note(os.path.join(self.git.folders.common, "shallow")).split()

    def changed_ids(self, commit: str) -> list[str]:
        """The entries that differ between a commit and the work tree."""
        paths = changes.read_paths(self.git, commit, "--", literal(self._folder))
        return self._ids([*paths, *self.git.uncommitted(self._folder)])

    def files_at(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those of the store's files that a commit has, by their paths."""
        found = self.git.files_at(commit, [self._prefix + path for path in paths])
        return {path.removeprefix(self._prefix): data for path, data in found.items()}

    def paths_at(self, commit: str, folder: str, ids: Iterable[str]) -> list[str]:
        """The paths that these entries had at a commit, under the `folder` events or history."""
        wanted = set(ids)
        if not wanted or not self.git.commit_id(commit):  # as for the first commit's parent
            return []
        tree = literal(f"{self._prefix}{folder}/")
        listed = self.git.names("ls-tree", "-r", "--name-only", commit, "--", tree)
        paths = (path.removeprefix(self._prefix) for path in listed)
        return [path for path in paths if entry_id_of(path) in wanted]

    def entries_at(
        self, commit: str, ids: Iterable[str], *, all_events: bool = False
    ) -> dict[str, Entry]:
        """These entries as readers saw them at a commit, by id, without those that were unreadable.

        With `all_events`, their histories have their sealed events too.
        """
        found = self._load_at(commit, ids)
        taken = {id_: links_of(loaded.entry)[1:] for id_, loaded in found.items()}
        others = self._load_at(commit, chain(*taken.values())) if any(taken.values()) else {}
        entries = {}
        for id_, loaded in found.items():
            pointers = [
                others[i] for i in taken[id_] if i in others and others[i].folded.merged_into
            ]
            entry = with_pointers(loaded, pointers)._replace(merged_into=loaded.folded.merged_into)
            entries[id_] = expanded(entry, loaded.sealed) if all_events else entry
        return entries

    def _read_commits(
        self, revision: str, *options: str, paths: Sequence[str] = ()
    ) -> Iterator[Commit]:
        """The commits that `git log` lists from a revision. There are none if it does not exist."""
        if self.git.commit_id(revision):
            walk = (*options, "--end-of-options", revision, "--", *map(literal, paths))
            yield from map(_commit, changes.read_commits(self.git, *walk, with_edits=False))

    def _load_at(self, commit: str, ids: Iterable[str]) -> dict[str, Loaded]:
        """These entries' files and events at a commit, by id, with no merge followed."""
        wanted = set(ids)
        events: dict[str, list[Event]] = {}
        for path, data in self.files_at(commit, self.paths_at(commit, "events", wanted)).items():
            with suppress(InvalidData):
                events.setdefault(entry_id_of(path), []).append(parse_event(data))
        sealed_names: dict[str, list[str]] = {}
        for path in self.paths_at(commit, "history", wanted):
            sealed_names.setdefault(entry_id_of(path), []).append(os.path.basename(path))
        found = {}
        for path, data in self.files_at(commit, [f"mistakes/{id_}.md" for id_ in wanted]).items():
            id_ = entry_id_of(path)
            sealed = Sealed(sealed_names.get(id_, ()), partial(self._read_sealed, commit, id_))
            with suppress(InvalidData):
                folded = summarised(settle(parse_entry(id_, decode(data))), sealed)
                pending = tuple(event for event in events.get(id_, ()) if not sealed.holds(event))
                found[id_] = Loaded(folded=folded, sealed=sealed, pending=pending)
        return found

    def _read_sealed(self, commit: str, id_: str, names: Sequence[str]) -> dict[str, str]:
        files = self.files_at(commit, [f"history/{id_}/{name}" for name in names])
        return {os.path.basename(path): redact(decode(data)) for path, data in files.items()}

    def _ids(self, paths: Iterable[str]) -> list[str]:
        ids = (entry_id_of(path.removeprefix(self._prefix)) for path in paths)
        return list(dict.fromkeys(filter(None, ids)))


def _commit(found: changes.Commit) -> Commit:
    message = parse_message(found.message)
    return Commit(
        commit=found.id,
        time=timestamp(datetime.fromisoformat(found.date)),
        agent=(message and message.agent) or found.author,
        author=found.author,
        action=message.action if message else "manual",
        subject=redact(found.subject),
        message=message,
        fingerprint=digest(found.date, found.message),
    )
