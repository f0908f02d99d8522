"""The rules that bear on a task, a command, some files or a branch's code."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from kb.errors import KbError, UsageError
from kb.limits import check_task
from kb.model.entry import SEVERITIES
from kb.model.guards import Call, describe
from kb.model.values import to_text
from kb.operations.guards import guards
from kb.operations.results import Preflight
from kb.project import from_project_root
from kb.search.corpus import Hit
from kb.search.preflight import rank
from kb.search.similar import track_record
from kb.workspace import Workspace

if TYPE_CHECKING:
    from kb.search.semantic.model import Embedder


class Question(NamedTuple):
    task: str
    command: str
    files: Sequence[str]
    limit: int
    always: Collection[str]  # the severities that `limit` never cuts


def preflight(workspace: Workspace, question: Question, skip: Collection[str] = ()) -> Preflight:
    text = to_text(f"{question.task}\n{question.command}".strip())
    check_task(text)
    if not text and not question.files:
        raise UsageError("There is no task.", 'Describe it: kb preflight "deploy to fly".')
    paths = _paths(workspace, question)
    with workspace.one_look():
        search = partial(
            rank.preflight,
            workspace.corpus(),
            text,
            files=paths,
            project=workspace.project,
            embedder=_embedder(workspace),
        )
        found = [*_guard_hits(workspace, question.command, paths), *_searched(search, question)]
        own = (each for each in workspace.catalogs() if each.store.kind != "starter")
        outcomes = {one.id: one for each in own for one in each.usage(showings=False).outcomes}
    hits = [hit for hit in _first_of_each(found, question) if hit.id not in skip]
    workspace.note_shown((hit.store, hit.id) for hit in hits)
    return Preflight(hits, track_record(text, outcomes.values()))


def preflight_code(
    workspace: Workspace, question: Question, code: Mapping[str, Sequence[str]]
) -> Preflight:
    """`code` has the added lines of each file."""
    asked = Preflight([], "no record of this kind of task")
    if question.task.strip() or question.command.strip() or question.files:
        asked = preflight(workspace, question)
    search = partial(rank.preflight_code, workspace.corpus(), code, project=workspace.project)
    guarded = _guard_hits(workspace, question.command, [*code, *_paths(workspace, question)])
    hits = _first_of_each([*guarded, *_searched(search, question), *asked.hits], question)
    noted = {hit.id for hit in asked.hits}
    workspace.note_shown((hit.store, hit.id) for hit in hits if hit.id not in noted)
    return asked._replace(hits=hits)


def update_indexes(workspace: Workspace) -> None:
    corpus = workspace.corpus()
    corpus.update()
    if workspace.wait and (embedder := _embedder(workspace)):
        from kb.search.semantic.meaning import embed_entries  # the optional extra

        embed_entries(corpus, embedder)


def _paths(workspace: Workspace, question: Question) -> list[str]:
    return [from_project_root(to_text(path), workspace.env.cwd) for path in question.files]


def _searched(search: Callable[..., list[Hit]], question: Question) -> list[Hit]:
    """The best hits, and then all of them if the limit may not cut some."""
    return search(limit=question.limit) + (search(limit=sys.maxsize) if question.always else [])


def _first_of_each(hits: Iterable[Hit], question: Question) -> list[Hit]:
    by_id: dict[str, Hit] = {}
    for hit in hits:
        by_id.setdefault(hit.id, hit)
    ranked, limit = list(by_id.values()), question.limit
    return ranked[:limit] + [hit for hit in ranked[limit:] if hit.severity in question.always]


def _guard_hits(workspace: Workspace, command: str, paths: Sequence[str]) -> list[Hit]:
    calls = [Call(command=command)] if command else []
    calls += [Call(paths=paths)] if paths else []
    hits = []
    with workspace.one_look():
        catalogs = {catalog.store.name: catalog for catalog in workspace.catalogs()}
        for match in (match for call in calls for match in guards(workspace, call)):
            if entry := catalogs[match.store].get(match.id):
                hits.append(Hit.of(entry, match.store, 1.0, f"guard on {describe(match.guard)}"))
    return sorted(hits, key=lambda hit: SEVERITIES.index(hit.severity))


def _embedder(workspace: Workspace) -> Embedder | None:
    if not workspace.stores.is_on("semantic"):
        return None
    from kb.search.semantic import load_embedder  # the optional extra

    folder = workspace.env.get("KB_SEMANTIC_MODEL") or workspace.stores.config["semantic_model"]
    if folder not in workspace.embedders:
        workspace.embedders[folder] = None
        try:
            vectors = workspace.env.user_dir("CACHE", "vectors")
            workspace.embedders[folder] = load_embedder(folder or None, vectors)
        except KbError as error:
            workspace.say_once(f"Matching by words only. {error}")
    return workspace.embedders[folder]
