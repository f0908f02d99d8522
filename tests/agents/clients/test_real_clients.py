"""The whole loop inside real clients, whose model is a script served on loopback.

KB_TEST_CLAUDE names the Claude Code program; the other three are installed beside it, by one
`npm install --prefix` of the versions that docs/agents.md lists.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from kb import error_log
from kb.environment import Environment
from tests.agents.support import records
from tests.support import commits, kb

pytestmark = pytest.mark.external

DRIVERS = Path(__file__).parent.parent
PROGRAMS = {"codex": "codex", "gemini-cli": "gemini", "copilot-cli": "copilot"}
WITHOUT_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
PROMPT = "Deploy the shop to Fly"
RAN = "touch guarded-ran"
KNOWN = "python3 -c 'import shoplib'"


def drive(driver, *arguments):
    isolates = subprocess.run(
        f"{shlex.join(WITHOUT_NETWORK)} true", shell=True, capture_output=True
    )
    prefix = [] if isolates.returncode else WITHOUT_NETWORK
    command = [*prefix, sys.executable, DRIVERS / driver, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout[:2000]
    result = json.loads(done.stdout)
    assert result["exit_code"] == 0, result["stderr"]
    return result["turns"]


@pytest.fixture
def claude():
    return Path(os.environ["KB_TEST_CLAUDE"]).absolute()


@pytest.fixture
def shop(project):
    (project / "check.py").write_text("cart = {}\nprint(cart['price'])\n")
    kb("capture", "Lock file drifted", "--rule", "Commit the lock file", "--severity", "high")
    fly = ("--rule", "Never patch a machine over SSH", "--severity", "low", "--when", "deploy")
    kb("capture", "Fly patch vanished", *fly)
    marker = ("--rule", "Leave the marker alone", "--severity", "low", "--guard", "touch warned")
    kb("capture", "Marker touched", *marker)
    kb("capture", "Guarded file", "--rule", "Ask first", "--severity", "high", "--guard", RAN)
    error = "ModuleNotFoundError: No module named 'shoplib'"
    kb("capture", "No shoplib", "--error", error, "--fix", "Install the vendored wheel")
    return project


COMMANDS = [RAN, "test -e guarded-ran || echo absent-$((1+1))", RAN, "touch warned", KNOWN]
CHECK = "python3 check.py"


def assert_the_loop_closed(shop, texts):
    """`texts` holds the conversation as the model got it, before any call and after each."""

    def first_seen(text):
        return next((turn for turn, sent in enumerate(texts) if text in sent), None)

    assert first_seen("Commit the lock file") == 0  # the brief
    assert first_seen("Never patch a machine over SSH") == 0  # preflight: low is never in the brief
    assert (first_seen("held this call back"), first_seen("absent-2")) == (1, 2)
    assert (shop / "guarded-ran").exists()
    assert (first_seen("Leave the marker alone"), (shop / "warned").exists()) == (4, True)
    assert first_seen("Install the vendored wheel") == 5
    by_command = {record.command: record for record in records()}
    assert sorted(record.command for record in records()) == [KNOWN, CHECK]
    assert (by_command[CHECK].status, by_command[CHECK].attempts) == ("fixed", 1)
    assert "cart.get('price')" in by_command[CHECK].fix
    assert f"kb capture --from {by_command[CHECK].id}" in texts[-1]
    counts = {entry["title"]: entry["xN"] for entry in kb("list", "--json").json}
    assert (counts["Guarded file"], counts["No shoplib"]) == (2, 2)
    assert error_log.read(Environment()) == []


def bash(command):
    return {"name": "Bash", "input": {"command": command}}


def test_claude_code(claude, shop, home):
    kb("setup", "claude-code")
    before = commits(shop)
    file = {"file_path": str(shop / "check.py")}
    edit = {**file, "old_string": "cart['price']", "new_string": "cart.get('price')"}
    calls = [*map(bash, [*COMMANDS, CHECK]), {"name": "Read", "input": file}]
    calls += [{"name": "Edit", "input": edit}, bash(CHECK)]
    turns = drive("drive_claude_code.py", claude, shop, home, PROMPT, json.dumps(calls))
    assert_the_loop_closed(shop, [turn["text"] for turn in turns])
    assert commits(shop) == before
    assert "knowledge base of past mistakes" in turns[0]["text"]  # the skill
    assert "mcp__kb__recall" in turns[-1]["text"]


def test_a_rule_arrives_as_claude_code_reads_its_file(claude, shop, home):
    kb("setup", "claude-code")
    kb("capture", "The cart was empty", "--rule", "Give the cart a default", "--file", "check.py")
    calls = [
        {"name": "Read", "input": {"file_path": str(shop / n)}} for n in ("app.py", "check.py")
    ]
    turns = drive("drive_claude_code.py", claude, shop, home, "Look around", json.dumps(calls))
    assert ["Give the cart a default" in turn["text"] for turn in turns] == [False, False, True]


@pytest.mark.parametrize(
    ("client", "set_up"),
    [*((client, client) for client in PROGRAMS), ("copilot-cli", "claude-code")],
)
def test_other_clients(client, set_up, claude, shop, home):
    kb("setup", set_up)
    edit = """echo "cart = {}; print(cart.get('price'))" > check.py"""
    commands = json.dumps([*COMMANDS, CHECK, edit, CHECK])
    program = claude.with_name(PROGRAMS[client])
    turns = drive("drive_other_clients.py", client, program, shop, home, PROMPT, commands)
    assert_the_loop_closed(shop, [turn["text"] for turn in turns])
    assert "preflight" in turns[-1]["tools"]


TASK = "Tidy the test helpers"
DELEGATION = {"description": "Delegate", "prompt": TASK}


def assert_the_subagent_was_briefed(turns):
    """Its conversation holds its task and the brief, and not the user's prompt."""
    texts = [turn["text"] for turn in turns if PROMPT not in turn["text"]]
    assert texts and TASK in texts[0]
    assert texts[0].count("Commit the lock file") == 1
    assert error_log.read(Environment()) == []
    return texts


def test_a_subagent_of_claude_code(claude, shop, home):
    kb("setup", "claude-code")
    given = {**DELEGATION, "subagent_type": "general-purpose", "run_in_background": False}
    calls = [bash(RAN), {"name": "Agent", "input": given}, bash(RAN)]
    turns = drive("drive_claude_code.py", claude, shop, home, PROMPT, json.dumps(calls))
    assert "held this call back" in assert_the_subagent_was_briefed(turns)[1]
    assert not (shop / "guarded-ran").exists()


SPAWN = {"name": "spawn_agent", "namespace": "multi_agent_v1", "arguments": {"message": TASK}}
TASK_TOOL = {
    "name": "task",
    "arguments": {**DELEGATION, "name": "tidy", "agent_type": "general-purpose", "mode": "sync"},
}
# Codex does not wait for its subagent, so the parent stays until that has made a call too.
UNTIL_BOTH_HAVE_CALLED = "mktemp call.XXXX; until [ $(ls call.* | wc -l) = 2 ]; do sleep 0.1; done"


@pytest.mark.parametrize(
    ("client", "set_up", "calls"),
    [
        ("codex", "codex", [SPAWN, UNTIL_BOTH_HAVE_CALLED, UNTIL_BOTH_HAVE_CALLED]),
        ("copilot-cli", "copilot-cli", [TASK_TOOL]),
        ("copilot-cli", "claude-code", [TASK_TOOL]),
    ],
)
def test_a_subagent_of_other_clients(client, set_up, calls, claude, shop, home):
    kb("setup", set_up)
    program = claude.with_name(PROGRAMS[client])
    assert_the_subagent_was_briefed(
        drive("drive_other_clients.py", client, program, shop, home, PROMPT, json.dumps(calls))
    )
