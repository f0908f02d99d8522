"""A worksheet: what a model is asked, and what kb keeps in order to check the answers."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from string import Template
from typing import Any, NamedTuple

from kb.clients.reference import defuse
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.files import list_folder, remove_if_present, write_atomic
from kb.core.resources import read_template
from kb.core.text import encodable
from kb.model.ids import digest

BATCH_CHARACTERS = 40_000  # of evidence; clients cut a tool's result not far above that
_MOST_KEPT = 20

TEXT: dict[str, Any] = {"type": "string"}
TEXTS: dict[str, Any] = {"type": "array", "items": TEXT}
FLAG: dict[str, Any] = {"type": "boolean"}


class Worksheet(NamedTuple):
    kind: str  # learn or refine
    id: str
    text: str
    schema: dict[str, Any]
    items: dict[str, Any]  # by the id that an answer cites
    commands: list[list[Any]]  # each past command, and whether it passed
    covers: dict[str, str]  # what it spares later worksheets: each source, and its state
    left: int  # sessions or entries that wait for a later one

    def as_dict(self) -> dict[str, Any]:
        about = {"worksheet": self.id, "items": len(self.items), "left": self.left}
        return about | {"text": self.text, "schema": self.schema}


def compose(
    kind: str, evidence: str, answer: tuple[str, Mapping[str, Any]], **kept: Any
) -> Worksheet:
    """`answer` is the name of the list of answers, and the keys of each."""
    name, keys = answer
    schema = _object({"worksheet": TEXT, name: {"type": "array", "items": _object(keys)}})
    id_ = digest(kind, evidence, json.dumps(kept["covers"]))[:8]
    text = Template(read_template("worksheets", f"{kind}.md")).substitute(
        id=id_,
        scope=read_template("worksheets", "scope.md").strip(),
        evidence=defuse(evidence),
        schema=json.dumps(schema, separators=(",", ":")),
    )
    return Worksheet(kind, id_, text, schema, **kept)


def save(sheet: Worksheet, env: Environment, project: str) -> None:
    folder = _folder(env, project)
    os.makedirs(folder, mode=0o700, exist_ok=True)  # it holds what the user typed
    write_atomic(os.path.join(folder, f"{sheet.kind}-{sheet.id}.json"), json.dumps(sheet))
    for path in _newest_first(folder)[_MOST_KEPT:]:
        remove_if_present(path)


def keep_reply(reply: str, kind: str, env: Environment, project: str) -> str:
    """A reply has cost money, so it outlasts a failed commit. Returns where it is."""
    path = os.path.join(_folder(env, project), f"last-{kind}-reply.txt")
    write_atomic(path, encodable(reply))
    return path


def load(kind: str, id_: object, env: Environment, project: str) -> Worksheet:
    """The worksheet that answers name, or else the project's latest of its kind."""
    wanted = rf"{kind}-{re.escape(str(id_)) if id_ else '.*'}\.json"
    for path in _newest_first(_folder(env, project)):
        if re.fullmatch(wanted, os.path.basename(path)):
            with open(path, "rb") as file:
                return Worksheet(*json.load(file))
    raise KbError(
        "These answers are for no worksheet that was made in this project, on this machine.",
        f"Make one with `kb {kind} --worksheet`, and answer that.",
    )


def _object(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Codex takes a schema only if it requires every key, and allows no other."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": dict(properties), **closed}


def _folder(env: Environment, project: str) -> str:
    return env.user_dir("STATE", "worksheets", digest(project))


def _newest_first(folder: str) -> list[str]:
    paths = (os.path.join(folder, name) for name in list_folder(folder))
    return sorted(paths, key=os.path.getmtime, reverse=True)
