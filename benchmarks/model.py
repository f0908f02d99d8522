"""A long run of the model test. Is anything lost, any count off, or any clone left behind?

python -m benchmarks.model [--runs 20] [--steps 100] [--seed 1] [--mode review] [--shrink]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.machine import MODES, Fault, plan, run_seed, run_steps


def shrink(mode: str, seed: int, length: int, fault: Fault) -> Fault:
    """Leave out ever smaller stretches of a run's steps, for as long as it still fails."""
    steps, stretch = plan(mode, seed, length), length // 2
    while stretch:
        for start in reversed(range(0, len(steps), stretch)):
            fewer = steps[:start] + steps[start + stretch :]
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    run_steps(Path(scratch), mode, fewer)
            except Fault as smaller:
                steps, fault = fewer, smaller
        stretch //= 2
    return fault


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="seeds for each mode")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument("--mode", choices=MODES, help="by default, each of them")
    parser.add_argument("--shrink", action="store_true", help="cut a failing run down (slow)")
    options = parser.parse_args()
    tally, runs, faults = Counter[str](), 0, 0
    for seed in range(options.seed, options.seed + options.runs):
        for mode in [options.mode] if options.mode else MODES:
            runs += 1
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    tally += run_seed(Path(scratch), mode, seed, options.steps)
                print(f"{mode}, seed {seed}: no fault", flush=True)
            except Fault as fault:
                faults += 1
                print(fault, flush=True)
                if options.shrink:
                    print("Cut down:", shrink(mode, seed, options.steps, fault), flush=True)
    print(f"{faults} of {runs} runs had a fault. The others did:", dict(sorted(tally.items())))
    return faults > 0


if __name__ == "__main__":
    raise SystemExit(main())
