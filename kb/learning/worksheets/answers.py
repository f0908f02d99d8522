"""Reading a model's reply, and checking the scope that any answer may give.

Answers are never trusted. Only known keys, of known types, are taken from them. A glob is tried on
the project's files, and a command on those of past sessions.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from kb.core import globs, guards
from kb.core.errors import InvalidData
from kb.core.guard_format import clean_guard
from kb.core.text import one_line, plural
from kb.model.guard_edits import why_dead
from kb.model.scope import SHORTEST_CODE
from kb.model.upkeep import RULE_WORDS

PastCommands = Sequence[tuple[str, bool]]  # each command line, and whether it passed

# The JSON schemas of an answer's values.
TEXT: dict[str, Any] = {"type": "string"}
TEXTS: dict[str, Any] = {"type": "array", "items": TEXT}
FLAG: dict[str, Any] = {"type": "boolean"}
OBJECT: dict[str, Any] = {"type": "object"}
SCOPE = {
    "applies": TEXT,
    **dict.fromkeys(("example_tasks", "files", "code", "commands"), TEXTS),
    **dict.fromkeys(("standing", "project_only"), FLAG),
}

LONGEST_TEXT = 600
_MOST_ANSWERS = 500
_MOST_IN_A_SCOPE = 8
_SHARE_FOR_A_GLOB = 0.5  # the most that it may cover of the project's files
# The most that each may fit of past commands. A guard speaks every time, a scope once a session.
_SHARE_FOR_A_GUARD, _SHARE_FOR_A_SCOPE = 0.05, 0.25
_FEW = 10  # so many matches are always allowed, since a share of so few means nothing
_SEE_THE_SCHEMA = "The end of the worksheet has their schema."


def closed_object(properties: Mapping[str, Any]) -> dict[str, Any]:
    """An object's schema. Codex takes one only if it requires every key, and allows no other."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": dict(properties), **closed}


def limits() -> dict[str, object]:
    """The limits on answers, under the names by which a worksheet's template states them."""
    return {
        "longest": LONGEST_TEXT,
        "rule_words": f"{RULE_WORDS[0]} to {RULE_WORDS[-1]}",
        "most_answers": _MOST_ANSWERS,
        "most_in_a_scope": _MOST_IN_A_SCOPE,
        "shortest_code": SHORTEST_CODE,
        "few": _FEW,
        "share_for_a_glob": f"{_SHARE_FOR_A_GLOB:.0%}",
        "share_for_a_scope": f"{_SHARE_FOR_A_SCOPE:.0%}",
        "share_for_a_guard": f"{_SHARE_FOR_A_GUARD:.0%}",
    }


def parse(text: str) -> dict[str, Any]:
    """The JSON object in a reply, which a model may have put in a fence, or among sentences."""
    start = re.search(r'\{\s*"', text)
    try:
        found = json.JSONDecoder(strict=False).raw_decode(text, start.start() if start else 0)[0]
    except (ValueError, RecursionError) as error:
        cause = one_line(str(error), 100)
        raise InvalidData(f"The answers are not JSON: {cause}.", _SEE_THE_SCHEMA) from None
    return found if isinstance(found, dict) else {}


def listed(reply: Mapping[str, Any], name: str) -> list[Any]:
    """The list of answers under `name` in a reply. Raises InvalidData if it is missing or huge."""
    found = reply.get(name)
    if not isinstance(found, list):
        raise InvalidData(f"The answers have no list called `{name}`.", _SEE_THE_SCHEMA)
    if len(found) > _MOST_ANSWERS:
        raise InvalidData(f"There are over {_MOST_ANSWERS} answers.", "Give them in parts.")
    return found


def typed(answer: object, keys: Mapping[str, Any]) -> dict[str, Any]:
    """An answer's values for the known `keys`, without the empty ones.

    Raises InvalidData for a value that is too long or of the wrong type.
    """
    if not isinstance(answer, dict):
        raise InvalidData("It is not an object.")
    given = {key: answer[key] for key in keys if answer.get(key)}
    return {key: clean for key, raw in given.items() if (clean := _typed(key, raw, keys[key]))}


def checked_scope(
    answer: Mapping[str, Any], paths: Sequence[str], past: PastCommands
) -> tuple[dict[str, Any], list[str]]:
    """An answer's scope without the parts that would make noise, and a note on each of those.

    `paths` are the project's files. One such note is "Left `a/*.ts` out of files: it matches no
    file."
    """
    scope, notes = {key: answer[key] for key in SCOPE if key in answer}, []
    faults: dict[str, Callable[[str], str]] = {
        "files": lambda glob: _glob_fault(glob, paths),
        "code": lambda code: "it is too short" if len(code) < SHORTEST_CODE else "",
        "commands": lambda command: command_fault(command, past, _SHARE_FOR_A_SCOPE),
        "example_tasks": lambda _: "",
    }
    for key in faults.keys() & scope.keys():
        found = {item: faults[key](item) for item in scope[key][:_MOST_IN_A_SCOPE]}
        scope[key] = [item for item, fault in found.items() if not fault]
        notes += [f"Left `{item}` out of {key}: {fault}." for item, fault in found.items() if fault]
    return {key: value for key, value in scope.items() if value}, sorted(notes)


def command_fault(words: str, past: PastCommands, share: float = _SHARE_FOR_A_GUARD) -> str:
    """Why a guard or a scope should not have these words as its command, or "" if it may.

    They would make noise if the `past` commands that they fit, and that passed, are over this
    `share` of all.
    """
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
    """The commands on which a guard of these words would fire."""
    guard = clean_guard(words)
    return [command for command in commands if guards.fires(guard, guards.Call(command))]


def count_covered(glob: str, paths: Iterable[str]) -> int:
    """How many of the paths a glob covers: 1 of `a.py` and `b.md`, for `*.py`."""
    key = globs.pattern_key(glob)
    return sum(globs.covers(glob, path) for path in paths if key in globs.path_keys(path))


def _typed(key: str, value: object, schema: Mapping[str, Any]) -> Any:
    if schema["type"] == "array":
        items = value if isinstance(value, list) else [value]
        if schema["items"] != TEXT:  # lints, which their proof checks
            return items
        return list(dict.fromkeys(filter(None, (_typed(key, item, TEXT) for item in items))))
    if not isinstance(value, bool if schema["type"] == "boolean" else str):
        raise InvalidData(f"`{key}` is not a {schema['type']}.")
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        raise InvalidData(f"`{key}` is longer than {LONGEST_TEXT} characters.")
    return one_line(value) if isinstance(value, str) else value


def _glob_fault(glob: str, paths: Sequence[str]) -> str:
    """Why a scope should not have this glob, or "" if it may."""
    if not paths:
        return "there is no project here to try it on"
    count = count_covered(glob, paths)
    if not glob.strip("*/.") or count > max(_FEW, _SHARE_FOR_A_GLOB * len(paths)):
        return f"it covers {count} of {plural(len(paths), 'file')}"
    return "" if count else "it matches no file"
