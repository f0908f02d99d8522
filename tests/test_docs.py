"""The manual's examples run, its links lead somewhere, and it covers every command and setting."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from kb.cli.app import COMMANDS
from kb.core.files import read_template
from kb.model.settings import Settings
from tests.support import ROOT, git, kb, write_entry

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NAMES = [name for panel in COMMANDS.values() for name in panel if name != "merge-driver"]
BLOCK = r"(?ms)^(<!-- not run: [^\n]*\n)? *```(\w+)\n(.*?)^ *```$"


def examples(page, *languages):
    blocks = re.findall(BLOCK, page.read_text("utf-8"))
    return [
        (kind, textwrap.dedent(text))
        for skip, kind, text in blocks
        if kind in languages and not skip
    ]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p, "sh", "python")], ids=lambda p: p.name
)
def test_the_examples_run(page, project, tmp_path, monkeypatch):
    monkeypatch.delenv("KB_STARTER")
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    git(tmp_path, "init", "--bare", "-b", "main", "mistakes.git")
    git(tmp_path, "config", "--global", f"url.{tmp_path}/.insteadOf", "git@github.com:acme/")
    (project / "tasks").mkdir()
    (project / "tasks/lessons.md").write_text("# Lessons\n\n- Run the formatter from the root.\n")
    write_entry(project / ".kb", "lock", "title: A migration locked the table\nservice: orders-db")
    for kind, text in examples(page, "sh", "python"):
        program = ["bash", "-eo", "pipefail", "-c"] if kind == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*program, text], capture_output=True, text=True, input="")
        assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"


def test_the_example_entry_is_valid(store):
    [(_, text)] = examples(ROOT / "docs/format.md", "markdown")
    write_entry(store, "example", text)
    kb("check", "--strict")
    assert [event["kind"] for event in kb("show", "example", "--json").json["history"]] == [
        "captured",
        "seen",
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", NAMES)
def test_a_command_is_in_the_manual_and_has_an_example_in_its_help(name):
    assert f"`kb {name}" in (ROOT / "docs/commands.md").read_text("utf-8")
    assert re.search(rf"Example: .*kb {name}", kb(name, "--help").out)


def test_each_setting_is_documented_with_its_default():
    manual, template = (
        (ROOT / "docs/stores.md").read_text("utf-8"),
        read_template("store", "kb.yaml"),
    )
    for name, default in Settings._field_defaults.items():
        value = str(default).lower()
        assert f"| `{name}` | {value}" in manual
        assert f"{name}: {'' if default is None else value}" in template.replace('"', "")
