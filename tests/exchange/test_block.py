"""What of a published file is the user's, and which differences make it stale."""

from pathlib import Path

import pytest

from kb.exchange.block import END, START, says_the_same, with_block
from tests.support import capture, git, kb


@pytest.mark.parametrize(
    "example",
    [
        f"````md\n```\n{START}\nMine\n{END}\n```\n````\n",
        f"1. Add:\n   ```\n   {START}\n   Mine\n   {END}\n   ```\n",
        f"- ~~~\n  {START}\n  Mine\n  {END}\n  ~~~\n",
        "```inline``` is no fence\n",
    ],
)
def test_markers_in_an_example_are_the_users_text(example):
    later = "```\nmake\n```\n"
    written = with_block(with_block(example, ["Old"]) + later, ["New"])
    assert written == f"{example}\n{START}\nNew\n{END}\n{later}"


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        (r"Match `\d+`", r"Match `\\d+`", False),
        ("Delete `*.py`", "Delete `_.py`", False),
        ("Write 'a'", 'Write "a"', False),
        (r"Use C:\tmp", "Use C:tmp", False),
        (r"- \[high] _Never_ use a\_b", "- [high] *Never* use a_b", True),
        ("---\napplyTo: '**'\n---\n", '---\napplyTo: "**"\n---\n', True),
    ],
)
def test_only_what_a_formatter_changes_is_no_change(old, new, is_same):
    assert says_the_same(old, new) == is_same


def test_a_capture_overwrites_no_uncommitted_text_inside_the_block(project):
    kb("publish", "agents", "claude")
    guide = Path("AGENTS.md")
    guide.write_text(guide.read_text().replace(END, f"Check the changelog.\n{END}"))
    said = kb("capture", "Drifted", "--rule", "Pin versions").err
    assert "Check the changelog." in guide.read_text() and "AGENTS.md" in said
    assert [each["file"] for each in kb("check", "--json", code=1).json["problems"]] == [guide.name]
    git(project, "commit", "-am", "Git has it now")
    capture("Leaked", "--rule", "Close each file")
    assert "Pin versions" in guide.read_text()
