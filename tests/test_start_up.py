"""What a command loads and reads. import-linter checks the layers: see pyproject.toml."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT, capture


@pytest.mark.parametrize("command", ["preflight", "recall"])
def test_a_read_loads_nothing_that_only_writes_need(store, command):
    capture("Rotate kafka certificates")
    line = [sys.executable, "-X", "importtime", "-m", "kb", command, "rotate kafka certificates"]
    for _ in ("to index the capture", "to measure"):
        report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    loaded = {row.rpartition("|")[2].strip() for row in report.splitlines()}
    assert "whoosh" in loaded
    assert not loaded & {"git", "yaml", "ruamel.yaml", "rich", "jinja2", "mcp"}


def test_only_the_environment_reads_the_process():
    reads = re.compile(
        r"os\.environ|os\.getenv|os\.getcwd|\.cwd\(|datetime\.now|date\.today|time\.time\("
    )
    readers = [path.name for path in (ROOT / "kb").rglob("*.py") if reads.search(path.read_text())]
    assert readers == ["environment.py"]
