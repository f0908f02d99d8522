"""The evidence of a plain `kb learn`: what in past sessions may hold a lesson.

That is the user's turns, the calls that the user refused, and the failures that were not routine.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from kb.actions.workspace import Workspace
from kb.clients import transcripts
from kb.clients.messages import PASSED, Step, mcp_name
from kb.core.environment import Environment
from kb.core.project import project_root
from kb.core.text import normalised, one_line, plural
from kb.learning import arguments, commands, scan
from kb.learning.failures import Failure, Pattern, as_timestamp, patterns_in, without_routine
from kb.learning.inbox import Inbox
from kb.learning.scan import Session
from kb.learning.sources.turns import turns_in
from kb.learning.worksheets.answers import PastCommands
from kb.learning.worksheets.evidence import (
    ROOM_FOR_A_BATCH,
    ROOM_FOR_EVIDENCE,
    Evidence,
    first_that_fit,
    with_context,
    with_short_ids,
)
from kb.learning.worksheets.lessons import FROM_SESSIONS
from kb.learning.worksheets.sheet import Batch, Source
from kb.model.ids import digest
from kb.model.merge import distinct
from kb.redact import redact
from kb.redact.known import without_personal_data

_LOOKED_AT = 4000  # characters of a command
_MOST_COMMANDS = 2000  # on which guards are tried
_WHAT_FOLLOWED = 2  # commands


def unanswered_transcripts(env: Environment, answered: Mapping[str, str]) -> list[str]:
    """Every project's transcripts that are new or have grown since a model read them, latest first.

    `answered` is from `Inbox.answered`.
    """
    paths = filter(os.path.isfile, transcripts.on_this_machine(env))
    waiting = (path for path in paths if answered.get(path) != _size_of(path))
    return sorted(waiting, key=os.path.getmtime, reverse=True)


def _gather(workspace: Workspace, inbox: Inbox, named: Sequence[str]) -> Batch:
    """All the evidence in the transcripts that are named, or else this project's next batch.

    That has whole transcripts that are new or have grown, and the inbox's failures as room allows.
    """
    env, answered = workspace.env, {} if named else inbox.answered()
    if named:
        paths = scan.find_transcripts(named, env)
    else:
        waiting = unanswered_transcripts(env, answered)
        paths = [path for path in waiting if scan.is_of_project(path, env, workspace.project)]
    # Measured before they are read, since a live session's file grows.
    sizes = {path: _size_of(path) for path in filter(os.path.exists, paths)}

    def length_of(session: Session) -> int:
        return sum(len(_line(each)) for each in _evidence([session], session.failures, answered))

    read = scan.sessions_in(paths, env, workspace.notify, records=True)
    sessions = list(read if named else first_that_fit(read, length_of, ROOM_FOR_EVIDENCE))
    scan.learn_workarounds(sessions, inbox)
    failures = _failures(sessions, inbox, None if named else workspace.project)
    pieces = _within_a_batch(_evidence(sessions, failures, answered), sessions)
    root = os.path.join(project_root(env.cwd), "")
    text = "\n".join(_under_headings(pieces, sessions)).strip()
    return Batch(
        with_context(text if root == os.sep else text.replace(root, ""), pieces, workspace),
        items={each.id: each for each in pieces},
        covers={each.path: sizes[each.path] for each in sessions}
        | {each.id: _state_of(each) for each in pieces},
        left=0 if named or not sessions else len(paths) - 1 - paths.index(sessions[-1].path),
        commands=_commands_in(sessions),
    )


def _failures(sessions: Sequence[Session], inbox: Inbox, project: str | None) -> list[Failure]:
    """The sessions' failures and the inbox's of this project, but no captured or dismissed one."""
    failures = {each.id: each for session in sessions for each in session.failures}
    for each in inbox.failures():
        if each.status in ("captured", "dismissed"):
            failures.pop(each.id, None)
        elif each.project == project:
            failures.setdefault(each.id, each)
    return list(failures.values())


def _evidence(
    sessions: Sequence[Session], failures: Iterable[Failure], answered: Mapping[str, str]
) -> list[Evidence]:
    """What the user said and then what failed, without what a model has seen as it now stands."""
    pieces = with_short_ids([*_said_in(sessions), *_failed_in(failures, sessions)])
    return [each for each in pieces if answered.get(each.id) != _state_of(each)]


def _within_a_batch(pieces: list[Evidence], sessions: Sequence[Session]) -> list[Evidence]:
    """The pieces, without those of the inbox that do not fit and can wait for the next batch.

    What is in the sessions cannot wait, since their transcripts will not be read again.
    """
    read = {each.id for session in sessions for each in session.failures}
    fitting = {e.id for e in first_that_fit(pieces, lambda e: len(_line(e)), ROOM_FOR_A_BATCH)}
    return [e for e in pieces if e.id in fitting or not e.failures or read.intersection(e.failures)]


def _said_in(sessions: Iterable[Session]) -> list[Evidence]:
    """A piece for each thing that the user said, oldest first.

    What was said again stands where it was last said, since a later turn overrules an earlier one.
    """
    pieces: dict[str, Evidence] = {}
    for session in sorted(sessions, key=lambda session: session.time):
        for turn in turns_in(session.events):
            id_ = f"u{digest(normalised(turn.words))}"
            earlier = pieces.pop(id_).counts_as if id_ in pieces else ()
            names = (*(name for name in earlier if name != session.name), session.name)
            pieces[id_] = Evidence(
                id_, turn.text, names, session.project, said=turn.words, tools=turn.tools
            )
    return list(pieces.values())


def _failed_in(failures: Iterable[Failure], sessions: Sequence[Session]) -> list[Evidence]:
    """A piece for each error of a command or an MCP call, bar routine ones; most frequent first."""
    real = without_routine([each for each in failures if each.command or mcp_name(each.tool)])
    by_project: dict[str, list[Failure]] = {}
    for failure in real:
        by_project.setdefault(failure.project, []).append(failure)
    patterns = (pattern for own in by_project.values() for pattern in patterns_in(own))
    return [_of_an_error(pattern, sessions) for pattern in patterns]


def _line(piece: Evidence) -> str:
    """A piece as the worksheet shows it, such as "[f3f2a9] (in 2 sessions) Failed: `npm i`"."""
    count = f" (in {plural(len(piece.counts_as), 'session')})" * (len(piece.counts_as) > 1)
    return f"[{piece.id}]{count} {piece.text}"


def _under_headings(pieces: list[Evidence], sessions: Sequence[Session]) -> Iterator[str]:
    """The pieces' lines, with a heading where each session begins, and one over the failures."""
    days = {session.name: as_timestamp(session.time)[:10] for session in sessions}
    parts = groupby(pieces, lambda each: "" if each.failures else each.counts_as[-1])
    for number, (name, some) in enumerate(parts, 1):
        day = f", {days[name]}" if days.get(name) else ""
        yield f"\n### Session {number}{day}\n" if name else "\n### Failures, from all sessions\n"
        yield from map(_line, some)


def _commands_in(sessions: Iterable[Session]) -> PastCommands:
    """The latest commands, each with whether it passed, for trying guards on."""
    found = []
    for session in sessions:
        passed = {id(step) for step, _ in session.passes}
        ran = (event for event in session.events if isinstance(event, Step) and event.call.command)
        found += [(step.call.command, id(step) in passed) for step in ran]
    return [
        (one_line(redact(line[:_LOOKED_AT]), 300), passed)
        for line, passed in found[-_MOST_COMMANDS:]
    ]


def _of_an_error(pattern: Pattern, sessions: Sequence[Session]) -> Evidence:
    """The evidence for all the failures of one error: an example, with what was tried."""
    failure = pattern.example
    error = without_personal_data(
        commands.error_text(failure.diagnosis.key_lines[:2], failure.output)
    )
    what = f"`{one_line(failure.command, 140)}`" if failure.command else failure.tool
    calls = [each for each in (*failure.failed_calls[-1:], failure.mending_call) if each]
    changed = [step.file for step in failure.fix_steps]
    shown = [arguments.call_in_words(failure.tool, call, changed) for call in calls]
    standing = list(map(str, failure.groundwork))
    dead_ends = [end for end in failure.dead_ends if end not in standing]
    parts = {
        "Failed": shown[0] if shown else what,
        "error": one_line(error, 220),
        "did not help": _last_few(dead_ends),
        "not enough alone, but may be needed": _last_few(standing),
        "ended after": _last_few(failure.steps),
        "passed as": "".join(shown[1:]),
        "what followed": ""
        if failure.steps or calls
        else _last_few(_what_followed(failure, sessions)),
    }
    return Evidence(
        id=f"f{digest(failure.project, failure.pattern)}",
        text="\n  ".join(f"{label}: {text}" for label, text in parts.items() if text),
        counts_as=distinct(each.session for each in pattern.failures),
        project=failure.project,
        failures=tuple(each.id for each in pattern.failures),
        error=failure.output,
        command=failure.command,
        dead_ends=tuple(map(without_personal_data, dead_ends[-3:])),
        tools=() if failure.command else (failure.tool,),
        calls=tuple(map(arguments.as_sent, calls)),
    )


def _what_followed(failure: Failure, sessions: Sequence[Session]) -> list[str]:
    """The next commands that passed after a failure, in which a reader may see its fix."""
    own = (event for each in sessions if each.name == failure.session for event in each.events)
    later = (
        e for e in own if isinstance(e, Step) and e.time > failure.last_time and e.call.command
    )
    passed = [step for step in later if step.outcome == PASSED][:_WHAT_FOLLOWED]
    return [str(commands.ran(commands.portable(step.call.command, step.cwd))) for step in passed]


def _last_few(texts: Sequence[str]) -> str:
    more = f"; and {len(texts) - 3} more" * (len(texts) > 3)
    return "; ".join(one_line(text, 130) for text in texts[-3:]) + more


def _size_of(transcript: str) -> str:
    """A transcript's size, by which kb tells that it has grown since it was last asked about."""
    return str(os.path.getsize(transcript))


def _state_of(piece: Evidence) -> str:
    """The sessions that have shown a piece. It is asked about again only if they change."""
    return ",".join(sorted(piece.counts_as))[:2000]


SOURCE = Source("learn", "kb learn", ("session", "sessions"), _gather, FROM_SESSIONS)
