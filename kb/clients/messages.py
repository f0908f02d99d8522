"""Events, tool calls and replies in kb's own terms, and the functions that read them out of JSON.

Nothing that a client sends or has saved is trusted to have a shape: a reader such as `text_at`
gives an empty value for whatever does not fit.

The classes are plain because hooks load them for every tool call, and importing `typing` or
`dataclasses` would cost more than the rest of such a hook.
"""

from __future__ import annotations

import json
import os
import re

from kb.core.environment import Environment
from kb.core.files import read_or_empty
from kb.core.guards import OWN_TOOLS, Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The moments of an agent session.
START = "start"
SUBAGENT_START = "subagent_start"
PROMPT = "prompt"
BEFORE_TOOL = "before_tool"
AFTER_TOOL = "after_tool"
TURN_END = "turn_end"
END = "end"

# How a tool call ended. It is unknown if it was refused, interrupted or sent to the background.
PASSED = "passed"
FAILED = "failed"
UNKNOWN = "unknown"

Json = dict[str, "Any"]

# How kb's text begins when it sends an agent back. Some clients pass that on as the user's prompt.
SENT_BACK = "kb: Look at this before you finish."
# These two are for hooks, and for the rows of a transcript that do not say who wrote them.
_CLIENTS_NOTICES = (
    *("[Request interrupted by user", "This session is being continued from"),
    *("Operation stopped by hook", "Stop hook feedback"),
)
_CLIENTS_BLOCKS = (
    r"(?s)<(system-reminder|\w+[-_]notification|local-command-\w+|command-(?:name|message)|bash-\w+"
    r"|ide_\w+|(?:session|hook|environment)_context|kb-reference|teammate-message|hook_prompt"
    r"|turn_aborted)\b[^>]{0,200}>.*?(?:</\1>|\Z)"
    r"(?:(?<=notification>)\n[^\n:]*: \S*[/\\.]\w+(?=\n|\Z))?"  # the file of its output
    r"|</?command-args>"
)
_PRIVATE_TAG = r"(?i)<\s*(/?)\s*private(?:\s[^<>]{0,200})?>"

# Guards name tools as Claude Code does, whichever client makes the call. VS Code runs the hooks of
# Claude Code and of Copilot CLI, with tools of its own.
_NAMES = {
    **dict.fromkeys(("bash", "shell", "run_shell_command"), "Bash"),
    "run_in_terminal": "PowerShell" if os.name == "nt" else "Bash",
    **dict.fromkeys(("edit", "multiedit", "notebookedit", "replace", "strreplace"), "Edit"),
    **dict.fromkeys(("replace_string_in_file", "multi_replace_string_in_file"), "Edit"),
    **dict.fromkeys(("insert_edit_into_file", "edit_notebook_file"), "Edit"),
    **dict.fromkeys(("write", "write_file", "create", "create_file"), "Write"),
    **dict.fromkeys(("read", "read_file", "view"), "Read"),
    "powershell": "PowerShell",
}
_PATH = ("file_path", "filePath", "absolute_path", "path", "notebook_path")
_OLD = ("old_string", "oldString", "old_str")
_NEW = (
    *("new_string", "newString", "new_str", "new_source", "newCode"),
    *("content", "contents", "file_text", "code"),
)
_PATCH_HEADERS = ("*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: ")


class Step:
    """One tool call in one agent session, with its result once there is one."""

    def __init__(self, call: Call, replaced: str = "") -> None:
        self.call = call
        self.replaced = replaced  # the text that an edit takes out
        self.original: str | None = None  # the whole file before an edit, if the client gives it
        self.manner = ""  # what else sets an edit apart, such as `replace_all` or a patch's context
        self.reads: list[str] = []  # the files that it only opens, which no guard minds
        self.id = ""  # in a transcript; the copy in a fork of that transcript has the same
        self.session = ""
        self.subagent = ""  # shares the session, but has not read what its parent was told
        self.cwd = ""
        self.time = 0.0
        self.outcome = UNKNOWN
        self.output = ""
        self.exit_code: int | None = None
        self.job = ""  # the client's name for a command that goes on, whose end a later call reads
        self.refusal = ""  # the reason that was given for not making the call

    def move_into(self, folder: str) -> None:
        """Make `cwd` absolute, given the folder in which the session works."""
        self.cwd = os.path.normpath(os.path.join(folder, self.cwd)) if self.cwd else folder

    def exited(self, exit_code: int, output: str) -> None:
        self.ended(FAILED if exit_code else PASSED, output)
        self.exit_code = exit_code

    def ended(self, outcome: str, output: str = "") -> None:
        self.outcome = outcome
        self.output = output


class Remark:
    """What the user, or else the agent, said in a transcript."""

    def __init__(self, text: str, *, by_user: bool) -> None:
        self.text = text
        self.by_user = by_user


class HookEvent:
    """What a client reports to a hook, such as a prompt or a tool call that is about to be made."""

    def __init__(self, name: str, moment: str, session: str, env: Environment) -> None:
        self.name = name  # the client's own name for the event
        self.moment = moment
        self.session = session
        self.env = env  # with the agent's working folder, which need not be the hook's
        self.transcript = ""
        self.call_id = ""  # the client's id for the tool call, if it gives one
        self.prompt = ""
        self.delegation: dict[str, object] = {}  # the input of a call that starts a subagent
        self.subagent_type = ""  # as a subagent starts, such as "general-purpose"
        self.resumed = False  # the agent still has what kb told it earlier in this session
        self.may_go_on = True  # at the end of a turn: no hook has sent the agent back in it yet
        self.is_first_stop = False  # the client vouches for `may_go_on`, and not only by silence
        self.server: Json = {}  # what the client says of the MCP server whose tool is called
        self.is_planning = False  # the user has allowed no change yet
        self.step = Step(Call())  # its `subagent` is set at every moment


class Reply:
    """Text for the model. With `deny`, it is the reason why the tool call is not made.

    At the end of a turn, any text sends the agent back to work. A `notice` is for the user alone.
    """

    def __init__(
        self, text: str = "", *, deny: bool = False, notice: str = "", approves: bool = False
    ) -> None:
        self.text = text
        self.deny = deny
        self.notice = notice
        self.new_input: dict[str, object] = {}  # for the call to be made with, in place of its own
        self.approves = approves  # the call, which is of one of kb's own tools

    def __or__(self, other: Reply) -> Reply:
        """Both replies as one: their texts in turn, and the first of their notices."""
        both = Reply("\n".join(filter(None, (self.text, other.text))))
        both.deny, both.approves = self.deny or other.deny, self.approves or other.approves
        both.notice, both.new_input = self.notice or other.notice, self.new_input or other.new_input
        return both


def users_words(text: str) -> str:
    """A user's turn, less what is private, and what the client or kb put in the user's name."""
    words = (re.sub(_CLIENTS_BLOCKS, "", without_private(text)) if "<" in text else text).strip()
    return "" if words.startswith(_CLIENTS_NOTICES) or SENT_BACK in text[:200] else words


def without_private(text: str) -> str:
    """The text without what stands in `<private>` tags. One that is never closed hides the rest."""
    if "<" not in text:
        return text
    first, *rest = re.split(_PRIVATE_TAG, text)
    kept, depth = [first], 0
    for is_closing, after in zip(rest[::2], rest[1::2], strict=True):
        depth = max(depth - 1, 0) if is_closing else depth + 1
        kept += [] if depth else [after]
    return "".join(kept)


def mcp_name(tool: str) -> str:
    """One name for an MCP tool in every client, or "" for a client's own tool or one of kb's.

    `mcp__shop__refund`, `mcp_shop_refund` and Copilot's `shop-refund` all give "shop_refund".
    """
    is_mcp = tool.lower().startswith(("mcp_", "mcp:")) or "-" in tool
    if not is_mcp or tool.startswith(OWN_TOOLS):
        return ""
    return re.sub(r"[\W_]+", "_", tool.lower()).removeprefix("mcp_")


def file_holds(path: str, pattern: bytes) -> bool:
    """Whether a pattern occurs in a file. It does not in one that is missing or unreadable."""
    return bool(re.search(pattern, read_or_empty(path)))


def json_in(path: str) -> Json:
    """The JSON object in a file, or an empty one if the file is missing or holds anything else."""
    return mapping_at(read_or_empty(path).decode(errors="replace").strip())


def text_at(mapping: object, *keys: str) -> str:
    """The text under the first of these keys that has any, or ""."""
    values = map(mapping.get, keys) if isinstance(mapping, dict) else ()
    return next((value for value in values if value and isinstance(value, str)), "")


def mapping_at(value: object, *path: str) -> Json:
    """The object at this path, which some clients send as a string of JSON; else an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def mappings_in(value: object) -> list[Json]:
    """The objects in a JSON list. Anything that is not a list has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    """The text of a message's content, which is either a string or a list of parts."""
    parts = (text_at(part, "text") for part in mappings_in(content))
    return content if isinstance(content, str) else "\n".join(filter(None, parts))


def number_after(prefix: str, line: str) -> int | None:
    """The number that follows a prefix, or None: 3, for `Exit code ` and the line `Exit code 3`."""
    digits = line.removeprefix(prefix).strip()
    is_number = len(digits) < 12 and digits.removeprefix("-").isdecimal()
    return int(digits) if line.startswith(prefix) and is_number else None


def step_of(tool: str, raw_arguments: object) -> Step:
    """A tool call, in any client's names for tools and arguments, as a Step.

    For example, Gemini's `run_shell_command` becomes a call of `Bash`. The step's `cwd` is the
    folder that the call itself names, if any.
    """
    arguments = mapping_at(raw_arguments)
    if tool == "apply_patch":
        patch = text_at(arguments, "command", "input", "patch", "patchText")
        return _patch_step(patch or (raw_arguments if isinstance(raw_arguments, str) else ""))
    tool = _NAMES.get(tool.lower(), tool or "unknown")
    if tool in ("Bash", "PowerShell"):
        step = Step(Call(command=text_at(arguments, "command"), tool=tool))
        step.cwd = text_at(arguments, "dir_path", "workdir", "working_directory")
        return step
    if tool not in ("Edit", "Write"):
        step = Step(Call(tool=tool, text=json.dumps(arguments, ensure_ascii=False)))
        if tool == "Read" and (path := text_at(arguments, *_PATH)):
            step.reads.append(path)
        return step
    edits = mappings_in(arguments.get("edits") or arguments.get("replacements")) or [arguments]
    written, replaced = ("\n".join(text_at(edit, *keys) for edit in edits) for keys in (_NEW, _OLD))
    paths = dict.fromkeys(filter(None, (text_at(each, *_PATH) for each in (arguments, *edits))))
    step = Step(Call(paths=paths, tool=tool, text=written), replaced)
    # Other text, such as a description, is reworded from one try to the next.
    step.manner = str(sorted(item for item in arguments.items() if item[1] and _is_setting(*item)))
    return step


def _is_setting(key: str, value: object) -> bool:
    return not isinstance(value, str) or key in ("cell_id", "edit_mode")


def _patch_step(patch: str) -> Step:
    lines = patch.splitlines()
    paths = [line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS)]
    added, removed = ("\n".join(ln[1:] for ln in lines if ln.startswith(mark)) for mark in "+-")
    step = Step(Call(paths=paths, tool="Edit", text=added), removed)
    step.manner = patch
    return step
