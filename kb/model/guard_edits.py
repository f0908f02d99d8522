"""Guards as people give them: in pieces, as changes to an entry's own, and told back in words."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kb.core.errors import UsageError
from kb.core.guards import (
    ACTIONS,
    CONDITIONS,
    EXAMPLES,
    action_of,
    clean_guard,
    describe,
    failed_examples,
    is_on_a_tool,
)
from kb.model.dead_guards import why_dead
from kb.model.entry import Entry
from kb.model.merge import distinct

Guard = dict[str, Any]

_TOOL_NAME = r"mcp__\S+|Bash|PowerShell|(Multi|Notebook)?Edit|Write|Read|WebFetch|WebSearch"
_EFFECTS = {
    "warn": "The call runs, and the agent is shown the rule.",
    "pause": "The call is held back once, and goes through if it is repeated.",
    "block": "The call is always denied.",
}


def with_settings(
    guards: Sequence[Guard], settings: Guard, fires_on: Sequence[str], quiet_on: Sequence[str]
) -> list[Guard]:
    """Each guard gets the settings and `quiet_on`. A `fires_on` goes to those that fire on it."""
    if not guards and "tool" in settings:
        guards = [{}]  # the tool is the whole guard
    if not guards and (settings or fires_on or quiet_on):
        raise UsageError(
            "There is no guard for the action or examples.",
            "Give --guard, --guard-path, --guard-regex or --guard-tool.",
        )
    result = [_updated(guard, {**settings, "quiet_on": quiet_on}) for guard in guards]
    for example in fires_on:
        tried = [_updated(guard, {"fires_on": [example]}) for guard in result]
        firing = [at for at, guard in enumerate(tried) if not failed_examples(guard)]
        for at in firing or [0]:  # one that none fires on is kept, to be refused
            result[at] = tried[at]
    return result


def edited_guards(
    guards: Iterable[Guard], added: Iterable[Guard], removed: Sequence[Any]
) -> tuple[Guard, ...]:
    """A guard is removed by the text of a condition. Adding one that is there updates it."""
    result = [guard for guard in guards if not any(_is_named(guard, name) for name in removed)]
    for new in added:
        if not any(_is_updated_by(guard, new) for guard in result):
            result.append(new)
        result = [_updated(old, new) if _is_updated_by(old, new) else old for old in result]
    return distinct(result)


def as_stored(guards: Iterable[Guard], known: Sequence[Guard] = ()) -> tuple[Guard, ...]:
    """The guards as kb writes them, for an entry that has the `known` ones.

    A new guard pauses unless it says otherwise, since a warning arrives after the call has run.
    The action is written out, so that guards without one, and older versions of kb, act as before.
    """
    stored = (guard if guard in known else _as_stored(guard, known) for guard in guards)
    return distinct(known[known.index(guard)] if guard in known else guard for guard in stored)


def _as_stored(guard: Guard, known: Sequence[Guard]) -> Guard:
    for spelling in (guard, _with_tool_named(guard)):
        if twin := next((old for old in known if _is_updated_by(old, spelling)), None):
            return _with_action(spelling, twin.get("action"))
    return _with_action(spelling, "pause")


def _with_action(guard: Guard, default: str | None) -> Guard:
    return guard if "action" in guard or not default else {**guard, "action": default}


def _with_tool_named(guard: Guard) -> Guard:
    """A `command` that is a tool's name, such as `mcp__mail__send`, becomes the guard's `tool`."""
    name = guard.get("command", "")
    if not re.fullmatch(_TOOL_NAME, name) or guard.get("tool", name) != name:
        return guard
    return clean_guard({**guard, "command": "", "tool": name})


def refuse_faulty(guards: Iterable[Guard], is_machine_path: Callable[[str], bool]) -> None:
    """Raise UsageError for a guard that can never fire, or that gets an example wrong."""
    for guard in guards:
        if dead := why_dead(guard, is_machine_path):
            raise UsageError(*dead)
        if failures := failed_examples(guard):
            raise UsageError(" ".join(failures), "Change the guard or the example.")


def effects_of(entry: Entry) -> tuple[Guard, ...]:
    """Each guard with the `action` that it will take, and its `effect` in words."""
    effects: dict[str, Guard] = {}
    for guard in entry.guards:
        action = action_of(guard, entry.severity)
        effect = f"Will {action} on {describe(guard)}. {_EFFECTS[action]}"
        if dead := why_dead(guard):
            effect = " ".join(dead)
        if entry.is_by_name_only or entry.is_withdrawn:
            why = "withdrawn" if entry.is_withdrawn else "private"
            effect = f"Does nothing on {describe(guard)}, because the entry is {why}."
        twin = effects.get(describe(guard))  # a recurrence may have added one: the stronger acts
        if not twin or ACTIONS.index(action) >= ACTIONS.index(twin["action"]):
            effects[describe(guard)] = {**guard, "action": action, "effect": effect}
    return tuple(effects.values())


def _updated(guard: Guard, changes: Guard) -> Guard:
    examples = {key: distinct((*guard.get(key, ()), *changes.get(key, ()))) for key in EXAMPLES}
    return clean_guard({**guard, **changes, **examples})


def _is_updated_by(guard: Guard, new: Guard) -> bool:
    """The same conditions for another tool make another guard."""
    is_other_tool = "tool" in guard and new.get("tool", guard["tool"]) != guard["tool"]
    return not is_other_tool and all(guard.get(key) == new.get(key) for key in CONDITIONS)


def _is_named(guard: Guard, name: Any) -> bool:
    if isinstance(name, str):
        keys = ("command", "path", "tool") if is_on_a_tool(guard) else CONDITIONS
        return any(guard.get(key) in (name, name.strip()) for key in keys)
    named = clean_guard(name)  # which need not give the action that kb added
    return guard in (named, {"action": guard.get("action"), **named})
