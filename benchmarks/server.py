"""Time hooks through `kb mcp`, and the first guard of a fresh clone, beside `python -c pass`.

python -m benchmarks.server [--sizes 1000 10000] [--runs 41] [--guarded 10]

Runs are interleaved, so that a busy machine slows the baseline as much as kb. Linux only.
"""

import argparse
import compileall
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import yaml

import kb
from benchmarks.hooks import COMMAND, GUARD_SHAPES
from benchmarks.scratch import User
from benchmarks.speed import BASELINE, PROGRAM, TRACE, queries, records
from kb.setup.doctor import MCP_HELLO

GUARDED = "shopctl wipe"
WIPE = {"rule": "Never wipe the shop", "severity": "critical", "xN": 9}
WIPE["guards"] = [{"command": GUARDED, "action": "block"}]


def make_project(user: User, folder: Path, size: int, guarded: int) -> None:
    (folder / ".kb/mistakes").mkdir(parents=True)
    (folder / ".kb/kb.yaml").write_text("format: 1\n")
    for number, record in enumerate([*records(size - 1), WIPE]):
        record = {key: value for key, value in record.items() if key != "id"}
        if number % 100 < guarded and "guards" not in record:
            shape = GUARD_SHAPES[number % len(GUARD_SHAPES)]
            record["guards"] = [yaml.safe_load(shape.format(number + 1000))]
        front = yaml.dump(record, Dumper=yaml.CSafeDumper, sort_keys=False)
        (folder / f".kb/mistakes/mistake-{number}.md").write_text(f"---\n{front}---\n")
    user.git("init", "--quiet", folder)


class Client:
    """Plays Claude Code, by either route."""

    def __init__(self, user: User, folder: Path) -> None:
        self.user, self.folder = user, folder

    def start_server(self) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.server = subprocess.Popen(
            [PROGRAM, "mcp"], cwd=self.folder, env=self.user.env, **pipes
        )
        self.ask(MCP_HELLO)

    def ask(self, request: dict) -> dict:
        print(json.dumps(request), file=self.server.stdin, flush=True)
        return json.loads(self.server.stdout.readline())["result"]

    def payload(self, event: str, session: str, **fields: object) -> dict:
        return {"hook_event_name": event, "session_id": session, "cwd": str(self.folder), **fields}

    def served(self, event: str, session: str, **fields: object) -> str:
        texts = {k: json.dumps(v) if isinstance(v, dict) else v for k, v in fields.items()}
        call = {"name": "hook", "arguments": self.payload(event, session, **texts)}
        result = self.ask({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call})
        return result["content"][0]["text"]

    def command(self, event: str, session: str, **fields: object) -> str:
        given = json.dumps(self.payload(event, session, **fields))
        line = [PROGRAM, "hook", "claude-code"]
        return subprocess.check_output(line, input=given, env=self.user.env, text=True)

    def end_background_job(self) -> None:
        """Only a job that this scratch home started has it in its environment."""
        for process in Path("/proc").glob("[0-9]*"):
            try:
                is_job = b"kb.jobs" in (process / "cmdline").read_bytes()
                if is_job and bytes(self.user.home) in (process / "environ").read_bytes():
                    os.kill(int(process.name), 9)
            except OSError:
                continue


def bash(command: str, **fields: object) -> dict:
    return {"tool_name": "Bash", "tool_input": {"command": command}, **fields}


def compare(jobs: dict[str, Callable[[int], object]], runs: int, between=lambda: None) -> None:
    jobs = {BASELINE: lambda _: subprocess.run([sys.executable, "-c", "pass"]), **jobs}
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for run in range(runs):
        for name, job in jobs.items():
            between()
            started = time.perf_counter()
            job(run)
            seconds[name].append(time.perf_counter() - started)
    baseline = statistics.median(seconds[BASELINE])
    for name, times in seconds.items():
        median = statistics.median(times)
        print(f"  {name:36} {median * 1000:8.1f} ms {median / baseline:7.2f}x")


def holding(text: str, answer: str) -> None:
    assert text in answer, answer


def cold(client: Client) -> None:
    def forget() -> None:
        client.end_background_job()
        shutil.rmtree(client.user.home / ".cache", ignore_errors=True)
        time.sleep(0.2)

    def guard(run: int) -> None:
        holding('"deny"', client.command("PreToolUse", f"cold-{run}", **bash(GUARDED)))

    def brief(run: int) -> None:
        holding(WIPE["rule"], client.command("SessionStart", f"new-{run}"))

    compare({"the first guard in a fresh clone": guard, "the first brief": brief}, 5, forget)
    forget()


def warm(client: Client, runs: int) -> None:
    client.user.kb("preflight", "warm up", cwd=client.folder)
    client.command("SessionStart", "s")
    client.start_server()
    holding('"deny"', client.served("PreToolUse", "first", **bash(GUARDED)))
    _, prompts, errors = queries()
    failing = partial(client.served, "PostToolUseFailure")
    passed = bash(COMMAND, tool_response={"stdout": "Everything up-to-date"})
    jobs: dict[str, Callable[[int], object]] = {
        "server: before a tool": lambda _: client.served("PreToolUse", "s", **bash(COMMAND)),
        "server: after a tool": lambda _: client.served("PostToolUse", "s", **passed),
        "server: a prompt": lambda run: client.served(
            "UserPromptSubmit", f"s{run}", prompt=prompts[run % len(prompts)]
        ),
        "kb hook: before a tool": lambda _: client.command("PreToolUse", "c", **bash(COMMAND)),
    }
    compare(jobs, runs)
    numbers = count()
    known = bash("python job.py", error=f"Exit code 1\n{TRACE}")
    jobs = {
        "server: a failure, known exactly": lambda _: holding(
            "No PyYAML", failing(f"k{next(numbers)}", **known)
        ),
        "server: a failure, of many kinds": lambda run: failing(
            f"m{next(numbers)}", **bash("make", error=f"Exit code 1\n{errors[run % len(errors)]}")
        ),
    }
    compare(jobs, runs)
    status = Path(f"/proc/{client.server.pid}/status").read_text()
    print(
        f"  the server's peak memory: {int(re.findall(r'VmHWM:.*?([0-9]+)', status)[0]) >> 10} MB"
    )
    client.server.communicate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--runs", type=int, default=41)
    parser.add_argument("--guarded", type=int, default=10, help="per cent of entries with a guard")
    options = parser.parse_args()
    compileall.compile_dir(os.path.dirname(kb.__file__), quiet=1)  # as an install does
    for size in options.sizes:
        print(f"{size:,} entries and the starter pack")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            player = Client(User(Path(scratch, "home")), Path(scratch, "shop"))
            make_project(player.user, player.folder, size, options.guarded)
            cold(player)
            warm(player, options.runs)
            swallowed = player.user.home / ".local/state/kb/hook-errors.jsonl"
            assert not swallowed.exists(), swallowed.read_text()
