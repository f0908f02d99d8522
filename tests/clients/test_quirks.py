"""Where a client once made kb miss a guard, lose a failure or report a false fix."""

import json
import os

import pytest

from kb.clients import client_named
from kb.clients.messages import FAILED, UNKNOWN
from kb.core.environment import Environment
from kb.hooks.dispatch import answer
from tests.agent import MISSING_YAML, recorded, records
from tests.support import capture


def send(client, event, **fields):
    payload = {"session_id": "s", "cwd": os.getcwd(), **fields}
    return str(answer(client_named(client, Environment()), payload, event) or "")


@pytest.mark.parametrize("client", ["claude-code", "copilot-cli"])
@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("run_in_terminal", {"command": "shopctl wipe", "explanation": "x"}),
        ("create_file", {"filePath": "vendor/a.py", "content": "x"}),
        ("replace_string_in_file", {"filePath": "vendor/a.py", "oldString": "", "newString": ""}),
        ("insert_edit_into_file", {"filePath": "vendor/a.py", "code": "x"}),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": "app.py"}, {"filePath": "vendor/a.py"}]},
        ),
    ],
)
def test_guards_see_the_tools_of_vs_code(client, tool, given, project):
    capture("No", "--guard", "shopctl wipe", "--guard-path", "vendor/**", "--guard-action", "block")
    said = send(client, "", hookEventName="PreToolUse", tool_name=tool, tool_input=given)
    assert "hookSpecificOutput" in said and "'deny'" in said


@pytest.mark.parametrize("client", ["claude-code", "copilot-cli"])
def test_output_with_no_exit_code_is_never_a_pass(client, project):
    call = {"tool_name": "run_in_terminal", "tool_input": {"command": "python check.py"}}
    for output in (MISSING_YAML, "still running"):
        send(client, "PostToolUse", **call, tool_response=output)
    assert [record.status for record in records()] == ["open"]


def test_vs_code_runs_the_hooks_of_two_clients_and_hears_one(project):
    capture("No", "--guard", "shopctl wipe", "--guard-action", "block")
    call = {"tool_name": "run_in_terminal", "tool_input": {"command": "shopctl wipe"}}
    call |= {"hookEventName": "PreToolUse", "timestamp": "2026-12-30T10:00:00Z"}
    assert [bool(send(name, "", **call)) for name in ("claude-code", "copilot-cli")] == [
        True,
        False,
    ]


def test_codex_is_known_under_claude_codes_name(project):
    answer(
        client_named("claude-code", Environment()), recorded("codex/PostToolUse.Bash-failed.json")
    )
    assert [record.exit_code for record in records()] == [3]


def gemini(text, **arguments):
    given = {"tool_name": "run_shell_command", "tool_input": {"command": "pytest", **arguments}}
    send("gemini-cli", "AfterTool", **given, tool_response={"llmContent": text})
    return [record.status for record in records()]


def test_in_gemini_neither_a_hang_nor_a_pass_elsewhere_is_a_fix(project):
    assert gemini(f"Output: {MISSING_YAML}\nExit Code: 1", dir_path="api") == ["open"]
    hang = "Command was automatically cancelled because it exceeded the timeout of 5.0 minutes"
    assert gemini(hang, dir_path="api") == ["open"]
    assert gemini("Output: ok", dir_path="web") == gemini("Output: ok") == ["open"]
    assert gemini("Output: ok", dir_path=str(project / "api")) == ["fixed"]


SLOW = [
    ("bash", {"command": "make"}, "early\n<command with shellId: 4 is still running after 30 s.>"),
    ("read_bash", {"shellId": "4"}, "\n<command with shellId: 4 is still running after 9 s.>"),
    ("read_bash", {"shellId": "4"}, f"{MISSING_YAML}\n<shellId: 4 completed with exit code 2>"),
    ("read_bash", {"shellId": "4"}, "\n<shellId: 4 completed with exit code 2>"),
]


def test_a_slow_command_of_copilot_is_joined_to_its_end(project):
    capture("No YAML", "--error", MISSING_YAML, "--fix", "pip install pyyaml")
    said = [
        send("copilot-cli", "postToolUse", toolName=tool, toolArgs=given, toolResult=result)
        for tool, given, text in SLOW
        for result in [{"textResultForLlm": text}]
    ]
    assert ["pyyaml" in text for text in said] == [False, False, True, False]
    assert [(r.command, r.exit_code, r.attempts) for r in records()] == [("make", 2, 1)]
    copilot = client_named("copilot-cli", Environment())
    assert "read_bash" in json.dumps(copilot.matcher("postToolUse"))


def test_and_so_it_is_in_the_transcript():
    rows = [
        {"type": f"tool.execution_{kind}", "data": {"toolCallId": str(number), **data}}
        for number, (tool, given, text) in enumerate(SLOW)
        for kind, data in (
            ("start", {"toolName": tool, "arguments": given}),
            ("complete", {"result": {"content": text}}),
        )
    ]
    steps = [step for _, step in client_named("copilot-cli", Environment()).steps_in(rows)]
    assert [(s.call.command, s.outcome) for s in steps] == [
        ("make", UNKNOWN),
        ("", UNKNOWN),
        ("make", FAILED),
    ]
