"""A project in which an agent works, with the lints that hold there."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import cached_property

from kb.clients.messages import HookEvent
from kb.core.lints import SEEKING, Check, coverage
from kb.core.project import from_project_root, project_root, repository_root
from kb.core.switch import off_project
from kb.core.text import encodable, text_of
from kb.hooks.lints.baselines import Baseline
from kb.store.background import bring_up_to_date, catalogs_in_reach, leave_to_a_job
from kb.store.catalog.reader import Reader, checks_in_reach, may_be_linted
from kb.store.config import Stores
from kb.store.places import Store


class LintedProject(ExitStack):
    """The project at `root`. Use it in a `with` block, which closes its catalogs.

    Nothing is opened until it is needed.
    """

    def __init__(self, event: HookEvent, root: str) -> None:
        super().__init__()
        self.root = root
        self.is_here = root == project_root(event.env.cwd)
        self.env = event.env if self.is_here else event.env.at(root)
        self.baseline = Baseline(event.env, event.session, root)

    @cached_property
    def stores(self) -> Stores:
        return Stores(self.env)

    @cached_property
    def catalogs(self) -> list[Reader]:
        """The catalogs in reach, up to date. There are none if kb is off in this project."""

        def read(store: Store) -> Reader:
            catalog = self._open(store)
            bring_up_to_date(catalog, self.env.gaps.append)
            return catalog

        if not self.is_here and off_project(self.env):
            return []
        catalogs = catalogs_in_reach(self.stores, read, self.env.gaps.append)
        if any(catalog.behind for catalog in catalogs):
            self.env.gaps.append(leave_to_a_job(self.stores, catalogs))
        return catalogs

    @cached_property
    def checks(self) -> list[Check]:
        return checks_in_reach(self.stores, self.catalogs)

    def had_lints(self) -> bool:
        """Whether any lint was in reach when the catalogs were last brought up to date.

        A start or a prompt has just done that, and to do it again would take longer than git.
        """
        catalogs = catalogs_in_reach(self.stores, self._open, self.env.gaps.append)
        return any(each.query("SELECT 1 FROM lints LIMIT 1") for each in catalogs)

    def covered(self, paths: list[str]) -> list[str]:
        """Those of the paths that a lint covers. If there are none, no lint is even read."""
        return list(filter(self.checks_for, paths)) if may_be_linted(paths, self.catalogs) else []

    def checks_for(self, path: str) -> list[Check]:
        """The lints that cover a path from the project's root."""
        return self._coverage(path)

    def could_match(self, path: str, data: bytes) -> bool:
        """Whether a file holds the words of a `match` or a `regex` that covers it."""
        text = text_of(data).lower()
        checks = (check for check in self.checks_for(path) if check.lint.keys() & SEEKING)
        return any(check.could_match(text) for check in checks)

    @cached_property
    def _coverage(self) -> Callable[[str], list[Check]]:
        return coverage(self.checks)

    def _open(self, store: Store) -> Reader:
        return self.enter_context(closing(Reader(store)))


def by_project(event: HookEvent, files: Iterable[str]) -> dict[str, list[str]]:
    """The files that a call names, as paths from the root of the project that each is in.

    A link stands for the file that it leads to. A file that is in no project is left out.
    """
    found: dict[str, list[str]] = {}
    for file in files:
        real = os.path.realpath(os.path.join(event.step.cwd, encodable(file).replace("\0", "")))
        root = repository_root(real) or project_root(event.env.cwd)
        if not os.path.isabs(path := from_project_root(real, root)):
            found.setdefault(root, []).append(path)
    return found
