"""What Cursor's hook runner does that its docs do not say."""

import re

import pytest

from kb.clients import client_named
from kb.core.environment import Environment
from tests.agent import answer
from tests.support import capture


def test_a_denials_reason_and_a_warning_go_where_it_reads_them(store):
    capture("Wiped", "--rule", "Never wipe", "--guard", "wipe", "--guard-action", "block")
    capture("Slow", "--rule", "Use the cache", "--guard", "build", "--guard-action", "warn")

    def before(command):
        call = {"cwd": str(store), "tool_name": "Shell", "tool_input": {"command": command}}
        return answer(client_named("cursor", Environment()), call, "preToolUse")

    assert "Never wipe" in before("wipe")["user_message"]
    assert "Use the cache" in before("build")["additional_context"]


@pytest.mark.parametrize("tool", ["Shell", "Write", "Read", "MCP:query"])
def test_claude_codes_matcher_still_matches_once_its_parts_are_renamed(tool):
    def renamed(part):
        if part.startswith("mcp__") and part.count("__") > 1:
            return f"MCP:{part.split('__', 2)[2]}"
        return {"Bash": "Shell", "Edit": "Write"}.get(part, part)

    matcher = client_named("claude-code", Environment()).matcher("PreToolUse")["matcher"]
    assert re.search("|".join(map(renamed, matcher.split("|"))), tool)
