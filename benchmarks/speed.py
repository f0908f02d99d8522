"""Time whole kb processes beside `python -c pass`, on generated stores, with peak memory.

python -m benchmarks.speed [--sizes 100 1000 10000] [--runs 21]

Runs are interleaved, so that a busy machine slows the baseline as much as kb.
"""

import argparse
import compileall
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import kb
from benchmarks.retrieval.padding import filler
from benchmarks.scratch import User

PROGRAM = shutil.which("kb", path=os.path.dirname(sys.executable))
SETS = Path(__file__).parent / "retrieval"
BASELINE = "python -c pass"
TASK = "deploy the api to fly"
PROMPT = (
    "The checkout page has been slow since Tuesday and support is getting complaints, so please "
    "have a look today. I think the orders table needs an index on the tracking number, but check "
    "the query plan first. Write the migration, run it against staging, and make sure the tests "
    "still pass. After that rebuild the docker image, because the base image is old, and deploy "
    "the api to fly. If anything times out, retry the request once and then send me an email with "
    "the error. Do not touch the payment webhook, and rebase on main before you push the branch."
)
FRAMES = "".join(
    f'  File "/srv/shop/app/m{n}.py", line {n}, in f{n}\n    f{n + 1}()\n' for n in range(49)
)
TRACE = f"Traceback (most recent call last):\n{FRAMES}ModuleNotFoundError: No module named 'yaml'\n"
# Each query is asked once, so that no answer comes from remembering the same one.
IN_PROCESS = """
import json, statistics, sys, time
from kb import KnowledgeBase
with KnowledgeBase.open() as base:
    base.preflight("warm up"), base.recall("warm up")
    for ask, texts in zip((base.preflight, base.preflight, base.recall), json.load(sys.stdin)):
        times = []
        for text in texts:
            started = time.perf_counter()
            ask(text)
            times.append(time.perf_counter() - started)
        print(f"{statistics.median(times) * 1000:.1f}")
"""
# A child's peak memory starts from its parent's, so a small process stands in between.
PEAK = """
import os, sys
silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silent)
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""

Job = Callable[[int], tuple[list[str], str]]  # run number -> (command, standard input)


def rows(name: str) -> list[dict]:
    return [json.loads(line) for line in (SETS / name).read_text("utf-8").splitlines()]


def queries() -> list[list[str]]:
    """Short tasks, long prompts and errors."""
    tasks = rows("preflight/queries.jsonl")
    return [
        [row["task"] for row in tasks if row["kind"] == "direct"],
        [row["task"] for row in tasks if row["kind"] == "prompt"],
        [row["error"] for row in rows("recall/queries.jsonl")],
    ]


def records(size: int) -> list[dict]:
    """Real mistakes, then developers' English; one in four has a real tool's error output."""
    chance = random.Random(1)
    errors = [row["error"] for row in rows("recall/queries.jsonl")]
    real = [{"title": "No PyYAML", "error": TRACE}, *rows("preflight/mistakes.jsonl")[: size // 2]]
    padding = filler(size - len(real))
    for row in padding[::4]:
        row["error"] = chance.choice(errors)
    return [{**row, "xN": chance.choice([1, 1, 1, 2, 5])} for row in real + padding]


def jobs(project: Path) -> dict[str, Job]:
    def hook(event: str, **fields: object) -> Job:
        payload = {"hook_event_name": event, "cwd": str(project), **fields}
        command = [PROGRAM, "hook", "claude-code"]
        return lambda run: (command, json.dumps({**payload, "session_id": f"session-{run}"}))

    failure = {"tool_name": "Bash", "tool_input": {"command": "python job.py"}}
    return {
        "preflight, a short task": lambda _: ([PROGRAM, "preflight", TASK], ""),
        "preflight, 100 words": lambda _: ([PROGRAM, "preflight", PROMPT], ""),
        "recall, 100 lines": lambda _: ([PROGRAM, "recall", "-"], TRACE),
        "prompt hook": hook("UserPromptSubmit", prompt=PROMPT),
        "failure hook": hook("PostToolUseFailure", **failure, error=f"Exit code 1\n{TRACE}"),
        # That hook has just counted an entry, which the next read must parse again.
        "preflight, after a change": lambda _: ([PROGRAM, "preflight", TASK], ""),
    }


def capture(run: int) -> tuple[list[str], str]:
    title = f"Forgot to drain queue {run} before the restart"
    return [
        PROGRAM,
        "capture",
        title,
        "--rule",
        f"Drain queue {run} first",
        "--fix",
        "Drain it",
    ], ""


class Bench:
    def __init__(self, folder: Path, size: int) -> None:
        self.user, self.store = User(folder / "home"), folder / "store"
        (folder / "all.jsonl").write_text("\n".join(map(json.dumps, records(size))))
        self.user.kb("init", self.store)
        self.user.git("config", "gc.auto", "0", cwd=self.store)  # it would run beside the timings
        self.once("import", [PROGRAM, "import", str(folder / "all.jsonl")])
        self.user.git("gc", "--quiet", cwd=self.store)

    def run(self, command: list[str], given: str = "") -> tuple[float, str]:
        started = time.perf_counter()
        output = subprocess.check_output(
            command, cwd=self.store, env=self.user.env, input=given, text=True
        )
        return time.perf_counter() - started, output

    def peak_megabytes(self, command: list[str], given: str = "") -> float:
        return int(self.run([sys.executable, "-Sc", PEAK, *command], given)[1]) / 1024

    def once(self, name: str, command: list[str]) -> None:
        started, peak = time.perf_counter(), self.peak_megabytes(command)
        print(f"  {name:28} {time.perf_counter() - started:7.2f} s {'':8} {peak:4.0f} MB")

    def compare(self, timed: dict[str, Job], runs: int) -> None:
        timed = {BASELINE: lambda _: ([sys.executable, "-c", "pass"], ""), **timed}
        seconds: dict[str, list[float]] = {name: [] for name in timed}
        for run in range(runs):
            for name, job in timed.items():
                took, output = self.run(*job(run))
                assert output or name == BASELINE, f"{name} printed nothing"
                seconds[name].append(took)
        medians = {name: statistics.median(times) for name, times in seconds.items()}
        for name, median in medians.items():
            ratio, peak = median / medians[BASELINE], self.peak_megabytes(*timed[name](runs))
            print(f"  {name:28} {median * 1000:7.1f} ms {ratio:5.1f}x  {peak:4.0f} MB")


def report(folder: Path, size: int, runs: int) -> None:
    print(f"{size:,} entries and the starter pack, median of {runs} runs")
    bench, ask = Bench(folder, size), [PROGRAM, "preflight", TASK]
    shutil.rmtree(bench.user.home / ".cache")
    bench.once("cold index", ask)
    for path in sorted(bench.store.glob("mistakes/*.md"))[:10]:
        path.write_text(path.read_text().replace("title: ", "domain: changed\ntitle: ", 1))
    bench.once("after 10 entries change", ask)
    times = bench.run([sys.executable, "-c", IN_PROCESS], json.dumps(queries()))[1].split()
    print("  in a running process: a task {} ms, a prompt {} ms, recall {} ms".format(*times))
    bench.compare(jobs(bench.store), runs)
    bench.compare({"capture, with its commit": capture}, runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()
    compileall.compile_dir(os.path.dirname(kb.__file__), quiet=1)  # as an install does
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            report(Path(scratch), size, options.runs)
