"""A cache of which published files are current, kept beside their store's catalog.

With 1,000 entries, to word and read all the files of one target takes over 100 ms. Each write to
the store, and each session's start, would pay that. `kb check` and `kb publish` never rely on this.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from kb.actions.publish.survey import Outlet
from kb.core import __version__
from kb.store.places import folder_key, read_note, stamp


class CurrentFile(NamedTuple):
    """A published file that says what it should."""

    path: str
    ids: list[str]  # of its rules
    is_scoped: bool  # whether a tool loads it only for the files that its globs cover
    stamp: int  # from before it was read, so that any later edit shows


class FileCache:
    """The files of one target, as they were when all of them were last found current.

    `place` is the target's path from the project's `root`, with links resolved.
    """

    def __init__(self, outlet: Outlet, root: str, place: str) -> None:
        self._catalog, self._root = outlet.catalog, root
        name = f"published-{folder_key(os.path.join(root, place))}.json"
        self._file = os.path.join(self._catalog.store.cache_dir, name)
        budget = self._catalog.settings.hot_list_budget
        self._key = f"{__version__} {self._catalog.epoch} {budget} {outlet.name} {outlet.signature}"

    def load(self) -> tuple[dict[str, CurrentFile], bool]:
        """The files that nobody has touched since and whose rules are the same, by their paths.

        The second value says whether nothing at all has changed, in any file or any entry.
        """
        try:
            key, generation, rows = json.loads(read_note(self._file))
            files = [CurrentFile(*row) for row in rows]
        except (ValueError, TypeError):  # it is missing, or was cut short
            return {}, False
        if key != self._key:
            return {}, False
        changed = {entry.id for entry in self._catalog.changes_since(generation)[0]}
        same = {
            file.path: file
            for file in files
            if changed.isdisjoint(file.ids) and stamp(f"{self._root}/{file.path}") == file.stamp
        }
        return same, generation == self._catalog.generation and len(same) == len(files)

    def save(self, files: Iterable[CurrentFile]) -> None:
        """Note that these are all the target's files, and that each is current."""
        text = json.dumps([self._key, self._catalog.generation, list(files)])
        with suppress(OSError), open(self._file, "w", encoding="ascii") as file:
            file.write(text)
