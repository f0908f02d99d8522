"""What the user said in a session, each time with the agent's words and acts that it answers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kb.clients.messages import Remark, Step, mcp_name
from kb.core.text import one_line
from kb.learning import commands
from kb.redact import redact

_LONGEST_TURN = 2000  # characters; a turn that is longer is mostly pasted
_LONGEST_OPENING = 600  # nothing has been done yet that it could correct
_LONGEST_REPLY = 300
_LONGEST_PASTE = 200
_LOOKED_AT = 50_000
_MOST_ACTS = 3
_LOOKED_BACK = 20  # acts
_PASTE = r"(?s)```.*?```|<pasted_content\b.*?</pasted_content[^>]*>"


class Turn(NamedTuple):
    """One thing that the user said. Secrets have been removed."""

    words: str
    text: str  # the words as the worksheet shows them, with what they answer
    tools: tuple[str, ...]  # the MCP tools among the acts that it answers


def turns_in(events: Iterable[Step | Remark]) -> Iterator[Turn]:
    """Each turn of the user's that has more than a word, and each reason for refusing a call."""
    acts: list[Step] = []
    reply, has_begun = "", False
    for event in events:
        if isinstance(event, Step) and event.refusal:
            words = _shortened(event.refusal, _LONGEST_TURN)
            yield Turn(words, f"The user refused the {_act(event)}: {words}", _tools([event]))
        elif isinstance(event, Step):
            acts += [event] if event.call.command or event.call.paths or _tools([event]) else []
        elif not event.by_user:
            reply = event.text
        elif _says_something(event.text):
            words = _shortened(event.text, _LONGEST_TURN if has_begun else _LONGEST_OPENING)
            yield Turn(words, _in_context(words, acts, reply), _tools(acts))
            acts, reply = [], ""
        has_begun = has_begun or not (isinstance(event, Remark) and event.by_user)


def _says_something(text: str) -> bool:
    """Whether it is more than an "ok". Chinese and Japanese have no spaces to count words by."""
    return len(text.split()) > 1 or (not text.isascii() and len(text) > 3)


def _in_context(words: str, acts: list[Step], reply: str) -> str:
    """The words with what the agent last said and did. Its changes matter more than its looks."""
    changes = [step for step in acts[-_LOOKED_BACK:] if not _only_looks(step)]
    latest = list(dict.fromkeys(map(_act, reversed(changes or acts[-1:]))))[:_MOST_ACTS]
    did = ", ".join(reversed(latest))
    if not reply:
        return f"User, after the agent's {did}: {words}" if did else f"User: {words}"
    said = f'User, after the agent said "{_shortened(reply, _LONGEST_REPLY)}": {words}'
    return said + (did and f"\n  the agent's last acts: {did}")


def _only_looks(step: Step) -> bool:
    return bool(step.call.command) and commands.only_reads(step.call.command)


def _act(step: Step) -> str:
    call = step.call
    if call.paths:
        return f"edit of {_shortened(commands.relative(call.paths[0], step.cwd), 80)}"
    if call.command:
        return f"`{one_line(redact(commands.portable(call.command, step.cwd)), 70)}`"
    return f"call of {one_line(call.tool, 100)}"


def _tools(acts: list[Step]) -> tuple[str, ...]:
    return tuple({step.call.tool: None for step in acts if mcp_name(step.call.tool)})


def _shortened(text: str, limit: int) -> str:
    """The text on one line and without secrets, in about `limit` characters.

    What was pasted is cut first, and then the middle: people put their point before or after it.
    """
    if len(text) > 2 * _LOOKED_AT:
        text = f"{text[:_LOOKED_AT]}\n{text[-_LOOKED_AT:]}"
    text = redact(text)
    if len(text) > limit:
        text = re.sub(_PASTE, lambda paste: one_line(paste[0], _LONGEST_PASTE), text)
    text = one_line(text)
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
