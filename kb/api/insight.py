"""Statistics, who knows what, services and the report."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kb.api.reading import Reading
from kb.errors import UsageError
from kb.store import clock

if TYPE_CHECKING:
    from kb.insight.cases import Case
    from kb.insight.figures import Stats
    from kb.insight.people import Person
    from kb.insight.services import Service


class Insight(Reading):
    def stats(self) -> Stats:
        """Where mistakes happen, what repeats and what has been learned."""
        from kb.insight.stats import statistics

        return statistics(self._cases(), clock.today())

    def who(self, topic: str, *, limit: int = 10) -> list[Person]:
        """Who knows about a topic, a technology or a file, the most knowledgeable first."""
        from kb.insight.people import who_knows

        if not topic.strip():
            raise UsageError("The topic is empty.", "Give one, as in `kb who postgres`.")
        return who_knows(self._cases(), topic)[:limit]

    def services(self, name: str = "") -> list[Service]:
        """Each service's failures, fixes, files, dependencies and people."""
        from kb.insight.services import service_map

        return service_map(self._cases(), name)

    def report(self, *, title: str = "Mistakes", public: bool = False) -> str:
        """A self-contained HTML page. With `public`, it covers only the public entries."""
        from kb.insight.report import render_report

        cases = [case for case in self._cases() if case.entry.visibility == "public" or not public]
        return render_report(cases, clock.today(), title)

    def _cases(self) -> list[Case]:
        """The team's own entries of every status: neither private ones nor the starter pack."""
        from kb.insight.cases import case_of

        cases = []
        for catalog in self._own_catalogs():
            if catalog.store.kind in ("starter", "private"):
                continue
            shown = catalog.usage().shown
            for entry in map(catalog.with_all_events, catalog.entries()):
                if entry.is_shown_to(self.stores.groups):
                    diagnosis = catalog.diagnosis(entry.id) if entry.error else None
                    cases.append(case_of(entry, diagnosis, shown.get(entry.id)))
        return cases
