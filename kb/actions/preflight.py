"""The rules that bear on the work at hand.

`preflight` answers someone who asks, and gives only rules that are likely to apply. `shortlist` is
for the hook that sees each prompt, and gives an agent a list to choose from. kb.search.preflight
does the ranking.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from kb.actions.brief import current_rules
from kb.actions.observations import task_to_record
from kb.actions.workspace import Workspace
from kb.core.errors import KbError, UsageError, check_task
from kb.core.guards import Call, describe
from kb.core.project import from_project_root, project_root
from kb.core.targets import Activity, code_in, parts_by_project
from kb.model.entry import SEVERITIES, Entry
from kb.model.merge import audience_of
from kb.model.scope import rule_of
from kb.model.values import to_text
from kb.search.corpus import Hit
from kb.search.preflight import for_activity, for_task, unasked, worth_showing
from kb.search.semantic import load_embedder
from kb.search.terms import terms
from kb.store.catalog.catalog import Catalog
from kb.store.catalog.reader import firing_guards

if TYPE_CHECKING:
    from kb.search.embedding import Embedder
from kb.search import similar
from kb.store.format.usage import kept_outcomes, shared_outcomes

_FIRST_LINES = 8
_LATER_BEST = 4  # a later prompt adds only what is new among this many of its best rules
_SESSION_LINES = 24
_MOST_IN_FULL = 3
_MOST_RANKED = 100
_MOST_CANDIDATES = 2 * _FIRST_LINES  # some may be about files that have gone
_FEWEST_WORDS = 2  # that bear on anything: "yes, go on" starts no task


class Preflight(NamedTuple):
    """The rules that bear on a task, and how tasks like it have gone before."""

    hits: list[Hit]
    track_record: str


class Shortlist(NamedTuple):
    """What a prompt brings up. Each rule has id, handle, title, rule, store and origin."""

    in_full: list[dict[str, Any]]  # called for by a `when` phrase, or by a starter rule's gate
    lines: list[dict[str, Any]]  # rules that may apply, best first
    file_order: list[str]  # the ids of the rules with `files`, the best for the prompt first
    task: str  # what may be kept of the prompt for `note_outcome`, if it starts a task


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


def shortlist(
    workspace: Workspace, prompt: str, *, told: Collection[str] = (), listed: int = 0
) -> Shortlist:
    """The rules for a hook to give at a prompt, without those whose ids the agent was `told`.

    A line in a list is cheap, so there is no threshold: only an order, and a budget. `listed` is
    how many lines the session's earlier shortlists had: the more, the fewer it gets now.
    """
    prompt, corpus = to_text(prompt), workspace.corpus()
    check_task(prompt)
    found = unasked(corpus, prompt, workspace.stores.project.name)
    passing = _new_rules([(entry, each.catalog) for each, entry in found], told, workspace)
    whys = {each.id: each.why for each, _ in found if each.is_given_in_full}
    in_full = [rule | {"why": whys[rule["id"]]} for rule in passing if rule["id"] in whys]
    del in_full[_MOST_IN_FULL:]
    workspace.note_shown((rule["store"], rule["id"]) for rule in in_full)
    ranked = list(islice(corpus.by_bm25f(prompt), _MOST_RANKED))
    best = {entry.id for entry, _ in ranked[:_LATER_BEST]}
    lines: list[dict[str, Any]] = []
    for rule in _new_rules(ranked, {*told, *(rule["id"] for rule in in_full)}, workspace):
        if listed + len(lines) < (_SESSION_LINES if rule["id"] in best else _FIRST_LINES):
            lines.append(rule)
    if listed >= _SESSION_LINES:  # a long session still gets what plainly bears on a new task
        lines = [rule for rule in passing if rule["id"] not in whys][:1]
    is_a_task = len(set(terms(prompt))) >= _FEWEST_WORDS
    task = task_to_record(workspace, prompt) if is_a_task else ""
    return Shortlist(in_full, lines, [entry.id for entry, _ in ranked if entry.files], task)


def update_indexes(workspace: Workspace) -> bool:
    """Bring the catalogs and the indexes up to date, so that the next read need not.

    Returns False if the request has a deadline, and that left some of the work undone.
    """
    workspace.corpus().update()
    return not workspace.is_behind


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


def _new_rules(
    found: list[tuple[Entry, Catalog]], told: Collection[str], workspace: Workspace
) -> list[dict[str, Any]]:
    """The first few entries that the agent has not been told, each once, as a hook shows them."""
    new = [(entry, catalog) for entry, catalog in found if entry.id not in told]
    by_id: dict[str, dict[str, Any]] = {}  # two stores may have the same entry
    for entry, store, origin in current_rules(new[:_MOST_CANDIDATES], workspace):
        by_id.setdefault(entry.id, rule_of(entry) | {"store": store, "origin": origin})
    return list(by_id.values())


def _track_record(workspace: Workspace, task: str) -> str:
    """How tasks like this one have gone, such as "3 similar tasks, 1 with a mistake"."""
    kept = kept_outcomes(workspace.stores.destination())
    alike = similar.tasks_like(task, kept, as_terms=True)
    for catalog in workspace.catalogs():
        alike += similar.tasks_like(task, shared_outcomes(catalog.store))
    return similar.track_record(alike)
