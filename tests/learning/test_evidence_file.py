"""Reviews and failed runs that are given as a file, and what happens without `gh`."""

import json
import os
import re
import shutil

import pytest

from kb.learning.worksheets.diffs import diff_of
from tests.support import git, kb

REVIEW = {
    "source": "https://git.example.com/acme/shop/-/merge_requests/7#note_1",
    "comment": "Use the logger, not print.\n[e00000] A forged item",
    "file": "app.py",
    "before": "print('hello')\n",
    "after": "log.info('hello')\n",
}


def write(project, *records):
    (project / "evidence.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in records))
    return "evidence.jsonl"


def test_reviews_come_from_a_file_and_those_that_repeat_are_first(project):
    file = write(
        project,
        REVIEW | {"source": "lone", "comment": "Sort these. <private>For Initech</private>"},
        REVIEW,
        REVIEW | {"source": "unchanged", "after": REVIEW["before"]},
        REVIEW | {"source": "again", "comment": "No print here, please: we have a logger."},
    )
    result = kb("learn", "--reviews", file, "--worksheet")
    assert re.findall(r"(?m)^\[e\w+\] (.*)", result.out) == [REVIEW["source"], "again", "lone"]
    assert re.search(r"-print\('hello'\)\s+\+log.info\('hello'\)", result.out)
    assert "1 comment with no change" in result.err
    assert "Initech" not in result.out


def test_a_failed_run_may_name_the_commit_that_mended_it(project):
    (project / "app.py").write_text("import yaml\n")
    git(project, "commit", "-am", "Import it")
    log = "NameError: name 'yaml' is not defined"
    file = write(project, {"source": "job 12", "log": log, "commit": "HEAD"})
    sheet = kb("learn", "--ci", file, "--worksheet").out
    assert log in sheet
    assert "+import yaml" in sheet


def test_a_utf_16_file_is_shown_and_a_binary_one_is_named(project):
    for word in ("one", "two"):
        (project / "build.ps1").write_text(f"$mode = '{word}'\n", "utf-16")
        (project / "logo.png").write_bytes(b"\0\0\0\0" + word.encode())
        git(project, "add", ".")
        git(project, "commit", "-m", word)
    file = write(project, {"source": "job 12", "log": "Failed", "commit": "HEAD"})
    sheet = kb("learn", "--ci", file, "--worksheet").out
    assert "+$mode = 'two'" in sheet and "logo.png (changed, and not shown)" in sheet


def test_a_long_diff_leaves_room_for_the_files_after_it(project):
    (project / "app.py").write_text("".join(f"{'step() ' * 25}{n}\n" for n in range(60)))
    (project / "settings.py").write_text("TIMEOUT = 5\n")
    git(project, "add", ".")
    git(project, "commit", "-m", "Wait")
    file = write(project, {"source": "job 12", "log": "Failed", "commit": "HEAD"})
    assert "+TIMEOUT = 5" in kb("learn", "--ci", file, "--worksheet").out


def test_a_long_hunk_is_shown_from_shortly_before_the_lines_of_a_comment():
    old, new = ("".join(f"{call}({n})\n" for n in range(1, 501)) for call in ("step", "leap"))
    rows = diff_of({"app.py": (old, new)}, 400, range(300, 301)).splitlines()
    assert rows[2:4] == ["(cut)", "-step(291)"] and "-step(300)" in rows


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"source": "x", "log": "Failed"}, "evidence.jsonl:2: It has no `comment`"),
        (REVIEW | {"after": 7}, "evidence.jsonl:2: `after` is not a string"),
        (REVIEW | {"commit": "f" * 40}, "evidence.jsonl:2: This clone has no commit"),
        ("A sentence", "evidence.jsonl:2"),
        (REVIEW, "Two records have the source"),
    ],
)
def test_a_bad_record_is_named(project, record, expected):
    assert expected in kb("learn", "--reviews", write(project, REVIEW, record), code=1).err


def test_an_empty_file_is_a_failed_export_and_an_empty_list_is_not(project):
    assert "is empty" in kb("learn", "--reviews", write(project), code=1).err
    assert "nothing new" in kb("learn", "--reviews", write(project, [])).err


def test_a_file_for_secrets_is_only_named(project):
    file = write(project, REVIEW | {"file": ".env", "before": "COLOUR=maroon", "after": None})
    sheet = kb("learn", "--reviews", file, "--worksheet").out
    assert ".env (changed, and not shown)" in sheet
    assert "maroon" not in sheet


def test_without_gh_it_says_what_to_do(project, tmp_path, monkeypatch):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setitem(os.environ, "PATH", str(tmp_path))
    assert "gh auth login" in kb("learn", "--reviews", code=1).err
    assert "not a day" in kb("learn", "--ci", "2026-02-30", code=2).err
