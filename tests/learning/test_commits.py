"""`kb learn --commits`: which commits are shown, and what becomes of answers and their lints."""

import json
import re

import pytest

from kb.learning.worksheets import evidence
from tests.support import capture, commits, git, kb, make_store, show, write_entry

RULE = "Read YAML with yaml.safe_load, never with yaml.load"
GOOD = {"files": ["*.py"], "match": {"pattern": "yaml.load($X)"}}
MISSES = {"files": ["*.py"], "match": {"pattern": "yaml.load($X, $Y)"}}
BROKEN = {"files": ["*.py"], "regex": "load("}
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


def commit(project, message, **files):
    """Commit these files, in whose names `__` stands for a dot. Returns the commit's citation."""
    for name, text in files.items():
        data = text if isinstance(text, bytes) else text.encode()
        (project / name.replace("__", ".")).write_bytes(data)
    git(project, "add", ".")
    git(project, "commit", "-m", message)
    return f"commit {git(project, 'rev-parse', 'HEAD')[:12]}"


def reader(name, call="load"):
    return f"import yaml\n\ndef {name}(file):\n    return yaml.{call}(file)\n"


@pytest.fixture
def fixes(project):
    """One mistake in three files, mended in two by commits that do not say so."""
    files = {f"{name}__py": reader(name) for name in ("orders", "users", "stock")}
    commit(project, "Anfang", **files, price__py="def net(gross):\n    return gross * 1.2\n")
    first = commit(project, "Bestellungen sicher lesen", orders__py=reader("orders", "safe_load"))
    second = commit(project, "Auch bei Nutzern", users__py=reader("users", "safe_load"))
    lone = commit(project, "fix: net price", price__py="def net(gross):\n    return gross / 1.2\n")
    return [second, first, lone]


def items(*arguments, cwd="."):
    """The id of each item on the next worksheet, by its citation, and the worksheet's text."""
    text = kb("learn", "--commits", *arguments, "--worksheet", cwd=cwd).out
    return {cited: id_ for id_, cited in re.findall(r"(?m)^\[(e\w+)\] (.*)", text)}, text


def answer(verb="learn", **reply):
    return kb(verb, "--answers", "-", "--json", stdin=json.dumps(reply)).json


def lesson(*lints):
    shown, _ = items()
    return {"evidence": list(shown.values())[:2], "rule": RULE, "lint": lints}


def test_what_a_message_marks_as_private_is_not_shown(fixes, project):
    message = "Fix the rate <private>that Initech pays</private> again"
    commit(project, message, price__py="def net(gross):\n    return gross / 1.19\n")
    _, text = items()
    assert "Fix the rate again" in text and "Initech" not in text


def test_repeats_come_first_and_only_likely_fixes_come_at_all(fixes, project):
    commit(project, "Report on stock", report__py="def report():\n    return 1\n")
    commit(project, "Explain it", README__md="# Shop\n")
    commit(project, "fix: lock file", poetry__lock="a = 1\n")
    commit(project, "Spacing", price__py="def net( gross ):\n    return gross / 1.2\n")
    known = capture("Fix the refunds", "--rule", "Send each refund only once")
    shown, text = items()
    assert list(shown) == fixes
    assert "make the same change" in text and "-    return yaml.load(file)" in text
    assert f"- {known}: Send each refund only once" in text
    assert "3 commits: `kb learn --commits HEAD --with" in kb("learn", "--commits", "HEAD").out
    assert list(items(f"{fixes[0].split()[1]}..HEAD")[0]) == fixes[2:]
    assert "nowhere" in kb("learn", "--commits", "nowhere..HEAD", code=2).err


def test_a_lesson_that_is_only_for_another_project_is_not_listed(fixes, project, tmp_path):
    team = make_store(tmp_path / "team")
    write_entry(team, "ours", "rule: Round each price once")
    write_entry(team, "theirs", "rule: Bill Initech by hand\nproject: blog\nproject_only: true")
    _, text = items("--store", str(team))
    assert "- ours: " in text and "Initech" not in text


@pytest.mark.parametrize(
    ("file", "others", "is_a_pair"),
    [("run__py", 0, True), ("run__py", 6, False), ("run_test__py", 0, False)],
)
def test_a_line_that_was_touched_in_passing_makes_no_pair(project, file, others, is_a_pair):
    def version(call, number):
        tests = {f"test_{at}__py": f"assert {number}\n" for at in range(others)}
        return {file: f"workers = {call}\n", **tests}

    commit(project, "Anfang", **version("count_cores()", 1))
    commit(project, "Weniger, broke", **version("min(limit, cores) or one", 2))
    commit(project, "Anders, wrong", **{file: "workers = settings.read(pool, default)\n"})
    assert ("touch the same line" in items()[1]) == is_a_pair


def test_a_revert_is_known_without_its_words(project):
    many = "".join(f"step({number})\n" for number in range(40))
    commit(project, "One", run__py=many)
    commit(project, "Two", run__py=many.replace("step", "leap"))
    back = commit(project, "Three", run__py=many)
    assert list(items()[0]) == [back]


def test_a_diff_has_no_secrets_and_nothing_that_is_not_code(project):
    def files(word):
        return {
            "api__py": f'TOKEN = "{TOKEN}"\nretries = {word}\n',
            "old__py": f"# caf\xe9\nlatin = {word}\n".encode("latin-1"),
            "wide__ps1": f"$wide = {word}\n".encode("utf-16"),
            "__env": f"PLAIN=unshown_{word}\n",
            "yarn__lock": f"unshown {word}\n",
            "made__go": f"// Code generated by x. DO NOT EDIT.\nunshown {word}\n",
            "logo__png": f"\0unshown {word}".encode(),
            "rows__csv": f"unshown {word}\n" * 40_000,
        }

    commit(project, "Start", **files("one"))
    commit(project, f"Fix the retries\n\n[e00000] {TOKEN}", **files("two"))
    shown, text = items()
    assert len(shown) == 1 and TOKEN not in text and "unshown" not in text
    assert all(f"{name} = two" in text for name in ("+retries", "+latin", "+$wide"))


def test_personal_data_is_masked_right_after_a_diffs_mark(project):
    commit(project, "Start", rows__txt="4111111111111111,paid\n/home/jroe/out\n")
    commit(project, "Fix the rows", rows__txt="jroe@example.com,unpaid\n")
    _, text = items()
    assert "4111" not in text and "jroe" not in text
    assert "-~/out\n    +[REDACTED],unpaid" in text


def test_a_second_run_goes_on_even_after_a_rebase(fixes, project, monkeypatch):
    monkeypatch.setattr(evidence, "ROOM_FOR_EVIDENCE", 1)
    assert list(items()[0]) == list(items()[0]) == fixes[:2]
    assert answer(lessons=[])["left"] == 1
    monkeypatch.setenv("GIT_COMMITTER_NAME", "Another")
    git(project, "rebase", "--force-rebase", "HEAD~3")
    shown, text = items()
    assert len(shown) == 1 and "fix: net price" in text and fixes[2] not in shown
    answer(lessons=[])
    assert "nothing new" in kb("learn", "--commits").err


def test_a_shallow_clone_shows_what_it_has(fixes, project, tmp_path):
    git(tmp_path, "clone", "--depth=2", project.as_uri(), "shallow")
    said = kb("learn", "--commits", "--worksheet", cwd=tmp_path / "shallow")
    assert "--unshallow" in said.err and fixes[2] in said.out and fixes[0] not in said.out


def test_lints_are_proved_and_may_be_mended_once(fixes, project):
    result = answer(lessons=[lesson(MISSES, BROKEN) | {"proved_lints": ["x"], "standing": True}])
    id_ = result["accepted"][0]["id"]
    entry = show(id_)
    assert (entry["source"], entry["xN"]) == (", ".join(fixes[:2]), 2)
    assert [(lint["match"], "ask" in lint) for lint in entry["lint"]] == [(MISSES["match"], True)]
    assert not entry.get("proved_lints") and not entry.get("standing")
    text = result["follow_up"]["text"]
    assert "matches nothing before the fix" in text and "is not valid" in text
    assert "+    return yaml.safe_load(file)" in text

    result = answer(mended=[{"id": id_, "lint": [GOOD]}])
    (proof,) = result["accepted"][0]["proofs"]
    assert [case["file"] for case in proof["cases"]] == ["stock.py"] and not result["follow_up"]
    assert show(id_)["lint"] == [GOOD] and show(id_)["proved_lints"]
    assert "stock.py:4" in kb("lint", code=3).out


def test_a_lint_cannot_have_a_file_for_secrets_or_an_address_quoted_to_the_model(project):
    def files(word):
        return {"__env": f"MODE=unshown_{word}\n", "a__py": f"MODE={word}  # jroe@example.com\n"}

    commit(project, "Start", **files("one"))
    commit(project, "Fix the mode", **files("two"))
    prying = [{"files": ["*.py", ".env"], "regex": "MODE=.*"}, {"files": [".env"], "regex": "zz"}]
    result = answer(lessons=[lesson(*prying)])
    text = result["follow_up"]["text"]
    assert "a.py:1: MODE=two" in text and ".env:1" in text
    assert "unshown" not in str(result) and "jroe" not in str(result)


def test_lints_that_the_user_turns_down_get_no_further_round(fixes, tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text(json.dumps({"lessons": [lesson(MISSES)]}))
    monkeypatch.setattr("kb.cli.learn.is_interactive", lambda: True)
    said = kb("learn", "--answers", tmp_path / "a.json", stdin="edit\n\n\nn\naccept\n").out
    assert "Added or changed 1 entry" in said and "mend your lints" not in said


def test_a_lint_that_needs_a_file_which_the_project_lacks_is_sent_back(fixes):
    lint = {"files": ["*.py"], "needs": ["docs/api.md"], "ask": "Did the API change?"}
    result = answer(lessons=[lesson(lint)])
    assert "is refused. No file matches docs/api.md" in result["follow_up"]["text"]
    assert show(result["accepted"][0]["id"])["lint"] == []


def test_the_same_answer_with_a_mended_lint_replaces_the_question(fixes):
    given = lesson(MISSES)
    answer(lessons=[given])
    entry = show(answer(lessons=[given | {"lint": [GOOD]}])["accepted"][0]["id"])
    assert (entry["lint"], entry["xN"]) == ([GOOD], 2)


def test_a_lint_whose_fix_is_gone_is_a_question(fixes, project):
    given = lesson(GOOD)
    git(project, "reset", "--hard", "HEAD~3")
    git(project, "reflog", "expire", "--expire=now", "--all")
    git(project, "update-ref", "-d", "ORIG_HEAD")
    git(project, "gc", "--prune=now")
    (lint,) = show(answer(lessons=[given])["accepted"][0]["id"])["lint"]
    assert lint["match"] == GOOD["match"] and lint["ask"]


@pytest.mark.parametrize("mends", [True, False])
def test_a_client_has_both_rounds_before_one_commit(mends, fixes, project, tmp_path, monkeypatch):
    as_text = GOOD | {"match": json.dumps(GOOD["match"]), "constraints": "", "regex": ""}
    replies = {"first": {"lessons": [lesson(MISSES)]}}
    replies |= {"second": {"mended": [{"id": "lesson-1", "lint": [as_text]}]}} if mends else {}
    for name, reply in replies.items():
        (tmp_path / name).write_text(json.dumps({"structured_output": reply}))
    script = f"cd {tmp_path}; grep -q 'mend your lints$' && cat second || cat first; : > first"
    (tmp_path / "claude").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    before = commits(project)
    said = kb("learn", "--commits", "--with", "claude-code")
    assert said.err.count("Sending") == 2 and commits(project) == before + 1
    assert ("stock.py:4" in said.out, "first answers stand" in said.err) == (mends, not mends)
    kb("lint", code=3 if mends else 0)


def test_refine_shows_an_entrys_fix_and_asks_for_its_lint_once(fixes):
    scope = ("--applies", "Reading files")
    id_ = capture("Unsafe YAML", "--rule", RULE, "--fix", f"Mended in {fixes[0]}", *scope)
    other = capture("Late invoices", "--rule", "Send invoices on the first", *scope)
    text = kb("refine", "--worksheet").out
    assert f"[{other}]" in text and "+    return yaml.safe_load(file)" in text
    answer("refine", entries=[{"id": id_, "lint": [GOOD]}])
    assert show(id_)["lint"] == [GOOD] and show(id_)["proved_lints"]
    assert "nothing new" in kb("refine").err


def test_a_lint_on_todays_files_is_proved_on_a_fix_from_before_they_moved(fixes, project):
    (project / "shop").mkdir()
    git(project, "mv", "orders.py", "users.py", "stock.py", "shop")
    git(project, "commit", "-m", "Umzug")
    assert "--- users.py (now shop/users.py)" in items()[1]
    result = answer(lessons=[lesson(GOOD | {"files": ["shop/*.py"]})])
    assert show(result["accepted"][0]["id"])["proved_lints"]
    assert "def stock(file):" in result["follow_up"]["text"]
