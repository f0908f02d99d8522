"""The plugin's hook line, which asks the server if there is one, and else runs `kb hook`."""

import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kb.core.environment import Environment
from tests.agent import Served
from tests.support import ROOT, capture

PLUGIN = ROOT / "plugins/kb"
(SETTING,) = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]["PreToolUse"]
WITHOUT_KB = "/usr/bin:/bin"


def wait_for_the_relay():
    folder = Path(Environment().user_dir("STATE", "relay"))
    while len([*folder.glob("*/*.out")]) < 8 or [*folder.glob("*/*.taken")]:
        time.sleep(0.01)
    return folder


def tries(command, **variables):
    """What the hook prints. It must exit 0 and print no error."""
    payload = {"hook_event_name": "PreToolUse", "session_id": "one", "cwd": os.getcwd()}
    payload |= {"tool_name": "Bash", "tool_input": {"command": command}}
    (handler,) = SETTING["hooks"]
    done = subprocess.run(
        ["/bin/sh", "-c", handler["command"]],
        input=json.dumps(payload, ensure_ascii=False).encode(),
        env={**os.environ, "CLAUDE_PLUGIN_ROOT": str(PLUGIN), **variables},
        capture_output=True,
        timeout=30,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def test_the_server_answers_while_it_lives_and_the_command_once_it_has_died(project, monkeypatch):
    for name in "abcd":
        capture(f"Wiped {name}", "--guard", f"wipe {name}", "--guard-action", "block")
    monkeypatch.setenv("CLAUDECODE", "1")
    with Served() as served, ThreadPoolExecutor() as pool:
        folder = wait_for_the_relay()
        answers = pool.map(lambda name: tries(f"wipe {name}", PATH=WITHOUT_KB), "abcd")
        assert all(f"Wiped {name}" in said for name, said in zip("abcd", answers, strict=True))
        assert tries("echo `touch ran` $(touch ran) %s \\n é" + "x" * 200_000) == ""
        assert not os.path.exists("ran")
        served.process.kill()
    assert "deny" in tries("wipe a")
    with Served():  # it clears up after the dead one, and after itself
        pass
    assert [*folder.iterdir()] == []


def test_a_server_leaves_hooks_to_the_command_once_kb_is_upgraded(project, tmp_path, monkeypatch):
    capture("Wiped a", "--guard", "wipe a", "--guard-action", "block")
    installed = tmp_path / "installed"
    shutil.copytree(ROOT / "kb", installed / "kb")
    (installed / "templates").symlink_to(ROOT / "templates")
    monkeypatch.setenv("PYTHONPATH", str(installed))
    monkeypatch.setenv("CLAUDECODE", "1")
    with Served():
        wait_for_the_relay()
        assert "deny" in tries("wipe a", PATH=WITHOUT_KB)
        (installed / "kb/mcp/server.py").touch()
        assert tries("wipe a", PATH=WITHOUT_KB) == ""
        assert "deny" in tries("wipe a")
