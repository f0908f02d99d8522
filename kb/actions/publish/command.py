"""`kb publish` and `kb brief --write`: start, update or stop publishing to a target."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from kb.actions.publish import keeping
from kb.actions.publish.plan import LeftOut, Plan, Planned
from kb.actions.publish.survey import Publication, Survey
from kb.actions.publish.targets import TARGETS, HotList
from kb.actions.workspace import Workspace
from kb.core.errors import InvalidData, KbError, UsageError
from kb.core.files import read_store_file, write_atomic
from kb.core.project import SETTINGS_FILE, repository_root
from kb.core.text import decode
from kb.store.catalog.catalog import Catalog
from kb.store.format import yaml_io
from kb.store.git.repository import Git
from kb.store.write.writer import Writer, writing

_NAME_ONE = f"Name one or more of: {', '.join(TARGETS)}."


class PublishedFile(NamedTuple):
    """One file of a target, and the ids of the rules that it has now."""

    target: str
    path: str  # from the project's root
    change: str  # "created", "updated", "removed" or "unchanged"
    ids: list[str]


class Published(NamedTuple):
    """What `kb publish` did, or with `dry_run` would do."""

    targets: list[str]
    files: list[PublishedFile]
    left_out: list[LeftOut]
    commit: str | None
    dry_run: bool


def publish(
    workspace: Workspace, *targets: str, remove: bool = False, dry_run: bool = False
) -> Published:
    """Write the rules in these tools' own files, and keep them current from now on.

    With no targets, it updates all that are published here. With `remove`, it takes kb's rules out
    of the targets and forgets them. If one file cannot be written, none is.
    """
    root, store = repository_root(workspace.env.cwd), _source(workspace).store
    if not root:
        raise KbError("This is not a git repository.", "Run it in the project to publish in.")
    may_commit = store.root == root and not dry_run
    with writing(store, workspace.notify) if may_commit else nullcontext() as writer:
        survey = keeping.thorough_survey(workspace)
        names, publications = _chosen(survey, targets, remove)
        plan = Plan(survey, publications, stopped=names if remove else ())
        _refuse_faults(plan)
        if not dry_run:
            keeping.write(plan)
            _warn_if_unshared(plan, is_committed=may_commit)
        commit = None
        if writer:
            own = {each.name for each in publications if each.catalog.store.path == store.path}
            own = {name for name in own if name in TARGETS or not survey.is_in_a_usual_place(name)}
            listed = set(writer.settings.publish or ())
            paths = _remember(writer, listed.difference(names) if remove else listed | own)
            paths += keeping.paths_to_commit(plan, writer, ())
            verb = "stop publishing" if remove else "publish"
            commit = keeping.commit(writer, paths, f"{verb} the rules for {', '.join(names)}")
    files = [_row(file) for file in plan.files.values()]
    return Published(names, files, plan.left_out, commit, dry_run)


def write_brief(workspace: Workspace, path: str | os.PathLike[str]) -> bool:
    """Keep the brief in a marked block of a file. Returns whether the file changed."""
    survey, catalog = Survey(workspace), _source(workspace)
    folder, base = os.path.split(os.path.abspath(workspace.env.path(path)))
    is_whole = bool(workspace.stores.selected)
    is_here = f"{folder}{os.sep}".startswith(os.path.join(survey.root, ""))
    if not is_here:  # the user has named a place outside the project, such as their own CLAUDE.md
        folder, base = os.path.split(os.path.realpath(os.path.join(folder, base)))
    publication = survey.publication(base, catalog, is_whole=is_whole)
    survey.root = survey.root if is_here else folder
    try:
        name = survey.resolved(os.path.join(folder, base))
    except InvalidData as error:
        raise KbError(f"{path}: {error.message}", error.hint) from None
    # A file that `kb publish` keeps already, such as AGENTS.md, keeps that fuller block.
    target = survey.target_with(name) if is_here else ""
    held = survey.publications().get(target) if target in TARGETS else None
    brief = publication._replace(name=name, target=HotList(name, afresh=True))
    plan = Plan(survey, [held or brief])
    _refuse_faults(plan)
    keeping.write(plan)
    is_own = catalog.store.root == survey.root
    if is_own and not held and not survey.is_in_a_usual_place(name):
        with writing(catalog.store, workspace.notify) as writer:
            listed = _remember(writer, {*(writer.settings.publish or ()), name})
            keeping.commit(writer, listed, "remember a file of published rules")
    return bool(plan.stale)


def _source(workspace: Workspace) -> Catalog:
    """The store that a capture here would go to."""
    store = workspace.stores.destination()
    if workspace.hidden_store:
        raise workspace.hidden_store
    if store.is_built_in or not store.is_shared:
        raise KbError(f"The {store.name} store is never published.", "Choose another store.")
    return workspace.catalog(store, wait=True)


def _chosen(
    survey: Survey, given: Sequence[str], remove: bool
) -> tuple[list[str], list[Publication]]:
    """The names of the targets that are meant, and the publications to write for them."""
    kept = survey.publications()
    names = list(dict.fromkeys(_name_of(each, survey) for each in given))
    if not names and (remove or not kept):
        cause = "No target was given." if remove else "No store in reach is published here."
        raise UsageError(cause, _NAME_ONE)
    if hidden := keeping.left_out_of_checkout(names or kept, survey):
        raise KbError(f"Cannot write {hidden[0]}: {keeping.SPARSE}")
    if remove or not names:
        return names or list(kept), [] if remove else list(kept.values())
    if survey.workspace.stores.selected:  # only `--store` moves a target to another store
        kept = {}
    elif others := [name for name in names if name in survey.found and name not in kept]:
        cause = f"{others[0]} has the rules of a store that is not in reach."
        raise KbError(cause, "Add that store, or give --store to put another's in their place.")
    catalog = _source(survey.workspace)
    return names, [kept.get(name) or survey.publication(name, catalog) for name in names]


def _name_of(given: str, survey: Survey) -> str:
    """A target's name, or the path of a file that has the block of `kb brief --write`."""
    if given.lower() in TARGETS:
        return given.lower()
    path = os.path.relpath(os.path.realpath(survey.workspace.env.path(given)), survey.root)
    if name := survey.target_with(path.replace(os.sep, "/")):
        return name
    raise UsageError(f"Unknown target {given!r}.", _NAME_ONE)


def _refuse_faults(plan: Plan) -> None:
    if plan.faults:
        raise KbError("\n".join(map(str, plan.faults)), "Nothing was changed.")


def _warn_if_unshared(plan: Plan, *, is_committed: bool) -> None:
    workspace = plan.survey.workspace
    written = [file.path for file in plan.files.values() if file.new]
    for path, rule in list(Git(plan.survey.root, workspace.env).ignored(written).items())[:1]:
        workspace.notify(f"git ignores {path}, by the rule {rule}, so other clones will lack it.")
    if plan.stale and not is_committed:
        workspace.notify("The store is not in this repository, so commit the files yourself.")


def _remember(writer: Writer, names: Collection[str]) -> list[str]:
    """Make these the store's `publish` setting. Returns [kb.yaml] if that is to be committed."""
    if set(names) == set(writer.settings.publish or ()):
        return []
    file = writer.store.file(SETTINGS_FILE)
    is_edited = writer.require_git().uncommitted(writer.store.in_repository(SETTINGS_FILE))
    text = decode(read_store_file(file)).rstrip("\n") + "\n"
    write_atomic(file, yaml_io.update_yaml(text, {"publish": sorted(names) or yaml_io.REMOVE}))
    if is_edited and writer.settings.commit:
        writer.notify(f"{SETTINGS_FILE} has other changes, so it is left for you to commit.")
    return [] if is_edited else [SETTINGS_FILE]


def _row(file: Planned) -> PublishedFile:
    change = "created" if not file.old else "updated" if file.new else "removed"
    return PublishedFile(file.target, file.path, change if file.is_stale else "unchanged", file.ids)
