"""What a command loads and reads. import-linter checks the layers: see pyproject.toml."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT, capture, kb, write_entry


@pytest.mark.parametrize("command", ["preflight", "recall"])
def test_a_read_loads_nothing_that_only_writes_need(store, command):
    capture("Rotate kafka certificates")
    line = [sys.executable, "-X", "importtime", "-m", "kb", command, "rotate kafka certificates"]
    for _ in ("to index the capture", "to measure"):
        report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    loaded = {row.rpartition("|")[2].strip() for row in report.splitlines()}
    assert "whoosh" in loaded
    assert not loaded & {"git", "yaml", "ruamel.yaml", "rich", "jinja2", "mcp"}
    assert "kb.actions.publish" not in loaded


def modules_loaded(*words, given):
    line = [sys.executable, "-X", "importtime", "-m", "kb", *words]
    report = subprocess.run(line, input=given, capture_output=True, text=True, check=True).stderr
    return {row.rpartition("|")[2].strip() for row in report.splitlines()}


def test_a_list_loads_no_reader_of_imports(store):
    assert "kb.exchange.outline" not in modules_loaded("list", given="")


def test_what_a_client_waits_for_at_its_start_loads_little(store):
    heavy = {"typer", "git", "yaml", "whoosh", "jinja2", "pydantic", "kb.diagnose.diagnosis"}
    capture("Rotate kafka certificates")
    write_entry(store, "pulled", "rule: Drain the broker first")
    start = '{"hook_event_name": "SessionStart"}'
    assert "whoosh" in modules_loaded("hook", "claude-code", given=start)  # to index the new entry
    assert not modules_loaded("hook", "claude-code", given=start) & heavy
    server = modules_loaded("mcp", given='{"id": 1, "method": "tools/list"}')
    assert "kb.mcp.tools" in server
    assert not server & {*heavy, "inspect"}


def test_the_plugins_server_loads_the_search_before_the_first_prompt(store, monkeypatch):
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(ROOT / "plugins/kb"))
    assert "whoosh" in modules_loaded("mcp", given='{"id": 1, "method": "tools/list"}')


def test_the_end_of_an_uneventful_turn_loads_nothing_that_writes_or_searches(store):
    loaded = modules_loaded("hook", "claude-code", given='{"hook_event_name": "Stop"}')
    assert "kb.hooks.turn_end" in loaded
    assert not loaded & {"git", "yaml", "whoosh", "kb.actions.workspace", "kb.diagnose", "copy"}


def test_only_the_environment_reads_the_process():
    reads = re.compile(
        r"os\.environ|os\.getenv|os\.getcwd|\.cwd\(|datetime\.now|date\.today|time\.time\("
    )
    readers = [path.name for path in (ROOT / "kb").rglob("*.py") if reads.search(path.read_text())]
    assert readers == ["environment.py"]


def test_a_start_reads_only_the_published_files_that_have_changed(store):
    for number in range(3):
        write_entry(store, f"m{number}", f"rule: Rule {number}\nfiles: [part{number}.py]")
    kb("publish", "claude", "cursor")
    write_entry(store, "m2", "rule: Another rule\nfiles: [part2.py]")
    program = """
import sys
from kb.hooks.dispatch import main
sys.addaudithook(lambda event, given: event == "open" and print(given[0], file=sys.stderr))
main(["claude-code"])
"""
    line, start = [sys.executable, "-c", program], '{"hook_event_name": "SessionStart"}'
    opened = subprocess.run(line, input=start, capture_output=True, text=True).stderr.splitlines()
    read = {path.rpartition("/rules/kb/")[2] for path in opened if "/rules/kb/" in path}
    assert read == {"m0.md", "m2.md", "m0.mdc"}  # the first of each names its store
