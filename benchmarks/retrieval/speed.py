#!/usr/bin/env python3
"""Time the index and preflight inside one process, at 1,000 and 10,000 entries."""

from __future__ import annotations

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from padding import filler
from score import read_rows
from variants import HERE, PADDED, corpus_of

from kb.search.corpus import Corpus
from kb.search.preflight import preflight
from kb.search.similar import likely_duplicates


def milliseconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - start)


def first_asking(corpus: Corpus, tasks: list[str]) -> float:
    """The median time of a task, with nothing remembered from any other."""
    times = []
    for task in tasks:
        corpus.close()
        corpus.update()
        times.append(milliseconds(partial(preflight, corpus, task)))
    return median(times)


def measure(size: int) -> dict[str, float]:
    entries = read_rows(HERE / "preflight/mistakes.jsonl")
    queries = read_rows(HERE / "preflight/queries.jsonl")
    prompts = [query["task"] for query in queries if query["kind"] == "prompt"]
    words = " ".join(prompts).split()
    padding = filler(size - len(entries))
    with corpus_of(entries + padding) as corpus:
        (catalog,) = corpus.catalogs
        shutil.rmtree(next(Path(str(catalog.cache_dir)).glob("index-*")))
        build = milliseconds(Corpus([catalog]).update)
        # A small store's second build is flattered by what the process remembers of the first.
        return ({"build the index": build} if size == max(PADDED) else {}) | {
            "open the index": milliseconds(Corpus([catalog]).update),
            "short task": first_asking(corpus, [query["task"] for query in queries[:45]]),
            "100-word prompt": first_asking(
                corpus, [" ".join(words[i : i + 100]) for i in range(0, len(words) - 100, 100)]
            ),
            "100 KB task": first_asking(corpus, ["\n".join(map(str, filler(400)))[:100_000]]),
            "likely duplicates": milliseconds(partial(likely_duplicates, catalog.entries())),
        }


def main() -> None:
    bare = partial(subprocess.run, [sys.executable, "-c", "pass"])
    baseline = min(milliseconds(bare) for _ in range(10))
    print(f"python -c pass: {baseline:.1f} ms")
    for size in PADDED:
        for name, took in measure(size).items():
            print(f"{size:6} entries  {name:18}{took:8.1f} ms {took / baseline:7.2f} x")


if __name__ == "__main__":
    main()
