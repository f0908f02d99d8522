"""A model's answers are never trusted: only known keys, of known types, are taken from them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from kb.core import globs, guards
from kb.core.errors import InvalidData
from kb.core.text import one_line, plural
from kb.learning.worksheet import FLAG, TEXT, TEXTS
from kb.model.dead_guards import why_dead
from kb.model.scope import SHORTEST_CODE

MAX_ANSWERS = 500
SCOPE = {
    "applies": TEXT,
    **dict.fromkeys(("example_tasks", "files", "code", "commands"), TEXTS),
    **dict.fromkeys(("standing", "project_only"), FLAG),
}
_LONGEST_TEXT = 600
_MOST_IN_A_SCOPE = 8
_TOO_MANY_FILES = 0.5  # of the project's
# Of past commands. A guard speaks at every call that it fits, and a scope once a session.
_MORE_THAN_A_SLIP, _MOST_OF_A_SESSION = 0.05, 0.25
_FEW = 10  # a share of so few means nothing


def parse(text: str) -> dict[str, Any]:
    """The JSON object in a reply, which a model may have put in a fence, or among sentences."""
    start = re.search(r'\{\s*"', text)
    try:
        found = json.JSONDecoder(strict=False).raw_decode(text, start.start() if start else 0)[0]
    except (ValueError, RecursionError) as error:
        raise InvalidData(
            f"The answers are not JSON: {one_line(str(error), 100)}.",
            "The end of the worksheet has their schema.",
        ) from None
    return found if isinstance(found, dict) else {}


def listed(answers: Mapping[str, Any], name: str) -> list[Any]:
    found = answers.get(name)
    if not isinstance(found, list):
        raise InvalidData(
            f"The answers have no list called `{name}`.",
            "The end of the worksheet has their schema.",
        )
    if len(found) > MAX_ANSWERS:
        raise InvalidData(f"There are over {MAX_ANSWERS} answers.", "Give them in parts.")
    return found


def typed(answer: object, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The values that are not empty. Raises InvalidData for one of the wrong type."""
    if not isinstance(answer, dict):
        raise InvalidData("It is not an object.")
    given = {key: answer[key] for key in keys if answer.get(key)}
    return {key: clean for key, raw in given.items() if (clean := _typed(key, raw, keys[key]))}


def checked_scope(
    answer: Mapping[str, Any], paths: Sequence[str], past: Sequence[Sequence[Any]]
) -> tuple[dict[str, Any], list[str]]:
    """An answer's scope without the parts that would make noise, and a note on each of those."""
    scope, notes = {key: answer[key] for key in SCOPE if key in answer}, []
    faults = {
        "files": lambda glob: _glob_fault(glob, paths),
        "code": lambda code: "it is too short" if len(code) < SHORTEST_CODE else "",
        "commands": lambda command: guard_fault(command, past, _MOST_OF_A_SESSION),
        "example_tasks": lambda _: "",
    }
    for key in faults.keys() & scope.keys():
        found = {item: faults[key](item) for item in scope[key][:_MOST_IN_A_SCOPE]}  # type: ignore[no-untyped-call]
        scope[key] = [item for item, fault in found.items() if not fault]
        notes += [f"Left `{item}` out of {key}: {fault}." for item, fault in found.items() if fault]
    return {key: value for key, value in scope.items() if value}, sorted(notes)


def guard_fault(words: str, past: Sequence[Sequence[Any]], share: float = _MORE_THAN_A_SLIP) -> str:
    """Why these words would make a bad guard, going by past commands; "" if they would not."""
    try:
        passed = fired_on(words, [command for command, has_passed in past if has_passed])
    except InvalidData:
        return "it is not the words of one command"
    if globs.is_glob(words.split()[0]):
        return "it names no program"
    if why_dead({"command": words}):
        return "it can never fire"
    is_noisy = len(passed) > max(_FEW, share * len(past))
    return f"it fits {plural(len(passed), 'past command')} that passed" if is_noisy else ""


def fired_on(words: str, commands: Sequence[str]) -> list[str]:
    guard = guards.clean_guard(words)
    return [command for command in commands if guards.fires(guard, guards.Call(command))]


def _typed(key: str, value: object, schema: Mapping[str, Any]) -> Any:
    if schema["type"] == "array":
        items = value if isinstance(value, list) else [value]
        return list(dict.fromkeys(filter(None, (_typed(key, item, TEXT) for item in items))))
    if not isinstance(value, bool if schema["type"] == "boolean" else str):
        raise InvalidData(f"`{key}` is not a {schema['type']}.")
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        raise InvalidData(f"`{key}` is longer than {_LONGEST_TEXT} characters.")
    return one_line(value) if isinstance(value, str) else value


def _glob_fault(glob: str, paths: Sequence[str]) -> str:
    if not paths:
        return "there is no project here to try it on"
    key = globs.pattern_key(glob)
    count = sum(globs.covers(glob, path) for path in paths if key in globs.path_keys(path))
    if not glob.strip("*/.") or count > max(_FEW, _TOO_MANY_FILES * len(paths)):
        return f"it covers {count} of {plural(len(paths), 'file')}"
    return "" if count else "it matches no file"
