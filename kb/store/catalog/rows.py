"""Turn changed files into the catalog's rows. If they come out otherwise, rename CATALOG_FILE."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from kb.core import guards
from kb.core.errors import InvalidData
from kb.core.project import SETTINGS_FILE
from kb.diagnose.diagnosis import diagnose
from kb.diagnose.quotes import probes_of
from kb.diagnose.result import Diagnosis
from kb.model.audience import audience_of
from kb.model.cues import cues_of, rule_of
from kb.model.entry import Entry
from kb.model.fields import entry_to_record
from kb.model.ids import check_id
from kb.model.lifecycle import is_regression
from kb.model.merge import key_value, keys_of, versions_of
from kb.model.pointers import links_of, survivors
from kb.model.settings import NewerFormat, Settings
from kb.model.upkeep import hot_order, is_hot
from kb.redact.personal import without_personal_data
from kb.store.format.loading import Loaded, Loader, load_settings, with_pointers
from kb.store.places import Store
from kb.store.problem import Problem

_BLANK = entry_to_record(Entry())


class Rows(NamedTuple):
    """What to put in each table, in place of all rows of the same ids."""

    files: list[tuple[Any, ...]]
    entries: list[tuple[Any, ...]]
    keys: list[tuple[Any, ...]]
    guards: list[tuple[Any, ...]]
    cues: list[tuple[Any, ...]]
    rules: list[tuple[Any, ...]]
    hot: list[tuple[Any, ...]]
    problems: list[tuple[Any, ...]]


class RowBuilder:
    """`stamps` has each file's stamp by id, and `links` the `links_of` of merged entries."""

    def __init__(self, loader: Loader, stamps: dict[str, int], links: dict[str, list[str]]) -> None:
        self._loader = loader
        self._stamps = stamps
        self._links = links
        self._diagnose = cache(_diagnose)
        self._read: dict[str, Entry | None] = {}
        self._loaded: dict[str, Loaded] = {}
        self._unfolded: dict[str, int] = {}
        self._rows = Rows(*([] for _ in Rows._fields))

    def rows_for(self, changed: Iterable[str]) -> tuple[set[str], Rows]:
        """The ids to replace, which take in all that are merged with a changed one, and rows."""
        before = survivors(self._links)
        for id_ in changed:
            self._load(id_)
        while named := self._named_but_unknown():
            for id_ in named:
                self._load(id_)
        after = survivors(self._links)
        touched = {side.get(id_, id_) for id_ in self._read for side in (before, after)}
        members = {id_ for side in (before, after) for id_ in side if side[id_] in touched}
        for id_ in (touched | members) - self._read.keys():
            self._load(id_)
        merged: dict[str, list[Entry]] = {}
        for id_, survivor in after.items():
            if survivor != id_ and (entry := self._read.get(id_)):
                merged.setdefault(survivor, []).append(entry)
        for id_, entry in self._read.items():
            if entry is None:
                self._add_entry_row(id_, id_, None)
            elif after.get(id_, id_) != id_:
                self._add_entry_row(id_, after[id_], entry)
            else:
                others = [self._loaded[other.id] for other in merged.get(id_, ())]
                whole = (
                    with_pointers(self._loaded[id_], others)
                    if others or entry.merged_into
                    else entry
                )
                self._unfolded[id_] += len(whole.history) - len(entry.history)
                self._add_survivor(whole, merged.get(id_, []))
        return set(self._read), self._rows

    def _named_but_unknown(self) -> set[str]:
        named = {other for others in self._links.values() for other in others if other}
        return (named & self._stamps.keys()) - self._links.keys() - self._read.keys()

    def _load(self, id_: str) -> None:
        entry, problems, mark = None, [], self._stamps.get(id_)
        self._links.pop(id_, None)
        try:
            if mark is not None:
                loaded = self._loaded[id_] = self._loader.load(check_id(id_))
                entry, problems = loaded.entry, list(loaded.problems)
                self._links[id_] = links_of(entry)
                self._unfolded[id_] = len(entry.history) - len(loaded.folded.history)
                self._diagnoses(entry)  # slow, so done while a hook can still stop at its deadline
        except FileNotFoundError:  # git is replacing it: the next refresh sees the new one
            pass
        except (InvalidData, OSError) as error:
            problems = [Problem.of(f"mistakes/{id_}.md", error)]
        self._read[id_] = entry
        self._rows.problems.extend((id_, str(problem), *problem[:3]) for problem in problems)
        if mark is not None:
            self._rows.files.append((id_, mark, entry and "\n".join(self._links[id_])))

    def _add_survivor(self, entry: Entry, merged: list[Entry]) -> None:
        diagnoses = self._diagnoses(entry)
        self._add_entry_row(entry.id, entry.id, entry, diagnoses[0] if entry.error else None)
        # What was merged into an entry, or seen along with it, still leads to it.
        keys = {pair for each in (entry, *merged) for pair in keys_of(each, "").items()}
        keys |= {("topic", key_value("topic", topic)) for topic in versions_of(entry, "topic")}
        keys |= {("error", found.fingerprint) for found in diagnoses if found.fingerprint}
        if entry.error:
            keys |= {("probe", probe) for probe in probes_of(entry.error, diagnoses[0])}
        self._rows.keys.extend((kind, value, entry.id) for kind, value in keys)
        if entry.status == "active" and not entry.is_by_name_only and entry.gives_a_rule:
            self._add_cues(entry)
        audience = audience_of(entry)
        if is_hot(entry):
            scope = (entry.standing, entry.has_scope)
            texts = (json.dumps(audience), "\n".join(entry.prevented_by))
            self._rows.hot.append((*hot_order(entry), *scope, *texts))
        if not entry.is_by_name_only and (entry.status != "archived" or is_regression(entry)):
            about = {
                key: getattr(entry, key) for key in ("id", "severity", "xN", "status", "group")
            }
            about |= {"title": entry.name, "rule": entry.advice, "audience": audience}
            self._rows.guards.extend(
                (
                    guards.anchor(guard),
                    entry.id,
                    json.dumps(about | {"guard": guard, "needs": guards.needed_texts(guard)}),
                )
                for guard in entry.guards
            )

    def _add_cues(self, entry: Entry) -> None:
        if cues := [(*cue, entry.id) for cue in cues_of(entry)]:
            self._rows.cues.extend(cues)
            self._rows.rules.append((entry.id, json.dumps(rule_of(entry))))

    def _add_entry_row(
        self, id_: str, survivor: str, entry: Entry | None, diagnosis: Diagnosis | None = None
    ) -> None:
        """A row without an entry stays behind, to tell the index what was removed."""
        record = entry and {
            key: value
            for key, value in entry_to_record(entry).items()
            if key not in _BLANK or value != _BLANK[key]
        }
        self._rows.entries.append(
            (
                *(id_, None, survivor, entry and entry.status),  # it gets a generation when saved
                self._unfolded.get(id_, 0),
                record and json.dumps(record),
                json.dumps(diagnosis.as_dict()) if diagnosis else None,
            )
        )

    def _diagnoses(self, entry: Entry) -> list[Diagnosis]:
        """Of the entry's error, and of any others that were seen with it."""
        command = entry.commands[0] if entry.commands else ""
        return [self._diagnose(error, command) for error in versions_of(entry, "error")]


def _diagnose(error: str, command: str) -> Diagnosis:
    # A query is masked, and an error that was written by hand or by an earlier kb may not be.
    return diagnose(without_personal_data(error), command)


def store_problems(store: Store, names: Iterable[str]) -> tuple[Settings, list[Problem]]:
    """The store's settings, and what is wrong with them or with the names of its files."""
    misnamed = (name for name in names if name.endswith((".MD", ".Md")) and name.isprintable())
    problems = [Problem(f"mistakes/{name}", 0, "Rename it to end in .md.") for name in misnamed]
    try:
        return load_settings(store), problems
    except NewerFormat as error:
        raise NewerFormat(f"{store.path}: {error.message}", error.hint) from None
    except (InvalidData, OSError) as error:
        return Settings(), [Problem.of(SETTINGS_FILE, error), *problems]
