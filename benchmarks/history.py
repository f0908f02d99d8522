"""What does a write cost on an entry with 100,000 events, beside one on a young entry?

python -m benchmarks.history [--events 100000] [--runs 21]
"""

import argparse
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.scratch import User


def store_with_history(user: User, name: str, events: int) -> Path:
    """A store with one entry, whose guard has fired once a minute."""
    user.kb("init", store := user.home / name)
    start = datetime(2025, 1, 1, tzinfo=UTC)
    lines = [
        f"- {start + timedelta(minutes=number):%Y-%m-%dT%H:%M:%SZ} "
        f"{'fired' if number else 'captured'} by agent in shop [{number:012x}]"
        for number in range(events)
    ]
    front_matter = f"---\ntitle: Wiped the shop\nxN: {events}\n---"
    text = f"{front_matter}\n\n## History\n\n" + "\n".join(lines) + "\n"
    (store / "mistakes/hot.md").write_text(text)
    user.git("add", ".", cwd=store)
    user.git("commit", "-m", "An old entry", cwd=store)
    return store


def seconds_for_a_write(user: User, store: Path) -> float:
    started = time.perf_counter()
    user.kb("feedback", "hot", "--seen", "--store", store)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        user = User(Path(scratch), KB_STARTER="0", GIT_AUTHOR_NAME="A", EMAIL="a@example.com")
        young = store_with_history(user, "young", 1)
        old = store_with_history(user, "old", options.events)
        seconds_for_a_write(user, young)
        print(f"The first write, which seals the events: {seconds_for_a_write(user, old):.1f} s")
        ratios = [
            seconds_for_a_write(user, old) / seconds_for_a_write(user, young)
            for _ in range(options.runs)
        ]
        print(f"A later write, over one on a young entry: {statistics.median(ratios):.2f}")
        count = user.kb("show", "hot", "--store", old)["xN"]
        assert count == options.events + options.runs + 1, f"the count is off: {count}"


if __name__ == "__main__":
    main()
