"""Before a tool call: check the guards. When none fires, this loads no more than SQLite."""

from __future__ import annotations

from kb.agents.messages import Reply, Step
from kb.environment import Environment
from kb.error_log import swallowing
from kb.model.guards import Call
from kb.project import from_project_root
from kb.store.catalog.guards import firing_in_saved_catalogs
from kb.store.config import Stores

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kb.store.catalog.guards import GuardRow

OWN_TOOLS = ("mcp__kb__", "mcp_kb_", "kb-")  # kb's MCP tools, as the clients name them


def before_tool(step: Step, env: Environment) -> Reply:
    rows = firing(step.call, env)
    if not rows:
        return Reply()
    from kb.agents.hooks.guard_reply import reply_to_guards

    return reply_to_guards(rows, step, env)


def firing(call: Call, env: Environment) -> list[GuardRow]:
    """The guards that fire. Opening KnowledgeBase would take the hook from 3 times Python to 5."""
    if call.tool.startswith(OWN_TOOLS):
        return []
    if call.paths:
        paths = [from_project_root(path, env.cwd) for path in call.paths]
        call = Call(call.command, paths, call.tool, call.text)
    rows, is_fresh = firing_in_saved_catalogs(call, Stores(env))
    if is_fresh:
        return rows
    from kb.api import KnowledgeBase  # a cache miss

    # The guards as they last were are better than none.
    with swallowing(env, "guards", Exception), KnowledgeBase(env, wait=False) as base:
        return [match.as_dict() for match in base.guards(call)]
    return rows
