#!/usr/bin/env python3
"""Score preflight on samples of each set's entries, and on stores padded to 10,000."""

from __future__ import annotations

import argparse
from itertools import groupby
from pathlib import Path

from score import score_preflight
from variants import HERE, corpus_of, the_embedder, variants

from kb.search.preflight import for_task, worth_showing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=sorted(HERE.glob("preflight*")))
    parser.add_argument("--semantic", action="store_true", help="use the embedding model too")
    args = parser.parse_args()
    embedder = the_embedder() if args.semantic else None
    for folder in args.folders:
        for name, group in groupby(variants(folder), key=lambda variant: variant.name):
            queries, answers = [], []
            for variant in group:
                queries += variant.queries
                with corpus_of(variant.entries) as corpus:
                    for query in variant.queries:
                        prospects = for_task(corpus, query["task"], embedder=embedder)
                        hits = worth_showing(corpus, prospects, task=query["task"])[:5]
                        answers.append([hit.id for hit in hits])
            figures, _ = score_preflight(queries, answers)
            shown = (f"{key} {value:.2f}" for key, value in figures.items())
            print(f"{folder.name:19}{name:20}", *shown, sep="  ", flush=True)


if __name__ == "__main__":
    main()
