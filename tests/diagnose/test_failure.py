import pytest

from kb.diagnose.failure import states_failure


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
    ],
)
def test_a_mention_of_errors_is_not(output):
    assert not states_failure(output)
