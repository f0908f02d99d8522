"""The stamps of a store's entry files, kept from one look to the next."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from kb.project import SETTINGS_FILE
from kb.store.catalog import stamps
from kb.store.places import Store, is_entry_name, stamp

if TYPE_CHECKING:
    from kb.store.catalog.watch import Watch

_WORTH_WATCHING = 100  # files; fewer are looked at as quickly, and a user has only so many watches


class Survey:
    """With `watch`, a look costs what has changed, and not what there is."""

    def __init__(self, *, watch: bool) -> None:
        self.stamps: dict[str, int] = {}  # by file name
        self.marks: dict[str, str] = {}  # equal marks mean that nothing has changed
        self.looked_at = 0.0
        # The ids whose stamps may have changed since `settle`. None stands for all of them.
        self.suspects: set[str] | None = None
        self._total = 0
        self._may_watch = watch
        self._watch: Watch | None = None

    def close(self) -> None:
        if self._watch:
            self._watch.close()

    def look(self, store: Store) -> None:
        folders = stamps.folder_signature(store)
        names = self._watch.touched() if self._watch else None
        if self._may_watch and store.kind == "starter" and self.marks:
            names = set()  # only an upgrade changes it, and that shows in its folder
        # A network drive reports nothing of other machines' writes, but its folders show them.
        if names is None or (not names and folders != self.marks["folders"]):
            self._look_at_all(store)
        elif names:
            self._look_at(store, names)
        self.marks = {
            "signature": stamps.signature(len(self.stamps), self._total),
            "folders": folders,
            "settings_file": str(stamp(store.file(SETTINGS_FILE))),
        }
        self.looked_at = time.monotonic()

    def settle(self) -> None:
        """The catalog has taken in all that has been seen so far."""
        self.suspects = set()

    def stamp_of(self, id_: str) -> int | None:
        return self.stamps.get(f"{id_}.md")

    def by_id(self) -> dict[str, int]:
        return {_id_of(name): mark for name, mark in self.stamps.items() if is_entry_name(name)}

    def _look_at_all(self, store: Store) -> None:
        self.stamps, self.suspects = stamps.entry_stamps(store), None
        self._total = sum(self.stamps.values())
        is_large = len(self.stamps) > _WORTH_WATCHING and store.only is None
        if self._may_watch and is_large and not self._watch:
            from kb.store.catalog.watch import Watch  # only the server pays for the library

            self._watch = Watch(store)
            self._watch.touched()
            self._look_at_all(store)  # for what changed before the watch began

    def _look_at(self, store: Store, names: set[str]) -> None:
        found = stamps.entry_stamps(store, [*names])
        self._total += sum(found.values()) - sum(self.stamps.pop(name, 0) for name in names)
        self.stamps |= found
        if self.suspects is None or any(map(_is_odd, names)):
            self.suspects = None  # a misnamed file is a problem of the whole store
        else:
            self.suspects.update(name[:-3] for name in names if is_entry_name(name))


def _id_of(name: str) -> str:
    """The id of a file. A name that is not UTF-8 gets one that `check_id` will refuse."""
    return name[:-3] if name.isascii() else name[:-3].encode(errors="backslashreplace").decode()


def _is_odd(name: str) -> bool:
    return not name.startswith(".") and not (is_entry_name(name) and name.isprintable())
