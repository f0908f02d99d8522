#!/usr/bin/env python3
"""Score every labelled set in this folder, through kb's import command and Python API."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
JOBS = ("preflight", "recall")


def score(job: str, folder: Path, *, semantic: bool = False) -> tuple[dict[str, float], list[str]]:
    """The figures and the misses for one set. The scorer moves HOME, so it gets its own process."""
    done = subprocess.run(
        [sys.executable, str(HERE / "score.py"), job, str(folder), "--misses"],
        env=os.environ | {"KB_SEMANTIC": str(int(semantic))},
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode or "words only" in done.stderr:
        sys.exit(f"Scoring {folder.name} failed:\n{done.stderr}")
    *misses, figures = done.stdout.splitlines()
    return json.loads(figures), misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--semantic", action="store_true", help="use the embedding model too")
    parser.add_argument("--misses", action="store_true", help="list each query that went wrong")
    args = parser.parse_args()
    for job in JOBS:
        for queries in sorted(HERE.glob(f"{job}*/queries.jsonl")):
            figures, misses = score(job, queries.parent, semantic=args.semantic)
            print(f"{queries.parent.name:20}", *(f"{k} {v}" for k, v in figures.items()), sep="  ")
            for miss in misses if args.misses else ():
                print(f"    {miss}")


if __name__ == "__main__":
    main()
