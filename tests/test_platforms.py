"""A user's day, in real processes and with no shell script, so that it runs on every system."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import KB, capture, git, is_clean, kb, run_kb, show, write_entry

RULE = "Drain → deploy: 配備の前に"
ERROR = "ModuleNotFoundError: No module named 'yaml'"
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs cmd.exe")


def hook(event, **fields):
    payload = {"hook_event_name": event, "session_id": "s", "cwd": os.getcwd(), **fields}
    return json.loads(run_kb("hook", "claude-code", stdin=json.dumps(payload)).out)


def test_any_text_comes_back_through_a_pipe(store):
    run_kb("capture", "Rotated kafka certificates", "--rule", RULE, "--error", ERROR, "--fix", RULE)
    assert is_clean(store)
    assert RULE in run_kb("preflight", "rotate kafka certificates").out
    assert RULE in run_kb("recall", "-", stdin=ERROR).out
    assert RULE in run_kb("show", RULE, code=1).err


def test_hooks_give_a_rule_a_guard_and_a_fix(project):
    guard = ("--guard-path", "migrations/**", "--severity", "high")
    capture("Edited an applied migration", "--rule", RULE, *guard, "--error", ERROR, "--fix", "Pip")
    prompt = hook("UserPromptSubmit", prompt="edit an applied migration")
    assert RULE in prompt["hookSpecificOutput"]["additionalContext"]
    edit = {"file_path": str(project / "migrations" / "1.sql"), "content": ""}
    held = hook("PreToolUse", tool_name="Write", tool_input=edit)
    assert held["hookSpecificOutput"]["permissionDecision"] == "deny"
    failed = {"tool_input": {"command": "python app.py"}, "error": f"Exit code 1\n{ERROR}"}
    fix = hook("PostToolUseFailure", tool_name="Bash", **failed)
    assert "Pip" in fix["hookSpecificOutput"]["additionalContext"]


def test_the_mcp_server_writes_and_answers(store):
    def send(**message):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"] if "id" in message else None

    def call(name, **arguments):
        result = send(id=name, method="tools/call", params={"name": name, "arguments": arguments})
        assert not result.get("isError"), result
        return json.dumps(result, ensure_ascii=False)

    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    with subprocess.Popen([*KB, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        send(id=0, method="initialize", params=hello)
        send(method="notifications/initialized")
        call("capture", title="Rotated kafka certificates", rule=RULE)
        assert "Drain" in call("preflight", task="rotate kafka certificates")
    assert is_clean(store)


def test_run_keeps_the_streams_apart_and_shows_the_fix(store):
    capture("No PyYAML", "--error", ERROR, "--fix", RULE)
    result = run_kb("run", "--", sys.executable, "-c", f"print('out'); exit({ERROR!r})", code=1)
    assert result.out == "out\n"
    assert result.err.startswith(ERROR) and RULE in result.err


@on_windows
def test_run_finds_a_batch_file_and_hands_it_each_word_whole(tmp_path, monkeypatch):
    (folder := tmp_path / "my tools").mkdir()
    script = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)"
    (folder / "words.py").write_text(script)
    (folder / "npm.cmd").write_text(f'@"{sys.executable}" "%~dp0words.py" %*\n')
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    words = ["test", "a b", "a&b", "^1.2", ">=3", 'say "hi"', "C:\\my files\\", ""]
    assert run_kb("run", "--", "npm", *words, code=3).json == words


@on_windows
def test_run_passes_on_the_code_of_a_crash():
    run_kb("run", "--", sys.executable, "-c", "import os; os._exit(-1073741819)", code=0xC0000005)


def test_the_editor_gets_a_path_with_a_space_in_it(store, tmp_path):
    id_ = capture("T", "--rule", f"Old {RULE}")
    (folder := tmp_path / "my files").mkdir()
    (folder / "editor.py").write_text(
        "import pathlib, sys\n"
        "file = pathlib.Path(sys.argv[1])\n"
        "file.write_bytes(file.read_bytes().replace(b'Old', b'New'))\n"
    )
    editor = f'"{sys.executable}" "{folder / "editor.py"}"'
    run_kb("edit", id_, env={"EDITOR": editor, "TMPDIR": str(folder)})
    assert show(id_)["rule"] == f"New {RULE}"


def test_the_variables_of_a_git_hook_do_not_reach_kbs_git(store, tmp_path):
    inherited = {"GIT_DIR": str(tmp_path / "other.git"), "GIT_INDEX_FILE": str(tmp_path / "index")}
    run_kb("capture", "T", env=inherited)
    run_kb("check", "--base", "HEAD^", env=inherited)
    assert git(store, "log", "-1", "--format=%s").startswith("kb: capture")
    assert is_clean(store)


def test_check_names_a_file_with_forward_slashes(project):
    write_entry(project / ".kb", "broken", "title: [")
    [problem] = kb("check", os.path.join(".kb", "mistakes"), "--json", code=1).json["problems"]
    assert problem["file"] == ".kb/mistakes/broken.md"


def test_two_clones_share_a_store_whatever_their_line_ends(store, tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch=main", remote := tmp_path / "remote.git")
    git(store, "remote", "add", "origin", remote)
    first = capture("First")
    kb("sync")
    git(tmp_path, "clone", "--config", "core.autocrlf=true", remote, other := tmp_path / "other")
    kb("feedback", first, "--seen", cwd=other)
    kb("done", "deploy to fly", cwd=other)
    kb("sync", cwd=other)
    second = capture("Second")
    kb("sync")
    assert show(first)["xN"] == 2
    assert kb("undo", "--json").json["ids"] == [second]
    assert "1 similar task" in kb("preflight", "deploy to fly", "--json").json["track_record"]
    kb("check", cwd=other)


def test_a_store_is_added_and_removed_again(store, tmp_path, home):
    git(tmp_path, "clone", "--bare", store, remote := tmp_path / "remote.git")
    kb("store", "add", "team", f"file://{remote.as_posix()}", cwd=home)
    assert "was deleted" in kb("store", "remove", "team", cwd=home).out
    assert not (home / ".local/share/kb/stores/team").exists()


def test_an_import_takes_no_id_that_windows_refuses(store, tmp_path):
    (tmp_path / "old.jsonl").write_text(json.dumps({"id": "db:locks", "title": "Locked a table"}))
    kb("import", tmp_path / "old.jsonl")
    assert [path.name[:14] for path in store.glob("mistakes/*.md")] == ["locked-a-table"]
