"""Spare copies of the files that kb saved and could not commit.

`git clean`, `reset --hard` and `stash` take such files out of the work tree. Each spare then
becomes a kept copy, which answers at once and which the next write commits. A change that somebody
has committed by hand is git's from then on, so a revert of it stands.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from kb.core.errors import InvalidData
from kb.core.files import remove_if_present, write_atomic
from kb.core.text import decode
from kb.model.entry import Entry
from kb.model.fields import changed_fields
from kb.store.format.entry import parse_entry
from kb.store.format.kept_copies import keep_copies, text_or_none
from kb.store.git.repository import Git, literal
from kb.store.places import SPARES_FILE, Store


class _Spare(NamedTuple):
    text: str
    head: str  # the commit that was checked out when it was saved, if any


class Spares:
    """Those of one work tree."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = os.path.join(store.queue_dir, SPARES_FILE)

    def add(self, files: Mapping[str, str], head: str | None) -> None:
        inside = {path: text for path, text in files.items() if not path.startswith("../")}
        self._save(self._read() | {path: _Spare(text, head or "") for path, text in inside.items()})

    def clear(self) -> None:
        self._save({})

    def rescue(self, git: Git, *, work_tree_is_gone: bool = False) -> None:
        """Keep a copy of each change that has left the work tree. Hold the store's lock."""
        spares = self._read()
        texts = {
            p: None if work_tree_is_gone else text_or_none(self._store.file(p)) for p in spares
        }
        changed = [path for path in spares if texts[path] != spares[path].text]
        lost, originals = {}, {}
        heads = {path: spares[path].head for path in changed}
        for head in set(heads.values()):
            paths = [path for path in changed if heads[path] == head]
            before, since = self._texts_at(git, head, paths), self._committed(git, head, paths)
            for path in paths:
                spare, old, now = spares.pop(path), before.get(path, ""), texts[path]
                if now is not None and _has_change(path, old, spare.text, now):
                    spares[path] = spare._replace(text=now)  # somebody has only edited it
                elif not any(_has_change(path, old, spare.text, t) for t in since.get(path, ())):
                    # A copy that was made meanwhile has this change, and a later one.
                    copy = text_or_none(os.path.join(self._store.queue_dir, path))
                    lost[path], originals[path] = copy or spare.text, old
        if changed:
            keep_copies(self._store, lost, originals)
            self._save(spares)

    def _committed(self, git: Git, head: str, paths: list[str]) -> dict[str, list[str]]:
        """The texts that commits on any branch have given these files since `head`."""
        span = ("--ignore-missing", "--full-history", "--branches", *([f"^{head}"] if head else []))
        touched = git.changed_paths("%H", "AM", *span, "--", literal(self._store.in_repository("")))
        wanted, texts = set(map(self._store.in_repository, paths)), dict[str, list[str]]()
        for commit in {commit for commit, path in touched if path in wanted}:
            for path, text in self._texts_at(git, commit, paths).items():
                texts.setdefault(path, []).append(text)
        return texts

    def _texts_at(self, git: Git, commit: str, paths: list[str]) -> dict[str, str]:
        own = {self._store.in_repository(path): path for path in paths}
        found = git.files_at(commit, own) if commit else {}
        return {own[path]: decode(data, errors="replace") for path, data in found.items()}

    def _read(self) -> dict[str, _Spare]:
        with suppress(OSError, ValueError), open(self._file, "rb") as file:
            return {path: _Spare(*spare) for path, spare in json.load(file).items()}
        return {}

    def _save(self, spares: Mapping[str, _Spare]) -> None:
        if spares:
            write_atomic(self._file, json.dumps(spares))
        elif os.path.exists(self._file):  # asked first, since the folder may be read-only
            remove_if_present(self._file)


def _has_change(path: str, before: str, after: str, text: str) -> bool:
    """Whether a file's `text` has the change from `before` to `after`, perhaps reworded."""
    if not path.startswith("mistakes/"):  # no other file is ever rewritten
        return True
    id_ = os.path.basename(path).removesuffix(".md")
    try:
        old, new, now = (parse_entry(id_, t) if t else Entry() for t in (before, after, text))
    except InvalidData:
        return text != before
    events = {event.id for event in new.history} - {event.id for event in old.history}
    fields = changed_fields(old, new).keys()
    has_events = events <= {event.id for event in now.history}
    return has_events and not (fields and fields.isdisjoint(changed_fields(old, now)))
