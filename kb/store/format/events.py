"""Events that are kept outside their entry's file.

A "pending" event is committed as `events/ENTRY/ID.json`, so that branches do not conflict. A
"queued" one waits in local state for the next commit. "Sealed" ones are old, and share files under
`history/ENTRY/`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from kb.core.environment import Environment
from kb.core.errors import InvalidData
from kb.core.files import check_size, list_folder, read_entry_text, write_atomic
from kb.core.text import decode, one_line
from kb.model.entry import Entry
from kb.model.events import CONFIDENCE_STEPS, Event, time_after
from kb.model.fields import typed_fields
from kb.model.history import event_from_record, event_to_record
from kb.model.ids import random_id
from kb.model.merge import fix_mark
from kb.model.sealing import Sealed, lacks_files
from kb.model.values import Problem
from kb.redact import redact, redact_all
from kb.store.places import Store


def queue_dir(store: Store) -> str:
    """The folder in local state where a store's events wait for a commit."""
    return os.path.join(store.queue_dir, "events")


def event_name(entry_id: str, event: Event) -> str:
    return f"{entry_id}/{event.id}.json"


def event_names(folder: str, entry_id: str) -> list[str]:
    """The paths of an entry's event files within a folder, each as `ENTRY/ID.json`."""
    names = [] if os.path.islink(folder) else list_folder(os.path.join(folder, entry_id))
    return [f"{entry_id}/{name}" for name in names if name.endswith(".json")]


def render_event(event: Event) -> str:
    text = json.dumps(event_to_record(event), indent=2, ensure_ascii=False) + "\n"
    check_size(len(text.encode()))
    return text


def parse_json(data: bytes) -> object:
    try:
        return json.loads(decode(data))
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 0)
        raise InvalidData("This is not valid JSON.", "Restore it from git.", line=line) from None


def parse_event(data: bytes) -> Event:
    event = event_from_record(parse_json(data))
    adds = event.details.get("adds", {})
    if not isinstance(adds, dict):
        raise InvalidData("An event's `adds` must be an object.", "Restore it from git.")
    typed_fields(adds)  # fail here, where the file can be named
    return event


def new_event(
    env: Environment, entry: Entry, kind: str, actor: str, project: str, details: Mapping[str, Any]
) -> Event:
    """A new event for an entry, dated after all its others, with no secrets in its details.

    It also names the agent client that acted, if any, and the fix whose confidence it moves.
    """
    details = {**details, "client": one_line(env.client, 40)}
    given = redact_all({key: value for key, value in details.items() if value})
    if kind in CONFIDENCE_STEPS and (fix := given.get("fix") or entry.fix):
        given["of"] = fix_mark(fix)
    return Event(time_after(entry.history, env.now()), random_id(), kind, actor, project, given)


def queue_event(store: Store, entry_id: str, event: Event) -> None:
    """Save an event in local state, where readers see it and the next write commits it."""
    write_atomic(os.path.join(queue_dir(store), event_name(entry_id, event)), render_event(event))


def sealed_events(store: Store, id_: str) -> Sealed:
    """The files of an entry's sealed events, each of which is read only when it is needed."""
    folder = store.file("history", id_)

    def read(names: Sequence[str]) -> dict[str, str]:
        return {name: redact(read_entry_text(os.path.join(folder, name))) for name in names}

    names = [] if os.path.islink(store.file("history")) else list_folder(folder)
    return Sealed((name for name in names if name.endswith(".md")), read)


def missing_seals(entry: Entry, sealed: Sealed) -> list[Problem]:
    """A problem if an entry's History stands for more files of sealed events than there are."""
    message = "Files of sealed events are missing. Restore them from git."
    problem = Problem(f"history/{entry.id}", 0, message, "history")
    return [problem] if lacks_files(entry, sealed) else []
