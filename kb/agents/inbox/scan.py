"""`kb scan`: what past agent sessions can teach, read from their transcripts."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from kb.agents.clients import transcripts
from kb.agents.inbox import inbox
from kb.agents.inbox.database import Database
from kb.agents.inbox.failures import Failure, Pattern, as_timestamp, patterns_in
from kb.agents.messages import FAILED, Step
from kb.environment import Environment
from kb.errors import InvalidData, KbError
from kb.identity import name_to_record, project_at
from kb.model.guards import clean_guard, fires
from kb.progress import Notify
from kb.redact import redact
from kb.text import one_line


class Findings(NamedTuple):
    transcripts: int
    calls: int
    failures: int
    patterns: list[Pattern]

    def as_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "patterns": [pattern.as_dict() for pattern in self.patterns]}


class Trial(NamedTuple):
    """What a guard would have done to past commands."""

    transcripts: int
    commands: int
    matches: list[dict[str, str]]


def find_transcripts(given: Sequence[str], env: Environment) -> list[str]:
    """The files that are named or lie in a named folder; with none named, the user's own."""
    if not given:
        return transcripts.on_this_machine(env)
    found = []
    for path in given:
        if not os.path.exists(path):
            raise KbError(f"There is no transcript at {path}.", "Name a .jsonl file or a folder.")
        inside = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
        found += (
            sorted(p for p in inside if p.endswith(".jsonl")) if os.path.isdir(path) else [path]
        )
    return list(dict.fromkeys(map(os.path.abspath, found)))


def mine(
    paths: Sequence[str], env: Environment, notify: Notify, *, limit: int, keep: bool
) -> Findings:
    """Failures that recurred or were fixed. With `keep`, an example of each goes to the inbox."""
    reader = _Reader(paths, env, notify)
    project_of = cache(partial(_project, env, records=keep))
    calls = 0
    failures: dict[str, Failure] = {}
    for steps in reader.by_transcript():
        with Database(env) as scratch:
            found = inbox.Inbox(scratch)
            for step in steps:
                calls += 1
                if step.call.command or step.outcome != FAILED:  # a missed edit teaches nothing
                    found.replay(step, project_of(step.cwd))
            failures |= {failure.id: failure for failure in found.failures()}
    patterns = patterns_in(failures.values())
    worthwhile = [each for each in patterns if len(each.failures) > 1 or each.example.steps][:limit]
    if keep and worthwhile:
        with inbox.opened(env) as kept:
            kept.adopt(pattern.example for pattern in worthwhile)
            kept.rotate()
    return Findings(reader.read, calls, len(failures), worthwhile)


def try_guard(paths: Sequence[str], words: str, env: Environment, notify: Notify) -> Trial:
    guard = clean_guard(words)
    reader = _Reader(paths, env, notify)
    commands, matches = 0, []
    for steps in reader.by_transcript():
        for step in steps:
            commands += bool(step.call.command)
            if fires(guard, step.call):
                command = one_line(redact(step.call.command), 300)
                when, project = as_timestamp(step.time), _project(env, step.cwd)
                matches.append({"time": when, "project": project, "command": command})
    return Trial(reader.read, commands, sorted(matches, key=lambda match: match["time"]))


class _Reader:
    """Goes on past a file that cannot be read, unless it is the only one."""

    def __init__(self, paths: Sequence[str], env: Environment, notify: Notify) -> None:
        self._env = env
        self._paths = paths
        self._notify = notify
        self.read = 0

    def by_transcript(self) -> Iterator[Iterator[Step]]:
        return map(self._steps, self._paths)

    def _steps(self, path: str) -> Iterator[Step]:
        try:
            yield from transcripts.read_whole(path, self._env)
            self.read += 1
        except (InvalidData, OSError) as error:
            if len(self._paths) == 1:
                raise
            cause = (
                error.message if isinstance(error, InvalidData) else f"{path}: {error.strerror}."
            )
            self._notify(f"Skipped: {cause}")


def _project(env: Environment, cwd: str, *, records: bool = False) -> str:
    """A project that has since been moved or deleted is named after its folder."""
    if not os.path.isdir(cwd):
        return os.path.basename(cwd)
    return name_to_record(env.at(cwd)) if records else project_at(env.at(cwd)).name
