"""An agent's calls of kb itself: which need no approval, and what to tell the person of them.

Nobody is there to approve a call in an unattended run, which would lose the user's correction.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress

from kb.actions.capture import report_of
from kb.actions.repeats import repeated_ids
from kb.actions.workspace import Workspace
from kb.clients.base import Client
from kb.clients.messages import BEFORE_TOOL, HookEvent, Json, Reply, Step
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.hooks import news
from kb.learning import inbox
from kb.learning.commands import kb_commands
from kb.model.entry import Entry

_READERS = ("preflight", "recall", "show", "who", "lint")
# The arguments with which a tool only adds to what is known. Any other leaves it to the user.
_ADDING = {
    "feedback": {"id", "worked", "seen", "context"},
    "capture": {
        *("title", "rule", "what", "cause", "fix", "error", "failed", "severity", "from_inbox"),
        *("applies", "example_tasks", "files", "commands", "code", "standing", "project_only"),
        *("guards", "lint", "fixed_in", "tags", "category", "tech", "context"),
    },
}
# The kinds of limit on where a lesson is shown, each with the keys that set it.
_LIMITS = (
    {"project_only"},
    {"files"},
    {"files", "code", "commands"},
    {"files", "code", "applies", "example_tasks"},
)
# As the command prints it, or in JSON, which a client may have put inside more JSON.
_RECORDED = r'(?m)^(?:Captured|Seen again:) (\S+) in |"id\\*": \\*"([^"\\]+)'


def on_own_call(event: HookEvent, client: Client) -> Reply:
    """Approve a harmless call of kb's own tool, or tell the user of a lesson that it recorded."""
    call = event.step.call
    if event.moment == BEFORE_TOOL:
        return Reply(approves=client.may_approve(event) and _is_harmless(event))
    is_a_capture = call.tool.endswith("capture") or "capture" in kb_commands(call.command)
    return Reply(notice=_recorded(event.step, event.env) if is_a_capture else "")


def _is_harmless(event: HookEvent) -> bool:
    """Whether a call of kb's own server only reads, or adds to the store without weakening it."""
    call = event.step.call
    tool = call.tool.rpartition("__")[2]
    if tool in _READERS:
        return True
    given = {key: value for key, value in json.loads(call.text).items() if value}
    if event.is_planning or tool not in _ADDING or not given.keys() <= _ADDING[tool]:
        return False
    return tool != "capture" or not _overrules_a_lesson(given, event.env)


def _recorded(step: Step, env: Environment) -> str:
    """The person's line for a call that has recorded a lesson, or "" if it has not."""
    lessons = {}
    with Workspace(env) as workspace:
        for found in re.finditer(_RECORDED, step.output):
            with suppress(KbError):  # it may be the id of something else
                entry = workspace.locate(id_ := found[1] or found[2]).entry
                if entry.id == id_ and not entry.is_withdrawn:
                    lessons[id_] = entry.advice or entry.name
    return news.line("recorded a lesson", lessons)


def _overrules_a_lesson(given: Json, env: Environment) -> bool:
    """Whether a capture would narrow a known lesson, or bring back one that was withdrawn."""
    naming: Json = {key: given[key] for key in ("title", "rule", "error") if key in given}
    if "from_inbox" in given:  # the record supplies the error, by which a lesson is also known
        with inbox.opened(env) as opened, suppress(KbError):  # the capture will report a wrong id
            naming.setdefault("error", opened.get(given["from_inbox"]).output)
    report = report_of({"title": given.get("from_inbox", "untitled"), **naming}, ())
    with Workspace(env) as workspace:
        repeated = [
            catalog.get(id_)
            for catalog in workspace.catalogs()
            for id_ in repeated_ids(workspace, catalog, report.draft, report.keys)
        ]
    return any(known.is_withdrawn or _narrows(given, known) for known in filter(None, repeated))


def _narrows(given: Json, known: Entry) -> bool:
    """Whether a capture would set a kind of limit on a lesson that has none of that kind yet."""
    return any(
        given.keys() & keys and not any(getattr(known, key) for key in keys) for keys in _LIMITS
    )
