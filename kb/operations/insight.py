"""Statistics, who knows what, services and the report."""

from __future__ import annotations

from kb.errors import UsageError
from kb.identity import present_names
from kb.insight.cases import Case, case_of
from kb.insight.figures import Stats
from kb.insight.people import Person, who_knows
from kb.insight.report import render_report
from kb.insight.services import Service, service_map
from kb.insight.stats import statistics
from kb.workspace import Workspace


def stats(workspace: Workspace) -> Stats:
    return statistics(_cases(workspace), workspace.env.today())


def who(workspace: Workspace, topic: str, limit: int) -> list[Person]:
    if not topic.strip():
        raise UsageError("The topic is empty.", "Give one, as in `kb who postgres`.")
    return who_knows(_cases(workspace), topic)[:limit]


def services(workspace: Workspace, name: str) -> list[Service]:
    return service_map(_cases(workspace), name)


def report(workspace: Workspace, title: str, public: bool) -> str:
    cases = [case for case in _cases(workspace) if case.entry.visibility == "public" or not public]
    return render_report(cases, workspace.env.today(), title)


def _cases(workspace: Workspace) -> list[Case]:
    """The team's own entries of every status: neither private ones nor the starter pack."""
    cases = []
    for catalog in workspace.own_catalogs():
        if catalog.store.kind in ("starter", "private"):
            continue
        shown = catalog.usage().shown
        for entry in map(catalog.with_all_events, catalog.entries()):
            if workspace.stores.may_list(catalog.store, entry):
                diagnosis = catalog.diagnosis(entry.id) if entry.error else None
                cases.append(case_of(entry, diagnosis, shown.get(entry.id)))
    stored = {occurrence.project for case in cases for occurrence in case.occurrences}
    names = present_names(stored, workspace.env)
    return [case.with_projects(names) for case in cases]
