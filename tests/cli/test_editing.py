import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from tests.support import KB, capture, commits, ids, kb, make_store, show, write_entry


def use_editor(monkeypatch, tmp_path, old, new, then=""):
    script = tmp_path / "my editor.py"
    script.write_text(
        "import pathlib, subprocess, sys\npath = pathlib.Path(sys.argv[1])\n"
        f"path.write_text(path.read_text().replace({old!r}, {new!r}))\n{then}"
    )
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, str(script)]))


def on_terminal(*args, typed="", **variables):
    """What a terminal shows for a command, given what is typed."""
    terminal, device = pty.openpty()
    env = {**os.environ, "TERM": "xterm", **variables}
    process = subprocess.Popen([*KB, *args], stdin=device, stdout=device, stderr=device, env=env)
    os.close(device)
    os.write(terminal, typed.encode())
    shown = b""
    try:
        while chunk := os.read(terminal, 65536):
            shown += chunk
    except OSError:  # the other end has closed
        pass
    os.close(terminal)
    assert process.wait() == 0, shown
    return shown.decode()


def test_options_set_add_remove_and_clear(store):
    id_ = capture("T", "--tag", "a,b", "--cause", "Old")
    kb("edit", id_, "--title", "U", "--tag", "c", "--remove-tag", "a", "--cause", "")
    entry = show(id_)
    assert (entry["title"], entry["tags"], entry["cause"], entry["xN"]) == ("U", ["b", "c"], "", 1)
    assert "title or a rule" in kb("edit", id_, "--title", "", code=2).err


def test_the_editor_keeps_comments_and_a_bump_made_meanwhile(store, tmp_path, monkeypatch):
    id_ = capture("T", "--rule", "Old")
    bump = f"subprocess.run({[*KB, 'capture', 'T', '--tag', 'meanwhile']!r})"
    use_editor(monkeypatch, tmp_path, "rule: Old", "# a note\nrule: New", bump)
    kb("edit", id_)
    assert (show(id_)["rule"], show(id_)["xN"], show(id_)["tags"]) == ("New", 2, ["meanwhile"])
    assert "# a note\n" in (store / f"mistakes/{id_}.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("severity: medium", "severity: dire", "Unknown severity"), (" captured by", "", "History")],
)
def test_an_invalid_edit_is_not_saved_and_not_lost(store, tmp_path, monkeypatch, old, new, cause):
    id_ = capture("T")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    use_editor(monkeypatch, tmp_path, old, new)
    message = kb("edit", id_, code=1).err
    [kept] = tmp_path.glob("kb-*.md")
    assert cause in message
    assert str(kept) in message
    assert (commits(store), show(id_)["severity"]) == (2, "medium")


def test_capture_prompts_on_a_terminal(store):
    on_terminal("capture", typed="Asked\nThe rule\n\nThe fix\n\na, b\nwhat\nh\n")
    entry = show("asked")
    assert (entry["rule"], entry["fix"], entry["tags"], entry["severity"]) == (
        "The rule",
        "The fix",
        ["a", "b"],
        "high",
    )


def test_colour_is_for_terminals_that_want_it(store):
    capture("T")
    assert "\x1b[" in on_terminal("list")
    assert "\x1b[" not in on_terminal("list", NO_COLOR="1") + kb("list").out


def test_long_work_shows_a_progress_bar_on_a_terminal(store):
    for n in range(250):
        write_entry(store, f"e{n}", f"title: Mistake {n}")
    assert "Reading store" in on_terminal("list", "--severity", "low")


def test_list_filters(store):
    a = capture("A", "--severity", "high", "--tag", "x", "--tag", "y", "--category", "Deploy")
    b = capture("B", "--tag", "x", "--project", "shop", "--author", "api-agent")
    kb("archive", c := capture("C"))
    assert ids("list") == ids("list", "--tag", "X") == [a, b]
    assert ids("list", "--all") == [a, b, c]
    assert ids("list", "--status", "archived,fixed") == [c]
    assert ids("list", "--severity", "major") == ids("list", "--category", "deploy") == [a]
    assert ids("list", "--project", "shop") == ids("list", "--author", "api-agent") == [b]
    assert ids("list", "--tag", "x", "--tag", "y") == [a]
    assert "active, fixed" in kb("list", "--status", "open", code=2).err


def test_export_then_import_gives_equal_entries(store, tmp_path):
    id_ = capture("A", "--error", "KeyError: 'x'", "--guard", "rm -rf", "--visibility", "public")
    kb("feedback", id_, "--failed", "Waiting", "--better", "Line one\n\n## two")
    write_entry(
        store, "hand", "---\nrule: R\nxN: 3\nown: {a: [1, b]}\n---\nIntro\n\n## Links\n\nx\n"
    )
    kb("merge", "hand", merged := capture("B"))
    kb("archive", "hand", "--reason", "fixed")
    kb("export", "-o", file := tmp_path / "all.jsonl")
    other = make_store(tmp_path / "other")
    kb("import", file, cwd=other)
    assert kb("export", cwd=other).out == file.read_text()
    assert show(merged, other)["xN"] == 4
    assert kb("import", file, "--json", cwd=other).json["imported"] == []
    assert commits(other) == 2
    assert [json.loads(line)["id"] for line in kb("export", "--public").out.splitlines()] == [id_]


def test_import_keeps_ids_counts_and_dates_and_reports_what_it_skips(store, tmp_path):
    records = [
        {"id": "m1", "title": "Same", "xN": 7, "first_seen": "2025-03-04", "command": "make"},
        {"id": "m2", "title": "Same", "failed_approaches": ["Waiting"]},
        {"id": "../escape", "title": "Bad id"},
        {"id": "m1", "title": "Repeated id"},
        {"title": "Too big", "fix": "word " * 300_000},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert kb("import", tmp_path / "in.jsonl", "--dry-run", "--json").json["imported"][:2] == [
        "m1",
        "m2",
    ]
    assert commits(store) == 1
    result = kb("import", tmp_path / "in.jsonl", "--json").json
    assert result["imported"] == ["m1", "m2"]
    assert [skip["source"][-1] for skip in result["skipped"]] == ["3", "4", "5"]
    entry = show("m1")
    assert (entry["xN"], entry["first_seen"], entry["commands"]) == (7, "2025-03-04", ["make"])


@pytest.mark.parametrize("folder", ["", "mistakes"])
def test_another_store_is_imported_whole(store, tmp_path, folder):
    for _ in range(2):
        capture("T", "--guard", "rm -rf")
    other = make_store(tmp_path / "other")
    kb("import", store / folder, cwd=other)
    assert kb("export", cwd=other).out == kb("export").out


def test_an_empty_visibility_does_not_share_a_private_entry(project):
    id_ = capture("Falcon", "--visibility", "private")
    assert "give team or public" in kb("edit", id_, "--visibility", "", code=2).err
    assert ids("list") == []
