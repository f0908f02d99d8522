"""Kill kb at random points. Is any acknowledged write lost, or any help needed afterwards?

python -m benchmarks.crashes [--kills 2000] [--seed 1]

Each victim is forked from this process, which has kb loaded, so no kill is spent on start-up.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.scratch import Host, Member, User

JOBS = ("capture", "import", "sweep", "sync", "index")
COUNTED = "Counted mistake"
BATCH = 8
TURNS_PER_STORE = 20  # then a new one, so that the last kill costs what the first did


class Trial:
    """A clone that gets killed, and a peer that keeps pushing to their remote."""

    def __init__(self, folder: Path, url: str) -> None:
        self.user, self.peer = Member(folder / "user", url), Member(folder / "peer", url)
        # With caches of its own, it can read the files without mending anything for the user.
        self.inspector = User(folder / "inspector", KB_STARTER="0")
        self.store, self.batch = self.user.store, folder / "batch.jsonl"
        self.run("capture")
        self.run("sync")
        self.peer.sync()
        self.acknowledged = 1  # captures of COUNTED that returned
        self.titles = {COUNTED}
        self.batches = 0

    def prepare(self, job: str) -> list[str]:
        """Give a job something to do. Returns the titles that it adds if it gets to its end."""
        if job == "index":
            shutil.rmtree(self.user.home / ".cache")
        if job in ("capture", "index"):
            return []
        self.batches += 1
        titles = [f"Mistake {self.batches} {number}" for number in range(BATCH)]
        rows = ({"title": title, "status": "fixed"} for title in titles)
        self.batch.write_text("\n".join(map(json.dumps, rows)))
        if job == "import":
            return titles
        if job == "sweep":
            self.run("import")
        else:
            self.peer.sync()
            with self.peer.open(self.peer.store) as base:
                base.import_from(self.batch)
                base.capture(COUNTED)
            self.peer.sync()
            self.acknowledged += 1
        self.titles.update(titles)
        return []

    def run(self, job: str) -> None:
        if job == "sync":
            self.user.sync()
            return
        with self.user.open(self.store) as base:
            if job == "capture":
                assert base.capture(COUNTED).commit, "the capture did not commit"
            elif job == "import":
                base.import_from(self.batch)
            elif job == "sweep":
                base.sweep(fix_safe=True)
            else:
                assert base.preflight(COUNTED).hits, "the index does not answer"

    def verify(self, job: str, was_killed: bool) -> None:
        if job != "sync":  # there git writes the files, and may still be at it
            self.check_files()
        self.run("capture")
        self.acknowledged += 1 + (job == "capture" and not was_killed)
        if job == "sync":
            self.run("sync")
        self.check_files()
        assert not (dirt := self.uncommitted()), f"left uncommitted: {dirt}"
        counts = _counts(self.user)
        assert self.titles <= counts.keys(), f"lost {self.titles - counts.keys()}"
        uncertain = job == "capture" and was_killed  # that capture may or may not have counted
        assert 0 <= counts[COUNTED] - self.acknowledged <= uncertain, "the count is off"
        self.acknowledged, self.titles = counts[COUNTED], set(counts)
        self.run("index")

    def check_files(self) -> None:
        assert not (problems := self.inspector.unreadable(self.store)), problems
        with self.inspector.open(self.store) as base:
            whole = {entry.id for entry in base.entries(status=()) if entry.history}
        files = {path.stem for path in self.store.glob("mistakes/*.md")}
        assert files <= whole, f"cut short: {files - whole}"

    def check_repository(self) -> None:
        """After all its kills, the repository is sound, and all of it reaches the peer."""
        self.user.in_store("fsck", "--no-dangling")
        self.user.sync()
        self.peer.sync()
        assert _counts(self.peer) == _counts(self.user), "the peer did not get everything"

    def uncommitted(self) -> str:
        return self.user.in_store("--no-optional-locks", "status", "--short")


class Killer:
    """Runs jobs, and kills each at a moment drawn evenly from the time that it takes."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.durations: dict[str, float] = {}
        self.tally = Counter[str]()

    @property
    def kills(self) -> int:
        return sum(self.tally[f"killed in {job}"] for job in JOBS)

    def turn(self, trial: Trial, job: str) -> None:
        titles = trial.prepare(job)
        was_killed = self._run_and_kill(trial, job)
        if was_killed:
            self.tally[f"killed in {job}"] += 1
            self.tally["left a git lock"] += any(trial.store.glob(".git/**/*.lock"))
            self.tally["left uncommitted files"] += bool(trial.uncommitted())
        else:
            self.tally["ran to the end"] += 1
            trial.titles.update(titles)
        trial.verify(job, was_killed)

    def _run_and_kill(self, trial: Trial, job: str) -> bool:
        """Whether the signal ended the job. Its first run is left alone, to be timed."""
        victim = multiprocessing.get_context("fork").Process(target=_as_victim, args=(trial, job))
        usual = self.durations.get(job)
        # A little past the usual end, so that some runs finish and are timed anew.
        delay = usual and usual * self.chance.uniform(0, 1.05)
        started = time.perf_counter()
        victim.start()
        victim.join(delay)
        if victim.exitcode is None:
            has_own_group = os.getpgid(victim.pid) == victim.pid
            with_its_git = self.chance.random() < 2 / 3 and has_own_group
            (os.killpg if with_its_git else os.kill)(victim.pid, signal.SIGKILL)
            victim.join()
        assert victim.exitcode in (0, -signal.SIGKILL), f"{job} failed"
        was_killed = victim.exitcode != 0
        # An estimate that is too short would spare the job's end, so it creeps up until one ends.
        self.durations[job] = usual * 1.03 if was_killed else time.perf_counter() - started
        return was_killed


def _as_victim(trial: Trial, job: str) -> None:
    os.setsid()
    trial.run(job)


def _counts(member: Member) -> dict[str, int]:
    with member.open(member.store) as base:
        return {entry.title: entry.xN for entry in base.entries(status=())}


def run_crashes(
    folder: Path, kills: int, seed: int = 1, report: Callable[[str], None] = lambda _line: None
) -> Counter[str]:
    """Raises at the first fault, and leaves that store in `folder`. Returns what happened."""
    killer, started = Killer(seed), time.monotonic()
    while killer.kills < kills:
        host = Host(folder / "host")
        # Over a socket, since a real host does not die with its client, as a local remote would.
        with host.serving() as url:
            trial = Trial(folder, url)
            for turn in range(TURNS_PER_STORE):
                if killer.kills < kills:
                    killer.turn(trial, JOBS[turn % len(JOBS)])
            trial.check_repository()
        shutil.rmtree(folder)
        report(f"{time.monotonic() - started:5.0f} s  {killer.kills} of {kills} kills")
    return killer.tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="kb-crashes-"))
    print(f"A fault will leave its store in {scratch}")
    tally = run_crashes(scratch, options.kills, options.seed, lambda line: print(line, flush=True))
    print(dict(sorted(tally.items())), "and no fault")
