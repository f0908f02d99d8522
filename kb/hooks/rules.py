"""The rules to show when an agent opens a file, writes code or is about to run a command.

An entry's `files`, `code` and `commands` are its cues. `Told` keeps a rule from being repeated.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product

from kb.clients import reference
from kb.clients.messages import Step
from kb.core.files import read_code
from kb.core.globs import covers
from kb.core.project import project_root
from kb.core.text import one_line
from kb.hooks.record import queue_counts
from kb.hooks.session import Session
from kb.learning.database import Kind, checksum
from kb.store.places import stamp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kb.store.catalog.reader import Cued
    from kb.store.config import Stores

_MOST_IN_FULL = 3
_MOST_MATCHES = 12  # that fit in one message; any others speak at their next match
_FILE_LINES = 3
_SESSION_FILE_LINES = 24
# In a published file's front matter, a glob that all glob libraries read alike.
_PLAIN_GLOB = r'(?m)(?:^  - "|^applyTo: "|,)([\w./* -]+)(?=[,"])'
_SEVERITIES = ("critical", "high", "medium", "low")  # as in model/entry.py, which is slow to load


class Told:
    """What one agent has been told since its context was last cleared."""

    def __init__(self, session: Session) -> None:
        self._notes = session.notes
        self._subagent = session.subagent

    def rules(self) -> dict[str, str]:
        """The ids of the rules shown so far, each with its list: "prompt", "file" or ""."""
        return self._notes.all(Kind.RULE_SHOWN, agent=self._subagent)

    def lines(self, listed_at: str) -> int:
        """How many rules have been listed at a "prompt", or at a "file"."""
        return list(self.rules().values()).count(listed_at)

    def add(self, id_: str, listed_at: str = "") -> bool:
        """Mark a rule as shown, and return whether it is new to this agent.

        Of two hooks that race to show one rule, only one gets True.
        """
        return self._notes.add(Kind.RULE_SHOWN, id_, listed_at, agent=self._subagent)

    def is_first(self, kind: Kind, name: str) -> bool:
        """Whether something happens to this agent for the first time, such as RULE_MATCHED."""
        return self._notes.add(kind, name, agent=self._subagent)

    def client_loads(self) -> dict[str, Any]:
        """What `hooks/published.py` noted of the client as the session started; or nothing."""
        return dict(json.loads(self._notes.get(Kind.CLIENT_LOADS) or "{}"))

    def note_client_loads(self, about: dict[str, Any]) -> None:
        self._notes.put(Kind.CLIENT_LOADS, value=json.dumps(about))

    def file_order(self) -> list[str]:
        """The ids of rules about files, those that best fit the agent's prompt first.

        A subagent that had no prompt of its own takes its parent's order.
        """
        own = self._notes.get(Kind.FILE_ORDER, agent=self._subagent)
        return list(json.loads(own or self._notes.get(Kind.FILE_ORDER) or "[]"))

    def keep_file_order(self, ids: list[str]) -> None:
        self._notes.put(Kind.FILE_ORDER, value=json.dumps(ids), agent=self._subagent)


def rules_at_cues(
    cued: list[Cued], step: Step, session: Session, stores: Stores, guarded: Iterable[str]
) -> str:
    """The text of the rules whose cues a call meets, less those that the agent has had.

    `guarded` are the ids of the rules that a guard has just given, which are not repeated.
    """
    told = Told(session)
    for id_ in guarded:
        told.add(id_)
        told.is_first(Kind.RULE_MATCHED, id_)
    matches = _matches([each for each in cued if not each.is_file], told, stores, step)
    # With no memory, every call would repeat a file's rules.
    covering = [each for each in cued if each.is_file and session.database.durable]
    for id_ in _loaded_by_the_client(covering, step, told):
        told.add(id_)
    lines = _for_files(covering, told, stores, step)
    known = told.rules()
    for each in cued:
        if each.id in known and told.is_first(Kind.RULE_USED, each.id):
            queue_counts(stores, each.catalog, {each.id: 1})  # an unused rule is retired
    form = reference.in_full if len(matches) <= _MOST_IN_FULL else reference.short_lines
    parts = (form(matches, "this step"), reference.short_lines(lines, "this file"))
    return "\n".join(filter(None, parts))


def _loaded_by_the_client(cued: list[Cued], step: Step, told: Told) -> Iterator[str]:
    """The ids of the rules whose published files the client is about to load for this call.

    A file counts only if it has the rule's present words, and its own globs cover the call's file.
    """
    loads = told.client_loads() if cued else {}
    if step.call.tool not in loads.get("subagents_tools" if step.subagent else "tools", ()):
        return
    root, known = loads["root"], told.rules()
    paths = (os.path.join(step.cwd, path) for path in step.reads or step.call.paths)
    paths = (os.path.normpath(path) for path in paths if not step.reads or os.path.isfile(path))
    paths = (path for path in paths if project_root(os.path.dirname(path)) == root)
    inside = [path.removeprefix(root) for path in paths if path.startswith(root + os.sep)]
    for each, place in product((each for each in cued if each.id not in known), loads["places"]):
        file = place.replace("*", each.id)
        if loads["rereads"] or loads["stamps"].get(file) == stamp(f"{root}/{file}"):
            globs = _published_globs(f"{root}/{file}", each.rule())
            if any(covers(f"/{glob}", path) for glob in globs for path in inside):
                yield each.id


def _published_globs(file: str, rule: dict[str, Any]) -> list[str]:
    """The globs of a rule's published file; none if that is missing, or words the rule otherwise.

    `actions/publish/targets.py` writes the file, but is too slow to load before a tool.
    """
    text = (read_code(file) or b"").decode(errors="replace").replace("\\@", "@")
    start = f"] {one_line(rule['rule'])}"
    has_its_fix = rule["rule"] == rule["title"] and f"{start} → " in text  # it has no rule
    is_current = f"{start} ({rule['id']})" in text or has_its_fix
    return re.findall(_PLAIN_GLOB, text.partition("\n---")[0]) if is_current else []


def _matches(cued: list[Cued], told: Told, stores: Stores, step: Step) -> list[dict[str, Any]]:
    """The rules whose code or command is met for the first time.

    One that was in the brief or a list speaks again, since the mistake is about to be made anyway.
    """
    offered = sorted(_offered(cued, stores, step), key=_gravity)
    new = (rule for rule in offered if told.is_first(Kind.RULE_MATCHED, rule["id"]))
    rules = list(islice(new, _MOST_MATCHES))
    for rule in rules:
        told.add(rule["id"])
    return rules


def _for_files(cued: list[Cued], told: Told, stores: Stores, step: Step) -> list[dict[str, Any]]:
    """At the first read of a file, a few new rules that cover it, the best for the prompt first."""
    if not cued or not told.is_first(
        Kind.FILE_READ, checksum(*sorted({each.why for each in cued}))
    ):
        return []
    places = {id_: place for place, id_ in enumerate(told.file_order())}
    offered = sorted(
        _offered(cued, stores, step),
        key=lambda rule: (places.get(rule["id"], len(places)), _gravity(rule)),
    )
    room = min(_FILE_LINES, _SESSION_FILE_LINES - told.lines("file"))
    return list(islice((rule for rule in offered if told.add(rule["id"], "file")), max(room, 0)))


def _offered(cued: list[Cued], stores: Stores, step: Step) -> Iterator[dict[str, Any]]:
    """The cued rules that may be shown unasked in this project, each with its store and reason."""
    for each in cued:
        rule, store = each.rule(), each.store
        if stores.may_volunteer(store, rule["audience"], command=step.call.command):
            origin = stores.origin(store, rule["audience"])
            yield rule | {"store": store.name, "origin": origin, "why": each.why}


def _gravity(rule: dict[str, Any]) -> tuple[int, int, str]:
    """A key that sorts the most severe rules first, and then the most repeated."""
    return _SEVERITIES.index(rule["severity"]), -rule["xN"], rule["id"]
