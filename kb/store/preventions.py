"""Whether the tests, lint rules and files that entries name are still in their repository."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from kb.core.identity import Project
from kb.core.project import repository_root
from kb.core.text import decode
from kb.model.entry import Entry
from kb.model.prevention import Prevention
from kb.store.places import Store

_MOST_BYTES = 5_000_000


class Preventions:
    """For the entries of one store, as seen from one project. Each file is read once."""

    def __init__(self, store: Store, project: Project) -> None:
        self._project = None if store.lives_with_code else project
        self.root = store.root if store.lives_with_code else repository_root(store.env.cwd)
        self._texts: dict[str, str] = {}

    def can_judge(self, project: str) -> bool:
        """Only the checkout of an entry's own project can tell what that project has."""
        return bool(self.root) and (self._project is None or self._project.is_called(project))

    def hold(self, references: Sequence[str], project: str) -> bool:
        """Whether there are some, and all are seen to be there."""
        return (
            bool(references) and self.can_judge(project) and not any(map(self._lapse, references))
        )

    def lapses(self, entry: Entry) -> dict[str, str]:
        """Each of the entry's preventions that is seen to have gone, with the reason."""
        if not (entry.prevented_by and entry.can_recur and self.can_judge(entry.project)):
            return {}
        return {each: lapse for each in entry.prevented_by if (lapse := self._lapse(each))}

    def _lapse(self, reference: str) -> str:
        prevention = Prevention.of(reference)
        path = os.path.join(self.root or "", prevention.path)
        if not os.path.exists(path):
            return f"there is no {prevention.path}"
        return prevention.lapse_in(self._text(path)) if prevention.names else ""

    def _text(self, path: str) -> str:
        """A cloned repository could link to a device, or to any file on this machine."""
        if path not in self._texts:
            self._texts[path] = ""
            inside = os.path.join(os.path.realpath(self.root or ""), "")
            if os.path.realpath(path).startswith(inside) and os.path.isfile(path):
                with suppress(OSError), open(path, "rb") as file:
                    self._texts[path] = decode(file.read(_MOST_BYTES), errors="replace")
        return self._texts[path]
