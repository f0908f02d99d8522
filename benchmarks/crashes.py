"""Kill kb at random points. Is any acknowledged write lost, or any help needed afterwards?

python -m benchmarks.crashes [--kills 200] [--seed 1]
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.scratch import KB, User
from kb.store.entry_file import parse_entry

JOBS = ("capture", "import", "sweep", "sync", "index")
COUNTED = "Counted mistake"
BATCH = 15


class Trial:
    """A clone that gets killed, and a peer that keeps pushing to their remote."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.chance = random.Random(seed)
        self.user, self.peer = (User(folder / name, KB_STARTER="0") for name in ("user", "peer"))
        self.user.git("init", "--bare", "--initial-branch=main", remote := folder / "remote.git")
        self.store = Path(self.user.kb("store", "add", "team", remote, "--default")["path"])
        self.user.kb("capture", COUNTED)
        self.user.kb("sync")
        self.peer.kb("store", "add", "team", remote, "--default")
        self.acknowledged = 1  # captures of COUNTED that exited 0
        self.uncertain = 0  # and those that were killed
        self.titles = {COUNTED}
        self.durations: dict[str, float] = {}
        self.tally = Counter[str]()

    def prepare(self, job: str, turn: int) -> tuple[list[object], list[str]]:
        """Give a job something to do. Returns its arguments, and the titles that it adds."""
        titles = [f"Mistake {turn} {n}" for n in range(BATCH)]
        batch = self.user.home / "batch.jsonl"
        rows = ({"title": title, "status": "fixed"} for title in titles)
        batch.write_text("\n".join(map(json.dumps, rows)))
        if job == "capture":
            return ["capture", COUNTED], []
        if job == "import":
            return ["import", batch], titles
        if job == "index":
            shutil.rmtree(self.user.home / ".cache")
            return ["preflight", COUNTED], []
        (self.user if job == "sweep" else self.peer).kb("import", batch)
        if job == "sweep":
            self.titles.update(titles)
            return ["sweep", "--fix-safe"], []
        self.peer.kb("capture", COUNTED)
        self.peer.kb("sync")
        self.acknowledged += 1
        return ["sync"], titles

    def turn(self, job: str, turn: int) -> None:
        """Run a job: the first time to learn how long it takes, and after that to kill it."""
        arguments, titles = self.prepare(job, turn)
        started = time.perf_counter()
        process = subprocess.Popen(
            [*KB, *map(str, arguments)],
            cwd=self.user.home,
            env=self.user.env,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
        )
        # The first third of a run only imports modules.
        delay = self.durations[job] * self.chance.uniform(0.3, 1) if job in self.durations else None
        try:
            assert process.wait(delay) == 0, f"{job} failed"
            self.durations[job] = time.perf_counter() - started
        except subprocess.TimeoutExpired:
            self.chance.choice([os.kill, os.killpg, os.killpg])(process.pid, signal.SIGKILL)
            self.durations[job] *= 1.02  # the store grows
        was_killed = process.wait() != 0
        self.tally[f"killed in {job}"] += was_killed
        self.tally["git locks left"] += any(self.store.glob(".git/**/*.lock"))
        self.acknowledged += job == "capture" and not was_killed
        self.uncertain += job == "capture" and was_killed
        self.titles.update(titles if job == "sync" or not was_killed else ())
        self.verify(job)

    def verify(self, job: str) -> None:
        if job != "sync":  # there git writes the files, and may still be at it
            self.check_files()
        assert self.user.kb("capture", COUNTED)["commit"], "the next write did not commit"
        self.acknowledged += 1
        if job == "sync":
            self.user.kb("sync")
        self.check_files()
        assert not (dirt := self.user.git("status", "--short", cwd=self.store)), dirt
        counts = {entry["title"]: entry["xN"] for entry in self.user.kb("list", "--all")}
        assert self.titles <= counts.keys(), f"lost {self.titles - counts.keys()}"
        assert 0 <= counts[COUNTED] - self.acknowledged <= self.uncertain, "the count is off"
        self.acknowledged, self.uncertain = counts[COUNTED], 0
        assert self.user.kb("preflight", COUNTED)["hits"], "the index does not answer"

    def check_files(self) -> None:
        for path in self.store.glob("mistakes/*.md"):
            assert parse_entry(path.stem, path.read_text()).history, f"{path} is cut short"

    @property
    def kills(self) -> int:
        return sum(self.tally[f"killed in {job}"] for job in JOBS)


def run_crashes(folder: Path, kills: int, seed: int = 1) -> Counter[str]:
    """Raises at the first fault. Returns what happened."""
    trial, turn = Trial(folder, seed), 0
    while trial.kills < kills:
        trial.turn(JOBS[turn % len(JOBS)], turn)
        turn += 1
    return trial.tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(run_crashes(Path(scratch), options.kills, options.seed)), "and no fault")
