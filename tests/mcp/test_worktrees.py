"""The server stays in its first folder, but its tools follow the agent."""

import pytest

from tests.agent import Agent, Served
from tests.support import git


@pytest.mark.parametrize(
    ("route", "tool"),
    [
        ("server", "mcp__plugin_kb_kb__capture"),
        ("command", "mcp__kb__capture"),
        ("command", "kb-capture"),
    ],
)
def test_a_tool_writes_to_the_worktree_that_its_caller_is_in(route, tool, project, tmp_path):
    for branch in ("one", "two"):
        git(project, "worktree", "add", "-b", branch, tmp_path / branch)
    with Served() as server:
        agent = server if route == "server" else Agent()
        for branch in ("one", "two"):  # as two subagents at once
            call = {"tool_name": tool, "tool_input": {"title": f"From {branch}"}}
            agent.send("PreToolUse", cwd=str(tmp_path / branch), **call)
        for branch in ("one", "main", "two"):
            server.call("capture", title=f"From {branch}")
    for branch in ("one", "two", "main"):
        (subject,) = git(project, "log", "--format=%s", "--grep=capture", branch).splitlines()
        assert f"from-{branch}" in subject


def test_a_tool_stays_in_its_project_when_the_shell_has_wandered_off(project, tmp_path):
    with Served() as server:
        call = {"tool_name": "mcp__kb__capture", "tool_input": {"title": "Lesson"}}
        server.send("PreToolUse", cwd=str(tmp_path), **call)
        assert server.call("capture", title="Lesson")["store"] == "shop"
