"""Before a tool call: check the guards. When none fires, this loads no more than SQLite."""

from __future__ import annotations

import os

from kb.agents import error_log
from kb.agents.messages import Reply, Step
from kb.model.guards import Call, fires, probes
from kb.store.armed import armed_guards
from kb.store.discovery import Stores
from kb.store.places import repository_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OWN_TOOLS = ("mcp__kb__", "mcp_kb_", "kb-")  # kb's MCP tools, as the clients name them


def before_tool(step: Step) -> Reply:
    rows = firing(step.call, step.cwd)
    if not rows:
        return Reply()
    from kb.agents.guard_reply import reply_to_guards

    return reply_to_guards(rows, step)


def _as_guards_see(call: Call, cwd: str) -> Call:
    """The call with its paths relative to the project, so that folders above it never match."""
    if not call.paths:
        return call
    root = os.path.join(repository_root(cwd) or os.path.realpath(cwd), "")
    absolute = (os.path.join(cwd, path.replace("\0", "")) for path in call.paths)
    # Only the folder is resolved: a guard on a link's own name must still see it.
    real = (os.path.join(os.path.realpath(d), name) for d, name in map(os.path.split, absolute))
    return Call(call.command, [path.removeprefix(root) for path in real], call.tool, call.text)


def firing(call: Call, cwd: str) -> list[dict[str, Any]]:
    """The guards that fire, each as a row of `armed_guards`."""
    if call.tool.startswith(OWN_TOOLS):
        return []
    call, stores = _as_guards_see(call, cwd), Stores(cwd)
    rows, is_fresh = armed_guards(stores.reading, probes(call), stores.groups)
    if not is_fresh:
        from kb.api.base import KnowledgeBase

        try:
            with KnowledgeBase.open(cwd=cwd, wait=False) as base:
                return [match.as_dict() for match in base.guards(call)]
        except Exception as error:  # the guards as they last were are better than none
            error_log.add("guards", error)
    return [row for row in rows if fires(row["guard"], call)]
