"""Replay this clone's own commits on a branch that lacks the commits which came before them.

Those were squashed, rejected or purged. A plain cherry-pick could bring their text back, because
the merge driver keeps every event and both wordings. So what only they said is taken out again.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from kb.core.errors import InvalidData, KbError
from kb.core.files import read_entry_text, write_atomic
from kb.core.text import decode
from kb.model.entry import Entry
from kb.model.events import Event
from kb.model.fields import changed_fields
from kb.model.lifecycle import with_history
from kb.model.pointers import links_of
from kb.store.format.entry import parse_entry, render_entry
from kb.store.format.events import parse_event, render_event
from kb.store.git.changes import read_hunks_by_commit, read_paths
from kb.store.git.repository import Git, GitFailed, literal
from kb.store.places import entry_id_of

_AUTHOR = "--format=%an <%ae>%n%aI%n%B"


class Conflict(KbError):
    """A commit cannot be replayed. Nothing has changed."""


def carry(git: Git, commits: list[str], onto: str) -> tuple[str, bool]:
    """Replay some commits of HEAD on top of `onto`. Raises Conflict if one does not fit.

    Returns the new tip, and whether all of their changes are in it. The work is done in a scratch
    worktree, where a crash or a conflict disturbs nothing.
    """
    if not commits:
        return onto, True
    left_behind = _LeftBehind(git, commits, onto)
    folder = os.path.join(git.folders.common, "kb-carry")
    shutil.rmtree(folder, ignore_errors=True)
    git.change("worktree", "add", "--quiet", "--force", "--force", "--detach", folder, onto)
    try:
        scratch = Git(folder, git.env)
        were_whole = [_replay(scratch, commit, left_behind) for commit in commits]
        return scratch.read("rev-parse", "HEAD"), all(were_whole)
    finally:
        with suppress(GitFailed):
            git.change("worktree", "remove", "--force", folder)


def _replay(scratch: Git, commit: str, left_behind: _LeftBehind) -> bool:
    """Commit one commit's change in the scratch worktree. Returns whether all of it was kept."""
    unmerged = {}
    try:
        # Entries look alike, so git would take a new one for a removed one under another name.
        scratch.change("cherry-pick", "--no-commit", "--strategy-option=find-renames=100%", commit)
    except GitFailed as error:
        unmerged = {p: s for p, s in scratch.uncommitted().items() if "U" in s or s == "AA"}
        if set(unmerged.values()) != {"DU"}:  # anything but "deleted there"
            raise Conflict(error.reason) from None
        scratch.change("rm", "--quiet", "--force", paths=unmerged)
    is_whole = not left_behind.take_out_of(scratch, commit) and not unmerged
    if read_paths(scratch, "--cached"):
        author = scratch.read("show", "--no-patch", "--no-show-signature", _AUTHOR, commit)
        name, date, message = author.split("\n", 2)
        for id_ in left_behind.ids:  # an id is made of its entry's title
            message = re.sub(rf"(?<!\S){re.escape(id_)}(?!\S)", "a-removed-entry", message)
        options = ("--quiet", "--no-verify", f"--author={name}", f"--date={date}", "--file=-")
        scratch.change("commit", *options, text=message)
    return is_whole


class _LeftBehind:
    """The entries and words that HEAD's other commits added, and that `onto` does not have."""

    def __init__(self, git: Git, carried: list[str], onto: str) -> None:
        self._git = git
        left_out = set(git.read("rev-list", "HEAD", f"^{onto}", "--").split()) - set(carried)
        added = _words_added(git, ["--no-walk"], left_out) if left_out else {}
        present = git.names("ls-tree", "--name-only", onto, "--", "mistakes/")
        self.ids = added.keys() - set(map(entry_id_of, present))
        touched = added.keys() & _words_added(git, ["--no-walk"], carried).keys()
        paths = [literal(path) for id_ in touched for path in _paths_of(id_)]
        # A word that is anywhere in the history there has merely been edited away.
        public = _words_added(git, ["--full-history"], [onto, "--", *paths]) if paths else {}
        self._words = {id_: added[id_] - public.get(id_, set()) for id_ in touched}

    def take_out_of(self, scratch: Git, commit: str) -> bool:
        """Remove these entries and words from a staged replay. Returns whether it held any."""
        staged = read_paths(scratch, "--cached", "--diff-filter=d")
        before, dropped, mended = scratch.files_at("HEAD", staged), set(), []
        for path in staged:
            file = os.path.join(scratch.root, path)
            try:
                text = read_entry_text(file)
                clean = self._cleaned(path, text, decode(before.get(path, b"")), commit)
            except InvalidData:  # not one of kb's files, or not as kb writes them
                continue
            if clean is None:
                dropped |= {p for p in staged if entry_id_of(p) == entry_id_of(path) != ""} | {path}
            elif clean != text:
                write_atomic(file, clean)
                mended.append(path)
        if mended:
            scratch.change("add", paths=mended)
        if dropped:
            scratch.change("restore", "--source=HEAD", "--staged", "--worktree", paths=dropped)
        return bool(dropped or mended)

    def _cleaned(self, path: str, text: str, before: str, commit: str) -> str | None:
        """A file's text without these words, or None to drop its entry's whole change."""
        id_ = entry_id_of(path)
        if not id_:  # usage names entries
            named = re.findall(r'([^":]+)"', text) if path.startswith("usage/") else ()
            return None if set(self.ids).intersection(named) else text
        if id_ in self.ids:
            return None
        words = self._inherited(id_, commit)
        if path.startswith("history/"):
            return None if words & _words(text) else text
        if path.startswith("events/"):
            event = parse_event(text.encode())
            clean = _event_without(event, words)
            return text if clean == event else render_event(clean)
        entry = parse_entry(id_, text)
        words = words.union(*(self._inherited(i, commit) for i in links_of(entry))) - _words(before)
        theirs = parse_entry(id_, before) if before else Entry(id=id_)
        cleaned = _entry_without(entry, theirs, words, self.ids)
        return text if cleaned == entry else render_entry(cleaned, before)

    def _inherited(self, id_: str, commit: str) -> set[str]:
        """The words left behind that an entry had before a commit.

        If the commit adds such a word itself, its author typed it, and it is carried over.
        """
        if not (words := self._words.get(id_)):
            return set()
        paths = map(literal, _paths_of(id_))
        return words & _words(self._git.ask("grep", "-h", "-e", "", f"{commit}^", "--", *paths))


def _entry_without(entry: Entry, theirs: Entry, words: set[str], ids: Collection[str]) -> Entry:
    """An entry less the events, list items and texts that hold these words or are these ids."""
    changes: dict[str, Any] = {}
    for key, value in changed_fields(theirs, entry).items():
        if key == "history":
            changes[key] = tuple(_event_without(event, words) for event in value)
        elif isinstance(value, tuple):
            kept = (item for item in value if not (words & _words(item) or str(item) in ids))
            changes[key] = tuple(kept)
        elif words & _words(value):
            changes[key] = getattr(theirs, key)
    entry = entry._replace(**changes)
    events = tuple(event for event in entry.history if event.id not in words)
    return entry if events == entry.history else with_history(entry, events)


def _event_without(event: Event, words: set[str]) -> Event:
    details = {key: value for key, value in event.details.items() if not words & _words(value)}
    return event._replace(details=details)


def _words_added(git: Git, options: list[str], revisions: Iterable[str]) -> dict[str, set[str]]:
    """For each entry, the words of the lines that some commits added to its files."""
    # With these options, neither a merge nor a file that git takes for binary can hide a word.
    patches = read_hunks_by_commit(git, "--text", "-c", *options, revisions=revisions)
    found: dict[str, set[str]] = {}
    for hunk in chain.from_iterable(patches.values()):
        if id_ := entry_id_of(hunk.path):
            found.setdefault(id_, set()).update(*map(_words, hunk.added))
    return found


def _words(value: object) -> set[str]:
    """A value's words of three characters or more. An escaped line break also ends a word."""
    return set(re.findall(r"\w{3,}", re.sub(r"\\[nrt]", " ", str(value))))


def _paths_of(id_: str) -> list[str]:
    return [f"mistakes/{id_}.md", f"events/{id_}", f"history/{id_}"]
