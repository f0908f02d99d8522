"""What passes between a client's adapter and the core, in no client's own terms.

These are plain classes because hooks load them for every tool call, and importing `typing` or
`dataclasses` would cost more than the rest of such a hook.
"""

from __future__ import annotations

import os

from kb.core.environment import Environment
from kb.core.guards import Call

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


class Step:
    """One tool call in one agent session, with its result once there is one."""

    def __init__(self, call: Call, replaced: str = "") -> None:
        self.call = call
        self.replaced = replaced  # the text that an edit takes out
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
        """Given where the session works, make `cwd` where the call was made."""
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
    """One run of a hook."""

    def __init__(self, name: str, moment: str, session: str, env: Environment) -> None:
        self.name = name  # the client's own name for the event
        self.moment = moment
        self.session = session
        self.env = env  # with the agent's working folder, which need not be the hook's
        self.transcript = ""
        self.call_id = ""  # the client's id for the tool call, if it gives one
        self.prompt = ""
        self.delegation: dict[str, object] = {}  # the input of a call that starts a subagent
        self.resumed = False  # the agent still has what kb told it earlier in this session
        self.step = Step(Call())  # its `subagent` is set at every moment


class Reply:
    """Text for the model. With `deny`, it is the reason why the tool call is not made."""

    def __init__(self, text: str = "", *, deny: bool = False) -> None:
        self.text = text
        self.deny = deny
        self.new_input: dict[str, object] = {}  # for the call to be made with, in place of its own
