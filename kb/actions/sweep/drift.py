"""A finding for each entry that relies on a file or a name that has gone, with its mend."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from kb.actions.sweep.losses import BranchLosses, Losses, MovedTo
from kb.actions.sweep.wording import names_of, paths_of, stale_wording
from kb.actions.workspace import Workspace
from kb.core.globs import pattern_key
from kb.core.guards import EXAMPLES, action_of, failed_examples
from kb.core.project import PROJECT_FOLDER
from kb.core.text import kb_command
from kb.lint.record import lints_without_files, patterns_in_lints
from kb.model.entry import Entry
from kb.model.prevention import Prevention
from kb.model.review.definitions import Loss
from kb.model.review.reliance import (
    renamed,
    warns_against,
)
from kb.model.upkeep import Finding, files_gone, prevention_gone, with_new_names
from kb.store.git.removals import Code
from kb.store.git.repository import Git
from kb.store.git.versions import fork_point
from kb.store.places import Store
from kb.store.project_files import Preventions


def stale_entries(
    workspace: Workspace, store: Store, entries: Iterable[Entry], base: str = ""
) -> Iterator[Finding]:
    """What these entries rely on and the code has lost: since the branch left `base`, or lately.

    Only a checkout of an entry's project can tell, so other projects' entries are skipped.
    """
    preventions = Preventions(store, workspace.stores.project)
    own = [each for each in entries if each.can_recur and preventions.can_judge(each.project)]
    if not (own and preventions.root):
        return
    git = Git(preventions.root, workspace.env)
    if base and not (git.commit_id(base) or git.commit_id(f"origin/{base}")):
        return  # it is a branch of a shared store, and says nothing of the code
    code = _code_of(git, store)
    losses = BranchLosses(code, fork_point(git, base)) if base else Losses(code)
    scopes = losses.scopes(chain.from_iterable(map(_scopes_of, own)))
    guarded = [guard["path"] for entry in own for guard in entry.guards if "path" in guard]
    paths = losses.paths(chain(guarded, *map(paths_of, own)))
    tests = [Prevention.of(each).names for entry in own for each in preventions.lapses(entry)]
    names = losses.names(set(chain(*tests, *map(names_of, own))))
    for entry in own:
        gone = {pattern: scopes[pattern] for pattern in entry.files if pattern in scopes}
        if gone and entry.status == "active":
            yield files_gone(entry, gone)
        yield from lints_without_files(entry, scopes)
        yield from _guards_without_files(entry, paths, losses)
        if paths or names:
            yield from stale_wording(_without_moved_lints(entry, scopes), paths, names, code.paths)
        for reference, lapse in preventions.lapses(entry).items():
            if losses.may_have_changed(path := Prevention.of(reference).path):
                is_there = os.path.exists(os.path.join(git.root, path))
                moved_to = "" if is_there else losses.moves_of(f"/{path}").get(path, "")
                found = prevention_gone(entry, reference, lapse, moved_to)
                yield _with_renamed_test(found, reference, moved_to, names)


def _without_moved_lints(entry: Entry, scopes: MovedTo) -> Entry:
    """The entry without the lints whose files have gone.

    Mending a lint's files changes the key by which a command names it. A second command, for its
    pattern, would then fail, so that is left for the next sweep.
    """
    alone = (entry._replace(lint=(lint,)) for lint in entry.lint)
    kept = (each.lint[0] for each in alone if not any(lints_without_files(each, scopes)))
    return entry._replace(lint=tuple(kept))


def _code_of(git: Git, store: Store) -> Code:
    folder = os.path.relpath(store.path, git.root) if store.lives_with_code else "."
    return Code(git, {PROJECT_FOLDER, folder} - {"."})


def _with_renamed_test(
    found: Finding, reference: str, moved_to: str, names: Mapping[str, Loss]
) -> Finding:
    """The finding for a prevention that has gone, made to follow its test if that was renamed."""
    path, mark, tests = reference.partition("::")
    new_tests = renamed(tests, {name: loss.new for name, loss in names.items()})
    if new_tests == tests:
        return found
    now = (moved_to or path) + mark + new_tests
    options = ("--remove-prevented-by", reference, "--prevented-by", now)
    message = f"Its prevention was renamed: {with_new_names({reference: [now]})}."
    return found._replace(message=message, command=kb_command("edit", found.ids, *options))


def _scopes_of(entry: Entry) -> list[str]:
    return [*(entry.files if entry.status == "active" else ()), *patterns_in_lints(entry)]


def _guards_without_files(entry: Entry, moved_to: MovedTo, losses: Losses) -> Iterator[Finding]:
    """A finding for each guard whose `path` has moved or gone.

    A guard against any file of a kind, or against one that its rule forbids, needs no such file.
    """
    for guard in (each for each in entry.guards if each.get("path") in moved_to):
        old, new = guard["path"], moved_to[guard["path"]]
        options = ["--remove-guard", json.dumps(guard, default=str)]
        if new:
            moved = guard | {"path": ", ".join(new), "action": action_of(guard, entry.severity)}
            options += ["--guard", _guard_as_json(moved, losses.moves_of(old))]
        elif not pattern_key(old).strip("*") or warns_against(entry.advice, old):
            continue
        message = f"Its guard names files that no longer exist: {with_new_names({old: new})}."
        command = kb_command("edit", entry.id, *options)
        yield Finding("guard_files_gone", [entry.id], message, command)


def _guard_as_json(guard: dict[str, Any], moves: Mapping[str, str]) -> str:
    """The guard with its examples' paths moved, and without those that then do not hold."""
    bare = {key: value for key, value in guard.items() if key not in EXAMPLES}
    examples = {
        key: [x for x in renamed([*guard[key]], moves) if not failed_examples(bare | {key: [x]})]
        for key in guard.keys() & EXAMPLES
    }
    return json.dumps(bare | examples, default=str)
