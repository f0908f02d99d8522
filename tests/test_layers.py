"""Imports between packages point one way, and each large library stays behind one module."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT, capture

LAYERS = [
    "errors",
    "resources",
    "model",
    "diagnose",
    "store",
    "search",
    "importers",
    "insight",
    "api",
    "agents",
    "cli",
]


def imports():
    """(file, imported module) for every import in kb, inside functions too."""
    for path in (ROOT / "kb").rglob("*.py"):
        file = path.relative_to(ROOT / "kb").as_posix()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


IMPORTS = list(imports())


def test_a_package_imports_only_from_those_before_it():
    between = {
        (file, file.removesuffix(".py").split("/")[0], module.split(".")[1])
        for file, module in IMPORTS
        if module.startswith("kb.") and not file.startswith("__") and module != "kb.__version__"
    }
    assert len(between) > 100
    assert [row for row in between if LAYERS.index(row[2]) > LAYERS.index(row[1])] == []


@pytest.mark.parametrize(
    ("library", "home"),
    [
        ("git", "store/git.py"),
        ("whoosh", "search/index.py"),
        *((name, "store/yaml_io.py") for name in ("yaml", "ruamel", "frontmatter")),
    ],
)
def test_a_library_stays_behind_one_module(library, home):
    assert {file for file, module in IMPORTS if module.split(".")[0] == library} == {home}


@pytest.mark.parametrize("command", ["preflight", "recall"])
def test_a_read_loads_nothing_that_only_writes_need(store, command):
    capture("Rotate kafka certificates")
    line = [sys.executable, "-X", "importtime", "-m", "kb", command, "rotate kafka certificates"]
    for _ in ("to index the capture", "to measure"):
        report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    loaded = {row.rpartition("|")[2].strip() for row in report.splitlines()}
    assert "whoosh" in loaded
    assert not loaded & {"git", "yaml", "ruamel.yaml", "rich", "jinja2", "mcp"}
