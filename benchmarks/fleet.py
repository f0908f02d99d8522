"""Many clones of one remote capture, bump, archive and sync at once. Is every count exact?

python -m benchmarks.fleet [--clones 20] [--rounds 3] [--at-once 8] [--review]
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from benchmarks.scratch import LANDINGS, Host, Member

SHARED = ("Shared alpha", "Shared beta", "Shared gamma")
# Each push sends all the other running syncs back to merge again, so the work grows with this.
AT_ONCE = 8


class Outcome(NamedTuple):
    captures: int
    entries: int
    commits: int
    pull_requests: dict[str, int]  # how they landed, and how often one was in conflict
    faults: list[str]


def work(member: Member, round_: int) -> list[str]:
    """One clone's round. Returns the titles that it captured."""
    chance = random.Random(f"{member.name} {round_}")
    titles = [chance.choice(SHARED), f"New to all in round {round_}", f"Own {member.name}.{round_}"]
    with member.open(member.store) as base:
        for title in titles:
            base.capture(title, tags=[member.name])
        base.archive(chance.choice(SHARED).lower().replace(" ", "-"))
    return titles


def counts_of(member: Member) -> list[tuple[str, int]]:
    with member.open(member.store) as base:
        return sorted((entry.title, entry.xN) for entry in base.entries(status=()))


class Reviewer:
    """Lands pull requests in all the ways that a host offers."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._chance = random.Random(1)
        self.tally = Counter[str]()

    def land(self, branch: str, how: str) -> bool:
        has_landed = self._host.land(branch, how, delete=self._chance.random() < 0.5)
        self.tally[how if has_landed else "in conflict"] += 1
        return has_landed

    def land_some(self, branches: Iterable[str | None]) -> None:
        """Land half as they come, while clones still sync. The rest stay open as main moves."""
        for branch in filter(None, branches):
            if self._chance.random() < 0.5:
                self.land(branch, self._chance.choice(LANDINGS))

    def land_all_of(self, member: Member) -> None:
        if branch := member.sync():
            # A rebase replays old conflicts, which only a merge or a squash has left behind it.
            how = self._chance.choice(LANDINGS)
            if not (self.land(branch, how) or self.land(branch, "squash")):
                raise AssertionError(f"{branch} is in conflict straight after a sync")


def run_fleet(
    folder: Path,
    clones: int,
    rounds: int,
    *,
    review: bool = False,
    at_once: int = AT_ONCE,
    report: Callable[[str], None] = lambda _line: None,
) -> Outcome:
    host = Host(folder / "host", review=review)
    reviewer, expected = Reviewer(host), Counter(SHARED)
    with host.serving() as url, ProcessPoolExecutor(min(at_once, clones)) as pool:
        founder = Member(folder / "founder", url)
        with founder.open(founder.store) as base:
            for title in SHARED:
                base.capture(title)
        reviewer.land_all_of(founder)
        homes = [folder / f"clone{number}" for number in range(clones)]
        members = list(pool.map(Member, homes, repeat(url)))
        for round_ in range(1, rounds + 1):
            # All write before any syncs, so every clone's work races with that of all the others.
            for titles in pool.map(work, members, repeat(round_)):
                expected.update(titles)
            reviewer.land_some(pool.map(Member.sync, members))
            report(f"round {round_} of {rounds} is synced")
        if review:
            for member in members:
                reviewer.land_all_of(member)
            report("every pull request has landed")
            _join_duplicates(founder)
            reviewer.land_all_of(founder)
        faults = _faults_after_last_sync(host, members, expected, pool)
    commits = int(host.git("rev-list", "--count", "main", cwd=host.remote))
    entries = len(counts_of(members[0]))
    return Outcome(expected.total(), entries, commits, dict(reviewer.tally), faults)


def _join_duplicates(member: Member) -> None:
    """On branches, each clone gives a new mistake an id of its own. A sweep joins them."""
    member.sync()
    with member.open(member.store) as base:
        base.sweep(fix_safe=True)


def _faults_after_last_sync(
    host: Host, members: list[Member], expected: Counter[str], pool: Executor
) -> list[str]:
    branches = pool.map(Member.sync, members)
    faults = [f"{branch} still awaits review" for branch in branches if branch]
    tree, wanted = host.tree(), sorted(expected.items())
    for member, counts in zip(members, pool.map(counts_of, members), strict=True):
        if member.in_store("rev-parse", "HEAD^{tree}") != tree or member.in_store("status", "-s"):
            faults.append(f"{member.name} differs from the remote")
        if counts != wanted:
            faults.append(f"{member.name} has other counts: {set(counts) ^ set(wanted)}")
    files = members[0].store.glob("mistakes/*.md")
    return faults + [f"{f.name} has a conflict marker" for f in files if "<<<<<<<" in f.read_text()]


def _print_progress(started: float, line: str) -> None:
    print(f"{time.monotonic() - started:5.0f} s  {line}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--at-once", type=int, default=AT_ONCE, help="clones that run together")
    parser.add_argument("--review", action="store_true", help="go through pull requests")
    options = parser.parse_args()
    report = partial(_print_progress, time.monotonic())
    with tempfile.TemporaryDirectory() as scratch:
        outcome = run_fleet(
            Path(scratch),
            options.clones,
            options.rounds,
            review=options.review,
            at_once=options.at_once,
            report=report,
        )
    report(str(outcome))
    raise SystemExit(bool(outcome.faults))
