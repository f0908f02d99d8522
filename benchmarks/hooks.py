"""Time whole hook processes beside `python -c pass`, with few guards and with many.

    python benchmarks/hooks.py [--guards 100 1000] [--runs 60] [--siblings 0]

Runs are interleaved, so that a busy machine slows the baseline as much as the hooks.

The budget before a tool, at 1,000 entries, is 3.5 times bare Python. Through the server it is 0.7,
which benchmarks/server.py measures.
"""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import kb

KB = shutil.which("kb", path=os.path.dirname(sys.executable))
HOOK = [KB, "hook", "claude-code"]
TELLING = "before a read, showing a rule"
BASELINE = "python -c pass"
GUARD_SHAPES = (
    "command: git push origin release-{} --force",
    "command: git checkout hotfix-{}-*",
    "path: src/part{}/**",
    r"regex: 'git\s+tag\s+v{}\b'",
)
SCOPED = "src/area1001/cart.py"
COMMAND = "cd api && git add -A && git commit -m 'Fix the cart total' && git push origin main"


def make_project(folder, guards):
    """A repository whose store has a guard and a scope in each entry."""
    subprocess.run(["git", "init", "-q", folder], check=True)
    mistakes = folder / ".kb/mistakes"
    mistakes.mkdir(parents=True)
    (folder / ".kb/kb.yaml").write_text("format: 1\n")
    for number in range(1000, 1000 + guards):
        guard = GUARD_SHAPES[number % len(GUARD_SHAPES)].format(number)
        scope = f"files: [src/area{number}/*.py, docs/page{number}.md]\ncode: [call{number}(]"
        text = f"---\nrule: Rule {number}\nseverity: high\n{scope}\nguards:\n  - {guard}\n---\n"
        (mistakes / f"mistake-{number}.md").write_text(text)
    subprocess.run([KB, "preflight", "warm up"], cwd=folder, check=True, capture_output=True)


def add_siblings(folder, count):
    """Other worktrees with the same entries. Every other one has also captured a guard."""
    git = ["git", "-C", folder, "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", "Start"], check=True)
    for number in range(count):
        tree = folder.with_name(f"task-{number}")
        subprocess.run([*git, "worktree", "add", "-q", tree], check=True)
        if number % 2 == 0:
            text = f"---\nrule: New {number}\nguards:\n  - command: git push fork-{number}\n---\n"
            (tree / f".kb/mistakes/new-{number}.md").write_text(text)


def payload(folder, event, session="quiet", tool="Bash", **fields):
    common = {"hook_event_name": event, "session_id": session, "cwd": str(folder)}
    return json.dumps({**common, "tool_name": tool, **fields}).encode()


def reading(folder, path):
    return {"tool": "Read", "tool_input": {"file_path": str(folder / path)}}


def cases(folder):
    command = {"tool_input": {"command": COMMAND}}
    passed = {"tool_response": {"stdout": "Everything up-to-date"}}
    piped = {"tool_input": {"command": "pytest -q 2>&1 | tail -5"}}
    piped["tool_response"] = {"stdout": "........ [100%]\n8 passed in 0.31s"}
    edit = {"file_path": str(folder / "src/cart.py"), "old_string": "a", "new_string": "b"}
    return {
        "before a command, no match": payload(folder, "PreToolUse", **command),
        "before an edit, no match": payload(folder, "PreToolUse", tool="Edit", tool_input=edit),
        "before a read, no match": payload(folder, "PreToolUse", **reading(folder, "src/cart.py")),
        "after a success": payload(folder, "PostToolUse", **command, **passed),
        "after a success behind a pipe": payload(folder, "PostToolUse", **piped),
        "after a success, a failure open": payload(
            folder, "PostToolUse", "stuck", **command, **passed
        ),
        "the same, behind a pipe": payload(folder, "PostToolUse", "stuck", **piped),
    }


def run(argv, given):
    started = time.perf_counter()
    output = subprocess.run(argv, input=given, capture_output=True, check=True).stdout
    return time.perf_counter() - started, output


def measure(folder, runs):
    guarded = {"command": "git push origin release-1000 --force"}
    assert b'"deny"' in run(HOOK, payload(folder, "PreToolUse", tool_input=guarded))[1]
    failure = {"tool_input": {"command": "make"}, "error": "Exit code 2\nKeyError: 'price'"}
    run(HOOK, payload(folder, "PostToolUseFailure", "stuck", **failure))
    jobs = {BASELINE: ([sys.executable, "-c", "pass"], b"")}
    jobs |= {name: (HOOK, given) for name, given in cases(folder).items()}
    seconds = {name: [] for name in (*jobs, TELLING)}
    for _ in range(runs):
        session = f"new-{len(seconds[BASELINE])}"
        jobs[TELLING] = (HOOK, payload(folder, "PreToolUse", session, **reading(folder, SCOPED)))
        for name, job in jobs.items():
            took, output = run(*job)
            assert bool(output) == (name == TELLING), output
            seconds[name].append(took)
    return {name: statistics.median(times) for name, times in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--guards", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--siblings", type=int, default=0)
    options = parser.parse_args()
    compileall.compile_dir(os.path.dirname(kb.__file__), quiet=1)  # as an install does
    for name in [name for name in os.environ if name.startswith(("KB_", "XDG_", "GIT_"))]:
        del os.environ[name]
    for guards in options.guards:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            os.environ["HOME"] = scratch
            make_project(Path(scratch, "shop"), guards)
            if options.siblings:
                add_siblings(Path(scratch, "shop"), options.siblings)
            medians = measure(Path(scratch, "shop"), options.runs)
            swallowed = Path(scratch, ".local/state/kb/hook-errors.jsonl")
            assert not swallowed.exists(), swallowed.read_text()
        print(f"{guards:,} guards, median of {options.runs} runs")
        for name, median in medians.items():
            print(f"  {name:34} {median * 1000:6.1f} ms {median / medians[BASELINE]:5.2f}x")


if __name__ == "__main__":
    main()
