"""Writing a worksheet, and keeping it on this machine so that answers can be checked against it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from string import Template
from typing import Any, NamedTuple

from kb.actions.learn import Proposal
from kb.actions.workspace import Workspace
from kb.clients.reference import defuse
from kb.core.errors import KbError
from kb.core.files import list_folder, read_template, remove_if_present, write_atomic
from kb.core.text import encodable
from kb.learning.inbox import Inbox
from kb.learning.worksheets.answers import TEXT, PastCommands, closed_object, limits
from kb.model.ids import digest

_MOST_KEPT = 20  # worksheets of one project
_SHARED_PARTS = ("cited", "scope", "limits")  # templates that others include, as `$scope`


class Batch(NamedTuple):
    """The evidence for one worksheet. `Worksheet` explains the fields after `text`."""

    text: str
    items: dict[str, Any]
    covers: dict[str, str]
    left: int = 0
    commands: PastCommands = ()


class Worksheet(NamedTuple):
    """The text that a model is given, and what kb keeps in order to check its answers."""

    kind: str  # also the name of its template in templates/worksheets/
    id: str
    text: str
    schema: dict[str, Any]
    items: dict[str, Any]  # what kb knows of each piece of evidence, by the id that an answer cites
    commands: PastCommands  # on which an answer's guards are tried
    covers: dict[str, str]  # what `Inbox.note_answered` is given once it has been answered
    left: int  # how many sessions, commits or entries wait for a later worksheet

    def shown_for(self, id_: str) -> str:
        """All that the text says of one item: the line with its id, and those indented below."""
        return "".join(re.findall(rf"(?m)^\[{re.escape(id_)}\](.*(?:\n .*)*)", self.text)[:1])

    def as_dict(self) -> dict[str, Any]:
        about = {"worksheet": self.id, "items": len(self.items), "left": self.left}
        return about | {"text": self.text, "schema": self.schema}


class Form(NamedTuple):
    """What a model is to answer, and what an answer means."""

    answers: str  # the name of the list in its reply, such as "lessons"
    keys: Mapping[str, Any]  # the schema of each key of one answer in that list
    # Is given one answer's values and the project's files. Raises KbError to refuse the answer.
    propose: Callable[[dict[str, Any], Worksheet, Workspace, list[str]], list[Proposal]]


class Source(NamedTuple):
    """One place that evidence comes from, such as git's history."""

    kind: str  # of its worksheets
    command: str  # that makes such a worksheet
    unit: tuple[str, str]  # what its evidence is counted in, such as ("entry", "entries")
    # Gives the evidence that the command's arguments name, or else the next that is unanswered.
    gather: Callable[[Workspace, Inbox, Sequence[str]], Batch]
    form: Form


def compose(kind: str, form: Form, batch: Batch) -> Worksheet:
    """Make a worksheet by filling in the template of its `kind`."""
    answers = {"type": "array", "items": closed_object(form.keys)}
    schema = closed_object({"worksheet": TEXT, form.answers: answers})
    id_ = digest(kind, batch.text, json.dumps(batch.covers))[:8]
    template = read_template("worksheets", f"{kind}.md")
    for part in _SHARED_PARTS:
        template = template.replace(f"${part}", read_template("worksheets", f"{part}.md").strip())
    text = Template(template).substitute(
        limits(),
        id=id_,
        lint=read_template("worksheets", "lint.md").strip(),  # whose own `$X` must stay
        evidence=defuse(batch.text),
        schema=json.dumps(schema, separators=(",", ":")),
    )
    return Worksheet(kind, id_, text, schema, batch.items, batch.commands, batch.covers, batch.left)


def save(sheet: Worksheet, workspace: Workspace) -> None:
    """Keep a worksheet in the user's state folder, and delete all but the latest few."""
    folder = _folder(workspace)
    os.makedirs(folder, mode=0o700, exist_ok=True)  # it holds what the user typed
    write_atomic(os.path.join(folder, f"{sheet.kind}-{sheet.id}.json"), json.dumps(sheet))
    for path in _newest_first(folder)[_MOST_KEPT:]:
        remove_if_present(path)


def load(kinds: Sequence[str], id_: object, workspace: Workspace) -> Worksheet:
    """The saved worksheet with this id or, with no id, the project's latest of these kinds.

    Raises KbError if there is none.
    """
    wanted = rf"({'|'.join(kinds)})-{re.escape(str(id_)) if id_ else '.*'}\.json"
    for path in _newest_first(_folder(workspace)):
        if re.fullmatch(wanted, os.path.basename(path)):
            with open(path, "rb") as file:
                return Worksheet(*json.load(file))
    raise KbError(
        "These answers are for no worksheet that was made in this project, on this machine.",
        "Make one with --worksheet, and answer that.",
    )


def keep_reply(reply: str, verb: str, workspace: Workspace) -> str:
    """Save a model's reply to `kb learn` or `kb refine`, as `verb` says, and return its path.

    A reply has cost money, so it must outlast a failed check or commit.
    """
    path = os.path.join(_folder(workspace), f"last-{verb}-reply.txt")
    write_atomic(path, encodable(reply))
    return path


def _folder(workspace: Workspace) -> str:
    return workspace.env.user_dir("STATE", "worksheets", digest(workspace.project))


def _newest_first(folder: str) -> list[str]:
    paths = (os.path.join(folder, name) for name in list_folder(folder))
    return sorted(paths, key=os.path.getmtime, reverse=True)
