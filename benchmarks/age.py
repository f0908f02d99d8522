"""Time everyday commands in a store with a year of 20 clones' use, beside one with a day of it.

python -m benchmarks.age [--entries 300] [--days 365] [--runs 9] [--only TEXT] [--keep FOLDER]

The two stores have the same entries. Runs alternate between them, and CPU time includes git's.
"""

import argparse
import compileall
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import kb
from benchmarks.scratch import User
from benchmarks.speed import PROMPT, TASK, TRACE, records, rows
from kb.model.sealing import EVENTS_LEFT, EVENTS_PER_FILE

PROGRAM = shutil.which("kb", path=os.path.dirname(sys.executable))
CLONES = [f"{number:012x}" for number in range(20)]
TASKS_A_DAY = 5
SHOWN_A_DAY = 20
TASK_WORDS = " ".join(row["task"] for row in rows("preflight/queries.jsonl")).split()


class Use:
    """What clones commit. Each day each one counts two events, adds a batch, and is merged."""

    def __init__(self, entries: dict[str, str]) -> None:
        self.entries = entries
        self.ids = sorted(entries)
        self.events = Counter[str]()
        self._chance = random.Random(1)
        self._weights = [1 / rank for rank in range(1, len(entries) + 1)]  # a few are busy
        self._marks = 0

    def batch(self, day: str) -> str:
        shown = Counter(self._some(SHOWN_A_DAY)) + Counter(f"brief:{i}" for i in self.ids[:10])
        outcomes = [
            {"id": self._id(), "day": day, "task": self._task(), "mistake": mistake}
            for mistake in [*self._some(1), *[""] * (TASKS_A_DAY - 1)]
        ]
        return json.dumps([{"day": day, "shown": shown}, *outcomes])

    def for_fast_import(self, days: int, start: str) -> Iterator[str]:
        tip, today = start, datetime.now(UTC).replace(hour=0, minute=0, second=0)
        for days_ago in range(days, 0, -1):
            for number, clone in enumerate(CLONES):
                when = today - timedelta(days_ago, minutes=-10 * number)
                batch = {f"usage/{when:%F}-{clone}.json": self.batch(f"{when:%F}")}
                yield self._event(when, f"agent-{number}", f"from {tip}", batch)
                yield self._event(when + timedelta(minutes=1), f"agent-{number}", "", {})
                message = "kb: merge from origin\n\nKb-Action: sync\n"
                parents = f"from :{self._marks}\nmerge {tip}"
                yield self._commit(when + timedelta(minutes=2), "host", message, parents, {})
                tip = f":{self._marks}"

    def _event(self, when: datetime, agent: str, parents: str, files: dict[str, str]) -> str:
        [id_], event = self._some(1), self._id()
        if (kind := self._chance.choice(("seen", "worked"))) == "seen":
            self.entries[id_] = re.sub(r"(?<=\nxN: )\d+", _one_more, self.entries[id_])
        self.entries[id_] += f"- {when:%FT%TZ} {kind} by {agent} in shop [{event}]\n"
        self.events[id_] += 1
        trailers = f"Kb-Action: feedback\nKb-Agent: {agent}\nKb-Entry: {id_}\nKb-Event: {event}\n"
        files = files | {f"mistakes/{id_}.md": self.entries[id_]}
        return self._commit(when, agent, f"kb: feedback {id_}\n\n{trailers}", parents, files)

    def _commit(
        self, when: datetime, author: str, message: str, parents: str, files: dict[str, str]
    ) -> str:
        self._marks += 1
        lines = ["commit refs/heads/main", f"mark :{self._marks}"]
        lines += [f"committer {author} <a@example.com> {when.timestamp():.0f} +0000"]
        lines += [_data(message), *filter(None, [parents])]
        lines += [f"M 644 inline {path}\n{_data(text)}" for path, text in files.items()]
        return "\n".join(lines) + "\n\n"

    def _some(self, count: int) -> list[str]:
        return self._chance.choices(self.ids, self._weights, k=count)

    def _id(self) -> str:
        return f"{self._chance.getrandbits(48):012x}"

    def _task(self) -> str:
        return " ".join(self._chance.choices(TASK_WORDS, k=self._chance.randint(3, 12)))


def _one_more(count: re.Match[str]) -> str:
    return str(int(count[0]) + 1)


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}"


def make_store(home: Path, entries: int, days: int, oldest: int) -> None:
    """A store and its remote, with `days` of use. Its entries came `oldest` days ago."""
    user, store = a_user(home), home / "store"
    start = datetime.now(UTC) - timedelta(oldest + 1)
    founder = a_user(home, KB_NOW=f"{start:%FT%TZ}")
    founder.kb("init", store)
    (home / "seed.jsonl").write_text("\n".join(map(json.dumps, records(entries))))
    founder.kb("import", home / "seed.jsonl", cwd=store)
    user.git("branch", "--move", "main", cwd=store)
    with founder.open(store) as base:
        base.sweep(fix_safe=True)  # merges those with the same error, which `kb check` refuses
    texts = {path.stem: path.read_text() for path in store.glob("mistakes/*.md")}
    use = Use({id_: text for id_, text in texts.items() if "merged_into" not in text})
    (home / "ids").write_text("\n".join(use.ids))
    stream = "".join(use.for_fast_import(days, user.git("rev-parse", "HEAD", cwd=store)))
    importing = ["git", "fast-import", "--quiet"]
    subprocess.run(importing, input=stream.encode(), cwd=store, env=user.env, check=True)
    user.git("reset", "--hard", cwd=store)
    with user.open(store) as base:
        for id_, count in use.events.items():
            if count >= EVENTS_LEFT + EVENTS_PER_FILE:
                base.feedback(id_, seen=True)  # a write seals a long History
    user.git("gc", "--quiet", cwd=store)
    # This clone is one of the twenty, and `kb undo` reads in its reflog what it made.
    line = "--format=%P %H A <a@b.example> %ct +0000%x09commit: %s"
    made_here = user.git("log", "--reverse", "--author=agent-0", line, cwd=store)
    (store / ".git/logs/HEAD").write_text(f"{made_here}\n")
    user.git("clone", "--bare", store, home / "remote.git")
    user.git("remote", "add", "origin", home / "remote.git", cwd=store)
    user.kb("sync", cwd=store)


def a_user(home: Path, **variables: str) -> User:
    return User(home, GIT_AUTHOR_NAME="A", GIT_COMMITTER_NAME="A", EMAIL="a@b.example", **variables)


class Subject:
    """One of the two stores, and what can be done to it before a command is timed."""

    def __init__(self, home: Path) -> None:
        self.user, self.path = a_user(home), home / "store"
        self.use = Use(dict.fromkeys((home / "ids").read_text().split(), ""))

    def seconds(self, arguments: list[str], given: str) -> tuple[float, float]:
        """Wall and CPU time."""
        cpu, started = _cpu_of_children(), time.perf_counter()
        options = {"cwd": self.path, "env": self.user.env, "capture_output": True}
        done = subprocess.run([PROGRAM, *arguments], input=given.encode(), **options)
        assert done.returncode == 0, (arguments, done.stdout[-2000:], done.stderr[-2000:])
        return time.perf_counter() - started, _cpu_of_children() - cpu

    def add_a_batch(self) -> None:
        day = f"{datetime.now(UTC):%F}"
        (self.path / f"usage/{day}-{os.urandom(6).hex()}.json").write_text(self.use.batch(day))
        self.user.git("add", "usage", cwd=self.path)
        self.user.git("commit", "--message=A batch arrives", cwd=self.path)

    def make_a_change(self) -> None:
        self.user.kb("feedback", self.use.ids[10], "--worked", cwd=self.path)

    def diverge(self) -> None:
        """Leave one commit to merge and one to push."""
        self.add_a_batch()
        self.user.git("push", "origin", "main", cwd=self.path)
        self.user.git("reset", "--hard", "HEAD^", cwd=self.path)
        self.make_a_change()


def _cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


class Case(NamedTuple):
    arguments: list[str]
    given: dict[str, object] | None = None  # a hook's payload
    before: Callable[[Subject], None] = lambda _subject: None

    def seconds(self, subject: Subject, unique: str) -> tuple[float, float]:
        self.before(subject)
        payload = {"session_id": unique, "cwd": str(subject.path), **(self.given or {})}
        arguments = [word.replace("UNIQUE", unique) for word in self.arguments]
        return subject.seconds(arguments, json.dumps(payload))


def cases(ids: list[str]) -> dict[str, Case]:
    busiest, usual = ids[0], ids[len(ids) // 2]
    yesterday = f"{datetime.now(UTC) - timedelta(1):%F}"
    hook = ["hook", "claude-code"]
    failed = {"tool_name": "Bash", "tool_input": {"command": "python app.py"}, "error": TRACE}
    return {
        "preflight": Case(["preflight", TASK]),
        "preflight, a long task": Case(["preflight", PROMPT[:300]]),
        "recall": Case(["recall", TRACE]),
        "prompt hook": Case(hook, {"hook_event_name": "UserPromptSubmit", "prompt": PROMPT}),
        "failure hook": Case(hook, {"hook_event_name": "PostToolUseFailure", **failed}),
        "session-start hook": Case(hook, {"hook_event_name": "SessionStart", "source": "startup"}),
        "show": Case(["show", usual]),
        "show, the busiest entry": Case(["show", busiest]),
        "list": Case(["list"]),
        "brief": Case(["brief"]),
        "log": Case(["log"]),
        "log --limit": Case(["log", "--limit=20"]),
        "log ID": Case(["log", usual]),
        "log --since": Case(["log", f"--since={yesterday}"]),
        "log --agent --limit": Case(["log", "--agent=agent-7", "--limit=20"]),
        "log --action": Case(["log", "--action=import"]),
        "check": Case(["check"]),
        "check FILE": Case(["check", f"mistakes/{usual}.md"]),
        "check --base": Case(["check", "--base=HEAD~3"]),
        "capture": Case(["capture", "Lost UNIQUE", "--rule=Keep UNIQUE", "--new"]),
        "feedback": Case(["feedback", usual, "--worked"]),
        "feedback, the busiest entry": Case(["feedback", busiest, "--worked"]),
        "done": Case(["done", TASK]),
        "undo": Case(["undo"], before=Subject.make_a_change),
        "sync, nothing new": Case(["sync"]),
        "sync, a merge and a push": Case(["sync"], before=Subject.diverge),
    }


def compare(case: Case, young: Subject, old: Subject, runs: int) -> str:
    """Medians of each store's times, and of the ratios. The first round only warms up."""
    names = (os.urandom(6).hex() for _ in range(runs + 1))
    rounds = [(case.seconds(young, name), case.seconds(old, name)) for name in names][1:]
    columns = []
    for clock in (0, 1):
        pairs = [(one[clock], other[clock]) for one, other in rounds]
        medians = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        ratio = statistics.median(other / one for one, other in pairs)
        columns.append("{:6.0f} {:6.0f} {:6.2f}x".format(*medians, ratio))
    return "    ".join(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--entries", type=int, default=300)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--only", nargs="+", default=[""], help="the cases that start so")
    parser.add_argument("--keep", type=Path, help="make the stores here, or use those that are")
    options = parser.parse_args()
    compileall.compile_dir(os.path.dirname(kb.__file__), quiet=1)  # as an install does
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        for name, days in (("young", 1), ("old", options.days)):
            if not (folder / name).exists():
                make_store(folder / name, options.entries, days, options.days)
        young, old = Subject(folder / "young"), Subject(folder / "old")
        print(f"{'ms':30} {'wall: young, old':>21}    {'CPU: young, old':>21}")
        for name, case in cases(old.use.ids).items():
            if name.startswith(tuple(options.only)):
                print(f"{name:30} {compare(case, young, old, options.runs)}", flush=True)
        for swallowed in folder.glob("*/.local/state/kb/hook-errors.jsonl"):
            sys.exit(swallowed.read_text())


if __name__ == "__main__":
    main()
