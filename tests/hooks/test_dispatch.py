"""The hook as a process: it never breaks the agent, and its common paths stay light."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from kb import error_log
from kb.core.environment import Environment
from kb.core.files import locked
from kb.hooks.session import Session
from kb.learning.database import database_path
from tests.agent import MISSING_YAML, recorded
from tests.support import KB, git, kb, run_kb, write_entry

PAUSE = "rule: No greetings\nseverity: high\nguards:\n  - command: echo hello"
MOMENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse.Bash", "PostToolUseFailure.Bash", "Stop")


def hook(name, *options, **changes):
    payload = json.dumps(recorded(f"claude-code/{name}.json") | changes)
    result = run_kb("hook", "claude-code", *options, stdin=payload, timeout=30)
    assert result.err == ""
    return result.out


@pytest.mark.parametrize(
    "given",
    [b"", b"\xff\xfe\x00garbage", b"[1]", b"[" * 100_000, b"x" * (51 << 20)],
    ids=["empty", "binary", "list", "deep", "huge"],
)
def test_bad_input_is_swallowed_and_logged(given):
    done = subprocess.run([*KB, "hook", "codex", "PreToolUse"], input=given, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert "hook's input" in error_log.read(Environment())[0]["error"]


def test_doctor_shows_and_clears_what_hooks_swallowed():
    run_kb("hook", "emacs", stdin="{}")
    assert "no client called 'emacs'" in kb("doctor").out
    kb("doctor", "--clear")
    assert "emacs" not in kb("doctor").out


def test_input_that_never_ends_meets_the_deadline():
    script = "from kb.hooks import dispatch as hook; hook.DEADLINE_SECONDS = 0.1; "
    script += "hook.main(['codex']); exit(9)"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as process:
        assert process.wait(30) == 0
    assert "gave up" in error_log.read(Environment())[0]["error"]


ANSWERS_AS_IT_GIVES_UP = """
import threading, time
from kb.hooks import dispatch as hook
giving_up = threading.Event()
hook.DEADLINE_SECONDS = hook.LONG_DEADLINE_SECONDS = 1
hook.HookRun.answer = lambda run, sync: giving_up.wait(9) and {"said": "the answer"}
hook.HookRun.give_up = lambda run: giving_up.set() or time.sleep(0.2) or {"said": "too late"}
hook.main(["claude-code"])
time.sleep(0.5)
"""


def test_a_hook_that_ends_at_its_deadline_prints_one_reply():
    command = [sys.executable, "-c", ANSWERS_AS_IT_GIVES_UP]
    assert "said" in json.loads(subprocess.check_output(command, input=b"{}"))


def test_half_a_character_and_a_c_locale_do_no_harm(store, monkeypatch):
    write_entry(store, "greet", PAUSE.replace("No greetings", "Pas de « bonjour »"))
    monkeypatch.setenv("LC_ALL", "C")
    odd = {"session_id": "\ud83d", "tool_input": {"command": "echo hello \ud83d \0"}}
    assert "« bonjour »" in str(json.loads(hook("PreToolUse.Bash", **odd)))
    hook("PostToolUseFailure.Bash", error="Exit code 1\nerror: \ud83d", **odd)
    assert error_log.read(Environment()) == []


def test_a_broken_store_blocks_nothing(store):
    write_entry(store, "greet", "rule: [unclosed")
    (store / "kb.yaml").write_text("format: 99")
    assert not any("deny" in hook(name) for name in MOMENTS)


def test_a_locked_store_still_answers(store):
    kb("capture", "No PyYAML", "--error", MISSING_YAML, "--fix", "Install pyyaml")
    with locked(store):
        told = hook("PostToolUseFailure.Bash", error=f"Exit code 1\n{MISSING_YAML}")
    assert "Install pyyaml" in told


def test_with_its_memory_locked_a_pause_only_warns(store, agent):
    write_entry(store, "greet", PAUSE)
    agent.starts()
    with closing(sqlite3.connect(database_path(Environment()))) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        told = agent.tries("echo hello")
    assert ("No greetings" in told, agent.denied) == (True, False)


def test_a_guard_still_blocks_if_its_memory_is_locked_in_mid_hook(store, agent, monkeypatch):
    write_entry(store, "greet", f"{PAUSE}\n    action: block")
    agent.starts()
    holder = sqlite3.connect(database_path(Environment()))
    monkeypatch.setattr("kb.learning.database.WAIT_SECONDS", 0)
    monkeypatch.setattr(Session, "note_tool_call", lambda *_: holder.execute("BEGIN EXCLUSIVE"))
    with closing(holder):
        told = agent.tries("echo hello")
    assert ("No greetings" in told, agent.denied) == (True, True)


def test_with_nowhere_to_write_a_pause_only_warns(store, tmp_path, monkeypatch):
    write_entry(store, "greet", PAUSE)
    (tmp_path / "file").touch()
    for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path / "file"))
    told = hook("PreToolUse.Bash")
    assert ("No greetings" in told, "deny" in told) == (True, False)


def test_of_racing_attempts_exactly_one_is_held(store):
    write_entry(store, "greet", PAUSE)
    kb("list")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([*KB, "hook", "claude-code"], **pipes) for _ in range(4)]
    for racer in racers:
        racer.stdin.write(json.dumps(recorded("claude-code/PreToolUse.Bash.json")).encode())
        racer.stdin.close()
    held = 0
    for racer in racers:
        with racer:
            held += b'"deny"' in racer.stdout.read()
    assert (held, kb("show", "greet", "--json").json["xN"]) == (1, 2)


@pytest.mark.parametrize("tool", ["Bash", "Edit"])
@pytest.mark.parametrize("moment", ["PreToolUse", "PostToolUse"])
def test_the_common_paths_import_nothing_heavy(moment, tool, store, monkeypatch):
    monkeypatch.setenv("KB_STARTER", "1")
    write_entry(store, "other", "rule: x\nguards:\n  - command: rm -rf\n  - regex: DROP|TRUNCATE")
    kb("preflight", "anything")
    hook("SessionStart")  # which asks git for the work tree's state
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kb", "hook", "claude-code"],
        input=json.dumps(recorded(f"claude-code/{moment}.{tool}.json")),
        capture_output=True,
        text=True,
    )
    after_start_up = done.stderr.partition("| kb\n")[2]
    imported = {line.rpartition("|")[2].strip() for line in after_start_up.splitlines()}
    assert "kb.hooks.dispatch" in imported
    heavy = {"typer", "git", "whoosh", "yaml", "regex", "typing", "dataclasses", "subprocess"}
    assert not imported & heavy
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"kb"}


def test_sync_runs_behind_the_hook(store, tmp_path):
    remote = tmp_path / "remote.git"
    git(tmp_path, "clone", "--bare", store, remote)
    git(store, "remote", "add", "origin", remote)
    kb("capture", "Shared soon")
    assert hook("SessionEnd", "--sync") == ""
    for _ in range(300):
        if "shared-soon" in git(remote, "log", "--all", "--format=%s"):
            break
        time.sleep(0.1)
    else:
        pytest.fail(f"Nothing was pushed: {error_log.read(Environment())}")
    with locked(os.fspath(store)):  # let it finish before the folder goes
        assert error_log.read(Environment()) == []
