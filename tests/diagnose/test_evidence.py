"""Which lines of a log are its error, and when two logs have the same one."""

import pytest

from kb.diagnose.compare import compare
from kb.diagnose.diagnosis import diagnose

HEADLINES = {
    "apk": (
        "ERROR: unsatisfiable constraints:\n  {0} (missing):\n    required by: world[{0}]",
        ("frobd", "quuxlib"),
    ),
    "push rules": (
        "remote: error: GH013: Repository rule violations found for refs/heads/main.\nremote:\n"
        "remote: - {}\nremote:\nerror: failed to push some refs to 'example.com:a/b.git'",
        ("Changes must be made through a pull request.", "Commits must have verified signatures."),
    ),
    "link": (
        "error: linking with `cc` failed: exit status: 1\n  |\n  = note: cc -m64 a.o\n"
        "  = note: ld: error: unable to find library {}\n"
        "          collect2: error: ld returned 1 exit status",
        ("-lfrob", "-lquux"),
    ),
    "build script": (
        "error: failed to run custom build command for `shop v0.1.0`\n"
        "note: To improve backtraces, set a variable\n\nCaused by:\n"
        "  process didn't exit successfully: `/t/build-script` (exit status: 101)\n  --- stderr\n"
        "  thread 'main' panicked at build.rs:1:11:\n  {}",
        ("the schema compiler is too old", "the signing key must be set"),
    ),
    "apt": (
        "The following packages have unmet dependencies:\n"
        " shop : Depends: {} (>= 1.2) but it is not installable\n"
        "E: Unable to correct problems, you have held broken packages.",
        ("libfrob", "libquux"),
    ),
    "pip": ("ERROR: No matching distribution found for {}==1.0", ("frobnicate", "quuxify")),
    "configure": ("configure: error: {} not found", ("yasm", "gperf")),
    "advice": ("configure: error: a tool is missing. Please install {}", ("yasm", "gperf")),
    "latex": ("! LaTeX Error: File `{}.sty' not found.", ("frob", "quux")),
    "a module's attribute": ("AttributeError: module '{}' has no attribute 'a'", ("frob", "quux")),
    "one code": (
        "a.ts(1,2): error TS2322: Type '{}' is not assignable to type '{}'.",
        (("Order", "Cart"), ("Buffer", "Blob")),
    ),
}
FAILED_TESTS = {
    "pytest": "____ test_{0} ____\n\n>   assert a == 3\nE   assert 4 == 3\n\n1 failed in 0.1s",
    "unittest": "FAIL: test_{0} (t.T.test_{0})\nAssertionError: 1 != 2\n\nFAILED (failures=1)",
    "go": "--- FAIL: Test_{0} (0.01s)\n    a_test.go:12: got 4, want 3\nFAIL\tex.com/a/b\t0.02s",
    "jest": "FAIL src/a.test.js\n  ● Cart › {0}\n\n    expect(received).toBe(expected)",
    "mocha": "  1) Cart\n       {0}:\n     AssertionError: expected 4 to equal 3",
    "minitest": "  1) Failure:\nCartTest#test_{0} [a_test.rb:12]:\nExpected false to be truthy.",
    "rspec": "  1) Cart {0}\n     Failure/Error: expect(a).to eq(3)\n\n       expected: 3",
    "junit": "{0}(a.CartTest)  Time elapsed: 0.01 sec  <<< FAILURE!\njava.lang.AssertionError",
    "cargo": "---- {0} stdout ----\nthread '{0}' panicked at src/a.rs:1:3:\nassertion failed: a",
}


def same(one, other):
    return compare(diagnose(one), diagnose(other)).same


def assert_different(one, other):
    assert len({diagnose(one).fingerprint, diagnose(other).fingerprint} - {""}) == 2
    assert not same(one, other)


@pytest.mark.parametrize("name", HEADLINES)
def test_one_wording_over_two_causes_is_two_errors(name):
    template, causes = HEADLINES[name]
    assert_different(*(template.format(*c if isinstance(c, tuple) else [c]) for c in causes))


@pytest.mark.parametrize("runner", FAILED_TESTS)
def test_a_failed_assertion_is_known_by_its_test(runner):
    adds, rounds = (FAILED_TESTS[runner].format(name) for name in ("adds", "rounds"))
    assert_different(adds, rounds)
    later_run = adds.replace("0.01", "7.35").replace(":12", ":90")
    assert diagnose(later_run).fingerprint == diagnose(adds).fingerprint


def test_one_heading_in_common_does_not_join_two_failed_tests():
    summary = "\n____ summary ____\nlint: commands failed"
    assert_different(
        *(FAILED_TESTS["pytest"].format(name) + summary for name in ("adds", "rounds"))
    )


def test_a_list_of_steps_is_no_list_of_tests():
    found = diagnose("To reproduce:\n1) Clone it\n2) Start it\n\nledger: volume is not sealed")
    assert found.key_lines == ("ledger: volume is not sealed",)


@pytest.mark.parametrize(
    "text",
    [
        "(eval):1: command not found: {}",
        "Error: spawn {} ENOENT",
        "npm ERR! code ENOENT\nnpm ERR! syscall spawn {}\nnpm ERR! errno -2",
        'Can\'t exec "{}": No such file or directory at run.pl line 1.',
        '  File "/usr/lib/python3.11/subprocess.py", line 9, in _execute_child\n'
        "FileNotFoundError: [Errno 2] No such file or directory: '{}'",
        "configure: error: {} not found",
    ],
)
def test_a_missing_command_is_one_error_whoever_reports_it(text):
    assert same(text.format("yasm"), "bash: line 1: yasm: command not found")
    assert not same(text.format("gperf"), "bash: line 1: yasm: command not found")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("zsh: no matches found: app/[id]/page.tsx", "(eval):1: no matches found: pulls?page=2"),
        ("⨯ the ledger needs a boundary", "Building (5/8)  [==  ] ⨯ the ledger needs a boundary"),
        ("Error: P1003: the ledger is sealed", "Error: P1003\n\nthe ledger is sealed"),
    ],
)
def test_one_mistake_has_one_fingerprint(one, other):
    assert diagnose(one).fingerprint == diagnose(other).fingerprint != ""


SURVIVED = 'ERROR:  database "shop_test" does not exist'
PROGRESS = "".join(f"Installing part {number}\n" for number in range(9))
CAUSE = "Cannot seal the ledger volume"


@pytest.mark.parametrize(
    "log",
    [
        f"{SURVIVED}\n{PROGRESS}{CAUSE}\nmake: *** [all] Error 1",
        f'{SURVIVED}\n{PROGRESS}$ make\n{CAUSE}\nThe command "make" exited with 2.',
        f"error: the mirror timed out, retrying\n{CAUSE}\nmake: *** [all] Error 1",
        f"{CAUSE}\nmake: *** [all] Error 1\nE: Build failure (the worker died)",
        f"{CAUSE}\n+ rm -rf tmp\nProcess completed with exit code 1.",
        "FAILURE: Build failed with an exception.\n* What went wrong:\n"
        f"Execution failed for task ':app:seal'.\n> {CAUSE}\n\nBUILD FAILED in 3s",
        f"Upgrading broke it, nothing works\n```\n{CAUSE}\n```\nDowngrading failed too",
    ],
)
def test_what_stopped_the_run_outranks_what_it_survived_and_what_followed(log):
    assert diagnose(log).key_lines == (CAUSE,)


def test_what_passing_tests_log_is_not_the_error():
    log = f"{SURVIVED}\n" + FAILED_TESTS["mocha"].format("adds")
    assert diagnose(log).key_lines[:2] == ("1) Cart", "adds:")


def test_last_words_of_no_known_shape_are_similar_at_best():
    log = f"{SURVIVED}\n{PROGRESS}$ check\n{{}}\nexit status 1"
    unsorted = log.format("the link list is out of order")
    assert diagnose(unsorted).key_lines == ("the link list is out of order",)
    assert diagnose(unsorted).fingerprint == ""
    assert same(unsorted, unsorted)
    assert not same(unsorted, log.format("the archive checksum has changed"))


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ('Error: the token request was refused: {{"error":"{}"}}', "bad_grant", "bad_client"),
        ("Error: EACCES: permission denied, mkdir '{}'", "/usr/lib/node", "/srv/shop/tmp"),
        ("error: cannot open the ledger\nerror: {}", "the volume is sealed", "the quota is full"),
    ],
)
def test_exact_takes_in_all_that_may_be_the_cause(template, one, other):
    assert len({diagnose(template.format(cause)).fingerprint for cause in (one, other)}) == 2
