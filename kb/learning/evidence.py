"""What in past sessions may hold a lesson: the user's turns, refusals and real failures."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kb.clients.messages import PASSED, Remark, Step
from kb.core.text import normalised, one_line, plural
from kb.learning import commands, steps
from kb.learning.failures import Failure, Pattern, patterns_in, without_routine
from kb.learning.scan import Session
from kb.model.ids import digest
from kb.model.merge import distinct
from kb.redact import redact
from kb.redact.personal import without_personal_data

_TURN = 450  # characters: a correction comes early in a turn, and the rest is the task
_OPENING_TURN = 300  # nothing has been done yet that it could correct
_FEWEST_WORDS = 3
_LOOKED_AT = 4000
_MOST_COMMANDS = 2000
_WHAT_FOLLOWED = 2


class Item(NamedTuple):
    """One piece of evidence. Secrets have been removed."""

    id: str
    text: str
    sessions: tuple[str, ...]
    project: str
    failures: tuple[str, ...] = ()  # ids in the inbox; none for what the user said
    error: str = ""
    command: str = ""
    dead_ends: tuple[str, ...] = ()

    @property
    def line(self) -> str:
        count = f" (in {plural(len(self.sessions), 'session')})" * (len(self.sessions) > 1)
        return f"[{self.id}]{count} {self.text}"


def said_in(sessions: Iterable[Session]) -> list[Item]:
    """Oldest first. What was said in the same words before is only counted."""
    items: dict[str, Item] = {}
    for session in sorted(sessions, key=lambda session: session.time):
        for words, text in _turns(session):
            id_ = "u" + digest(normalised(words))[:5]
            item = items.get(id_) or Item(id_, text, (), session.project)
            items[id_] = item._replace(sessions=distinct([*item.sessions, session.name]))
    return list(items.values())


def failed_in(failures: Iterable[Failure], sessions: Sequence[Session]) -> list[Item]:
    """The most frequent first."""
    real = without_routine([each for each in failures if each.command])
    by_project: dict[str, list[Failure]] = {}
    for failure in real:
        by_project.setdefault(failure.project, []).append(failure)
    patterns = (pattern for own in by_project.values() for pattern in patterns_in(own))
    return [_failure_item(pattern, sessions) for pattern in patterns]


def commands_in(sessions: Iterable[Session]) -> list[list[Any]]:
    """The latest commands, each with whether it passed, for trying guards on."""
    found = []
    for session in sessions:
        passed = {id(step) for step, _ in session.passes}
        ran = (event for event in session.events if isinstance(event, Step) and event.call.command)
        found += [(step.call.command, id(step) in passed) for step in ran]
    return [[_short(command, 300), passed] for command, passed in found[-_MOST_COMMANDS:]]


def _turns(session: Session) -> Iterator[tuple[str, str]]:
    """The user's words, and those with what came before them."""
    before = ""
    for event in session.events:
        if isinstance(event, Remark) and not event.by_user:
            before = f'the agent said "{_end_of(event.text)}"'
        elif isinstance(event, Step) and not event.refusal.strip():
            before = (
                f"the agent's {_call(event)}" if event.call.command or event.call.paths else before
            )
        elif isinstance(event, Step):
            words = _short(event.refusal, _TURN)
            yield words, f"The user refused the {_call(event)}: {words}"
        elif len(event.text.split()) >= _FEWEST_WORDS:
            words = _short(event.text, _TURN if before else _OPENING_TURN)
            yield words, f"User, after {before}: {words}" if before else f"User: {words}"


def _call(step: Step) -> str:
    call = step.call
    if call.paths:
        return f"edit of {_short(commands.relative(call.paths[0], step.cwd), 80)}"
    return (
        f"`{_short(commands.portable(call.command, step.cwd), 70)}`" if call.command else call.tool
    )


def _failure_item(pattern: Pattern, sessions: Sequence[Session]) -> Item:
    failure = pattern.example
    error = without_personal_data(steps.error_text(failure.diagnosis.key_lines[:2], failure.output))
    lines = [f"Failed: `{one_line(failure.command, 140)}`", f"error: {one_line(error, 220)}"]
    if failure.dead_ends:
        lines.append(f"did not help: {_some(failure.dead_ends)}")
    if failure.steps:
        lines.append(f"ended after: {_some(failure.steps)}")
    elif followed := _what_followed(failure, sessions):
        lines.append(f"what followed: {_some(followed)}")
    return Item(
        id="f" + digest(failure.project, failure.pattern)[:5],
        text="\n  ".join(lines),
        sessions=distinct(each.session for each in pattern.failures),
        project=failure.project,
        failures=tuple(each.id for each in pattern.failures),
        error=failure.output,
        command=failure.command,
        dead_ends=tuple(map(without_personal_data, failure.dead_ends[-3:])),
    )


def _what_followed(failure: Failure, sessions: Sequence[Session]) -> list[str]:
    """kb saw no fix, but a reader may see one in the next commands that passed."""
    own = (event for each in sessions if each.name == failure.session for event in each.events)
    later = (
        e for e in own if isinstance(e, Step) and e.time > failure.last_time and e.call.command
    )
    passed = [step for step in later if step.outcome == PASSED][:_WHAT_FOLLOWED]
    return [str(steps.ran(commands.portable(step.call.command, step.cwd))) for step in passed]


def _some(texts: Sequence[str]) -> str:
    more = f"; and {len(texts) - 3} more" * (len(texts) > 3)
    return "; ".join(one_line(text, 130) for text in texts[-3:]) + more


def _short(text: str, limit: int) -> str:
    return one_line(redact(text[:_LOOKED_AT]), limit)


def _end_of(reply: str) -> str:
    """A reply's question or conclusion comes last."""
    text = one_line(redact(reply[-_LOOKED_AT:]))
    return text if len(text) <= 160 else "…" + text[-160:]
