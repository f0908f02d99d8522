"""Guards: conditions on a tool call that bring an entry's rule up before the call is made.

A guard is a plain dict, as in the front matter. It has one or more of `command`, `path` and
`regex`, all of which must hold, and may be limited to a `tool`. Hooks run this module before
every tool call, so it imports almost nothing.
"""

from __future__ import annotations

import re

from kb.errors import InvalidData
from kb.model import globs, launchers, regexes, shell, spellings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Guard = dict[str, Any]

ACTIONS = ("warn", "pause", "block")
CONDITIONS = ("command", "path", "regex")
EXAMPLES = ("fires_on", "quiet_on")
SHELL_TOOLS = ("bash", "powershell")
MAX_CONDITION_LENGTH = 1000
MAX_REGEX_SIZE = 20_000

_GRAM = 4  # length of the pieces of text by which globs and regular expressions are looked up
_COMMON_WORDS = frozenset(
    {"add", "apply", "build", "checkout", "commit", "compose", "delete", "deploy", "exec"}
    | {"install", "origin", "push", "run", "src", "status", "test", "tests", "update", "--force"}
)


class Call:
    """What an agent is about to do: run `command`, or write `text` to `paths`."""

    __slots__ = ("_commands", "_launched", "command", "known_probes", "paths", "text", "tool")

    def __init__(
        self, command: str = "", paths: Iterable[str] = (), tool: str = "", text: str = ""
    ) -> None:
        self.command = command
        self.paths = tuple(paths)
        self.tool = tool or ("Bash" if command else "Edit")
        self.text = text
        self._commands: list[shell.Command] | None = None
        self._launched: list[shell.Command] | None = None
        self.known_probes: set[str] | None = None

    @property
    def commands(self) -> list[shell.Command]:
        if self._commands is None:
            line = self.command
            if self.tool.lower() == "powershell":  # there ` escapes, and \ separates folders
                line = line.replace("\\", "/").replace("`", "\\")
            self._commands = shell.commands_run_by(line)
        return self._commands

    @property
    def all_commands(self) -> list[shell.Command]:
        """With those that it hands on to a package runner, a container and the like."""
        if self._launched is None:
            self._launched = launchers.launched_by(self.commands)
        return self.commands + self._launched

    @property
    def is_handed_on(self) -> bool:
        return len(self.all_commands) > len(self.commands)

    @property
    def changed_paths(self) -> list[str]:
        by_shell = [path for command in self.commands for path in shell.files_changed_by(command)]
        return [*self.paths, *by_shell]

    @property
    def tool_names(self) -> set[str]:
        """The names that a guard's `tool` may use. Clients draw the Edit/Write line differently."""
        name = self.tool.lower()
        return {name, "edit", "write"} if name in ("edit", "write") else {name}


def clean_guard(raw: object) -> Guard:
    """Validate a guard from a file, a flag or an import."""
    guard = spelt_out(raw)
    _validate(guard)
    return guard


def spelt_out(raw: object) -> Guard:
    """A guard with its keys in their one spelling. A bare string is a command guard."""
    if isinstance(raw, str):
        raw = {"command": raw}
    if not hasattr(raw, "items"):
        raise _invalid("A guard must be a mapping or a command.", "Write `- command: git push -f`.")
    guard: Guard = {}
    for given_key, value in raw.items():
        key = str(given_key).strip().lower().replace("-", "_")
        if key in EXAMPLES:
            items = value if isinstance(value, list | tuple) else [value]
            if examples := [text for item in items if (text := _text(key, item))]:
                guard[key] = examples
        elif key in (*CONDITIONS, "action", "tool"):
            if (text := _text(key, value)).strip():
                guard[key] = text if key == "regex" else text.strip()
        else:
            guard[given_key] = value
    if "action" in guard:
        guard["action"] = guard["action"].lower()
    return guard


def fires(guard: Guard, call: Call) -> bool:
    """A regex that runs out of time has found nothing."""
    try:
        return fires_within(regexes.REGEX_SECONDS, guard, call)
    except TimeoutError:
        return False


def fires_within(seconds: float, guard: Guard, call: Call) -> bool:
    if "tool" in guard and not any(
        globs.glob_matches(tool, name)
        for tool in globs.alternatives(guard["tool"].lower())
        for name in call.tool_names
    ):
        return False
    if "command" in guard and not _runs_command(guard, call):
        return False
    if "path" in guard and not any(
        globs.covers(guard["path"], path) for path in call.changed_paths
    ):
        return False
    if "regex" in guard:
        subject = call.command if _reads_only_commands(guard) else call.command or call.text
        return bool(subject) and regexes.regex_matches(guard["regex"], subject, seconds)
    return True


def action_of(guard: Guard, severity: str) -> str:
    return str(guard.get("action") or ("pause" if severity in ("critical", "high") else "warn"))


def describe(guard: Guard) -> str:
    return ", ".join(f"{key} `{guard[key]}`" for key in (*CONDITIONS, "tool") if key in guard)


def failed_examples(guard: Guard) -> list[str]:
    """A message for each `fires_on` or `quiet_on` example that the guard gets wrong."""
    return [
        f"The guard on {describe(guard)} {fault} `{example}`, which is listed under {key}."
        for key, fault in zip(EXAMPLES, ("does not fire on", "fires on"), strict=True)
        for example in guard.get(key, ())
        if fires(guard, _example_call(guard, example)) != (key == "fires_on")
    ]


def anchor(guard: Guard) -> str:
    """The key to file a guard under: it can fire only on a call whose `probes` hold this key."""
    if any(mark in guard.get(key, "") for key in ("command", "path", "tool") for mark in "{,"):
        return ""
    # Each candidate is (the text that makes it selective, the key).
    candidates: list[tuple[str, str]] = []
    literals: list[str] = []
    if "command" in guard:
        first, *rest = _words(guard)
        program = shell.program_name(first)
        if not globs.is_glob(program):
            candidates.append((program, f"run:{program}"))
            words = spellings.fixed_words([first, *rest])
            candidates += [(word, f"run:{program} {word}") for word in words]
        operands = [word for word in rest if not word.startswith("-")]  # options are respelt
        literals += _literals_of_globs([program, *operands])
    if "path" in guard:
        parts = globs.segments(guard["path"])
        candidates += [(part, f"path:{part}") for part in parts if not globs.is_glob(part)]
        literals += _literals_of_globs(parts)
    if "regex" in guard and _reads_only_commands(guard):
        needed = regexes.regex_literals(guard["regex"])
        literals += needed if len(needed) == 1 else []
    candidates += [(gram, f"text:{gram}") for gram in sorted(_grams(literals))]
    if candidates:
        return max(reversed(candidates), key=lambda candidate: _rarity(candidate[0]))[1]
    tool = guard.get("tool", "*").lower()
    return "" if globs.is_glob(tool) else f"tool:{tool}"


def needed_texts(guard: Guard) -> list[str]:
    """A call that holds none of these cannot fire the guard, and so need not load `regex`."""
    return regexes.regex_literals(guard["regex"]) if "regex" in guard else [""]


def probes(call: Call) -> set[str]:
    """The anchors of all guards that might fire on this call."""
    if call.known_probes is None:  # guards and cues both ask
        call.known_probes = _probes(call)
    return call.known_probes


def _probes(call: Call) -> set[str]:
    keys = {"", *(f"tool:{name}" for name in call.tool_names)}
    texts = {call.command}
    for command in call.all_commands:
        forms = spellings.word_forms(command)
        for name in spellings.program_names(command):
            key = f"run:{name[:MAX_CONDITION_LENGTH]}"
            keys.update((key, *(f"{key} {form}" for form in forms)))
        texts.update((command.program, *forms))
    for path in call.changed_paths:
        keys.update(f"path:{part}" for part in globs.segments(path))
        texts.add(path)
    return keys | {f"text:{gram}" for gram in _grams(texts)}


def _invalid(message: str, hint: str) -> InvalidData:
    return InvalidData(message, hint, key="guards")


def _text(key: str, value: object) -> str:
    if value is not None and not isinstance(value, str | int | float):
        raise _invalid(f"A guard's `{key}` must be text.", "Put it in quotes.")
    return "" if value is None else str(value)


def _validate(guard: Guard) -> None:
    if not any(key in guard for key in CONDITIONS):
        raise _invalid("A guard has nothing to match.", "Give it a `command`, `path` or `regex`.")
    if guard.get("action", "warn") not in ACTIONS:
        raise _invalid(f"{guard['action']!r} is not a guard action.", "Use warn, pause or block.")
    for key in CONDITIONS:
        if len(guard.get(key, "")) > MAX_CONDITION_LENGTH:
            limit = f"{MAX_CONDITION_LENGTH:,} characters"
            raise _invalid(f"A guard's `{key}` is longer than {limit}.", "Shorten it.")
    if "command" in guard:
        commands = shell.split(guard["command"])
        if len(commands) != 1 or commands[0].outputs:
            raise _invalid(
                f"The guard `{guard['command']}` is not the words of one command.",
                "Use a `regex` guard for pipes, redirections and several commands.",
            )
    if "path" in guard and not globs.segments(guard["path"]):
        raise _invalid(f"The guard path `{guard['path']}` names no file.", "Use `**` for all.")
    if "regex" in guard:
        _validate_regex(guard["regex"])


def _validate_regex(pattern: str) -> None:
    try:
        re.compile(pattern)
        size = regexes.regex_size(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise _invalid(
            f"The guard regex `{pattern}` is not valid: {error}.",
            "Use Python's syntax, in single quotes.",
        ) from None
    if size > MAX_REGEX_SIZE:
        raise _invalid(f"The guard regex `{pattern}` repeats too much.", "Use `+` for `{n}`.")


def _words(guard: Guard) -> list[str]:
    return shell.split(guard["command"])[0].words


def _variants(words: str) -> list[list[str]]:
    """The words of each command that a guard names: `{npm,pnpm} link` names two, and itself."""
    lines = dict.fromkeys([words, *globs.expand_braces(words)])
    return [command.words for line in lines for command in shell.split(line)[:1] if command.words]


def _reads_only_commands(guard: Guard) -> bool:
    """A regex looks at written text only if its guard names a path, or a tool that is no shell."""
    tools = globs.alternatives(guard.get("tool", "bash").lower())
    return "path" not in guard and all(tool in SHELL_TOOLS for tool in tools)


def _runs_command(guard: Guard, call: Call) -> bool:
    """Reads the guard as widely as its `quiet_on` examples allow, and at least as written."""
    variants = _variants(guard["command"])
    quiet = [_example_call(guard, example) for example in guard.get("quiet_on", ())]

    def runs(call: Call, handed_on: bool, respelt: bool) -> bool:
        matches = spellings.matches_in_any_spelling if respelt else spellings.matches_as_written
        commands = call.all_commands if handed_on else call.commands
        return any(matches(wanted, command) for wanted in variants for command in commands)

    if runs(call, handed_on=False, respelt=False):
        return True
    # An example that holds the words as written is quiet for another reason, such as a regex.
    quiet = [example for example in quiet if not runs(example, handed_on=False, respelt=False)]
    readings = [(True, False), (False, True), (True, True)]
    if not call.is_handed_on and not any(example.is_handed_on for example in quiet):
        readings = [(False, True)]  # the other two would only say the same again
    return any(
        runs(call, *reading) and not any(runs(example, *reading) for example in quiet)
        for reading in readings
    )


def _example_call(guard: Guard, example: str) -> Call:
    tool = "".join(globs.alternatives(guard.get("tool", ""))[:1])
    if "command" in guard or _reads_only_commands(guard) or tool.lower() in SHELL_TOOLS:
        return Call(command=example, tool=tool)
    if "regex" not in guard:
        return Call(paths=[example], tool=tool)
    # The example is the text that is written; a glob matches itself, so it can be the path.
    return Call(paths=[guard.get("path", "")], tool=tool, text=example)


def _literals_of_globs(words: list[str]) -> list[str]:
    return [run for word in words if globs.is_glob(word) for run in globs.glob_literals(word)]


def _grams(texts: Iterable[str]) -> set[str]:
    folded = map(str.casefold, texts)
    return {text[at : at + _GRAM] for text in folded for at in range(len(text) - _GRAM + 1)}


def _rarity(text: str) -> int:
    """A guess at how few commands hold this text: long words and digits are rare."""
    if text in _COMMON_WORDS:
        return 0
    digits = sum(char.isdigit() for char in text)
    return min(len(text.strip()), 12) + 12 * digits + sum(char in "jkqxz_" for char in text)
