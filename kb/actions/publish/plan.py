"""What a target's files should say now, and how that differs from what they do say."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from kb.actions.publish.cache import CurrentFile, FileCache
from kb.actions.publish.survey import Outlet, Survey
from kb.actions.publish.targets import RuleFiles, files_of
from kb.core.errors import InvalidData
from kb.exchange import block
from kb.model.advice import with_a_rule
from kb.model.entry import Entry
from kb.model.merge import audience_of
from kb.model.values import Problem
from kb.store.catalog.catalog import Catalog
from kb.store.places import stamp
from kb.store.project_files import Preventions


class Planned(NamedTuple):
    """One published file, with the text that it has and the text that it should have.

    A text of "" means that there is no file. Both are "" if the cache knows it to be current.
    """

    target: str
    path: str
    ids: list[str]  # of the rules that it should have
    is_scoped: bool = False  # whether a tool loads it only for the files that its globs cover
    stamp: int = 0
    old: str = ""
    new: str = ""
    encoding: str = "utf-8"

    @property
    def is_stale(self) -> bool:
        return self.old != self.new and not block.says_the_same(self.old, self.new)

    @property
    def current_ids(self) -> list[str]:
        """The ids of the rules that it has in their present words, even if others are stale."""
        if not self.is_stale:
            return self.ids
        old, new = block.rules_in(self.old), block.rules_in(self.new)
        return [id_ for id_ in new if block.says_the_same(old.get(id_, ""), new[id_])]


class LeftOut(NamedTuple):
    """A rule that a target does not get."""

    target: str
    id: str
    reason: str


class Plan:
    """The files of these outlets, and of the targets that are `stopped`, as they should be.

    `faults` has the files that kb cannot write. A `quick` plan takes the cache's word for the files
    that are current, and its `left_out` may then be incomplete.
    """

    def __init__(
        self,
        survey: Survey,
        outlets: Iterable[Outlet],
        stopped: Iterable[str] = (),
        *,
        quick: bool = False,
    ) -> None:
        self.survey = survey
        self.targets: list[str] = []
        self.files: dict[str, Planned] = {}
        self.left_out: list[LeftOut] = []
        self.faults: list[Problem] = []
        self._is_quick = quick
        self._caches: dict[str, FileCache] = {}  # of the targets that were planned afresh
        self._rules_of = cache(self._read_rules)  # once for all of a store's targets
        for outlet in outlets:
            with self._noting_faults(outlet.target.path):
                self._add(outlet)
                self.targets.append(outlet.name)
        for name in filter(survey.found.__contains__, stopped):
            self._withdraw_the_rest(name)
            self.targets.append(name)

    @property
    def stale(self) -> list[Planned]:
        return [file for file in self.files.values() if file.is_stale]

    def remember(self, written: Iterable[Planned] = ()) -> None:
        """Cache each target whose files are all current, now that these have been `written`."""
        stamps = {file.path: stamp(f"{self.survey.root}/{file.path}") for file in written}
        stale = {file.target for file in self.stale if file.path not in stamps}
        for name in self._caches.keys() - stale if not self.faults else ():
            self._caches[name].save(
                CurrentFile(path, file.ids, file.is_scoped, stamps.get(path, file.stamp))
                for path, file in self.files.items()
                if file.target == name and (file.new or not file.old)
            )

    def _add(self, outlet: Outlet) -> None:
        place = self.survey.resolved(outlet.target.path)
        if place in self.files:  # two targets are links to one file
            return
        cached = FileCache(outlet, self.survey.root, place)
        current, is_all = cached.load() if self._is_quick else ({}, False)
        if is_all:
            self.files |= {path: Planned(outlet.name, *file) for path, file in current.items()}
        else:
            self._add_files(outlet, place, current)
            self._caches[outlet.name] = cached
        self._withdraw_the_rest(outlet.name)

    def _add_files(self, outlet: Outlet, place: str, current: dict[str, CurrentFile]) -> None:
        """Choose the target's rules, and word each of its files that is not known to be current."""
        name, target, catalog, signature = outlet
        text = "" if isinstance(target, RuleFiles) else self.survey.read(place)[0]
        rules = self._rules_of(catalog, signature.is_whole)
        choice = target.choose(rules, signature, catalog.settings.hot_list_budget, text)
        self.left_out += [LeftOut(name, *each) for each in choice.left_out.items()]
        for path, rules in choice.by_path.items():
            if path in current and current[path].ids == [rule.id for rule in rules]:
                self.files[path] = Planned(name, *current[path])
            else:
                with self._noting_faults(path):
                    self._add_file(outlet, self.survey.resolved(path), rules)

    def _add_file(self, outlet: Outlet, path: str, rules: list[Entry]) -> None:
        ids, mark = [rule.id for rule in rules], stamp(f"{self.survey.root}/{path}")
        is_scoped = isinstance(outlet.target, RuleFiles) and any(map(files_of, rules))
        old, encoding = self.survey.read(path)
        new = outlet.target.with_rules(old, rules, outlet.signature)
        self.files[path] = Planned(outlet.name, path, ids, is_scoped, mark, old, new, encoding)

    def _withdraw_the_rest(self, target: str) -> None:
        """Take the block out of a target's other files. One with nothing else in it goes."""
        for path, _ in self.survey.files(target, but=self.files):
            with self._noting_faults(path):
                old, encoding = self.survey.read(path)
                new = block.without_block(old) if block.users_part(old) else ""
                self.files[path] = Planned(target, path, [], old=old, new=new, encoding=encoding)

    def _read_rules(self, catalog: Catalog, is_whole: bool) -> list[Entry]:
        """The store's active rules that hold here, and that all who read this project may see."""
        stores, store = self.survey.workspace.stores, catalog.store
        preventions = Preventions(store, stores.project)
        is_ours = store.root == self.survey.root or not stores.project.name

        def holds_here(entry: Entry) -> bool:
            if is_whole:
                return stores.is_for_here(store, audience_of(entry))
            # An entry of no project is for all of a team's, but a personal one is for nobody else.
            is_for_all = not (entry.project or store.is_made_on_demand)
            return is_for_all or stores.project.is_called(entry.project)

        return [
            with_a_rule(entry)
            for entry in catalog.entries("active")
            if entry.gives_a_rule and not (entry.draft or entry.group or entry.is_by_name_only)
            if is_ours or holds_here(entry)
            if not preventions.hold(entry.prevented_by, entry.project)
        ]

    @contextmanager
    def _noting_faults(self, path: str) -> Iterator[None]:
        try:
            yield
        except (InvalidData, OSError) as error:
            self.faults.append(Problem.of(path, error)._replace(kind="published"))
