import pytest

from kb.diagnose.output import complains, states_failure


@pytest.mark.parametrize(
    "output",
    [
        'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1\n',
        "TypeError: x is not a function\n    at main (/a/b.js:1:2)\n",
        "\x1b[31m==== 1 failed, 4 passed in 1.41s ====\x1b[0m\n",
        "Tests:       1 failed, 2 passed, 3 total\n",
        "src/a.ts(1,2): error TS2322: Type 'A' is not assignable to type 'B'.\n",
        "make: *** [Makefile:3: all] Error 1\n",
        "fatal: not a git repository\n",
        "bash: line 1: pnpm: command not found\n",
        "(eval):1: command not found: pnpm\n",
        "# example.com/shop\ncart/cart.go:12:5: undefined: total\n",
        " ERR_PNPM_NO_SCRIPT  Missing script: lint\n",
        " 12 pass\n 2 fail\n",
        "  1 failed\n    [chromium] › a.spec.ts:3:1 › pays\n  9 passed (2.3s)\n",
        "unknown flag: --stat\n\nUsage:  frob [flags]\n",
    ],
)
def test_a_tool_s_verdict_is_a_failure(output):
    assert states_failure(output)


@pytest.mark.parametrize(
    "output",
    [
        "",
        "Found 0 errors.\n✖ 2 problems (0 errors, 2 warnings)\n",
        'app.py:12:    raise ValueError("error: bad input")\n',
        "build.log:40:fatal: not a git repository\n",
        "+make: *** [Makefile:3: all] Error 1\n",
        "try {\n  run();\n} catch (error) {\n  return { error: error.message };\n}\n",
        "a1b2c3d Fix TypeError: x is not a function\n",
        "make: [Makefile:3: clean] Error 1 (ignored)\n",
        "Traceback (most recent call last):\nKeyError: 1\n==== 5 passed in 0.10s ====\n",
        "error: the queue is full\n    at add (a.ts:1:2)\n\n 12 pass\n 0 fail\n",
    ],
)
def test_a_mention_of_errors_is_not(output):
    assert not states_failure(output)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("cat: illegal option -- A\nusage: cat [-benstuv] [file ...]\n", True),
        ("first line\ncat: b.txt: No such file or directory\n", True),
        ("zsh: no matches found: *.log\n", True),
        ("ls: b.txt: No such file or directory\n", False),  # quoted from a log
        ("cat: a small animal\n", False),
        ("Tests: 2 failed\n", False),
    ],
)
def test_a_reader_fails_only_in_its_own_words_or_the_shell_s(output, expected):
    assert complains(output, {"cat", "head"}) is expected
