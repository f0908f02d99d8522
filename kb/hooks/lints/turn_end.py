"""The end of a turn: see whether there is anything to lint, and answer the client."""

from __future__ import annotations

from kb.clients import reference
from kb.clients.base import Client
from kb.clients.messages import SENT_BACK, HookEvent, Reply
from kb.core.files import read_or_empty
from kb.core.project import project_root
from kb.hooks.lints.baselines import active_roots
from kb.hooks.lints.place import Place
from kb.hooks.lints.work import finish_turn
from kb.hooks.session import Session
from kb.learning.database import Kind

_HEADING = "This turn's changes may repeat a past mistake:"


def end_turn(event: HookEvent, client: Client) -> Reply:
    """A reply that sends the agent back, or that only has a notice of what was not checked.

    A subagent shares the work tree with others, so it answers only for its own edits.
    """
    env, is_main = event.env, not event.step.subagent
    # A program that sends kb only some of a client's events has no transcript to name.
    hears_of_tools = client.reports_every_write and bool(read_or_empty(event.transcript, 1))
    with Session(env, event.session, event.step.subagent) as session:
        notes, message = session.notes, None
        # Not every client remembers that it was sent back. With no database, nor would kb.
        was_sent_back = notes.take(Kind.SENT_BACK, event.step.subagent) and not event.is_first_stop
        may_go_on = event.may_go_on and session.database.durable and not was_sent_back
        told_in = {key.partition("\n")[0] for key in notes.all(Kind.FINDING)}
        for root in sorted({project_root(env.cwd), *active_roots(env, event.session), *told_in}):
            with Place(event, root) as place:
                work = finish_turn(place, hears_of_tools=hears_of_tools) if is_main else None
                if root in told_in or (work and work.change and place.checks):
                    from kb.hooks.lints.review import Review  # many turns leave nothing to lint
                    from kb.hooks.lints.telling import Message

                    message = message or Message(notes)
                    review = Review(event, place, notes, work)
                    if may_go_on:
                        review.tell(message)
                    review.settle(is_over=is_main and not message.findings)
                    if client.shows_notices or may_go_on:
                        message.add_troubles(review.linter)
        troubles = message.troubles() if message else ""
        if message and (message.findings or (troubles and not client.shows_notices)):
            notes.put(Kind.SENT_BACK, event.step.subagent, "yes")
            parts = (SENT_BACK, message.text(_HEADING), reference.wrap(troubles))
            return Reply("\n".join(filter(None, parts)), notice=message.notice())
        gaps = session.new_gaps() if client.shows_notices else ""
    return Reply(notice=reference.defuse("\n".join(filter(None, (troubles, gaps)))))
