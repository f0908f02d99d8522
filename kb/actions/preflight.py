"""The rules that bear on the work at hand, for someone who asks.

Only rules that are likely to apply are given. kb.search.preflight does the ranking. A hook that
nobody asked gives a list to choose from instead: see hooks/prompt.py.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from kb.actions.workspace import Workspace
from kb.core.errors import KbError, UsageError, check_task
from kb.core.guards import Call, describe
from kb.core.project import from_project_root, project_root
from kb.core.targets import Activity, code_in, parts_by_project
from kb.model.entry import SEVERITIES
from kb.model.merge import audience_of
from kb.model.values import to_text
from kb.search.corpus import Hit
from kb.search.preflight import for_activity, for_task, worth_showing
from kb.search.semantic import load_embedder
from kb.store.catalog.reader import firing_guards

if TYPE_CHECKING:
    from kb.search.embedding import Embedder
from kb.search import similar
from kb.store.format.usage import kept_outcomes, shared_outcomes


class Preflight(NamedTuple):
    """The rules that bear on a task, and how tasks like it have gone before."""

    hits: list[Hit]
    track_record: str


def preflight(
    workspace: Workspace,
    task: str = "",
    *,
    command: str = "",
    files: Sequence[str] = (),
    limit: int = 5,
    diff: str = "",
    always: Collection[str] = (),
) -> Preflight:
    """The rules that bear on a task. `command` and `files` also check the guards.

    `diff` names a branch, and adds the rules for the code that has changed since.
    `limit` never cuts a rule whose severity is in `always`.
    """
    text = to_text(f"{task}\n{command}".strip())
    check_task(text)
    if not text and not files and not diff:
        raise UsageError("There is no task.", 'Describe it: kb preflight "deploy to fly".')
    added = _added_code(workspace, diff) if diff else {}
    paths = [from_project_root(to_text(path), workspace.env.cwd) for path in files]
    activities = [Activity(paths, call=Call(command))] if paths or command else []
    activities += [Activity([path], code_in(path, lines)) for path, lines in added.items()]
    with workspace.one_look():
        corpus, project = workspace.corpus(), workspace.stores.project.name
        from_task = for_task(corpus, text, project, _embedder(workspace))
        cued = [each for one in activities for each in for_activity(corpus, one)]
        root = project_root(workspace.env.cwd)
        changed = [*map(to_text, files), *(f"{root}/{path}" for path in added)]
        found = _guard_hits(workspace, command, changed)
        ranked = worth_showing(corpus, from_task + cued, task=text, project=project)
        found += [_with_origin(workspace, hit) for hit in ranked]
        record = _track_record(workspace, text)
        hits = _within_limit(found, limit, always)
    workspace.note_shown((hit.store, hit.id) for hit in hits)
    return Preflight(hits, record)


def _added_code(workspace: Workspace, base: str) -> dict[str, list[str]]:
    from kb.actions.review import added_code  # only a diff pays for loading git

    return added_code(workspace, base)


def _within_limit(hits: Iterable[Hit], limit: int, always: Collection[str]) -> list[Hit]:
    by_id: dict[str, Hit] = {}
    for hit in hits:
        by_id.setdefault(hit.id, hit)
    ranked = list(by_id.values())
    return ranked[:limit] + [hit for hit in ranked[limit:] if hit.severity in always]


def _with_origin(workspace: Workspace, hit: Hit) -> Hit:
    """The hit, with its `why` naming the project that it comes from if that is not this one."""
    catalog = next(each for each in workspace.catalogs() if each.store.name == hit.store)
    entry = catalog.get(hit.id)
    origin = entry and workspace.stores.origin(catalog.store, audience_of(entry))
    return hit._replace(why=f"{hit.why}; from {origin}") if origin else hit


def _guard_hits(workspace: Workspace, command: str, paths: Sequence[str]) -> list[Hit]:
    """The entries whose guards the command or the files would fire, most severe first.

    A command or a file that reaches into another project is checked against that project's stores.
    """
    calls = [Call(command=command)] if command else []
    calls += [Call(paths=paths)] if paths else []
    hits: list[Hit] = []
    for call in calls:
        for folder, part in parts_by_project(call, workspace.env).items():
            with _workspace_at(folder, workspace) as there, there.one_look():
                hits += _hits_on(part, there)
    return sorted(hits, key=lambda hit: SEVERITIES.index(hit.severity))


def _hits_on(call: Call, workspace: Workspace) -> Iterator[Hit]:
    catalogs = {catalog.store.name: catalog for catalog in workspace.catalogs()}
    told = len(workspace.env.gaps)
    rows = firing_guards(call, workspace.stores, workspace.catalogs())
    for gap in workspace.env.gaps[told:] if workspace.env.waits else ():
        workspace.say_once(gap)  # a hook tells its agent, and a command has to warn
    for row in rows:
        if entry := catalogs[row["store"]].get(row["id"]):
            hit = Hit.of(entry, row["store"], 1.0, f"guard on {describe(row['guard'])}")
            yield _with_origin(workspace, hit)


def _workspace_at(folder: str, own: Workspace) -> AbstractContextManager[Workspace]:
    """The stores in reach of another folder, for the same request."""
    if folder == own.env.cwd:
        return nullcontext(own)
    env, selected = own.env.at(folder), own.stores.selected
    path = selected.path if selected else None
    return Workspace(env, path, notify=own.notify, progress=own.progress)


def _embedder(workspace: Workspace) -> Embedder | None:
    """The model for matching by meaning, or None if it is off, missing or too slow for a hook."""
    if not (workspace.stores.is_on("semantic") and workspace.env.waits):  # loading takes a second
        return None
    folder = workspace.env.get("KB_SEMANTIC_MODEL") or workspace.stores.config["semantic_model"]
    try:
        return load_embedder(folder or None, workspace.env.user_dir("CACHE", "vectors"))
    except KbError as error:
        workspace.say_once(f"Matching by words only. {error}")
        return None


def _track_record(workspace: Workspace, task: str) -> str:
    """How tasks like this one have gone, such as "3 similar tasks, 1 with a mistake"."""
    kept = kept_outcomes(workspace.stores.destination())
    alike = similar.tasks_like(task, kept, as_terms=True)
    for catalog in workspace.catalogs():
        alike += similar.tasks_like(task, shared_outcomes(catalog.store))
    return similar.track_record(alike)
