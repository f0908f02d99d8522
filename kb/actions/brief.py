"""The rules that an agent is given before it has a task.

The hot list is the active rules that hold in this project, most pressing first. The brief is the
part of it that a hook sends as a session starts.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from kb.actions.workspace import Workspace
from kb.core.project import repository_root
from kb.model.advice import with_a_rule
from kb.model.brief import Opening, Rule, within_budget
from kb.model.entry import SEVERITIES, Entry
from kb.model.merge import audience_of
from kb.store.catalog.catalog import Catalog, HotRow
from kb.store.format.usage import brief_key
from kb.store.project_files import Preventions, missing_files

_MOST_FOR_SPARE_ROOM = 200


class _Hot(NamedTuple):
    """One place on the hot list. Its whole entry has not been read, and most never need to be."""

    row: HotRow
    catalog: Catalog
    origin: str

    @property
    def is_critical(self) -> bool:
        return SEVERITIES[self.row.order[0]] == "critical"

    @property
    def is_standing(self) -> bool:
        """Whether the rule is marked as holding for all work, and comes from this project."""
        return self.row.standing and not self.origin

    @property
    def waits(self) -> bool:
        """Whether the rule is kept out of the brief until a task or a file calls for it."""
        return self.row.has_scope and not (self.is_critical or self.is_standing)


def hot_list(workspace: Workspace, budget: int | None = None) -> list[Entry]:
    """The most pressing active rules that hold in this project, at most `budget` of them.

    A rule of low severity is left out unless it is `standing`, that is, holds for all work. The
    budget is by default the store's `hot_list_budget`.
    """
    budget = workspace.settings().hot_list_budget if budget is None else budget
    return [rule.entry for rule in _read(_hot(workspace, siblings=True)[:budget])]


def opening_rules(workspace: Workspace) -> Opening:
    """The rules that a hook starts a session with, and counts of those that it leaves out.

    They are the critical rules, the standing ones, and those that do not say where they apply. Any
    room that is left goes to this project's other rules.
    """
    return opening_without(workspace, (), ())


def opening_without(workspace: Workspace, has: Container[str], gets: Container[str]) -> Opening:
    """`opening_rules` for an agent that `has` some rules already, and `gets` some with their files.

    Both are ids. The second kind is given only if it is critical.
    """
    with workspace.one_look():
        hot = [one for one in _hot(workspace, siblings=True) if one.row.id not in has]
        needed = [one for one in hot if one.is_critical or one.row.id not in gets]
        wanted = _for_the_brief(needed, workspace)
        rules = chain(_read(wanted), _for_spare_room(needed, workspace))
        fitting = within_budget(rules, workspace.settings().hot_list_budget)
    placed, spare = fitting[: len(wanted)], fitting[len(wanted) :]
    # A rule that a lint enforces is not missed: it waits for its finding, or for a shortlist.
    linted = sum(one.row.is_linted for one in wanted[len(placed) :])
    waiting = sum(one.waits for one in hot) - len(spare) + linted
    return Opening(placed, len(wanted) - len(placed) - linted, waiting, spare)


def wanted_rules(workspace: Workspace) -> list[Rule]:
    """Every rule that the brief would have if it had no budget, for the sweep to judge.

    Other worktrees' rules are left out, since they cannot be changed from here. So are those with a
    proved lint, which give up their room by themselves.
    """
    wanted = _for_the_brief(_hot(workspace, siblings=False), workspace)
    return list(_read(one for one in wanted if not one.row.is_linted))


def current_rules(found: Iterable[tuple[Entry, Catalog]], workspace: Workspace) -> list[Rule]:
    """The entries as rules, without those whose `files` have all gone from this project.

    They are judged together, since to find that a file has gone takes a walk of the project.
    """
    stores, files_of = workspace.stores, []
    for entry, catalog in found:
        origin = stores.origin(catalog.store, audience_of(entry))
        # Only the project that a rule is about can tell whether its files have gone.
        is_among_code = catalog.store.lives_with_code or catalog.store.is_borrowed
        is_ours = is_among_code or (entry.project and not origin)
        files_of.append(
            (Rule(with_a_rule(entry), catalog.store.name, origin), entry.files if is_ours else ())
        )
    root = repository_root(workspace.env.cwd)
    gone = set(missing_files((f for _, files in files_of for f in files), root) if root else ())
    return [rule for rule, files in files_of if not files or not gone.issuperset(files)]


def note_briefed(workspace: Workspace, ids: Iterable[str]) -> None:
    """Queue that a session was given these rules at its start, so that they do not graduate."""
    catalogs = workspace.own_catalogs(siblings=True)
    held = ((each.store.name, id_) for id_ in ids for each in catalogs if each.has_file(id_))
    workspace.note_shown((name, brief_key(id_)) for name, id_ in held)


def _hot(workspace: Workspace, *, siblings: bool) -> list[_Hot]:
    """All the hot entries that hold here and are not prevented, in order, whatever the budget."""
    stores = workspace.stores
    found = []
    for catalog in workspace.own_catalogs(siblings=siblings):
        preventions = Preventions(catalog.store, stores.project)
        for row in catalog.hot():
            if stores.is_for_here(catalog.store, row.audience):
                origin = stores.origin(catalog.store, row.audience)
                # Another project's test stops nobody here.
                if origin or not preventions.hold(row.prevented_by, row.audience["project"]):
                    found.append(_Hot(row, catalog, origin))
    by_id: dict[str, _Hot] = {}
    for one in sorted(found, key=lambda one: (one.row.is_linted, one.row.order)):
        if one.is_standing or SEVERITIES[one.row.order[0]] != "low":
            by_id.setdefault(one.row.id, one)
    return list(by_id.values())


def _for_the_brief(hot: list[_Hot], workspace: Workspace) -> list[_Hot]:
    """The rules that belong in the brief, in the order in which they get its room.

    The budget cuts from the end, so rules with a proved lint are dropped first, then other
    projects' rules, and critical rules last.
    """
    may_volunteer = workspace.stores.may_volunteer
    wanted = [
        one for one in hot if not one.waits and may_volunteer(one.catalog.store, one.row.audience)
    ]
    wanted.sort(key=lambda one: (not one.is_critical, not one.is_standing, bool(one.origin)))
    return sorted(wanted, key=lambda one: one.row.is_linted)


def _for_spare_room(hot: list[_Hot], workspace: Workspace) -> Iterator[Rule]:
    """This project's rules that say where they apply. They are read only if there is room."""
    own = [one for one in hot if one.waits and not one.origin][:_MOST_FOR_SPARE_ROOM]
    found = ((entry, one.catalog) for one in own if (entry := one.catalog.get(one.row.id)))
    yield from current_rules(found, workspace)


def _read(hot: Iterable[_Hot]) -> Iterator[Rule]:
    for row, catalog, origin in hot:
        if entry := catalog.get(row.id):
            yield Rule(with_a_rule(entry), catalog.store.name, origin)
