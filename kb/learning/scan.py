"""`kb scan`: what past agent sessions can teach, read from their transcripts.

Each transcript is replayed call by call through an inbox in memory, and so gives the failures,
fixes and workarounds that hooks would have seen.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from kb.clients import transcripts
from kb.clients.messages import FAILED, PASSED, Remark, Step, mcp_name
from kb.core.environment import Environment, Notify
from kb.core.errors import InvalidData, KbError, UsageError
from kb.core.guard_format import clean_guard
from kb.core.guards import fires
from kb.core.project import name_to_record, project_at
from kb.core.text import one_line
from kb.learning import inbox
from kb.learning.failures import Failure, Pattern, as_timestamp, patterns_in, without_routine
from kb.learning.workarounds import Workaround
from kb.model.guard_edits import why_dead
from kb.redact import redact


class Findings(NamedTuple):
    """How much a scan read, and the errors and workarounds that are worth a look."""

    transcripts: int
    calls: int
    failures: int
    patterns: list[Pattern]
    workarounds: list[Workaround]


class Session(NamedTuple):
    """What one transcript holds. Its steps keep neither their output nor what they wrote."""

    path: str
    events: list[Step | Remark]
    failures: list[Failure]
    workarounds: list[Workaround]
    passes: list[tuple[Step, str]]  # the commands that passed, each with its project
    name: str = ""  # as hooks know it
    project: str = ""
    time: float = 0  # of its first call


class Trial(NamedTuple):
    """What a guard would have done to past commands."""

    transcripts: int
    commands: int
    matches: list[dict[str, str]]


def find_transcripts(given: Sequence[str], env: Environment) -> list[str]:
    """The paths of the transcripts that are named, or lie in a named folder.

    If none is named, they are all those of the user's clients on this machine.
    """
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
    """Find the workarounds in transcripts, and up to `limit` errors that recurred or were fixed.

    With `keep`, the user's inbox gets them too.
    """
    sessions = list(sessions_in(paths, env, notify, records=keep))
    failures = {failure.id: failure for session in sessions for failure in session.failures}
    patterns = patterns_in(without_routine(list(failures.values())))
    worthwhile = [each for each in patterns if len(each.failures) > 1 or each.example.steps][:limit]
    with inbox.opened(env, in_memory=not keep) as kept:
        kept.adopt(failure for pattern in worthwhile for failure in pattern.failures)
        workarounds = learn_workarounds(sessions, kept)
    calls = sum(isinstance(event, Step) for session in sessions for event in session.events)
    return Findings(len(sessions), calls, len(failures), worthwhile, workarounds)


def sessions_in(
    paths: Sequence[str], env: Environment, notify: Notify, *, records: bool
) -> Iterator[Session]:
    """A session for each transcript that can be read, replayed through an inbox of its own.

    `records` says that the results will be kept. Without it, nothing is written on this machine.
    """
    project_of = cache(partial(_project_in, env, records=records))
    with inbox.opened(env, in_memory=not records) as kept:
        for path, conversation in _conversations(paths, env, notify):
            session = Session(path, conversation, [], [], [])
            steps = [event for event in session.events if isinstance(event, Step)]
            kept.trace_to_origin(steps)
            with inbox.opened(env, in_memory=True) as scratch:
                for step in steps:
                    _play(step, project_of(step.cwd), scratch, session)
                session.failures.extend(scratch.failures())
                session.workarounds.extend(scratch.workarounds.of())
            first = next(iter(steps), None)
            name, cwd, time = (
                (first.session, first.cwd, first.time) if first else (path, env.cwd, 0)
            )
            yield session._replace(name=name, project=project_of(cwd), time=time)


def learn_workarounds(sessions: Sequence[Session], kept: inbox.Inbox) -> list[Workaround]:
    """Add the sessions' workarounds to an inbox, and return those that still stand.

    A workaround is dropped if the command that it replaces has passed since.
    """
    kept.diagnose_again()
    found = [workaround for session in sessions for workaround in session.workarounds]
    for workaround in found:
        for sighting in workaround.sightings:
            kept.workarounds.learn(workaround.project, workaround.key, workaround.kind, sighting)
    for step, project in (each for session in sessions for each in session.passes):
        kept.workarounds.note_pass(step, partial(str, project))
    ids = {workaround.id for workaround in found}
    standing = [workaround for workaround in kept.workarounds.of() if workaround.id in ids]
    cited = {sighting["failure"] for each in standing for sighting in each.sightings}
    kept.adopt(each for session in sessions for each in session.failures if each.id in cited)
    kept.rotate()
    return standing


def try_guard(paths: Sequence[str], words: str, env: Environment, notify: Notify) -> Trial:
    """Find the past calls on which a guard of these words would have fired."""
    guard = clean_guard(words)
    if dead := why_dead(guard):
        raise UsageError(*dead)
    read, commands, matches = 0, 0, []
    for _, events in _conversations(paths, env, notify):
        read += 1
        for step in (event for event in events if isinstance(event, Step)):
            commands += bool(step.call.command)
            if fires(guard, step.call):
                command = one_line(redact(step.call.command or step.call.tool), 300)
                when, project = as_timestamp(step.time), _project_in(env, step.cwd)
                matches.append({"time": when, "project": project, "command": command})
    return Trial(read, commands, sorted(matches, key=lambda match: match["time"]))


def is_of_project(path: str, env: Environment, project: str) -> bool:
    """Whether a transcript's first call was made in this project."""
    with suppress(InvalidData, OSError):
        calls = (event for event in transcripts.read_whole(path, env) if isinstance(event, Step))
        return any(step.cwd and _project_in(env, step.cwd) == project for step in islice(calls, 1))
    return False


def _play(step: Step, project: str, scratch: inbox.Inbox, session: Session) -> None:
    """Replay one call into the `scratch` inbox, and then drop its bulky texts."""
    if step.call.command or mcp_name(step.call.tool) or step.outcome != FAILED:  # no missed edit
        failure = scratch.replay(step, project)
        if step.call.command and step.outcome == PASSED and not failure:
            session.passes.append((step, project))
    step.output = step.replaced = step.call.text = ""  # years of transcripts would not fit


def _project_in(env: Environment, cwd: str, *, records: bool = False) -> str:
    """The name of a folder's project, or the folder's own name if it no longer exists."""
    if not os.path.isdir(cwd):
        return os.path.basename(cwd)
    return name_to_record(env.at(cwd)) if records else project_at(env.at(cwd)).name


def _conversations(
    paths: Sequence[str], env: Environment, notify: Notify
) -> Iterator[tuple[str, list[Step | Remark]]]:
    """Each transcript's path and events.

    A file that cannot be read is reported and skipped, unless it is the only one.
    """
    for path in paths:
        try:
            events = list(transcripts.read_whole(path, env))
        except (InvalidData, OSError) as error:
            if len(paths) == 1:
                raise
            cause = (
                error.message if isinstance(error, InvalidData) else f"{path}: {error.strerror}."
            )
            notify(f"Skipped: {cause}")
        else:
            yield path, events
