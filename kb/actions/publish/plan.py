"""What a target's files should say now, and how that differs from what they do say."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kb.actions.publish.survey import Publication, Survey
from kb.actions.publish.targets import RuleFiles, files_of
from kb.core import __version__
from kb.core.errors import InvalidData
from kb.exchange import block
from kb.model.advice import with_a_rule
from kb.model.entry import Entry
from kb.model.merge import audience_of
from kb.model.values import Problem
from kb.store.catalog.catalog import Catalog
from kb.store.places import folder_key, read_note, stamp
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
    """The files of these publications, and of the targets that are `stopped`, as they should be.

    `faults` has the files that kb cannot write. A `quick` plan does not read or word a file that
    the cache knows to be current. It still chooses the rules afresh, since that choice also depends
    on the project's name and on whether the files in `prevented_by` exist.
    """

    def __init__(
        self,
        survey: Survey,
        publications: Iterable[Publication],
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
        self._caches: dict[str, _FileCache] = {}  # by target
        self._rules: dict[tuple[Catalog, bool], list[Entry]] = {}  # shared by a store's targets
        for publication in publications:
            with self._noting_faults(publication.target.path):
                self._add(publication)
                self.targets.append(publication.name)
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
                _CurrentFile(path, file.ids, file.is_scoped, stamps.get(path, file.stamp))
                for path, file in self.files.items()
                if file.target == name and (file.new or not file.old)
            )

    def _add(self, publication: Publication) -> None:
        place = self.survey.resolved(publication.target.path)
        if place in self.files:  # two targets are links to one file
            return
        cached = _FileCache(publication, self.survey.root, place)
        self._add_files(publication, place, cached.load() if self._is_quick else {})
        self._caches[publication.name] = cached
        self._withdraw_the_rest(publication.name)

    def _add_files(
        self, publication: Publication, place: str, current: dict[str, _CurrentFile]
    ) -> None:
        """Choose the target's rules, and word each of its files that is not known to be current."""
        name, target, catalog, signature = publication
        text = "" if isinstance(target, RuleFiles) else self.survey.read(place)[0]
        if (wanted := (catalog, signature.is_whole)) not in self._rules:
            self._rules[wanted] = self._read_rules(*wanted)
        rules = self._rules[wanted]
        choice = target.choose(rules, signature, catalog.settings.hot_list_budget, text)
        self.left_out += [LeftOut(name, *each) for each in choice.left_out.items()]
        for path, rules in choice.by_path.items():
            if path in current and current[path].ids == [rule.id for rule in rules]:
                self.files[path] = Planned(name, *current[path])
            else:
                with self._noting_faults(path):
                    self._add_file(publication, self.survey.resolved(path), rules)

    def _add_file(self, publication: Publication, path: str, rules: list[Entry]) -> None:
        ids, mark = [rule.id for rule in rules], stamp(f"{self.survey.root}/{path}")
        is_scoped = isinstance(publication.target, RuleFiles) and any(map(files_of, rules))
        old, encoding = self.survey.read(path)
        new = publication.target.with_rules(old, rules, publication.signature)
        self.files[path] = Planned(publication.name, path, ids, is_scoped, mark, old, new, encoding)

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


# The cache, which is kept beside the store's catalog


class _CurrentFile(NamedTuple):
    """A published file that says what it should."""

    path: str
    ids: list[str]  # of its rules
    is_scoped: bool  # whether a tool loads it only for the files that its globs cover
    stamp: int  # from before it was read, so that any later edit shows


class _FileCache:
    """The files of one target, as they were when all of them were last found current.

    With 1,000 entries, to word and read them takes over 100 ms, which each write to the store and
    each session's start would pay. `kb check`, `kb publish` and `kb sync` never rely on this cache.

    `place` is the target's path from the project's `root`, with links resolved.
    """

    def __init__(self, publication: Publication, root: str, place: str) -> None:
        self._catalog, self._root = publication.catalog, root
        name = f"published-{folder_key(os.path.join(root, place))}.json"
        self._file = os.path.join(self._catalog.store.cache_dir, name)
        about = (publication.name, publication.signature, self._catalog.settings.hot_list_budget)
        self._key = " ".join(map(str, (__version__, self._catalog.epoch, *about)))

    def load(self) -> dict[str, _CurrentFile]:
        """The files that nobody has touched since and whose rules are the same, by their paths."""
        try:
            key, generation, rows = json.loads(read_note(self._file))
            files = [_CurrentFile(*row) for row in rows]
        except (ValueError, TypeError):  # it is missing, or was cut short
            return {}
        if key != self._key:
            return {}
        changed = {entry.id for entry in self._catalog.changes_since(generation)[0]}
        return {
            file.path: file
            for file in files
            if changed.isdisjoint(file.ids) and stamp(f"{self._root}/{file.path}") == file.stamp
        }

    def save(self, files: Iterable[_CurrentFile]) -> None:
        """Note that these are all the target's files, and that each is current."""
        text = json.dumps([self._key, self._catalog.generation, list(files)])
        if text != read_note(self._file):
            with suppress(OSError), open(self._file, "w", encoding="ascii") as file:
                file.write(text)
