"""Statistics, who knows what, services and the HTML report.

These gather the team's entries from the stores. kb.insight does the counting.
"""

from __future__ import annotations

from collections.abc import Sequence

from kb.actions.sweep.report import sweep
from kb.actions.workspace import Workspace
from kb.core.errors import KbError, UsageError
from kb.core.project import present_names
from kb.core.text import one_line
from kb.exchange.public import for_the_public
from kb.insight.cases import Case, View, case_of, first_day
from kb.insight.figures import Stats
from kb.insight.people import Expertise, Service, expertise_in, service_map
from kb.insight.report import render_report
from kb.insight.stats import statistics
from kb.store.catalog.catalog import Catalog
from kb.store.format.usage import all_counts
from kb.store.project_files import Preventions

_PROJECTS_LISTED = 20


def stats(workspace: Workspace, *, since: str = "", project: str = "") -> Stats:
    """What repeats, where, and what kb did. `since` is a date, or a span such as 7d or 2w."""
    cases = _cases(workspace, workspace.own_catalogs())
    return statistics(cases, _view(workspace, cases, since, project))


def expertise(workspace: Workspace, topic: str, *, limit: int = 10) -> Expertise:
    """The people who know about a topic, best first, and the entries on it that have no author."""
    if not topic.strip():
        raise UsageError("The topic is empty.", "Give one, as in `kb who postgres`.")
    found = expertise_in(_cases(workspace, workspace.own_catalogs()), topic)
    return found._replace(people=found.people[:limit])


def services(workspace: Workspace, name: str = "") -> list[Service]:
    """Each service's failures, fixes, files, dependencies and people. `name` narrows the list."""
    return service_map(_cases(workspace, workspace.own_catalogs()), name)


def report(
    workspace: Workspace,
    *,
    title: str = "Mistakes",
    public: bool = False,
    since: str = "",
    project: str = "",
) -> str:
    """A self-contained HTML page. With `public`, it covers only the public entries.

    The page is for others, so it holds one store: the one that a capture here would go to. It
    leaves out the entries of a group, unless the store is that group's own.
    """
    with workspace.one_look():
        store = workspace.stores.destination()
        catalogs = [each for each in workspace.own_catalogs() if each.store.path == store.path]
        cases, merged = _cases(workspace, catalogs), _merged(workspace, catalogs, public)
    cases = [case for case in cases if case.entry.group in ("", store.group)]
    view = _view(workspace, cases, since, project)
    if public:
        cases = [case for case in cases if case.entry.visibility == "public"]
        in_projects = view._replace(since="").narrowed(cases) if view.projects else cases
        cases = [case.without_names(for_the_public(case.entry)) for case in in_projects]
        view = view._replace(projects=frozenset())
        if not cases:
            workspace.notify("No entry is public. `kb edit ID --visibility public` makes one so.")
    # Upkeep is the team's own business. A finding without a store is about the brief.
    findings = [] if public else sweep(workspace).findings
    findings = [finding for finding in findings if finding.store in ("", store.name)]
    return render_report(cases, view, title, merged=merged, findings=findings, public=public)


def _view(workspace: Workspace, cases: Sequence[Case], since: str, project: str) -> View:
    """The days and the projects to count. A project that nothing names is an error."""
    today = workspace.env.today()
    view = View(today, first_day(since, today))
    if not (wanted := project.strip()):
        return view
    here = workspace.stores.project
    known = sorted({name for case in cases for name in case.projects})
    # This project is a fair question even before anything has gone wrong in it.
    if chosen := frozenset(name for name in (*known, here.name) if here.passes(name, wanted)):
        return view._replace(projects=chosen)
    names = one_line(", ".join(known[:_PROJECTS_LISTED]))
    hint = f"Use one of: {names}." if known else "No entry names a project."
    raise KbError(f"Nothing is recorded in a project called {one_line(wanted, 80)!r}.", hint)


def _cases(workspace: Workspace, catalogs: Sequence[Catalog]) -> list[Case]:
    """The team's own entries of every status: neither private ones nor the starter pack."""
    cases = []
    for catalog in catalogs:
        if catalog.store.is_built_in or not catalog.store.is_shared:
            continue
        counts = all_counts(catalog.store, catalog.survivors())
        preventions = Preventions(catalog.store, workspace.stores.project)
        for entry in map(catalog.with_all_events, catalog.entries()):
            if workspace.stores.may_list(catalog.store, entry):
                diagnosis = catalog.diagnosis(entry.id) if entry.error else None
                lapses = preventions.lapses(entry)
                cases.append(case_of(entry, diagnosis, counts, lapses))
    stored = {each.project for case in cases for each in case.occurrences}
    names = present_names(stored | {e.project for c in cases for e in c.events}, workspace.env)
    return [case.with_projects(names) for case in cases]


def _merged(workspace: Workspace, catalogs: Sequence[Catalog], public: bool) -> dict[str, str]:
    """For each entry that was merged away, the id of the one that it went into.

    An id gives its title away, so only entries that the page may show are included.
    """
    merged = {}
    for catalog in catalogs:
        survivors = catalog.survivors()
        for entry in catalog.merged_entries():
            is_listed = workspace.stores.may_list(catalog.store, entry)
            if is_listed and (entry.visibility == "public" or not public):
                merged[for_the_public(entry).id if public else entry.id] = survivors[entry.id]
    return merged
