"""Guards: conditions on a tool call that bring an entry's rule up before the call is made.

A guard is a plain dict, as in the front matter, such as `{"command": "git push -f", "action":
"block"}`. It has one or more of `command`, `path`, `regex` and `argument`, all of which must hold,
and may be limited to a `tool`. With `unless_ran`, it is quiet once those commands have passed.
guard_format.py reads a written guard into that form.

Hooks run this module before every tool call, so it imports almost nothing. A guard's regex runs
within a time limit, and only if the call holds some text that every match needs.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, lru_cache

from kb.core import globs, launchers, shell, spellings
from kb.core.arguments import sent_in, values_met
from kb.core.regexes import regex_literals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Guard = dict[str, Any]

REGEX_SECONDS = 0.05

ACTIONS = ("warn", "pause", "block")
CONDITIONS = ("command", "path", "regex", "argument")
VALUE_TESTS = ("is", "is_not", "missing")  # of an `argument`
EXAMPLES = ("fires_on", "quiet_on")
KEYS = (*CONDITIONS, *VALUE_TESTS, "tool", "unless_ran", "action", *EXAMPLES)
SHELL_TOOLS = ("bash", "powershell")
_BUILT_IN = {"edit", "write", "read", *SHELL_TOOLS}
OWN_TOOLS = ("mcp__kb__", "mcp__plugin_kb_kb__", "mcp_kb_", "kb-", "kb_")  # as clients name them
MAX_CONDITION_LENGTH = 1000

EVERY_CALL = "^"  # the regex of a guard on a tool alone, since the format asks for a condition
_ANY_CALL, _ANY_WRITE = "", "write"  # for guards that name no one program: see `anchor`


class Call:
    """What an agent is about to do: run `command`, or write `text` to `paths`."""

    def __init__(
        self, command: str = "", paths: Iterable[str] = (), tool: str = "", text: str = ""
    ) -> None:
        self.command = command
        self.paths = tuple(paths)
        self.tool = tool or ("Bash" if command else "Edit")
        self.text = text
        self.in_home: list[str] = []  # the changed files again, as `~/...`

    def part(self, commands: list[shell.Command], changed: list[str], in_home: list[str]) -> Call:
        """The same call as one project sees it: with only these commands and changed files."""
        part = Call(self.command, (), self.tool, self.text)
        part.commands, part.changed_paths, part.in_home = commands, changed, in_home
        return part

    @cached_property
    def commands(self) -> list[shell.Command]:
        """Every command in the line, with those inside wrappers such as `sudo` and `bash -c`."""
        line = self.command
        if self.tool.lower() == "powershell":  # there ` escapes, and \ separates folders
            line = line.replace("\\", "/").replace("`", "\\")
        return shell.commands_run_by(line)

    @cached_property
    def all_commands(self) -> list[shell.Command]:
        """`commands`, and those that they hand on to a package runner, a container or the like."""
        return self.commands + launchers.launched_by(self.commands)

    @cached_property
    def changed_paths(self) -> list[str]:
        """The files that the call writes or removes, by an editing tool or through the shell."""
        by_shell = (path for each in self.commands for path in shell.files_changed_by(each))
        return [*self.paths, *by_shell]

    @cached_property
    def all_text(self) -> str:
        """All that a guard might look at, in lower case."""
        words = (word for command in self.all_commands for word in command.words)
        texts = (self.command or self.text, *words, *self.changed_paths, *self.in_home)
        return "\n".join(texts).casefold()

    def is_by(self, tools: str) -> bool:
        """Whether a guard's `tool` names this call's tool."""
        name, wanted = self.tool.lower(), globs.alternatives(tools.lower())
        names = {name}
        if name in ("edit", "write"):  # clients draw the line between them differently
            names = {"edit", "write"}
        elif name.startswith("mcp__"):
            names |= {name.rpartition("__")[2], name.removeprefix("mcp__").replace("__", "_")}
        elif name.startswith("mcp:"):  # Cursor leaves the server out
            names |= {name.removeprefix("mcp:")} - _BUILT_IN
            wanted = tuple(map(_without_server, wanted))
        elif "_" in name or "-" in name:  # other clients say mcp_mail_send, mail-send or mail_send
            bare = name.replace("-", "_").removeprefix("mcp_")
            names |= {f"mcp_{bare}", bare} - _BUILT_IN
            wanted += tuple(each.replace("__", "_").replace("-", "_") for each in wanted)
        return any(globs.glob_matches(each, name) for each in wanted for name in names)


def is_one_command(words: str) -> bool:
    """Whether these words can be a guard's `command`: they have no pipe, list or redirection."""
    commands = shell.split(words) if len(words) <= MAX_CONDITION_LENGTH else []
    return len(commands) == 1 and not commands[0].outputs


def listed(guard: Guard, key: str) -> list[str]:
    """The texts under a key that takes one or a list, such as `unless_ran`."""
    value = guard.get(key, [])
    return [value] if isinstance(value, str) else list(value)


def fires(guard: Guard, call: Call) -> bool:
    """Whether a guard matches a call. A regex that runs out of time counts as no match."""
    try:
        return fires_within(REGEX_SECONDS, guard, call)
    except TimeoutError:
        return False


def fires_within(seconds: float, guard: Guard, call: Call) -> bool:
    """Whether a guard matches a call. Raises TimeoutError if its regex takes over `seconds`.

    For `unless_ran`, only the call's own line counts here. hooks/unless_ran.py adds the session.
    """
    is_met = _meets_conditions(seconds, guard, call)
    if not is_met or "unless_ran" not in guard:
        return is_met
    from kb.core import exits, prerequisites  # the guard has matched

    commands, texts = exits.commands_of(call.command), listed(guard, "unless_ran")
    places = places_met(guard, call.tool, commands)
    return not places or not all(prerequisites.are_run_first(texts, commands, at) for at in places)


def places_met(guard: Guard, tool: str, commands: list[shell.Command]) -> list[int]:
    """The places of those commands of a line that would each fire the guard on their own."""
    places = []
    for place, command in enumerate(commands):
        call = Call(" ".join(command.words), tool=tool)
        call.commands = shell.layers(command)
        if fires({key: guard[key] for key in guard if key != "unless_ran"}, call):
            places.append(place)
    return places


def _meets_conditions(seconds: float, guard: Guard, call: Call) -> bool:
    if "tool" in guard and not call.is_by(guard["tool"]):
        return False
    if "command" in guard and not (_names_tool(guard, call) or _runs_command(guard, call)):
        return False
    if "path" in guard:
        paths = call.changed_paths + (call.in_home if "~/" in guard["path"] else [])
        if not any(globs.covers(guard["path"], path) for path in paths):
            return False
    if "argument" in guard:
        return _sends_value(guard, call, seconds)
    if "regex" in guard and not is_on_a_tool(guard):
        subject = call.command if _reads_only_commands(guard) else call.command or call.text
        return bool(subject) and regex_matches(guard["regex"], subject, seconds)
    return True


def is_on_a_tool(guard: Guard) -> bool:
    """Whether the guard matches every call of its `tool`, having no regex of its author's."""
    return "tool" in guard and guard.get("regex") == EVERY_CALL


def action_of(guard: Guard, severity: str) -> str:
    """What a guard does when it fires: "warn", "pause" or "block".

    kb writes an action into each new guard. One that has none goes by its entry's severity.
    """
    return str(guard.get("action") or ("pause" if severity in ("critical", "high") else "warn"))


def describe(guard: Guard) -> str:
    """A guard's conditions in words for a message, such as "command `git push`, tool `Bash`"."""
    keys = ("command", "path", "tool") if is_on_a_tool(guard) else (*CONDITIONS, "tool")
    said = {key: f"{key} `{guard[key]}`" for key in keys if key in guard}
    if "argument" in guard:
        tests = [
            f"{key.replace('_', ' ')} `{'` or `'.join(listed(guard, key))}`"
            for key in ("is", "is_not")
            if key in guard
        ]
        either = [" and ".join(tests), "is missing" if guard.get("missing") else ""]
        said["argument"] += f" {' or '.join(filter(None, either))}".rstrip()
    if checks := listed(guard, "unless_ran"):
        said["unless_ran"] = f"unless `{'` and `'.join(checks)}` passed since the last edit"
    return ", ".join(said.values())


def failed_examples(guard: Guard) -> list[str]:
    """A message for each `fires_on` or `quiet_on` example that the guard gets wrong."""
    return [
        f"The guard on {describe(guard)} {fault} `{example}`, which is listed under {key}."
        for key, fault in zip(EXAMPLES, ("does not fire on", "fires on"), strict=True)
        for example in guard.get(key, ())
        if fires(guard, _example_call(guard, example)) != (key == "fires_on")
    ]


def anchor(guard: Guard) -> str:
    """The key to index a guard by, such as `run:git` for a guard on `git push -f`.

    The guard can fire only on a call whose `probes` hold this key.
    """
    if "command" in guard:
        programs = {shell.program_name(words[0]) for words in variants(guard["command"])}
        if len(programs) == 1 and not globs.is_glob(program := programs.pop()):
            return _ANY_CALL if program.startswith("mcp_") else f"run:{program}"
    return _ANY_WRITE if "path" in guard else _ANY_CALL


def needed_texts(guard: Guard) -> list[str]:
    """Texts of which a call's `all_text` must hold at least one for the guard to fire.

    This is a quick first test: for `git push -f` it is `["push"]`.
    """
    if "argument" in guard:
        return ["" if guard.get("missing") else guard["argument"].partition(".")[0].casefold()]
    if "regex" in guard:
        return regex_literals(guard["regex"])
    if "command" in guard:
        choices = [spellings.unvarying_words(words) for words in variants(guard["command"])]
    else:
        choices = [*map(globs.segments, globs.alternatives(guard.get("path", "")))]
    return [globs.longest_literal(words).casefold() for words in choices] or [""]


def probes(call: Call) -> set[str]:
    """The keys to look up for a call: the `anchor` of every guard that might fire on it."""
    programs = {name for each in call.all_commands for name in spellings.program_names(each)}
    keys = {f"run:{name[:MAX_CONDITION_LENGTH]}" for name in (*programs, call.tool)}
    return keys | {_ANY_CALL, _ANY_WRITE if call.changed_paths else _ANY_CALL}


@lru_cache(maxsize=1024)  # one check of a guard asks several times
def variants(words: str) -> list[list[str]]:
    """The words of each command that a guard names: `{npm,pnpm} link` names two, and itself."""
    lines = dict.fromkeys([words, *globs.expand_braces(words)])
    return [command.words for line in lines for command in shell.split(line)[:1] if command.words]


def regex_matches(pattern: str, text: str, seconds: float = REGEX_SECONDS) -> bool:
    """Whether the pattern occurs in the text. Raises TimeoutError if that takes over `seconds`."""
    import regex  # slow to import, but `re` cannot be interrupted

    try:
        return regex.search(pattern, text, timeout=seconds) is not None
    except regex.error:
        return False


def _names_tool(guard: Guard, call: Call) -> bool:
    """Whether the guard's `command` is no command, but the name of the tool that is called."""
    name = guard["command"]
    return not call.command and (call.is_by(name) if name.startswith("mcp_") else name == call.tool)


def _without_server(tool: str) -> str:
    """`mcp__mail__send` as Cursor names it. `mcp__mail__*` stays, or it would fit every server."""
    server, _, name = tool.removeprefix("mcp__").partition("__")
    is_telling = tool.startswith("mcp__") and (server == "*" or name.strip("*?"))
    return f"mcp:{name or '*'}" if is_telling else tool


def _sends_value(guard: Guard, call: Call, seconds: float) -> bool:
    """Whether the call's `argument` has a value that the guard is about."""
    return any(
        value is None or "regex" not in guard or regex_matches(guard["regex"], value, seconds)
        for value in values_met(guard, call.text)
    )


def _reads_only_commands(guard: Guard) -> bool:
    """Whether a guard's regex is only for command lines: it names no path, and no other tool."""
    named = guard["command"] if guard.get("command", "").startswith("mcp__") else "bash"
    tools = globs.alternatives(str(guard.get("tool", named)).lower())
    return "path" not in guard and all(tool in SHELL_TOOLS for tool in tools)


def _runs_command(guard: Guard, call: Call) -> bool:
    """Whether the call runs the command that the guard names.

    The command as written always counts. Another spelling of it, or one inside a launcher, counts
    unless that wider reading would also fire on one of the guard's `quiet_on` examples.
    """
    named = variants(guard["command"])

    def runs(call: Call, handed_on: bool, respelt: bool) -> bool:
        matches = spellings.matches_in_any_spelling if respelt else spellings.matches_as_written
        commands = call.all_commands if handed_on else call.commands
        return any(matches(wanted, command) for wanted in named for command in commands)

    if not runs(call, handed_on=True, respelt=True):  # the widest reading, where most calls end
        return False
    if runs(call, handed_on=False, respelt=False):
        return True
    quiet = [_example_call(guard, example) for example in guard.get("quiet_on", ())]
    # An example that holds the words as written is quiet for another reason, such as a regex.
    quiet = [example for example in quiet if not runs(example, handed_on=False, respelt=False)]
    # Each is (handed_on, respelt): inside a launcher, in another spelling, or both.
    readings = [(True, False), (False, True), (True, True)]
    return any(
        runs(call, *reading) and not any(runs(example, *reading) for example in quiet)
        for reading in readings
    )


def _example_call(guard: Guard, example: str) -> Call:
    """The call that one of a guard's `fires_on` or `quiet_on` examples stands for."""
    tool = "".join(globs.alternatives(guard.get("tool", ""))[:1])
    if "argument" in guard:
        return Call(tool=tool, text=sent_in(example, guard["argument"]))
    if "command" in guard or _reads_only_commands(guard) or tool.lower() in SHELL_TOOLS:
        return Call(command=example, tool=tool)
    if "regex" not in guard or (is_on_a_tool(guard) and "path" in guard):
        return Call(paths=[example], tool=tool)
    # The example is the text that is written; a glob matches itself, so it can be the path.
    return Call(paths=[guard.get("path", "")], tool=tool, text=example)
