"""kb stats, report, who and services."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Annotated

from kb.agents.brief import compose
from kb.agents.inbox.database import Database
from kb.agents.inbox.inbox import Inbox
from kb.cli.figures import ROWS, print_stats, print_table
from kb.cli.options import Json, ProjectFilter, Store, argument, open_base, option
from kb.cli.output import badge, paint, print_field, print_json, say, warn_if_overruled
from kb.files import write_atomic
from kb.insight.people import Known
from kb.insight.services import Service
from kb.text import one_line, plural

_KINDS = {"service": "Applications", "system": "Infrastructure"}

Since = Annotated[str, option(help="From this date, or for a span: 7d, 2w.", panel="Filters")]


def stats(
    since: Since = "", project: ProjectFilter = "", store: Store = None, json: Json = False
) -> None:
    """Show what recurs most, what kb held back or helped with, and what to automate next.

    Example: kb stats --since 7d
    """
    with open_base(store) as base, base.one_look():
        result = base.stats(since=since, project=project)
        if json:
            print_json(result.all_figures())
            return
        with Database.open_or_forget(base.stores.env) as database:
            brief = compose(base, Inbox(database))
        is_about_here = not project or base.stores.project.passes(base.project, project)
    print_stats(result, brief.this_week if is_about_here else 0)


def report(
    output: Annotated[
        str, option("--output", "-o", help="The file to write (kb-report.html), or - to print.")
    ] = "kb-report.html",
    title: Annotated[str, option(help="The page's heading.")] = "Mistakes",
    public: Annotated[bool, option("--public", help="Only public entries.")] = False,
    since: Since = "",
    project: ProjectFilter = "",
    store: Store = None,
    json: Json = False,
) -> None:
    """Write one HTML file with charts and a searchable list of entries, private ones aside.

    Example: kb report --output site/index.html
    """
    warn_if_overruled("--json", json, by="--output -", when=output == "-")
    with open_base(store) as base:
        page = base.report(title=title, public=public, since=since, project=project)
    if output == "-":
        sys.stdout.buffer.write(page.encode())
        return
    path = os.path.join(output, "index.html") if _is_folder(output) else output
    if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe is not replaced
        with open(path, "wb") as file:
            file.write(page.encode())
    else:
        write_atomic(os.path.realpath(path), page)
    print_json({"path": os.path.abspath(path)}) if json else say(f"Wrote {path}")


def who(
    topic: Annotated[list[str], argument("Words, a technology, a service or a file.", "TOPIC")],
    limit: Annotated[int, option(help="How many people (10).", min=1)] = 10,
    store: Store = None,
    json: Json = False,
) -> None:
    """Find who knows about a topic, by their entries and the confidence in them.

    Example: kb who postgres migrations
    """
    with open_base(store) as base:
        found = base.expertise(" ".join(topic), limit=limit)
    if json:
        print_json(found)
        return
    for person in found.people:
        facts = [
            plural(len(person.entries), "entry", "entries"),
            f"confidence {person.confidence:.2f}",
            person.last_active and f"last active {person.last_active}",
        ]
        print(paint(one_line(person.name), "bold"), paint(", ".join(filter(None, facts)), "dim"))
        _print_known(person.entries)
    if found.unattributed:
        count = plural(len(found.unattributed), "entry", "entries")
        print(paint("No author", "bold"), paint(f"{count}; `kb edit ID --author` names one", "dim"))
        _print_known(found.unattributed)
    elif not found.people:
        say("Nobody has recorded a mistake about that. Try fewer or broader words.")


def services(
    name: Annotated[str, argument("A service, or part of its name.", "[NAME]")] = "",
    store: Store = None,
    json: Json = False,
) -> None:
    """List the services, or show one's failures, fixes, files, dependencies and people.

    Example: kb services mail-worker
    """
    with open_base(store) as base:
        found = base.services(name)
    if json:
        print_json({"services": found})
    elif not found and name:
        say(f"Nothing is recorded about {one_line(name)!r}. `kb services` lists the known ones.")
    elif not found:
        say("No entry names a service. Add one with `kb capture --service NAME`.")
    elif name:
        for service in found:
            _print_service(service)
    else:
        for kind, heading in _KINDS.items():
            rows = [_service_row(service) for service in found if service.kind == kind]
            print_table(heading, rows, most=len(rows))


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) or path.endswith(("/", os.sep))


def _print_known(entries: Sequence[Known]) -> None:
    for known in entries[:3]:
        print(" ", one_line(known.title, 80), paint(known.id, "dim"))


def _service_row(service: Service) -> list[str]:
    counts = [plural(len(service.failures), "failure"), plural(len(service.fixes), "fix", "fixes")]
    return [service.name, *counts, service.last_seen, ", ".join(service.people[:3])]


def _print_service(service: Service) -> None:
    kind = "infrastructure" if service.kind == "system" else "application"
    print(paint(one_line(service.name), "bold"), paint(f"({kind})", "dim"))
    print_field("People", one_line(", ".join(service.people[:ROWS])))
    print_field("Files", one_line(", ".join(service.files[:ROWS])))
    print_field("Needs", one_line(", ".join(service.depends_on)))
    fixes = {fix.id: fix.fix for fix in service.fixes}
    for failure in service.failures[:ROWS]:
        facts = ", ".join(filter(None, (failure.id, failure.status, failure.last_seen)))
        print(f"\n{badge(failure.severity, failure.xN)}", one_line(failure.title, 200))
        print_field("Fix", one_line(fixes.get(failure.id, "none recorded"), 400), indent=4)
        print_field("Skip", "\n".join(map(one_line, failure.dead_ends)), indent=4)
        print(" " * 13, paint(one_line(facts), "dim"))
    if len(service.failures) > ROWS:
        print(paint(f"\nand {len(service.failures) - ROWS} more (--json has them all)", "dim"))
    print()
