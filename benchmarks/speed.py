"""Time whole kb processes beside `python -c pass`, on generated stores, with peak memory.

python -m benchmarks.speed [--sizes 100 1000 10000] [--runs 21]
python -m benchmarks.speed --beside OTHER/bin/kb [--sizes 10000] [--rounds 3]

Runs are interleaved, so that a busy machine slows the baseline as much as kb. With --beside, only
an import and a cold index are timed, in turn with another installed kb.

The budgets at 1,000 entries, as multiples of bare Python: 11 for the prompt hook, 12 for preflight
and recall, and 28 for a capture. At 10,000, time and memory may grow no faster than the store.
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
from typing import NamedTuple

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
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""

Job = Callable[[int], tuple[list[str], str]]  # run number -> (command, standard input)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # with those of git
    megabytes: float  # at the peak

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} s of CPU {self.megabytes:4.0f} MB"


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


def jobs(project: Path, home: Path) -> dict[str, Job]:
    def hook(event: str, session: str = "session", **fields: object) -> Job:
        payload = {"hook_event_name": event, "cwd": str(project), **as_the_client, **fields}
        command = [PROGRAM, "hook", "claude-code"]
        return lambda run: (command, json.dumps({**payload, "session_id": f"{session}-{run}"}))

    # By this kb knows the real client, and leaves the lints' `git status` to the first tool.
    as_the_client = {"transcript_path": str(home / ".claude/projects/shop/session.jsonl")}
    failure = {"tool_name": "Bash", "tool_input": {"command": "python job.py"}}
    return {
        "preflight, a short task": lambda _: ([PROGRAM, "preflight", TASK], ""),
        "preflight, 100 words": lambda _: ([PROGRAM, "preflight", PROMPT], ""),
        "recall, 100 lines": lambda _: ([PROGRAM, "recall", "-"], TRACE),
        "prompt hook": hook("UserPromptSubmit", prompt=PROMPT),
        "the same, with no transcript": hook(
            "UserPromptSubmit", "other", prompt=PROMPT, transcript_path=""
        ),
        # In the session that has had its `git status`, as it has when a real tool fails.
        "failure hook": hook(
            "PostToolUseFailure", "other", **failure, error=f"Exit code 1\n{TRACE}"
        ),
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
    def __init__(self, folder: Path, program: str = PROGRAM) -> None:
        self.user, self.store, self.program = User(folder / "home"), folder / "store", program
        self.user.run(program, "init", self.store)
        self.user.git("config", "gc.auto", "0", cwd=self.store)  # it would run beside the timings

    def fill(self, size: int) -> dict[str, Cost]:
        """Import so many entries, and then index them from nothing."""
        source = self.user.home / "all.jsonl"
        source.write_text("\n".join(map(json.dumps, records(size))))
        importing = self.cost([self.program, "import", str(source)])
        self.user.git("gc", "--quiet", cwd=self.store)
        shutil.rmtree(self.user.home / ".cache")
        return {"import": importing, "cold index": self.cost([self.program, "preflight", TASK])}

    def run(self, command: list[str], given: str = "") -> tuple[float, str]:
        started = time.perf_counter()
        output = subprocess.check_output(
            command, cwd=self.store, env=self.user.env, input=given, text=True
        )
        return time.perf_counter() - started, output

    def cost(self, command: list[str], given: str = "") -> Cost:
        seconds, output = self.run([sys.executable, "-Sc", PEAK, *command], given)
        cpu_seconds, kilobytes = map(float, output.split())
        return Cost(seconds, cpu_seconds, kilobytes / 1024)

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
            ratio, peak = median / medians[BASELINE], self.cost(*timed[name](runs)).megabytes
            print(f"  {name:28} {median * 1000:7.1f} ms {ratio:5.1f}x  {peak:4.0f} MB")


def report(folder: Path, size: int, runs: int) -> None:
    print(f"{size:,} entries and the starter pack, median of {runs} runs")
    bench = Bench(folder)
    for name, cost in bench.fill(size).items():
        print(f"  {name:28} {cost}")
    for path in sorted(bench.store.glob("mistakes/*.md"))[:10]:
        path.write_text(path.read_text().replace("title: ", "domain: changed\ntitle: ", 1))
    print(f"  {'after 10 entries change':28} {bench.cost([PROGRAM, 'preflight', TASK])}")
    times = bench.run([sys.executable, "-c", IN_PROCESS], json.dumps(queries()))[1].split()
    print("  in a running process: a task {} ms, a prompt {} ms, recall {} ms".format(*times))
    bench.compare(jobs(bench.store, bench.user.home), runs)
    bench.compare({"capture, with its commit": capture}, runs)


def report_beside(folder: Path, size: int, other: str, rounds: int) -> None:
    print(f"{size:,} entries beside {other}, median of {rounds} rounds")
    programs = {"this": PROGRAM, "other": other}
    costs: dict[str, list[dict[str, Cost]]] = {side: [] for side in programs}
    for number in range(rounds):
        for side in sorted(programs, reverse=number % 2 == 1):  # each goes first in turn
            costs[side].append(Bench(folder / f"{side}-{number}", programs[side]).fill(size))
    for name in costs["this"][0]:
        ours, theirs = (median_cost([each[name] for each in costs[side]]) for side in programs)
        shares = ours.seconds / theirs.seconds, ours.cpu_seconds / theirs.cpu_seconds
        print(f"  {name + ', the other':28} {theirs}")
        print(f"  {name:28} {ours}", "  {:.2f} of its time, {:.2f} of its CPU".format(*shares))


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--beside", type=os.path.abspath, help="the path of another kb program")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(os.path.dirname(kb.__file__), quiet=1)  # as an install does
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            if options.beside:
                report_beside(Path(scratch), size, options.beside, options.rounds)
            else:
                report(Path(scratch), size, options.runs)
