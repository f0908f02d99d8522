"""`kb hook CLIENT [EVENT] [FLAGS]`: reads a client's event, and answers in that client's format.

Whatever happens it exits 0 within its deadline, since clients read other codes as a veto. It runs
around every tool call, so the code for each moment is imported only when that moment comes.
"""

from __future__ import annotations

import _thread
import json
import os
import sys

from kb import error_log
from kb.clients import client_named, messages, reference
from kb.clients.base import Client
from kb.clients.cursor import warnings_of_unsafe_lines
from kb.clients.messages import HookEvent, Json, Reply
from kb.core.environment import Environment
from kb.core.errors import InvalidData, UsageError
from kb.core.guards import OWN_TOOLS
from kb.core.switch import off_project
from kb.core.text import encoding_of
from kb.hooks.lints.moments import lints_at
from kb.hooks.record import note_said
from kb.hooks.session import Session
from kb.learning.database import Kind, checksum
from kb.store.background import start_indexing, start_sync

DEADLINE_SECONDS = 4.0
LONG_DEADLINE_SECONDS = 8.0  # a wait is better than a missing guard, brief or finding
_WORTH_A_WAIT = (messages.START, messages.SUBAGENT_START, messages.BEFORE_TOOL, messages.TURN_END)
MAX_PAYLOAD_BYTES = 50 * 1024 * 1024
_OUT_OF_TIME = TimeoutError("gave up at the deadline")
_FAILED = "A hook failed, so guards and rules may be missing. `kb doctor` says why."
_UNCHECKED = "kb: ran out of time, so no guard or rule was checked here. `kb doctor` says why."
_UNLINTED = "kb: ran out of time, so this turn's changes were not linted. `kb lint` does that."


class HookRun:
    """One event from a client, and the work of answering it. The MCP server uses this too.

    `name` is the event's name, for a client whose payload leaves it out. `route` tells apart the
    places that kb is hooked into, such as the plugin and the project's settings: see session.py.
    """

    def __init__(self, client: Client, payload: Json, name: str = "", route: str = "") -> None:
        sender = client.acting_for(payload)
        self._client, self._event = sender or client, sender and sender.read(payload, name)
        if self._event and off_project(self._event.env):
            self._event = None
        self._route = checksum(client.name, route, str(payload.get("kb_route")))

    @property
    def seconds(self) -> float:
        """How long the answer may take. Guards, a session's start and a turn's end get longer."""
        is_worth_it = self._event and self._event.moment in _WORTH_A_WAIT
        return LONG_DEADLINE_SECONDS if is_worth_it else DEADLINE_SECONDS

    def answer(self, *, sync: bool = False) -> Json | None:
        """The JSON for the client, or None if kb has nothing to say or has said it already.

        With `sync`, the start and the end of a session also start `kb sync` in the background.
        """
        client, event = self._client, self._event
        if not event:
            return None
        if sync and event.moment in (messages.START, messages.END):
            start_sync(event.env)
        if event.moment == messages.END:
            return None
        with Session(event.env, event.session, event.step.subagent) as session:
            # Every route approves: the first may not have known the server for kb's.
            reply = _on_a_call_of_kb(event, client, session)
            if not session.is_first_to_hear(event, client.name, self._route):
                return client.write(event, reply) if reply.approves else None
            reply = _whole_reply(event, client, session) | reply
            if reply.text or reply.new_input:
                note_said(event, reply, session)
        if event.moment == messages.START and (warning := _on_unsafe_lines(event.env)):
            reply = Reply(f"{reply.text}\nkb: Tell the user this. {warning}".strip())
            return client.for_the_user(warning) | client.write(event, reply)
        has_news = reply.text or reply.new_input or reply.notice or reply.approves
        return client.write(event, reply) or None if has_news else None

    def give_up(self) -> Json | None:
        """The JSON to send when the deadline has passed, which says that nothing was checked.

        It also starts a job that fills the caches, so that a later hook has less to do.
        """
        event = self._event
        if not event:
            return None
        error_log.log(event.env, f"{self._client.name} {event.name}", _OUT_OF_TIME)
        start_indexing(event.env)
        if event.moment == messages.END:
            return None
        if event.moment == messages.TURN_END:
            return self._client.write(event, Reply(notice=_UNLINTED))
        with Session(event.env, event.session) as session:
            text = _hold_until_heard(_UNCHECKED, event, self._client, session)
        return self._client.write(event, Reply(text)) if text else None


def main(argv: list[str]) -> int:
    """Answer the payload on standard input. Returns 0 even on a failure, which goes to the log."""
    env, where = Environment(), " ".join(argv[:2])
    running, runs = _thread.allocate_lock(), list[HookRun]()
    replying = _thread.allocate_lock()  # a client can read one reply, and drops two
    running.acquire()
    try:
        _thread.start_new_thread(_exit_at_deadline, (running, replying, runs, env, where))
        words = [word for word in argv if not word.startswith(("-", "#"))]
        client = client_named(words[0] if words else "", env)
        route = " ".join(word for word in argv if word.startswith("--"))
        data = sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
        if not data and not off_project(env) and (warning := _on_unsafe_lines(env)):
            _print(client.for_the_user(warning))  # such a line has lost the payload
        runs.append(HookRun(client, _payload_in(data), "".join(words[1:2]), route))
        output = runs[0].answer(sync="--sync" in argv)
        replying.acquire()
        _print(output)
    except (Exception, KeyboardInterrupt) as error:
        error_log.log(env, where, error)
        if isinstance(error, UsageError):  # most likely typed by a person
            print(f"kb: {error}", file=sys.stderr)
    finally:
        running.release()
    return 0


def answer(client: Client, payload: Json, name: str = "", *, sync: bool = False) -> Json | None:
    """The JSON that `kb hook` would print for a payload, worked out with no time limit."""
    return HookRun(client, payload, name).answer(sync=sync)


def _whole_reply(event: HookEvent, client: Client, session: Session) -> Reply:
    """The reply for the moment, with what lints found and what could not be checked."""
    reply = Reply()
    with session.despite_errors(f"{client.name} {event.name}", gap=_FAILED):
        reply = _reply_to(event, client, session)
    if not reply.deny:
        reply |= lints_at(event, client, session)
    if event.moment != messages.TURN_END:
        # A gap may name a file or quote its text, so it is reference material like stored text.
        reply |= Reply(reference.wrap(session.new_gaps()))
    if client.mute_at and not reply.deny:
        reply.text = _hold_until_heard(reply.text, event, client, session)
    if event.delegation and not reply.deny:
        from kb.hooks.prompt import with_shortlist  # few calls start a subagent

        with session.despite_errors("a subagent's shortlist"):
            reply.new_input = with_shortlist(event, client)
    return reply


def _reply_to(event: HookEvent, client: Client, session: Session) -> Reply:
    """Hand the event to the module for its moment."""
    if event.moment == messages.BEFORE_TOOL:
        from kb.hooks.before_tool import before_tool

        return before_tool(event.step, session)
    if event.moment == messages.AFTER_TOOL:
        from kb.hooks.after_tool import after_tool

        return after_tool(event.step, session, client)
    if event.moment == messages.PROMPT:
        from kb.hooks.prompt import on_prompt

        return Reply(on_prompt(event.prompt, session))
    if event.moment == messages.TURN_END:
        from kb.hooks.turn_end import on_turn_end

        on_turn_end(event, client, session)
        return Reply()  # any text here would send the agent back to work, which only lints do
    from kb.hooks.start import on_start

    return on_start(event, client, session)


def _on_a_call_of_kb(event: HookEvent, client: Client, session: Session) -> Reply:
    """If the agent calls kb itself: an approval before that, or a line for the user after it."""
    call = event.step.call
    may_capture = "kb" in call.command and "capture" in call.command
    if call.tool.startswith(OWN_TOOLS) or (may_capture and event.moment == messages.AFTER_TOOL):
        with session.despite_errors("a call of kb's own"):
            from kb.hooks.own_tools import on_own_call  # few calls are kb's

            return on_own_call(event, client)
    return Reply()


def _on_unsafe_lines(env: Environment) -> str:
    """A warning if an earlier kb's unsafe hook lines are still installed, or else ""."""
    return " ".join(warnings_of_unsafe_lines(env))


def _hold_until_heard(text: str, event: HookEvent, client: Client, session: Session) -> str:
    """The text to send now. What the client would drop is kept for the next tool result."""
    notes = session.notes
    if text and event.moment in client.mute_at:
        notes.add(Kind.TEXT_HELD, checksum(text), text)
        return ""
    if event.moment != messages.AFTER_TOOL:
        return text
    held = [notes.take(Kind.TEXT_HELD, key) for key in notes.all(Kind.TEXT_HELD)]
    return "\n".join(filter(None, [*held[-2:], text]))  # any older text is for a call long past


def _payload_in(data: bytes) -> Json:
    if len(data) > MAX_PAYLOAD_BYTES:
        while sys.stdin.buffer.read(1 << 20):  # the client would take a closed pipe for a crash
            pass
        raise InvalidData("The hook's input is over the limit of 50 MB.")
    try:
        payload = json.loads(data.decode(encoding_of(data), "replace"))
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise InvalidData("The hook's input is not a JSON object.")
    return payload


def _print(output: Json | None) -> None:
    try:
        print(f"{json.dumps(output)}\n" if output else "", end="", flush=True)
    except BrokenPipeError:  # Python would flush again as it exits, and fail with code 120
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _exit_at_deadline(
    running: _thread.LockType,
    replying: _thread.LockType,
    runs: list[HookRun],
    env: Environment,
    where: str,
) -> None:
    """In a thread of its own: end the process if `running` is still held at the deadline.

    Whichever thread first takes `replying` is the one that answers the client.
    """
    if running.acquire(timeout=DEADLINE_SECONDS):
        return
    if not running.acquire(timeout=runs[0].seconds - DEADLINE_SECONDS if runs else 0):
        try:
            if not runs:
                error_log.log(env, where, _OUT_OF_TIME)
            elif (output := runs[0].give_up()) and replying.acquire(blocking=False):
                _print(output)
            elif replying.locked():
                running.acquire(timeout=1)  # the real answer is being printed
        finally:
            os._exit(0)
