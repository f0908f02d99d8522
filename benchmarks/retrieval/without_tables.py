#!/usr/bin/env python3
"""Score recall with a copy of kb that knows no particular tool, to show what the method gives."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from benchmarks.retrieval.run import HERE, score  # noqa: E402

# Appended to each table's module. The English words and the rows without phrases stay.
EMPTIED = {
    "conditions.py": 'CONDITIONS = "test_failed test loose\\nnot_found dependency loose"',
    "technologies.py": 'TECHNOLOGIES = ""',
    "names.py": "PORTS, ALIASES, WELL_KNOWN, BROAD_CODES = {}, {}, frozenset(), frozenset()",
    "words.py": "TRAILERS = ()",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=sorted(HERE.glob("recall*")))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("kb", "templates"):
            shutil.copytree(ROOT / folder, Path(copy, folder))
        for name, statement in EMPTIED.items():
            with Path(copy, "kb", "diagnose", "tables", name).open("a", encoding="utf-8") as table:
                print(statement, file=table)
        os.environ["PYTHONPATH"] = copy
        for folder in args.folders:
            figures, _ = score("recall", folder)
            print(f"{folder.name:20}", *(f"{k} {v}" for k, v in figures.items()), sep="  ")


if __name__ == "__main__":
    main()
