"""`kb check`: the faults of each file, of the files together, and of changes since a commit."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from rapidfuzz import fuzz, process

from kb.core.errors import InvalidData
from kb.core.files import list_folder, read_entry_text, read_store_file
from kb.core.project import SETTINGS_FILE, project_at
from kb.core.text import decode, kb_command
from kb.model.entry import Entry
from kb.model.events import latest_plausible
from kb.model.fields import KEYS, known_key
from kb.model.ids import windows_objection
from kb.model.prevention import Prevention
from kb.model.sealing import Sealed
from kb.model.settings import Settings, setting_name
from kb.model.upkeep import plan_merges
from kb.model.values import Problem
from kb.redact import redact
from kb.store.catalog.catalog import Catalog
from kb.store.format import yaml_io
from kb.store.format.check import (
    check_entry,
    check_entry_file,
    check_record,
    lost_history,
)
from kb.store.format.entry import front_matter_offset
from kb.store.format.events import event_names, missing_seals, parse_event, sealed_events
from kb.store.format.loading import load_settings
from kb.store.git.changes import read_paths
from kb.store.git.log import Log
from kb.store.git.repository import Git, literal
from kb.store.places import Store, entry_id_of, is_entry_name
from kb.store.project_files import Preventions

Wanted = Callable[[str], bool]  # whether a path of the store was asked about
# What is wrong with each of an entry's lints, by its index. kb.lint knows, which is a layer above.
LintFaults = Callable[[Entry], Mapping[int, str]]


def check_store(
    catalog: Catalog, wanted: Wanted, bases: Sequence[str], lint_faults: LintFaults, *, blame: bool
) -> list[Problem]:
    """The problems of a store, in the files for which `wanted` is true.

    `bases` are commits to compare with, to find what was deleted or rewritten since. With `blame`,
    a duplicate or a missing prevention that is older than they are is only a warning.
    """
    store = catalog.store
    changed_since = {base: Log(store).changed_ids(base) for base in bases}
    changed = {id_ for ids in changed_since.values() for id_ in ids}
    entries, problems = _entries(catalog, wanted, changed)
    for entry in entries.values():
        problems += _lints(store, entry, lint_faults)
    problems += [*_settings(store), *_stray_events(store), *_names(store)]
    for path in filter(wanted, _record_paths(store)):
        problems += check_record(store, path)
    for base, ids in changed_since.items():
        problems += _lost_since(store, base, ids, entries)
    standing = {entry.id: entry for entry in catalog.entries()}
    for id_, survivor in plan_merges(catalog.sharing_a_key(), standing).items():
        merging = kb_command("merge", [survivor, id_])
        message = f"This is the same mistake as {survivor}. Run `{merging}`."
        level = "warning" if blame and changed.isdisjoint((id_, survivor)) else "error"
        problems.append(Problem(f"mistakes/{id_}.md", 1, message, "duplicate", level))
    asked_about = (entry for id_, entry in standing.items() if wanted(f"mistakes/{id_}.md"))
    problems += _preventions(store, asked_about, bases if blame else (), changed)
    return sorted({problem for problem in problems if wanted(problem.file)})


def _entries(
    catalog: Catalog, wanted: Wanted, changed: set[str]
) -> tuple[dict[str, Entry], list[Problem]]:
    """The entries that are wanted or `changed`, by id, and the problems of each by itself."""
    entries: dict[str, Entry] = {}
    problems: list[Problem] = []
    for name in filter(is_entry_name, list_folder(catalog.store.file("mistakes"))):
        id_, path = name.removesuffix(".md"), f"mistakes/{name}"
        if id_ in changed or wanted(path) or wanted(f"history/{id_}"):
            entry, faults = check_entry_file(catalog.store, path)
            problems += faults
            if entry:
                entries[id_] = entry
                problems += _in_its_store(catalog, entry)
    return entries, problems


def _in_its_store(catalog: Catalog, entry: Entry) -> Iterator[Problem]:
    """The problems of a readable entry that do not keep its file from being committed."""
    store, path = catalog.store, f"mistakes/{entry.id}.md"
    yield from missing_seals(entry, sealed_events(store, entry.id))
    if entry.merged_into and not catalog.has_file(entry.merged_into):
        message = f"`merged_into` names {entry.merged_into}, which is not here. Remove the key."
        yield Problem(path, 1, message, "pointer", "warning")
    limit = latest_plausible(store.env.now())
    if ahead := [event.id for event in entry.history if event.time > limit]:
        message = f"The event {ahead[0]} is dated in the future. Correct its time in History."
        yield Problem(path, 1, message, "clock", "warning")
    for key in (key for key in entry.extra if not known_key(key)):
        if hint := _did_you_mean(key.lower(), KEYS, least_likeness=82):
            message = f"`{key}` is kept but not used.{hint}"
            yield Problem(path, _line_of(key, store.file(path)), message, "schema", "warning")


def _lints(store: Store, entry: Entry, lint_faults: LintFaults) -> Iterator[Problem]:
    path = f"mistakes/{entry.id}.md"
    for index, message in lint_faults(entry).items() if entry.lint else ():
        yield Problem(path, _line_of("lint", store.file(path), index), redact(message), "lint")
    for key in (key for key in entry.extra if known_key(key) == "lint"):
        message = f"`{key}` is kept but not used: give each lint `files` and a `match` or `regex`."
        yield Problem(path, _line_of(key, store.file(path)), message, "lint", "warning")


def _did_you_mean(written: str, names: Sequence[str], least_likeness: int) -> str:
    """A sentence that suggests the closest name, or "" if none is alike enough, from 0 to 100."""
    closest = process.extractOne(written, names, scorer=fuzz.ratio, score_cutoff=least_likeness)
    return f" Did you mean `{closest[0]}`?" if closest else ""


def _preventions(
    store: Store, entries: Iterable[Entry], bases: Sequence[str], changed: set[str]
) -> Iterator[Problem]:
    """A problem for each test or file in an entry's `prevented_by` that has gone.

    Given `bases`, it is only a warning if neither the entry nor that file has changed since.
    """
    preventions = Preventions(store, project_at(store.env))
    for entry in entries:
        for reference, lapse in preventions.lapses(entry).items():
            is_older = bases and entry.id not in changed and store.lives_with_code
            if is_older:
                git, path = Git.of(store), literal(Prevention.of(reference).path)
                is_older = not any(read_paths(git, base, "--", path) for base in bases)
            file = f"mistakes/{entry.id}.md"
            message = f"Its prevention has gone: {lapse}. Put it back, or correct `prevented_by`."
            line = _line_of("prevented_by", store.file(file))
            yield Problem(file, line, message, "prevention", "warning" if is_older else "error")


def _line_of(key: str, path: str, item: int = -1) -> int:
    """The line of a key in an entry's file, or of an `item` of its list.

    1 if the key is only in a change that still waits.
    """
    with suppress(InvalidData, OSError, KeyError):
        text = read_entry_text(path)
        front = yaml_io.split_front_matter(text)[0]
        line = dict(enumerate(yaml_io.item_lines(front, key))).get(
            item, yaml_io.key_lines(front)[key]
        )
        return front_matter_offset(text) + line + 1
    return 1


def _settings(store: Store) -> Iterator[Problem]:
    try:
        load_settings(store)
    except (InvalidData, OSError) as error:
        yield Problem.of(SETTINGS_FILE, error)._replace(kind="schema")
        return
    for key, line in yaml_io.key_lines(decode(read_store_file(store.file(SETTINGS_FILE)))).items():
        if setting_name(key) not in Settings._fields:
            message = f"`{key}` is no setting.{_did_you_mean(key, Settings._fields, 60)}"
            yield Problem(SETTINGS_FILE, line + 1, message, "schema", "warning")


def _stray_events(store: Store) -> Iterator[Problem]:
    for id_ in list_folder(store.file("events")):
        if not os.path.lexists(store.file("mistakes", f"{id_}.md")):
            message = "These events belong to no entry. Restore the entry from git."
            yield Problem(f"events/{id_}", 0, message, "stray", "warning")


def _record_paths(store: Store) -> Iterator[str]:
    """The paths of a store's pending events, sealed events and batches of usage."""
    for id_ in list_folder(store.file("events")):
        yield from (f"events/{name}" for name in event_names(store.file("events"), id_))
    for id_ in list_folder(store.file("history")):
        yield from (f"history/{id_}/{name}" for name in sealed_events(store, id_).names)
    yield from (f"usage/{name}" for name in list_folder(store.file("usage")))


def _names(store: Store) -> Iterator[Problem]:
    """A problem for each name under mistakes/ that kb skips, or some system cannot check out."""
    first_by_case: dict[str, str] = {}
    for name in list_folder(store.file("mistakes")):
        if not is_entry_name(name) and name.lower() != "readme.md":
            message = "kb reads only `.md` files directly under mistakes/. Move or rename this."
            yield Problem(f"mistakes/{name}", 0, message, "stray", "warning")
        if (first := first_by_case.setdefault(name.casefold(), name)) != name:
            message = f"This name differs from {first} only in case, so macOS and Windows lose one."
            yield Problem(f"mistakes/{name}", 1, f"{message} Rename it.", "case")
        if why := windows_objection(name.removesuffix(".md")):  # an id also names folders
            message = f"Windows cannot check out this name: {why}. Rename it"
            also = ", and its folders under events/ and history/." if is_entry_name(name) else "."
            yield Problem(f"mistakes/{name}", 1, message + also, "name")


def _lost_since(
    store: Store, base: str, ids: list[str], entries: dict[str, Entry]
) -> Iterator[Problem]:
    """A problem for each entry, event or sealed file that has gone or changed since `base`."""
    log = Log(store)
    earlier = log.files_at(base, [f"mistakes/{id_}.md" for id_ in ids])
    added = [entries[i] for i in ids if i in entries and f"mistakes/{i}.md" not in earlier]
    for path, data in earlier.items():
        before, _ = check_entry(path, data)
        if before is None or before.visibility == "private":
            continue  # removing what should never have been here is the cure
        if before.id in entries:
            yield from lost_history(store, before, entries[before.id])
        elif not os.path.lexists(store.file(path)):
            problem = _gone(before, added)
            if problem.kind == "renamed" and windows_objection(before.id):  # as `_names` asked
                ids = [id_ for id_ in ids if id_ != before.id]
            else:
                yield problem
    sealed = {id_: sealed_events(store, id_) for id_ in ids}
    for path, data in log.files_at(base, log.paths_at(base, "events", ids)).items():
        if _is_lost(store.file(path), data, sealed[entry_id_of(path)]):
            message = "An event file was changed or deleted. Restore it, and use `kb undo`."
            yield Problem(path, 1, message, "history")
    for path in log.paths_at(base, "history", ids):
        if not os.path.isfile(store.file(path)):
            yield Problem(path, 1, "A file of sealed events was deleted. Restore it.", "history")


def _is_lost(path: str, data: bytes, sealed: Sealed) -> bool:
    """Whether the event file that held `data` was changed, or deleted without being sealed."""
    try:
        if not os.path.isfile(path):
            return not sealed.holds(parse_event(data))
        return parse_event(read_store_file(path)) != parse_event(data)
    except InvalidData:
        return False  # reported as unreadable, or just mended


def _gone(before: Entry, added: list[Entry]) -> Problem:
    """The problem for an entry whose file has gone: renamed to one of the `added`, or deleted."""
    events = {event.id for event in before.history}
    for entry in added:
        if entry.name == before.name or any(event.id in events for event in entry.history):
            message = f"This is {before.id}.md, renamed. An id never changes: move it back."
            return Problem(f"mistakes/{entry.id}.md", 1, message, "renamed")
    message = "The entry was deleted. Restore it, and use `kb archive`."
    return Problem(f"mistakes/{before.id}.md", 1, message, "deleted")
