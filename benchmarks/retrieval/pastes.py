#!/usr/bin/env python3
"""Score recall when entries hold only the lines that a person would paste, and logs are long.

A set's `pastes.json` gives the numbers of those lines for each entry with more than three.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from benchmarks.retrieval.run import HERE, score
from kb.diagnose.output import clean

Row = dict[str, Any]

# What earlier steps of a CI job print. Half of it sounds like trouble, and none of it stops a job.
CHATTER = """\
Fetching https://mirror.example/pool/{name}_{n}.tar.gz
Unpacking {name} ({n}.2-1) ...
Compiling {name} v0.{n}.0
make[1]: Entering directory '/build/{name}'
checking for {name}.h... no
debconf: unable to initialize frontend: Dialog
npm WARN deprecated {name}@{n}.0.1: this library is no longer supported
WARNING: Retrying (Retry(total=4)) after connection broken by 'ReadTimeoutError': /{name}/
src/{name}.c:{n}:5: warning: unused variable 'error' [-Wunused-variable]
fatal: No names found, cannot describe anything.
rm: cannot remove '{name}.pid': No such file or directory
-- Could NOT find {name} (missing: {name}_DIR)
[INFO] Tests run: {n}, Failures: 0, Errors: 0
""".splitlines()
NAMES = ("alder", "birch", "cedar", "hazel", "larch", "maple", "rowan", "sumac")
EPILOGUE = (
    'The command "./ci/check" exited with 1.',
    "Uploading artifacts for failed job",
    "WARNING: reports/*.xml: no matching files",
    "Cleaning up project directory",
    "ERROR: Job failed: exit code 1",
)


def in_long_log(output: str, chance: random.Random, lines: int) -> str:
    """The output as the last step of a job whose other steps printed so many lines."""
    if not lines:
        return output
    chatter = [
        chance.choice(CHATTER).format(name=chance.choice(NAMES), n=chance.randrange(1, 90))
        for _ in range(lines)
    ]
    done = ["Saving cache for the next job", *(f"Cached {name}" for name in NAMES)]
    return "\n".join(["$ ./ci/prepare", *chatter, *done, "$ ./ci/check", output, *EPILOGUE])


def pasted(error: str, numbers: list[int] | None) -> str:
    lines = clean(error).split("\n")
    return "\n".join(lines[number - 1] for number in numbers) if numbers else error


def figures(folder: Path, pastes: Path, lines: int = 300) -> dict[str, dict[str, float]]:
    """The figures for the log that each paste came from, and for the set's other logs."""
    chance = random.Random(1)
    numbers = json.loads(pastes.read_text("utf-8"))
    entries, others = (_read(folder / name) for name in ("mistakes.jsonl", "queries.jsonl"))
    own = [{"error": row["error"], "command": "", "expect": row["id"]} for row in entries]
    entries = [row | {"error": pasted(row["error"], numbers.get(row["id"]))} for row in entries]
    results = {}
    for name, queries in (("its own log", own), ("other logs", others)):
        queries = [row | {"error": in_long_log(row["error"], chance, lines)} for row in queries]
        with tempfile.TemporaryDirectory() as scratch:
            _write(Path(scratch, "mistakes.jsonl"), entries)
            _write(Path(scratch, "queries.jsonl"), queries)
            results[name] = score("recall", Path(scratch))[0]
    return results


def _read(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def _write(path: Path, rows: list[Row]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", nargs=2, type=Path, metavar=("FOLDER", "PASTES"), help="your own")
    parser.add_argument("--lines", type=int, default=300, help="of other steps, around each log")
    args = parser.parse_args()
    bundled = [(path.parent, path) for path in sorted(HERE.glob("*/pastes.json"))]
    for folder, pastes in [args.set] if args.set else bundled:
        for name, found in figures(folder, pastes, args.lines).items():
            print(f"{folder.name:16}{name:12}", *(f"{k} {v}" for k, v in found.items()), sep="  ")


if __name__ == "__main__":
    main()
