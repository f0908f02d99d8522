"""Guards as people give them: adding and changing them, checking them, and describing them.

A guard can be well formed and yet never fire, as `$ git push` cannot, since no command starts with
a prompt. Capture refuses such a guard, and `kb check` reports it. core/guards.py does the matching.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from kb.core import arguments, globs, prerequisites, shell
from kb.core.errors import UsageError
from kb.core.guard_format import clean_guard
from kb.core.guards import (
    ACTIONS,
    CONDITIONS,
    EXAMPLES,
    KEYS,
    OWN_TOOLS,
    SHELL_TOOLS,
    VALUE_TESTS,
    Call,
    action_of,
    describe,
    failed_examples,
    fires,
    is_on_a_tool,
    listed,
)
from kb.model.entry import Entry
from kb.model.merge import distinct
from kb.redact.values import MARK

Guard = dict[str, Any]

_TOOL_NAME = r"mcp__\S+|Bash|PowerShell|(Multi|Notebook)?Edit|Write|Read|WebFetch|WebSearch"
_EFFECTS = {
    "warn": "The call runs, and the agent is shown the rule.",
    "pause": "The call is held back once, and goes through if it is repeated.",
    "block": "The call is always denied.",
}

Fault = tuple[str, str]  # the cause, and the way out

_USE_A_REGEX = "Give it as a `regex` (--guard-regex)."
_FROM_THE_ROOT = "Write it from the project's root, as in `/src/**`, or from home, as in `~/.ssh/`."
_TOOLS = "Use Bash, PowerShell, Edit, Write, Read, or an MCP tool's name such as mcp__mail__send."

_DATA_FILE = r"\.env[\w.*]*|\S+\.(json|lock|ya?ml|toml|ini|xml|md|txt|csv|sql)"

# What people write by mistake. A guard with a `fires_on` example has shown that it means it.
_COMMAND_SLIPS = {
    r"^-": ("its first word is an option", "Start with the program, or with `*` for any."),
    r"^[$%] ": ("it starts with a shell's prompt", "Start with the program."),
    r"""^(['"])[^/\\'"]* [^/\\]*\1$""": ("it is quoted as one word", "Take the quotes off."),
    rf"^(\S*/)?({_DATA_FILE}|\*\*)$": ("it names files", "Give it as a `path` (--guard-path)."),
    r"^[A-Z]{3,} [A-Z]{2,}\b": ("its first word is no program", _USE_A_REGEX),
    r" (\.\.\.|…) ": ("the dots are read as a word", "Leave them out: any words may lie between."),
    r"^\^|\\[sbwd][+*]|\w\.[*+][\w-]| \.\* -": ("it is a regular expression", _USE_A_REGEX),
}
_PATH_SLIPS = {
    r"^!": ("a glob cannot be negated", "Name the files that it is to cover."),
    r"^\^|\$$|\||\.[*+]\\": ("it is a regular expression", "Use a glob, such as `*.{js,ts}`."),
    r"^(\$\{?[A-Z_]+\}?|%\w+%)[/\\]": ("variables are not expanded", _FROM_THE_ROOT),
    r"\{[^}]*$": ("a brace is not closed", "Write a list as `*.{js,ts}`."),
    r"\{\w+\.\.\w+\}": ("braces take no range", "Write `{1,2,3}` or `[1-3]`."),
}
_REGEX_SLIPS = {
    "\x08": ("double quotes turned its `\\b` into a backspace", "Write `\\\\b`, or single quotes."),
}
_ARGUMENT_SLIPS = {
    r"[][*]|^\$\.|^[./]|\.$|\.\d+(\.|$)": (
        "`argument` takes plain names",
        "Write `items.price`, which stands for the price of every item.",
    ),
    r"[=<>!]": ("`argument` is only the name", "Give the value as `is` or `is_not` (--guard-is)."),
}
_REGEX_AS_VALUE = r"^\^|.\$$|\\[.dsw]|\w\|\w|^\.[*+]."
_HEARD = ("edit", "read", *SHELL_TOOLS)
# Clients' own names for the tools that kb knows as Bash and Edit.
_RENAMED_TOOLS = ("apply_patch", "run_shell_command", "run_in_terminal")


# Adding, changing and describing guards


def with_settings(
    guards: Sequence[Guard], settings: Guard, fires_on: Sequence[str], quiet_on: Sequence[str]
) -> list[Guard]:
    """The guards of a command line, with its other guard options applied to them.

    Every guard gets the `settings`, such as an action, and the `quiet_on` examples. A `fires_on`
    example goes only to the guards that fire on it.
    """
    if not guards and "tool" in settings:
        guards = [{}]  # the tool is the whole guard
    if not guards and (settings or fires_on or quiet_on):
        raise UsageError(
            "There is no guard for the action or examples.",
            "Give --guard, --guard-path, --guard-regex or --guard-tool. "
            "A lint's examples go in its JSON, as `fires_on` and `quiet_on`.",
        )
    if "argument" in settings:  # a guard on a whole tool becomes one on its argument
        guards = [{**guard, "regex": ""} if is_on_a_tool(guard) else guard for guard in guards]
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
    """An entry's guards after an edit.

    Each of `removed` is a guard, or the text of one of its conditions, such as `git push --force`.
    Adding a guard whose conditions are already there updates the existing one.
    """
    result = [guard for guard in guards if not any(_is_named(guard, name) for name in removed)]
    checks: dict[int, list[str]] = {}  # two additions to one guard must both be run
    for new in added:
        if not any(_is_updated_by(guard, new) for guard in result):
            result.append(new)
        for at, old in enumerate(result):
            if _is_updated_by(old, new):
                checks[at] = list(distinct((*checks.get(at, ()), *listed(new, "unless_ran"))))
                result[at] = _updated(
                    old, new | ({"unless_ran": checks[at]} if checks[at][1:] else {})
                )
    return distinct(result)


def as_stored(guards: Iterable[Guard], known: Sequence[Guard] = ()) -> tuple[Guard, ...]:
    """The guards as kb writes them, for an entry that has the `known` ones.

    A new guard pauses unless it says otherwise, since a warning arrives after the call has run.
    The action is written out, so that guards without one, and older versions of kb, act as before.
    """
    stored = (guard if guard in known else _as_stored(guard, known) for guard in guards)
    return distinct(known[known.index(guard)] if guard in known else guard for guard in stored)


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
        if action == "block" and "unless_ran" in guard:
            effect = effect.replace("always denied", "denied until then")
        if dead := why_dead(guard):
            effect = " ".join(dead)
        if entry.is_by_name_only or entry.is_withdrawn:
            why = "withdrawn" if entry.is_withdrawn else "private"
            effect = f"Does nothing on {describe(guard)}, because the entry is {why}."
        twin = effects.get(describe(guard))  # a recurrence may have added one: the stronger acts
        if not twin or ACTIONS.index(action) >= ACTIONS.index(twin["action"]):
            effects[describe(guard)] = {**guard, "action": action, "effect": effect}
    return tuple(effects.values())


def _as_stored(guard: Guard, known: Sequence[Guard]) -> Guard:
    """The guard with the action of the known one that it repeats, or else with "pause".

    A known guard may name its tool as a `command`, as an earlier kb did. A repeat then does too.
    """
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


def _updated(guard: Guard, changes: Guard) -> Guard:
    """The guard with these keys changed. Examples are added to those that it has."""
    examples = {key: distinct((*guard.get(key, ()), *changes.get(key, ()))) for key in EXAMPLES}
    return clean_guard({**guard, **changes, **examples})


def _is_updated_by(guard: Guard, new: Guard) -> bool:
    """Whether `new` has the same conditions as `guard`, and names no other tool."""
    is_other_tool = "tool" in guard and new.get("tool", guard["tool"]) != guard["tool"]
    keys = (*CONDITIONS, *VALUE_TESTS)
    return not is_other_tool and all(guard.get(key) == new.get(key) for key in keys)


def _is_named(guard: Guard, name: Any) -> bool:
    """Whether `name` is this guard, or the text of one of its conditions."""
    if isinstance(name, str):
        keys: tuple[str, ...] = ("command", "path", "tool") if is_on_a_tool(guard) else CONDITIONS
        keys += ("tool",) if "argument" in guard else ()
        return any(guard.get(key) in (name, name.strip()) for key in keys)
    named = clean_guard(name)  # which need not give the action that kb added
    return guard in (named, {"action": guard.get("action"), **named})


# Guards that can never fire


def why_dead(
    guard: Guard, is_machine_path: Callable[[str], bool] = lambda _: False
) -> Fault | None:
    """Why a guard, or one alternative in it, can never fire, and the way out. None if it can."""
    faults = (*_tool_faults(guard), *_path_faults(guard, is_machine_path), *_slips(guard))
    for cause, way_out in (*faults, *_argument_faults(guard)):
        return f"The guard on {describe(guard)} can never fire: {cause}.", way_out
    for cause, way_out in (*_key_faults(guard), *_check_faults(guard)):
        return f"The guard on {describe(guard)} would fire wrongly: {cause}.", way_out
    return None


def _argument_faults(guard: Guard) -> Iterator[Fault]:
    """Why no call could meet the guard's test of an `argument`."""
    if "argument" not in guard:
        return
    tools = globs.alternatives(guard.get("tool", "bash"))
    if guard.keys() & {"command", "path"} or any(
        not globs.is_glob(tool) and _is_by(tool, "edit", *SHELL_TOOLS) for tool in tools
    ):
        yield "an `argument` belongs to an MCP tool", "Name only that, as `tool` (--guard-tool)."
    wanted, allowed = (arguments.patterns(guard, key) for key in ("is", "is_not"))
    if "*" in allowed or (wanted and set(wanted) <= set(allowed)):
        yield "`is_not` lets every value through", "For an argument left out, use `missing: true`."
    for pattern in () if "fires_on" in guard else (*wanted, *allowed):
        if re.search(_REGEX_AS_VALUE, pattern):
            yield f"`{pattern}` is a regular expression", "Use a glob, or give it as a `regex`."
        elif re.match("[<>]|[!=]=?", pattern) and not re.fullmatch(arguments.COMPARISON, pattern):
            yield f"`{pattern}` is no comparison with a number", "Write `> 100`, or use `is_not`."


def _key_faults(guard: Guard) -> Iterator[Fault]:
    """Unknown keys that seem meant to narrow the guard, such as `arg`. Others are left alone."""
    for key in (str(key) for key in guard if key not in KEYS):
        is_misspelt = get_close_matches(key, ("argument", "args", "unless_ran"), 1, 0.7)
        if is_misspelt or "argument" in guard:
            yield f"`{key}` means nothing to kb", f"The keys are {', '.join(KEYS)}."


def _check_faults(guard: Guard) -> Iterator[Fault]:
    """Why a command under `unless_ran` could never be seen to pass."""
    for check in listed(guard, "unless_ran"):
        commands = shell.split(check)
        is_plain = all(not each.outputs and each.then in ("", "&&") for each in commands)
        if not is_plain or not prerequisites.asked_by(check):
            yield f"`{check}` is no plain command", "List each, with no pipe, `;` or redirection."
        elif MARK in check or re.match("[-$%^*]", check):
            yield f"`{check}` cannot be run as it stands", "Give the command as it is typed."
        elif "command" in guard and fires(guard, Call(check)):
            yield f"it would hold back `{check}` itself", "Name the check that must come first."


def _tool_faults(guard: Guard) -> Iterator[Fault]:
    """Why the guard's tool is never called, or never does what its other conditions ask for."""
    program, *words = guard.get("command", "").split() or [""]
    if program.startswith("mcp__") and words:
        yield "a tool is no command", "Give the tool as `tool`, and name its `argument`."
    for tool in globs.alternatives(guard.get("tool", "")) if "tool" in guard else ():
        yield from _name_faults(tool)
    if "tool" not in guard or guard.get("command") == guard["tool"]:
        return
    if program and not _is_by(guard["tool"], *SHELL_TOOLS):
        yield "that tool runs no commands", "Leave out the tool, or match its input with `regex`."
    if "path" in guard and not _is_by(guard["tool"], "edit", *SHELL_TOOLS):
        yield "a path guards edits and shell writes", "Match that tool's input with `regex`."


def _name_faults(tool: str) -> Iterator[Fault]:
    """Why a hook never sees a call of a tool by this name."""
    name = tool.lower()
    if name.startswith(OWN_TOOLS):
        yield "kb does not guard its own tools", "Name another tool."
    elif "|" in name or "(" in name or ".*" in name or " " in name:
        yield "`tool` is a list of names or globs", "Write `Edit, Bash` or `mcp__db__*`."
    elif globs.is_glob(name):
        return
    elif name.startswith("mcp__") and name.count("__") < 2:
        yield f"`{tool}` is a server", f"Use `{tool}__*` for all its tools."
    elif name in _RENAMED_TOOLS or (name.isalnum() and not _is_by(tool, *_HEARD)):
        yield f"kb's hooks never hear of a tool called `{tool}`", _TOOLS


def _is_by(tool: str, *names: str) -> bool:
    """Whether a guard's `tool` names any of these tools."""
    return any(Call(tool=name).is_by(tool) for name in names)


def _path_faults(guard: Guard, is_machine_path: Callable[[str], bool]) -> Iterator[Fault]:
    for path in globs.alternatives(guard.get("path", "")):
        if ".." in globs.segments(path):
            yield "no path is matched with `..` in it", _FROM_THE_ROOT
        elif is_machine_path(path):
            yield "a project's files are not matched by their place on one machine", _FROM_THE_ROOT


def _slips(guard: Guard) -> Iterator[Fault]:
    """Mistakes that show in a condition's text, such as a regex that was given as a `path`."""
    if any(MARK in text for key in ("is", "is_not") for text in listed(guard, key)):
        yield "a secret in it is masked", "Put `*` in the secret's place."
    for key in ("command", "path", "tool"):
        expand = globs.expand_braces if key == "command" else globs.alternatives
        if len(expand(guard.get(key, ""))) > globs.MAX_ALTERNATIVES:
            yield f"only {globs.MAX_ALTERNATIVES} of its alternatives are tried", "Use `*`."
    tables = {"command": _COMMAND_SLIPS, "path": _PATH_SLIPS, "regex": _REGEX_SLIPS}
    for key, slips in (tables | {"argument": _ARGUMENT_SLIPS}).items():
        text = guard.get(key, "")
        if MARK in text:
            yield "a secret in it is masked", "Put `*` or `.*` in the secret's place."
        if "fires_on" not in guard:
            yield from (fault for sign, fault in slips.items() if re.search(sign, text))
