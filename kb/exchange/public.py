"""What of an entry may leave the team, in `kb export --public` and `kb report --public`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from kb.core.guards import EXAMPLES
from kb.core.project import short_name
from kb.model.entry import DeadEnd, Entry
from kb.model.fields import FIELDS
from kb.model.ids import entry_id
from kb.model.values import to_items
from kb.redact.known import without_personal_data
from kb.redact.values import MARK

_MADE_ID = r"(.*)-[0-9a-f]{8}"  # as `entry_id` makes one from a title


def for_the_public(entry: Entry) -> Entry:
    """The entry as it may leave the team: its lesson, without who met the mistake or where."""
    projects = {entry.project, *(event.project for event in entry.history)} - {""}
    published = {key: getattr(entry, key) for key, field in FIELDS.items() if field.is_published}
    published["sections"] = {
        name: text for name, text in entry.sections.items() if name != "History"
    }
    public = Entry(**_without_names_in(published, projects), archive_reason=_bare_reason(entry))
    return public._replace(
        id=_public_id(entry.id, public.name, projects),
        guards=tuple(_public_checks(entry.guards, projects)),
        lint=tuple(_public_checks(entry.lint, projects)),
    )


def _public_id(id_: str, title: str, projects: set[str]) -> str:
    """The id, or a new one made from the published `title` if the id would tell more than that.

    kb makes an id from the first title, which may since have been masked or rewritten. An id that
    somebody chose stays, unless it names a project and the title does not.
    """
    from_title = entry_id(title, id_)
    if made := re.fullmatch(_MADE_ID, id_):
        return id_ if from_title.startswith(f"{made[1]}-") else from_title
    names = (name.casefold() for project in projects for name in project.split("/"))
    tells_more = any(name in id_.casefold() and name not in title.casefold() for name in names)
    return from_title if tells_more else id_


def _public_checks(
    checks: Iterable[dict[str, Any]], projects: set[str]
) -> Iterator[dict[str, Any]]:
    """Guards or lints with their names masked, and with only the examples that must still hold.

    One that looks for somebody's address is left out, since masked it would match something else.
    """
    for check in checks:
        masked = _without_names_in(check, projects)
        conditions = check.keys() - {*EXAMPLES, "ask"}
        changed = [key for key in conditions if masked.get(key) != check[key]]
        for key in check.keys() & EXAMPLES:
            unmasked = [text for text in to_items(check[key]) if text in to_items(masked[key])]
            masked[key] = [] if changed else unmasked
        if not any(MARK in str(masked.get(key)) for key in changed):
            yield {key: value for key, value in masked.items() if value != []}


def _without_names_in(value: Any, projects: set[str]) -> Any:
    """A field's value, with `_without_names` applied to each text in it, and to headings."""
    if isinstance(value, dict):
        return dict(_without_names_in(pair, projects) for pair in value.items())
    if isinstance(value, list | tuple):
        items = [_without_names_in(item, projects) for item in value]
        return DeadEnd(*items) if isinstance(value, DeadEnd) else type(value)(items)
    return _without_names(value, projects) if isinstance(value, str) else value


def _without_names(text: str, projects: set[str]) -> str:
    """The text without personal data, and with `project` where a path or URL names one of these.

    `/home/ann/shop/app.py` becomes `~/project/app.py`. The plain word "shop" stays.
    """
    for name in sorted(projects, key=len, reverse=True):
        whole, last = re.escape(name), re.escape(short_name(name))
        named = rf"(?<=[/\\]){last}" + (f"|{whole}" if "/" in name else "")
        text = re.sub(rf"(?i)(?:{named})(?![\w-])", "project", text)
    return without_personal_data(text)


def _bare_reason(entry: Entry) -> str:
    """Why the entry was archived, as "wrong", "fixed" or "".

    Only those words change what kb does. The rest of a reason may be private.
    """
    if entry.is_withdrawn:
        return "wrong"
    return "fixed" if entry.archive_reason.lower().startswith("fixed") else ""
