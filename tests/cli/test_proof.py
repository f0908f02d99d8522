"""Lints are proved at capture, and go whole through every route, on real repositories."""

import json
from pathlib import Path

import pytest

from kb import KnowledgeBase
from kb.actions.proof import project_paths, prove
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.core.errors import UsageError
from kb.core.lints import key_of
from tests.support import capture, git, kb, make_store, show, snapshot, write_entry

RAW = {"files": ["src/"], "match": {"pattern": "load_raw($X)"}}
PLAIN = {"files": ["*.erb"], "regex": r"<%=\s*plain\b", "ask": "Can a visitor's text reach this?"}
PAIR = {"files": ["settings.toml"], "needs": ["settings.example.toml"]}
MISTAKE, MENDED = "a = load_raw(text)\n", "a = load_safe(text)\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def commit():
    git(".", "add", "--all")
    git(".", "commit", "-m", "Change")


def given(*lints):
    return [word for lint in lints for word in ("--lint", json.dumps(lint))]


def proof_of(lint, *options):
    return kb("capture", "Raw load", *given(lint), *options, "--json").json["lints"][0]


def refusal_of(lint, *options):
    before = snapshot(".kb")
    said = kb("capture", "Raw load", *given(lint), *options, code=2).err
    assert snapshot(".kb") == before
    return said


@pytest.fixture
def code(project):
    write("src/app.py", MISTAKE)
    write("src/other.py", "\nb = load_raw(other)\n")
    write("settings.toml", "a = 1\n")
    commit()
    return project


def test_a_fix_proves_a_lint_and_the_other_cases_are_listed(code):
    write("src/app.py", MENDED)
    said = kb("capture", "Raw load", *given(RAW | {"quiet_on": [MENDED]})).out
    assert "is proved. It would have spoken on 1 of the last" in said
    assert "while the fix is fresh, and mend it.\n  src/other.py:2: b = load_raw(other)" in said
    assert show("raw-load")["proved_lints"] == [key_of(RAW)]
    assert "proved error on `load_raw($X)` in src/" in kb("show", "raw-load").out


def test_a_refusal_says_what_matched_and_writes_nothing(code):
    write("src/app.py", MENDED)
    too_wide = RAW | {"match": "$F($X)", "fires_on": [MISTAKE]}
    assert "After:\n  src/app.py:1: a = load_safe(text)" in refusal_of(too_wide)
    assert "took out:\n  src/app.py:1: a = load_raw(text)" in refusal_of(RAW | {"match": "f($X)"})
    assert "The fix changes src/app.py" in refusal_of(RAW | {"files": ["lib/"]})
    assert "it matches `load_raw(text)`" in refusal_of(RAW | {"quiet_on": [MISTAKE]})
    assert "does not fire on" in refusal_of(PLAIN | {"fires_on": ["<%= name %>"]})
    assert "is not valid" in refusal_of(PLAIN | {"regex": "("})
    assert "backspace" in refusal_of(PLAIN | {"regex": "\bplain"})
    assert "must be a mapping" in refusal_of(None)
    assert "no commit 'nowhere'" in refusal_of(RAW, "--fixed-in", "nowhere")
    assert "not valid JSON" in kb("capture", "Raw load", "--lint", "{files}", code=2).err


def test_without_a_fix_an_example_suffices_and_a_merge_can_prove_it_later(code):
    assert "no uncommitted change" in refusal_of(RAW)
    assert not proof_of(RAW | {"fires_on": [MISTAKE]})["proved"]
    git(".", "switch", "-c", "mend")
    write("src/app.py", MENDED)
    commit()
    git(".", "switch", "-")
    git(".", "merge", "--no-ff", "mend", "-m", "Merge")
    assert "matches nothing before" in kb("edit", "raw-load", "--fixed-in", "HEAD^", code=2).err
    assert kb("edit", "raw-load", "--fixed-in", "HEAD", "--json").json["lints"][0]["spoke_on"] == 1
    assert show("raw-load")["proved_lints"] == [key_of(RAW)]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/moved.py", MISTAKE),
        ("lib/app.py", MISTAKE),
        ("src/app.py", "a = load_raw(text\n"),
    ],
)
def test_hiding_a_mistake_is_no_fix(code, path, text):
    Path("src/app.py").unlink()
    write(path, text)
    commit()
    assert "1 time before the fix, and 1 after" in refusal_of(RAW, "--fixed-in", "HEAD")


def test_an_error_that_speaks_on_over_ten_commits_can_only_be_a_question(code):
    for number in range(10):
        write(f"src/more{number}.py", f"load_raw({number})\n" * 3)
        commit()
    write("src/app.py", MENDED)
    assert "spoken on 11 of the last" in refusal_of(RAW)
    said = kb("capture", "Raw load", *given(RAW | {"ask": "Is it trusted?"})).out
    assert "31 other cases" in said and "and 11 more" in said and "ask: Is it trusted?" in said
    assert show("raw-load")["proved_lints"] == []


def test_needs_is_proved_by_the_change_that_was_missing(code):
    assert "does not change settings.example.toml" in refusal_of(PAIR, "--fixed-in", "HEAD")
    assert not proof_of(PAIR)["proved"]
    write("settings.example.toml", "a = 0\n")
    examples = {"fires_on": ["settings.toml"], "quiet_on": ["settings.toml settings.example.toml"]}
    assert proof_of(PAIR | examples)["proved"]
    assert show("raw-load")["lint"] == [PAIR | examples]


def test_a_lesson_about_secrets_keeps_its_pattern_and_no_secret(code):
    key = "AKIA" + "Q3EGRT5YHN8UJM2K"
    write("src/keys.py", f'key = "{key}"\n')
    assert "looks like a secret" in (said := refusal_of({"files": ["*.py"], "regex": key}))
    shape = {"files": ["*.py"], "regex": "AKIA[0-9A-Z]{16}"}
    proof = proof_of(shape | {"fires_on": [key]})
    assert proof["case_count"] == 1 and key not in json.dumps(proof) + said
    assert show("raw-load")["lint"] == [shape]


def test_a_full_path_is_stored_from_the_projects_root(code):
    write("src/app.py", MENDED)
    proof = proof_of(RAW | {"files": [str(code / "src/app.py"), "/lib/"]})
    assert proof["proved"] and show("raw-load")["lint"][0]["files"] == ["src/app.py", "/lib/"]


def test_a_refusal_quotes_no_part_of_a_secret(code):
    write("src/app.py", f"get('{'x ' * 90}ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6')\n")
    commit()
    write("src/app.py", MENDED)
    assert "The fix took out" in (said := refusal_of(RAW)) and "ghp_" not in said


def test_a_recurrence_on_a_branch_adds_its_lint_and_undo_takes_it_back(code):
    id_ = capture("Raw load", *given(PLAIN))
    git(".", "branch", "before")
    git(".", "switch", "-c", "work")
    write("src/app.py", MENDED)
    assert proof_of(RAW)["proved"]
    assert (show(id_)["lint"], show(id_)["xN"]) == ([PLAIN, RAW], 2)
    assert "adds a lint: proved error on `load_raw($X)`" in kb("diff", "before").out
    kb("undo")
    assert (show(id_)["lint"], show(id_)["proved_lints"], show(id_)["xN"]) == ([PLAIN], [], 1)


def test_lints_are_changed_and_removed(code):
    write("src/app.py", MENDED)
    id_ = capture("Raw load", *given(RAW, PLAIN))
    commit()
    git(".", "branch", "before")
    narrower = RAW | {"ignores": ["src/other.py"]}
    kb("edit", id_, "--remove-lint", key_of(RAW), *given(narrower), "--remove-lint", PLAIN["regex"])
    assert (show(id_)["lint"], show(id_)["proved_lints"]) == ([narrower], [])
    changed, removed = (row["message"] for row in kb("diff", "before", "--json").json["changes"])
    assert changed.startswith("changes a lint: proved error") and "src/other.py" in changed
    assert removed.startswith("removes a lint: question")
    assert key_of(narrower) in kb("edit", id_, "--remove-lint", "typo", code=2).err


def test_python_proves_too_and_cannot_claim_a_proof(code):
    write("src/app.py", MENDED)
    with KnowledgeBase.open() as base:
        id_ = base.capture("Raw load").id
        assert base.edit(id_, add={"lint": [RAW]}).lints[0].cases[0].file == "src/other.py"
        base.edit(id_, lint=[RAW | {"ask": "Is it trusted?"}])
        with pytest.raises(UsageError, match="Only a proof"):
            base.edit(id_, proved_lints=[key_of(RAW)])
        assert base.show(id_).proved_lints == ()


def test_merged_entries_keep_all_lints_and_each_speaks_once(code):
    write("src/app.py", MENDED)
    one = capture("Raw load", *given(RAW | {"ask": "Is it trusted?"}, PLAIN))
    kb("merge", one, capture("Unsafe parsing", *given(RAW)))
    assert (len(show(one)["lint"]), show(one)["proved_lints"]) == (3, [key_of(RAW)])
    assert [each["level"] for each in kb("lint", "--json", code=3).json["findings"]] == ["error"]


@pytest.mark.parametrize("format", ["jsonl", "csv", "markdown"])
def test_lints_go_whole_through_export_and_import(code, tmp_path, format):
    write("src/app.py", MENDED)
    lints = [RAW | {"fires_on": ["if x:\n    load_raw('```é')"]}, PLAIN, PAIR]
    capture("Raw load", "--rule", "Use load_safe", "--visibility", "public", *given(*lints))
    file = tmp_path / f"out.{format.replace('markdown', 'md')}"
    for name, options in (("whole", ()), ("public", ("--public",))):
        file.write_text(kb("export", "--format", format, *options).out, encoding="utf-8")
        make_store(store := tmp_path / name)
        (id_,) = kb("import", file, "--json", cwd=store).json["imported"]
        assert show(id_, store)["lint"] == lints
        assert bool(show(id_, store)["proved_lints"]) == (name == "whole" and format != "markdown")


def test_an_import_cannot_claim_a_proof_or_hide_a_masked_pattern(code):
    secret = {"files": ["*.py"], "regex": 'password = "hunter2"'}
    record = {"id": "raw", "rule": "Use load_safe", "xN": 1, "proved_lints": [key_of(RAW)]}
    write("in.jsonl", json.dumps(record | {"lint": [RAW, secret]}))
    notes = kb("import", "in.jsonl", "--format", "kb", "--json").json["notes"]
    assert "looks like a secret" in notes[0]["message"]
    assert show("raw")["proved_lints"] == []
    assert "looks like a secret" in kb("lint", code=3).err


def test_check_names_each_faulty_lint_at_its_line(code):
    lints = [RAW | {"fires_on": [MISTAKE]}, RAW | {"fires_on": [MENDED]}, {"files": ["*.py"]}]
    items = "".join(f"\n  - {json.dumps(lint)}" for lint in lints)
    write_entry(".kb", "faulty", f"rule: Use load_safe\nlint:{items}")
    write_entry(".kb", "prose", "rule: Run the linter\nlint: run ruff")
    problems = kb("check", "--json", code=1).json["problems"]
    assert [(Path(each["file"]).stem, each["line"], each["level"]) for each in problems] == [
        ("faulty", 5, "error"),
        ("faulty", 6, "error"),
        ("prose", 3, "warning"),
    ]


def test_two_branches_that_each_add_a_lint_merge(code):
    id_ = capture("Raw load", *given(PLAIN))
    git(".", "switch", "-c", "work")
    kb("capture", "Raw load", *given(PAIR))
    git(".", "switch", "-")
    write("src/app.py", MENDED)
    kb("edit", id_, *given(RAW))
    commit()
    git(".", "merge", "work", "-m", "Merge")
    assert sorted(map(key_of, show(id_)["lint"])) == sorted(map(key_of, (PLAIN, PAIR, RAW)))
    assert (show(id_)["proved_lints"], show(id_)["xN"]) == ([key_of(RAW)], 2)


def test_a_new_file_is_not_taken_for_the_fix(code):
    write("src/notes.py", "a = 1\n")
    said = refusal_of(RAW)
    assert "no uncommitted change" in said and '"fires_on": ["CODE"]' in said


def test_of_several_fixes_the_one_that_proves_a_lint_counts(code):
    write("src/app.py", MENDED)
    commit()
    write("settings.toml", "a = 2\n")
    commit()
    with Workspace(Environment()) as workspace:
        [proved, refused] = prove(workspace, [RAW, RAW | {"match": "never($X)"}], ["HEAD", "HEAD~"])
        assert not any(path.startswith(".kb/") for path in project_paths(workspace))
    assert proved.proved and "The fix changes settings.toml" in refused.refusal
