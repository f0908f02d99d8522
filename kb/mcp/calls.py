"""What each of the tools in tools.py does, and its result as text for the model."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kb.actions.browse import show
from kb.actions.capture import capture
from kb.actions.edit import edit, feedback
from kb.actions.insight import expertise
from kb.actions.lint import lint
from kb.actions.preflight import preflight
from kb.actions.recall import recall
from kb.actions.workspace import Workspace
from kb.clients import reference
from kb.core.environment import Environment
from kb.core.text import printable
from kb.learning.learner import Learner
from kb.learning.promote import promote
from kb.model.fields import entry_to_record
from kb.model.values import as_json

_MAX_TEXT = 4000  # of any one value in an answer
_MAX_ITEMS = 30
_LATEST_EVENTS = 10


def answer(tool: str, arguments: Mapping[str, Any], env: Environment, store: str | None) -> str:
    """Run a tool, and return its result as JSON that is cut to size and labelled as reference.

    An argument that is None is left to the action's default. A worksheet is plain text.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    warnings: list[str] = []
    with Workspace(env, store, notify=warnings.append) as workspace:
        result = _ACTIONS[tool](workspace, **given)
    if isinstance(result, str):
        return result
    said = {"warnings": list(dict.fromkeys(warnings))} if warnings else {}
    whole = _capped({"note": reference.LABEL, **as_json(result), **said})
    # Still JSON, and it reads back as `<`.
    return reference.defuse(json.dumps(whole, ensure_ascii=False), r"\u003c")


def _show(workspace: Workspace, id: str) -> dict[str, Any]:
    entry, store = show(workspace, id), workspace.locate(id).store
    record = entry_to_record(entry._replace(history=entry.history[-_LATEST_EVENTS:]))
    return {"withdrawn": entry.is_withdrawn, **record, "store": store.name}


def _lint(workspace: Workspace, **arguments: Any) -> dict[str, Any]:
    """The findings with the errors first, since only the first few reach the model."""
    result = lint(workspace, **arguments)
    errors_first = sorted(result.findings, key=lambda found: found.level)
    return {"total": len(errors_first), **as_json(result._replace(findings=errors_first))}


def _feedback(workspace: Workspace, id: str, **arguments: Any) -> object:
    return feedback(workspace, id, **{name: value for name, value in arguments.items() if value})


def _capture(workspace: Workspace, from_inbox: str, **fields: Any) -> object:
    return promote(workspace, from_inbox, **fields) if from_inbox else capture(workspace, **fields)


def _edit_lints(
    workspace: Workspace,
    id: str,
    fixed_in: str,
    add: Sequence[Any] = (),
    remove: Sequence[str] = (),
) -> object:
    return edit(workspace, id, add={"lint": add}, remove={"lint": remove}, fixed_in=fixed_in)


def _learn(workspace: Workspace, source: str, range: str, answers: Any = None) -> object:
    named = range.split() if source == "commits" else ()
    return _worksheet_step(workspace, "learn" if source == "sessions" else source, named, answers)


def _refine(workspace: Workspace, ids: Sequence[str] = (), answers: Any = None) -> object:
    return _worksheet_step(workspace, "refine", ids, answers)


def _worksheet_step(workspace: Workspace, kind: str, named: Sequence[str], answers: Any) -> object:
    """The worksheet's text or, given its answers, the result of committing them."""
    learner = Learner(workspace, kind)
    if answers:
        return learner.commit(learner.check(answers))
    sheet = learner.worksheet(named)
    return sheet.text if sheet.items else "There is nothing new to ask about."


def _capped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _capped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_capped(item) for item in value[:_MAX_ITEMS]]
    if isinstance(value, str):
        return printable(value[:_MAX_TEXT]) + ("…" if len(value) > _MAX_TEXT else "")
    return value


_ACTIONS: dict[str, Callable[..., object]] = {
    "preflight": preflight,
    "recall": recall,
    "show": _show,
    "who": expertise,
    "lint": _lint,
    "feedback": _feedback,
    "capture": _capture,
    "edit_lints": _edit_lints,
    "learn": _learn,
    "refine": _refine,
}
