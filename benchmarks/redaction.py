"""How many generated secrets survive redaction, and how much harmless text it removes.

    python benchmarks/redaction.py [--against OLD/kb/model/redact.py] [--show] [FILE ...]

The harmless text is this Python's standard library without its tests, and each FILE. Of a .jsonl
file, the strings are read. A line that changes counts as a loss even if it held a real secret.
"""

import argparse
import json
import runpy
import sysconfig
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from kb.redact import redact

GENERATOR = runpy.run_path(str(Path(__file__).parent.parent / "tests/secret_samples.py"))
BATCHES = {
    "Everyday shapes": "SURROUNDINGS",
    "Rarer shapes": "RARER_SURROUNDINGS",
    "Unseen shapes": "UNSEEN_SURROUNDINGS",
}
NOT_LIBRARY_CODE = {"site-packages", "test", "tests", "idle_test"}

Redactor = Callable[[str], str]


def standard_library() -> list[str]:
    root = Path(sysconfig.get_path("stdlib"))
    return [
        path.read_text("utf-8", errors="replace")
        for path in sorted(root.rglob("*.py"))
        if NOT_LIBRARY_CODE.isdisjoint(path.relative_to(root).parts)
    ]


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def texts_in(path: Path) -> list[str]:
    text = path.read_text("utf-8", errors="replace")
    if path.suffix != ".jsonl":
        return [text]
    return list(strings_in([json.loads(line) for line in text.split("\n") if line.strip()]))


def report_leaks(label: str, samples: list, redactor: Redactor, show: bool) -> None:
    leaked = [each for each in samples if GENERATOR["leaks"](each.secret, redactor(each.text))]
    print(f"  {label}: {len(leaked)} of {len(samples)} leak ({len(leaked) / len(samples):.2%})")
    if show:
        examples = {each.surrounding: each.text for each in leaked}
        for surrounding, count in Counter(each.surrounding for each in leaked).most_common():
            text = examples[surrounding]
            print(f"    {count} like {text!r} -> {redactor(text)!r}")


def report_losses(label: str, texts: list[str], redactor: Redactor, show: bool) -> None:
    started = time.perf_counter()
    redacted = [redactor(text) for text in texts]
    speed = sum(map(len, texts)) / 1e6 / (time.perf_counter() - started)
    total, changed = 0, []
    for before, after in zip(texts, redacted, strict=True):
        lines, kept = [line for line in before.split("\n") if line.strip()], set(after.split("\n"))
        total += len(lines)
        changed += [line for line in lines if line not in kept]
    share = len(changed) / total
    print(f"  {label}: {len(changed)} of {total} lines change ({share:.4%}), at {speed:.1f} MB/s")
    if show:
        for line in dict.fromkeys(changed):
            print(f"    {line.strip()[:150]!r} -> {redactor(line).strip()[:150]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="*", type=Path, help="more harmless text")
    parser.add_argument("--against", help="another version's redact.py, to compare with")
    parser.add_argument("--rounds", type=int, default=200, help="secrets for each surrounding")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--show", action="store_true", help="print the leaks and the losses")
    options = parser.parse_args()

    redactors = {"This version": redact}
    if options.against:
        redactors[options.against] = runpy.run_path(options.against)["redact"]
    batches = {
        label: list(GENERATOR["samples"](options.seed, options.rounds, GENERATOR[table]))
        for label, table in BATCHES.items()
    }
    harmless = {"Standard library": standard_library()}
    if options.files:
        harmless["Given files"] = [text for path in options.files for text in texts_in(path)]
    for version, redactor in redactors.items():
        print(version)
        for label, samples in batches.items():
            report_leaks(label, samples, redactor, options.show)
        for label, texts in harmless.items():
            report_losses(label, texts, redactor, options.show)


if __name__ == "__main__":
    main()
