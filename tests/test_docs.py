"""The manual's examples run, its links lead somewhere, and it covers every command and setting."""

import re
import subprocess
import sys
import textwrap

import pytest

from kb.cli.app import COMMANDS
from kb.core.files import read_template
from kb.model.settings import Settings
from tests.support import ROOT, git, kb, write_entry

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NAMES = [name for panel in COMMANDS.values() for name in panel if name != "merge-driver"]
BLOCK = r"(?ms)^(<!-- not run: [^\n]*\n)? *```(\w+)\n(.*?)^ *```$"

# What a page's examples must print, in this order. Ids end in a random part, which is left out.
PRINTED = {
    "README.md": [
        line.partition("…")[0]
        for line in re.findall(BLOCK, (ROOT / "README.md").read_text("utf-8"))[-1][2].splitlines()
        if line
    ],
    "agents.md": [
        ".claude/settings.json created",
        "A trial guard held a command back, and the MCP server answered.",
        "Read 0 transcripts",
    ],
    "commands.md": [
        "Captured an-ssh-patch-vanished-after-a-restart-",
        "Edited an-ssh-patch-vanished-after-a-restart-",
        "never patch a machine over SSH",
        "medium Drain the queue first\nruntime\n",
    ],
    "guards.md": [
        "It would have stopped 0 of 0 commands",
        "Will pause on command `git push --force`",
        "Will pause on command `pytest`",
        "Will pause on tool `mcp__mail__send_email`",
    ],
    "import.md": ["tasks/lessons.md: 0 rules, 1 draft", "Would import 1 entry", "Imported 1 entry"],
    "insight.md": [
        "1 mistake (1 active), 1 occurrence",
        "orders-db  1 failure  0 fixes",
        "A migration locked the table",
        "Wrote site/index.html",
    ],
    "learning.md": [
        "Nothing was changed.",
        "A model can give 1 entry a scope, a lint or a better rule",
    ],
    "preflight.md": ["never patch a Fly machine over SSH", "Captured refunds-were-sent-twice-"],
    "publish.md": [
        "copilot: 2 rules in .github/instructions/",
        'applyTo: "**/migrations/*.sql,',
        "kb: archive a-migration-",
        ".instructions.md",
    ],
    "stores.md": [
        "Made a standalone store",
        "The default store is ops.",
        "* shop (project, 1 entry)",
        "Removed ops.",
        'groups: ["platform", "payments"]\nstarter: false',
    ],
    "team.md": [
        "team (standalone, 0 entries)",
        "team: Pushed to origin.",
        "Open a pull request: https://github.com/acme/mistakes/compare/main...kb/",
        "Wrote .github/workflows/kb-review.yml",
        "No problems.",
    ],
    "upkeep.md": [
        *(f"x1, confidence {confidence}\n" for confidence in (0.8, 0.7, 0.5)),
        "x2, confidence 0.55",
        "Archived 1 entry",
        "Restored 1 entry",
        "needs_review Marked as needing review.",
        "Merged into a-restart-lost-the-jobs-in-flight-",
        "active, x3",
        "tester merge emails-vanished",
    ],
}


def examples(page, *languages):
    blocks = re.findall(BLOCK, page.read_text("utf-8"))
    return [
        (kind, textwrap.dedent(text))
        for skip, kind, text in blocks
        if kind in languages and not skip
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p, "sh", "python")], ids=lambda p: p.name
)
def test_the_examples_run_and_print_what_they_should(page, project, tmp_path, turn_on_starter):
    turn_on_starter()
    git(tmp_path, "init", "--bare", "-b", "main", "mistakes.git")
    git(tmp_path, "config", "--global", f"url.{tmp_path}/.insteadOf", "git@github.com:acme/")
    (project / "tasks").mkdir()
    (project / "tasks/lessons.md").write_text("# Lessons\n\n- Run the formatter from the root.\n")
    write_entry(project / ".kb", "lock", "title: A migration locked the table\nservice: orders-db")
    printed = ""
    for kind, text in examples(page, "sh", "python"):
        program = ["bash", "-eo", "pipefail", "-c"] if kind == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*program, text], capture_output=True, text=True, input="")
        assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"
        printed += done.stdout
    for expected in PRINTED[page.name]:
        assert expected in printed
        printed = printed.partition(expected)[2]


def test_the_example_entry_is_valid(store):
    [(_, text)] = examples(ROOT / "docs/reference/format.md", "markdown")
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
    assert f"`kb {name}" in (ROOT / "docs/reference/commands.md").read_text("utf-8")
    assert re.search(rf"Example: .*kb {name}", kb(name, "--help").out)


def test_each_setting_is_documented_with_its_default():
    manual, template = (
        (ROOT / "docs/reference/stores.md").read_text("utf-8"),
        read_template("store", "kb.yaml"),
    )
    for name, default in Settings._field_defaults.items():
        value = str(default).lower()
        assert f"| `{name}` | {value}" in manual
        assert f"{name}: {'' if default is None else value}" in template.replace('"', "")
