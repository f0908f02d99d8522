"""Lints over texts and changes, with the real ast-grep."""

import os
import shutil
import time
from pathlib import Path

import pytest

from kb.core.lints import Check, fault_of, literals_of, spelt_out
from kb.lint.linter import Linter
from tests.support import kb

LOAD = {"files": ["*.py"], "match": {"pattern": "yaml.load($X)"}}
RAW = {"files": ["*.erb"], "regex": r"<%=\s*raw\b"}
NEEDS = {"files": ["settings.toml"], "needs": ["settings.example.toml"]}


def linter_of(*lints, **options):
    checks = [Check(spelt_out(lint), f"lesson-{at}", "A rule") for at, lint in enumerate(lints)]
    linter = Linter(checks, **options)
    linter.parses_all = True
    return linter


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def places(findings):
    return [(each.file.path, each.line) for each in findings if not each.is_ignored]


def found(linter, files):
    return places(linter.in_files((path, as_bytes(text)) for path, text in files.items()))


def brought(linter, change):
    sides = {path: (as_bytes(old), as_bytes(new)) for path, (old, new) in change.items()}
    return places(linter.in_change(sides))


def test_a_match_sees_code_and_not_comments_or_strings():
    code = '# yaml.load(a)\ntext = "yaml.load(b)"\nsettings = yaml.load(\n    file\n)\n'
    [finding] = linter_of(LOAD).in_files([("a.py", code.encode())])
    assert (finding.line, finding.end_line) == (3, 5)


@pytest.mark.parametrize(
    ("path", "pattern", "code"),
    [
        ("a.ts", "$A as any", "const a = b as any;"),
        ("a.tsx", "<Img $$$ />", "const a = <Img src={b} />;"),
        ("a.mjs", "eval($X)", "eval(text)"),
        ("a.rs", "$X.unwrap()", "fn f() { g().unwrap(); }"),
        ("a.go", "defer $X.Close()", "package a\nfunc f() { defer b.Close() }"),
        ("a.rake", "$X.html_safe", "name.html_safe"),
        ("Gemfile", "gem 'rails'", "gem 'rails'"),
        ("main.tf", 'acl = "public-read"', 'resource "a" "b" { acl = "public-read" }'),
        ("ci.yml", "run: make", "steps:\n  - run: make"),
    ],
)
def test_a_files_name_gives_its_language(path, pattern, code):
    linter = linter_of({"files": [path], "match": pattern})
    assert len(found(linter, {path: code})) == 1
    assert not linter.problems and not linter.skipped


@pytest.mark.parametrize(
    ("path", "pattern", "code"),
    [
        ("a.go", "log.Print($X)", "package a\nfunc f() { log.Print(g(1)) }\n"),
        ("a.c", "gets($X)", "void f() {\n  if (gets(line)) return;\n}\n"),
    ],
)
def test_a_call_is_found_where_its_pattern_alone_would_parse_as_something_else(path, pattern, code):
    linter = linter_of({"files": [path], "match": {"any": [{"pattern": pattern}]}})
    assert found(linter, {path: code}) == [(path, 2)]


def test_language_reads_a_file_that_has_no_extension():
    linter = linter_of({**LOAD, "files": ["bin/deploy"], "language": "python"})
    assert found(linter, {"bin/deploy": "yaml.load(a)"}) == [("bin/deploy", 1)]


def test_a_lint_on_a_folder_passes_over_its_notes_and_data():
    linter = linter_of({"files": ["src/"], "match": {"kind": "lambda"}})
    files = {"src/a.py": "f = lambda: 1", "src/a.json": "{}", "src/a.md": "a", "src/a.png": b"\0"}
    assert found(linter, files) == [("src/a.py", 1)]
    assert not linter.problems and not linter.skipped


def test_constraints_and_utils_go_beside_the_match():
    lint = {
        "files": ["*.py"],
        "match": {"pattern": "open($X)", "not": {"inside": {"matches": "kept", "stopBy": "end"}}},
        "constraints": {"X": {"kind": "string"}},
        "utils": {"kept": {"kind": "with_statement"}},
    }
    code = 'open(a)\nopen("b")\nwith open("c"):\n    pass\n'
    assert found(linter_of(lint), {"a.py": code}) == [("a.py", 2)]


def test_each_lint_sees_only_its_own_files():
    linter = linter_of({**LOAD, "ignores": ["tests/"]}, {"files": ["tests/"], "match": "print($X)"})
    code = "yaml.load(a)\nprint(a)\n"
    assert found(linter, {"a.py": code, "tests/b.py": code}) == [("a.py", 1), ("tests/b.py", 2)]


@pytest.mark.parametrize(
    "data",
    [
        b"a = 1\r\nyaml.load(a)\r\n",
        b"\xef\xbb\xbfa = 1\nyaml.load(a)\n",
        "a = 1\nyaml.load(a)\n".encode("utf-16"),
        "a = 'é'\nyaml.load(a)\n".encode("latin-1"),
        b"# ast-grep-ignore\nyaml.load(a)",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(data):
    linter = linter_of(LOAD, {"files": ["*.py"], "regex": r"^yaml\.load\(a\)$"})
    assert found(linter, {"a.py": data}) == [("a.py", 2)] * 2


def test_a_regex_is_placed_at_its_first_letter():
    linter = linter_of({"files": ["*.sh"], "regex": r"^\s*sudo\b"})
    assert found(linter, {"a.sh": "ls\n\n\n  sudo ls\n"}) == [("a.sh", 4)]


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("yaml.load(a)  # kb-ignore: lesson-0 our own file\nyaml.load(b)", [2]),
        ("# kb-ignore: lesson-0 our own file\nyaml.load(a)\nyaml.load(b)", [3]),
        ("# kb-ignore: lesson-0\n# kb-ignore: other why\nyaml.load(a)", []),
        ("# kb-ignore: other, lesson-0 why\nyaml.load(a)", []),
        ("yaml.load(\n    a\n)  # kb-ignore: lesson-0 why", []),
        ("yaml.load(a)  # kb-ignore: lesson-01 is another entry", [1]),
        ("yaml.load(a)  # kb-ignore: other lesson-0 is no reason", [1]),
    ],
)
def test_a_comment_silences_one_finding(code, lines):
    assert found(linter_of(LOAD), {"a.py": code}) == [("a.py", line) for line in lines]


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("a.py", "# Code generated by protoc. DO NOT EDIT."),
        ("a.py", "# @generated"),
        ("a.py", '"""This file is auto-generated."""'),
        ("a.py", "# Generated by the protocol buffer compiler.  DO NOT EDIT!"),
        ("a.min.js", ""),
        ("uv.lock", ""),
        (".kb/mistakes/a.md", ""),
    ],
)
def test_a_generated_file_is_skipped_unless_a_lint_names_it(path, header):
    files = {path: f"{header}\nsecret"}
    assert found(linter_of({"files": ["**"], "regex": "secret"}), files) == []
    assert found(linter_of({"files": [path], "regex": "secret"}), files) == [(path, 2)]


def test_a_file_that_only_speaks_of_generating_is_checked():
    code = '"""Checks the ids that are generated by the server."""\nyaml.load(a)'
    assert found(linter_of(LOAD), {"a.py": code}) == [("a.py", 2)]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"yaml.load(a)\0", "binary"),
        (b"yaml.load(a)\n" * 100_000, "1 MB"),
        (b"def f(:\n    yaml.load(a\nclass", "cannot be parsed"),
    ],
    ids=["binary", "huge", "half written"],
)
def test_a_file_that_cannot_be_checked_is_named(data, said):
    linter = linter_of(LOAD)
    assert ("b.py", 1) in found(linter, {"a.py": data, "b.py": "yaml.load(a)"})
    assert [*linter.skipped] == ["a.py"] and said in linter.skipped["a.py"]


@pytest.mark.parametrize(
    ("code", "is_named"),
    [
        ("interface Box<in out T> { size: ')' } // (", False),
        ("export default function (): { a: B };", False),
        ("const a = [1 2 eval b];", True),
        ("function f(a {", True),
    ],
)
def test_syntax_that_only_the_parser_lacks_is_not_held_against_a_file(code, is_named):
    linter = linter_of({"files": ["*.ts"], "match": {"pattern": "eval($X)"}})
    assert ("a.ts", 1) in found(linter, {"a.ts": f"eval(a);\n{code}\n"})
    assert bool(linter.skipped) == is_named


@pytest.mark.parametrize(
    ("lint", "said"),
    [
        ({"match": "a = 1\nb = 2"}, "Multiple AST nodes"),
        ({"match": "yaml.load(($X"}, "cannot be read as python"),
        ({"match": {"kind": "nothing"}}, "`nothing` is invalid"),
        ({"match": {"patern": "a"}}, "unknown field `patern`"),
        ({"match": "a", "language": "cobol"}, "no known language"),
        ({"match": "a", "files": ["*.sql"]}, "Use `regex`"),
        ({"match": ["a"]}, "must be a mapping"),
        ({"regex": "("}, "is not valid"),
        ({"regex": "(a{999}){999}"}, "repeats too much"),
        ({"regex": "a", "fix": "b"}, "`fix` is no key"),
        ({"regex": "a", "files": []}, "covers no file"),
        ({"regex": "a", "match": "a"}, "both"),
        ({}, "nothing to look for"),
    ],
)
def test_a_broken_lint_is_named_and_silences_no_other(lint, said):
    linter = linter_of({"files": ["*.py"], **lint}, LOAD)
    linter.verify()
    assert found(linter, {"a.py": "yaml.load(a)"}) == [("a.py", 1)]
    [(check, message)] = linter.problems.items()
    assert check.id == "lesson-0" and said in message


def nested(levels):
    """A rule that tries the level below it on every earlier item of a list."""
    below = nested(levels - 1) if levels else {"kind": "string"}
    return {"kind": "identifier", "follows": {**below, "stopBy": "end"}}


@pytest.mark.parametrize("slow", [{"regex": "(a|aa|a a)+(a|aa)*$"}, {"match": nested(5)}])
def test_a_runaway_lint_is_stopped_and_silences_no_other(slow):
    code = f"yaml.load({'a' * 60}!)\nyaml.load(b)\nitems = [{'b, ' * 300}]\n"
    others = [LOAD, {"files": ["*.py"], "regex": "items"}]
    linter = linter_of({"files": ["*.py"], **slow}, *others, deadline=time.monotonic() + 6)
    assert {("a.py", 2), ("a.py", 3)} <= set(found(linter, {"a.py": code}))
    assert [(check.id, why[:16]) for check, why in linter.problems.items()] == [
        ("lesson-0", "It took too long")
    ]


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        (None, "yaml.load(a)\n", [1]),
        ("yaml.load(a)\n", "b = 1\nyaml.load(a)\n", []),
        ("yaml.load(a)\n", "if b:\n    c = yaml.load(\n        a\n    )\n", []),
        ("yaml.load(a)\nb = 1\nc = 2\n", "b = 1\nc = 2\nyaml.load(a)\n", []),
        ("b = 1\nyaml.load(a)\n", "yaml.load(a)\nb = 1\nyaml.load(a)\n", [1]),
        ("yaml.load(a)\nb = 1\n", "yaml.load(a)\nb = 1\nyaml.load(a)\n", [3]),
        ("yaml.load(a)\nb = 1\n", "yaml.safe_load(a)\nb = 1\nyaml.load(c)\n", [3]),
        ("yaml.load(a)  # kb-ignore: lesson-0\n", "yaml.load(a)\n", [1]),
        ("yaml.load(a)\n", None, []),
        ("yaml.load(open('a'))\n", 'yaml.load(\n    open("a"),\n)\n', []),
    ],
)
def test_only_a_new_match_is_the_changes(before, after, lines):
    assert brought(linter_of(LOAD), {"a.py": (before, after)}) == [("a.py", n) for n in lines]


def test_code_that_moves_to_another_file_is_not_new():
    change = {"a.py": ("yaml.load(a)\n", None), "b.py": (None, "yaml.load(a)\nyaml.load(b)\n")}
    assert brought(linter_of(LOAD), change) == [("b.py", 2)]


def test_an_edit_inside_a_long_match_does_not_make_it_new():
    lint = {"files": ["*.py"], "match": {"kind": "class_definition"}}
    change = {"a.py": ("class A:\n    a = 1\n", "class A:\n    a = 2\nclass B:\n    pass\n")}
    assert brought(linter_of(lint), change) == [("a.py", 3)]


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        ("<b><%= raw a %></b>\n<hr>\n<p>\n", []),
        ("<%= a %>\n<hr>\n<%= raw b %>\n<p>\n", [3]),
        ("<hr>\n<p>\n  <%= raw a %>\n", []),
    ],
)
def test_a_regex_finding_is_known_by_its_place_or_its_line(after, lines):
    change = {"a.erb": ("<%= raw a %>\n<hr>\n<p>\n", after)}
    assert brought(linter_of(RAW), change) == [("a.erb", line) for line in lines]


def test_needs_speaks_only_of_a_change_that_lacks_the_other_file():
    linter, changed = linter_of(NEEDS), ("a = 1\n", "a = 1\nb = 2\n")
    assert brought(linter, {"settings.toml": changed}) == [("settings.toml", 2)]
    assert brought(linter, {"settings.toml": changed, "settings.example.toml": (None, None)}) == []
    assert brought(linter, {"other.toml": changed}) == []
    assert found(linter, {"settings.toml": "a = 1"}) == []


def test_needs_beside_a_pattern_is_about_new_matches():
    linter = linter_of({"files": ["*.py"], "match": "getenv($X)", "needs": [".env.example"]})
    assert brought(linter, {"a.py": ("getenv(a)\n", "getenv(a)\nb = 1\n")}) == []
    assert brought(linter, {"a.py": ("", "getenv(a)\n")}) == [("a.py", 1)]
    assert brought(linter, {"a.py": ("", "getenv(a)\n"), ".env.example": (None, None)}) == []


@pytest.mark.parametrize(
    ("rule", "literals"),
    [
        ({"pattern": "yaml.Safe_Load($LONG_NAME_HERE, $$$REST)"}, ["safe_load"]),
        ({"any": [{"pattern": "eval($X)"}, {"pattern": "exec($X)"}]}, ["eval", "exec"]),
        ({"kind": "call", "not": {"pattern": "print($X)"}}, [""]),
        ({"any": [{"pattern": "eval($X)"}, {"kind": "call"}]}, ["eval", ""]),
        ({"kind": "call", "has": {"pattern": "shell=True"}}, ["shell"]),
        ({"kind": "identifier", "regex": r"^(Dump|load)$"}, ["dump", "load"]),
        ({"kind": "identifier", "regex": r"\<id\>"}, [""]),
    ],
)
def test_only_words_that_every_match_has_can_spare_a_file(rule, literals):
    lint = {"files": ["*.py"], "match": rule}
    assert (fault_of(lint), literals_of(lint)) == ("", literals)


def test_without_ast_grep_a_regex_still_runs_and_the_doctor_tells(monkeypatch, tmp_path):
    assert "A trial lint found its match" in kb("doctor").out
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(tmp_path))
    monkeypatch.setattr("os.get_exec_path", lambda *_: [os.path.dirname(shutil.which("git")), "."])
    Path("ast-grep").touch(0o755)  # a project's own is never taken
    linter = linter_of(LOAD, RAW)
    assert found(linter, {"a.py": "yaml.load(a)", "a.erb": "<%= raw a %>"}) == [("a.erb", 1)]
    assert "ast-grep is missing" in linter.problems[linter.checks[0]]
    assert "ast-grep is missing" in kb("doctor", code=1).out
