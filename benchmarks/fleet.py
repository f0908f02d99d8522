"""Many clones of one remote capture, bump, archive and sync at once. Is every count exact?

python -m benchmarks.fleet [--clones 20] [--rounds 3]
"""

import argparse
import random
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.scratch import User

SHARED = ("Shared alpha", "Shared beta", "Shared gamma")


class Outcome(NamedTuple):
    captures: int
    entries: int
    commits: int
    faults: list[str]


@contextmanager
def git_daemon(host: User) -> Iterator[str]:
    """Serve the repositories in a home folder on loopback, and give their base URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--listen=127.0.0.1", f"--port={port}", "--export-all", "--enable=receive-pack"]
    # Started by its own name, so that ending the process ends the server and not a wrapper.
    program = Path(host.git("--exec-path"), "git-daemon")
    command = [program, *options, "--max-connections=0", f"--base-path={host.home}"]
    with subprocess.Popen(command, env=host.env, stderr=subprocess.DEVNULL) as daemon:
        try:
            for _ in range(200):
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"git://127.0.0.1:{port}"
        finally:
            daemon.terminate()


def work(user: User, number: int, rounds: int) -> Counter[str]:
    """One clone's day. Returns how often it captured each title."""
    chance, captured = random.Random(number), Counter[str]()
    for round_ in range(rounds):
        for title in (
            chance.choice(SHARED),
            f"New to all in round {round_}",
            f"Own {number}.{round_}",
        ):
            user.kb("capture", title, "--tag", f"clone{number}")
            captured[title] += 1
        user.kb("archive", chance.choice(SHARED).lower().replace(" ", "-"))
        user.kb("sync")
    return captured


def run_fleet(folder: Path, clones: int, rounds: int) -> Outcome:
    host = User(folder / "host")
    host.git("init", "--bare", "--initial-branch=main", "store.git")
    users = [
        User(folder / f"clone{n}", KB_AGENT=f"agent-{n}", KB_STARTER="0") for n in range(clones)
    ]
    with git_daemon(host) as url, ThreadPoolExecutor(clones) as pool:

        def join(user: User) -> Path:
            return Path(user.kb("store", "add", "team", f"{url}/store.git", "--default")["path"])

        stores = [join(users[0])]
        for title in SHARED:
            users[0].kb("capture", title)
        users[0].kb("sync")
        stores += pool.map(join, users[1:])
        expected = sum(pool.map(work, users, range(clones), [rounds] * clones), Counter(SHARED))
        list(pool.map(lambda user: user.kb("sync"), users))

    faults = []
    tree = host.git("-C", "store.git", "rev-parse", "main^{tree}")
    for user, store in zip(users, stores, strict=True):
        if user.git("rev-parse", "HEAD^{tree}", cwd=store) != tree or user.git(
            "status", "-s", cwd=store
        ):
            faults.append(f"{user.home.name} differs from the remote")
    texts = {path.name: path.read_text() for path in stores[0].glob("mistakes/*.md")}
    faults += [f"{name} has a conflict marker" for name, text in texts.items() if "<<<<<<<" in text]
    listed = [(entry["title"], entry["xN"]) for entry in users[0].kb("list", "--all")]
    if sorted(listed) != sorted(expected.items()):
        faults.append(f"counts differ: {set(listed) ^ set(expected.items())}")
    commits = int(host.git("-C", "store.git", "rev-list", "--count", "main"))
    return Outcome(expected.total(), len(texts), commits, faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        outcome = run_fleet(Path(scratch), options.clones, options.rounds)
    print(outcome)
    raise SystemExit(bool(outcome.faults))
