"""What hooks remember about an agent's session, so that they agree with each other and the server.

A client may report one event by several routes: the plugin, the MCP server, and the settings of the
project and of the user. Nothing on disk says which of them it really runs, so the first to arrive
answers.

Hooks also note where the agent works. The MCP server needs that, since it may have been started
with other variables, and stays in its first folder when the agent moves to another worktree.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kb import error_log
from kb.clients.messages import HookEvent
from kb.core.environment import VARIABLES, Environment
from kb.core.guards import Call
from kb.core.project import main_worktree, project_root
from kb.core.text import one_line
from kb.learning.database import Database, Kind, Notes, checksum

_MOST_GAPS = 3
_SAME_EVENT_SECONDS = 10  # as long as a client waits for a hook

_ANY_SESSION = "mcp"  # a server is not told which session calls it
_KB_TOOL = r"(?:kb[_-]+|^MCP:)([a-z]+)$"  # mcp__kb__capture, kb-capture, and in Cursor MCP:capture


class Session:
    """One agent's session, open for as long as a hook runs. Use it in a `with` block.

    `subagent` is the id of the subagent that the hook runs for, or "" for the main agent. If the
    database cannot be opened, the session has an empty one that is not `durable`.
    """

    def __init__(self, env: Environment, id_: str, subagent: str = "") -> None:
        self.env = env
        self.id = id_
        self.subagent = subagent
        self.database = Database.open_or_forget(env)
        self.notes = Notes(self.database, id_)
        self._errors: list[BaseException] = []

    def __enter__(self) -> Session:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.database.close([*self._errors, error] if error else self._errors)

    @contextmanager
    def despite_errors(self, what: str, gap: str = "") -> Iterator[None]:
        """Log any error in the block, and go on. `gap` is then told to the agent."""
        try:
            yield
        except Exception as error:
            error_log.log(self.env, what, error)
            self._errors.append(error)
            self.env.gaps += filter(None, [gap])

    def is_first_to_hear(self, event: HookEvent, client: str, route: str) -> bool:
        """Whether this route should answer the event, because no other has just brought it.

        The same event by the same route is no echo: it has happened again, and is answered again.
        """
        call = event.step.call
        what = (event.moment, self.subagent, event.call_id, event.prompt, call.command, call.text)
        key = checksum(client, *what, *call.paths, *event.step.reads)
        return self.notes.is_first_route(key, route, _SAME_EVENT_SECONDS)

    def unheard(self, warnings: list[str]) -> list[str]:
        """The warnings that this agent has not had yet. From now on they count as told."""
        return [
            warning
            for warning in warnings
            if self.notes.add(Kind.GAP_TOLD, checksum(warning), agent=self.subagent)
        ]

    def new_gaps(self) -> str:
        """A line for each of the last few things that kb could not check, and has not yet said.

        For example, "kb: Guards may be missing or out of date."
        """
        new = self.unheard(self.env.gaps)
        return "\n".join(f"kb: {one_line(gap, 300)}" for gap in new[-_MOST_GAPS:])

    def note_mistakes(self, ids: Iterable[str]) -> None:
        """Record that the current task ran into these entries' mistakes. Only the first is kept."""
        for id_ in ids:
            self.notes.add(Kind.TASK_MISTAKE, value=id_)

    def note_whereabouts(self) -> None:
        """Record the session's folder and variables, for `noted_environment`."""
        variables = {name: self.env.get(name) for name in VARIABLES}
        self.notes.put(Kind.WHEREABOUTS, value=json.dumps([self.env.cwd, variables]))

    def note_tool_call(self, call: Call) -> None:
        """Before a call of one of kb's own tools, note its folder, for `folder_of_tool_call`."""
        if tool := re.search(_KB_TOOL, call.tool):
            key = _call_key(tool[1], json.loads(call.text), self.env.cwd)
            Notes(self.database, _ANY_SESSION).put(Kind.TOOL_CALL_FOLDER, key, self.env.cwd)


def noted_environment(session_id: str, server: Environment) -> Environment | None:
    """The folder and variables that the session's hooks run with, or None if none has run."""
    with Session(server, session_id) as session:
        if not (noted := session.notes.get(Kind.WHEREABOUTS)):
            return None
    folder, variables = json.loads(noted)
    merged = {name: value for name, value in {**server.variables, **variables}.items() if value}
    return Environment(folder, merged)


def folder_of_tool_call(tool: str, arguments: object, server: Environment) -> str:
    """The folder that a hook noted for this very call, in the server's repository, or ""."""
    with Session(server, _ANY_SESSION) as session:
        return session.notes.take(Kind.TOOL_CALL_FOLDER, _call_key(tool, arguments, server.cwd))


def _call_key(tool: str, arguments: object, folder: str) -> str:
    """A name for a call. Subagents share a server, so only its arguments tell whose a call is."""
    repository = main_worktree(project_root(folder))
    return checksum(repository, tool, json.dumps(arguments, sort_keys=True))
