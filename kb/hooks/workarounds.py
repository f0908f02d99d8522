"""Telling an agent of the workarounds that were learnt on this machine."""

from __future__ import annotations

from kb.clients.messages import Reply
from kb.core.text import plural
from kb.hooks import news
from kb.hooks.session import Session
from kb.learning.database import Kind
from kb.learning.workarounds import Workaround
from kb.store.config import Stores
from kb.store.siblings import went_with_a_branch

_MOST_TOLD = 2


def tell(found: list[Workaround], session: Session, stores: Stores) -> Reply:
    """A line for each of the first workarounds that are worth telling and new to the agent."""
    new = [
        one
        for one in found
        if is_worth_volunteering(one, stores)
        and session.notes.add(Kind.FIX_SHOWN, one.id, agent=session.subagent)
    ][:_MOST_TOLD]
    lessons = {one.example["failure"]: one.rule for one in new}
    notice = news.line(news.FIX, lessons, news.IN_THE_INBOX)
    return Reply("\n".join(map(workaround_line, new)), notice=notice)


def is_worth_volunteering(workaround: Workaround, stores: Stores) -> bool:
    """Whether to tell a workaround to an agent that has not met its error.

    Several sessions must have confirmed it: a warning on one session's word was needless a third of
    the time. If it has become an entry, that entry speaks for it, unless the entry is on a branch
    that is not checked out here.
    """
    return workaround.is_confirmed and (
        not workaround.entry or went_with_a_branch(workaround.entry, stores.reading)
    )


def workaround_line(workaround: Workaround) -> str:
    """A workaround as one item of a list, with how many sessions it worked in and its source."""
    sessions = plural(workaround.agreeing, "session")
    return f"- (worked in {sessions}) {workaround.rule} [inbox:{workaround.example['failure']}]"
