"""The one reader of git's changes, on odd names, odd texts and odd settings."""

import sys

import pytest

from kb.core.environment import Environment
from kb.core.text import is_binary, text_of
from kb.store.git.changes import Hunk, read_commits, read_edits, read_hunks, read_hunks_by_commit
from kb.store.git.removals import Code
from kb.store.git.repository import Git
from kb.store.git.versions import added_lines
from tests.support import git

ODD_SETTINGS = {
    "diff.renames": "copies",
    "diff.mnemonicPrefix": "true",
    "diff.interHunkContext": "9",
    "diff.external": "false",
    "color.ui": "always",
    "log.showRoot": "false",
    "log.diffMerges": "combined",
}


@pytest.fixture
def code(tmp_path):
    git(tmp_path, "init", "-b", "main", "shop")
    return tmp_path / "shop"


def commit(code, files, message="Change"):
    for name, text in files.items():
        (code / name).write_bytes(text.encode())
    git(code, "add", "--all")
    git(code, "commit", "--allow-empty", "--allow-empty-message", "-m", message)


def reader(code):
    return Git(str(code), Environment())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such names")
@pytest.mark.parametrize("name", ["a b.py", "café.py", 'say "é".py', "a\\b.py", "a\tb\n.py", ":1"])
def test_a_file_keeps_its_name_and_its_lines(code, name):
    commit(code, {name: "old\n"})
    (code / name).write_text("new\n")
    assert added_lines(reader(code), "HEAD") == {name: ["new"]}
    assert [edit.path for edit in read_commits(reader(code))[0].edits] == [name]
    (code / name).unlink()
    assert read_hunks(reader(code)) == [Hunk(name, ["old"], [])]


def test_lines_that_look_like_a_patch_are_only_lines(code):
    lines = ["++ b/other", "diff --git a b", "@@ -1 +1 @@", "x" * 9000, "\0" + "f" * 40]
    commit(code, {"a.txt": "-- a/other\r\n"})
    commit(code, {"a.txt": "\r\n".join(lines)})
    assert [*read_hunks_by_commit(reader(code)).values()] == [
        [Hunk("a.txt", ["-- a/other"], lines)],
        [Hunk("a.txt", [], ["-- a/other"])],
    ]


def test_the_users_settings_change_nothing(code):
    commit(code, {"a.py": "1\n2\n3\n", "b.py": "moved\n"}, "")
    git(code, "switch", "-c", "side")
    git(code, "mv", "b.py", "c.py")
    commit(code, {"a.py": "one\n2\nthree\n"}, ":bug: Spell\n\nthem out")
    git(code, "switch", "main")
    git(code, "merge", "--no-ff", "side", "-m", "Merge")

    def everything():
        found, walk = reader(code), ("--first-parent", "-m")
        edits = read_edits(found, "main^", "main")
        return read_commits(found, *walk), read_hunks_by_commit(found, *walk), edits

    plain = everything()
    assert [len(each.edits) for each in plain[0]] == [3, 2]
    assert read_commits(reader(code), "side")[0].subject == ":bug: Spell"
    [move] = read_edits(reader(code), "--find-renames", "--diff-filter=R", "main^", "main")
    assert (move.moved_from, move.path) == ("b.py", "c.py")
    for key, value in ODD_SETTINGS.items():
        git(code, "config", key, value)
    assert everything() == plain


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_code_is_text_in_any_unicode_encoding(code, encoding):
    commit(code, {})
    (code / "seed.ps1").write_bytes("Invoke-Seed é\r\n".encode(encoding))
    assert added_lines(reader(code), "HEAD") == {"seed.ps1": ["Invoke-Seed é"]}
    assert Code(reader(code), ()).lacks({"Invoke-Seed", "gone"}) == {"gone"}
    commit(code, {})
    (code / "seed.ps1").write_bytes("Invoke-Seed é\r\nexit\r\n".encode(encoding))
    assert added_lines(reader(code), "HEAD") == {"seed.ps1": ["exit"]}


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\r", b"\0asm\1\0\0\0", b"\0\0\0\x18ftypmp42\0\0\0\0"]
)
def test_a_binary_file_has_no_text_even_if_it_starts_like_utf_16(data):
    assert is_binary(data)
    assert text_of(data) == ""
