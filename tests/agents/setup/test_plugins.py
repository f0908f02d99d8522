"""The files that the repository ships, and hook lines in each shell that clients use."""

import json
import os
import shutil
import subprocess

import pytest

from kb.agents import messages
from kb.agents.clients import NAMES, client_named
from kb.agents.setup import plugins
from kb.agents.setup.wiring import Wiring
from kb.environment import Environment
from tests.support import ROOT, capture, kb

SHELLS = ["sh", "bash", pytest.param("pwsh", marks=pytest.mark.external)]
WITH_LINES = [name for name in NAMES if name != "opencode"]
WIPING = {"tool_name": "Bash", "tool_input": {"command": "shopctl wipe"}}


def test_the_shipped_files_are_what_the_description_gives():
    """Run `python -m kb.agents.setup.plugins` if not."""
    for path, text in plugins.files(Environment()).items():
        assert (ROOT / path).read_text() == text, path
    assert os.access(ROOT / "plugins/kb/serve", os.X_OK)


def run_hook(shell, wiring, moment, payload, **variables):
    event = next(name for name, its in wiring.client.events.items() if its == moment)
    setting = wiring.hooks()[event]
    handler = setting.get("hooks", [setting])[0]
    keys = ("powershell", "commandWindows", "command") if shell == "pwsh" else ("bash", "command")
    line = next(handler[key] for key in keys if key in handler)
    line = line.replace("${extensionPath}", os.getcwd())
    program = (shell == "pwsh" and os.environ.get("KB_TEST_PWSH")) or shutil.which(shell)
    if not program:
        pytest.skip(f"{shell} is not installed")
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    done = subprocess.run(
        [program, "-c", line],
        input=json.dumps({"session_id": "s", "cwd": os.getcwd(), **payload}),
        env={**os.environ, **quiet, **variables},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout and json.loads(done.stdout)


@pytest.fixture
def without_kb():
    folders = os.environ["PATH"].split(os.pathsep)
    return os.pathsep.join(folder for folder in folders if not shutil.which("kb", path=folder))


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("name", WITH_LINES)
def test_a_line_works_and_without_kb_does_no_harm(name, shell, project, without_kb):
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "block")
    wiring = Wiring(client_named(name, Environment()))
    assert "deny" in str(run_hook(shell, wiring, messages.BEFORE_TOOL, WIPING))
    assert "corrects you" in str(run_hook(shell, wiring, messages.START, {}))
    assert run_hook(shell, wiring, messages.BEFORE_TOOL, WIPING, PATH=without_kb) == ""


@pytest.mark.parametrize("shell", SHELLS)
def test_a_program_whose_path_has_a_space(shell, project, tmp_path):
    (tmp_path / "my tools").mkdir()
    (tmp_path / "my tools/kb").symlink_to(shutil.which("kb"))
    wiring = Wiring(client_named("gemini-cli", Environment()), str(tmp_path / "my tools/kb"))
    assert "corrects you" in str(run_hook(shell, wiring, messages.START, {}))


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("name", WITH_LINES[:4])
def test_a_plugin_without_kb_says_once_how_to_install_it(name, shell, without_kb, tmp_path):
    wiring = Wiring(client_named(name, Environment()), is_plugin=True)
    bare = {"PATH": without_kb, "CLAUDE_PLUGIN_DATA": str(tmp_path / "data")}
    assert "pipx install" in str(run_hook(shell, wiring, messages.START, {}, **bare))
    assert run_hook(shell, wiring, messages.START, {}, **bare) == ""


@pytest.mark.parametrize("name", WITH_LINES[:4])
def test_with_the_plugin_and_both_settings_kb_speaks_once(name, project):
    capture("Wiped", "--guard", "shopctl wipe", "--guard-action", "pause")
    plain = Wiring(client_named(name, Environment()))
    routes = [plain, plain._replace(is_plugin=True), plain._replace(is_users=True)]

    def heard(moment, payload):
        return sum(bool(run_hook("sh", wiring, moment, payload)) for wiring in routes)

    assert heard(messages.START, {}) == 1
    assert (heard(messages.BEFORE_TOOL, WIPING), heard(messages.BEFORE_TOOL, WIPING)) == (1, 0)


def test_doctor_tries_a_plugin_that_is_on(project, home):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"enabledPlugins": {"kb@kb-tools": true}}')
    (check,) = (c for c in kb("doctor", "--json").json["checks"] if "plugin" in c["name"])
    assert (check["status"], "through the MCP server" in check["message"]) == ("ok", True)
