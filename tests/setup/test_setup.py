import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from kb.clients import NAMES, client_named
from kb.core.environment import Environment
from kb.setup.settings import without_comments
from tests.agent import Agent
from tests.support import ROOT, capture, kb, run_kb, snapshot

THEIRS = {"type": "command", "command": "lint-it"}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def load(path):
    return json.loads(Path(path).read_text())


def hook_commands(text, client):
    """The command of kb's hook for each event that has one."""
    return {
        event: command
        for event, settings in json.loads(without_comments(text))["hooks"].items()
        for setting in settings
        for handler in setting.get("hooks", [setting])
        if f"kb hook {client} " in (command := handler.get("command") or handler["bash"])
    }


@pytest.mark.parametrize("scope", [(), ("--user",)])
@pytest.mark.parametrize("client", NAMES)
def test_a_second_run_changes_nothing_and_remove_leaves_no_trace(client, scope, home):
    before = set(home.rglob("*"))
    planned = kb("setup", client, *scope, "--dry-run", "--json").json
    assert set(home.rglob("*")) == before
    done = kb("setup", client, *scope, "--json").json
    assert done["files"] == planned["files"]
    assert {Path(file["path"]) for file in done["files"]} == snapshot(home).keys()
    assert all(path.is_relative_to(home / "work") != bool(scope) for path in snapshot(home))
    installed = snapshot(home)
    again = kb("setup", client, *scope, "--json").json
    assert {file["action"] for file in again["files"]} == {"unchanged"}
    assert snapshot(home) == installed
    kb("setup", client, *scope, "--remove")
    assert set(home.rglob("*")) == before


def test_other_settings_survive_with_their_indent_and_line_ends():
    theirs = {"model": "né", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [THEIRS]}]}}
    text = (json.dumps(theirs, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n")
    write(".claude/settings.json", text)
    write(".mcp.json", '{"mcpServers": {"db": {"command": "db"}}}')
    kb("setup", "claude-code")
    before_tool = load(".claude/settings.json")["hooks"]["PreToolUse"]
    assert (len(before_tool), before_tool[0]["hooks"]) == (2, [THEIRS])
    assert load(".mcp.json")["mcpServers"].keys() == {"db", "kb"}
    kb("setup", "claude-code", "--remove")
    assert Path(".claude/settings.json").read_bytes() == text.encode()
    assert load(".mcp.json") == {"mcpServers": {"db": {"command": "db"}}}


def test_a_hook_that_shares_a_group_with_kb_stays():
    ours = {"type": "command", "command": "/opt/bin/kb hook claude-code"}
    write(".claude/settings.json", json.dumps({"hooks": {"Stop": [{"hooks": [ours, THEIRS]}]}}))
    kb("setup", "claude-code", "--remove")
    assert load(".claude/settings.json") == {"hooks": {"Stop": [{"hooks": [THEIRS]}]}}


def test_codex_settings_keep_their_comments():
    text = 'model = "m"  # ours\n\n[mcp_servers.db]\ncommand = "db"\n\n[tui]\nmouse = true\n'
    write(".codex/config.toml", text)
    kb("setup", "codex")
    changed = Path(".codex/config.toml").read_text()
    assert "# ours" in changed
    assert tomllib.loads(changed)["mcp_servers"]["kb"]["args"] == ["mcp"]
    kb("setup", "codex", "--remove")
    assert Path(".codex/config.toml").read_text() == text


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        (".mcp.json", "{ // a comment\n}", "not plain JSON"),
        (".mcp.json", '{"mcpServers": {"kb": {"command": "other"}}}', "not kb's"),
        (".claude/settings.json", "[]", "JSON object"),
        (".claude/settings.json", '{"hooks": {"Stop": "x"}}', "`Stop` is not a list"),
    ],
)
def test_one_bad_file_leaves_every_file_as_it_was(path, text, cause, home):
    write(path, text)
    before = snapshot(home)
    error = kb("setup", "claude-code", code=1).err
    assert cause in error
    assert Path(path).name in error
    assert snapshot(home) == before


def test_a_project_cannot_link_its_settings_to_a_file_outside(home):
    write(home / "other.json", "{}")
    Path(".mcp.json").symlink_to(home / "other.json")
    assert "symbolic link" in kb("setup", "claude-code", code=1).err
    assert (home / "other.json").read_text() == "{}"


def test_a_users_linked_settings_stay_linked_and_private(home):
    write(home / "dotfiles/claude.json", '\ufeff{"theme": "dark"}')
    (home / "dotfiles/claude.json").chmod(0o600)
    (home / ".claude.json").symlink_to("dotfiles/claude.json")
    kb("setup", "claude-code", "--user")
    assert load(home / "dotfiles/claude.json").keys() == {"theme", "mcpServers"}
    assert (home / ".claude.json").stat().st_mode & 0o777 == 0o600


def test_a_skill_that_the_user_took_over_is_left_alone():
    write(".claude/skills/kb/SKILL.md", "Mine")
    kb("setup", "claude-code")
    kb("setup", "claude-code", "--remove")
    assert Path(".claude/skills/kb/SKILL.md").read_text() == "Mine"


def test_sync_is_added_at_both_ends_and_taken_out_again():
    def syncing():
        found = hook_commands(Path(".codex/hooks.json").read_text(), "codex")
        return {event for event, command in found.items() if "--sync" in command}

    kb("setup", "codex", "--sync")
    assert syncing() == {"SessionStart", "SessionEnd"}
    kb("setup", "codex")
    assert syncing() == set()


@pytest.mark.parametrize("client", [name for name in NAMES if name != "opencode"])
def test_a_teammate_without_kb_is_not_harmed(client):
    kb("setup", client)
    text = Path(client_named(client, Environment()).hooks_file(os.getcwd())).read_text()
    commands = hook_commands(text, client)
    assert len(commands) >= 5
    for command in commands.values():
        done = subprocess.run(command, shell=True, env={"PATH": os.getcwd()}, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_an_unknown_client_is_a_usage_error():
    assert "gemini-cli" in kb("setup", "emacs", code=2).err


def checks(code=0):
    return {check["name"]: check for check in kb("doctor", "--json", code=code).json["checks"]}


def test_doctor_runs_the_installed_hook_and_the_server(project):
    assert checks()["agents"]["status"] == "warning"
    kb("setup", "claude-code")
    assert checks()["claude-code (project)"]["status"] == "ok"


def test_doctor_asks_for_setup_again_when_subagents_have_no_hook(project):
    kb("setup", "claude-code")
    path = Path(".claude/settings.json")
    settings = json.loads(path.read_text())
    del settings["hooks"]["SubagentStart"]
    path.write_text(json.dumps(settings))
    assert "Run `kb setup claude-code`" in checks(1)["claude-code (project)"]["message"]
    kb("setup", "claude-code")
    assert "SubagentStart" in json.loads(path.read_text())["hooks"]


def test_doctor_notices_another_program_called_kb(project, tmp_path, monkeypatch):
    kb("setup", "claude-code")
    write(tmp_path / "bin/kb", "#!/bin/sh\nexit 2\n")
    (tmp_path / "bin/kb").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    assert "let a guarded command through" in checks(1)["claude-code (project)"]["message"]


def test_doctor_never_runs_a_command_that_kb_did_not_write(project):
    kb("setup", "claude-code")
    settings = Path(".claude/settings.json")
    settings.write_text(settings.read_text().replace("|| true", "; touch ran"))
    assert "kb setup claude-code" in checks(1)["claude-code (project)"]["message"]
    assert not Path("ran").exists()


def test_geminis_settings_keep_their_comments():
    text = (
        '// ours\r\n{\r\n  "theme": "a//b", /* dark */\r\n  "hooks": {\r\n'
        '    "BeforeTool": [\r\n      {"hooks": []} // lint\r\n    ]\r\n  } // last\r\n}\r\n'
    )
    write(".gemini/settings.json", text)
    kb("setup", "gemini-cli")
    changed = Path(".gemini/settings.json").read_text()
    assert all(comment in changed for comment in ("// ours", "/* dark */", "// lint", "// last"))
    assert len(hook_commands(changed, "gemini-cli")) == 5
    assert checks()["gemini-cli (project)"]["status"] == "ok"
    kb("setup", "gemini-cli", "--remove")
    assert Path(".gemini/settings.json").read_bytes() == text.encode()


def test_gemini_may_live_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "there"))
    kb("setup", "gemini-cli", "--user")
    assert "mcpServers" in load(tmp_path / "there/.gemini/settings.json")


@pytest.mark.parametrize(
    ("client", "file", "text", "switch"),
    [
        ("gemini-cli", "settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig"),
        ("claude-code", "settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("codex", "config.toml", "[features]\nhooks = false\n", "features.hooks"),
    ],
)
def test_doctor_finds_the_switch_that_turns_hooks_off(client, file, text, switch, home):
    kb("setup", client)
    write(Path(client_named(client, Environment()).user_folder(), file), text)
    assert switch in checks(1)[f"{client} (project)"]["message"]


def install_as(release, client):
    """Put in place the settings that `kb setup` wrote in that release."""
    for name, text in load(ROOT / f"tests/compatibility/settings-{release}.json")[client].items():
        write(name, text)


@pytest.mark.parametrize("client", ["claude-code", "codex", "cursor"])
@pytest.mark.parametrize("release", ["5710481", "ac8c506"])
def test_setup_turns_an_earlier_releases_settings_into_todays(release, client, home):
    def settings():
        files = snapshot(home).items()
        return {path: json.loads(data) if path.suffix == ".json" else data for path, data in files}

    kb("setup", client)
    todays = settings()
    kb("setup", client, "--remove")
    install_as(release, client)
    kb("setup", client)
    assert settings() == todays


@pytest.mark.parametrize("release", ["5710481", "ac8c506"])
def test_an_earlier_releases_hook_line_still_guards(release, project):
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    install_as(release, "claude-code")
    line = hook_commands(Path(".claude/settings.json").read_text(), "claude-code")["PreToolUse"]
    call = json.dumps({"tool_name": "Bash", "tool_input": {"command": "shopctl wipe"}})
    assert '"deny"' in subprocess.check_output(line, shell=True, input=call, text=True)


@pytest.mark.parametrize("options", [(), ("--remove",)])
def test_old_server_hooks_go_and_the_users_own_local_settings_stay(options, project):
    install_as("ac8c506", "claude-code")
    local, ignoring = Path(".claude/settings.local.json"), Path(".claude/.gitignore")
    settings = load(local) | {"model": "mine"}
    settings["hooks"]["PreToolUse"][0]["hooks"].append(THEIRS)
    write(local, json.dumps(settings))
    write(ignoring, f"{ignoring.read_text()}notes/\n".replace("\n", "\r\n"))
    assert "settings.local.json" in checks(1)["claude-code (project)"]["message"]
    kb("setup", "claude-code", *options)
    theirs = settings["hooks"]["PreToolUse"][0] | {"hooks": [THEIRS]}
    assert load(local) == {"hooks": {"PreToolUse": [theirs]}, "model": "mine"}
    assert ignoring.read_bytes() == b"notes/\r\n"


@pytest.mark.parametrize("scope", [(), ("--user",)])
def test_settings_have_only_command_hooks_and_local_ones_are_left_alone(scope, home):
    write(".claude/settings.local.json", "{ // not even JSON")
    files = kb("setup", "claude-code", *scope, "--json").json["files"]
    assert len(files) == 3
    assert not any("mcp_tool" in Path(file["path"]).read_text() for file in files)


def test_a_server_that_the_user_adjusted_stays_as_it_is():
    text = '[mcp_servers.kb]\ncommand = "my-kb"\nargs = ["mcp", "--store", "team"]\n'
    write(".codex/config.toml", text)
    kb("setup", "codex")
    assert Path(".codex/config.toml").read_text() == text


@pytest.mark.parametrize("client", ["codex", "opencode"])
def test_doctors_advice_keeps_sync_on(project, client):
    kb("setup", client, "--sync")
    next(project.glob(".*/skills/kb/SKILL.md")).unlink()
    assert f"`kb setup {client} --sync`" in checks(1)[f"{client} (project)"]["message"]


def test_doctor_does_not_take_another_hooks_option_for_kbs(project):
    theirs = {"hooks": [{"type": "command", "command": "poetry install --sync"}]}
    write(".claude/settings.json", json.dumps({"hooks": {"SessionStart": [theirs]}}))
    kb("setup", "claude-code")
    assert checks()["claude-code (project)"]["status"] == "ok"


def test_a_hook_of_the_users_that_also_runs_kb_is_kept():
    theirs = {"hooks": [{"type": "command", "command": "./audit.sh && kb hook claude-code"}]}
    write(".claude/settings.json", json.dumps({"hooks": {"Stop": [theirs]}}))
    kb("setup", "claude-code")
    assert load(".claude/settings.json")["hooks"]["Stop"][0] == theirs


def test_a_comment_above_the_table_after_kbs_stays_with_it():
    rest = '# our database\n[mcp_servers.db]\ncommand = "db"\n'
    write(".codex/config.toml", f'[mcp_servers.kb]\ncommand = "kb"\nargs = ["mcp"]\n\n{rest}')
    kb("setup", "codex")
    assert Path(".codex/config.toml").read_text().endswith(f"]\n\n{rest}")
    kb("setup", "codex", "--remove")
    assert Path(".codex/config.toml").read_text().strip() == rest.strip()


UNSAFE_LINES = [
    "kb hook {} Stop `# <#` 2>/dev/null || true #>; exit 0",
    "echo `# <#` >/dev/null; kb hook {} Stop 2>/dev/null || true #> | Out-Null; exit 0",
]


def hooks_with(line):
    return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": line}]}]}})


@pytest.mark.parametrize("line", UNSAFE_LINES)
@pytest.mark.parametrize("scope", ["", " --user"])
@pytest.mark.parametrize("name", ["claude-code", "cursor"])
def test_unsafe_lines_are_named_until_setup_replaces_them(name, scope, line, project):
    def told():
        return Agent().reply_to({"hook_event_name": "SessionStart"}).get("systemMessage", "")

    file = client_named(name, Environment()).hooks_file(None if scope else str(project))
    write(file, hooks_with(line.format(name)))
    assert f"Run `kb setup {name}{scope}` again" in told()
    kb("setup", name, *scope.split())
    assert (told(), " #>" in Path(file).read_text()) == ("", False)


def test_doctor_fails_on_unsafe_lines_in_settings_or_the_plugin(project, home):
    write(".cursor/hooks.json", hooks_with(UNSAFE_LINES[0].format("cursor")))
    assert "as shell code" in checks(1)["hook lines"]["message"]
    Path(".cursor/hooks.json").unlink()
    installed = {"plugins": {"kb@kb-tools": [{"installPath": str(home / "plugin")}]}}
    write(home / ".claude/plugins/installed_plugins.json", json.dumps(installed))
    write(home / "plugin/hooks/hooks.json", hooks_with(UNSAFE_LINES[1].format("claude-code")))
    assert "claude plugin update" in checks(1)["hook lines"]["message"]


def test_an_unsafe_line_that_lost_its_payload_still_warns(project):
    write(".cursor/hooks.json", hooks_with(UNSAFE_LINES[0].format("cursor")))
    assert "kb setup cursor" in run_kb("hook", "cursor", "sessionStart").json["additional_context"]
