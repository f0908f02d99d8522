"""Guards that are well formed, and yet can never fire. Capture refuses them; `kb check` reports."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from kb.core import globs, guards
from kb.core.guards import Call
from kb.redact.values import MARK

Fault = tuple[str, str]  # the cause, and the way out

_USE_A_REGEX = "Give it as a `regex` (--guard-regex)."
_FROM_THE_ROOT = "Write it from the project's root, as in `/src/**`, or from home, as in `~/.ssh/`."
_TOOLS = "Use Bash, PowerShell, Edit, Write, Read, or an MCP tool's name such as mcp__mail__send."

# What people write by mistake. A guard with a `fires_on` example has shown that it means it.
_COMMAND_SLIPS = {
    r"^-": ("its first word is an option", "Start with the program, or with `*` for any."),
    r"^[$%] ": ("it starts with a shell's prompt", "Start with the program."),
    r"""^(['"])[^/\\'"]* [^/\\]*\1$""": ("it is quoted as one word", "Take the quotes off."),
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
_HEARD = ("edit", "read", *guards.SHELL_TOOLS)
# Clients' own names for the tools that kb knows as Bash and Edit.
_RENAMED_TOOLS = ("apply_patch", "run_shell_command", "run_in_terminal")


def why_dead(
    guard: dict[str, Any], is_machine_path: Callable[[str], bool] = lambda _: False
) -> Fault | None:
    """Why a guard, or a part of its list, can never fire, and the way out; None if it can."""
    faults = (*_tool_faults(guard), *_path_faults(guard, is_machine_path), *_slips(guard))
    for cause, way_out in faults:
        return f"The guard on {guards.describe(guard)} can never fire: {cause}.", way_out
    return None


def _tool_faults(guard: dict[str, Any]) -> Iterator[Fault]:
    program, *arguments = guard.get("command", "").split() or [""]
    if program.startswith("mcp__") and arguments:
        yield "a tool is no command", "Give the tool as `tool`, and what it is sent as `regex`."
    for tool in globs.alternatives(guard.get("tool", "")) if "tool" in guard else ():
        name = tool.lower()
        if name.startswith(guards.OWN_TOOLS):
            yield "kb does not guard its own tools", "Name another tool."
        elif "|" in name or "(" in name or ".*" in name or " " in name:
            yield "`tool` is a list of names or globs", "Write `Edit, Bash` or `mcp__db__*`."
        elif globs.is_glob(name):
            continue
        elif name.startswith("mcp__") and name.count("__") < 2:
            yield f"`{tool}` is a server", f"Use `{tool}__*` for all its tools."
        elif name in _RENAMED_TOOLS or (name.isalnum() and not _is_by(tool, *_HEARD)):
            yield f"kb's hooks never hear of a tool called `{tool}`", _TOOLS
    if "tool" not in guard or guard.get("command") == guard["tool"]:
        return
    if program and not _is_by(guard["tool"], *guards.SHELL_TOOLS):
        yield "that tool runs no commands", "Leave out the tool, or match its input with `regex`."
    if "path" in guard and not _is_by(guard["tool"], "edit", *guards.SHELL_TOOLS):
        yield "a path guards edits and shell writes", "Match that tool's input with `regex`."


def _is_by(tool: str, *names: str) -> bool:
    return any(Call(tool=name).is_by(tool) for name in names)


def _path_faults(guard: dict[str, Any], is_machine_path: Callable[[str], bool]) -> Iterator[Fault]:
    for path in globs.alternatives(guard.get("path", "")):
        if ".." in globs.segments(path):
            yield "no path is matched with `..` in it", _FROM_THE_ROOT
        elif is_machine_path(path):
            yield "a project's files are not matched by their place on one machine", _FROM_THE_ROOT


def _slips(guard: dict[str, Any]) -> Iterator[Fault]:
    for key in ("command", "path", "tool"):
        expand = globs.expand_braces if key == "command" else globs.alternatives
        if len(expand(guard.get(key, ""))) > globs.MAX_ALTERNATIVES:
            yield f"only {globs.MAX_ALTERNATIVES} of its alternatives are tried", "Use `*`."
    tables = {"command": _COMMAND_SLIPS, "path": _PATH_SLIPS, "regex": _REGEX_SLIPS}
    for key, slips in tables.items():
        text = guard.get(key, "")
        if MARK in text:
            yield "a secret in it is masked", "Put `*` or `.*` in the secret's place."
        if "fires_on" not in guard:
            yield from (fault for sign, fault in slips.items() if re.search(sign, text))
