"""When each entry was last of use. Graduation and the sweep count their days from then."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from glob import glob

from kb.actions.workspace import Workspace
from kb.core.files import MAX_FILE_BYTES
from kb.core.project import repository_root
from kb.core.text import decode
from kb.model.entry import Entry
from kb.model.marked_block import ids_in_block
from kb.model.upkeep import last_active, latest_day
from kb.model.usage import brief_key
from kb.store.catalog.catalog import Catalog
from kb.store.format.usage import showings
from kb.store.places import Store

_AGENT_FILES = ("*.md", ".claude/*.md", ".github/*.md", ".cursor/rules/*", ".cursorrules")


def last_uses(
    workspace: Workspace, catalog: Catalog, entries: Sequence[Entry], *, quick: bool = False
) -> dict[str, str]:
    """For each entry, the last day on which it was met, shown or briefed, or came to this store.

    `quick` is for the brief. A file's last change then stands in for its arrival, which cannot
    have been later, and usage is read only as far back as it could change a sweep's findings.
    """
    store, today = catalog.store, workspace.env.now().date()
    keys = {key for entry in entries for key in (entry.id, brief_key(entry.id))}
    settings = catalog.settings
    longest_wait = max(settings.low_stale_after_days, settings.medium_quiet_after_days)
    usage = showings(store, keys, catalog.survivors(), days=longest_wait if quick else None)
    arrivals = {} if quick else _arrivals(store)
    written_out = _in_agent_files({store.root, repository_root(workspace.env.cwd)})
    days = {}
    for entry in entries:
        shown = latest_day([usage.last_used(key) for key in (entry.id, brief_key(entry.id))], today)
        active = last_active(entry, today, today.isoformat() if entry.id in written_out else shown)
        arrival = arrivals.get(entry.id) or _changed_on(store.file("mistakes", f"{entry.id}.md"))
        # What a person left undated stays so. An import is as old as its arrival.
        days[entry.id] = latest_day([active, arrival], today) if active or entry.is_imported else ""
    return days


def _arrivals(store: Store) -> dict[str, str]:
    from kb.store.git.log import Log  # the brief, which is a read, must not pay for this import

    return Log(store).arrivals() if store.root else {}


def _changed_on(path: str) -> str:
    with suppress(OSError):
        return datetime.fromtimestamp(os.stat(path).st_mtime, UTC).date().isoformat()
    return ""


def _in_agent_files(roots: set[str | None]) -> set[str]:
    """The rules that `kb brief --write` put where agents read them, which no hook sees."""
    ids: set[str] = set()
    for root in filter(None, roots):
        for name in (name for pattern in _AGENT_FILES for name in glob(pattern, root_dir=root)):
            if os.path.isfile(path := os.path.join(root, name)):
                with suppress(OSError), open(path, "rb") as file:
                    ids.update(ids_in_block(decode(file.read(MAX_FILE_BYTES), errors="replace")))
    return ids
