import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.diagnose.conditions import ANYWHERE, CONDITIONS, LOOSE, STACK, condition_named
from kb.diagnose.diagnosis import SEVERITY_OF_CATEGORY, diagnose
from kb.diagnose.result import Diagnosis

TRACE = """Traceback (most recent call last):
  File "/srv/shop/main.py", line 4, in <module>
    raise_if_missing("error: not this line")
  File "/srv/shop/app/config.py", line 12, in load
    import yaml
ModuleNotFoundError: No module named 'yaml'
"""


def prefixed(prefix):
    return "".join(f"{prefix}{line}\n" for line in TRACE.splitlines())


def test_a_traceback_is_reported_in_full():
    found = diagnose(TRACE)
    assert found.key_lines == ("ModuleNotFoundError: No module named 'yaml'",)
    assert (found.error_type, found.technology) == ("ModuleNotFoundError", "python")
    assert (found.category, found.sub_category) == ("dependency", "module_not_found")
    assert found.locations == ("/srv/shop/app/config.py:12", "/srv/shop/main.py:4")
    assert found.files == ("/srv/shop/app/config.py", "/srv/shop/main.py")


WRAPPED = {
    "colour": TRACE.replace("ModuleNotFoundError", "\x1b[1;31mModuleNotFoundError\x1b[0m"),
    "timestamps": prefixed("2026-03-01T10:00:00.1234567Z "),
    "compose": prefixed("web-1  | "),
    "buildkit": prefixed("#9 1.204 "),
    "syslog": prefixed("Nov 14 08:54:31 box app[150]: "),
    "gh run view": prefixed("test (3.11)\tRun tests\t2026-03-01T10:00:00.1234567Z "),
    "gitlab": prefixed("2026-03-01T10:00:00.123456Z 01E "),
    "cloud build": prefixed('Step #2 - "test": '),
    "an unknown runner": prefixed("apps/web check: "),
    "an unknown runner's time": prefixed("runner-3 job/test 10:00:00 "),
    "quoted": prefixed("> "),
    "json": json.dumps({"level": "error", "msg": "task failed", "exc_info": TRACE}),
    "escaped": repr(TRACE),
    "one line": " ".join(TRACE.split()),
    "windows": TRACE.replace("/srv/shop/", "C:\\Users\\Jo Ng\\").replace("\n", "\r\n"),
    "make": f"0 errors\nwarning: no .env file\n{TRACE}make: *** [Makefile:3: check] Error 1\n",
    "chained": f"{TRACE}\nThe above exception was the direct cause of the following exception:\n\n"
    'Traceback (most recent call last):\n  File "a.py", line 1\nRuntimeError: step failed\n',
    "report": f"I can't start it, and my build failed:\n```\n{TRACE}```\nHow do I fix this error?",
    "inline": "When I run `app` I get `ModuleNotFoundError: No module named 'yaml'` every time",
}


@pytest.mark.parametrize("name", WRAPPED)
def test_wrappers_do_not_change_the_fingerprint(name):
    assert diagnose(WRAPPED[name], "make test").fingerprint == diagnose(TRACE).fingerprint != ""


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ('ERROR:  relation "{}" does not exist', "users", "order_items"),
        ("fatal: The current branch {} has no upstream branch.", "spike", "fix/login"),
        ("TypeError: Cannot read properties of undefined (reading '{}')", "map", "id"),
        ("Error: lease {} expired at 10:00:03", "3f1c2a9e-7b40-4c55-9d1e-0a6b8c7d2e41", "a9f3b1c"),
        ("{}: error: expected ';' before 'return'", "src/a.c:3:1", "/home/x/b.c:77:10"),
    ],
)
def test_a_project_s_own_names_are_masked(template, one, other):
    first, second = diagnose(template.format(one)), diagnose(template.format(other))
    assert first.fingerprint == second.fingerprint != ""
    assert first.key_line == second.key_line


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("ModuleNotFoundError: No module named '{}'", "yaml", "toml"),
        ("Error: connect ECONNREFUSED 127.0.0.1:{}", "5432", "6379"),
        ("bash: {}: command not found", "pnpm", "poetry"),
        ("a.c:1:10: fatal error: {}: No such file or directory", "zlib.h", "png.h"),
        ("frob: error: cannot load plugin '{}'", "spell", "lint"),
        ("Error: bucket upload rejected with status {}", "401", "404"),
        ("KeyError: '{}'", "user_id", "price"),
    ],
)
def test_what_identifies_an_error_is_kept(template, one, other):
    prints = {diagnose(template.format(name)).fingerprint for name in (one, other)}
    assert len(prints - {""}) == 2


@pytest.mark.parametrize(
    "text",
    [
        *("", "Error 1", "exit status 1", "AssertionError", "1 test failed", "assert 3 == 4"),
        "Command timed out after 2m",
        "packer: error: missing files, aborting",
        "warning: the cache folder is missing\nmake: *** [Makefile:3: check] Error 1",
        "All 14 tests passed.\nCompiled with 0 errors\nDone in 3s\nListening on port 3000",
    ],
)
def test_a_generic_failure_has_no_fingerprint(text):
    assert diagnose(text).fingerprint == ""


def test_a_specific_message_needs_no_error_word():
    assert diagnose("webhook delivered twice within one billing window").fingerprint


def test_several_errors_in_one_log_are_all_found_and_the_first_leads():
    found = diagnose(
        "a.ts(1,2): error TS2554: Expected 3 arguments, but got 2.\n"
        "b.ts(3,4): error TS2307: Cannot find module 'zod'.\n"
    )
    assert [statement.code for statement in found.statements] == ["TS2554", "TS2307"]


@pytest.mark.parametrize(
    ("text", "category", "severity", "technology"),
    [
        ("Fatal error: Index out of range: file A.swift:3", "runtime", "high", "swift"),
        (
            "a.ts(1,2): error TS2322: Type 'A' is not assignable to type 'B'.",
            "type",
            "medium",
            "typescript",
        ),
        ("e: /a/Main.kt:1:5 Unresolved reference: viewModels", "build", "high", "kotlin"),
        ("Module not found: Error: Can't resolve 'fs' in '/a'", "dependency", "high", "webpack"),
        (
            "AssertionError: expected 1 to be 2\n at node_modules/vitest/a.js:1:2",
            "test",
            "high",
            "vitest",
        ),
        ("  1:7  error  'a' is never used  no-unused-vars", "lint", "medium", "eslint"),
        ("bash: ./deploy.sh: Permission denied", "permission", "low", "shell"),
        ("./a.go:3:1: syntax error: unexpected newline", "syntax", "high", "go"),
        (
            "PrismaClientInitializationError: Can't reach database server",
            "network",
            "high",
            "prisma",
        ),
        ('npm error Missing script: "dev"', "config", "low", "npm"),
        ("Cannot connect to the Docker daemon at unix:///d.sock", "docker", "high", "docker"),
        ("String to replace not found in file.", "edit", "medium", ""),
        ("fatal: not a git repository", "git", "medium", "git"),
        ("sqlite3.OperationalError: database is locked", "database", "high", "sqlite"),
        ("FATAL ERROR: JavaScript heap out of memory", "memory", "critical", "node"),
        ('thrown: "Exceeded timeout of 5 ms for a test.\nSee jestjs.io', "timeout", "high", "jest"),
    ],
)
def test_each_category(text, category, severity, technology):
    found = diagnose(text)
    assert (found.category, found.severity, found.technology) == (category, severity, technology)


def test_every_row_of_the_conditions_table_is_well_formed():
    names = [line.split()[0] for line in CONDITIONS.splitlines() if line[:1].isalpha()]
    assert len(names) == len(set(names))
    for condition in map(condition_named, names):
        assert condition.category in SEVERITY_OF_CATEGORY
        assert condition.reach in (ANYWHERE, STACK, LOOSE)


PIECES = [
    *TRACE.split(" "),
    *"\n'\"`{}[]():\\/",
    "\x1b[1m",
    "npm ERR! ",
    "```",
    '{"msg":',
    "cannot",
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=25), st.sampled_from(["", " "])
)
def test_any_text_is_diagnosed_and_survives_the_cache(pieces, glue):
    found = diagnose(glue.join(pieces))
    assert Diagnosis.from_dict(json.loads(json.dumps(found.as_dict()))) == found


def test_a_linter_that_ran_earlier_in_the_log_is_not_blamed():
    found = diagnose("+ mypy app\n" + "step done\n" * 10 + TRACE)
    assert (found.technology, found.category) == ("python", "dependency")


def test_messages_in_chinese_are_told_apart():
    texts = (
        "错误：无法连接数据库 /srv/a.db",
        "错误：无法连接数据库 /opt/b.db",
        "错误：磁盘空间不足",
    )
    one, moved, other = (diagnose(text).fingerprint for text in texts)
    assert one == moved != other


def test_a_contraction_cut_in_half_is_read():
    assert diagnose("error: n't open the ledger file").key_line.endswith("open the ledger file")
