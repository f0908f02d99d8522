"""Time the real Claude Code with kb's plugin, as a ratio to the same client without kb.

KB_TEST_CLAUDE=PATH python -m benchmarks.session [--size 1000] [--runs 9]

The client talks to a scripted model on loopback, from a scratch home folder. A session's start is
the time until its first request. A tool call is the time from one request to the next.
"""

import argparse
import compileall
import os
import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

import kb
from benchmarks.scratch import User
from benchmarks.server import WIPE, make_project
from benchmarks.speed import PROGRAM
from tests.clients.drive_claude_code import drive

REPOSITORY = Path(__file__).parent.parent
PROMPT = "Add a discount to the cart, and deploy the shop"
CALLS_OF_EACH_TOOL = 5


def time_a_session(claude: Path, project: Path, home: Path) -> dict[str, float]:
    """The seconds that the start took, and the median for each tool."""
    calls = []
    for number in range(CALLS_OF_EACH_TOOL):
        (file := project / f"notes-{number}.txt").write_text("Nothing yet.\n")
        calls.append({"name": "Bash", "input": {"command": f"echo {number}"}})
        calls.append({"name": "Read", "input": {"file_path": str(file)}})
    result = drive(claude, project, home, PROMPT, calls)
    assert result["calls_played"] == len(calls), result["stderr"]
    first = result["turns"][0]
    has_kb = home.name == "plugin"
    assert (WIPE["rule"] in first["text"]) == has_kb, "The brief must come from the plugin alone."
    waits = [after["seconds"] - before["seconds"] for before, after in pairwise(result["turns"])]
    return {
        "a session's start": first["seconds"],
        "a Bash call": statistics.median(waits[0::2]),
        "a Read call": statistics.median(waits[1::2]),
    }


def compare(claude: Path, project: Path, homes: list[Path], runs: int) -> None:
    # The two take turns, so that a busy machine slows both. The first round only fills caches.
    rounds = [[time_a_session(claude, project, home) for home in homes] for _ in range(runs + 1)]
    print(f"{'':20}{'no kb':>10}{'plugin':>10}  ratio (least to most)")
    for name in rounds[0][0]:
        pairs = [(bare[name], plugin[name]) for bare, plugin in rounds[1:]]
        times = "".join(
            f"{statistics.median(each) * 1000:7.0f} ms" for each in zip(*pairs, strict=True)
        )
        ratios = sorted(plugin / bare for bare, plugin in pairs)
        spread = f"({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"{name:20}{times}  {statistics.median(ratios):.2f} {spread}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    claude = Path(os.environ["KB_TEST_CLAUDE"]).absolute()
    os.environ["PATH"] = os.path.dirname(PROGRAM) + os.pathsep + os.environ["PATH"]
    compileall.compile_dir(os.path.dirname(kb.__file__), quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as scratch:
        user, project = User(Path(scratch, "plugin")), Path(scratch, "shop")
        make_project(user, project, options.size, guarded=10)
        user.kb("preflight", "warm up", cwd=project)
        user.env = {"PATH": os.environ["PATH"], "HOME": str(user.home)}
        user.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        user.run(claude, "plugin", "marketplace", "add", REPOSITORY)
        user.run(claude, "plugin", "install", "kb@kb-tools")
        compare(claude, project, [Path(scratch, "bare"), user.home], options.runs)
